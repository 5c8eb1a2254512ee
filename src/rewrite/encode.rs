//! Laying parts out as a bundle, plain or compressed.

use super::part::Part;
use crate::{
    Error, MemoryBudget, Result, Spool,
    format::bundle::{Pieces, compressed, plain},
    target::EntryId,
};

/// How to lay a bundle out.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Each payload starts at a multiple of this.
    pub alignment: u32,
    /// Whether to put an empty host entry first, if there is none.
    pub add_host: bool,
    /// `None` for a plain bundle.
    pub compression: Option<compressed::Options>,
}

impl Default for Options {
    /// As clang lays out a fat binary.
    fn default() -> Self {
        Self { alignment: 4096, add_host: true, compression: None }
    }
}

/// Refuses parts that one GPU could not choose between, and adds the host entry.
pub fn complete(mut parts: Vec<Part>, options: Options) -> Result<Vec<Part>> {
    let labels: Vec<_> = parts.iter().map(|part| &part.id).collect();
    if let Some((first, second)) = EntryId::rivals(&labels).first().and_then(|(a, b)| parts.get(*a).zip(parts.get(*b)))
    {
        let name = |part: &Part| format!("{} ({})", part.id, part.path.display());
        let reason = if first.id == second.id {
            format!("duplicate targets: {} and {}", name(first), name(second))
        } else {
            format!("conflicting targets: {} and {} both fit the same processor", name(first), name(second))
        };
        return Err(Error::refused(reason));
    }
    if options.add_host && !parts.iter().any(|part| part.id.is_host()) {
        parts.insert(0, Part::empty_host());
    }
    Ok(parts)
}

/// Lays out `parts` as they are, compresses them if asked, and hands the stored bytes to `consume`.
pub fn with_bundle<T>(
    parts: &[Part],
    options: Options,
    consume: impl FnOnce(&Pieces<'_>, Option<compressed::Header>) -> Result<T>,
) -> Result<T> {
    let entries: Vec<_> = parts.iter().map(|part| (&part.id, &*part.data)).collect();
    with_compression(&plain::layout(&entries, options.alignment)?, options.compression, consume)
}

/// Hands `bundle` to `consume`, compressed first if there are options for that.
pub fn with_compression<T>(
    bundle: &Pieces<'_>,
    compression: Option<compressed::Options>,
    consume: impl FnOnce(&Pieces<'_>, Option<compressed::Header>) -> Result<T>,
) -> Result<T> {
    match compression {
        Some(options) => with_compressed(bundle, options, &MemoryBudget::default(), consume),
        None => consume(bundle, None),
    }
}

pub(super) fn with_compressed<T>(
    bundle: &Pieces<'_>,
    options: compressed::Options,
    budget: &MemoryBudget,
    consume: impl FnOnce(&Pieces<'_>, Option<compressed::Header>) -> Result<T>,
) -> Result<T> {
    let mut spool = Spool::new(budget);
    let header = compressed::compress(bundle, options, &mut spool)?;
    let stream = spool.finish()?;
    let mut stored = Pieces::default();
    stored.push(header.to_bytes());
    stored.push(&*stream);
    consume(&stored, Some(header))
}
