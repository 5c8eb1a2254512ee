//! Reads the types in a Windows program database.

use std::{
    collections::{HashMap, HashSet},
    io::Cursor,
};

use pdb2::{FallibleIterator, PDB, PrimitiveKind, SymbolData, TypeData, TypeFinder, TypeIndex};

use super::declaration::{ANONYMOUS_NAMESPACE, Class, Definition, Definitions, MAX_DEPTH, MAX_MEMBERS, Member};
use crate::{Error, Result};

/// How many records may be visited for each byte of the file. Types that contain each other many times over
/// could otherwise take exponential time.
const VISITS_PER_BYTE: usize = 4;

fn damaged(error: pdb2::Error) -> Error {
    Error::damaged("the PDB file", error)
}

/// The GUID that ties a database to the build of one binary.
pub(super) fn guid(data: &[u8]) -> Result<[u8; 16]> {
    let mut pdb = PDB::open(Cursor::new(data)).map_err(damaged)?;
    Ok(pdb.pdb_information().map_err(damaged)?.guid.to_bytes_le())
}

/// CodeView spells a name with other spaces than DWARF and the demangler do.
fn plain(name: &str) -> String {
    name.replace("`anonymous namespace'", ANONYMOUS_NAMESPACE).replace(' ', "")
}

/// The definitions of the types with the `wanted` qualified names.
pub(super) fn definitions(data: &[u8], wanted: &HashSet<&str>) -> Result<Definitions> {
    read(data, wanted).map_err(damaged)
}

fn read(data: &[u8], wanted: &HashSet<&str>) -> pdb2::Result<Definitions> {
    let mut spellings = HashMap::<_, Vec<&str>>::new();
    for name in wanted {
        spellings.entry(plain(name)).or_default().push(name);
    }
    let mut pdb = PDB::open(Cursor::new(data))?;
    let records = pdb.type_information()?;
    let budget = data.len().saturating_mul(VISITS_PER_BYTE);
    let mut types = Types { finder: records.finder(), complete: HashMap::new(), budget };
    let mut named = Vec::new();
    let mut items = records.iter();
    while let Some(item) = items.next()? {
        types.finder.update(&items);
        let Some(record) = known_kind(item.parse())? else { continue };
        if let Some(names) = Names::of(&record).filter(|names| !names.is_forward) {
            types.complete.entry(names.unique).or_default().push(item.index());
            named.push((plain(&String::from_utf8_lossy(names.shown)), item.index()));
        }
    }
    let globals = pdb.global_symbols()?;
    let mut symbols = globals.iter();
    while let Some(symbol) = symbols.next()? {
        if let Some(SymbolData::UserDefinedType(alias)) = known_kind(symbol.parse())? {
            named.push((plain(&alias.name.to_string()), alias.type_index));
        }
    }

    let mut found = Definitions { is_merged: true, units: units(&mut pdb)?, ..Definitions::default() };
    for (name, index) in named {
        for spelling in spellings.get(&name).into_iter().flatten() {
            let mut members = Vec::new();
            types.flatten(index, String::new(), 0, 0, &mut members)?;
            if !members.is_empty() {
                let definition = Definition { unit: None, source: None, members: members.into() };
                found.types.push(((*spelling).to_owned(), definition));
            }
        }
    }
    Ok(found)
}

/// A record of a kind that the library does not know describes no argument.
fn known_kind<T>(parsed: pdb2::Result<T>) -> pdb2::Result<Option<T>> {
    use pdb2::Error::{UnimplementedFeature, UnimplementedSymbolKind, UnimplementedTypeKind};
    match parsed {
        Err(UnimplementedTypeKind(_) | UnimplementedSymbolKind(_) | UnimplementedFeature(_)) => Ok(None),
        // These are the primitive types that it does not know.
        Err(pdb2::Error::TypeNotFound(0..0x1000)) => Ok(None),
        other => other.map(Some),
    }
}

/// How many objects were compiled with debug information.
fn units<'data>(pdb: &mut PDB<'data, Cursor<&'data [u8]>>) -> pdb2::Result<usize> {
    let (information, mut units) = (pdb.debug_information()?, 0);
    let mut modules = information.modules()?;
    while let Some(module) = modules.next()? {
        if let Some(module) = pdb.module_info(&module)? {
            units += usize::from(module.line_program()?.files().next()?.is_some());
        }
    }
    Ok(units)
}

/// The names of a class, union or enumeration.
struct Names<'a> {
    shown: &'a [u8],
    unique: &'a [u8],
    /// Whether the record only refers to the definition.
    is_forward: bool,
}

impl<'a> Names<'a> {
    fn of(record: &TypeData<'a>) -> Option<Self> {
        let (name, unique, properties) = match record {
            TypeData::Class(it) => (it.name, it.unique_name, it.properties),
            TypeData::Union(it) => (it.name, it.unique_name, it.properties),
            TypeData::Enumeration(it) => (it.name, it.unique_name, it.properties),
            _ => return None,
        };
        let (shown, unique) = (name.as_bytes(), unique.unwrap_or(name).as_bytes());
        Some(Self { shown, unique, is_forward: properties.forward_reference() })
    }
}

struct Types<'a> {
    finder: TypeFinder<'a>,
    /// The definitions of each unique name.
    complete: HashMap<&'a [u8], Vec<TypeIndex>>,
    budget: usize,
}

