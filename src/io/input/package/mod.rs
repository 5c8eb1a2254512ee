//! Packages, compressed streams and container images.

mod cpio;
mod image;
mod in_order;
mod members;
mod rpm;
mod sif;
mod sparse;
mod squashfs;
mod stream;
mod tar;
pub(crate) mod zip;

use std::io::Read;

pub(super) use image::Image;
use rayon::prelude::*;

use super::{
    found::Found,
    look::{self, Codec, Head, Package},
    names,
    reader::{Origin, Reader},
};
use crate::{
    Blob, Cause, Error, Result,
    base::bytes,
    format::{aks2, host},
};

/// What looking at a member is charged, so that the limit on bytes also bounds the number of members.
const MEMBER_COST: u64 = 4096;

impl Reader<'_> {
    pub(super) fn unpack(&self, package: Package, origin: &Origin, data: &Blob) -> Result<Found> {
        match package {
            Package::Zip => self.read_zip(origin, data),
            Package::Tar => Ok(self.gather(origin, self.tar_in_place(origin, data, tar::Ending::Marked))),
            Package::Cpio => Ok(self.gather(origin, self.cpio_members(origin, &mut &**data, &[]))),
            Package::Debian => self.read_debian(origin, data),
            Package::Rpm => self.read_rpm(origin, data),
            Package::Squashfs => self.read_squashfs(origin, data),
            Package::Sif => self.read_sif(origin, data),
            Package::AppImage => self.read_app_image(origin, data),
            Package::Aks2 => self.read_aks2(origin, data),
            Package::Compressed(codec) => self.read_compressed(codec, origin, data),
            Package::ThinArchive => self.read_thin_archive(origin, data),
        }
    }

    fn read_compressed(&self, codec: Codec, origin: &Origin, data: &Blob) -> Result<Found> {
        let damaged = |error: Error| damaged("the compressed stream", error);
        let mut stream = self.meter.inflate(codec, data)?;
        let head = Head::read(&mut stream).map_err(|error| damaged(error.into()))?;
        let mut whole = (&*head).chain(stream);
        match Package::of(&head) {
            Some(Package::Tar) => Ok(self.gather(origin, self.tar_stream(origin, &mut whole, tar::Ending::Marked))),
            Some(Package::Cpio) => Ok(self.gather(origin, self.cpio_members(origin, &mut whole, &[]))),
            _ if look::is_worth_reading(&origin.path, &head) => {
                let inflated = Blob::read(&mut whole, self.memory).map_err(damaged)?;
                Ok(self.read(&Origin { named: origin.named, ..origin.payload() }, inflated))
            }
            _ => Found::unknown(&origin.path, &head, origin.named).map_err(Error::in_inflated_data),
        }
    }

    /// Reads a part of a package that must be a package itself, under the package's own name.
    fn read_payload(&self, origin: &Origin, data: Blob) -> Found {
        self.read(&Origin { named: true, ..origin.payload() }, data)
    }

    fn read_debian(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let members = host::archive_members(data)?;
        let payload = members.iter().find(|member| member.name.starts_with("data.tar")).and_then(|member| member.data);
        let payload = payload.ok_or_else(|| Error::damaged("the Debian package", "it has no data.tar"))?;
        Ok(self.read_payload(origin, data.share(payload)))
    }

    /// The file system starts where the program's section table ends.
    fn read_app_image(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        use object::{LittleEndian, elf::FileHeader64, read::elf::FileHeader};
        let header =
            FileHeader64::<LittleEndian>::parse(&**data).map_err(|error| Error::damaged("the AppImage", error))?;
        let table_size = u64::from(header.e_shnum(LittleEndian)) * u64::from(header.e_shentsize(LittleEndian));
        let start = header.e_shoff(LittleEndian).saturating_add(table_size);
        let payload = data.share(bytes::tail(data, start));
        match Package::of(bytes::head(&payload, look::HEAD_SIZE as u64)) {
            Some(Package::Squashfs) => Ok(self.read_payload(origin, payload)),
            // The program alone, as the tools that make these ship it.
            _ if payload.is_empty() => self.read_artifact(origin, data.clone()),
            _ => {
                let reason = "it is an AppImage whose file system is no squashfs, which is not read";
                Ok(Found::not_read(names::unsupported(&origin.path, reason.to_owned())))
            }
        }
    }

    fn read_aks2(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let archive = aks2::Archive::parse(data)?;
        self.meter.charge(archive.inflated_size)?;
        let inflated = Blob::read_exactly(&mut Codec::Xz.decoder(archive.stream)?, archive.inflated_size, self.memory);
        let inflated = inflated.map_err(|error| damaged("the compressed stream", error))?;
        let images = archive.images(&inflated)?;
        for image in &images {
            self.meter.charge(MEMBER_COST + image.data.len() as u64)?;
        }
        let read = |image: &aks2::Image<'_>| {
            self.read(&Origin { named: true, ..origin.member(&image.name) }, inflated.share(image.data))
        };
        Ok(images.par_iter().map(read).reduce(Found::default, Found::merge))
    }
}

/// Decoders report damage as I/O errors, which alone would read like a fault of the disk.
fn damaged(what: &'static str, error: Error) -> Error {
    if let Cause::Io(reason) = error.cause() { Error::damaged(what, reason) } else { error }
}
