//! The instances of a template have stubs that differ only in the kernel that they launch. One of each kind is run.

use super::{
    image::Image,
    machine::{Machine, Reference},
    stub::{self, StubArgument},
};
use crate::base::bytes;

/// More kinds than the instances of a few templates have.
const MAX_KINDS: usize = 48;

/// A stub that was run, and whose code has no branch.
struct Kind<'a> {
    code: &'a [u8],
    /// Each with no target if it names the stub's kernel.
    references: Vec<(Reference, Option<u64>)>,
    arguments: Option<Vec<StubArgument>>,
}

pub(super) struct StubCache<'a> {
    machine: Machine<'a>,
    /// The latest to be used is last.
    kinds: Vec<Kind<'a>>,
}

impl<'a> StubCache<'a> {
    pub fn new(machine: Machine<'a>) -> Self {
        Self { machine, kinds: Vec::new() }
    }

    /// Gives what [`stub::read`] does.
    pub fn read(&mut self, stub: u64, kernel: u64, steps: u64) -> Option<Vec<StubArgument>> {
        let image = self.machine.image;
        let code = image.code(stub)?;
        if let Some(index) = self.kinds.iter().rposition(|kind| kind.matches(image, code, stub, kernel)) {
            self.kinds.get_mut(index..)?.rotate_left(1);
            return self.kinds.last()?.arguments.clone();
        }

        let arguments = stub::read(&mut self.machine, stub, kernel, steps);
        let code = bytes::head(code, self.machine.state.counter.wrapping_sub(stub));
        if arguments.is_some()
            && let Some(references) = (self.machine.abi.references)(code)
        {
            let with_target = |reference: Reference| {
                let target = reference.target(code, stub);
                (reference, target.filter(|target| !names(image, *target, kernel)))
            };
            let references: Vec<_> = references.into_iter().map(with_target).collect();
            if references.iter().any(|(_, target)| target.is_none()) {
                if self.kinds.len() == MAX_KINDS {
                    self.kinds.remove(0);
                }
                self.kinds.push(Kind { code, references, arguments: arguments.clone() });
            }
        }
        arguments
    }
}

/// Whether `address` is the handle, or the linker's slot for it.
fn names(image: &Image, address: u64, kernel: u64) -> bool {
    address == kernel || image.integer(address, 8) == Some(kernel)
}

impl Kind<'_> {
    fn matches(&self, image: &Image, code: &[u8], stub: u64, kernel: u64) -> bool {
        let mut start = 0;
        for (reference, expected) in &self.references {
            let is_same = |target| expected.map_or_else(|| names(image, target, kernel), |expected| target == expected);
            if code.get(start..reference.field) != self.code.get(start..reference.field)
                || !reference.target(code, stub).is_some_and(is_same)
            {
                return false;
            }
            start = reference.field + size_of::<i32>();
        }
        code.get(start..self.code.len()) == self.code.get(start..)
    }
}
