//! Upper bounds from the places where host code launches a kernel.
//!
//! A stub says nothing of the size of an argument that is passed by reference, or of the last one on the
//! stack. At `kernel<<<...>>>(...)` the caller makes those objects in its own frame, where each must end
//! before the next object of the same launch begins.

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::image::{Image, Import};
use super::machine::{Abi, Event, Machine, RESUMED_FRAME, SAME_FRAME, Value};
use super::stub::{self, Launch};

/// The steps from the start of a launch to its end, evaluating the arguments on the way.
const SITE_STEPS: u64 = 600;
/// The steps through a linker's thunk, which loads an import's address and jumps there.
const THUNK_STEPS: u64 = 6;
/// How much code one worker searches at a time. A multiple of every instruction alignment.
const CHUNK: usize = 1 << 18;

/// The most bytes that each argument of a kernel can have.
type Limits = Vec<Option<u64>>;

/// The limits of each kernel whose handle has an argument count in `wanted`, from all its launches.
pub(super) fn limits(image: &Image, abi: Abi, wanted: &HashMap<u64, usize>) -> HashMap<u64, Limits> {
    let chunks: Vec<_> = image
        .code_sections()
        .flat_map(|(address, code)| (0..code.len()).step_by(CHUNK).map(move |at| (address, code, at)))
        .collect();
    // Only AArch64 code reaches one frame through both of its pointers.
    let functions = image.unwind_index().filter(|_| abi == Abi::Aapcs);
    let search = |(address, code, start): (u64, &[u8], usize)| {
        let mut machine = Machine::new(image, abi);
        let mut starts_a_launch = HashMap::new();
        let mut found = Vec::new();
        for call in abi.calls(image, address, code, start..code.len().min(start + CHUNK)) {
            let is_start = *starts_a_launch.entry(call.target).or_insert_with(|| {
                machine.enter(call.target, THUNK_STEPS);
                machine.run() == Event::Call(Import::PushCallConfiguration)
            });
            if is_start {
                let frame_size = functions.as_ref().and_then(|it| frame_size(&mut machine, it.start_of(call.next)?));
                machine.resume(call.next, Value::Constant(0), frame_size, SITE_STEPS);
                found.extend(follow(&mut machine, abi, wanted));
            }
        }
        found
    };
    let mut tightest = HashMap::<u64, Limits>::new();
    for (handle, limits) in chunks.into_par_iter().flat_map_iter(search).collect::<Vec<_>>() {
        let known = tightest.entry(handle).or_insert_with(|| limits.clone());
        known.iter_mut().zip(limits).for_each(|(known, limit)| *known = known.iter().copied().chain(limit).min());
    }
    tightest
}

/// Runs a function's prologue, after which AArch64 code leaves its stack pointer alone.
fn frame_size(machine: &mut Machine, function: u64) -> Option<u64> {
    machine.enter(function, SITE_STEPS);
    matches!(machine.run(), Event::Undecided | Event::Call(_)).then(|| machine.frame_size())?
}

fn follow(machine: &mut Machine, abi: Abi, wanted: &HashMap<u64, usize>) -> Option<(u64, Limits)> {
    let Launch::Array { handle, array, mut objects } = stub::run_to_launch(machine, abi)? else { return None };
    let slots = (0..*wanted.get(&handle)? as u64).map(|index| array.wrapping_add(8 * index));
    let arguments: Vec<_> = slots.map(|slot| machine.memory.load(slot, 8)?.on_stack()).collect();
    objects.extend(arguments.iter().flatten());
    if abi != Abi::Microsoft {
        // The frame pointer points at its own saved value. On Windows it may point anywhere in the frame.
        objects.push(RESUMED_FRAME);
    }
    objects.sort_unstable();
    let limit = |address: u64| {
        let next = objects.get(objects.partition_point(|object| *object <= address))?;
        Some(next - address).filter(|distance| *distance < SAME_FRAME)
    };
    Some((handle, arguments.into_iter().map(|address| limit(address?)).collect()))
}
