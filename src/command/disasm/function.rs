//! One function's instructions, with everything that is shown beside them.

use std::{borrow::Cow, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Chosen, Object, notes};
use crate::{
    analysis::isa::{Block, Function, Graph, Line, Listing, TextBuffer},
    base::demangle,
    model::artifact::Usage,
};

/// A function as it is handed over, borrowed from its file.
pub struct FunctionListing<'a> {
    /// The mangled name.
    pub name: Cow<'a, str>,
    /// The demangled signature.
    pub demangled: String,
    /// The target ID of its entry.
    pub target: &'a Arc<str>,
    /// The file.
    pub path: &'a str,
    /// What a kernel uses; `None` for a device function.
    pub usage: Option<Usage>,
    /// Its place, bytes and calls.
    pub function: &'a Function<'a>,
    /// Its basic blocks.
    pub graph: Graph,
    listing: Listing,
    /// By address, like the next.
    notes: Vec<(u64, String)>,
    source: Vec<(u64, String)>,
    /// For each line, if asked for.
    live: Vec<u32>,
}

/// One line of a listing.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// Its address and instruction.
    pub line: &'a Line,
    /// The block that it lies in.
    pub block: &'a Block,
    /// Whether it is that block's first line.
    pub starts_block: bool,
    /// The address that it jumps to inside the function.
    pub target: Option<u64>,
    /// The arguments that it loads, its callee, or that it spills.
    pub note: Option<&'a str>,
    /// The file and line that the code from here on comes from.
    pub source: Option<&'a str>,
    /// The VGPRs that are live while it runs.
    pub live_vgprs: Option<u32>,
}

/// One kernel or device function.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FunctionRecord {
    /// The mangled name.
    pub name: String,
    /// The demangled signature.
    pub demangled: String,
    /// The target ID of its entry.
    pub target: Arc<str>,
    /// The file.
    pub path: String,
    /// Its address in its code object.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// What a kernel uses; null for a device function.
    pub kernel: Option<Usage>,
    /// With `--live`, the most VGPRs that are live at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_live_vgprs: Option<u32>,
    /// Its instructions and data, by address.
    pub instructions: Vec<InstructionRecord>,
}

/// One instruction, or one word of data.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InstructionRecord {
    /// Its address in its code object.
    pub address: u64,
    /// In LLVM's syntax. A branch names a label: `.L` and the target's address in hexadecimal.
    pub text: String,
    /// The address that it jumps to inside the function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch_target: Option<u64>,
    /// The number of loops that it lies in, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_depth: Option<u32>,
    /// The arguments that it loads, its callee, or that it spills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The file and line that the code from here on comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// With `--live`, the VGPRs that are live while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_vgprs: Option<u32>,
}

/// Takes the text for `address` from the front of a list that is ordered by address.
#[inline]
fn take<'a>(texts: &mut &'a [(u64, String)], address: u64) -> Option<&'a str> {
    let mut found = None;
    while let [(at, text), rest @ ..] = *texts
        && *at <= address
    {
        (found, *texts) = (Some(text.as_str()), rest);
    }
    found
}

impl<'a> FunctionListing<'a> {
    pub(super) fn new(object: &'a Object<'a>, chosen: &'a Chosen<'a>) -> Self {
        let (function, layout) = (&*chosen.function, object.layout);
        let name = chosen.kernel.map_or_else(|| layout.function_name(function.address), |kernel| kernel.name.into());
        let demangled = demangle::signature(&name).into_owned();
        let listing = Listing::new(function);
        let graph = Graph::new(function, &listing);
        Self {
            target: &object.target,
            path: object.path,
            usage: chosen.kernel.map(|kernel| object.device.usage(kernel)),
            notes: notes::of(function, &listing, layout, chosen.kernel.map(|kernel| (kernel, demangled.as_str()))),
            source: object.source.within(function.address..function.address + function.code.len() as u64),
            live: if object.options.live { graph.live_vgprs(&listing) } else { Vec::new() },
            name,
            demangled,
            function,
            graph,
            listing,
        }
    }

    /// The number of its lines.
    pub fn row_count(&self) -> usize {
        self.listing.lines.len()
    }

    /// The most VGPRs that are live at once, and the address where they first are.
    pub fn peak(&self) -> Option<(u32, u64)> {
        let counts = self.live.iter().zip(&self.listing.lines).rev().map(|(count, line)| (*count, line.address));
        counts.max_by_key(|(count, _)| *count)
    }

    /// Calls `visit` on each line, by address.
    #[inline]
    pub fn for_each_row<'s>(&'s self, mut visit: impl FnMut(Row<'s>)) {
        let (mut notes, mut source) = (self.notes.as_slice(), self.source.as_slice());
        for block in &self.graph.blocks {
            let target = block.target.and_then(|target| self.graph.blocks.get(target)).map(|target| target.address);
            for (index, line) in
                block.lines.clone().zip(self.listing.lines.get(block.lines.clone()).unwrap_or_default())
            {
                visit(Row {
                    line,
                    block,
                    starts_block: index == block.lines.start,
                    target: target.filter(|_| index + 1 == block.lines.end),
                    note: take(&mut notes, line.address),
                    source: take(&mut source, line.address),
                    live_vgprs: self.live.get(index).copied(),
                });
            }
        }
    }

    /// Appends a line's text, with a label for a branch's distance.
    #[inline(always)]
    pub(crate) fn write_text(&self, row: &Row<'_>, out: &mut TextBuffer) {
        let Some(instruction) = &row.line.instruction else {
            return self.function.write_data(row.line.address, out);
        };
        match row.target.filter(|_| instruction.has_short_distance()) {
            Some(target) => {
                instruction.write_without_distance(out);
                out.push_str(".L");
                out.push_address(target);
            }
            None => instruction.write(out),
        }
    }

    /// The same, as a value of its own.
    pub fn record(&self) -> FunctionRecord {
        let mut instructions = Vec::with_capacity(self.row_count());
        self.for_each_row(|row| {
            let mut text = TextBuffer::with_capacity(80);
            self.write_text(&row, &mut text);
            instructions.push(InstructionRecord {
                address: row.line.address,
                text: text.into_string(),
                branch_target: row.target,
                loop_depth: Some(row.block.loop_depth).filter(|depth| *depth > 0),
                note: row.note.map(str::to_owned),
                source: row.source.map(str::to_owned),
                live_vgprs: row.live_vgprs,
            });
        });
        FunctionRecord {
            name: self.name.to_string(),
            demangled: self.demangled.clone(),
            target: Arc::clone(self.target),
            path: self.path.to_owned(),
            address: self.function.address,
            size: self.function.code.len() as u64,
            kernel: self.usage,
            peak_live_vgprs: self.peak().map(|(count, _)| count),
            instructions,
        }
    }
}
