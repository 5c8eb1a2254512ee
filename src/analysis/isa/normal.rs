//! A kernel's code in forms that stay the same when it, or what it refers to, only moves.

use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    decode::TextBuffer,
    function::{Function, Reference},
    graph::Graph,
    kernel::KernelCode,
    layout::Layout,
    listing::Listing,
};
use crate::base::demangle;

/// One line of a kernel's text, with no address in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NormalLine {
    /// An instruction without its branch target, a function's heading, or nothing for a label.
    pub text: String,
    /// The label that it is or names, counted from the start of its function.
    pub label: Option<usize>,
    /// The number of loops that it lies in.
    pub loop_depth: u32,
}

impl<'a> KernelCode<'a> {
    /// A digest of its bytes and its callees', with each distance to something else replaced by what lies there.
    pub fn fingerprint(&self, layout: &Layout<'a>) -> u128 {
        let callees = self.by_address();
        let mut digest = Xxh3Default::new();
        for function in &self.functions {
            let distances = function.distances();
            digest.update(&function.fingerprint.get_or_init(|| without_distances(function, &distances)).to_le_bytes());
            for reference in distances {
                match callees.get(&reference.to) {
                    Some(index) => digest.update(&index.to_le_bytes()),
                    None => digest.update(place(layout, reference.to).as_bytes()),
                }
            }
        }
        digest.digest128()
    }

    /// Its instructions and then each callee's, as text.
    pub fn normal_lines(&self, layout: &Layout<'a>) -> Vec<NormalLine> {
        let mut lines = Vec::new();
        for (index, function) in self.functions.iter().enumerate() {
            if index > 0 {
                let text = format!("; Function {}", place(layout, function.address));
                lines.push(NormalLine { text, label: None, loop_depth: 0 });
            }
            add_lines(function, layout, &mut lines);
        }
        lines
    }
}

/// Compilers tell local symbols apart with suffixes, as in `.str.12`, that change with the rest of the file.
fn place(layout: &Layout<'_>, address: u64) -> String {
    let (name, offset) = layout.describe(address);
    let suffix = name.match_indices('.').map(|(at, _)| at).find(|at| *at > 0);
    let name = demangle::signature(suffix.and_then(|at| name.get(..at)).unwrap_or(&name));
    if offset > 0 { format!("{name}+{offset}") } else { name.into_owned() }
}

fn without_distances(function: &Function<'_>, distances: &[Reference]) -> u128 {
    let (mut digest, mut done) = (Xxh3Default::new(), 0);
    for reference in distances {
        let instruction = function.decoder.decode(function.code_at(reference.from));
        let (Some(offset), Some(instruction)) = (function.offset_of(reference.from), instruction) else { continue };
        let skipped = if instruction.has_short_distance() { 0..2 } else { 4..instruction.size() };
        if let Some(kept) = function.code.get(done..offset + skipped.start) {
            digest.update(kept);
            done = offset + skipped.end;
        }
    }
    digest.update(function.code.get(done..).unwrap_or_default());
    digest.digest128()
}

fn add_lines(function: &Function<'_>, layout: &Layout<'_>, lines: &mut Vec<NormalLine>) {
    let listing = Listing::new(function);
    let graph = Graph::new(function, &listing);
    let targets = graph.blocks.iter().enumerate().filter(|(_, block)| block.is_target);
    let labels: HashMap<usize, usize> = targets.map(|(index, _)| index).zip(1..).collect();
    let distances: HashMap<u64, u64> = function.distances().iter().map(|it| (it.from, it.to)).collect();
    for (index, block) in graph.blocks.iter().enumerate() {
        let loop_depth = block.loop_depth;
        if let Some(&label) = labels.get(&index) {
            lines.push(NormalLine { text: String::new(), label: Some(label), loop_depth });
        }
        for line in listing.lines.get(block.lines.clone()).unwrap_or_default() {
            let (mut text, mut label) = (TextBuffer::default(), None);
            match (&line.instruction, distances.get(&line.address)) {
                (None, _) => function.write_data(line.address, &mut text),
                (Some(instruction), Some(&to)) => {
                    instruction.write_without_distance(&mut text);
                    text.push_str(&place(layout, to));
                }
                (Some(instruction), None) if instruction.has_short_distance() && block.target.is_some() => {
                    instruction.write_without_distance(&mut text);
                    label = block.target.and_then(|target| labels.get(&target)).copied();
                }
                (Some(instruction), None) => instruction.write(&mut text),
            }
            lines.push(NormalLine { text: text.into_string(), label, loop_depth });
        }
    }
}
