//! Would ld.so load the host file, and bind each wrapper to its own bundle?

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use object::{
    Endianness, Object, ObjectKind, ObjectSymbol, RelocationTarget, elf,
    read::elf::{ElfFile64, FileHeader, ProgramHeader},
};

use crate::{
    Artifact, Inputs, Location,
    base::words,
    check::{Examination, Fault, FileFaults, Rule},
    format::host::Needs,
    io::input::{Dependencies, Input},
    model::artifact::Kind,
};

/// The smallest page size of any host. What is out of step with it is refused everywhere.
const PAGE: u64 = 4096;
/// How the symbol of a bundle starts when the device code is linked apart, as with `-fgpu-rdc`.
const BUNDLE_SYMBOL: &str = "__hip_fatbin";

type Segment = elf::ProgramHeader64<Endianness>;

/// A bundle's symbol that other modules of a process can bind to.
pub(in crate::check) struct Export {
    symbol: String,
    /// Whether the file's own wrapper is bound by that name at load time, and so can end up at another file's bundle.
    is_bound_by_name: bool,
    own_name: String,
    needed: Vec<String>,
}

/// Checks a linked ELF file, and gives the bundles that it exports.
pub(in crate::check) fn check(artifact: &Artifact, faults: &mut Vec<Fault>) -> Vec<Export> {
    let is_linked =
        matches!(artifact.kind, Kind::Host(host) if matches!(host.kind, ObjectKind::Dynamic | ObjectKind::Executable));
    // What does not parse so is a Windows file, or has been reported when it was read.
    let Some(file) = ElfFile64::<Endianness>::parse(&*artifact.data).ok().filter(|_| is_linked) else {
        return Vec::new();
    };
    if let Some(flaw) = flaw_in_segments(&file) {
        faults.push(
            Fault::new(Rule::HostNotLoadable, "ld.so cannot load the file by its program headers").with_detail(flaw),
        );
    }
    let mut exports = Vec::new();
    for symbol in file.dynamic_symbols() {
        let Some(name) = symbol.name().ok().filter(|name| name.starts_with(BUNDLE_SYMBOL)) else { continue };
        if name.contains("wrapper") {
            continue;
        }
        if symbol.is_undefined() {
            let fault = Fault::new(Rule::HostNotLoadable, "the device code of an -fgpu-rdc object was never linked")
                .with_detail(format!("{name} is undefined"))
                .with_fix("Link with clang and -fgpu-rdc --hip-link, so that it makes the bundle.");
            faults.push(fault.with_symptom(
                "Loading fails with \"undefined symbol\", or the kernels are looked for in another library's bundle.",
            ));
            continue;
        }
        let mut relocations = file.dynamic_relocations().into_iter().flatten();
        let needs = Needs::of(&artifact.data).unwrap_or_default();
        exports.push(Export {
            symbol: name.to_owned(),
            is_bound_by_name: relocations.any(|(_, it)| it.target() == RelocationTarget::Symbol(symbol.index())),
            own_name: needs.soname.unwrap_or_else(|| artifact.path.name().to_owned()),
            needed: needs.names,
        });
    }
    exports
}

fn flaw_in_segments(file: &ElfFile64<'_, Endianness>) -> Option<String> {
    let endian = file.endian();
    let of_type = |kind| file.elf_program_headers().iter().filter(move |segment| segment.p_type(endian) == kind);
    let end = |segment: &Segment| segment.p_vaddr(endian).saturating_add(segment.p_memsz(endian));
    let loads: Vec<&Segment> = of_type(elf::PT_LOAD).collect();
    let (Some(first), Some(last)) = (loads.first(), loads.last()) else { return Some("there is no PT_LOAD".into()) };
    for load in &loads {
        let (address, (offset, size)) = (load.p_vaddr(endian), load.file_range(endian));
        if address.wrapping_sub(offset) % PAGE != 0 {
            return Some(format!(
                "the PT_LOAD at address {address:#x} has offset {offset:#x}, which is elsewhere in a page"
            ));
        }
        if size > 0 && offset.saturating_add(size) > file.data().len() as u64 {
            return Some(format!("the PT_LOAD at address {address:#x} takes bytes past the end of the file"));
        }
        // ld.so reserves from the first to the last, and maps the others into that.
        if address < first.p_vaddr(endian) || end(load) > end(last).saturating_add(PAGE - 1) / PAGE * PAGE {
            return Some(format!("the PT_LOAD at address {address:#x} is out of order"));
        }
    }
    let is_mapped = |address: u64| {
        loads.iter().any(|load| (load.p_vaddr(endian) / PAGE..end(load).div_ceil(PAGE)).contains(&(address / PAGE)))
    };
    for (kind, name) in [(elf::PT_PHDR, "PT_PHDR"), (elf::PT_DYNAMIC, "PT_DYNAMIC")] {
        if let Some(address) = of_type(kind).map(|segment| segment.p_vaddr(endian)).find(|address| !is_mapped(*address))
        {
            return Some(format!("{name} is at address {address:#x}, which no PT_LOAD maps"));
        }
    }
    let is_shared = file.elf_header().e_type(endian) == elf::ET_DYN;
    (is_shared && of_type(elf::PT_DYNAMIC).next().is_none()).then(|| "there is no PT_DYNAMIC".into())
}

