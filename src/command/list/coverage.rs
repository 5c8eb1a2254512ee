//! Which processors each file covers, by the runtime's own choice and from its tables alone.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::ListedFile;
use crate::{
    Location,
    model::{
        artifact::Entry,
        runtime::{self, EntryTable, Form, Library, Release},
    },
    target::{Fit, Gpu, TargetId},
};

/// More processors than exist. It keeps a file with thousands of made-up targets from taking quadratic time.
const MOST_PROCESSORS: usize = 256;

/// What one processor gets from a file or directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Coverage {
    /// The processor.
    pub target: TargetId,
    /// The bundles that it gets code from, under the best setting of its features.
    pub bundles_covered: usize,
    /// The bundles that it needs. Alternatives count as one.
    pub bundles: usize,
    /// How the worst of that code fits.
    pub fit: Fit,
    /// The features that must be on or off for that.
    pub needs: BTreeMap<&'static str, bool>,
}

/// A directory of files for one processor each.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CoveredDirectory {
    /// Where it is; the file itself, if it is alone.
    pub path: Location,
    /// How many files it has.
    pub files: usize,
    /// The processors that any of them has usable code for.
    pub coverage: Vec<Coverage>,
}

/// Gives each of `files` the coverage of its library, and returns that of the directories.
pub(super) fn fill_in(files: &mut [ListedFile], libraries: &[Library]) -> Vec<CoveredDirectory> {
    let names: BTreeSet<&str> = libraries.iter().flat_map(Library::targets).map(TargetId::name).collect();
    let processors: BTreeSet<TargetId> = names.into_iter().take(MOST_PROCESSORS).map(TargetId::new).collect();
    let processors: Vec<(&TargetId, Vec<Gpu>)> = processors.iter().map(|it| (it, Gpu::every_setting(it))).collect();
    let coverage = |library: &Library| {
        // Most bundles of a file have the same entries.
        let runs: Vec<&[EntryTable]> = library.tables.chunk_by(choose_alike).collect();
        processors.iter().filter_map(|(processor, settings)| cover(&runs, processor, settings)).collect()
    };
    files.par_iter_mut().zip(libraries).with_min_len(64).for_each(|(file, library)| file.coverage = coverage(library));
    let per_processor: Vec<&Library> = libraries.iter().filter(|library| library.form == Form::PerProcessor).collect();
    let directory = |(pool, files): (Library, Vec<usize>)| CoveredDirectory {
        files: files.len(),
        coverage: coverage(&pool),
        path: pool.path,
    };
    runtime::pool(&per_processor).into_iter().map(directory).collect()
}

fn choose_alike(one: &EntryTable, other: &EntryTable) -> bool {
    let flags = |entry: &Entry| entry.content.header().map(|header| (header.flags, header.abi_version));
    let is_alike = |(one, other): (&Entry, &Entry)| one.id == other.id && flags(one) == flags(other);
    (one.delivery, one.entries.len()) == (other.delivery, other.entries.len())
        && one.entries.iter().zip(&other.entries).all(is_alike)
}

fn cover(runs: &[&[EntryTable]], processor: &TargetId, settings: &[Gpu]) -> Option<Coverage> {
    let mut outcomes = Vec::new();
    for gpu in settings {
        let picks =
            runs.iter().filter_map(|run| Some((run.len(), run.first()?.choose(gpu, Release::newest()).ok()?.fit)));
        let (covered, fit) =
            picks.fold((0, Fit::Exact), |(covered, worst), (count, fit)| (covered + count, worst.max(fit)));
        outcomes.push((gpu, covered, fit));
    }
    let best = outcomes.iter().map(|(_, covered, _)| *covered).max().filter(|best| *best > 0)?;
    outcomes.retain(|(_, covered, _)| *covered == best);
    let mut needs = BTreeMap::new();
    for feature in processor.processor().map_or(&[][..], |known| known.features) {
        let values: BTreeSet<bool> = outcomes.iter().filter_map(|(gpu, ..)| gpu.target().feature(feature)).collect();
        if let (Some(on), 1) = (values.first(), values.len()) {
            needs.insert(*feature, *on);
        }
    }
    Some(Coverage {
        target: processor.clone(),
        bundles_covered: best,
        bundles: runs.iter().map(|run| run.len()).sum(),
        fit: outcomes.iter().map(|(.., fit)| *fit).max()?,
        needs,
    })
}
