//! Building code objects, bundles and host files for tests, sound or not, and taking them apart.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use gfxbin::{
    Artifact,
    bundle::{compressed::HashCheck, plain},
    code_object::CodeObject,
    target::{EntryId, Processor},
};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
    write::{Object, Symbol, SymbolSection},
};

use crate::support::{Sandbox, fixture};

/// Where an ELF header has the byte of `e_flags` that names the processor. The next holds the features.
pub const MACHINE_OFFSET: usize = 48;

/// `bytes` with every `from` replaced by `to`, which has the same length.
pub fn replaced(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let places: Vec<usize> = memchr::memmem::find_iter(&bytes, from).collect();
    assert!(!places.is_empty(), "{} is not there", from.escape_ascii());
    for start in places {
        bytes.splice(start..start + from.len(), to.iter().copied());
    }
    bytes
}

/// `bytes` with `patch` written at `offset`.
pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes.splice(offset..offset + patch.len(), patch.iter().copied());
    bytes
}

/// Where `part`, which is a slice of `whole`, starts in it.
pub fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// `text` as Windows PowerShell saves it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The same few kernels, as compiled for `target`.
pub fn compiled_for(target: &str) -> Vec<u8> {
    fixture(&format!("objects/kernels-{}.hsaco", target.replace(':', "_")))
}

/// The kernels for gfx1100, made out to be for another processor of four digits.
pub fn relabelled_for(processor: &str) -> Vec<u8> {
    let original = compiled_for("gfx1100");
    let mut bytes = original.clone();
    if processor < "gfx1100" {
        // `s_sleep 0` and `s_endpgm` start each kernel, since the rest is not this processor's code.
        let object = CodeObject::parse(&original).unwrap();
        let symbols = object.symbols().unwrap();
        for kernel in &object.metadata().unwrap().kernels {
            let code = object.symbol_data(symbols.entry_point(kernel).unwrap()).unwrap();
            bytes = patched(bytes, offset_in(&original, code), &[0, 0, 0x8e, 0xbf, 0, 0, 0x81, 0xbf]);
        }
    }
    let machine = Processor::named(processor).unwrap().machine;
    patched(replaced(bytes, b"gfx1100", processor.as_bytes()), MACHINE_OFFSET, &[machine])
}

/// A plain bundle of any IDs and payloads, with no checks. An ID that starts with `gfx` gets the usual kind and triple.
pub fn bundle_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut named = Vec::new();
    for (id, payload) in entries {
        let prefix = if id.starts_with("gfx") { "hipv4-amdgcn-amd-amdhsa--" } else { "" };
        named.push((EntryId::new(format!("{prefix}{id}")), *payload));
    }
    let parts: Vec<_> = named.iter().map(|(id, payload)| (id, *payload)).collect();
    plain::layout(&parts, 8).unwrap().to_vec()
}

/// A plain bundle with the `code` for each of `targets`.
pub fn bundle_for(targets: &[&str], code: fn(&str) -> Vec<u8>) -> Vec<u8> {
    let objects: Vec<Vec<u8>> = targets.iter().map(|target| code(target)).collect();
    let entries: Vec<_> = targets.iter().zip(&objects).map(|(target, object)| (*target, object.as_slice())).collect();
    bundle_of(&entries)
}

/// The sample library, with gfx942 gone from its second bundle.
pub fn uneven_library() -> Vec<u8> {
    let library = fixture("sample/libsample.so");
    let entry = memchr::memmem::rfind(&library, b"hipv4-amdgcn-amd-amdhsa--gfx942").unwrap();
    patched(library, entry, b"host-x86_64-unknown-linux-gnu--")
}

/// A lazy Tensile directory, `library`, for gfx1100, and for gfx90a with XNACK off.
pub fn tensile_directory() -> Sandbox {
    let mut sandbox = Sandbox::new();
    for (processor, target, suffix) in [("gfx1100", "gfx1100", ""), ("gfx90a", "gfx90a:xnack-", "-xnack-")] {
        let shard = format!("TensileLibrary_SS_{processor}");
        // MessagePack for {"value": shard}.
        let index = [&b"\x81\xa5value\xd9"[..], &[u8::try_from(shard.len()).unwrap()], shard.as_bytes()].concat();
        sandbox = sandbox
            .with(&format!("library/TensileLibrary_lazy_{processor}.dat"), index)
            .with(&format!("library/{shard}.dat"), b"\x80")
            .with(&format!("library/{shard}.co"), compiled_for(processor))
            .with(&format!("library/Kernels.so-000-{processor}{suffix}.hsaco"), compiled_for(target));
    }
    sandbox
}

/// An object file with one section, which holds each piece under its symbol, if it has one.
pub fn host_object(format: BinaryFormat, section: &str, pieces: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = Object::new(format, Architecture::X86_64, Endianness::Little);
    let id = file.add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData);
    for (name, data) in pieces {
        let value = file.append_section_data(id, data, 1);
        if !name.is_empty() {
            let (kind, scope, section) = (SymbolKind::Data, SymbolScope::Linkage, SymbolSection::Section(id));
            let (name, size) = (name.as_bytes().into(), data.len() as u64);
            file.add_symbol(Symbol { name, value, size, kind, scope, weak: false, section, flags: SymbolFlags::None });
        }
    }
    file.write().unwrap()
}

pub fn in_rodata(pieces: &[(&str, &[u8])]) -> Vec<u8> {
    host_object(BinaryFormat::Elf, ".rodata", pieces)
}

pub fn parse(bytes: impl Into<Vec<u8>>) -> gfxbin::Result<Artifact> {
    Artifact::parse("input".into(), None, bytes.into().into())
}

/// Each device entry of the file `name`: the position of its bundle, its label and its payload.
pub fn payloads(sandbox: &Sandbox, name: &str) -> Vec<(usize, String, Vec<u8>)> {
    let mut entries = Vec::new();
    for bundle in &Artifact::open(&sandbox.path(name)).unwrap().bundles {
        let contents = bundle.open(HashCheck::Verify).unwrap();
        for entry in bundle.device_entries() {
            entries.push((bundle.index, entry.label(), contents.payload(entry).unwrap().to_vec()));
        }
    }
    entries
}

/// An ELF file with `e_shoff`, `e_shnum` and `e_shstrndx` cleared, as `sstrip` leaves it.
pub fn without_section_table(file: Vec<u8>) -> Vec<u8> {
    patched(patched(file, 40, &[0; 8]), 60, &[0; 4])
}
