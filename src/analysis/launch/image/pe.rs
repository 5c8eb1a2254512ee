//! Linked Windows files: executables and DLLs.

use std::borrow::Cow;

use goblin::pe::PE;
use goblin::pe::options::ParseOptions;
use object::{Object, ObjectSection, SectionKind};

use super::{Image, Pointer, Region, damaged, present};
use crate::Result;

/// `lea rcx, [rip + disp32]`: how a constructor passes its wrapper, at every optimization level.
const LOAD_FIRST_ARGUMENT: [u8; 3] = [0x48, 0x8d, 0x0d];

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

    /// The linker merges the table of constructors into `.rdata` and leaves no trace of its bounds,
    /// so they are found from the other end: by the wrapper that they pass, and the unwind table.
    pub(super) fn functions_that_pass_a_wrapper(&self) -> Vec<u64> {
        let Ok(PE { exception_data: Some(unwind), image_base, .. }) = parse_tables(self.data) else {
            return Vec::new();
        };
        let wrappers = self.wrapper_sections.first().cloned().unwrap_or_default();
        let mut functions = Vec::new();
        for (address, code) in self.code_sections() {
            functions.extend(memchr::memmem::find_iter(code, &LOAD_FIRST_ARGUMENT).filter_map(|at| {
                let operand = at + LOAD_FIRST_ARGUMENT.len();
                let displacement = i32::from_le_bytes(*code.get(operand..)?.first_chunk()?);
                let next = address.wrapping_add(operand as u64 + 4);
                wrappers.contains(&next.wrapping_add_signed(displacement.into())).then_some(())?;
                let function = unwind.find_function(u32::try_from(next.wrapping_sub(image_base)).ok()?).ok()??;
                Some(image_base.wrapping_add(function.begin_address.into()))
            }));
        }
        functions
    }
}
