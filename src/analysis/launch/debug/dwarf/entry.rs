//! Walking DWARF: its units, and entries whose references and scopes can be followed.

use std::{iter::successors, sync::OnceLock};

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitOffset};

use crate::{
    Error,
    analysis::launch::debug::declaration::{ANONYMOUS_NAMESPACE, LAMBDA},
    base::demangle,
};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// How many references are followed to a declaration, through typedefs, or out of scopes.
pub const MAX_LINKS: usize = 32;
/// A longer name counts as none.
const MAX_NAME: usize = 4096;
pub const NAMED_TYPES: [DwTag; 5] = [
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_enumeration_type,
    gimli::DW_TAG_typedef,
];

/// The passes of a build for Windows do not spell paths alike.
fn portable(path: &str) -> String {
    path.replace('\\', "/")
}

pub fn damaged(error: gimli::Error) -> Error {
    Error::damaged("the debug information", error)
}

#[derive(Clone, Copy)]
pub struct Units<'a> {
    pub dwarf: &'a gimli::Dwarf<Reader<'a>>,
    pub units: &'a [Unit<'a>],
    /// Damage that was met while following a reference. It makes the whole search fail.
    pub error: &'a OnceLock<gimli::Error>,
}

impl<'a> Units<'a> {
    /// The functions, namespaces and named types of `unit` whose tag is in `tags`.
    pub fn scopes(self, unit: &'a Unit<'a>, tags: &[DwTag]) -> impl Iterator<Item = Entry<'a>> {
        unit.scopes.iter().filter(|scope| tags.contains(&scope.tag)).filter_map(move |it| self.entry(unit, it.offset))
    }

    fn entry(self, unit: &'a Unit<'a>, offset: UnitOffset) -> Option<Entry<'a>> {
        Some(Entry { file: self, unit, raw: self.check(unit.raw.entry(offset))? })
    }

    fn check<T>(self, result: gimli::Result<T>) -> Option<T> {
        result.map_err(|error| self.error.get_or_init(|| error)).ok()
    }
}

pub struct Unit<'a> {
    raw: gimli::Unit<Reader<'a>>,
    /// In file order.
    scopes: Vec<Scope>,
}

/// A function, namespace or named type, and the one that it is declared in.
struct Scope {
    offset: UnitOffset,
    tag: DwTag,
    parent: Option<UnitOffset>,
}

impl<'a> Unit<'a> {
    pub fn length(&self) -> usize {
        self.raw.header.unit_length()
    }

    /// Whether it is one of the two halves of split DWARF.
    pub fn is_split(&self) -> bool {
        self.raw.dwo_id.is_some()
    }

    pub fn index(raw: gimli::Unit<Reader<'a>>) -> gimli::Result<Self> {
        let mut scopes = Vec::new();
        let mut open: Vec<(isize, UnitOffset)> = Vec::new();
        let mut entries = raw.entries_raw(None)?;
        while !entries.is_empty() {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            while open.pop_if(|(opened_at, _)| *opened_at >= depth).is_some() {}
            let tag = abbreviation.tag();
            if NAMED_TYPES.contains(&tag) || matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram) {
                scopes.push(Scope { offset, tag, parent: open.last().map(|(_, parent)| *parent) });
                open.push((depth, offset));
            }
        }
        Ok(Self { raw, scopes })
    }
}

/// A debugging information entry, with what it takes to follow its references.
#[derive(Clone)]
pub struct Entry<'a> {
    file: Units<'a>,
    unit: &'a Unit<'a>,
    pub raw: gimli::DebuggingInformationEntry<Reader<'a>>,
}

