//! Where the next object starts, above an argument that the launch builds in its own frame.
//!
//! The argument is a temporary with no name, built after the configuration is pushed. In optimized code, objects that are
//! never alive together may share its place, but then all of them start at one address.

use std::ops::Range;

use super::record::{Access, FrameUse, Setup};
use crate::analysis::launch::machine::Cell;

pub(super) struct Neighbours<'a> {
    /// From the argument to the next object that the runtime is given.
    pub place: Range<u64>,
    pub cells: &'a [Cell],
    /// The stack addresses from which bytes were copied into the other arguments.
    pub copied_on: &'a [u64],
    pub setup: &'a Setup,
    pub frame: &'a FrameUse,
}

impl Neighbours<'_> {
    /// The nearest address that is in another object for certain.
    pub fn nearest(&self) -> Option<u64> {
        // A compiler may pass a variable itself in place of its copy. That one is older than the launch.
        self.cells.first().filter(|first| self.is_new(first))?;
        let used_before = self.used_before().filter(|_| self.setup.is_unoptimized);
        self.read_in_launch().into_iter().chain(used_before).min()
    }

    /// An address before `end` from which the launch stores nothing for the argument. That may have unset members there.
    pub fn end_of_stores(&self, end: u64) -> Option<u64> {
        let address = self.used_before().filter(|address| *address < end)?;
        let is_constructed =
            |cell| self.cells.first().is_some_and(|it| self.setup.constructs(self.place.start, it, cell));
        // One constructor has stored all that is before the address, and nothing after it.
        if self.cells.iter().all(|cell| is_constructed(cell) == (cell.address < address)) {
            return Some(address);
        }
        let mut cells = self.cells.iter().filter(|cell| cell.end() > address && cell.address < end);
        let mut writes = self.writes_in_launch(address..end);
        // The launch reads back its temporaries and its spills, and seldom an argument.
        let are_read = cells.all(|cell| cell.read || !self.is_new(cell))
            && writes.all(|write| self.frame.may_read(write.bytes.start, write.bytes.end));
        let is_sure =
            are_read && !self.frame.is_partial && self.writes_in_launch(address..address + 1).next().is_none();
        is_sure.then_some(address)
    }

    fn is_new(&self, cell: &Cell) -> bool {
        cell.time > self.setup.start_time
    }

    fn writes_in_launch(&self, bytes: Range<u64>) -> impl Iterator<Item = &Access> {
        let writes = self.frame.writes(self.place.start..bytes.end);
        writes.filter(move |write| write.site == Some(self.setup.site) && write.bytes.end > bytes.start)
    }

    /// What the launch reads is not in the argument if it was stored before the launch, or if it goes into another argument.
    fn read_in_launch(&self) -> Option<u64> {
        let built = self.cells.first()?.time;
        let is_other_object = |cell: &&Cell| {
            let bytes = cell.address..cell.end();
            let is_read_after = |since| self.setup.reads.iter().any(|(at, time)| bytes.contains(at) && *time > since);
            let is_older = || {
                !self.is_new(cell)
                    && self.writes_in_launch(bytes.clone()).next().is_none()
                    && !self.frame.hides_writes(self.setup.site, self.place.start..bytes.end)
            };
            // A temporary that is done with before the argument is built may have had its place.
            self.copied_on.iter().any(|address| bytes.contains(address)) && is_read_after(cell.time.max(built))
                || is_older() && is_read_after(cell.time)
        };
        Some(self.cells.iter().skip(1).filter(|cell| cell.read).find(is_other_object)?.address)
    }

    /// The first address that was written or handed on before the launch, if the argument's own was not. It is in another
    /// object, or in the middle of one that had the argument's place.
    fn used_before(&self) -> Option<u64> {
        let Range { start, end } = self.place;
        let order = self.frame.order_of(self.setup.site)?;
        // No write is wider than 8 bytes.
        let mut writes = self.frame.writes(start.saturating_sub(7)..end);
        let written = writes.find(|it| it.order < order && it.bytes.end > start);
        let exposed = self.frame.exposures(start..end).find(|it| it.order < order);
        let first = written.into_iter().chain(exposed).min_by_key(|it| it.bytes.start)?;
        (first.bytes.start > start && !first.bytes.is_empty()).then_some(first.bytes.start)
    }
}
