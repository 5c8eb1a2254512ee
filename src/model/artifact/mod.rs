//! The one model that every command works on: an [`Artifact`] holds [`Bundle`]s, which hold [`Entry`]s.
//!
//! Building it reads only tables and headers. [`Bundle::open`] gets at the payloads.

mod alternatives;
mod bundle;
mod code;
mod debug_files;
mod declarations;
mod entry;
mod in_host;
mod kpack;
mod launches;
mod read;
mod read_kpack;
mod scatter;
mod search;
mod selection;
mod usage;
mod walk;

use std::{collections::BTreeSet, fmt, path::PathBuf};

pub use bundle::{Bundle, Container, Contents, Embedded, Storage};
pub use code::{EntryCode, EntryKernel, MachineCode};
pub(crate) use declarations::kernel_declarations;
pub use entry::{Content, Entry};
pub use kpack::{KpackObject, KpackStorage};
pub use launches::{HostKernel, HostModule, HostSide};
pub use scatter::copy_entries;
pub use selection::{KernelFilter, NotDecoded, Selection};
pub use usage::Usage;
pub(crate) use walk::starts_a_container;

use rayon::prelude::*;

use crate::{
    Blob, Error, Location, Result,
    format::{bundle::compressed::HashCheck, host},
    target::TargetId,
};

/// What sort of file an artifact is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A program, library or object for the host.
    Host(host::Description),
    /// An `ar` archive.
    StaticArchive,
    /// Device code or its container, alone in a file.
    Bare(Container),
    /// An IREE module, which holds code objects among its data.
    IreeModule,
    /// None of the formats that gfxbin reads.
    Unknown,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(description) => description.fmt(f),
            Self::StaticArchive => f.write_str("static archive"),
            Self::Bare(container) => container.fmt(f),
            Self::IreeModule => f.write_str("IREE module"),
            Self::Unknown => f.write_str("file of unknown format"),
        }
    }
}

/// One host file: the artifact itself, or a member of it.
#[derive(Debug, Clone)]
pub struct Host {
    /// Its name in the static archive.
    pub member: Option<String>,
    /// Where it starts in the artifact.
    pub offset: u64,
    /// Its bytes.
    pub data: Blob,
    /// What sort of file it is.
    pub description: host::Description,
    /// Whether it has HIP wrapper records, and so expects device code.
    pub has_wrappers: bool,
    /// Whether it carries NVIDIA device code.
    pub has_cuda: bool,
    /// The section that says which kpack archives hold its device code.
    pub kpack_marker: Option<Blob>,
}

impl Host {
    /// What it has to do with ROCm, besides holding device code. This reads its constants.
    pub fn role(&self) -> Result<host::HostRole> {
        host::HostRole::of(&self.data).map_err(|error| error.at(self.offset).in_member(self.member.as_deref()))
    }
}

/// One file and the device code in it.
///
/// ```
/// let artifact = gfxbin::Artifact::open("testdata/sample/libsample.so".as_ref())?;
/// for bundle in &artifact.bundles {
///     for entry in bundle.device_entries() {
///         println!("{}: {} bytes", entry.id, entry.size);
///     }
/// }
/// assert_eq!(artifact.targets().len(), 3);
/// # Ok::<(), gfxbin::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Artifact {
    /// The name to show; inside a package, `x.whl!/pkg/lib.so`.
    pub path: Location,
    /// Where it is on disk, if it is a file of its own.
    pub file: Option<PathBuf>,
    /// Where `data` starts in `file`: 0 unless a URI named part of it.
    pub file_offset: u64,
    /// Its bytes.
    pub data: Blob,
    /// What sort of file it is.
    pub kind: Kind,
    /// The host files in it.
    pub hosts: Vec<Host>,
    /// Its bundles in file order. A bare code object counts as a bundle of one entry.
    pub bundles: Vec<Bundle>,
}

impl Artifact {
    /// Reads `data`, going by its content alone. `file` is where it is on disk, for finding the files that it refers to.
    ///
    /// A library that [is split](Self::is_split) has no bundles here, because they are in other files.
    pub fn parse(path: Location, file: Option<PathBuf>, data: Blob) -> Result<Self> {
        let mut artifact =
            Self { path, file, file_offset: 0, data, kind: Kind::Unknown, hosts: Vec::new(), bundles: Vec::new() };
        artifact.read().map_err(|error| error.in_file(&artifact.path))?;
        Ok(artifact)
    }

