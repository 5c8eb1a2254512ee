//! Reading one file on disk, down through the packages inside it. Nothing is unpacked to a named file.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{
    found::{Found, Visit},
    look::{self, HEAD_SIZE, Package},
    meter::Meter,
    names,
};
use crate::{
    Artifact, Blob, Cause, Error, Location, MemoryBudget, Result,
    base::limits,
    format::{host, tensile::Role},
};

/// Where some bytes come from.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    /// The name to show.
    pub(super) path: Location,
    /// Where they are on disk, if they are a file of their own.
    pub(super) file: Option<PathBuf>,
    /// Whether they must be in a known format, as a file that the user named must.
    pub(super) named: bool,
    /// The packages and compressed streams around them.
    pub(super) depth: u64,
}

impl Origin {
    pub(super) fn member(&self, name: &str) -> Self {
        Self { path: self.path.member(name), ..self.payload() }
    }

    /// A layer that users do not think of as a file, such as the `data.tar.xz` of a Debian package.
    pub(super) fn payload(&self) -> Self {
        Self { path: self.path.clone(), file: None, named: false, depth: self.depth + 1 }
    }

    /// Damage to the stored bytes of the member `name` counts as damage to this package.
    #[cfg(feature = "packages")]
    pub(super) fn member_failed(&self, name: &str, error: Error) -> Found {
        let member = self.member(name);
        let mut found = self.failed(error.in_file(&member.path), true);
        for file in &mut found.inputs.not_read {
            file.path = member.path.clone();
        }
        found
    }

    /// Damage here is an error, unless it is to test data or to compressed data that was only met on the way.
    pub(super) fn failed(&self, error: Error, is_package: bool) -> Found {
        let is_incidental = names::is_test_data(&self.path) || (is_package && names::is_named_as_data(&self.path));
        let is_damage = !matches!(error.cause(), Cause::Io(_) | Cause::Cancelled | Cause::Limit { .. });
        let is_input = self.named && self.path.package().is_none();
        if is_incidental && is_damage && !is_input && error.place().bundle.is_none() {
            return Found::not_read(names::unsupported(&self.path, error.cause().to_string()));
        }
        Found::failed(error.in_file(&self.path))
    }
}

pub(super) struct Reader<'a> {
    pub(super) visit: Visit<'a>,
    pub(super) memory: &'a MemoryBudget,
    pub(super) meter: Meter,
}

impl Reader<'_> {
    /// Visits what `data` holds. An error ends only the file that it is met in.
    pub(super) fn read(&self, origin: &Origin, data: Blob) -> Found {
        let data = data.within(self.memory);
        let role = look::tensile_name(&origin.path).map(|name| name.role);
        let package = Package::of(data.peek(&mut [0; HEAD_SIZE]));
        let read = match (package, role) {
            (Some(package), _) => self.read_package(package, origin, &data),
            (None, Some(Role::Index)) => return Found::named(&origin.path, Some(data.detached())),
            (None, Some(Role::Shard)) => Ok(Found::default()),
            (None, _) => self.read_artifact(origin, data),
        };
        let found = read.unwrap_or_else(|error| origin.failed(error, package.is_some()));
        // What a compressed file holds has the same name, and has given it already.
        if found.inputs.tensile_files.iter().any(|file| file.path == origin.path) {
            return found;
        }
        Found::named(&origin.path, None).merge(found)
    }

    pub(super) fn read_artifact(&self, origin: &Origin, data: Blob) -> Result<Found> {
        let artifact = Artifact::parse(origin.path.clone(), origin.file.clone(), data)?;
        // Each file has an allowance of its own, which a package of many must not multiply.
        if origin.depth > 0 {
            self.meter.charge(artifact.inflated_size())?;
        }
        Found::of(artifact, origin.named, self.visit)
    }

    fn read_package(&self, package: Package, origin: &Origin, data: &Blob) -> Result<Found> {
        limits::PACKAGE_DEPTH.check(origin.depth + 1)?;
        match package {
            Package::ThinArchive => self.read_thin_archive(origin, data),
            #[cfg(feature = "packages")]
            _ => self.unpack(package, origin, data),
            #[cfg(not(feature = "packages"))]
            _ => Err(Error::refused("this is a package, and gfxbin was built without its cargo feature `packages`")),
        }
    }

    /// A thin archive only names its members, relative to itself.
    pub(super) fn read_thin_archive(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let Some(directory) = origin.file.as_deref().and_then(Path::parent) else {
            return Err(Error::refused("this thin archive only names its members; give the object files themselves"));
        };
        let read = |origin: &Origin, file: PathBuf| {
            if !file.is_file() {
                return Err(Error::refused(format!("the thin archive names {}, which is not a file", file.display())));
            }
            let data = Blob::open_within(&file, self.memory)?;
            Found::of(Artifact::parse(origin.path.clone(), Some(file), data)?, false, self.visit)
        };
        let read_member = |member: &host::Member<'_>| {
            let origin = origin.member(&member.name);
            read(&origin, directory.join(&member.name)).unwrap_or_else(|error| origin.failed(error, false))
        };
        Ok(host::archive_members(data)?.par_iter().map(read_member).reduce(Found::default, Found::merge))
    }
}
