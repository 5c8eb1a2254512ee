//! How large each argument of one launch is.
//!
//! An argument ends before the next object that is alive with it. It reaches at least as far as the stores that can be
//! nothing else's. One wide store, one copy and one constructor each stay in one object. And a compiler keeps a store only if the
//! function reads it back, or if it is in an object whose address is taken, or at times in a temporary that it has copied from.

use std::ops::Range;

use super::{
    neighbour::Neighbours,
    origins::Origins,
    record::{FrameUse, Launch, Setup},
};
use crate::analysis::launch::{
    machine::{Abi, Cell, LargeArguments, SAME_FRAME, Stored, Value},
    size::{Passed, SizeRange, Stores},
};

/// Every stack argument takes a multiple of this.
const SLOT: u64 = 8;
/// Padding between members is shorter than this.
const MAX_GAP: u64 = 128;
/// Padding before a member that only its place ties to the object is shorter than this, unless its bytes are nowhere else.
const MAX_ALIGNMENT: u64 = 16;
/// How many bytes must have been copied from one place before the rest of that copy counts as the same object.
const LEAST_COPY: u64 = 16;

/// What one launch shows of one argument.
#[derive(Clone, Copy, Debug)]
pub struct SiteArgument {
    pub size: SizeRange,
    pub stores: Option<Stores>,
}

impl SiteArgument {
    const UNKNOWN: Self = Self { size: SizeRange::ANY, stores: None };
}

/// Measures the arguments of `launch`. `from_stub` is what the kernel's stub shows of each.
pub(super) fn measure(
    launch: &Launch,
    from_stub: &[(Passed, SizeRange)],
    frame: &FrameUse,
    abi: &Abi,
) -> Vec<SiteArgument> {
    let mut objects = vec![launch.array, abi.entry_stack()];
    // A function that ends by jumping to the stub has restored its registers, and the stub's frame lies over them.
    let saved = launch.memory.from(0).iter().filter(|cell| cell.value == Value::Preserved && !cell.read);
    objects.extend(saved.map(|cell| cell.address));
    if let Some(setup) = &launch.setup {
        objects.extend(&setup.configuration);
        objects.extend(launch.arguments.iter().flatten());
    }
    objects.sort_unstable();

    let room_at = |start: u64| {
        let next = objects.get(objects.partition_point(|object| *object <= start));
        next.map(|next| next - start).filter(|room| *room < SAME_FRAME)
    };
    let cells_at = |start: u64| {
        let (cells, limit) = (launch.memory.from(start), start.saturating_add(room_at(start).unwrap_or(SAME_FRAME)));
        cells.get(..cells.partition_point(|cell| cell.address < limit)).unwrap_or_default()
    };
    let mut origins = Origins::default();
    for (address, (_, known)) in launch.arguments.iter().zip(from_stub) {
        if let Some(start) = *address {
            origins.add(start, cells_at(start), known.max);
        }
    }
    origins.sort();

    let mut arguments = Vec::new();
    for (address, &(passed, known)) in launch.arguments.iter().zip(from_stub) {
        let Some(start) = *address else {
            arguments.push(SiteArgument::UNKNOWN);
            continue;
        };
        let room = room_at(start);
        let mut argument = SiteArgument { size: SizeRange { min: 0, max: room }, stores: None };
        if let Some(setup) = launch.setup.as_ref().filter(|_| !known.is_exact()) {
            let is_outgoing = passed == Passed::OnStack && setup.calls_stub;
            let (limit, cells) = (start.saturating_add(room.unwrap_or(SAME_FRAME)), cells_at(start));
            let object = Object { start, limit, is_outgoing, cells, origins: &origins, setup, frame, abi };
            argument.size = argument.size.intersect(object.size(passed, known));

            let mut end = argument.size.intersect(known).max.map_or(limit, |max| start + max);
            if passed == Passed::ByReference || !setup.calls_stub {
                let copied_on = origins.copied_to_others(start..limit);
                let neighbours = Neighbours { place: start..limit, cells, copied_on: &copied_on, setup, frame };
                if let Some(nearest) = neighbours.nearest() {
                    argument.size = argument.size.intersect(SizeRange { min: 0, max: Some(nearest - start) });
                    end = end.min(nearest);
                }
                end = neighbours.end_of_stores(end).unwrap_or(end);
            }
            let cells = cells.get(..cells.partition_point(|cell| cell.address < end)).unwrap_or_default();
            argument.stores = Object { limit: end, cells, ..object }.stores();
        }
        arguments.push(argument);
    }
    arguments
}

