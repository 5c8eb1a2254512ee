//! ELF notes: where the metadata is kept.

use object::{
    LittleEndian, elf,
    read::elf::{FileHeader, NoteIterator, SectionHeader},
};

use super::{CodeObject, Elf, Keys, Metadata, damaged_elf};
use crate::{
    Error, Result,
    base::bytes::{self, Reader},
    target::{EntryId, TargetId},
};

/// One ELF note.
#[derive(Debug, Clone, Copy)]
pub struct Note<'a> {
    /// `AMDGPU`, or `AMD` in version 2.
    pub owner: &'a [u8],
    /// Its type, which depends on the owner.
    pub kind: u32,
    /// Its contents.
    pub data: &'a [u8],
}

impl<'a> Note<'a> {
    /// Whether this holds MessagePack metadata.
    #[doc(alias = "NT_AMDGPU_METADATA")]
    pub fn is_metadata(&self) -> bool {
        (self.owner, self.kind) == (b"AMDGPU", 32)
    }

    /// Its top-level keys, if it holds metadata.
    pub fn keys(&self) -> Option<Keys<'a>> {
        self.is_metadata().then_some(Keys(self.data))
    }

    /// What the note holds, if it is a known one.
    pub fn description(&self) -> Option<&'static str> {
        Some(match (self.owner, self.kind) {
            _ if self.is_metadata() => "kernel metadata",
            (b"AMD", 1) => "code object version",
            (b"AMD", 2) => "HSAIL properties",
            (b"AMD", 3) => "ISA version",
            (b"AMD", 10) => "version 2 kernel metadata",
            (b"AMD", 11) => "ISA name",
            (b"GNU", 3) => "build ID",
            _ => return None,
        })
    }
}

impl<'a> CodeObject<'a> {
    /// Every note, from the note sections or, if there are none, the note segments.
    pub fn notes(&self) -> Result<Vec<Note<'a>>> {
        let sections = self.sections.iter().filter(|section| section.sh_type(LittleEndian) == elf::SHT_NOTE);
        let mut ranges: Vec<(u64, u64)> = sections.filter_map(|section| section.file_range(LittleEndian)).collect();
        if ranges.is_empty() {
            let segments = self.elf.program_headers(LittleEndian, self.data).map_err(damaged_elf)?;
            let segments = segments.iter().filter(|segment| segment.p_type.get(LittleEndian) == elf::PT_NOTE);
            ranges.extend(segments.map(|note| (note.p_offset.get(LittleEndian), note.p_filesz.get(LittleEndian))));
        }
        ranges.sort_unstable();

        let mut notes = Vec::new();
        let mut end = 0;
        for (offset, size) in ranges {
            let data = bytes::slice(self.data, offset, size, "a note section")?;
            if offset < end {
                return Err(Error::damaged("a note section", "it overlaps another").at(offset));
            }
            end = offset + size;
            let damaged = |error| Error::damaged("a note", error).at(offset);
            // AMDGPU notes are padded to 4 bytes, whatever the section's alignment says.
            for note in NoteIterator::<Elf>::new(LittleEndian, 4, data).map_err(damaged)? {
                let note = note.map_err(damaged)?;
                notes.push(Note { owner: note.name(), kind: note.n_type(LittleEndian).0, data: note.desc() });
            }
        }
        Ok(notes)
    }

    /// All metadata notes, merged: a linker keeps one for each input object. Empty for version 2, which uses YAML.
    pub fn metadata(&self) -> Result<Metadata<'a>> {
        let mut metadata = Metadata::default();
        for note in self.notes()?.into_iter().filter(Note::is_metadata) {
            metadata.add_note(note.data).map_err(|error| error.at(bytes::offset_in(self.data, note.data)))?;
        }
        Ok(metadata)
    }

    pub(super) fn version_2_target(&self) -> Option<TargetId> {
        let notes = self.notes().ok()?;
        let note = |kind| notes.iter().find(|note| (note.owner, note.kind) == (b"AMD", kind)).map(|note| note.data);
        let by_name = note(11).and_then(|name| EntryId::target_in(str::from_utf8(name).ok()?.trim_end_matches('\0')));
        let target = by_name.or_else(|| {
            let mut reader = Reader::new(note(3)?.get(4..)?);
            let [major, minor, stepping] = [(); 3].map(|()| reader.u32("the ISA version").ok());
            Some(TargetId::new(&format!("gfx{}{:x}{:x}", major?, minor?, stepping?)))
        })?;
        Some(match target.version() {
            // Version 2 has no feature flags: these name the stepping before them, with xnack on.
            Some((9, 0, stepping @ (1 | 3 | 5 | 7))) => {
                TargetId::new(&format!("gfx90{}", stepping - 1)).with_feature("xnack", Some(true))
            }
            _ => target,
        })
    }
}
