//! What each fuzz target does with its bytes. Any error is fine; a panic, a hang or a runaway allocation is not.
//!
//! The property tests include this file, so that they exercise the same calls.

use std::{io, path::PathBuf};

use gfxbin::{
    Artifact, aks2,
    artifact::Selection,
    bitcode::Module,
    bundle::compressed::HashCheck,
    bundler,
    code_object::CodeObject,
    demangle, embed,
    hardware::Machine,
    input::Uri,
    isa::{Decoder, File, Graph, Listing, Program, Value},
    kernels::Usage,
    kpack,
    launch::{self, HostCode},
    prune,
    report::{Medium, Page, Report, SizeTables},
    target::{EntryId, Processor, TargetId},
    tensile, validate, words,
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

/// The search of data. What it finds lies inside the data, and no two finds overlap.
pub fn embedded(data: &[u8]) {
    // An IREE module is searched from its first byte to its last.
    let module = [b"\0\0\0\0\x08\0\0\0IREE", data].concat();
    containers(&module);
    let Ok(artifact) = Artifact::parse("input".into(), None, module.into()) else { return };
    let mut end = 0;
    for bundle in &artifact.bundles {
        assert!(bundle.offset >= end, "bytes were found twice");
        end = bundle.offset + bundle.size;
    }
    assert!(end <= artifact.data.len() as u64);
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

/// The decoder. The first byte picks a processor and a wave size.
pub fn decoder(data: &[u8]) {
    let Some((choice, code)) = data.split_first() else { return };
    let processor = Processor::all().iter().cycle().nth(usize::from(choice / 2)).expect("there are processors");
    let Some(decoder) = Decoder::new(processor.name, 32 << (choice % 2)) else { return };
    for rest in (0..code.len()).step_by(4).filter_map(|offset| code.get(offset..)) {
        let Some(instruction) = decoder.decode(rest) else { continue };
        assert!(decoder.has_opcode(rest) && rest.starts_with(instruction.bytes()));
        assert!(instruction.with_vgpr_banks(*choice).to_string().starts_with(instruction.mnemonic()));
        std::hint::black_box((instruction.operands().count(), instruction.branch_target(0), instruction.immediate()));
    }
}

/// Control flow, calls, loops and live registers.
pub fn control_flow(data: &[u8]) {
    let Ok(object) = CodeObject::parse(data) else { return };
    let (Ok(metadata), Ok(symbols)) = (object.metadata(), object.symbols()) else { return };
    let Ok(program) = Program::new(&object, &symbols) else { return };
    for code in metadata.kernels.iter().filter_map(|kernel| program.kernel(kernel).ok()) {
        drop((code.summary(), code.fingerprint(program.layout()), code.normal_lines(program.layout())));
        for function in &code.functions {
            let listing = Listing::new(function);
            let graph = Graph::new(function, &listing);
            assert_eq!(
                graph.blocks.iter().map(|block| block.lines.len()).sum::<usize>(),
                graph.live_vgprs(&listing).len()
            );
        }
        // The trace skims most instructions, and must find the registers that decoding them in full does.
        if !code.functions.iter().flat_map(|it| it.reachable()).any(|(_, it)| it.sets_vgpr_banks().is_some()) {
            for file in [File::Scalar, File::Vector, File::Accumulator] {
                let instructions = code.functions.iter().flat_map(|function| function.reachable());
                let ends = instructions.flat_map(|(_, it)| it.operands().collect::<Vec<_>>()).map(|operand| {
                    match operand.value {
                        Value::Registers(registers) if registers.file == file => registers.range().end,
                        _ => 0,
                    }
                });
                assert_eq!(ends.max().unwrap_or(0), code.highest(file));
            }
        }
    }
}

/// The LLVM bitstream and module reader.
pub fn bitcode(data: &[u8]) {
    drop((gfxbin::bitcode::length(data), Module::parse(data)));
}

/// Host images, the stub interpreter, mangled names and DWARF.
pub fn launch(data: &[u8]) {
    drop(launch::offload_tables(data));
    let Ok(Some(host)) = HostCode::parse(data) else { return };
    drop(host.signatures());
    drop(launch::debug::functions(data, &(0..0x3000).step_by(16).collect()));
}

/// Every reading command, from the file to the report.
pub fn commands(data: &[u8]) {
    let (_directory, paths) = &saved(data);
    let everything = &Selection::default();
    show(&gfxbin::list::list(paths));
    show(&gfxbin::kernels::kernels_with_code(paths, everything));
    let code = &mut gfxbin::disasm::disasm(paths, everything, gfxbin::disasm::Options { live: true });
    gfxbin::report::write_listing(code, Medium::Text { width: 80, color: true }, &mut io::sink())
        .expect("a sink takes anything");
    show(&gfxbin::inspect::inspect(paths, everything));
    let require = vec!["gfx90a".parse().expect("a target"), "gfx1102".parse().expect("a target")];
    let rocm = "6.1".parse().ok();
    show(&validate::validate(paths, &validate::Options { require, rocm, ..Default::default() }));
    show(&gfxbin::explain::explain(paths, &Machine::named(&["gfx90a", "gfx1103"]).expect("two GPUs"), None));
}

/// Packages and images of every format, and the files in which libraries keep their kernels.
pub fn packages(data: &[u8]) {
    drop((kpack::Marker::parse(data), kpack::items(data)));
    drop(["dat", "yaml", "dat.zlib"].map(|suffix| tensile::shards(&format!("index.{suffix}"), &data.to_vec().into())));
    // No mutation survives xz's checksum, so the stream is taken as if it were inflated.
    drop(aks2::Archive::parse(data).and_then(|archive| archive.images(archive.stream)));
    let (_directory, paths) = &saved(data);
    show(&gfxbin::list::list(paths));
}

/// What takes a file apart to its last byte, or writes it anew.
pub fn rewrite(data: &[u8]) {
    let (directory, paths @ [input]) = &saved(data);
    let output = directory.path().join("output");
    let sizes = gfxbin::size::size(paths);
    assert!(sizes.files.iter().all(|file| file.bytes.stored == data.len() as u64), "bytes were lost or counted twice");
    show(&SizeTables { sizes: &sizes, only: &[] });

    let choice = prune::Choice { keep: vec!["gfx90a".parse().expect("a target")], drop: vec![] };
    let options = prune::Options { choice, allow_empty: true, hash_check: HashCheck::Skip, ..Default::default() };
    if prune::prune(input, &options, &output).is_ok() {
        show(&gfxbin::diff::diff(input, &output, &Default::default()));
    }

    let bindings = embed::Input::from_argument(input).and_then(|input| embed::Bindings::of(&input.parts, "k"));
    drop(bindings.map(|bindings| (bindings.header(true), bindings.source("k.h"))));

    let targets = vec!["host-x86_64-unknown-linux-gnu".into(), "hip-amdgcn-amd-amdhsa--gfx90a".into()];
    let request = bundler::Request { file_type: "o".into(), targets, ..Default::default() };
    let (one, two) = (|path: &PathBuf| vec![path.clone()], |path: &PathBuf| vec![path.clone(); 2]);
    drop(bundler::Request { inputs: two(input), outputs: one(&output), ..request.clone() }.run(&mut drop));
    let outputs = vec![output, directory.path().join("device")];
    let request = bundler::Request { inputs: one(input), outputs, unbundle: true, ..request };
    drop((request.run(&mut drop), bundler::Request { file_type: "a".into(), ..request }.run(&mut drop)));
}

/// What people type, paste or save.
pub fn text(data: &[u8]) {
    let text = &*String::from_utf8_lossy(data);
    drop((validate::Options::from_toml(text), bundler::split_response_file(text)));
    let machine = Machine::from_rocminfo(text).or_else(|_| Machine::named(&["gfx90a"]));
    for line in text.lines().filter(|line| line.len() < 200).take(4) {
        drop(machine.as_ref().map(|machine| machine.clone().under(|_| Some(line.to_owned()))));
        drop((line.parse::<TargetId>(), EntryId::new(line).canonical().target(), Uri::parse(line)));
        drop((words::parse_size(line), demangle::parameters(line), tensile::Name::parse(line)));
    }
    // Suggesting a product is slow enough to starve the other parsers.
    if text.len() < 24 {
        gfxbin::gpus::gpus(&[text], text.parse().ok()).iter().for_each(show);
    }
}

fn saved(data: &[u8]) -> (tempfile::TempDir, [PathBuf; 1]) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let path = directory.path().join("input");
    std::fs::write(&path, data).expect("room for the input");
    (directory, [path])
}

fn show(report: &impl Report) {
    let mut text = Vec::new();
    report.describe(&mut Page::new(&mut text, Medium::Text { width: 80, color: false }, false)).expect("memory");
    assert!(!text.contains(&0x1b), "an escape reached the terminal");
    report.write_json(&mut io::sink()).expect("a report that JSON can hold");
}