/// One argument, with the cells from its start to the next object.
struct Object<'a> {
    start: u64,
    limit: u64,
    /// Whether it is among the stack arguments of a call of the stub.
    is_outgoing: bool,
    cells: &'a [Cell],
    origins: &'a Origins,
    setup: &'a Setup,
    frame: &'a FrameUse,
    abi: &'a Abi,
}

impl Object<'_> {
    fn size(&self, passed: Passed, known: SizeRange) -> SizeRange {
        match passed {
            Passed::Copied => SizeRange::ANY,
            Passed::OnStack if self.is_outgoing => self.size_among_stack_arguments(),
            Passed::OnStack => {
                let is_word =
                    self.abi.large_arguments == LargeArguments::ByReference || known.max.is_some_and(|max| max <= SLOT);
                let max = if is_word { self.size_of_a_word() } else { None };
                SizeRange { min: self.least_size(), max }
            }
            Passed::ByReference => SizeRange { min: self.least_size(), max: None },
        }
    }

    /// The first cells, for as long as they were stored after `time` and leave no gap of `gap` bytes.
    fn run(&self, time: u32, gap: u64) -> &[Cell] {
        let (mut end, mut length) = (self.start, 0);
        for cell in self.cells {
            if cell.time <= time || cell.address < end || cell.address - end >= gap {
                break;
            }
            (end, length) = (cell.end(), length + 1);
        }
        self.cells.get(..length).unwrap_or_default()
    }

    fn length(&self, cells: &[Cell]) -> u64 {
        cells.last().map_or(0, |last| last.end().min(self.limit) - self.start)
    }

    /// How far the stores reach that belong to this object for certain.
    fn least_size(&self) -> u64 {
        let inside = self.cells_inside();
        // Objects that are not alive together share a place. One that came before was used after it was stored.
        let place = self.start..inside.last().map_or(self.start, |last| last.end());
        let uses = self.setup.uses.iter().filter(|(address, _)| place.contains(address));
        let last_use = uses.map(|(_, time)| *time).max().unwrap_or(0);
        let since = last_use.max(if self.is_outgoing { self.setup.last_call_time } else { self.setup.start_time });
        let is_current = |cell: &&&Cell| cell.time >= since || self.is_constructed(cell);
        // Unoptimized code sets flags for cleaning up, and copies empty arguments, and reads neither.
        let may_be_flag = |cell: &Cell| {
            let may_be_empty = self.setup.is_unoptimized && cell.how == Stored::Alone;
            cell.address > self.start && cell.width == 1 && (may_be_empty || cell.value.constant().is_some())
        };
        let last = inside.iter().filter(is_current).rfind(|cell| cell.how != Stored::Pushed && !may_be_flag(cell));
        // One store may clear two small neighbours.
        let end =
            |cell: &&Cell| cell.end().min(self.limit).min(self.frame.next_taken(cell.address).unwrap_or(u64::MAX));
        last.map_or(0, |cell| end(cell) - self.start)
    }

    fn cells_inside(&self) -> Vec<&Cell> {
        let mut inside: Vec<&Cell> = Vec::new();
        // The distance of the latest copy into the object, and how many of its bytes are inside.
        let (mut distance, mut copied) = (None, 0);
        let mut follows_inside = true;
        let first_byte =
            Cell { address: self.start, width: 1, value: Value::Unknown, read: false, time: 0, how: Stored::Alone };
        for cell in self.run(0, MAX_GAP) {
            let is_unread = !self.frame.may_read(cell.address, cell.end());
            let is_same_copy = distance.is_some() && self.copy_distance(cell) == distance;
            follows_inside = match inside.last() {
                // The first member may be empty.
                None => {
                    cell.address == self.start
                        || follows_inside && is_unread && !self.is_outgoing && self.is_next_member(&first_byte, cell)
                }
                Some(last) => {
                    follows_inside && cell.how == Stored::Continued && last.time == cell.time
                        || follows_inside && is_unread && self.is_next_member(last, cell)
                        || is_unread && is_same_copy && (copied >= LEAST_COPY || !self.is_taken_between(last, cell))
                        || self.is_constructed(cell)
                }
            };
            if !follows_inside {
                continue;
            }
            if is_same_copy {
                copied += u64::from(cell.width);
            } else if copied < LEAST_COPY && self.copy_distance(cell).is_some() {
                (distance, copied) = (self.copy_distance(cell), cell.width.into());
            }
            inside.push(cell);
        }
        inside
    }

    /// How far a cell's bytes were moved, if they can be part of a copy into this object: no copy overlaps its source.
    fn copy_distance(&self, cell: &Cell) -> Option<u64> {
        cell.copy_distance().filter(|distance| distance.cast_signed().unsigned_abs() >= cell.end() - self.start)
    }

    fn is_taken_between(&self, last: &Cell, cell: &Cell) -> bool {
        self.frame.next_taken(last.address).is_some_and(|next| next <= cell.address)
    }

    /// Whether a store that nothing reads follows `last` as a member would, and not as another object.
    fn is_next_member(&self, last: &Cell, cell: &Cell) -> bool {
        // Unoptimized code spills what it never reloads, just above the arguments that it passes on the stack.
        let most_alignment = if self.is_outgoing { cell.width.into() } else { MAX_ALIGNMENT };
        let alignment = most_alignment.min(1 << (cell.address - self.start).trailing_zeros().min(32));
        let may_be_spill = self.is_outgoing && (self.setup.is_unoptimized || cell.value.on_stack().is_some());
        let own = cell.address..self.limit;
        // Constants go straight to their place, unless it is among the stack arguments.
        let is_direct = cell.value.constant().is_some() && !self.setup.calls_stub;
        let may_be_temporary = !is_direct && self.origins.is_in_structure_outside(cell.value, own);
        let is_near = cell.address - last.end() < alignment && !may_be_spill && !may_be_temporary;
        if self.is_taken_between(last, cell) {
            // Code may take the address of a member only to store there.
            return !self.frame.escapes(last.address + 1..self.limit) && self.is_only_copy(cell);
        }
        is_near || self.is_only_copy(cell)
    }

    /// Whether the launch copied these bytes here, and to no place before this in any argument. Empty and aligned
    /// members leave wide gaps, but a temporary would have given its bytes to an argument.
    fn is_only_copy(&self, cell: &Cell) -> bool {
        // Unoptimized code copies an empty argument to a temporary, and passes nothing of it.
        if self.setup.is_unoptimized {
            return false;
        }
        let Some(source) = cell.source().filter(|_| !self.is_outgoing && cell.time > self.setup.start_time) else {
            return false;
        };
        !self.origins.is_copied_outside(source, cell.address..self.limit)
    }

    /// Whether one call, which was given the object's address, made this store and the object's first.
    fn is_constructed(&self, cell: &Cell) -> bool {
        self.cells.first().is_some_and(|first| self.setup.constructs(self.start, first, cell))
    }

    /// An empty structure may be passed as one byte, however large its alignment makes it.
    fn may_be_empty(&self, stored: u64) -> bool {
        stored == 1 && self.abi.widens_small_structures
    }

    fn shows_all_stores(&self) -> bool {
        let place = self.start..self.limit;
        let is_shown =
            |bytes: &Range<u64>| self.cells.iter().any(|cell| cell.address < bytes.end && bytes.end <= cell.end());
        let mut writes = self.frame.writes(place.clone()).filter(|it| it.site == Some(self.setup.site));
        !self.frame.hides_writes(self.setup.site, place) && writes.all(|it| is_shown(&it.bytes))
    }

    /// What an inlined stub gets in one register, it stores whole.
    fn size_of_a_word(&self) -> Option<u64> {
        let first = self.cells.first().filter(|it| it.address == self.start && it.time > self.setup.start_time)?;
        let length = self.length(self.run(0, SLOT)).max(first.width.into());
        (length < SLOT && !self.may_be_empty(length) && self.shows_all_stores()).then(|| length.next_power_of_two())
    }

    /// The caller stores a stack argument just before the call, and all of it.
    fn size_among_stack_arguments(&self) -> SizeRange {
        // What the caller has read since it was stored is a spill that lies above them. The stub may read anything.
        let is_spill = |cell: &Cell| {
            let bytes = cell.address..cell.end();
            cell.read && self.setup.uses.iter().any(|(address, time)| bytes.contains(address) && *time > cell.time)
        };
        let run = self.run(self.setup.last_call_time, 1);
        let spill = run.iter().skip(1).position(is_spill).map_or(run.len(), |index| index + 1);
        let run = run.get(..spill).unwrap_or_default();
        let (Some(first), length) = (run.first(), self.length(run)) else { return SizeRange::ANY };
        let is_one_copy = |cell: &Cell| {
            let is_unread = !self.frame.may_read(cell.address, cell.end());
            is_unread && self.copy_distance(cell).is_some_and(|it| Some(it) == first.copy_distance())
        };
        let copied =
            self.length(run.get(..run.iter().take_while(|cell| is_one_copy(cell)).count()).unwrap_or_default());

        // A narrow value may be widened to 4 bytes or to its whole slot, so only more than that shows a least size.
        let mut min = self.least_size();
        if min <= SLOT {
            min = match min {
                _ if !self.abi.widens_integers => min,
                SLOT if !self.abi.widens_small_structures => SLOT / 2 + 1,
                _ => 0,
            };
        }
        if copied > SLOT {
            let last_is_pushed = run.iter().any(|it| it.end() - self.start == copied && it.how == Stored::Pushed);
            min = min.max(if last_is_pushed { copied + 1 - SLOT } else { copied });
        }
        let max = match self.abi.large_arguments {
            _ if self.may_be_empty(length) || !self.shows_all_stores() => None,
            _ if length < SLOT && run.len() == 1 && self.abi.large_arguments == LargeArguments::ByReference => {
                Some(length.next_power_of_two())
            }
            LargeArguments::ByReference => None,
            LargeArguments::OnStack if copied == length && length > SLOT => Some(length),
            LargeArguments::OnStack if length <= SLOT / 2 => Some(length.next_power_of_two()),
            LargeArguments::OnStack => Some(length.next_multiple_of(SLOT)),
        };
        SizeRange { min, max }
    }

    /// All that may have been stored for the argument, if the launch builds it from its first byte on.
    fn stores(&self) -> Option<Stores> {
        let is_new = |cell: &Cell| cell.time > self.setup.start_time;
        let first = self.cells.first()?;
        if first.address != self.start
            || !is_new(first)
            || self.frame.hides_writes(self.setup.site, self.start..self.limit)
        {
            return None;
        }
        // A store for another object may be taken for one of this, which only hides a fault.
        let in_launch = self.frame.writes(self.start..self.limit).filter(|it| it.site == Some(self.setup.site));
        let last_new = in_launch.map(|it| &it.bytes).max_by_key(|bytes| bytes.end)?;
        // Older cells count too, up to where another object may start.
        let end = self.frame.next_taken(last_new.start).unwrap_or(u64::MAX);
        let cells = self.cells.get(..self.cells.partition_point(|cell| cell.address < end))?;
        let end = self.length(cells).max(last_new.end - self.start);
        let is_copied = |cell: &Cell| self.copy_distance(cell).is_some_and(|it| Some(it) == first.copy_distance());
        let is_one_copy = self.length(cells) >= LEAST_COPY && cells.iter().all(is_copied);
        Some(Stores { end, is_one_object: is_one_copy || cells.iter().all(|it| self.is_constructed(it)) })
    }
}
