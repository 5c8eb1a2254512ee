//! Where the bytes in the arguments of one launch came from. A temporary that an argument was copied from has the same.

use std::ops::Range;

use foldhash::HashMap;

use crate::analysis::launch::machine::{Cell, Value};

/// No cell is wider.
const WORD: u64 = 8;

#[derive(Default)]
pub(super) struct Origins {
    /// The places of each value in the arguments that may be structures.
    places: HashMap<Value, Vec<u64>>,
    /// The bytes that each cell was loaded from, and its place.
    sources: Vec<(Range<u64>, u64)>,
    /// The start of an argument, and a source of the copy that it starts with. Later cells may be another object's.
    first_copies: Vec<(u64, u64)>,
}

impl Origins {
    /// Adds the argument at `start`. Its `cells` reach to the next object, and its stub may give it a greatest size.
    pub fn add(&mut self, start: u64, cells: &[Cell], max: Option<u64>) {
        for cell in cells {
            if max.is_none_or(|max| max > WORD) {
                self.places.entry(cell.value).or_default().push(cell.address);
            }
            if max.is_none_or(|max| cell.address < start + max) {
                self.sources.extend(cell.source().map(|source| (source, cell.address)));
            }
        }
        if let Some(distance) = cells.first().filter(|first| first.address == start).and_then(Cell::copy_distance) {
            let copied = cells.iter().take_while(|cell| cell.copy_distance() == Some(distance));
            self.first_copies.extend(copied.map(|cell| (start, cell.address.wrapping_sub(distance))));
        }
    }

    /// Prepares for the questions below.
    pub fn sort(&mut self) {
        self.sources.sort_unstable_by_key(|(bytes, _)| bytes.start);
    }

    pub fn is_in_structure_outside(&self, value: Value, place: Range<u64>) -> bool {
        self.places.get(&value).is_some_and(|places| places.iter().any(|it| !place.contains(it)))
    }

    /// Whether any of the bytes from `source` are in an argument, outside `place`.
    pub fn is_copied_outside(&self, source: Range<u64>, place: Range<u64>) -> bool {
        let first = self.sources.partition_point(|(bytes, _)| bytes.start.saturating_add(WORD) <= source.start);
        let mut near = self.sources.iter().skip(first).take_while(|(bytes, _)| bytes.start < source.end);
        near.any(|(bytes, at)| bytes.end > source.start && !place.contains(at))
    }

    /// The addresses in `place` that were copied to an argument other than the one at its start.
    pub fn copied_to_others(&self, place: Range<u64>) -> Vec<u64> {
        let copies = self.first_copies.iter().filter(|(into, from)| *into != place.start && place.contains(from));
        copies.map(|(_, from)| *from).collect()
    }
}
