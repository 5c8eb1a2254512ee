//! Linked Windows files. A section may be larger in memory than in the file, so the bytes are freed and no address changes.

use std::ops::Range;

use object::{
    LittleEndian as LE, U32, pe, pod,
    read::pe::{ImageOptionalHeader, PeFile64},
};

use super::{SectionChange, damaged};
use crate::{
    Error, Result,
    analysis::launch::Wrapper,
    base::bytes,
    format::bundle::Pieces,
    rewrite::{
        edits::{Edits, Shift},
        plan::PAGE,
        run::Translation,
    },
};

/// The most that the format allows.
const MOST_FILE_ALIGNMENT: u64 = 1 << 16;

fn field(value: u64) -> Result<U32<LE>> {
    u32::try_from(value).map(U32::from).map_err(|_| Error::refused("a Windows file cannot reach 4 GiB"))
}

fn value(field: U32<LE>) -> u64 {
    field.get(LE).into()
}

struct Image<'a> {
    data: &'a [u8],
    file: PeFile64<'a>,
    fatbin: &'a pe::ImageSectionHeader,
    file_alignment: u64,
    section_alignment: u64,
}

pub(super) fn resize<'a>(change: SectionChange<'a>, edits: &mut Edits<'a>) -> Result<()> {
    let image = Image::parse(change.data, change.range.start)?;
    let Image { file, fatbin, .. } = &image;
    let (size, old_size) = (change.run.size(), value(fatbin.virtual_size));
    let hole = change.range.start..change.range.start + value(fatbin.size_of_raw_data);
    let fits = size <= old_size.next_multiple_of(image.section_alignment);
    let stored_size = if fits { size.next_multiple_of(image.file_alignment) } else { 0 };
    let shift = Shift { resume: hole.start + stored_size, hole };
    let signature_size = image.remove_signature(edits);

    let address = if fits {
        edits.set(&fatbin.size_of_raw_data, field(stored_size)?);
        edits.set(&fatbin.virtual_size, field(size.max(old_size))?);
        shift.fill(change.run, edits);
        value(fatbin.virtual_address)
    } else {
        shift.fill(Pieces::default(), edits);
        let file_end = shift.apply(change.data.len() as u64).saturating_sub(signature_size);
        image.append_section(change.run, file_end, edits)?
    };
    for offset in image.file_offsets()? {
        edits.set(offset, field(shift.apply(value(*offset)))?);
    }
    let header = &file.nt_headers().optional_header;
    // Zero stands for "no checksum". Windows checks it only for drivers.
    edits.set(&header.check_sum, field(0)?);

    let start = header.image_base().wrapping_add(value(fatbin.virtual_address));
    let old: Range<u64> = start..start.saturating_add(old_size);
    let translation = Translation { old, new_start: header.image_base().wrapping_add(address), moves: &change.moves };
    let mut slots = image.relocated_pointers()?;
    slots.extend(change.wrappers.iter().map(Wrapper::pointer_offset));
    translation.mend_pointers(change.data, slots, edits)
}

impl<'a> Image<'a> {
    fn parse(data: &'a [u8], fatbin_offset: u64) -> Result<Self> {
        let file = PeFile64::parse(data).map_err(damaged)?;
        let is_fatbin = |section: &&pe::ImageSectionHeader| {
            value(section.pointer_to_raw_data) == fatbin_offset && value(section.size_of_raw_data) > 0
        };
        let fatbin = file.section_table().iter().find(is_fatbin);
        let fatbin = fatbin.ok_or_else(|| Error::damaged("the host file", "its sections overlap"))?;
        let header = &file.nt_headers().optional_header;
        let (file_alignment, section_alignment) = (value(header.file_alignment), value(header.section_alignment));
        if !file_alignment.is_power_of_two() || file_alignment > MOST_FILE_ALIGNMENT {
            return Err(Error::invalid("the file alignment", file_alignment, "a power of two up to 65536"));
        }
        if section_alignment < PAGE {
            return Err(Error::refused("Windows maps this file as one piece, so its sections cannot be resized"));
        }
        Ok(Self { data, file, fatbin, file_alignment, section_alignment })
    }

