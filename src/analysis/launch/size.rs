//! What one piece of evidence says of an argument.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// The sizes in bytes that the evidence allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SizeRange {
    /// The least size.
    pub min: u64,
    /// The greatest size, if anything limits it.
    pub max: Option<u64>,
}

impl SizeRange {
    /// Nothing is known.
    pub const ANY: Self = Self { min: 0, max: None };

    /// One size only.
    pub fn exactly(size: u64) -> Self {
        Self { min: size, max: Some(size) }
    }

    /// Whether only one size is allowed.
    pub fn is_exact(self) -> bool {
        self.max == Some(self.min)
    }

    pub(super) fn intersect(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.into_iter().chain(other.max).min() }
    }

    /// Whether the evidence contradicts itself.
    pub(super) fn is_empty(self) -> bool {
        !self.contains(self.min)
    }

    /// Whether `size` is allowed.
    pub fn contains(self, size: u64) -> bool {
        self.min <= size && self.max.is_none_or(|max| size <= max)
    }
}

impl fmt::Display for SizeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.min, self.max) {
            (0, None) => f.write_str("unknown"),
            (min, None) => write!(f, "at least {min}"),
            (min, Some(max)) if min == max => write!(f, "{min}"),
            (0, Some(max)) => write!(f, "at most {max}"),
            (min, Some(max)) => write!(f, "{min} to {max}"),
        }
    }
}

/// How a launch stub comes by the bytes of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Passed {
    /// It stores them in its own frame, which shows how many there are.
    Copied,
    /// It leaves them among its caller's stack arguments.
    OnStack,
    /// It gets their address.
    ByReference,
}

/// What the host stores of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stores {
    /// The offset from which it stores no byte.
    pub end: u64,
    /// Whether one copy or one constructor stores them all, so that no member was left out by choice.
    pub is_one_object: bool,
}

impl Stores {
    /// What holds of two launches.
    pub(super) fn with(self, other: Self) -> Self {
        Self { end: self.end.max(other.end), is_one_object: self.is_one_object && other.is_one_object }
    }
}
