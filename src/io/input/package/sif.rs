//! Apptainer's SIF: a header, a table of descriptors, and the objects that they describe, among them a squashfs.
//!
//! Its library is written in Go, so the few fields that locate an object are read here.

use crate::{
    Blob, Error, Result,
    base::bytes::{self, Reader as Fields},
    io::input::{
        found::Found,
        look::Package,
        names,
        reader::{Origin, Reader},
    },
};

const WHAT: &str = "a SIF descriptor";
/// Where the header gives the offset and the size of the table.
const TABLE_FIELDS: u64 = 96;
const DESCRIPTOR_SIZE: usize = 585;
/// Where a partition's descriptor gives its file system and its purpose.
const PARTITION_FIELDS: u64 = 201;
const PARTITION: u32 = 0x4004;
const PRIMARY_SYSTEM: u32 = 2;

impl Reader<'_> {
    /// The root file system is shown as the image itself, and any other object as a member.
    pub(super) fn read_sif(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let mut header = Fields::new(bytes::slice(data, TABLE_FIELDS, 16, "the SIF header")?);
        let table = bytes::slice(data, header.u64(WHAT)?, header.u64(WHAT)?, "the SIF's table of descriptors")?;
        let (mut found, mut count) = (Found::default(), 0);
        for descriptor in table.chunks(DESCRIPTOR_SIZE) {
            let mut fields = Fields::new(descriptor);
            let (kind, [is_used], id) = (fields.u32(WHAT)?, fields.array(WHAT)?, fields.u32(WHAT)?);
            if is_used == 0 {
                continue;
            }
            let _group_and_link = fields.u64(WHAT)?;
            let object = data.slice(fields.u64(WHAT)?, fields.u64(WHAT)?, "an object of the SIF")?;
            // Descriptors may share their bytes.
            self.meter.charge(object.len() as u64)?;
            count += 1;
            let purpose = Fields::new(bytes::tail(descriptor, PARTITION_FIELDS + 4)).u32(WHAT)?;
            let member = origin.member(&format!("object-{id}"));
            found = found.merge(match (kind, Package::of(bytes::head(&object, 512))) {
                (PARTITION, Some(Package::Squashfs)) if purpose == PRIMARY_SYSTEM => self.read_payload(origin, object),
                (PARTITION, None) => {
                    let reason = "it is a partition that is encrypted or is no squashfs, which is not read";
                    Found::not_read(names::unsupported(&member.path, reason.to_owned()))
                }
                _ => self.read(&member, object),
            });
        }
        if count == 0 {
            return Err(Error::damaged("the SIF", "it describes no object"));
        }
        Ok(found)
    }
}
