//! The bundles of one section or file, laid out again, and where each one went.

use std::ops::Range;

use super::Plan;
use crate::{Result, format::bundle::Pieces};

/// Where one bundle was and is, counted from the start of the run.
#[derive(Debug, Clone)]
struct Move {
    old: Range<u64>,
    new: Range<u64>,
}

/// Translates offsets in the old run to offsets in the new one.
#[derive(Debug, Clone)]
pub(super) struct Moves {
    bundles: Vec<Move>,
    old_size: u64,
    pub new_size: u64,
}

impl Moves {
    /// Where the bundle that started at `old` starts now.
    pub fn start(&self, old: u64) -> Option<u64> {
        let found = self.bundles.binary_search_by_key(&old, |bundle| bundle.old.start).ok()?;
        self.bundles.get(found).map(|bundle| bundle.new.start)
    }

    /// Where the end of a bundle, or of the run, is now. Clang 15 counts a zero after the bundle as part of it.
    pub fn end(&self, old: u64) -> Option<u64> {
        let before = self.bundles.partition_point(|bundle| bundle.old.start < old);
        let bundle = self.bundles.get(before.checked_sub(1)?)?;
        (bundle.old.end..=self.old_size).contains(&old).then_some(bundle.new.end)
    }

    /// Where a symbol's address is now; `None` for one inside a bundle.
    pub fn boundary(&self, old: u64) -> Option<u64> {
        self.start(old).or_else(|| self.end(old)).or((old == 0).then_some(0))
    }
}

/// Lays out the bundles that lay in `range` of `artifact`.
pub(super) fn lay_out<'a>(
    artifact: &'a [u8],
    range: Range<u64>,
    plans: &'a [Plan<'_>],
    alignment: u64,
) -> Result<(Pieces<'a>, Moves)> {
    let mut run = Pieces::default();
    let mut bundles = Vec::new();
    for plan in plans {
        let (old, new) = (plan.bundle.offset - range.start, run.size().next_multiple_of(alignment));
        run.pad_to(new);
        run.append(plan.bytes(artifact)?);
        bundles.push(Move { old: old..old + plan.bundle.size, new: new..run.size() });
    }
    let moves = Moves { bundles, old_size: range.end - range.start, new_size: run.size() };
    Ok((run, moves))
}
