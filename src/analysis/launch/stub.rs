//! Runs a kernel's launch stub, and reads its arguments off the stack frame that it builds.
//!
//! A stub copies its arguments to its frame, fills an array with their addresses and calls
//! `hipLaunchKernel`. Nothing marks the end of the array or of an argument, so both are bounded by
//! what else is known to be in the frame.

use super::image::{Image, Import};
use super::machine::{Abi, CALLER_STACK, Cell, Event, Machine, Memory, Origin, Value};
use super::size::{Passed, SizeRange, Stores};

/// The steps that it takes to get from the launch to the end of a stub.
const EPILOGUE_STEPS: u64 = 40;
/// Every stack argument takes a multiple of this.
const SLOT: u64 = 8;

/// The address of the stub behind a kernel's handle.
pub(super) fn address(image: &Image, handle: u64) -> Option<u64> {
    // The handle is a variable that points at the stub; before clang 13 it was the stub itself.
    [image.integer(handle, 8)?, handle].into_iter().find(|it| *it != 0 && image.code(*it).is_some())
}

/// What a stub shows of one argument.
#[derive(Clone, Copy)]
pub(super) struct StubArgument {
    pub size: SizeRange,
    pub passed: Passed,
    /// Known for one that it copies.
    pub stores: Option<Stores>,
}

impl StubArgument {
    pub const UNKNOWN: Self = Self { size: SizeRange::ANY, passed: Passed::Copied, stores: None };
}

/// The arguments that the stub of `kernel` passes, if it can be followed.
pub(super) fn read(machine: &mut Machine, stub: u64, kernel: u64, steps: u64) -> Option<Vec<StubArgument>> {
    machine.enter(stub, steps);
    // The addresses of the launch configuration, and what old compilers state with `hipSetupArgument`.
    let (mut objects, mut stated) = (Vec::new(), Vec::new());
    loop {
        let Event::Call(import) = machine.run() else { return None };
        let mut result = Value::Unknown;
        match import {
            Import::PopCallConfiguration => objects.extend((0..4).filter_map(|it| machine.argument(it).on_stack())),
            Import::CopyMemory => {
                let [to, from, length] = [0, 1, 2].map(|index| machine.argument(index));
                machine.copy(to, from, length)?;
                result = to;
            }
            Import::SetupArgument => {
                let size = SizeRange::exactly(machine.argument(1).constant()?);
                stated.push(StubArgument { size, passed: Passed::Copied, stores: None });
                result = Value::Constant(0);
            }
            Import::LaunchByPointer | Import::LaunchKernel if machine.argument(0) != Value::Constant(kernel) => {
                return None;
            }
            Import::LaunchByPointer => return Some(stated),
            Import::LaunchKernel => break,
            _ => {}
        }
        if !machine.finish_call(result) {
            return None;
        }
    }
    let array = machine.argument(machine.abi.array_argument).on_stack()?;
    // The epilogue reads back the saved registers and the stack guard, which tells them from arguments.
    machine.steps = EPILOGUE_STEPS;
    if machine.finish_call(Value::Unknown) {
        machine.run();
    }
    objects.extend([array, machine.abi.entry_stack()]);
    Some(Frame::read(&machine.state.memory, machine.abi, array, objects)?.arguments())
}

/// Where the array says an argument is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Copied to the stub's frame, at this address.
    Copied(u64),
    /// Left at this offset in the caller's stack arguments.
    Left(u64),
    /// Behind a pointer that the caller passed.
    Referenced(Origin),
}

struct Frame<'a> {
    memory: &'a Memory,
    abi: &'a Abi,
    arguments: Vec<Place>,
    /// The sorted addresses at which some object is known to start.
    objects: Vec<u64>,
}

impl<'a> Frame<'a> {
    /// Reads the array up to the first slot that is shown to be something else.
    fn read(memory: &'a Memory, abi: &'a Abi, array: u64, mut objects: Vec<u64>) -> Option<Self> {
        let mut arguments = Vec::new();
        let mut slot = array;
        for cell in memory.from(array) {
            let another_object = slot != array && objects.contains(&slot);
            if cell.address > slot || another_object || cell.read || cell.value == Value::Preserved {
                break;
            }
            let place = match cell.value {
                _ if cell.address != slot || u64::from(cell.width) != SLOT => return None,
                Value::Stack(address) => {
                    objects.push(address);
                    address.checked_sub(CALLER_STACK).map_or(Place::Copied(address), Place::Left)
                }
                Value::Passed(origin) => Place::Referenced(origin),
                _ => return None,
            };
            // Unoptimized code keeps a second copy of each pointer that it was passed.
            if arguments.contains(&place) {
                break;
            }
            arguments.push(place);
            slot = cell.end();
        }
        objects.sort_unstable();
        Some(Self { memory, abi, arguments, objects })
    }

