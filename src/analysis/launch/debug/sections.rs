//! Finds a file's DWARF sections, inflating and relocating them as needed.

use std::borrow::Cow;
use std::io::Read;

use gimli::{DwarfSections, SectionId};
use object::{CompressedData, CompressionFormat, File, Object, ObjectKind, ObjectSection, RelocationKind};

use crate::{
    Error, Result,
    analysis::launch::image::{
        damaged,
        relocatable::{Layout, write_field},
    },
    base::{
        limits,
        zstd_frame::{self, Window},
    },
};

/// The separate file that holds a stripped binary's DWARF, as `.gnu_debuglink` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLink<'data> {
    /// Its file name.
    pub name: &'data str,
    checksum: u32,
}

impl DebugLink<'_> {
    /// Whether `data` is that file, and not one left from another build.
    pub fn matches(&self, data: &[u8]) -> bool {
        let mut checksum = flate2::Crc::new();
        checksum.update(data);
        checksum.sum() == self.checksum
    }
}

/// The separate debug file of a host file, if it names one.
pub fn debug_link(data: &[u8]) -> Option<DebugLink<'_>> {
    let (name, checksum) = File::parse(data).ok()?.gnu_debuglink().ok()??;
    Some(DebugLink { name: str::from_utf8(name).ok()?, checksum })
}

/// Whether an ELF, PE or COFF file holds DWARF.
pub fn is_present(data: &[u8]) -> bool {
    File::parse(data).is_ok_and(|file| file.section_by_name(SectionId::DebugInfo.name()).is_some())
}

pub(super) fn load(data: &[u8]) -> Result<Option<DwarfSections<Cow<'_, [u8]>>>> {
    if !is_present(data) {
        return Ok(None);
    }
    let file = File::parse(data).map_err(damaged)?;
    let layout = (file.kind() == ObjectKind::Relocatable).then(|| Layout::of(&file));
    let load = |id: SectionId| -> Result<Cow<[u8]>> {
        use SectionId::{DebugAbbrev, DebugAddr, DebugInfo, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets};
        let needed = [DebugAbbrev, DebugAddr, DebugInfo, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets];
        let Some(section) = file.section_by_name(id.name()).filter(|_| needed.contains(&id)) else {
            return Ok(Cow::default());
        };
        let mut bytes = inflate(section.compressed_data().map_err(damaged)?)?;
        let Some(layout) = &layout else { return Ok(bytes) };
        for (offset, relocation) in section.relocations() {
            let place = usize::try_from(offset).ok().and_then(|offset| bytes.to_mut().get_mut(offset..));
            if let (Some(place), RelocationKind::Absolute | RelocationKind::SectionOffset) = (place, relocation.kind())
            {
                let value = layout.resolve(&file, &relocation, place).unwrap_or(0);
                write_field(place, relocation.size(), value);
            }
        }
        Ok(bytes)
    };
    DwarfSections::load(load).map(Some)
}

fn inflate(section: CompressedData<'_>) -> Result<Cow<'_, [u8]>> {
    let decoder: Box<dyn Read> = match section.format {
        CompressionFormat::None => return Ok(Cow::Borrowed(section.data)),
        CompressionFormat::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(section.data)),
        CompressionFormat::Zstandard => Box::new(zstd_frame::decoder(section.data, Window::Payload)?),
        _ => return Err(Error::invalid("a debug section's compression", "unknown", "zlib or zstd")),
    };
    let mut bytes = Vec::new();
    let mut stated = decoder.take(limits::INFLATED_SIZE.check(section.uncompressed_size)?);
    stated.read_to_end(&mut bytes).map_err(|error| Error::damaged("a compressed debug section", error))?;
    Ok(Cow::Owned(bytes))
}