    /// Whether any entry is for an AMD GPU.
    pub fn has_amd_code(&self) -> bool {
        self.bundles.iter().any(Bundle::has_amd_code)
    }

    /// Whether its device code is kept in kpack archives. [`Artifact::open`] and [`input::scan`](crate::input::scan) look for them.
    pub fn is_split(&self) -> bool {
        self.hosts.iter().any(|host| host.kpack_marker.is_some())
    }

    /// Whether it is an archive of bitcode whose members are each built and named for one processor, as OpenMP's device runtime is.
    /// A link takes only the members for its own target, so they are alternatives.
    pub fn has_member_per_target(&self) -> bool {
        let is_named = |bundle: &Bundle| match (&bundle.member, &bundle.entries[..]) {
            (Some(member), [Entry { content: Content::Bitcode, target: Some(target), .. }]) => {
                member.contains(target.name())
            }
            _ => false,
        };
        self.has_amd_code() && self.bundles.iter().filter(|bundle| bundle.has_amd_code()).all(is_named)
    }

    /// The bytes that its compressed bundles and kpack entries inflate to.
    pub fn inflated_size(&self) -> u64 {
        let inflated = self.bundles.iter().filter_map(Bundle::compression).map(|header| header.inflated_size);
        let packed = self.bundles.iter().filter(|bundle| bundle.kpack().is_some()).flat_map(|bundle| &bundle.entries);
        inflated.chain(packed.map(|entry| entry.size)).fold(0, u64::saturating_add)
    }

    /// The targets of all entries.
    pub fn targets(&self) -> BTreeSet<&TargetId> {
        self.bundles.iter().flat_map(Bundle::device_entries).filter_map(|entry| entry.target.as_ref()).collect()
    }

    /// What the file is, for one that holds no AMD code.
    pub fn description_without_amd_code(&self) -> String {
        let other_targets = self.targets();
        let contents = match self.kind {
            Kind::Unknown => return self.kind.to_string(),
            _ if !other_targets.is_empty() => format!("code for {}", crate::base::words::join_some(other_targets, 6)),
            // A split library gets its bundles, found or not, only once its archives have been looked for.
            _ if self.is_split() && self.bundles.is_empty() => "its device code in kpack archives".to_owned(),
            _ if self.is_split() => "its device code in kpack archives that were not found".to_owned(),
            _ if self.hosts.iter().any(|host| host.has_cuda) => "CUDA device code".to_owned(),
            _ if self.hosts.iter().any(|host| host.has_wrappers) => "HIP host code but no bundle".to_owned(),
            Kind::Bare(container) if container.is_bare_code() => "code for another machine".to_owned(),
            Kind::Bare(_) | Kind::IreeModule => "no device entry".to_owned(),
            _ => "host code only".to_owned(),
        };
        format!("{} with {contents}", self.kind)
    }

    /// Adds this file and `bundle` to the place of an error.
    pub fn locate(&self, bundle: &Bundle, error: Error) -> Error {
        bundle.locate(error).in_file(&self.path)
    }

    /// Calls `read` on each chosen entry and its payload, in parallel, and returns the answers in file order.
    ///
    /// Compressed bundles are inflated only if they have a chosen entry, and their hashes are not checked.
    pub fn map_entries<T: Send>(
        &self,
        selection: &Selection,
        read: impl Fn(&Bundle, &Entry, &Blob) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let read_bundle = |bundle: &Bundle| {
            let entries = selection.entries(bundle);
            if entries.is_empty() {
                return Ok(Vec::new());
            }
            let contents = bundle.open(HashCheck::Skip)?;
            in_order(entries.par_iter().map(|entry| read(bundle, entry, &contents.payload(entry)?)))
        };
        let answers = in_order(self.bundles.par_iter().map(read_bundle)).map_err(|error| error.in_file(&self.path))?;
        Ok(answers.into_iter().flatten().collect())
    }
}

/// Collects parallel results so that the error, if there are several, is always the first.
pub(crate) fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
