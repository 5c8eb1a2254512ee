//! What each fuzz target does with its bytes. Any error is fine; a panic, a hang or a runaway allocation is not.
//!
//! The property tests include this file, so that they exercise the same calls.

use std::io;

use gfxbin::{
    Artifact,
    artifact::Selection,
    bitcode::Module,
    bundle::compressed::HashCheck,
    code_object::CodeObject,
    demangle,
    kernels::Usage,
    launch::{self, HostCode},
    report::{Medium, Page, Report},
};

/// Bundles of every kind, OffloadBinaries, and the host files and archives around them.
pub fn containers(data: &[u8]) {
    let Ok(artifact) = Artifact::parse("input".into(), None, data.to_vec().into()) else { return };
    gfxbin::list::ListedFile::of(&artifact);
    for bundle in &artifact.bundles {
        let Ok(contents) = bundle.open(HashCheck::Skip) else { continue };
        for entry in &bundle.entries {
            let payload = contents.payload(entry).expect("a listed entry lies inside its bundle");
            assert_eq!(payload.len() as u64, entry.size);
            assert_eq!(entry.id.canonical().kind(), entry.id.kind());
        }
    }
}

/// ELF notes, MessagePack, symbols and descriptors.
pub fn code_object(data: &[u8]) {
    let Ok(object) = CodeObject::parse(data) else { return };
    drop((object.target(), object.sections(), object.undefined_symbols()));
    let (Ok(metadata), Ok(symbols)) = (object.metadata(), object.symbols()) else { return };
    for kernel in &metadata.kernels {
        let descriptor = object.descriptor(&symbols, kernel);
        Usage::of(object.header().processor(), kernel, descriptor.as_ref());
        drop((kernel.keys.decode(&[]), demangle::template(kernel.name)));
    }
}

/// The LLVM bitstream and module reader.
pub fn bitcode(data: &[u8]) {
    drop((gfxbin::bitcode::length(data), Module::parse(data)));
}

/// Host images, the stub interpreter, mangled names and DWARF.
pub fn launch(data: &[u8]) {
    let Ok(Some(host)) = HostCode::parse(data) else { return };
    assert_eq!(host.signatures().len(), host.wrappers().len());
    drop(launch::debug::functions(data, &(0..0x3000).step_by(16).collect()));
}

/// Every reading command, from the file to the report.
pub fn commands(data: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, data).expect("room for the input");
    let paths = &[file.path().to_owned()];
    let everything = &Selection::default();
    show(&gfxbin::list::list(paths));
    show(&gfxbin::kernels::kernels(paths, everything));
    show(&gfxbin::inspect::inspect(paths, everything));
    show(&gfxbin::validate::validate(paths, &Default::default()));
}

fn show(report: &impl Report) {
    let mut text = Vec::new();
    report.describe(&mut Page::new(&mut text, Medium::Text { width: 80, color: false }, false)).expect("memory");
    assert!(!text.contains(&0x1b), "an escape reached the terminal");
    report.write_json(&mut io::sink()).expect("a report that JSON can hold");
}