impl Entry<'_> {
    pub fn id(&self) -> usize {
        self.raw.offset().to_unit_section_offset(&self.unit.raw).0
    }

    pub fn number(&self, attribute: DwAt) -> Option<u64> {
        self.raw.attr(attribute)?.udata_value()
    }

    pub fn follow(&self, attribute: DwAt) -> Option<Self> {
        let (unit, offset) = match self.raw.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => (self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let after = self.file.units.partition_point(|unit| unit.raw.header.offset().0 <= offset.0);
                let unit = self.file.units.get(after.checked_sub(1)?)?;
                (unit, offset.to_unit_offset(&unit.raw.header)?)
            }
            _ => return None,
        };
        self.file.entry(unit, offset)
    }

    fn text(&self, value: AttributeValue<Reader>) -> Option<String> {
        // `dwz` moves names to a file that is not read. What has such a name is not found, and counts as unchecked.
        if matches!(value, AttributeValue::DebugStrRefSup(_)) {
            return None;
        }
        let text = self.file.check(self.file.dwarf.attr_string(&self.unit.raw, value))?.slice();
        (text.len() <= MAX_NAME).then(|| String::from_utf8_lossy(text).into_owned())
    }

    pub fn name(&self) -> Option<String> {
        self.text(self.raw.attr_value(gimli::DW_AT_name)?)
    }

    /// The source file that its unit was compiled from.
    pub fn unit_name(&self) -> Option<String> {
        self.unit.raw.name.map(|name| portable(&name.to_string_lossy()))
    }

    /// The address of a function's first instruction.
    pub fn address(&self) -> Option<u64> {
        self.file.check(self.file.dwarf.attr_address(&self.unit.raw, self.raw.attr_value(gimli::DW_AT_low_pc)?))?
    }

    /// The last part of [`Entry::qualified_name`].
    pub fn own_name(&self) -> Option<String> {
        match self.raw.tag() {
            gimli::DW_TAG_namespace => self.name().or_else(|| Some(ANONYMOUS_NAMESPACE.to_owned())),
            gimli::DW_TAG_subprogram => {
                let links = [gimli::DW_AT_specification, gimli::DW_AT_abstract_origin];
                let mut declarations =
                    successors(Some(self.clone()), |it| links.iter().find_map(|link| it.follow(*link))).take(MAX_LINKS);
                let linkage_name = declarations.find_map(|it| it.text(it.raw.attr_value(gimli::DW_AT_linkage_name)?));
                linkage_name.map(|name| demangle::signature(&name).into_owned()).or_else(|| self.name())
            }
            gimli::DW_TAG_class_type if !self.raw.has_attr(gimli::DW_AT_name) => {
                Some(format!("{LAMBDA}{})", self.number(gimli::DW_AT_decl_line)?))
            }
            _ => self.name(),
        }
    }

    /// A type's name with its namespaces, classes and functions.
    pub fn qualified_name(&self) -> Option<String> {
        // A function's own name has its scopes in it.
        let outer = |scope: &Self| scope.parent().filter(|_| scope.raw.tag() != gimli::DW_TAG_subprogram);
        let scopes = successors(Some(self.clone()), outer).take(MAX_LINKS);
        let mut names = scopes.map(|scope| scope.own_name()).collect::<Option<Vec<_>>>()?;
        names.reverse();
        Some(names.join("::"))
    }

    fn parent(&self) -> Option<Self> {
        let scopes = &self.unit.scopes;
        let scope = scopes.get(scopes.binary_search_by_key(&self.raw.offset(), |scope| scope.offset).ok()?)?;
        self.file.entry(self.unit, scope.parent?)
    }

    pub fn source(&self) -> Option<String> {
        let Some(AttributeValue::FileIndex(index)) = self.raw.attr_value(gimli::DW_AT_decl_file) else { return None };
        let file = self.unit.raw.line_program.as_ref()?.header().file(index)?;
        // For Windows, clang 15 writes addresses in a DWARF 5 line table where offsets belong. The types are sound.
        let path = self.file.dwarf.attr_string(&self.unit.raw, file.path_name()).ok()?;
        (path.len() <= MAX_NAME).then_some(())?;
        Some(format!("{}:{}", portable(&path.to_string_lossy()), self.number(gimli::DW_AT_decl_line)?))
    }

    /// The children with one of `tags`. Every entry that is passed over takes one from `budget`.
    pub fn children(&self, tags: &[gimli::DwTag], budget: &mut usize) -> Option<Vec<Self>> {
        let mut entries = self.file.check(self.unit.raw.entries_raw(Some(self.raw.offset())))?;
        let mut children = Vec::new();
        loop {
            *budget = budget.checked_sub(1)?;
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            if let Some(abbreviation) = self.file.check(entries.read_abbreviation())? {
                self.file.check(entries.skip_attributes(abbreviation.attributes()))?;
                if depth == 1 && tags.contains(&abbreviation.tag()) {
                    children.push(self.file.entry(self.unit, offset)?);
                }
            }
            if entries.next_depth() <= 0 {
                return Some(children);
            }
        }
    }
}
