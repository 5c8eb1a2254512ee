//! Which function an address is in.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, LittleEndian, ParsedEhFrameHdr, UnwindSection};
use object::{BinaryFormat, Object, ObjectKind, ObjectSection};

use super::{Functions, Image};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The table that an ELF file's unwinder searches.
struct UnwindIndex<'a> {
    header: ParsedEhFrameHdr<Reader<'a>>,
    frames: EhFrame<Reader<'a>>,
    bases: BaseAddresses,
}

impl UnwindIndex<'_> {
    fn around(&self, address: u64) -> Option<Range<u64>> {
        let table = self.header.table()?;
        let function = table.fde_for_address(&self.frames, &self.bases, address, EhFrame::cie_from_offset).ok()?;
        Some(function.initial_address()..function.end_address())
    }
}

impl Image<'_> {
    /// Code that a missing or damaged table leaves out is in no function.
    pub fn functions(&self) -> Functions<'_> {
        if let Some(index) = self.unwind_index() {
            return Box::new(move |address| index.around(address));
        }
        let mut listed = match (self.file.kind(), self.file.format()) {
            (ObjectKind::Relocatable, _) => self.functions_by_symbol(),
            (_, BinaryFormat::Pe) => self.functions_with_unwind_data(),
            _ => self.functions_with_frames(),
        };
        listed.sort_unstable_by_key(|function| function.start);
        Box::new(move |address| {
            let after = listed.partition_point(|function| function.start <= address);
            listed.get(after.checked_sub(1)?).filter(|function| function.contains(&address)).cloned()
        })
    }

    fn unwind_index(&self) -> Option<UnwindIndex<'_>> {
        let address = self.unwind_header?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let header = EhFrameHdr::new(self.bytes(address)?, LittleEndian).parse(&bases, 8).ok()?;
        let frames = header.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(frames);
        Some(UnwindIndex { header, frames: EhFrame::new(self.bytes(frames)?, LittleEndian), bases })
    }

    fn functions_with_frames(&self) -> Vec<Range<u64>> {
        let mut functions = Vec::new();
        let Some(section) = self.file.section_by_name(".eh_frame") else { return functions };
        let frames = EhFrame::new(section.data().unwrap_or_default(), LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = frames.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
            {
                functions.push(function.initial_address()..function.end_address());
            }
        }
        functions
    }
}
