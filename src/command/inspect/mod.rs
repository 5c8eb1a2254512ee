//! The whole story of a code object and its kernels.

mod host;
mod module;
mod stream;

use std::{collections::hash_map, sync::Arc};

use foldhash::HashMap;
pub use host::{HostArgument, InspectedHost};
pub use module::InspectedModule;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
pub use stream::{HostOnlyKernel, Inspector, Rest};

use crate::{
    Artifact, Inputs, Result,
    base::{demangle, memo::ByName},
    format::code_object::{Advice, Descriptor, Kernel, SymbolKind},
    io::input::InputSummary,
    model::artifact::{Bundle, Content, Entry, EntryCode, KernelFilter, MachineCode, Selection, Usage},
    target::TargetId,
};

/// The answer of [`inspect`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    /// The chosen entries, in file order.
    pub entries: Vec<InspectedEntry>,
    /// The kernels that match the pattern, and that only the host has.
    pub host_only: Vec<HostOnlyKernel>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One entry of a bundle, or one bare file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedEntry {
    /// The file.
    pub path: String,
    /// The member of the static archive.
    pub member: Option<String>,
    /// The bundle's position in the file; null for bare code.
    pub bundle: Option<usize>,
    /// The entry's ID.
    pub id: String,
    /// The entry's target.
    pub target: Option<TargetId>,
    /// Where the payload starts in the file; null if it is compressed.
    pub offset: Option<u64>,
    /// The payload's size.
    pub size: u64,
    /// What the payload is.
    pub content: Option<&'static str>,
    /// Null unless the payload is a code object.
    pub code_object: Option<InspectedObject>,
    /// Null unless the payload is LLVM bitcode.
    pub bitcode: Option<InspectedModule>,
}

/// One code object.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedObject {
    /// The code object version; null for code that is not for the HSA runtime.
    pub version: Option<u32>,
    /// The runtime that it is for.
    pub os: &'static str,
    /// Whether it is an unlinked object.
    pub relocatable: bool,
    /// The ELF flags.
    pub flags: u32,
    /// The target that the flags name.
    pub target: TargetId,
    /// The version of the generic target; 0 for a specific processor.
    pub generic_version: u8,
    /// Why there are no kernels below, if the metadata is not decoded.
    pub not_decoded: Option<&'static str>,
    /// The sections that have bytes.
    pub sections: Vec<NamedSize>,
    /// The ELF notes.
    pub notes: Vec<InspectedNote>,
    /// The device variables, by mangled name.
    pub variables: Vec<NamedSize>,
    /// The names that it needs and does not define.
    pub undefined_symbols: Vec<String>,
    /// The chosen kernels.
    pub kernels: Vec<InspectedKernel>,
}

/// A section or a variable.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct NamedSize {
    /// Its name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
}

/// One ELF note.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedNote {
    /// Its owner.
    pub owner: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: u32,
    /// Its size in bytes.
    pub size: u64,
    /// What it holds, if it is a known one.
    pub description: Option<&'static str>,
    /// For a metadata note, every key but `amdhsa.kernels`.
    pub metadata: Option<Map<String, Value>>,
}

/// One kernel.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedKernel {
    /// The mangled name.
    pub name: String,
    /// The demangled signature.
    pub demangled: String,
    /// What it uses.
    #[serde(flatten)]
    pub usage: Usage,
    /// What would raise its occupancy; null if fewer registers or less LDS would not.
    pub advice: Option<Advice>,
    /// The size of its own instructions, without the functions that it calls.
    pub code_size: Option<u64>,
    /// Every metadata key but `.args`, as it is stored.
    pub metadata: Map<String, Value>,
    /// Every key of every argument, as it is stored.
    pub args: Arguments,
    /// What the host passes; null if no host code in the file was seen to register the kernel.
    pub host: Option<InspectedHost>,
    /// Null if `.symbol` names none.
    pub descriptor: Option<InspectedDescriptor>,
}

/// Kernels with the same list may share it.
pub type Arguments = Arc<[Map<String, Value>]>;

/// One kernel descriptor.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedDescriptor {
    /// Its address.
    pub address: u64,
    /// The address of the first instruction; null in an unlinked object.
    pub entry_address: Option<u64>,
    /// The vector registers that it grants.
    pub vgprs: Option<u64>,
    /// The scalar registers that it grants; null from gfx10 on.
    pub sgprs: Option<u64>,
    /// The register at which AGPRs start.
    pub accum_offset: Option<u64>,
    /// Every field that exists on this GPU generation.
    pub fields: Vec<InspectedField>,
    /// The set bits that belong to no such field, as (byte offset, mask).
    pub reserved_bits: Vec<(usize, u8)>,
}

/// One descriptor field.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedField {
    /// The register or word that holds it; empty for those that stand alone.
    pub word: &'static str,
    /// Its name.
    pub name: &'static str,
    /// Its value.
    pub value: i64,
    /// What the value stands for, if it is an enumeration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<&'static str>,
}

/// Decodes everything about the chosen entries. With a kernel pattern, entries that have no such kernel are left out.
pub fn inspect(inputs: impl Into<Inputs>, selection: &Selection) -> Inspection {
    let (mut inspector, mut entries) = (Inspector::new(inputs, selection), Vec::new());
    let keep = |entry| {
        entries.push(entry);
        Ok(())
    };
    // Keeping an entry cannot fail.
    _ = inspector.stream(|entry| entry, keep);
    Inspection { entries, host_only: inspector.rest.host_only, inputs: inspector.rest.inputs }
}

