//! The units of device code that a program uses, each of which must cover a GPU.

use super::EntryTable;
use crate::{
    Artifact, Location,
    format::tensile,
    model::artifact::{Bundle, Container, Kind},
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
        if is_loose(artifact) { Self::PerProcessor } else { Self::File }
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
    /// One file. If it is [`Form::PerProcessor`], it says little until it is given to [`Pools`](super::Pools) with its neighbours.
    pub fn of(artifact: &Artifact) -> Self {
        let is_for_a_processor = |table: &EntryTable| table.targets().next().is_some();
        let table = |bundle: &Bundle| {
            Some(EntryTable::of(bundle)).filter(|it| is_for_a_processor(it) || bundle.kpack().is_some())
        };
        let form = Form::of(artifact);
        Self { path: artifact.path.clone(), form, tables: artifact.bundles.iter().filter_map(table).collect() }
    }

    /// Whether `file` is this library, or lies in its directory.
    pub fn holds(&self, file: &Location) -> bool {
        let are_packaged = self.path.package().is_some() && file.package().is_some();
        file.starts_with(&*self.path) || (are_packaged && file.innermost().starts_with(self.path.innermost()))
    }
}

fn is_loose(artifact: &Artifact) -> bool {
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