impl<'a> Types<'a> {
    /// The definition behind any qualifiers and forward references, if there is one only.
    fn definition(&mut self, mut index: TypeIndex) -> pdb2::Result<Option<TypeData<'a>>> {
        for _ in 0..MAX_DEPTH {
            let Some(budget) = self.budget.checked_sub(1) else { break };
            self.budget = budget;
            let Some(record) = known_kind(self.finder.find(index)?.parse())? else { break };
            index = match (&record, Names::of(&record)) {
                (TypeData::Modifier(it), _) => it.underlying_type,
                (_, Some(names)) if names.is_forward => match self.complete.get(names.unique).map(Vec::as_slice) {
                    Some(&[only]) => only,
                    _ => break,
                },
                _ => return Ok(Some(record)),
            };
        }
        Ok(None)
    }

    /// Adds a member, then what it contains.
    fn flatten(
        &mut self,
        index: TypeIndex,
        path: String,
        bit_offset: u64,
        depth: usize,
        members: &mut Vec<Member>,
    ) -> pdb2::Result<()> {
        let Some(record) = self.definition(index)? else { return Ok(()) };
        let name = Names::of(&record).map(|names| String::from_utf8_lossy(names.shown).into_owned());
        let (mut position, mut size, mut class) = (0, None, Class::Aggregate);
        match &record {
            TypeData::Class(it) => size = it.size.checked_mul(8),
            TypeData::Union(it) => size = it.size.checked_mul(8),
            TypeData::Array(it) => size = it.dimensions.last().map(|bytes| 8 * u64::from(*bytes)),
            TypeData::Pointer(it) => (size, class) = (Some(8 * u64::from(it.attributes.size())), Class::Integer),
            TypeData::Bitfield(it) => (position, size, class) = (it.position, Some(it.length.into()), Class::Integer),
            TypeData::Primitive(it) if it.indirection.is_some() => (size, class) = (Some(64), Class::Integer),
            TypeData::Primitive(it) => (size, class) = primitive(it.kind),
            TypeData::Enumeration(it) => {
                if let Some(TypeData::Primitive(underlying)) = self.definition(it.underlying_type)? {
                    (size, class) = primitive(underlying.kind);
                }
            }
            _ => {}
        }
        let Some(bit_size) = size.filter(|size| *size > 0) else { return Ok(()) };
        let bit_offset = bit_offset.saturating_add(position.into());
        let type_name = name.unwrap_or_else(|| class.to_string());
        members.push(Member { path: path.clone(), type_name, bit_offset, bit_size, class });
        self.contents(record, &path, bit_offset, depth, members)
    }

    fn contents(
        &mut self,
        record: TypeData<'a>,
        path: &str,
        bit_offset: u64,
        depth: usize,
        members: &mut Vec<Member>,
    ) -> pdb2::Result<()> {
        if depth >= MAX_DEPTH || members.len() >= MAX_MEMBERS {
            return Ok(());
        }
        let place = |bytes: u64| bit_offset.saturating_add(bytes.saturating_mul(8));
        let inner = match record {
            TypeData::Class(it) => it.fields,
            TypeData::Union(it) => Some(it.fields),
            // DWARF has one entry for all the dimensions of an array, but not across a typedef, which is not kept here.
            TypeData::Array(it) if matches!(self.definition(it.element_type)?, Some(TypeData::Array(_))) => None,
            TypeData::Array(it) => {
                return self.flatten(it.element_type, format!("{path}[]"), bit_offset, depth + 1, members);
            }
            TypeData::FieldList(list) => {
                for field in list.fields {
                    if let TypeData::Member(it) = field {
                        let path = format!("{path}.{}", it.name);
                        self.flatten(it.field_type, path, place(it.offset), depth + 1, members)?;
                    } else if let TypeData::BaseClass(it) = field
                        && let Some(base) = self.definition(it.base_class)?
                    {
                        self.contents(base, path, place(it.offset.into()), depth + 1, members)?;
                    }
                }
                list.continuation
            }
            _ => None,
        };
        match inner.map(|index| self.definition(index)).transpose()? {
            Some(Some(inner)) => self.contents(inner, path, bit_offset, depth + 1, members),
            _ => Ok(()),
        }
    }
}

/// The bits of a primitive type, and how they are read.
fn primitive(kind: PrimitiveKind) -> (Option<u64>, Class) {
    use PrimitiveKind as K;
    let (bits, class) = match kind {
        K::Char | K::UChar | K::RChar | K::Char8 | K::I8 | K::U8 | K::Bool8 => (8, Class::Integer),
        K::WChar | K::RChar16 | K::Short | K::UShort | K::I16 | K::U16 => (16, Class::Integer),
        K::RChar32 | K::Long | K::ULong | K::I32 | K::U32 | K::HRESULT => (32, Class::Integer),
        K::Quad | K::UQuad | K::I64 | K::U64 => (64, Class::Integer),
        K::Octa | K::UOcta | K::I128 | K::U128 => (128, Class::Integer),
        K::F16 => (16, Class::Float),
        K::F32 => (32, Class::Float),
        K::F64 => (64, Class::Float),
        _ => return (None, Class::Integer),
    };
    (Some(bits), class)
}
