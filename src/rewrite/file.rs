//! One file with its plans carried out.

use std::path::Path;

use rayon::prelude::*;

use super::{
    archive,
    checked::write_checked,
    host,
    plan::{Packing, Plan},
    read_back,
};
use crate::{
    Artifact, Blob, Result,
    format::bundle::{Pieces, compressed::HashCheck},
    model::artifact::{Kind, in_order},
};

/// A changed copy of an artifact, ready to be written.
pub struct Rewrite<'a> {
    artifact: &'a Artifact,
    plans: Vec<Plan<'a>>,
}

impl<'a> Rewrite<'a> {
    /// Encodes the bundles. `plans` has one for each bundle of `artifact`, in order.
    pub fn new(
        artifact: &'a Artifact,
        mut plans: Vec<Plan<'a>>,
        packing: Packing,
        hash_check: HashCheck,
    ) -> Result<Self> {
        let encode = |plan: &mut Plan<'_>| plan.encode(packing, hash_check).map_err(|error| plan.bundle.locate(error));
        let encoded = host::pin(artifact, &mut plans).and_then(|()| in_order(plans.par_iter_mut().map(encode)));
        encoded.map_err(|error| error.in_file(&artifact.path))?;
        Ok(Self { artifact, plans })
    }

    pub fn plans(&self) -> &[Plan<'a>] {
        &self.plans
    }

    /// Whether the copy differs from the artifact.
    #[cfg(feature = "packages")]
    pub fn changes(&self) -> bool {
        self.plans.iter().any(Plan::changes)
    }

    /// The copy, read back and compared with the plans.
    #[cfg(feature = "packages")]
    pub fn to_blob(&self) -> Result<Blob> {
        let written = self.pieces()?.to_blob(self.artifact.data.budget())?;
        read_back::compare(self.artifact, &self.plans, written.clone())?;
        Ok(written)
    }

    /// Writes the copy to `path`, with the artifact's permissions, and returns its size.
    ///
    /// It appears only if it reads back as planned, and `accept` has no objection to it.
    pub fn write(&self, path: &Path, accept: impl FnOnce(Blob) -> Result<()>) -> Result<u64> {
        let pieces = self.pieces()?;
        let check = |written: Blob| {
            read_back::compare(self.artifact, &self.plans, written.clone())?;
            accept(written)
        };
        write_checked(path, pieces.size(), self.artifact.file.as_deref(), |out| Ok(pieces.write_to(out)?), check)
    }

    fn pieces(&self) -> Result<Pieces<'_>> {
        let pieces = match self.artifact.kind {
            Kind::StaticArchive => archive::rewrite(self.artifact, &self.plans),
            _ => host::rewrite_file(self.artifact, &self.artifact.data, &self.plans),
        };
        pieces.map_err(|error| error.in_file(&self.artifact.path))
    }
}