    /// Any change makes an Authenticode signature invalid, which is worse than none. Returns the bytes that are gone.
    fn remove_signature(&self, edits: &mut Edits<'a>) -> u64 {
        let Some(directory) = self.file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY) else { return 0 };
        // This directory alone has a file offset in place of an address.
        let (start, size) = (value(directory.virtual_address), value(directory.size));
        edits.set(directory, pe::ImageDataDirectory { virtual_address: 0.into(), size: 0.into() });
        if start + size != self.data.len() as u64 {
            return 0;
        }
        edits.replace(start..start + size, Pieces::default());
        size
    }

    /// Puts `run` in a new last section, and returns its address. The old one stays, empty, because addresses may have no gap.
    fn append_section(&self, run: Pieces<'a>, file_end: u64, edits: &mut Edits<'a>) -> Result<u64> {
        let (headers, sections) = (self.file.nt_headers(), self.file.section_table());
        let table = pod::bytes_of_slice(sections.iter().as_slice());
        let table_end = bytes::offset_in(self.data, table) + table.len() as u64;
        let spare = bytes::tail(bytes::head(self.data, value(headers.optional_header.size_of_headers)), table_end);
        if !spare.starts_with(&[0; size_of::<pe::ImageSectionHeader>()]) {
            return Err(Error::refused(
                "the device code outgrows its section, and there is no room for another header",
            ));
        }
        let address = value(headers.optional_header.size_of_image).next_multiple_of(self.section_alignment);
        let (offset, size) = (file_end.next_multiple_of(self.file_alignment), run.size());
        let stored_size = size.next_multiple_of(self.file_alignment);
        let new = pe::ImageSectionHeader {
            virtual_size: field(size)?,
            virtual_address: field(address)?,
            size_of_raw_data: field(stored_size)?,
            pointer_to_raw_data: field(offset)?,
            ..*self.fatbin
        };
        edits.overwrite(table_end, pod::bytes_of(&new));
        edits.set(&self.fatbin.name, *b".unused\0");
        edits.set(&self.fatbin.size_of_raw_data, field(0)?);
        edits.set(&self.fatbin.pointer_to_raw_data, field(0)?);
        let count = &headers.file_header.number_of_sections;
        edits.set(count, count.get(LE).saturating_add(1).into());
        let image_end = (address + size).next_multiple_of(self.section_alignment);
        edits.set(&headers.optional_header.size_of_image, field(image_end)?);

        let mut appended = Pieces::default();
        appended.pad_to(offset - file_end);
        appended.append(run);
        appended.pad_to(offset - file_end + stored_size);
        let end = self.data.len() as u64;
        edits.replace(end..end, appended);
        Ok(address)
    }

    /// Every field that holds an offset in the file.
    fn file_offsets(&self) -> Result<Vec<&'a U32<LE>>> {
        let sections = self.file.section_table();
        let mut offsets = vec![&self.file.nt_headers().file_header.pointer_to_symbol_table];
        offsets.extend(sections.iter().map(|section| &section.pointer_to_raw_data));
        if let Some(directory) = self.file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG) {
            let records = pod::slice_from_all_bytes::<pe::ImageDebugDirectory>(
                directory.data(self.data, &sections).map_err(damaged)?,
            );
            let records = records.map_err(|()| Error::damaged("the host file", "its debug directory is cut short"))?;
            offsets.extend(records.iter().map(|record| &record.pointer_to_raw_data));
        }
        Ok(offsets)
    }

    /// The file offset of each pointer that the loader adjusts.
    fn relocated_pointers(&self) -> Result<Vec<u64>> {
        let sections = self.file.section_table();
        let mut slots = Vec::new();
        let blocks = self.file.data_directories().relocation_blocks(self.data, &sections).map_err(damaged)?;
        for block in blocks.into_iter().flatten() {
            for relocation in block.map_err(damaged)? {
                if relocation.typ == pe::IMAGE_REL_BASED_DIR64
                    && let Some((offset, _)) = sections.pe_file_range_at(relocation.virtual_address)
                {
                    slots.push(offset.into());
                }
            }
        }
        Ok(slots)
    }
}
