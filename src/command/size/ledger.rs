//! Bytes under names.

use std::{cmp::Reverse, collections::BTreeMap, iter::Sum, ops::Add};

use schemars::JsonSchema;
use serde::Serialize;

/// The rows that stand for what is neither a target nor a template.
pub(super) const HOST: &str = "(host)";
pub(super) const PACKAGING: &str = "(tables and padding)";
pub(super) const OUTSIDE_KERNELS: &str = "(rest of the device code)";

/// A number of bytes, before and after inflating.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Bytes {
    /// In the file. Within a compressed bundle this is an estimate, in proportion to `inflated`.
    pub stored: u64,
    /// Once compressed bundles are inflated.
    pub inflated: u64,
}

impl Bytes {
    /// Bytes that are not compressed.
    pub fn plain(size: u64) -> Self {
        Self { stored: size, inflated: size }
    }
}

impl Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { stored: self.stored + other.stored, inflated: self.inflated + other.inflated }
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// One row of a breakdown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "SizeRow")]
pub struct Row {
    /// What the bytes are.
    pub name: String,
    /// How many.
    #[serde(flatten)]
    pub bytes: Bytes,
}

#[derive(Debug, Default)]
pub(super) struct Ledger(BTreeMap<String, Bytes>);

impl Ledger {
    pub fn add(&mut self, name: &str, bytes: Bytes) {
        match self.0.get_mut(name) {
            Some(total) => *total = *total + bytes,
            None if bytes == Bytes::default() => {}
            None => drop(self.0.insert(name.to_owned(), bytes)),
        }
    }

    pub fn inflated(&self) -> u64 {
        self.0.values().map(|bytes| bytes.inflated).sum()
    }

    pub fn largest(&self) -> Option<&str> {
        self.0.iter().max_by_key(|(_, bytes)| bytes.inflated).map(|(name, _)| name.as_str())
    }

    /// Shares `stored` among the rows in proportion to their inflated sizes. Rounding running totals loses no byte.
    fn share(&mut self, stored: u64) {
        let total = u128::from(self.inflated().max(1));
        let (mut inflated_so_far, mut given) = (0, 0);
        for bytes in self.0.values_mut() {
            inflated_so_far += u128::from(bytes.inflated);
            let due = u64::try_from(inflated_so_far * u128::from(stored) / total).unwrap_or(stored);
            bytes.stored = due - given;
            given = due;
        }
    }

    fn merge(&mut self, other: Self) {
        for (name, bytes) in &other.0 {
            self.add(name, *bytes);
        }
    }

    pub fn into_rows(self) -> Vec<Row> {
        let mut rows: Vec<Row> = self.0.into_iter().map(|(name, bytes)| Row { name, bytes }).collect();
        rows.sort_by_key(|row| Reverse((row.bytes.stored, row.bytes.inflated)));
        rows
    }
}

/// The same bytes, named in three ways.
#[derive(Debug, Default)]
pub(super) struct Breakdowns {
    pub targets: Ledger,
    pub templates: Ledger,
    pub kinds: Ledger,
}

impl Breakdowns {
    /// Adds bytes that belong to no target and no template, but to `group`.
    pub fn add_outside_code(&mut self, group: &str, kind: &str, bytes: Bytes) {
        self.targets.add(group, bytes);
        self.templates.add(group, bytes);
        self.kinds.add(kind, bytes);
    }

    pub fn share(&mut self, stored: u64) {
        for ledger in [&mut self.targets, &mut self.templates, &mut self.kinds] {
            ledger.share(stored);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.targets.merge(other.targets);
        self.templates.merge(other.templates);
        self.kinds.merge(other.kinds);
    }
}
