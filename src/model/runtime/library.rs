//! The units of device code that a program uses, each of which must cover a GPU.

use std::collections::BTreeSet;

use super::{EntryTable, Release};
use crate::{
    Artifact, Location,
    format::tensile,
    model::artifact::{Container, Kind},
    target::{Gpu, TargetId},
};

/// How a [`Library`] is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// One file, all of whose bundles are needed.
    File,
    /// Files for one processor each, among which the program picks: code objects, AOTriton images, kpack archives.
    #[serde(rename = "loose")]
    PerProcessor,
    /// A Tensile directory, as rocBLAS and hipBLASLt have.
    Tensile,
}

impl Form {
    /// The form of one file, before its neighbours are known.
    pub fn of(artifact: &Artifact) -> Self {
        if is_for_one_processor(artifact) { Self::PerProcessor } else { Self::File }
    }
}

/// Device code that covers a GPU only if every one of its tables does.
#[derive(Debug, Clone)]
pub struct Library {
    /// The file, or the directory.
    pub path: Location,
    /// How it is laid out.
    pub form: Form,
    /// One for each bundle that is built for some processor. A directory has one in all.
    pub tables: Vec<EntryTable>,
}

impl Library {
    /// One file. If it is [`Form::PerProcessor`], it says little until it is given to [`pool`](super::pool) with its neighbours.
    pub fn of(artifact: &Artifact) -> Self {
        let (mut tables, mut bare) = (Vec::new(), Vec::new());
        for bundle in &artifact.bundles {
            let table = EntryTable::of(bundle);
            if table.targets().next().is_none() && bundle.kpack().is_none() {
                continue;
            }
            if bundle.embedded.is_some() && bundle.container.is_bare_code() { &mut bare } else { &mut tables }
                .push(table);
        }
        // The program picks among the bare objects in its data. Beside bundles, they are extras for the GPUs that have them.
        if tables.is_empty() && !bare.is_empty() {
            tables.push(EntryTable::any_of(&bare));
        }
        Self { path: artifact.path.clone(), form: Form::of(artifact), tables }
    }

    /// What it is built for.
    pub fn targets(&self) -> BTreeSet<&TargetId> {
        self.tables.iter().flat_map(EntryTable::targets).map(|(.., target)| target).collect()
    }

    /// Whether `release` gives `gpu` code from each of its tables.
    pub fn covers(&self, gpu: &Gpu, release: &Release) -> bool {
        self.tables.iter().all(|table| table.choose(gpu, release).is_ok())
    }

    /// The table of the bundle at this position in the file.
    pub fn table(&self, bundle: usize) -> Option<&EntryTable> {
        self.tables.get(self.tables.binary_search_by_key(&bundle, |table| table.index).ok()?)
    }
}

fn is_for_one_processor(artifact: &Artifact) -> bool {
    let Kind::Bare(container) = artifact.kind else { return artifact.has_member_per_target() };
    let is_named_for_its_processor = || {
        let targets = artifact.targets();
        let one = targets.first().filter(|first| targets.iter().all(|target| target.name() == first.name()));
        one.is_some_and(|target| artifact.path.parts_below_input().iter().any(|part| part.contains(target.name())))
    };
    container.is_bare_code()
        || container == Container::Kpack
        || tensile::Name::parse(artifact.path.name()).is_some()
        || is_named_for_its_processor()
}
