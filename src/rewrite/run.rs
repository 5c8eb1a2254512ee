//! The bundles of one section or file, laid out again, and where each one went.

use std::{collections::BTreeSet, ops::Range};

use super::{edits::Edits, plan::Plan};
use crate::{
    Error, Result,
    base::bytes::{self, Reader},
    format::bundle::Pieces,
};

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
}

impl Moves {
    /// Where the bundle that started at `old` starts now.
    fn start(&self, old: u64) -> Option<u64> {
        let found = self.bundles.binary_search_by_key(&old, |bundle| bundle.old.start).ok()?;
        self.bundles.get(found).map(|bundle| bundle.new.start)
    }

    /// Where the end of a bundle, or of the run, is now. Clang 15 counts a zero after the bundle as part of it.
    fn end(&self, old: u64) -> Option<u64> {
        let before = self.bundles.partition_point(|bundle| bundle.old.start < old);
        let bundle = self.bundles.get(before.checked_sub(1)?)?;
        (bundle.old.end..=self.old_size).contains(&old).then_some(bundle.new.end)
    }

    /// Where a symbol's address is now; `None` for one inside a bundle.
    fn boundary(&self, old: u64) -> Option<u64> {
        self.start(old).or_else(|| self.end(old)).or((old == 0).then_some(0))
    }
}

/// Translates addresses in the old section to addresses in the new one.
pub(super) struct Translation<'a> {
    pub old: Range<u64>,
    pub new_start: u64,
    pub moves: &'a Moves,
}

impl Translation<'_> {
    /// Where a pointer to a bundle points now.
    pub fn pointer(&self, old: u64) -> Result<u64> {
        self.translate("a pointer", old, Moves::start)
    }

    /// Where a symbol starts now.
    pub fn symbol(&self, old: u64) -> Result<u64> {
        self.translate("a symbol", old, Moves::boundary)
    }

    /// Where a symbol ends now.
    pub fn symbol_end(&self, old: u64) -> Result<u64> {
        self.translate("the end of a symbol", old, Moves::end)
    }

    fn translate(&self, what: &str, old: u64, moved: fn(&Moves, u64) -> Option<u64>) -> Result<u64> {
        let within = old.wrapping_sub(self.old.start);
        match moved(self.moves, within) {
            Some(new) => Ok(self.new_start.wrapping_add(new)),
            None => Err(Error::refused(format!(
                "{what} refers to offset {within:#x} of .hip_fatbin, which is not the start of a bundle, so it cannot follow the move"
            ))),
        }
    }

    /// Mends the pointers that are stored at the file offsets `slots` of `data`, if they lead into the section.
    pub fn mend_pointers(&self, data: &[u8], slots: Vec<u64>, edits: &mut Edits<'_>) -> Result<()> {
        for slot in BTreeSet::from_iter(slots) {
            let old = Reader::new(bytes::tail(data, slot)).u64("a pointer").map_err(|error| error.at(slot))?;
            if self.old.contains(&old) {
                edits.overwrite(slot, &self.pointer(old)?.to_le_bytes());
            }
        }
        Ok(())
    }
}

/// Lays out the bundles that lay in `range` of `artifact`.
pub(super) fn lay_out<'a>(
    artifact: &'a [u8],
    range: Range<u64>,
    plans: &[&'a Plan<'_>],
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
    let moves = Moves { bundles, old_size: range.end - range.start };
    Ok((run, moves))
}
