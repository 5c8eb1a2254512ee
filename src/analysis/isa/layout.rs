//! Where a code object's functions and data lie.

use std::borrow::Cow;

use crate::{
    Result,
    base::bytes,
    format::code_object::{CodeObject, Section, Symbol, SymbolKind, Symbols},
};

/// The sections and symbols of a code object, by address. In an unlinked object, a file offset stands for an address.
#[derive(Debug)]
pub struct Layout<'a> {
    sections: Vec<Section<'a>>,
    functions: Vec<Symbol<'a>>,
    variables: Vec<Symbol<'a>>,
    pub(super) relocatable: bool,
}

/// The address that a [`Layout`] gives a symbol.
pub(super) fn address_of(object: &CodeObject<'_>, symbol: &Symbol<'_>) -> Option<u64> {
    if !object.header().relocatable {
        return Some(symbol.address);
    }
    Some(bytes::offset_in(object.data(), object.symbol_data(symbol).ok()?))
}

impl<'a> Layout<'a> {
    pub(super) fn new(object: &CodeObject<'a>, symbols: &Symbols<'a>) -> Result<Self> {
        let relocatable = object.header().relocatable;
        let mut sections = Vec::new();
        for section in object.sections()? {
            let address = if relocatable { bytes::offset_in(object.data(), section.data) } else { section.address };
            let is_loaded = address != 0 || section.executable;
            if is_loaded && address.checked_add(section.data.len() as u64).is_some_and(|end| end < u32::MAX.into()) {
                sections.push(Section { address, ..section });
            }
        }
        sections.sort_by_key(|section| (section.address, section.data.len()));
        let (mut functions, mut variables) = (Vec::new(), Vec::new());
        for symbol in symbols.iter() {
            let Some(address) = address_of(object, symbol) else { continue };
            let mut symbol = *symbol;
            symbol.address = address;
            match symbol.kind {
                SymbolKind::Function => functions.push(symbol),
                SymbolKind::Object if !symbol.name.ends_with(b".kd") => variables.push(symbol),
                SymbolKind::Object | SymbolKind::Other => {}
            }
        }
        for symbols in [&mut functions, &mut variables] {
            symbols.sort_unstable_by_key(|symbol| (symbol.address, symbol.size, symbol.name));
        }
        Ok(Self { sections, functions, variables, relocatable })
    }

    /// The function symbols, kernels included, by address.
    pub fn functions(&self) -> &[Symbol<'a>] {
        &self.functions
    }

    /// The largest function symbol that starts at `address`.
    pub fn function_at(&self, address: u64) -> Option<&Symbol<'a>> {
        last_from(&self.functions, address).filter(|symbol| symbol.address == address)
    }

    /// The mangled name of the function at `address`, or a label if it has none.
    pub fn function_name(&self, address: u64) -> Cow<'a, str> {
        self.function_at(address)
            .map_or_else(|| format!(".L{address:06x}").into(), |symbol| String::from_utf8_lossy(symbol.name))
    }

    fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        self.sections.get(self.sections.partition_point(|section| section.address <= address).checked_sub(1)?)
    }

    pub(super) fn code_size(&self) -> u64 {
        self.sections.iter().filter(|section| section.executable).map(|section| section.data.len() as u64).sum()
    }

    /// The code from `address` on: `size` bytes or, if that is 0, all up to the next function.
    pub(super) fn code(&self, address: u64, size: u64) -> Option<&'a [u8]> {
        let section = self.section_at(address).filter(|section| section.executable)?;
        let rest = section.data.get(usize::try_from(address - section.address).ok()?..)?;
        let next = self.functions.get(self.functions.partition_point(|symbol| symbol.address <= address));
        let size = if size > 0 { size } else { next.map_or(u64::MAX, |next| next.address - address) };
        Some(usize::try_from(size).ok().and_then(|size| rest.get(..size)).unwrap_or(rest))
    }

    /// The mangled name of the symbol that covers `address` and the offset in it, or else the name of the section.
    pub fn describe(&self, address: u64) -> (Cow<'a, str>, u64) {
        for symbols in [&self.functions, &self.variables] {
            if let Some(symbol) = last_from(symbols, address).filter(|it| address - it.address < it.size.max(1)) {
                return (String::from_utf8_lossy(symbol.name), address - symbol.address);
            }
        }
        (self.section_at(address).map_or("", |section| section.name).into(), 0)
    }
}

fn last_from<'s, 'a>(symbols: &'s [Symbol<'a>], address: u64) -> Option<&'s Symbol<'a>> {
    symbols.get(symbols.partition_point(|symbol| symbol.address <= address).checked_sub(1)?)
}
