//! One entry's payload, parsed: the one way from an entry to its kernels.

use std::borrow::Cow;

use super::{Bundle, Content, Entry, Usage};
use crate::{
    Result,
    analysis::isa::Program,
    format::{
        bitcode::Module,
        bundle::compressed::HashCheck,
        code_object::{CodeObject, Descriptor, Kernel, Metadata, Symbols},
    },
    target::{Processor, TargetId},
};

/// What an entry holds.
pub enum EntryCode<'a> {
    /// A code object.
    Machine(Box<MachineCode<'a>>),
    /// LLVM bitcode, which names its kernels and has no figures.
    Bitcode(Box<Module<'a>>),
    /// Anything else.
    Other(Content),
}

/// A code object with its metadata and symbols, and where it lies.
pub struct MachineCode<'a> {
    /// The bundle that holds it.
    pub bundle: &'a Bundle,
    /// Its entry there.
    pub entry: &'a Entry,
    /// The file.
    pub object: CodeObject<'a>,
    /// Empty where `object.header().why_not_decoded()` says so.
    pub metadata: Metadata<'a>,
    /// Its defined symbols.
    pub symbols: Symbols<'a>,
}

/// One kernel of an entry.
pub struct EntryKernel<'a> {
    /// Its mangled name.
    pub name: Cow<'a, str>,
    /// `None` in bitcode.
    pub metadata: Option<&'a Kernel<'a>>,
    /// What it uses, as far as that is stated.
    pub usage: Usage,
}

impl<'a> EntryCode<'a> {
    /// Parses `payload`, and places any error in this entry of `bundle`.
    pub fn parse(bundle: &'a Bundle, entry: &'a Entry, payload: &'a [u8]) -> Result<Self> {
        let parse = || match Content::of(payload) {
            Content::CodeObject(header) => {
                let object = CodeObject::parse(payload)?;
                let is_decoded = header.why_not_decoded().is_none();
                let metadata = if is_decoded { object.metadata()? } else { Metadata::default() };
                Ok(Self::Machine(Box::new(MachineCode { bundle, entry, metadata, symbols: object.symbols()?, object })))
            }
            Content::Bitcode => Ok(Self::Bitcode(Box::new(Module::parse(payload)?))),
            other => Ok(Self::Other(other)),
        };
        parse().map_err(|error| bundle.locate_in_entry(entry, error))
    }

    /// Why its kernels cannot be listed, if they cannot.
    pub fn why_no_kernels(&self) -> Option<&'static str> {
        match self {
            Self::Machine(code) => code.object.header().why_not_decoded(),
            Self::Bitcode(_) => None,
            Self::Other(Content::SpirV) => Some("it is SPIR-V, which the runtime compiles; its kernels are not read"),
            Self::Other(Content::Text) => Some("it is text, not yet compiled or assembled"),
            Self::Other(_) => Some("it is not an AMD code object"),
        }
    }

    /// The kernels whose mangled names are `wanted`, in the order of the file.
    pub fn kernels(&self, wanted: impl Fn(&str) -> bool) -> Vec<EntryKernel<'_>> {
        let mut kernels = Vec::new();
        match self {
            Self::Machine(code) => {
                for kernel in code.metadata.kernels.iter().filter(|kernel| wanted(kernel.name)) {
                    kernels.push(EntryKernel {
                        name: kernel.name.into(),
                        metadata: Some(kernel),
                        usage: code.usage(kernel),
                    });
                }
            }
            Self::Bitcode(module) => {
                for symbol in module.kernels() {
                    let name = String::from_utf8_lossy(symbol.name);
                    if wanted(&name) {
                        kernels.push(EntryKernel { name, metadata: None, usage: Usage::default() });
                    }
                }
            }
            Self::Other(_) => {}
        }
        kernels
    }

    /// The mangled names of all its kernels.
    pub fn kernel_names(&self) -> Vec<String> {
        self.kernels(|_| true).into_iter().map(|kernel| kernel.name.into_owned()).collect()
    }
}

impl MachineCode<'_> {
    /// The processor that its ELF flags name, if that is a known one.
    pub fn processor(&self) -> Option<&'static Processor> {
        self.object.header().processor()
    }

    /// The descriptor of one of its kernels; `None` if the kernel's `.symbol` names none.
    pub fn descriptor(&self, kernel: &Kernel<'_>) -> Option<Descriptor> {
        self.object.descriptor(&self.symbols, kernel)
    }

    /// Its instructions.
    pub fn program(&self) -> Result<Program<'_>> {
        Program::new(&self.object, &self.symbols).map_err(|error| self.bundle.locate_in_entry(self.entry, error))
    }

    /// The figures of one of its kernels.
    pub fn usage(&self, kernel: &Kernel<'_>) -> Usage {
        Usage::of(self.processor(), kernel, self.descriptor(kernel).as_ref())
    }
}

impl Bundle {
    /// The mangled names of the kernels of its first AMD entry, by which a person knows the bundle. Empty if they cannot be read.
    pub fn kernel_names(&self) -> Vec<String> {
        let names = |entry: &Entry| {
            let payload = self.open(HashCheck::Skip)?.payload(entry)?;
            Ok::<_, crate::Error>(EntryCode::parse(self, entry, &payload)?.kernel_names())
        };
        let is_readable = |entry: &&Entry| entry.is_amd() && !entry.target.as_ref().is_some_and(TargetId::is_spirv);
        self.entries.iter().find(is_readable).and_then(|entry| names(entry).ok()).unwrap_or_default()
    }
}
