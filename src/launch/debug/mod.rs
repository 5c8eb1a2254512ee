//! The parameters of functions, from DWARF. The same reader serves host files and code objects.

mod sections;
mod types;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian};
use rayon::prelude::*;
pub use sections::{DebugLink, debug_link};

use crate::{Error, Result};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// How many references are followed from a definition to its declaration, or through typedefs.
const MAX_LINKS: usize = 32;
/// A name is cut after this many bytes.
const MAX_NAME: usize = 512;

/// A function's declaration.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Such as `src/scale.hip:12`.
    pub source: Option<String>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
}

/// One parameter of a [`Function`].
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Its size in bytes. A type that was only declared has none.
    pub size: Option<u64>,
    /// The parameter as a whole, then its members at every depth.
    pub members: Arc<[Member]>,
}

/// A parameter, or a member inside one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Such as `.shape.rows[]`; empty for the parameter as a whole.
    pub path: String,
    /// Its type, as the source spells it.
    pub type_name: String,
    /// Bits from the start of the parameter.
    pub bit_offset: u64,
    /// Its size in bits.
    pub bit_size: u64,
    /// How its bits are read.
    pub class: Class,
}

/// How the bits of a [`Member`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An integer, enumeration or pointer.
    Integer,
    /// A floating-point number.
    Float,
    /// A class, union or array.
    Aggregate,
}

/// Reads the functions that start at `addresses`. A file without DWARF has none.
pub fn functions(data: &[u8], addresses: &HashSet<u64>) -> Result<HashMap<u64, Function>> {
    let Some(sections) = sections::load(data)? else { return Ok(HashMap::new()) };
    let mut dwarf = sections.borrow(|section| Reader::new(section, LittleEndian));
    dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
    let mut units = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().map_err(damaged)? {
        units.push(dwarf.unit(header).map_err(damaged)?);
    }
    let file = Units { dwarf: &dwarf, units: &units };
    let found: Vec<_> =
        units.par_iter().map(|unit| file.functions(unit, addresses)).collect::<Result<_, _>>().map_err(damaged)?;
    Ok(found.into_iter().flatten().collect())
}

fn damaged(error: gimli::Error) -> Error {
    Error::damaged("the debug information", error)
}

#[derive(Clone, Copy)]
struct Units<'a> {
    dwarf: &'a gimli::Dwarf<Reader<'a>>,
    units: &'a [gimli::Unit<Reader<'a>>],
}

impl<'a> Units<'a> {
    fn functions(
        self,
        unit: &'a gimli::Unit<Reader<'a>>,
        addresses: &HashSet<u64>,
    ) -> gimli::Result<Vec<(u64, Function)>> {
        let mut functions = Vec::new();
        let mut types = types::Types::new(unit.header.unit_length());
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            let has_code = || abbreviation.attributes().iter().any(|it| it.name() == gimli::DW_AT_low_pc);
            if abbreviation.tag() != gimli::DW_TAG_subprogram || !has_code() {
                continue;
            }
            let entry = Entry { file: self, unit, raw: unit.entry(offset)? };
            let Some(start) = entry.raw.attr_value(gimli::DW_AT_low_pc) else { continue };
            if let Some(address) = self.dwarf.attr_address(unit, start)?.filter(|it| addresses.contains(it)) {
                functions.extend(types.function(&entry).map(|function| (address, function)));
            }
        }
        Ok(functions)
    }
}

/// A debugging information entry, with what it takes to follow its references.
#[derive(Clone)]
struct Entry<'a> {
    file: Units<'a>,
    unit: &'a gimli::Unit<Reader<'a>>,
    raw: gimli::DebuggingInformationEntry<Reader<'a>>,
}

impl Entry<'_> {
    fn id(&self) -> usize {
        self.raw.offset().to_unit_section_offset(self.unit).0
    }

    fn number(&self, attribute: DwAt) -> Option<u64> {
        self.raw.attr(attribute)?.udata_value()
    }

    fn follow(&self, attribute: DwAt) -> Option<Self> {
        let (unit, offset) = match self.raw.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => (self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let after = self.file.units.partition_point(|unit| unit.header.offset().0 <= offset.0);
                let unit = self.file.units.get(after.checked_sub(1)?)?;
                (unit, offset.to_unit_offset(&unit.header)?)
            }
            _ => return None,
        };
        Some(Self { file: self.file, unit, raw: unit.entry(offset).ok()? })
    }

    fn text(&self, value: AttributeValue<Reader>) -> Option<String> {
        let text = self.file.dwarf.attr_string(self.unit, value).ok()?.slice();
        Some(String::from_utf8_lossy(text.get(..MAX_NAME).unwrap_or(text)).into_owned())
    }

    fn name(&self) -> Option<String> {
        self.text(self.raw.attr_value(gimli::DW_AT_name)?)
    }

    fn source(&self) -> Option<String> {
        let Some(AttributeValue::FileIndex(index)) = self.raw.attr_value(gimli::DW_AT_decl_file) else { return None };
        let file = self.unit.line_program.as_ref()?.header().file(index)?;
        Some(format!("{}:{}", self.text(file.path_name())?, self.number(gimli::DW_AT_decl_line)?))
    }

    /// The children with one of `tags`. Every entry that is passed over takes one from `budget`.
    fn children(&self, tags: &[gimli::DwTag], budget: &mut usize) -> Option<Vec<Self>> {
        let mut entries = self.unit.entries_raw(Some(self.raw.offset())).ok()?;
        let mut children = Vec::new();
        loop {
            *budget = budget.checked_sub(1)?;
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            if let Some(abbreviation) = entries.read_abbreviation().ok()? {
                entries.skip_attributes(abbreviation.attributes()).ok()?;
                if depth == 1 && tags.contains(&abbreviation.tag()) {
                    children.push(Self { file: self.file, unit: self.unit, raw: self.unit.entry(offset).ok()? });
                }
            }
            if entries.next_depth() <= 0 {
                return Some(children);
            }
        }
    }
}
