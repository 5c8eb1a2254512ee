//! Finds a file's DWARF sections, inflating and relocating them as needed.

use std::borrow::Cow;
use std::convert::Infallible;
use std::io::Read;

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{CompressedData, CompressionFormat, File, Object, ObjectKind, ObjectSection, RelocationKind};

use crate::{
    Error, Result,
    analysis::launch::image::{Layout, damaged, write_field},
    base::{
        limits,
        zstd_frame::{self, Window},
    },
};

/// The sections that say what types and functions there are.
const NEEDED: [SectionId; 9] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTuIndex,
];

/// Those that a package's index also points into, and so must be there.
const INDEXED: [SectionId; 6] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugRngLists,
    SectionId::DebugTypes,
];

pub struct Sections<'data>(Vec<(SectionId, Cow<'data, [u8]>)>);

impl<'data> Sections<'data> {
    /// Loads the sections that `name_of` names. The others are empty.
    pub fn load(data: &'data [u8], name_of: impl Fn(SectionId) -> Option<&'static str>) -> Result<Self> {
        let file = File::parse(data).map_err(damaged)?;
        let layout = (file.kind() == ObjectKind::Relocatable).then(|| Layout::of(&file));
        let mut sections = Vec::new();
        let is_package = file.section_by_name(SectionId::DebugCuIndex.name()).is_some();
        let indexed: &[SectionId] = if is_package { &INDEXED } else { &[] };
        for &id in NEEDED.iter().chain(indexed) {
            let Some(section) = name_of(id).and_then(|name| file.section_by_name(name)) else { continue };
            let mut bytes = inflate(section.compressed_data().map_err(damaged)?)?;
            if let Some(layout) = &layout {
                for (offset, relocation) in section.relocations() {
                    let place = usize::try_from(offset).ok().and_then(|offset| bytes.to_mut().get_mut(offset..));
                    let place = place.ok_or_else(|| damaged("a relocation lies outside its debug section"))?;
                    if matches!(relocation.kind(), RelocationKind::Absolute | RelocationKind::SectionOffset) {
                        // An undefined symbol is at 0, where no kernel is.
                        let value = layout.resolve(&file, &relocation, place).unwrap_or(0);
                        write_field(place, relocation.size(), value);
                    }
                }
            }
            sections.push((id, bytes));
        }
        Ok(Self(sections))
    }

    pub fn get(&self, id: SectionId) -> EndianSlice<'_, LittleEndian> {
        let section = self.0.iter().find(|(known, _)| *known == id);
        EndianSlice::new(section.map_or(&[], |(_, bytes)| bytes), LittleEndian)
    }

    pub fn dwarf(&self) -> Dwarf<EndianSlice<'_, LittleEndian>> {
        let Ok(mut dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(self.get(id)));
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        dwarf
    }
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
