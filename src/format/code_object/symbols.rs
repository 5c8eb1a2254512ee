//! The symbols of a code object: kernels, their descriptors, variables, and what is left undefined.

use foldhash::{HashMap, HashMapExt};
use object::{
    LittleEndian, SectionIndex, SymbolIndex, elf,
    read::elf::{Rela, SectionHeader, Sym, SymbolTable},
};

use super::{CodeObject, Descriptor, Elf, Kernel, damaged_elf};
use crate::{Error, Result, base::bytes};

/// What a symbol names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    /// A kernel's entry point, or a device function.
    Function,
    /// A variable, or a kernel descriptor.
    Object,
    /// Anything else.
    Other,
}

/// One defined symbol.
#[derive(Debug, Clone, Copy)]
pub struct Symbol<'a> {
    /// Its mangled name.
    pub name: &'a [u8],
    /// What it names.
    pub kind: SymbolKind,
    /// Its address; in an unlinked object, its offset in its section.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Whether the loader can see it. It skips local symbols.
    pub global: bool,
    section: SectionIndex,
}

/// The defined symbols of a code object, by name.
#[derive(Debug, Clone)]
pub struct Symbols<'a>(HashMap<&'a [u8], Symbol<'a>>);

impl<'a> Symbols<'a> {
    /// Looks up a mangled name.
    pub fn get(&self, name: &str) -> Option<&Symbol<'a>> {
        self.0.get(name.as_bytes())
    }

    /// The function symbol at a kernel's first instruction.
    pub fn entry_point(&self, kernel: &Kernel<'_>) -> Option<&Symbol<'a>> {
        self.get(kernel.symbol?.strip_suffix(".kd")?)
    }

    /// Every symbol, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.0.values()
    }
}

impl<'a> CodeObject<'a> {
    fn symbol_table(&self, kind: elf::SectionType) -> Result<SymbolTable<'a, Elf>> {
        self.sections.symbols(LittleEndian, self.data, kind).map_err(damaged_elf)
    }

    /// Whether `.symtab` and its string table are intact. The ROCm loader finds kernels there, not in `.dynsym`.
    pub fn has_symbol_table(&self) -> bool {
        let Ok(table) = self.symbol_table(elf::SHT_SYMTAB) else { return false };
        table.symbols().last().is_some_and(|symbol| table.symbol_name(LittleEndian, symbol).is_ok())
    }

    /// The defined symbols of `.symtab` or, if that was stripped, of `.dynsym`.
    pub fn symbols(&self) -> Result<Symbols<'a>> {
        let table = self.symbol_table(if self.has_symbol_table() { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM })?;
        let mut symbols = HashMap::with_capacity(table.len());
        let mut name_bytes = 0;
        for (index, symbol) in table.enumerate() {
            let Some(section) = table.symbol_section(LittleEndian, symbol, index).map_err(damaged_elf)? else {
                continue;
            };
            let name = self.symbol_name(&table, symbol, &mut name_bytes)?;
            let kind = match symbol.st_type() {
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_OBJECT => SymbolKind::Object,
                _ => SymbolKind::Other,
            };
            let (address, size) = (symbol.st_value(LittleEndian), symbol.st_size(LittleEndian));
            // Local symbols come first, so a global one of the same name wins.
            symbols.insert(name, Symbol { name, kind, address, size, global: !symbol.is_local(), section });
        }
        Ok(Symbols(symbols))
    }

    /// Counts what it reads in `total`, because symbols that all share one long name would take quadratic time.
    fn symbol_name(
        &self,
        table: &SymbolTable<'a, Elf>,
        symbol: &elf::Sym64<LittleEndian>,
        total: &mut u64,
    ) -> Result<&'a [u8]> {
        let name = table.symbol_name(LittleEndian, symbol).map_err(damaged_elf)?;
        *total += name.len() as u64;
        crate::base::limits::PAYLOAD_SHARING.check(*total / self.data.len() as u64).map_err(|error| error.at(0))?;
        Ok(name)
    }

    /// The bytes that a symbol covers.
    pub fn symbol_data(&self, symbol: &Symbol<'_>) -> Result<&'a [u8]> {
        self.bytes_at(symbol, symbol.size)
    }

    fn bytes_at(&self, symbol: &Symbol<'_>, size: u64) -> Result<&'a [u8]> {
        let section = self.sections.section(symbol.section).map_err(damaged_elf)?;
        let data = section.data(LittleEndian, self.data).map_err(damaged_elf)?;
        let base = if self.header.relocatable { 0 } else { section.sh_addr(LittleEndian) };
        bytes::slice(data, symbol.address.wrapping_sub(base), size, "a symbol's data")
            .map_err(|error: Error| error.at(section.sh_offset(LittleEndian)))
    }

    /// The descriptor that a kernel's `.symbol` names; `None` if that is not 64 bytes of this file.
    pub fn descriptor(&self, symbols: &Symbols<'_>, kernel: &Kernel<'_>) -> Option<Descriptor> {
        let symbol = symbols.get(kernel.symbol?)?;
        let bytes = self.bytes_at(symbol, Descriptor::SIZE as u64).ok()?;
        Some(Descriptor::new(
            bytes.try_into().ok()?,
            symbol.address,
            self.header.processor().and_then(|known| known.generation),
        ))
    }

    /// The names that a relocation needs and that this file does not define, sorted.
    ///
    /// For a linked object only dynamic relocations count, as for the loader.
    pub fn undefined_symbols(&self) -> Result<Vec<&'a [u8]>> {
        let table = self.symbol_table(if self.header.relocatable { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM })?;
        let mut undefined = Vec::new();
        let mut relocation_bytes = 0;
        for section in self.sections.iter() {
            let Some((relocations, link)) = section.rela(LittleEndian, self.data).map_err(damaged_elf)? else {
                continue;
            };
            relocation_bytes += section.sh_size(LittleEndian);
            if relocation_bytes > self.data.len() as u64 {
                return Err(
                    Error::damaged("a relocation section", "it overlaps another").at(section.sh_offset(LittleEndian))
                );
            }
            if link == table.section() {
                undefined.extend(relocations.iter().filter_map(|relocation| relocation.symbol(LittleEndian, false)));
            }
        }
        undefined.sort_unstable_by_key(|index: &SymbolIndex| index.0);
        undefined.dedup();
        let (mut names, mut name_bytes) = (Vec::new(), 0);
        for index in undefined {
            let symbol = table.symbol(index).map_err(damaged_elf)?;
            if symbol.is_undefined(LittleEndian) {
                names.push(self.symbol_name(&table, symbol, &mut name_bytes)?);
            }
        }
        names.sort_unstable();
        Ok(names)
    }
}
