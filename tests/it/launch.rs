//! The rules that compare host with device, on `testdata/src/launch/faults.hip`.

use std::mem::offset_of;

use gfxbin::launch::{self, HostCode, Pointee, WrapperKind};
use object::{
    LittleEndian,
    elf::{FileHeader64, PT_LOAD, ProgramHeader64},
    read::elf::{FileHeader, ProgramHeader},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::{Sandbox, fixture, gfxbin, snapshot};

const CLEAN: [&str; 6] =
    ["clean.so", "clean-debug.so", "clean-unoptimized.o", "clean-aarch64.so", "clean.dll", "clean.obj"];

fn rules(answer: &Value) -> Vec<&str> {
    answer["findings"].as_array().into_iter().flatten().filter_map(|finding| finding["rule"].as_str()).collect()
}

fn validate(name: &str, status: i32) -> Value {
    gfxbin(&format!("validate --format json launch/{name}")).exits(status).json()
}

fn validate_bytes(bytes: &[u8], status: i32) -> Value {
    Sandbox::new().with("lib.so", bytes).gfxbin("validate --format json lib.so").exits(status).json()
}

fn put(bytes: &mut [u8], offset: u64, value: &[u8]) {
    for (to, from) in bytes.iter_mut().skip(offset.try_into().expect("a small fixture")).zip(value) {
        *to = *from;
    }
}

#[test]
fn the_clean_twin_passes_on_every_host_with_every_stub_decoded() {
    for name in CLEAN {
        let answer = validate(name, 0);
        let counts = ["registered_kernels", "stubs_decoded", "registered_variables", "arguments"];
        assert_eq!(counts.map(|key| &answer["summary"][key]), [10, 10, 3, 14], "{name}");
        assert_eq!(answer["findings"], json!([]), "{name}");
    }
}

#[test]
fn each_planted_fault_is_explained() {
    for (name, status) in [
        ("kernel-mismatch.so", 1),
        ("kernel-missing.so", 0),
        ("arg-count.so", 1),
        ("arg-size.so", 1),
        ("arg-layout.o", 1),
        ("hidden-size.so", 1),
        ("wave-size.so", 1),
        ("variable-missing.so", 0),
        ("variable-size.so", 1),
    ] {
        snapshot!(name, gfxbin(&format!("validate launch/{name}")).exits(status));
    }
}

#[test]
fn faults_are_found_on_other_hosts_and_in_linked_relocatable_device_code() {
    assert_eq!(rules(&validate("arguments-aarch64.o", 1)), ["arg-count", "arg-size"]);
    assert_eq!(rules(&validate("arguments.dll", 1)), ["arg-count"]);
    assert_eq!(rules(&validate("rdc.so", 1)), ["arg-count"]);
}

#[test]
fn the_type_of_a_lambda_is_found_in_the_debug_information_of_the_host() {
    let answer = validate("capture.o", 1);
    assert_eq!(rules(&answer), ["arg-size"]);
    let inspected = gfxbin("inspect --format json --target gfx90a --kernel capture launch/capture.o").exits(0).json();
    let argument = &inspected["entries"][0]["code_object"]["kernels"][0]["host"]["arguments"][0];
    assert_eq!(argument["size"], json!({"min": 40, "max": 40}));
    assert!(argument["type_name"].is_string(), "only the host's definition names the type: {argument}");
}

#[test]
fn a_host_without_a_decoder_says_so_and_still_compares_its_targets() {
    snapshot!("powerpc64le", gfxbin("validate launch/clean-powerpc64le.so").exits(0));
    assert_eq!(rules(&validate("wave-size-powerpc64le.so", 1)), ["arg-size"]);
}

#[test]
fn a_separate_debug_file_counts_only_if_it_is_the_linked_one() {
    let (library, mut debug) = (fixture("launch/hidden-size.so"), fixture("launch/hidden-size.debug"));
    let status = |debug: &[u8]| {
        let sandbox = Sandbox::new().with("lib.so", &library).with(".debug/hidden-size.debug", debug);
        sandbox.gfxbin("validate lib.so").status
    };
    assert_eq!(status(&debug), 1);
    let id = debug.windows(8).position(|id| id == 0x0123_4567_89ab_cdef_u64.to_be_bytes()).unwrap();
    debug[id] ^= 1;
    assert_eq!(status(&debug), 0);
}

#[test]
fn debug_files_are_found_by_build_id_as_split_dwarf_and_as_pdb() {
    let mut unlinked = fixture("launch/hidden-size.so");
    let link = unlinked.windows(14).position(|name| name == b".gnu_debuglink").unwrap();
    unlinked[link + 1] = b'x';
    let (split, dll) = (fixture("launch/split.so"), fixture("launch/hidden-size.dll"));
    for (name, binary, place, debug) in [
        ("usr/lib/lib.so", &unlinked, "usr/lib/debug/.build-id/01/23456789abcdef.debug", "hidden-size.debug"),
        ("lib.so", &split, "split.dwo", "split.dwo"),
        ("lib.so", &split, "lib.so.dwp", "split.dwp"),
        ("lib.dll", &dll, "hidden-size.pdb", "hidden-size.pdb"),
    ] {
        let (alone, command) = (Sandbox::new().with(name, binary), format!("validate --format json {name}"));
        alone.gfxbin(&command).exits(0);
        let answer = alone.with(place, fixture(&format!("launch/{debug}"))).gfxbin(&command).exits(1).json();
        assert_eq!(
            answer["findings"][0]["message"],
            "args[0] of reduce (Tile) is 260 bytes on the host and 256 on the device"
        );
    }
}

#[test]
fn debug_files_that_cannot_be_used_are_named() {
    let (dll, pdb) = (fixture("launch/hidden-size.dll"), fixture("launch/hidden-size.pdb"));
    let mut rebuilt = dll.clone();
    let guid = rebuilt.windows(4).position(|magic| magic == b"RSDS").unwrap() + 4;
    rebuilt[guid] ^= 1;
    for (binary, debug, reason) in [
        (&rebuilt, &pdb[..], "the debug file lib.pdb is from another build"),
        (&dll, &pdb[..5000], "the PDB file"),
        (&fixture("launch/split.so"), &[], "some of its .dwo files were not found"),
    ] {
        let report = Sandbox::new().with("lib", binary).with("lib.pdb", debug).gfxbin("validate lib").exits(0).stdout;
        assert!(report.contains(reason), "{report}");
    }
}

#[test]
fn a_launch_shows_the_size_of_what_its_stub_never_touches() {
    let kinds = ["captured", "chosen", "constructed", "copied", "handed_down"];
    for name in ["sites.so", "sites-unoptimized.so", "sites-aarch64.so", "sites.dll"] {
        let answer = validate(name, 1);
        let errors = answer["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
        let blamed: String = errors.map(|finding| finding["kernels"].to_string()).collect();
        let is_blamed =
            |side: &str, kind: &str| blamed.contains(&format!("_ZN{}{side}{}{kind}", side.len(), kind.len()));
        for kind in kinds {
            assert!(is_blamed("host", kind) && is_blamed("device", kind), "{name}: {kind}: {blamed}");
        }
        assert!(is_blamed("host", "never_launched"), "{name}");
        assert!(!blamed.contains("_ZN5agree"), "{name}: {blamed}");
    }
    snapshot!("sites", gfxbin("validate launch/sites.dll").exits(1));
}

#[test]
fn the_neighbours_in_a_frame_bound_an_argument_and_those_that_had_its_place_do_not() {
    for name in [
        "frames.so",
        "frames-fixed.o",
        "frames-aarch64.so",
        "frames-unoptimized.so",
        "frames.dll",
        "frames-unoptimized.dll",
    ] {
        let answer = validate(name, 1);
        let findings = answer["findings"].as_array().unwrap();
        let blamed: String = findings.iter().map(|finding| finding["kernels"].to_string()).collect();
        for kind in ["chosen", "crowded", "looped", "sparse"] {
            for side in ["host", "device"] {
                // In unoptimized code, what lies past a wide gap may be another object.
                if (side, kind) == ("host", "sparse") && name.contains("unoptimized") {
                    continue;
                }
                let kernel = format!("_ZN{}{side}{}{kind}", side.len(), kind.len());
                assert!(blamed.contains(&kernel), "{name}: {kernel}: {blamed}");
            }
        }
        assert!(!blamed.contains("_ZN5agree"), "{name}: {blamed}");
    }
}

#[test]
fn one_byte_that_the_host_never_stores_is_found_in_the_dword_that_the_kernel_loads() {
    let answer = validate("frames-fixed.o", 1);
    let unset: Vec<_> = answer["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "arg-unset").collect();
    let [finding] = unset[..] else { panic!("{unset:?}") };
    let message = "args[1] of device::narrow (device::Flags) is 2 bytes on the device, and the host stores only 1";
    assert_eq!(finding["message"], message);
}

#[test]
fn types_are_read_though_clang_15_for_windows_writes_a_faulty_line_table() {
    let summary = &validate("frames-dwarf5.dll", 1)["summary"];
    assert!(!summary["unchecked"].to_string().contains("damaged"), "{summary}");
    let inspected = gfxbin("inspect --format json --kernel agree::jumped_to launch/frames-dwarf5.dll").exits(0).json();
    let entry = inspected["entries"].as_array().unwrap().last().unwrap();
    let tag = &entry["code_object"]["kernels"][0]["host"]["arguments"][0];
    assert_eq!((&tag["size"], &tag["evidence"]), (&json!({"min": 16, "max": 16}), &json!("debug-info")));
}

#[test]
fn a_bare_prologue_is_no_twin_and_an_empty_placeholder_is_only_warned_of() {
    let answer = validate("hollow.so", 0);
    assert_eq!(rules(&answer), ["kernel-missing"]);
    assert_eq!(answer["findings"][0]["kernels"], json!(["_Z6reduceILi64EEvPi"]));
}

#[test]
fn a_library_with_no_section_table_is_checked_all_the_same() {
    type Header = FileHeader64<LittleEndian>;
    let without_sections = |name: &str| {
        let mut bytes = fixture(&format!("launch/{name}"));
        put(&mut bytes, offset_of!(Header, e_shoff) as u64, &[0; 8]);
        put(&mut bytes, offset_of!(Header, e_shnum) as u64, &[0; 4]);
        bytes
    };
    for (name, status) in [("clean.so", 0), ("clean-aarch64.so", 0), ("arg-size.so", 1), ("sites.so", 1)] {
        let (whole, stripped) = (validate(name, status), validate_bytes(&without_sections(name), status));
        assert_eq!((rules(&stripped), &stripped["summary"]), (rules(&whole), &whole["summary"]), "{name}");
    }
}

#[test]
fn archive_members_are_checked_one_by_one() {
    let answer = gfxbin("validate --format json hosts/libmixed.a").exits(0).json();
    let linked = gfxbin("validate --format json hosts/libmixed.so").exits(0).json();
    assert_ne!(answer["summary"]["stubs_decoded"], 0);
    assert_eq!(answer["summary"]["stubs_decoded"], linked["summary"]["registered_kernels"]);
}

#[test]
fn wrappers_lead_to_the_bundles_on_any_architecture() {
    for name in ["libmixed.so", "libpowerpc64le.so", "libs390x.so", "sample.dll", "vector.o", "vector.obj"] {
        let artifact = gfxbin::Artifact::open(&crate::support::testdata(&format!("hosts/{name}"))).unwrap();
        let wrappers = launch::wrappers(&artifact.data).unwrap();
        let found: Vec<_> = wrappers.iter().map(|it| (it.kind, it.version, it.pointee_offset())).collect();
        let bundles: Vec<_> = artifact.bundles.iter().map(|it| (WrapperKind::Bundle, 1, Some(it.offset))).collect();
        assert_eq!(found, bundles, "{name}");
    }
}

#[test]
fn a_damaged_wrapper_is_an_error() {
    let clean = fixture("launch/clean.so");
    let wrapper = &launch::wrappers(&clean).unwrap()[0];
    let addend = wrapper.addend_offset.unwrap();
    for (offset, value, message) in [
        (addend, &(wrapper.pointer + 8).to_le_bytes()[..], "a wrapper points at no bundle"),
        (addend, &(1_u64 << 40).to_le_bytes(), "a wrapper points at no bundle"),
        (wrapper.offset, b"XXXX", "a wrapper's magic is 0x58585858; expected HIPF or HIPK"),
        (wrapper.offset + 4, &[2], "a wrapper's version is 2; expected 1"),
    ] {
        let mut bytes = clean.clone();
        put(&mut bytes, offset, value);
        let answer = validate_bytes(&bytes, 1);
        assert_eq!((rules(&answer), answer["findings"][0]["message"].as_str()), (vec!["bad-wrapper"], Some(message)));
    }
}

#[test]
fn program_headers_must_map_the_whole_bundle_where_the_wrapper_points() {
    type Segment = ProgramHeader64<LittleEndian>;
    const P_OFFSET: u64 = offset_of!(Segment, p_offset) as u64;
    const P_FILESZ: u64 = offset_of!(Segment, p_filesz) as u64;
    let clean = fixture("launch/clean.so");
    let Pointee::File { offset: bundle, .. } = launch::wrappers(&clean).unwrap()[0].pointee else { panic!() };
    let header = FileHeader64::<LittleEndian>::parse(&*clean).unwrap();
    let mut segments = header.program_headers(LittleEndian, &*clean).unwrap().iter().zip(0..);
    let holds_bundle = |(offset, size)| (offset..offset + size).contains(&bundle);
    let (segment, index) = segments
        .find(|(it, _)| it.p_type(LittleEndian) == PT_LOAD && holds_bundle(it.file_range(LittleEndian)))
        .unwrap();
    let (record, start) =
        (header.e_phoff(LittleEndian) + size_of::<Segment>() as u64 * index, segment.p_offset(LittleEndian));
    for (field, value) in [(P_FILESZ, bundle - start), (P_FILESZ, bundle - start + 100), (P_OFFSET, start + 4096)] {
        let mut bytes = clean.clone();
        put(&mut bytes, record + field, &value.to_le_bytes());
        assert_eq!(rules(&validate_bytes(&bytes, 1)), ["bundle-unmapped"]);
    }
}

#[test]
fn a_stub_that_cannot_be_followed_is_left_unchecked_and_not_blamed() {
    let mut bytes = fixture("launch/arg-count.so");
    // Every stub passes its array in r9: `lea r9, [rsp + n]` or `mov r9, rsp`. A breakpoint there stops the reader.
    for at in 0..bytes.len() {
        if let [0x4c, 0x8d, 0x4c, 0x24, ..] | [0x49, 0x89, 0xe1, ..] = bytes[at..] {
            bytes[at] = 0xcc;
        }
    }
    let answer = validate_bytes(&bytes, 0);
    assert_eq!([&answer["summary"]["registered_kernels"], &answer["summary"]["stubs_decoded"]], [10, 0]);
    assert_eq!(answer["summary"]["unchecked"][0]["what"], "launch stub");
}

#[test]
fn inspect_shows_host_and_device_side_by_side() {
    let section = |arguments: &str| {
        let page = gfxbin(&format!("inspect --target gfx90a launch/{arguments}")).exits(0).stdout;
        page.split("\n\n").filter(|block| block.starts_with("Host and device")).collect::<Vec<_>>().join("\n")
    };
    let pages = ["arg-count.so --kernel fill", "clean.so --kernel scale|reduce", "hidden-size.so --kernel reduce"];
    snapshot!("inspect", pages.map(section).join("\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_host_files_never_panic(
        name in prop::sample::select(&["rdc.so", "arg-layout.o", "clean-aarch64.so", "arguments-aarch64.o", "clean.dll", "clean.obj", "sites.so", "sites-aarch64.so", "sites.dll"][..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(0xff), any::<u8>()], 1..9_usize), 1..12),
    ) {
        let mut bytes = fixture(&format!("launch/{name}"));
        for (at, value, length) in edits {
            let at = at.index(bytes.len());
            for byte in bytes.iter_mut().skip(at).take(length) {
                *byte = value;
            }
        }
        if let Ok(Some(code)) = HostCode::parse(&bytes) {
            // Damage may hide a size, but must never leave a range that no size is in: that would blame any device.
            for argument in code.signatures().concat().iter().flat_map(|it| it.arguments.iter().flatten()) {
                prop_assert!(argument.size.contains(argument.size.min), "{:?}", argument);
            }
        }
        if let Ok(artifact) = gfxbin::Artifact::parse(name.into(), None, bytes.into()) {
            for module in artifact.host_sides().iter().flatten().flat_map(|side| &side.modules) {
                let start = usize::try_from(module.wrapper.offset).unwrap();
                let is_bundle = artifact.data.get(start..).is_some_and(|record| record.starts_with(b"FPIH"));
                prop_assert_eq!(is_bundle, module.wrapper.kind == WrapperKind::Bundle);
            }
        }
    }
}
