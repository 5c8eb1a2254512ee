//! Our choice of entry in plain bundles, compared with that of AMD's `amd_comgr_lookup_code_object`.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, CString, c_char, c_int},
};

use anyhow::{Result, ensure};
use gfxbin::{
    Artifact,
    bundle::plain,
    runtime::{EntryTable, Release, TABLE_WINDOW, Version},
    target::{EntryId, Gpu, Processor, TargetId},
};
use libloading::Library;

use crate::tool;

const PACKAGE: &str = "rocm-comgr=6.3.3";
const RELEASE: Version = Version(6, 3);
const PREFIX: &str = "amdgcn-amd-amdhsa--";
const DATA_KIND_FATBIN: c_int = 0x10;

pub fn compare() -> Result<()> {
    let library = tool::from_conda("comgr", PACKAGE, &[])?.join("lib/libamd_comgr.so.2");
    // SAFETY: comgr's initializers only set up LLVM.
    let comgr = Comgr(unsafe { Library::new(&library) }?);
    let known = comgr.processors()?;
    let (mut matched, mut unmatched, mut differences) = (0, 0, Vec::new());
    let mut exceptions: BTreeMap<&str, usize> = BTreeMap::new();
    for processor in Processor::all().iter().filter(|it| it.generation.is_some() && !it.name.ends_with("-generic")) {
        for ids in tables(processor) {
            let ids: Vec<EntryId> = ids.into_iter().map(EntryId::new).collect();
            let bundle = plain::layout(&ids.iter().map(|id| (id, &b"\0"[..])).collect::<Vec<_>>(), 8)?.to_vec();
            let artifact = Artifact::parse("bundle".into(), None, bundle.clone().into())?;
            let table = EntryTable::of(&artifact.bundles[0]);
            for gpu in Gpu::every_setting(&TargetId::new(processor.name)) {
                let ours = table.choose(&gpu, Release::of(Some(RELEASE))).ok().map(|pick| pick.entry.offset);
                // HIP passes only the start of the bundle.
                let theirs =
                    comgr.look_up(&bundle[..bundle.len().min(TABLE_WINDOW as usize)], &format!("{PREFIX}{gpu}"))?;
                if ours == theirs && ours.is_some() {
                    matched += 1;
                } else if ours == theirs {
                    unmatched += 1;
                } else if !known.contains(processor.name) {
                    *exceptions.entry(processor.name).or_default() += 1;
                } else {
                    let table = gfxbin::words::join_some(&ids, 3);
                    differences.push(format!("{gpu} in [{table}]: we take {ours:?}, comgr takes {theirs:?}"));
                }
            }
        }
    }
    println!("comgr agrees on {matched} lookups that find an entry, and {unmatched} that find none");
    for (processor, count) in exceptions {
        println!(
            "exception: {count} lookups for {processor}, which is newer than this comgr and matches only as an equal string"
        );
    }
    ensure!(matched > 0 && unmatched > 0, "nothing was compared");
    ensure!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences[..differences.len().min(40)].join("\n")
    );
    Ok(())
}

/// The entry IDs of the bundles to try on `processor`.
fn tables(processor: &Processor) -> Vec<Vec<String>> {
    let name = processor.name;
    let standard = |target: &str| format!("hipv4-{PREFIX}{target}");
    // Features that the processor lacks are tried too.
    let settings = |feature| ["".to_owned(), format!(":{feature}+"), format!(":{feature}-")];
    let mut variants = Vec::new();
    for sramecc in settings("sramecc") {
        for xnack in settings("xnack") {
            variants.push(standard(&format!("{name}{sramecc}{xnack}")));
        }
    }

    let mut tables = Vec::new();
    for first in &variants {
        tables.push(vec![first.clone()]);
        for second in &variants {
            tables.push(vec![first.clone(), second.clone()]);
        }
    }
    for other in Processor::all() {
        tables.push(vec![standard(other.name)]);
    }
    let spellings = [
        format!("hip-{PREFIX}{name}"),
        format!("hcc-{PREFIX}{name}"),
        format!("hip-amdgcn-amd-amdhsa-{name}"),
        format!("hipv4-amdgcn-amd-amdhsa-unknown-{name}"),
        standard(&format!("{name}:xnack-:sramecc+")),
    ];
    tables.extend(spellings.into_iter().map(|id| vec![id]));
    // Around 72 entries, the table outgrows what HIP passes to comgr.
    let fillers = |count| (0..count).map(|number| standard(&format!("gfx{}", 2000 + number)));
    for count in [60, 70, 71, 72, 73, 74, 90] {
        tables.push(fillers(count).chain([standard(name)]).collect());
        tables.push([standard(name)].into_iter().chain(fillers(count)).collect());
    }
    for table in &mut tables {
        table.insert(0, EntryId::FAT_BINARY_HOST.to_owned());
    }
    tables
}

struct Comgr(Library);

/// `amd_comgr_code_object_info_t`.
#[repr(C)]
struct Query {
    isa: *const c_char,
    size: usize,
    offset: u64,
}

/// Calls a function of `amd_comgr.h`, given each argument's C type, and gives whether it succeeded.
macro_rules! call {
    ($comgr:expr, $name:literal, $($value:expr => $kind:ty),*) => {
        $comgr.0.get::<unsafe extern "C" fn($($kind),*) -> c_int>($name)?($($value),*) == 0
    };
}

impl Comgr {
    fn processors(&self) -> Result<BTreeSet<String>> {
        let (mut count, mut name, mut names) = (0, std::ptr::null(), BTreeSet::new());
        // SAFETY: the types are the header's, and comgr's names are static C strings.
        unsafe {
            ensure!(call!(self, "amd_comgr_get_isa_count", &mut count => *mut usize));
            for index in 0..count {
                ensure!(call!(self, "amd_comgr_get_isa_name", index => usize, &mut name => *mut *const c_char));
                names.insert(CStr::from_ptr(name).to_str()?.trim_start_matches(PREFIX).to_owned());
            }
        }
        Ok(names)
    }

    /// The offset of the payload that comgr picks for the GPU named `isa`.
    fn look_up(&self, bundle: &[u8], isa: &str) -> Result<Option<u64>> {
        let isa = CString::new(isa)?;
        let (mut data, mut query) = (0, Query { isa: isa.as_ptr(), size: 0, offset: 0 });
        // SAFETY: the types are the header's, and every pointer outlives its call.
        unsafe {
            ensure!(call!(self, "amd_comgr_create_data", DATA_KIND_FATBIN => c_int, &mut data => *mut u64));
            ensure!(
                call!(self, "amd_comgr_set_data", data => u64, bundle.len() => usize, bundle.as_ptr() => *const u8)
            );
            let succeeded =
                call!(self, "amd_comgr_lookup_code_object", data => u64, &mut query => *mut Query, 1 => usize);
            ensure!(call!(self, "amd_comgr_release_data", data => u64));
            Ok((succeeded && query.size > 0).then_some(query.offset))
        }
    }
}
