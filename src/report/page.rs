//! The blocks that reports are made of, rendered for a terminal or as Markdown.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};

use super::text::{add_spaces, markdown, printable, width_of};

/// Longer lines of running text are hard to read, however wide the page.
const PROSE_WIDTH: usize = 110;

/// Where a page will be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// A terminal, a log or a pipe.
    Text {
        /// The columns available.
        width: usize,
        /// Whether to use colours.
        color: bool,
    },
    /// GitHub-flavoured Markdown.
    Markdown,
}

/// How a label should strike the reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    /// Bold.
    Neutral,
    /// Green.
    Good,
    /// Yellow.
    Doubtful,
    /// Red.
    Bad,
}

/// A document being written. Every method escapes the text that it is given.
pub struct Page<'a> {
    pub(super) out: &'a mut dyn Write,
    pub(super) medium: Medium,
    /// Whether the next block needs an empty line before it.
    separate: bool,
    /// Whether reports should show everything, instead of the first few of each kind.
    pub verbose: bool,
}

impl<'a> Page<'a> {
    /// An empty page.
    pub fn new(out: &'a mut dyn Write, medium: Medium, verbose: bool) -> Self {
        Self { out, medium, separate: false, verbose }
    }

    /// How many items of a long list to show: `usual`, or all of them if [`Page::verbose`].
    pub fn at_most(&self, usual: usize) -> usize {
        if self.verbose { usize::MAX } else { usual }
    }

    pub(super) fn start_block(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.separate, true) { writeln!(self.out) } else { Ok(()) }
    }

    /// On a terminal, the next block follows without an empty line.
    pub fn keep_together(&mut self) {
        self.separate &= self.medium == Medium::Markdown;
    }

    pub(super) fn style(&self, tone: Tone) -> Style {
        match (self.medium, tone) {
            (Medium::Markdown | Medium::Text { color: false, .. }, _) => Style::new(),
            (_, Tone::Neutral) => Style::new().bold(),
            (_, Tone::Good) => AnsiColor::Green.on_default().bold(),
            (_, Tone::Doubtful) => AnsiColor::Yellow.on_default().bold(),
            (_, Tone::Bad) => AnsiColor::Red.on_default().bold(),
        }
    }

    /// Writes `text` after `lead`, which is `lead_width` columns wide, and indents the lines that it wraps onto.
    fn wrapped(&mut self, width: usize, lead: &str, lead_width: usize, indent: usize, text: &str) -> io::Result<()> {
        // Most lines fit, and wrapping them would take most of the time of a long report.
        if (lead_width + text.len() <= width.min(PROSE_WIDTH) || !text.contains(' '))
            && !text.is_empty()
            && matches!(printable(text), Cow::Borrowed(_))
            && !text.ends_with(' ')
        {
            self.out.write_all(lead.as_bytes())?;
            self.out.write_all(text.as_bytes())?;
            return self.out.write_all(b"\n");
        }
        let (first, rest) = (" ".repeat(lead_width), " ".repeat(indent));
        // Paths, targets and options must survive being copied, so words are never split.
        let options = textwrap::Options::new(width.min(PROSE_WIDTH))
            .initial_indent(&first)
            .subsequent_indent(&rest)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let filled = textwrap::fill(&printable(text), options);
        writeln!(self.out, "{}", format!("{lead}{}", filled.get(lead_width..).unwrap_or_default()).trim_end())
    }

    /// A title. Level 1 is a file or a whole answer.
    pub fn heading(&mut self, level: usize, text: &str) -> io::Result<()> {
        self.start_block()?;
        let style = self.style(Tone::Neutral);
        match self.medium {
            Medium::Markdown => writeln!(self.out, "{} {}", "#".repeat(level + 1), markdown(text))?,
            Medium::Text { width, .. } => {
                write!(self.out, "{style}")?;
                self.wrapped(width, "", 0, 2, text)?;
                write!(self.out, "{style:#}")?;
            }
        }
        self.keep_together();
        Ok(())
    }

    /// Running text.
    pub fn paragraph(&mut self, text: &str) -> io::Result<()> {
        self.lines([text])
    }

    /// Sentences that each start a line.
    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for (index, line) in lines.into_iter().enumerate() {
            if index == 0 || self.medium == Medium::Markdown {
                self.start_block()?;
            }
            match self.medium {
                Medium::Markdown => writeln!(self.out, "{}", markdown(line.as_ref()))?,
                Medium::Text { width, .. } => self.wrapped(width, "", 0, 0, line.as_ref())?,
            }
        }
        Ok(())
    }

    /// A line that starts with a highlighted label, such as a verdict or a severity.
    pub fn status(&mut self, tone: Tone, label: &str, text: &str) -> io::Result<()> {
        self.start_block()?;
        let (style, plain) = (self.style(tone), printable(label));
        match self.medium {
            Medium::Markdown => writeln!(self.out, "**{}**: {}", markdown(label), markdown(text)),
            Medium::Text { width, .. } => {
                self.wrapped(width, &format!("{style}{plain}{style:#}: "), plain.len() + 2, 2, text)
            }
        }
    }

    /// A list that belongs to the block before it.
    pub fn bullets(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        self.fields(items.into_iter().map(|item| ("-", item)))
    }

    /// Names and values that belong to the block before them. An empty name continues the field above.
    pub fn fields(&mut self, fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> io::Result<()> {
        let fields: Vec<_> = fields.into_iter().collect();
        let Some(widest) = fields.iter().map(|(name, _)| width_of(&printable(name.as_ref()))).max() else {
            return Ok(());
        };
        self.keep_together();
        self.start_block()?;
        let mut lead = String::with_capacity(64);
        for (name, value) in &fields {
            match (self.medium, name.as_ref(), value.as_ref()) {
                (Medium::Markdown, "", value) => writeln!(self.out, "  - {}", markdown(value))?,
                (Medium::Markdown, "-", value) => writeln!(self.out, "- {}", markdown(value))?,
                (Medium::Markdown, name, value) => writeln!(self.out, "- **{}**: {}", markdown(name), markdown(value))?,
                (Medium::Text { width, .. }, name, value) => {
                    let room = widest.min(40) + if widest > 1 { 2 } else { 1 };
                    let name = printable(name);
                    let name_width = width_of(&name);
                    let padding = room.saturating_sub(name_width).max(1);
                    lead.clear();
                    lead.push_str("  ");
                    lead.push_str(&name);
                    add_spaces(padding, &mut lead);
                    self.wrapped(width, &lead, 2 + name_width + padding, room + 2, value)?;
                }
            }
        }
        Ok(())
    }

    /// Lines to be copied or read by a script: never wrapped or indented.
    pub fn verbatim(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        self.start_block()?;
        // Indented code, unlike a fence, cannot be closed by its own text.
        let indent = if self.medium == Medium::Markdown { "    " } else { "" };
        for line in lines {
            writeln!(self.out, "{indent}{}", printable(line.as_ref()))?;
        }
        Ok(())
    }
}
