//! Linked Windows files: executables and DLLs.

use std::{borrow::Cow, ops::Range};

use goblin::pe::PE;
use goblin::pe::options::ParseOptions;
use object::{Object, ObjectSection, SectionKind};

use super::{Image, Pointer, Region, damaged, present};
use crate::Result;

fn parse_tables(data: &[u8]) -> goblin::error::Result<PE<'_>> {
    let mut options = ParseOptions::default().with_parse_tls_data(false).with_parse_resources(false);
    options.parse_attribute_certificates = false;
    PE::parse_with_opts(data, &options)
}

impl Image<'_> {
    /// Maps the file at its preferred address, where base relocations change nothing.
    pub(super) fn load_pe(&mut self) -> Result<()> {
        for section in self.file.sections() {
            let (file_offset, file_size) = section.file_range().unwrap_or_default();
            self.regions.push(Region {
                address: section.address(),
                size: section.size(),
                file_offset,
                bytes: Cow::Borrowed(present(self.data, file_offset, file_size)),
                executable: section.kind() == SectionKind::Text,
            });
        }
        let tables = parse_tables(self.data).map_err(damaged)?;
        for import in &tables.imports {
            self.pointers.push(Pointer {
                // Despite its name, goblin's `offset` is the relative address of the import's slot.
                at: tables.image_base.wrapping_add(import.offset as u64),
                value: self.import_address(import.name.as_bytes()),
                addend_offset: None,
            });
        }
        Ok(())
    }

    /// Every function that calls another has unwind data.
    pub(super) fn functions_with_unwind_data(&self) -> Vec<Range<u64>> {
        let Ok(PE { exception_data: Some(unwind), image_base, .. }) = parse_tables(self.data) else {
            return Vec::new();
        };
        let address = |relative: u32| image_base.wrapping_add(relative.into());
        unwind.functions().map_while(Result::ok).map(|it| address(it.begin_address)..address(it.end_address)).collect()
    }
}
