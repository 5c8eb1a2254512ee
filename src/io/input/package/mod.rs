//! Reading one file on disk, down through the packages inside it. Nothing is unpacked to a named file.

mod tar;
mod zip;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    found::{self, Found, Visit},
    look::{self, Head, Package},
    stream::{Codec, Meter},
};
use crate::{
    Artifact, Blob, Cause, Error, Location, Result,
    base::limits,
    format::{aks2, host, tensile::Role},
};

/// What looking at a member is charged, so that the limit on bytes also bounds the number of members.
const MEMBER_COST: u64 = 4096;

/// Where some bytes come from.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    /// The name to show.
    pub(super) path: Location,
    /// Where they are on disk, if they are a file of their own.
    pub(super) file: Option<PathBuf>,
    /// Whether the user named them.
    pub(super) named: bool,
    /// The packages and compressed streams around them.
    pub(super) depth: u64,
}

impl Origin {
    fn member(&self, name: &str) -> Self {
        Self { path: self.path.member(name), ..self.payload() }
    }

    /// A layer that users do not think of as a file, such as the `data.tar.xz` of a Debian package.
    fn payload(&self) -> Self {
        Self { path: self.path.clone(), file: None, named: false, depth: self.depth + 1 }
    }
}

pub(super) struct Reader<'a> {
    pub(super) visit: Visit<'a>,
    pub(super) meter: Meter,
}

impl Reader<'_> {
    /// Visits what `data` holds. An error ends only the file that it is met in.
    pub(super) fn read(&self, origin: &Origin, data: Blob) -> Found {
        let role = look::tensile_name(&origin.path).map(|name| name.role);
        let package = Package::of(&origin.path, data.peek(&mut [0; 512]));
        let read = match (package, role) {
            (Some(package), _) => self.unpack(package, origin, &data),
            (None, Some(Role::Index)) => return Found::named(&origin.path, Some(data.detached())),
            (None, Some(Role::Shard)) => Ok(Found::default()),
            (None, _) => self.read_artifact(origin, data),
        };
        Found::named(&origin.path, None).merge(read.unwrap_or_else(|error| failed(origin, error)))
    }

    fn read_artifact(&self, origin: &Origin, data: Blob) -> Result<Found> {
        let artifact = Artifact::parse(origin.path.clone(), origin.file.clone(), data)?;
        // Each file has an allowance of its own, which a package of many must not multiply.
        if origin.depth > 0 {
            self.meter.charge(artifact.inflated_size())?;
        }
        Found::of(artifact, origin.named, self.visit)
    }

    fn unpack(&self, package: Package, origin: &Origin, data: &Blob) -> Result<Found> {
        limits::PACKAGE_DEPTH.check(origin.depth + 1)?;
        match package {
            Package::Zip => self.read_zip(origin, data),
            Package::Tar => Ok(self.read_tar(origin, data)),
            Package::Debian => self.read_debian(origin, data),
            Package::Aks2 => self.read_aks2(origin, data),
            Package::ThinArchive => self.read_thin_archive(origin, data),
            Package::Compressed(codec) => self.read_compressed(codec, origin, data),
            Package::TarBzip2 => {
                Err(Error::refused("bzip2 is not supported; unpack the file, or use gzip, xz or zstd"))
            }
        }
    }

    fn read_compressed(&self, codec: Codec, origin: &Origin, data: &Blob) -> Result<Found> {
        let damaged = |error: Error| damaged("the compressed stream", error);
        let mut stream = self.meter.output(codec.decoder(self.meter.input(data))?);
        let head = Head::read(&mut stream).map_err(|error| damaged(error.into()))?;
        let mut whole = (&*head).chain(stream);
        if Package::of(&origin.path, &head) == Some(Package::Tar) {
            Ok(self.read_tar_stream(origin, &mut whole))
        } else if look::is_worth_reading(&origin.path, &head) {
            Ok(self.read(&Origin { named: origin.named, ..origin.payload() }, Blob::read(&mut whole).map_err(damaged)?))
        } else if origin.named {
            Err(found::unknown_format(&head).in_inflated_data())
        } else {
            Ok(Found::default())
        }
    }

    fn read_debian(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let members = host::archive_members(data)?;
        let payload = members.iter().find(|member| member.name.starts_with("data.tar")).and_then(|member| member.data);
        let payload = payload.ok_or_else(|| Error::damaged("the Debian package", "it has no data.tar"))?;
        Ok(self.read(&Origin { named: true, ..origin.payload() }, data.share(payload)))
    }

    fn read_aks2(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let archive = aks2::Archive::parse(data)?;
        self.meter.charge(archive.inflated_size)?;
        let inflated = Blob::read_exactly(&mut Codec::Xz.decoder(archive.stream)?, archive.inflated_size);
        let inflated = inflated.map_err(|error| damaged("the compressed stream", error))?;
        let images = archive.images(&inflated)?;
        images.iter().try_for_each(|image| self.meter.charge(MEMBER_COST + image.data.len() as u64))?;
        let read = |image: &aks2::Image<'_>| {
            self.read(&Origin { named: true, ..origin.member(&image.name) }, inflated.share(image.data))
        };
        Ok(images.par_iter().map(read).reduce(Found::default, Found::merge))
    }

    /// A thin archive only names its members, relative to itself.
    fn read_thin_archive(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let elsewhere = || Error::refused("this thin archive only names its members; give the object files themselves");
        let directory = origin.file.as_deref().and_then(Path::parent).ok_or_else(elsewhere)?;
        let read = |member: &host::Member<'_>| {
            let (file, origin) = (directory.join(&member.name), origin.member(&member.name));
            let absent = || Error::refused(format!("the thin archive names {}, which is not a file", file.display()));
            let data = if file.is_file() { Blob::open(&file) } else { Err(absent()) };
            let read =
                |data| Found::of(Artifact::parse(origin.path.clone(), Some(file.clone()), data)?, false, self.visit);
            data.and_then(read).unwrap_or_else(|error| failed(&origin, error))
        };
        Ok(host::archive_members(data)?.par_iter().map(read).reduce(Found::default, Found::merge))
    }

    /// The `size` bytes of a member that is being inflated; `None`, after only a few of them, if they cannot matter.
    fn look_at(&self, origin: &Origin, size: u64, stream: &mut dyn Read) -> Result<Option<Blob>> {
        let head = Head::read(stream)?;
        let read = || self.meter.expect(size).and_then(|()| Blob::read_exactly(&mut (&*head).chain(stream), size));
        look::is_worth_reading(&origin.path, &head).then(read).transpose()
    }
}

fn failed(origin: &Origin, error: Error) -> Found {
    Found::failed(error.in_file(&origin.path))
}

/// Decoders report damage as I/O errors, which alone would read like a fault of the disk.
fn damaged(what: &'static str, error: Error) -> Error {
    if let Cause::Io(reason) = error.cause() { Error::damaged(what, reason) } else { error }
}