/// Reports the libraries whose bundle's symbol is also exported by another module of the same program.
pub(in crate::check) fn check_exports(examination: &mut Examination, exports: &[(usize, Export)], inputs: &Inputs) {
    let mut by_symbol: BTreeMap<&str, Vec<Exporter<'_>>> = BTreeMap::new();
    for (position, export) in exports {
        if let Some(examined) = examination.libraries.get(*position) {
            let exporter = Exporter { position: *position, export, path: examined.library.path.clone() };
            by_symbol.entry(&export.symbol).or_default().push(exporter);
        }
    }
    by_symbol.retain(|_, exporters| exporters.len() > 1);
    if by_symbol.is_empty() {
        return;
    }
    let programs = programs(examination, inputs);
    for (symbol, exporters) in by_symbol {
        let mut winners: BTreeMap<usize, BTreeSet<&Location>> = BTreeMap::new();
        for (earlier, later) in loaded_together(&exporters, &programs) {
            if later.export.is_bound_by_name && earlier.position != later.position {
                winners.entry(later.position).or_default().insert(&earlier.path);
            }
        }
        for (position, winners) in winners {
            let Some(examined) = examination.libraries.get_mut(position) else { continue };
            let message = format!("{symbol} is also exported by {}, which is loaded first", words::join(winners));
            let fault = Fault::new(Rule::BundleInterposed, message);
            examined.files.push(FileFaults::one(examined.library.path.clone(), fault));
        }
    }
}

struct Exporter<'a> {
    /// Its place among the examined libraries.
    position: usize,
    export: &'a Export,
    path: Location,
}

/// Pairs of exporters that one process loads in this order. The first definition wins.
fn loaded_together<'a>(
    exporters: &'a [Exporter<'a>],
    programs: &[Vec<PathBuf>],
) -> Vec<(&'a Exporter<'a>, &'a Exporter<'a>)> {
    let mut by_name: BTreeMap<&str, Vec<&Exporter<'_>>> = BTreeMap::new();
    let mut by_file = BTreeMap::new();
    for exporter in exporters {
        by_name.entry(&exporter.export.own_name).or_default().push(exporter);
        by_file.extend(std::fs::canonicalize(&*exporter.path).map(|real| (real, exporter)));
    }
    let mut pairs = Vec::new();
    for exporter in exporters {
        for needed in exporter.export.needed.iter().filter_map(|name| by_name.get(name.as_str())) {
            pairs.extend(needed.iter().map(|later| (exporter, *later)));
        }
    }
    for modules in programs {
        let mut in_order = modules.iter().filter_map(|module| by_file.get(module));
        if let Some(first) = in_order.next() {
            pairs.extend(in_order.map(|later| (*first, *later)));
        }
    }
    pairs
}

/// For each host file on disk, the real paths of itself and of the libraries that it loads, in order.
fn programs(examination: &Examination, inputs: &Inputs) -> Vec<Vec<PathBuf>> {
    let with_code = examination.libraries.iter().map(|examined| &examined.library.path);
    let files = with_code.chain(examination.inputs.other_files.iter().map(|file| &file.path));
    let mut programs = Vec::new();
    for file in files.filter(|file| file.package().is_none()) {
        let mut modules = vec![PathBuf::from(file.as_str())];
        modules.extend(Dependencies::of(&inputs.with_items(vec![Input::Path(file.as_str().into())])).found);
        programs.push(modules.iter().filter_map(|module| module.canonicalize().ok()).collect());
    }
    programs
}