    fn arguments(&self) -> Vec<StubArgument> {
        let mut arguments = vec![StubArgument::UNKNOWN; self.arguments.len()];
        // Going backwards: the offset of the next argument on the caller's stack, its greatest size,
        // and whether every argument in between is known to have come in a register.
        let mut next: Option<(u64, Option<u64>)> = None;
        let mut adjacent = false;
        for (place, StubArgument { size, passed, stores }) in self.arguments.iter().zip(&mut arguments).rev() {
            let mut slot_size = None;
            let origin = match *place {
                Place::Referenced(origin) => {
                    (slot_size, *passed) = (Some(SLOT), Passed::ByReference);
                    origin
                }
                Place::Copied(address) => {
                    let origin;
                    (*size, origin) = self.copied(address);
                    let limit = address + size.max.unwrap_or(0);
                    let cells = self.memory.from(address).iter().take_while(|cell| cell.address < limit);
                    *stores =
                        cells.last().map(|it| Stores { end: it.end().min(limit) - address, is_one_object: false });
                    // Where a small structure comes with all its padding, the stub stores that too.
                    // An empty one comes as one byte, however large its alignment makes it.
                    if let Some(Stores { end: end @ 2..SLOT, .. }) = *stores
                        && self.abi.widens_small_structures
                        && size.min == end
                    {
                        size.max = size.max.min(Some(end.next_power_of_two()));
                    }
                    origin
                }
                Place::Left(offset) => {
                    *passed = Passed::OnStack;
                    *size = self.left_size(offset, next, adjacent);
                    u32::try_from(offset).map_or(Origin::Unsure, Origin::Stack)
                }
            };
            match origin {
                Origin::Stack(offset) => (next, adjacent) = (Some((offset.into(), slot_size.or(size.max))), true),
                Origin::Unsure => adjacent = false,
                Origin::Register(_) => {}
            }
        }
        arguments
    }

    /// A copy covers at least what was stored in it, and ends before the next object.
    /// Also gives where it was copied from: its first place on the caller's stack, if it has one.
    fn copied(&self, address: u64) -> (SizeRange, Origin) {
        let next_object = self.objects.get(self.objects.partition_point(|object| *object <= address));
        let mut limit = next_object.copied().unwrap_or(CALLER_STACK);
        let mut end = address;
        let mut growing = true;
        let mut origin = None;
        for cell in self.memory.from(address) {
            if cell.address >= limit {
                break;
            }
            // Nothing reads a copy back, but for a destructor that reads the second word of a pair.
            let is_other =
                cell.read && (cell.address != address + SLOT || end != cell.address || cell.value.origin().is_none());
            if cell.address > address && (cell.value == Value::Preserved || is_other) {
                limit = cell.address;
                break;
            }
            // The second register of a pair goes 8 bytes in, whatever padding the first leaves.
            growing &= (cell.address == end || cell.address == address + SLOT) && self.holds_an_argument(cell);
            if growing {
                end = cell.end().min(limit);
                // Older compilers split an `__int128` between the last register and the stack.
                if matches!(origin, None | Some(Origin::Register(_))) {
                    origin = cell.value.origin();
                }
            }
        }
        let (min, mut max) = (end - address, limit - address);
        if self.abi.passes_only_words && (1..=SLOT).contains(&min) {
            // Only objects of 1, 2, 4 or 8 bytes are passed by value, and they are copied whole.
            max = max.min(min.next_power_of_two());
        }
        (SizeRange { min, max: Some(max) }, origin.unwrap_or(Origin::Unsure))
    }

    /// Whether a cell is part of an argument rather than a temporary, a spill or a spare copy of a pointer.
    fn holds_an_argument(&self, cell: &Cell) -> bool {
        let spare = matches!(cell.value, Value::Passed(origin) if self.arguments.contains(&Place::Referenced(origin)));
        cell.value.origin().is_some() && !cell.read && !spare
    }

    /// An argument on the caller's stack reaches to the next one, less the padding that aligns that one.
    fn left_size(&self, offset: u64, next: Option<(u64, Option<u64>)>, adjacent: bool) -> SizeRange {
        if self.abi.passes_only_words {
            return SizeRange { min: 0, max: Some(SLOT) };
        }
        let Some((next, next_size)) = next.filter(|(next, _)| *next > offset) else { return SizeRange::ANY };
        // No type is aligned to more than its size.
        let by_size = next_size.and_then(u64::checked_ilog2).unwrap_or(u32::MAX);
        let alignment = SLOT.max(1 << next.trailing_zeros().min(by_size));
        let distance = next - offset;
        SizeRange { min: if adjacent { (distance + 1).saturating_sub(alignment) } else { 0 }, max: Some(distance) }
    }
}