/// Each target of a bundle has the same names to demangle.
type Signatures = ByName<String>;

impl InspectedEntry {
    fn of(
        artifact: &Artifact,
        (bundle, entry): (&Bundle, &Entry),
        payload: &[u8],
        filter: &KernelFilter,
        signatures: &Signatures,
    ) -> Result<Self> {
        let locate = |error| bundle.locate_in_entry(entry, error);
        let (code_object, bitcode) = match EntryCode::parse(bundle, entry, payload)? {
            EntryCode::Machine(code) => (Some(InspectedObject::of(&code, filter, signatures).map_err(locate)?), None),
            EntryCode::Bitcode(module) => (None, Some(InspectedModule::of(&module, filter).map_err(locate)?)),
            EntryCode::Other(_) => (None, None),
        };
        Ok(Self {
            path: artifact.path.to_string(),
            member: bundle.member.clone(),
            bundle: bundle.number(),
            id: entry.id.to_string(),
            target: entry.target.clone(),
            offset: bundle.offset_of(entry),
            size: entry.size,
            content: Content::of(payload).name(),
            code_object,
            bitcode,
        })
    }

    /// The mangled names of its chosen kernels; `None` if it does not list them.
    fn kernel_names(&self) -> Option<Vec<String>> {
        match (&self.code_object, &self.bitcode) {
            (Some(object), _) if object.not_decoded.is_none() => {
                Some(object.kernels.iter().map(|kernel| kernel.name.clone()).collect())
            }
            (_, Some(module)) => Some(module.kernels.clone()),
            _ => None,
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl InspectedObject {
    fn of(code: &MachineCode<'_>, filter: &KernelFilter, signatures: &Signatures) -> Result<Self> {
        let (MachineCode { object, metadata, symbols, .. }, header) = (code, code.object.header());
        let notes = object.notes()?.into_iter().map(|note| {
            Ok(InspectedNote {
                owner: text(note.owner),
                kind: note.kind,
                size: note.data.len() as u64,
                description: note.description(),
                metadata: note.keys().map(|keys| keys.decode(&["amdhsa.kernels"])).transpose()?,
            })
        });
        let variables = symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Object && symbol.global && !symbol.name.ends_with(b".kd"));
        let mut variables: Vec<_> =
            variables.map(|symbol| NamedSize { name: text(symbol.name), size: symbol.size }).collect();
        variables.sort();
        let sections = object.sections()?.into_iter().filter(|section| !section.data.is_empty());
        let (mut kernels, mut lists) = (Vec::new(), HashMap::default());
        for kernel in metadata.kernels.iter().filter(|kernel| filter.keeps(kernel.name)) {
            let args = match lists.entry(Arc::as_ptr(&kernel.args)) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(
                    kernel.args.iter().map(|argument| argument.keys.decode(&[])).collect::<Result<Arguments>>()?,
                ),
            };
            let demangled = signatures.get(kernel.name, || demangle::signature(kernel.name).into_owned());
            kernels.push(InspectedKernel::of(code, kernel, demangled, Arc::clone(args))?);
        }
        Ok(Self {
            version: header.version(),
            os: header.os_name(),
            relocatable: header.relocatable,
            flags: header.flags,
            target: object.target(),
            generic_version: header.generic_version(),
            not_decoded: header.why_not_decoded(),
            sections: sections
                .map(|section| NamedSize { name: section.name.into(), size: section.data.len() as u64 })
                .collect(),
            notes: notes.collect::<Result<_>>()?,
            variables,
            undefined_symbols: object.undefined_symbols()?.into_iter().map(text).collect(),
            kernels,
        })
    }
}

impl InspectedKernel {
    fn of(code: &MachineCode<'_>, kernel: &Kernel<'_>, demangled: String, args: Arguments) -> Result<Self> {
        let descriptor = code.descriptor(kernel);
        Ok(Self {
            name: kernel.name.to_owned(),
            demangled,
            usage: Usage::of(code.processor(), kernel, descriptor.as_ref()),
            advice: code.processor().zip(descriptor).and_then(|(processor, it)| Advice::of(processor, kernel, &it)),
            code_size: code.symbols.entry_point(kernel).map(|function| function.size),
            metadata: kernel.keys.decode(&[".args"])?,
            args,
            host: None,
            descriptor: descriptor
                .map(|descriptor| InspectedDescriptor::of(&descriptor, code.object.header().relocatable)),
        })
    }
}

impl InspectedDescriptor {
    fn of(descriptor: &Descriptor, relocatable: bool) -> Self {
        let fields = descriptor.fields().map(|(field, value)| InspectedField {
            word: field.word(),
            name: field.name,
            // Only the entry offset has 64 bits, and it is signed.
            value: value.cast_signed(),
            meaning: field.describe(value),
        });
        Self {
            address: descriptor.address(),
            entry_address: (!relocatable).then(|| descriptor.entry_address()),
            vgprs: descriptor.vgprs(),
            sgprs: descriptor.sgprs(),
            accum_offset: descriptor.accum_offset(),
            fields: fields.collect(),
            reserved_bits: descriptor.reserved_bits().collect(),
        }
    }
}
