//! Comparing instructions: what is kept of each kernel's code, how two differ, and their aligned text.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use imara_diff::{Algorithm, InternedInput};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Result,
    analysis::isa::{Body, CodeSummary, NormalLine, Program},
    base::words,
    format::code_object::Kernel,
    model::artifact::MachineCode,
};

/// A pattern that matches more kernels of one code object is no request for their text.
const MOST_WITH_TEXT: usize = 16;
const CONTEXT_LINES: usize = 3;

/// What is kept of one kernel's code.
pub(super) struct CodeFacts {
    fingerprint: u128,
    summary: CodeSummary,
    lines: Vec<NormalLine>,
}

/// For each chosen kernel of a code object; `None` if its instructions cannot be read.
type ObjectFacts = Vec<Option<Arc<CodeFacts>>>;

/// Reads each distinct code object once, for both builds.
pub(super) struct CodeReader {
    keeps_text: bool,
    known: Mutex<HashMap<u128, ObjectFacts>>,
}

impl CodeReader {
    pub fn new(keeps_text: bool) -> Self {
        Self { keeps_text, known: Mutex::default() }
    }

    pub fn read(&self, device: &MachineCode<'_>, kernels: &[&Kernel<'_>]) -> Result<ObjectFacts> {
        if kernels.is_empty() {
            return Ok(Vec::new());
        }
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let digest = xxhash_rust::xxh3::xxh3_128(device.object.data());
        if let Some(facts) = known().get(&digest) {
            return Ok(facts.clone());
        }
        let program = device.program()?;
        let keeps_text = self.keeps_text && kernels.len() <= MOST_WITH_TEXT;
        let facts: ObjectFacts = kernels.par_iter().map(|kernel| CodeFacts::of(&program, kernel, keeps_text)).collect();
        known().insert(digest, facts.clone());
        Ok(facts)
    }
}

impl CodeFacts {
    fn of(program: &Program<'_>, kernel: &Kernel<'_>, keeps_text: bool) -> Option<Arc<Self>> {
        let code = program.kernel(kernel).ok()?;
        let lines = if keeps_text { code.normal_lines(program.layout()) } else { Vec::new() };
        Some(Arc::new(Self { fingerprint: code.fingerprint(program.layout()), summary: code.summary(), lines }))
    }

    /// Whether all that the kernel may run was found.
    pub fn is_whole(&self) -> bool {
        self.summary.not_followed == 0
    }
}

/// How the instructions of a kernel and its callees differ.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CodeChange {
    /// What they consisted of.
    pub old: CodeSummary,
    /// What they consist of.
    pub new: CodeSummary,
    /// If a kernel pattern leaves one kernel that changed: a unified diff of its text, with no addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
}

impl CodeChange {
    /// `None` if the code is the same, or has only moved.
    pub(super) fn between(old: &CodeFacts, new: &CodeFacts) -> Option<Self> {
        (old.fingerprint != new.fingerprint).then(|| Self {
            old: old.summary.clone(),
            new: new.summary.clone(),
            lines: unified(&old.lines, &new.lines),
        })
    }

    /// Greater where it matters more: a body that stops working, then scratch in loops, then the change in length.
    pub(super) fn weight(&self) -> u64 {
        let (old, new) = (&self.old, &self.new);
        let relative =
            old.instructions.abs_diff(new.instructions) * 100 / old.instructions.max(new.instructions).max(16);
        u64::from(old.body != new.body) << 48
            | new.scratch_in_loops.saturating_sub(old.scratch_in_loops) << 8
            | relative
    }

    /// The figures that differ.
    pub(super) fn describe(&self) -> String {
        let (old, new) = (&self.old, &self.new);
        let mut changes = Vec::new();
        if old.body != new.body {
            let show = |body: Option<Body>| body.map_or("unknown".to_owned(), |body| body.to_string());
            changes.push(format!("body {} → {}", show(old.body), show(new.body)));
        }
        let mut compare = |name: &str, figure: &dyn Fn(&CodeSummary) -> u64| {
            if figure(old) != figure(new) {
                changes.push(format!("{name} {} → {}", figure(old), figure(new)));
            }
        };
        compare("instructions", &|code| code.instructions);
        compare("scratch in loops", &|code| code.scratch_in_loops);
        compare("matrix", &|code| code.mix.matrix);
        compare("vector", &|code| code.mix.vector);
        compare("scalar", &|code| code.mix.scalar);
        for bytes in 1..=16 {
            compare(&format!("{bytes}-byte loads"), &|code| code.mix.global_loads.get(&bytes).copied().unwrap_or(0));
        }
        compare("other memory", &|code| code.mix.other_memory);
        compare("LDS accesses", &|code| code.mix.lds);
        compare("scratch accesses", &|code| code.mix.scratch);
        compare("waits", &|code| code.mix.waits);
        if changes.is_empty() { "the same mix".to_owned() } else { words::join(changes) }
    }
}

fn show(line: &NormalLine) -> String {
    match (line.text.as_str(), line.label) {
        ("", Some(label)) if line.loop_depth > 0 => format!(".L{label}:  ; loop depth {}", line.loop_depth),
        ("", Some(label)) => format!(".L{label}:"),
        (text, Some(label)) => format!("    {text}.L{label}"),
        (text, None) if text.starts_with(';') => text.to_owned(),
        (text, None) => format!("    {text}"),
    }
}

/// One new block renumbers every later label, so labels count only if nothing else differs.
fn unified(old: &[NormalLine], new: &[NormalLine]) -> Vec<String> {
    let is_same_text = old.iter().map(|line| &line.text).eq(new.iter().map(|line| &line.text));
    let key = |line: &'_ NormalLine| (line.text.clone(), line.label.filter(|_| is_same_text));
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(key));
    input.update_after(new.iter().map(key));
    let mut diff = imara_diff::Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_no_heuristic(&input);

    let mut lines = Vec::new();
    let mut add = |sign: char, side: &[NormalLine], range: std::ops::Range<usize>| match sign {
        '@' => lines.push(format!("@@ line {} @@", range.start + 1)),
        _ => lines.extend(side.get(range).unwrap_or_default().iter().map(|line| format!("{sign}{}", show(line)))),
    };
    // The end, in the new text, of the last change.
    let mut done = None;
    for hunk in diff.hunks() {
        let (before, after) =
            (hunk.before.start as usize..hunk.before.end as usize, hunk.after.start as usize..hunk.after.end as usize);
        let context = after.start.saturating_sub(CONTEXT_LINES);
        match done {
            Some(done) if context <= done + CONTEXT_LINES => add(' ', new, done..after.start),
            _ => {
                add(' ', new, done.map_or(0..0, |done| done..done + CONTEXT_LINES));
                add('@', new, context..context);
                add(' ', new, context..after.start);
            }
        }
        done = Some(after.end);
        add('-', old, before);
        add('+', new, after);
    }
    add(' ', new, done.map_or(0..0, |done| done..new.len().min(done + CONTEXT_LINES)));
    lines
}
