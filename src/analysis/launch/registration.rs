//! Runs a file's constructors to learn what they register with the HIP runtime.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::calls;
use super::image::{Image, Import};
use super::machine::{Abi, Event, Machine, Sought, Value};

/// A HIP constructor registers its wrapper first, within a dozen instructions. Any other is dropped after these.
const STEPS_TO_FIRST_CALL: u64 = 200;
/// The steps for all of a file's constructors: enough for a million registrations.
const MAX_STEPS: u64 = 20_000_000;

/// What a file's constructors register against one wrapper.
#[derive(Clone, Debug, Default)]
pub struct Registrations<'data> {
    /// One for each call to `__hipRegisterFunction`, in order.
    pub kernels: Vec<RegisteredKernel<'data>>,
    /// The device variables, in order.
    pub variables: Vec<RegisteredVariable<'data>>,
    /// Whether the constructor was followed to its end. If not, it may register more than is listed.
    pub complete: bool,
    /// Whether a loop registers them. The linker writes one for the kernels of many source files.
    pub(super) from_a_table: bool,
}

/// A kernel that the host can launch.
#[derive(Clone, Copy, Debug)]
pub struct RegisteredKernel<'data> {
    /// The name that the runtime looks for in the device's metadata.
    pub name: &'data str,
    /// The address by which host code names the kernel.
    pub handle: u64,
    /// The address of the name that is given for its stub.
    pub(super) stub_name: Option<u64>,
}

/// A device variable that the host can reach.
#[derive(Clone, Copy, Debug)]
pub struct RegisteredVariable<'data> {
    /// The symbol that the runtime looks for in the code object.
    pub name: &'data str,
    /// Its size on the host. Textures and surfaces state none.
    pub size: Option<u64>,
    /// Whether it is `__managed__`. The symbol is then a pointer, and `<name>.managed` has the size.
    pub managed: bool,
}

/// The registrations of each wrapper that some constructor registers, by the wrapper's address.
pub(super) fn read<'data>(image: &Image<'data>, abi: &'static Abi) -> HashMap<u64, Registrations<'data>> {
    let mut machine = Machine::new(image, abi);
    let mut steps = MAX_STEPS;
    let mut by_wrapper = HashMap::new();
    for constructor in image.constructors().unwrap_or_else(|| registering_functions(image, abi)) {
        let allowed = STEPS_TO_FIRST_CALL.min(steps);
        machine.enter(constructor, allowed);
        let mut first = machine.run();
        // Sanitizers and profilers call their own runtime first.
        while first == Event::Call(Import::Other) && machine.finish_call(Value::Unknown) {
            first = machine.run();
        }
        steps -= allowed - machine.steps;
        if first != Event::Call(Import::RegisterFatBinary) {
            continue;
        }
        let Some(wrapper) = machine.argument(0).constant() else { continue };
        machine.steps = steps;
        let mut found = Registrations::default();
        found.complete = follow(&mut machine, image, wrapper, &mut found).is_some();
        steps = machine.steps;
        by_wrapper.entry(wrapper).or_insert(found);
    }
    by_wrapper
}

/// Where nothing lists the constructors, they are found from the other end: by the call that they make.
fn registering_functions(image: &Image, abi: &'static Abi) -> Vec<u64> {
    let functions = image.functions();
    let mut calls =
        calls::find(image, abi, Sought::Calls, |target| image.import_at(target) == Some(Import::RegisterFatBinary));
    calls.sort_unstable_by_key(|call| call.next);
    calls.iter().filter_map(|call| Some(functions(call.next - 1)?.start)).collect()
}

/// Runs a constructor from its call to `__hipRegisterFatBinary` to its end.
fn follow<'data>(
    machine: &mut Machine,
    image: &Image<'data>,
    wrapper: u64,
    found: &mut Registrations<'data>,
) -> Option<()> {
    // The wrapper's address stands in for the handle that the runtime returns.
    let handle = Value::Constant(wrapper);
    let mut result = handle;
    let mut finished_registering = false;
    let mut call_sites = HashSet::new();
    while machine.finish_call(result) {
        let import = match machine.run() {
            Event::Call(import) => import,
            Event::Returned => break,
            Event::Stuck => return finished_registering.then_some(()),
        };
        result = Value::Unknown;
        finished_registering = import == Import::Other;
        if finished_registering {
            continue;
        }
        if machine.argument(0) != handle {
            return None;
        }
        found.from_a_table |= !call_sites.insert(machine.return_address());
        let mut constant = |index| machine.argument(index).constant();
        let (name, size, managed) = match import {
            Import::RegisterFunction => {
                let (name, handle) = (image.name(constant(3)?)?, constant(1)?);
                // Compilers give the kernel's own name twice.
                let stub_name = constant(2).filter(|address| Some(*address) != constant(3));
                found.kernels.push(RegisteredKernel { name, handle, stub_name });
                continue;
            }
            Import::RegisterVariable => (constant(2)?, constant(5), false),
            Import::RegisterManagedVariable => (constant(3)?, constant(4), true),
            Import::RegisterImageReference => (constant(2)?, None, false),
            _ => return None,
        };
        found.variables.push(RegisteredVariable { name: image.name(name)?, size, managed });
    }
    Some(())
}
