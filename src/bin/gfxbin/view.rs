//! Showing a result: the format, the terminal, and the exit status.

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
pub use gfxbin::output::is_standard_output;
use gfxbin::{
    Error, Result,
    report::{Medium, Page, Report, printable},
};

/// The width in a pipe or a log, unless `COLUMNS` says otherwise.
const DEFAULT_WIDTH: usize = 160;

/// The exit status. The greater one wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Fine = 0,
    No = 1,
    Unreadable = 2,
}

impl Status {
    pub fn of(answer: bool) -> Self {
        if answer { Self::Fine } else { Self::No }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "text")]
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct View {
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value = "table", display_order = 100)]
    pub format: Format,
    /// Shorten no name and no list
    #[arg(short, long, display_order = 101)]
    pub verbose: bool,
}

impl View {
    /// Prints `report` to standard output and `errors` to standard error.
    pub fn show(self, report: &impl Report, errors: &[Error]) -> Result<Status> {
        print(errors, |out, text| match self.format {
            Format::Json => report.write_json(out),
            Format::Table => report.describe(&mut Page::new(out, text, self.verbose)),
            Format::Markdown => report.describe(&mut Page::new(out, Medium::Markdown, self.verbose)),
        })
    }
}

/// Runs `write` on standard output, then prints `errors`. A closed pipe ends the output and leaves the status as it is.
pub fn print(errors: &[Error], write: impl FnOnce(&mut dyn Write, Medium) -> io::Result<()>) -> Result<Status> {
    crate::progress::finish();
    let stdout = io::stdout();
    let color = AutoStream::choice(&stdout) != ColorChoice::Never;
    let terminal = terminal_size::terminal_size_of(&stdout).map(|(width, _)| usize::from(width.0));
    let width =
        std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).or(terminal).unwrap_or(DEFAULT_WIDTH);
    let stream = if color { AutoStream::always(stdout.lock()) } else { AutoStream::always_ansi(stdout.lock()) };
    let mut out = BufWriter::with_capacity(1 << 16, stream);
    match write(&mut out, Medium::Text { width: width.max(40), color }).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).in_file("standard output")),
        _ => Ok(complain(errors)),
    }
}

/// Prints `errors` to standard error.
pub fn complain(errors: &[Error]) -> Status {
    for error in errors {
        tell("error", &error.to_string());
    }
    if errors.is_empty() { Status::Fine } else { Status::Unreadable }
}

/// Prints one labelled line to standard error. There is nowhere to report a failure to.
pub fn tell(label: &str, text: &str) {
    crate::progress::finish();
    let style = anstyle::AnsiColor::Red.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}: {}", printable(text));
}
