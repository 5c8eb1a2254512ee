//! Views of `disasm`: a listing that assembles again, JSON, and control-flow graphs for Graphviz.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};

use super::{Medium, Page, describe_not_decoded, describe_other_inputs, json, printable, usage};
use crate::{
    analysis::isa::{Block, Class, Instruction, TextBuffer},
    base::words,
    command::disasm::{Disassembly, FunctionListing, Row},
};

/// Comments start at this column, if the instruction is shorter.
const COMMENT_COLUMN: usize = 60;

/// Writes the listing, and after it what was not listed.
pub fn write_listing(disassembly: &mut Disassembly, medium: Medium, out: &mut dyn Write) -> io::Result<()> {
    let color = matches!(medium, Medium::Text { color: true, .. });
    let convert = |function: &FunctionListing<'_>| {
        let text = listing(function, color);
        // Indented code, unlike a fence, cannot be closed by its own text.
        if medium == Medium::Markdown {
            textwrap::indent(&text.into_string(), "    ").into()
        } else {
            text.into_bytes()
        }
    };
    disassembly.stream(convert, |text| out.write_all(&text))?;
    let page = &mut Page::new(out, medium, false);
    describe_not_decoded(&disassembly.rest.not_decoded, page)?;
    describe_other_inputs(&disassembly.rest.inputs, disassembly.listed > 0, page)
}

/// Writes one JSON document, with a function on each line.
pub fn write_listing_json(disassembly: &mut Disassembly, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = json::Rows::start("functions", out)?;
    disassembly.stream(|function| json::Rows::serialize(&[function.record()]), |text| rows.write(&text?))?;
    rows.finish(&disassembly.rest)
}

/// Writes one graph in the DOT language, with a cluster for each function.
pub fn write_dot(disassembly: &mut Disassembly, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "digraph code {{\n  node [shape=box, fontname=monospace, fontsize=10];")?;
    let mut count = 0;
    disassembly.stream(cluster, |(title, blocks)| {
        count += 1;
        writeln!(out, "  subgraph cluster_{count} {{\n    label=\"{title}\";")?;
        for (index, (attributes, successors)) in blocks.iter().enumerate() {
            writeln!(out, "    b{count}_{index} [{attributes}];")?;
            for next in successors {
                writeln!(out, "    b{count}_{index} -> b{count}_{next};")?;
            }
        }
        writeln!(out, "  }}")
    })?;
    writeln!(out, "}}")
}

/// A function's title, and the attributes and successors of each of its blocks.
fn cluster(function: &FunctionListing<'_>) -> (String, Vec<(String, Vec<usize>)>) {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut texts: Vec<TextBuffer> = Vec::new();
    function.for_each_row(|row| {
        if row.starts_block {
            texts.push(TextBuffer::default());
        }
        if let Some(text) = texts.last_mut() {
            write_row(function, &row, None, false, text);
        }
    });
    let mut blocks = Vec::new();
    for (index, (text, block)) in texts.into_iter().zip(&function.graph.blocks).enumerate() {
        // Deeper loops are darker.
        let shade = 100 - 8 * block.loop_depth.min(4);
        let attributes = format!(
            "style=filled, fillcolor=gray{shade}, label=\"{}\"",
            quoted(&text.into_string()).replace('\n', "\\l")
        );
        blocks.push((attributes, function.graph.successors(index).collect()));
    }
    (quoted(&printable(&format!("{} on {}", words::elide(&function.demangled, 200), function.target))), blocks)
}

#[inline(never)]
fn listing(function: &FunctionListing<'_>, color: bool) -> TextBuffer {
    let mut text = TextBuffer::with_capacity(1024 + 80 * function.row_count());
    let (bold, dim) = if color { (Style::new().bold(), Style::new().dimmed()) } else { Default::default() };
    let kind = if function.usage.is_some() { "Kernel" } else { "Function" };
    _ = writeln!(text, "{bold}; {kind} {}{bold:#}", printable(&function.demangled));
    let (target, path, size) = (printable(function.target), printable(function.path), function.function.code.len());
    _ = writeln!(text, "{dim}; {target} in {path}, {}", words::size(size as u64));
    for (name, value) in function.usage.iter().flat_map(usage::fields) {
        _ = writeln!(text, "; {name}: {value}");
    }
    let peak = function.peak();
    if let Some((count, address)) = peak {
        _ = writeln!(text, "; live VGPRs: at most {count}, first at {address:06x}");
    }
    _ = writeln!(text, "{dim:#}{}:", printable(&function.name));
    function.for_each_row(|row| write_row(function, &row, peak.map(|(count, _)| count), color, &mut text));
    text.push(b'\n');
    text
}

/// What few rows have is written out of line, which leaves this loop its registers.
#[inline(always)]
fn write_row(function: &FunctionListing<'_>, row: &Row<'_>, peak: Option<u32>, color: bool, text: &mut TextBuffer) {
    if row.starts_block && (row.block.is_target || row.block.starts_loop) {
        write_label(row.block, text);
    }
    if let Some(source) = row.source {
        write_source(source, text);
    }
    let start = text.len();
    text.push_str("    ");
    function.write_text(row, text);
    let width = text.len() - start;
    if color && let Some(instruction) = &row.line.instruction {
        paint(instruction, text, start + 4);
    }
    text.push_padded(&[b' '; COMMENT_COLUMN], COMMENT_COLUMN.saturating_sub(width).max(1));
    text.push_str("; ");
    text.push_address(row.line.address);
    if row.live_vgprs.is_some() || row.note.is_some() {
        write_remarks(row.live_vgprs, peak, row.note, text);
    }
    text.push(b'\n');
}

#[inline(never)]
fn write_label(block: &Block, text: &mut TextBuffer) {
    text.push_str(".L");
    text.push_address(block.address);
    text.push(b':');
    if block.loop_depth > 0 {
        text.push_str(if block.starts_loop { "  ; loop, depth " } else { "  ; in a loop, depth " });
        text.push_decimal(block.loop_depth.into());
    }
    text.push(b'\n');
}

#[inline(never)]
fn write_source(source: &str, text: &mut TextBuffer) {
    text.push_str("    ; ");
    text.push_str(&printable(source));
    text.push(b'\n');
}

#[inline(never)]
fn write_remarks(live_vgprs: Option<u32>, peak: Option<u32>, note: Option<&str>, text: &mut TextBuffer) {
    if let Some(count) = live_vgprs {
        _ = write!(text, " {count:3} live{}", if peak == Some(count) { " (peak)" } else { "" });
    }
    if let Some(note) = note {
        text.push_str("  ");
        text.push_str(&printable(note));
    }
}

/// Colours the mnemonic that starts at `start`.
#[inline(never)]
fn paint(instruction: &Instruction, text: &mut TextBuffer, start: usize) {
    let style = match instruction.class() {
        Class::Vector => return,
        Class::Matrix => AnsiColor::Magenta.on_default().bold(),
        Class::Memory | Class::ScalarMemory | Class::Export => AnsiColor::Blue.on_default(),
        Class::Lds => AnsiColor::Cyan.on_default(),
        Class::Scratch => AnsiColor::Red.on_default(),
        Class::Wait => AnsiColor::Yellow.on_default(),
        Class::Control => AnsiColor::Green.on_default(),
        Class::Scalar | Class::Hint => Style::new().dimmed(),
    };
    text.insert(start + instruction.mnemonic().len(), &format!("{style:#}"));
    text.insert(start, &style.to_string());
}
