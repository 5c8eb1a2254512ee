//! How many instructions of each kind some code has.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::decode::{Class, Kind};

/// Instructions by kind, each counted once however often it runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Mix {
    /// MFMA, WMMA and their sparse forms.
    pub matrix: u64,
    /// Other vector arithmetic.
    pub vector: u64,
    /// Scalar arithmetic and scalar memory.
    pub scalar: u64,
    /// Global, flat and buffer loads, by the bytes that one work-item loads.
    pub global_loads: BTreeMap<u8, u64>,
    /// Stores, atomics, images and cache control.
    pub other_memory: u64,
    /// LDS accesses and lane permutes.
    pub lds: u64,
    /// Scratch accesses, spills among them.
    pub scratch: u64,
    /// Waits for counters and barriers.
    pub waits: u64,
    /// Branches, calls, no-ops and the rest.
    pub other: u64,
}

/// A [`Mix`] that is quick to add to: a count for each [`Kind`].
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counts([u32; Kind::COUNT]);

impl Counts {
    #[inline]
    pub fn count(&mut self, kind: Kind) {
        if let Some(count) = self.0.get_mut(kind.index()) {
            *count += 1;
        }
    }

    pub fn of(&self, class: Class) -> u64 {
        self.0.get(class as usize).copied().unwrap_or(0).into()
    }

    pub fn total(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }

    /// Whether anything uses the matrix unit, or memory other than through the scalar cache.
    pub fn has_work(&self) -> bool {
        let classes = [Class::Matrix, Class::Memory, Class::Scratch, Class::Lds, Class::Export];
        classes.iter().any(|class| self.of(*class) > 0) || self.0.iter().skip(Kind::CLASSES).any(|count| *count > 0)
    }

    pub fn add_to(&self, mix: &mut Mix) {
        mix.matrix += self.of(Class::Matrix);
        mix.vector += self.of(Class::Vector);
        mix.scalar += self.of(Class::Scalar) + self.of(Class::ScalarMemory);
        mix.other_memory += self.of(Class::Memory);
        mix.lds += self.of(Class::Lds);
        mix.scratch += self.of(Class::Scratch);
        mix.waits += self.of(Class::Wait);
        mix.other += self.of(Class::Control) + self.of(Class::Hint) + self.of(Class::Export);
        for (bytes, count) in (0..).zip(self.0.into_iter().skip(Kind::CLASSES)) {
            if count > 0 {
                *mix.global_loads.entry(bytes).or_default() += u64::from(count);
            }
        }
    }
}
