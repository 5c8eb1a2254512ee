//! The units of device code that a program uses, each of which must cover a GPU.

use super::Offer;
use crate::{
    Artifact,
    artifact::{Bundle, Container, Kind},
    input, tensile,
};

/// How a [`Library`] is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// One file, all of whose bundles are needed.
    File,
    /// Files for one processor each, among which the program picks: code objects, AOTriton images, kpack archives.
    Loose,
    /// A Tensile directory, as rocBLAS and hipBLASLt have.
    Tensile,
}

impl Form {
    /// The form of one file, before its neighbours are known.
    pub fn of(artifact: &Artifact) -> Self {
        if is_loose(artifact) { Self::Loose } else { Self::File }
    }
}

/// Device code that covers a GPU only if every one of its offers does.
#[derive(Debug, Clone)]
pub struct Library {
    /// The file, or the directory.
    pub path: String,
    /// How it is laid out.
    pub form: Form,
    /// One for each bundle that is built for some processor. A directory has one in all.
    pub offers: Vec<Offer>,
}

impl Library {
    /// One file. If it is [`Form::Loose`], it says little until it is given to [`Pools`](super::Pools) with its neighbours.
    pub fn of(artifact: &Artifact) -> Self {
        let is_for_a_processor = |offer: &Offer| offer.targets().next().is_some();
        let offer =
            |bundle: &Bundle| Some(Offer::of(bundle)).filter(|it| is_for_a_processor(it) || bundle.kpack().is_some());
        let form = Form::of(artifact);
        Self { path: artifact.path.clone(), form, offers: artifact.bundles.iter().filter_map(offer).collect() }
    }

    /// Whether the file at `path` is this library, or lies in its directory.
    pub fn holds(&self, path: &str) -> bool {
        let installed = self.path.rsplit("!/").next().unwrap_or_default();
        self.path == "./"
            || path.starts_with(&self.path)
            || (self.path.contains("!/") && path.contains(&format!("!/{installed}")))
    }
}

fn is_loose(artifact: &Artifact) -> bool {
    let Kind::Bare(container) = artifact.kind else { return artifact.has_member_per_target() };
    let is_named_for_its_processor = || {
        let targets = artifact.targets();
        let one = targets.first().filter(|first| targets.iter().all(|target| target.name() == first.name()));
        one.is_some_and(|target| artifact.path.contains(target.name()))
    };
    container.is_bare_code()
        || container == Container::Kpack
        || tensile::Name::parse(input::split_path(&artifact.path).1).is_some()
        || is_named_for_its_processor()
}
