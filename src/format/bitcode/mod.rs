//! LLVM bitcode: what a module is built for, and what it defines and needs. Function bodies are never read.
//!
//! ```
//! let bytes = std::fs::read("testdata/containers/vector-gfx90a.bc")?;
//! let module = gfxbin::bitcode::Module::parse(&bytes)?;
//! assert_eq!(module.target().unwrap().to_string(), "gfx90a");
//! assert_eq!(module.kernels().count(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod flags;
mod stream;

use std::collections::BTreeMap;

pub use attributes::Requirements;
use llvm_bitcode::schema::{
    blocks::{BlockId, IdentificationCode, ModuleCode},
    values::{CallConv, Linkage},
};
use stream::{Block, BlockInfo, Item, Record, damaged, text};

use crate::{
    Error, Result,
    base::{
        bytes::{self, Reader},
        limits,
    },
    target::TargetId,
};

const MAGIC: &[u8; 4] = b"BC\xc0\xde";
/// Starts a header that gives the offset and size of the real stream.
const WRAPPER_MAGIC: &[u8; 4] = b"\xde\xc0\x17\x0b";
/// The address space of LDS. A declaration there is dynamic shared memory, which nothing defines.
const LOCAL_ADDRESS_SPACE: u64 = 3;

/// Whether `data` starts as bitcode does.
pub fn is_bitcode(data: &[u8]) -> bool {
    data.starts_with(MAGIC) || data.starts_with(WRAPPER_MAGIC)
}

/// The length of the bitcode file that starts `data`. More bytes may follow it.
pub fn length(data: &[u8]) -> Result<u64> {
    top_level_blocks(data, |_| ())
}

/// Calls `found` on each block, and returns where the last one ends.
fn top_level_blocks<'a>(data: &'a [u8], mut found: impl FnMut(Block<'a>)) -> Result<u64> {
    let mut stream = data;
    if data.starts_with(WRAPPER_MAGIC) {
        let mut header = Reader::new(data);
        let [_, _, offset, size] = [(); 4].map(|()| header.u32("the bitcode wrapper").map(u64::from));
        stream = bytes::slice(data, offset?, size?, "the wrapped bitcode")?;
    }
    let mut rest = stream.strip_prefix(MAGIC).ok_or_else(|| damaged("its magic is missing"))?;
    while let Some(block) = Block::first_in(rest).map_err(|error| error.at(bytes::offset_in(data, rest)))? {
        found(block);
        rest = bytes::tail(rest, bytes::offset_in(rest, block.body) + block.body.len() as u64);
    }
    Ok(bytes::offset_in(data, stream) + (stream.len() - rest.len()) as u64)
}

/// What a [`Symbol`] names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    /// A function that the host can launch.
    Kernel,
    /// Any other function, or an alias.
    Function,
    /// A variable.
    Variable,
    /// A variable in LDS.
    Shared,
}

/// One function or variable.
#[derive(Debug, Clone, Copy)]
pub struct Symbol<'a> {
    /// Its mangled name.
    pub name: &'a [u8],
    /// What it names.
    pub kind: SymbolKind,
    /// Whether the module holds its body or its value.
    pub defined: bool,
    linkage: Option<Linkage>,
}

impl Symbol<'_> {
    /// Whether LLVM itself gives the name its meaning.
    pub fn is_intrinsic(&self) -> bool {
        self.name.starts_with(b"llvm.")
    }

    /// Whether other modules can link to it.
    pub fn is_exported(&self) -> bool {
        let visible = |linkage: Linkage| !linkage.is_private() && linkage != Linkage::AvailableExternally;
        self.defined && !self.is_intrinsic() && self.linkage.is_some_and(visible)
    }

    /// Whether another module must define it.
    pub fn is_needed(&self) -> bool {
        let optional = self.kind == SymbolKind::Shared || self.linkage == Some(Linkage::ExternWeak);
        !self.defined && !self.is_intrinsic() && !optional
    }
}

/// The inner blocks of a module that are of use, not yet read.
#[derive(Debug, Clone, Default)]
struct Blocks<'a> {
    info: BlockInfo,
    attribute_lists: Option<Block<'a>>,
    attribute_groups: Option<Block<'a>>,
    constants: Option<Block<'a>>,
    metadata: Option<Block<'a>>,
}

/// One module.
#[derive(Debug, Clone, Default)]
pub struct Module<'a> {
    /// What wrote it, such as `LLVM22.1.8`.
    pub producer: String,
    /// Such as `amdgcn-amd-amdhsa`.
    pub triple: String,
    /// The names of the sections that its symbols ask for.
    pub sections: Vec<String>,
    /// Its functions and variables, in file order.
    pub symbols: Vec<Symbol<'a>>,
    /// What its functions were compiled for.
    pub requirements: Requirements,
    blocks: Blocks<'a>,
}

