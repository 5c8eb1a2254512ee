//! The view of `prune`.

use std::{collections::BTreeMap, io};

use super::{Page, Report, Table, Tone};
use crate::{
    base::words,
    check::Verdict,
    command::prune::{KeptGpu, Pruned, PrunedFile, PrunedTarget},
};

impl Report for Pruned {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let (size, before) = (words::size(self.size), words::size(self.input_size));
        page.heading(1, &format!("Wrote {}: {size}, from {before}", self.path))?;
        let cell = |count, size| match count {
            0 => String::new(),
            _ => format!("{}, {}", words::count(count, "entry"), words::size(size)),
        };
        let row = |row: &PrunedTarget| {
            [row.target.to_string(), cell(row.kept, row.kept_size), cell(row.dropped, row.dropped_size)]
        };
        page.table(
            &Table::new(["Target", ">Kept", ">Dropped"]).rows(self.targets.iter().map(row)).without_empty_columns(),
        )?;
        describe_files(&self.files, page)?;
        describe_verdicts(&self.gpus, page)?;
        describe_caveats(self, page)
    }
}

fn describe_files(files: &[PrunedFile], page: &mut Page<'_>) -> io::Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let left_out = files.iter().filter(|file| file.size.is_none()).count();
    let rewritten = words::count(files.len() - left_out, "file");
    page.paragraph(&format!("{rewritten} rewritten, {} left out.", words::number(left_out as u64)))?;
    if !page.verbose {
        return Ok(());
    }
    let row = |file: &PrunedFile| {
        let after = file.size.map_or_else(|| "left out".to_owned(), words::size);
        [words::size(file.input_size), after, file.path.innermost().to_owned()]
    };
    page.listing(&Table::new([">Before", ">After", "File"]).rows(files.iter().map(row)))
}

fn describe_verdicts(gpus: &[KeptGpu], page: &mut Page<'_>) -> io::Result<()> {
    let mut by_outcome: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for gpu in gpus {
        by_outcome.entry((gpu.verdict, gpu.was.is_some())).or_default().push(&gpu.target);
    }
    for ((verdict, has_changed), targets) in by_outcome {
        let (tone, label) = match verdict {
            Verdict::Runs if has_changed => (Tone::Doubtful, "Runs"),
            Verdict::Runs => (Tone::Good, "Runs"),
            Verdict::Partial => (Tone::Doubtful, "Runs in part"),
            Verdict::Fails => (Tone::Bad, "Does not run"),
            Verdict::Unknown => (Tone::Doubtful, "Not known"),
        };
        let remark = match (has_changed, verdict) {
            (true, _) => ". The input fared worse, for files that had no code for it; what needs them still fails",
            (false, Verdict::Runs) => ", as before",
            (false, _) => ", as before; `gfxbin explain` says why",
        };
        page.status(tone, label, &format!("on {}{remark}", words::join(targets)))?;
    }
    Ok(())
}

/// Where the result is not what the user may expect.
fn describe_caveats(pruned: &Pruned, page: &mut Page<'_>) -> io::Result<()> {
    if pruned.zeroed_bundles > 0 {
        let count = words::count(pruned.zeroed_bundles, "bundle");
        let text = format!("{count} could not move, so the dropped code is now zeros, which compress to nothing");
        page.status(Tone::Neutral, "note", &text)?;
    }
    let shown = page.at_most(10);
    for file in pruned.not_shrunk.iter().take(shown) {
        page.status(Tone::Doubtful, "not shrunk", &format!("{}: {}", file.path.innermost(), file.reason))?;
    }
    if let Some(more @ 1..) = pruned.not_shrunk.len().checked_sub(shown) {
        page.paragraph(&format!("And {} more; --verbose lists them.", words::number(more as u64)))?;
    }
    let mut warnings = Vec::new();
    if !pruned.unmatched.is_empty() {
        warnings.push(format!("the input has no code for {}", words::join(&pruned.unmatched)));
    }
    let emptied = |bundles: &[usize]| {
        let which = words::join_some(bundles, shown);
        format!("no device code is left in {}: {which}", words::count(bundles.len(), "bundle"))
    };
    if !pruned.emptied_bundles.is_empty() {
        warnings.push(emptied(&pruned.emptied_bundles));
    }
    for file in pruned.files.iter().filter(|file| !file.emptied_bundles.is_empty()) {
        warnings.push(format!("{}: {}", file.path.innermost(), emptied(&file.emptied_bundles)));
    }
    for warning in warnings {
        page.status(Tone::Doubtful, "warning", &warning)?;
    }
    Ok(())
}
