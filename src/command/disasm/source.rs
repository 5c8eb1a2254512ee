//! The source line of each address, from a code object's DWARF.

use std::ops::Range;

#[cfg(feature = "host-code")]
use gimli::{Dwarf, EndianSlice, LittleEndian, Unit};

#[cfg(feature = "host-code")]
use crate::base::words;
use crate::format::code_object::CodeObject;

#[cfg(feature = "host-code")]
type Reader<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Default)]
pub(super) struct SourceLines {
    files: Vec<String>,
    /// An address, a position in `files`, and a line, by address.
    rows: Vec<(u64, usize, u64)>,
}

impl SourceLines {
    /// Empty without DWARF or the feature `host-code`, or before linking. Damaged DWARF gives the lines up to the damage.
    pub fn read(object: &CodeObject<'_>) -> Self {
        let mut lines = Self::default();
        if !object.header().relocatable {
            _ = lines.add_units(object);
        }
        lines.rows.sort_by_key(|(address, ..)| *address);
        lines
    }

    #[cfg(not(feature = "host-code"))]
    fn add_units(&mut self, _: &CodeObject<'_>) -> Result<(), ()> {
        Ok(())
    }

    #[cfg(feature = "host-code")]
    fn add_units(&mut self, object: &CodeObject<'_>) -> gimli::Result<()> {
        let sections = object.sections().unwrap_or_default();
        let dwarf = Dwarf::load(|id| {
            let section = sections.iter().find(|section| section.name == id.name());
            gimli::Result::Ok(Reader::new(section.map_or(&[], |section| section.data), LittleEndian))
        })?;
        // Units that share one long table must not make the work quadratic.
        let mut allowance = object.data().len();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let length = unit.line_program.as_ref().map_or(0, |program| program.header().unit_length());
            let Some(rest) = allowance.checked_sub(length) else { break };
            allowance = rest;
            self.add_unit(&dwarf, &unit)?;
        }
        Ok(())
    }

    #[cfg(feature = "host-code")]
    fn add_unit(&mut self, dwarf: &Dwarf<Reader<'_>>, unit: &Unit<Reader<'_>>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut known_files = foldhash::HashMap::default();
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            let (Some(line), Some(file), false) = (row.line(), row.file(header), row.end_sequence()) else { continue };
            let position = *known_files.entry(row.file_index()).or_insert(self.files.len());
            if position == self.files.len() {
                let path = dwarf.attr_string(unit, file.path_name())?.to_string_lossy();
                self.files.push(words::elide(words::file_name(&path), 255).into_owned());
            }
            self.rows.push((row.address(), position, line.get()));
        }
        Ok(())
    }

    /// `file:line`, at each of these addresses where it changes.
    pub fn within(&self, addresses: Range<u64>) -> Vec<(u64, String)> {
        let [start, end] =
            [addresses.start, addresses.end].map(|at| self.rows.partition_point(|(address, ..)| *address < at));
        let runs =
            self.rows.get(start..end).unwrap_or_default().chunk_by(|one, next| (one.1, one.2) == (next.1, next.2));
        let first_rows = runs.filter_map(<[_]>::first);
        first_rows
            .filter_map(|(address, file, line)| Some((*address, format!("{}:{line}", self.files.get(*file)?))))
            .collect()
    }
}