impl<'a> Module<'a> {
    /// Reads the bitcode file that starts `data`. Where a file has a second module, for split LTO, that is left out.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let (mut identification, mut body, mut names) = (None, None, None);
        top_level_blocks(data, |block| match block.id() {
            Some(BlockId::Identification) => identification = identification.or(Some(block)),
            Some(BlockId::Module) => body = body.or(Some(block)),
            Some(BlockId::Strtab) => names = names.or(Some(block)),
            _ => {}
        })?;
        let (mut module, mut string_table, none) = (Self::default(), &[][..], BlockInfo::default());
        if let Some(block) = identification {
            block.records(&none, |record| {
                if record.code() == Some(IdentificationCode::String) {
                    module.producer = text(&record.fields);
                }
            })?;
        }
        let body = body.ok_or_else(|| damaged("it has no module"))?;
        let Some(names) = names else { return module.without_names(body) };
        names.records(&none, |record| string_table = record.blob)?;
        module.read_body(body, string_table).map_err(|error| error.at(bytes::offset_in(data, body.body)))?;
        let name_bytes: u64 = module.symbols.iter().map(|symbol| symbol.name.len() as u64).sum();
        limits::PAYLOAD_SHARING.check(name_bytes / data.len() as u64)?;
        Ok(module)
    }

    /// Before LLVM 5 there was no string table. Such files still ship for other machines, and it is enough to know that.
    fn without_names(mut self, body: Block<'a>) -> Result<Self> {
        body.records(&BlockInfo::default(), |record| match record.code() {
            Some(ModuleCode::Triple) => self.triple = text(&record.fields),
            Some(ModuleCode::SectionName) => self.sections.push(text(&record.fields)),
            _ => {}
        })?;
        if self.triple.is_empty() || self.triple.contains("-amd") || self.triple.starts_with("amdgcn") {
            return Err(damaged("it has no string table: it is cut short, or older than LLVM 5"));
        }
        Ok(self)
    }

    fn read_body(&mut self, body: Block<'a>, string_table: &'a [u8]) -> Result<()> {
        let mut attribute_users = BTreeMap::new();
        body.each(&BlockInfo::default(), |item| match item {
            Item::Block(block) => self.blocks.note(block),
            Item::Record(record) => self.read_record(record, string_table, &mut attribute_users),
        })?;
        let Blocks { info, attribute_lists, attribute_groups, .. } = &self.blocks;
        self.requirements = Requirements::read(*attribute_lists, *attribute_groups, info, &attribute_users)?;
        Ok(())
    }

    fn read_record(
        &mut self,
        record: &Record<'_>,
        string_table: &'a [u8],
        attribute_users: &mut BTreeMap<u64, usize>,
    ) -> Result<()> {
        let mut add = |offset, size, kind, defined, linkage| {
            let name = bytes::slice(string_table, offset, size, "a name");
            let name = name.map_err(|_| damaged("a name lies outside the string table"))?;
            let linkage = u8::try_from(linkage).ok().and_then(|linkage: u8| linkage.try_into().ok());
            self.symbols.push(Symbol { name, kind, defined, linkage });
            Ok::<_, Error>(())
        };
        match (record.code(), record.fields.as_slice()) {
            (Some(ModuleCode::Triple), fields) => self.triple = text(fields),
            (Some(ModuleCode::SectionName), fields) => self.sections.push(text(fields)),
            (Some(ModuleCode::GlobalVar), &[offset, size, _, flags, value, linkage, ..]) => {
                let kind = if flags >> 2 == LOCAL_ADDRESS_SPACE { SymbolKind::Shared } else { SymbolKind::Variable };
                add(offset, size, kind, value != 0, linkage)?;
            }
            (Some(ModuleCode::Function), &[offset, size, _, convention, declared, linkage, attributes, ..]) => {
                let is_kernel = [CallConv::AmdGpuKernel as u64, CallConv::SpirKernel as u64].contains(&convention);
                let kind = if is_kernel { SymbolKind::Kernel } else { SymbolKind::Function };
                add(offset, size, kind, declared == 0, linkage)?;
                if declared == 0 {
                    *attribute_users.entry(attributes).or_default() += 1;
                }
            }
            (Some(ModuleCode::Alias | ModuleCode::Ifunc), &[offset, size, _, _, _, linkage, ..]) => {
                add(offset, size, SymbolKind::Function, true, linkage)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The target, if all the functions that name one agree. The device libraries name none.
    pub fn target(&self) -> Option<&TargetId> {
        let mut targets = self.requirements.targets.keys();
        // Library functions that are linked in may leave a feature open that the kernels set.
        let narrowest = targets.clone().max_by_key(|target| target.features().count())?;
        targets.all(|target| target.runs_on(narrowest)).then_some(narrowest)
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Kernel && symbol.defined)
    }
}

impl<'a> Blocks<'a> {
    fn note(&mut self, block: Block<'a>) -> Result<()> {
        let slot = match block.id() {
            Some(BlockId::ParamAttr) => &mut self.attribute_lists,
            Some(BlockId::ParamAttrGroup) => &mut self.attribute_groups,
            Some(BlockId::Constants) => &mut self.constants,
            Some(BlockId::Metadata) => &mut self.metadata,
            _ => return self.info.learn(&block),
        };
        slot.get_or_insert(block);
        Ok(())
    }
}
