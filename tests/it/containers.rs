//! Text bundles, bundle sections, OffloadBinaries, bitcode and SPIR-V, in every command.

use gfxbin::{bitcode::Module, bundle::Pieces, pack};
use serde_json::json;

use crate::{
    binaries::{bundle_of, parse, patched},
    support::{Sandbox, column, fixture, gfxbin, snapshot},
};

/// The labels of each bundle's device entries.
fn labels(bytes: impl Into<Vec<u8>>) -> gfxbin::Result<Vec<Vec<String>>> {
    let artifact = parse(bytes)?;
    Ok(artifact.bundles.iter().map(|bundle| bundle.device_entries().map(|entry| entry.label()).collect()).collect())
}

/// An OffloadBinary of version 2, with an OpenMP image for each `arch`; an empty one is flagged as absent.
fn offload_binary_2(images: &[(&str, &[u8])]) -> Vec<u8> {
    const TRIPLE: &str = "amdgcn-amd-amdhsa";
    let words = |words: &[usize]| words.iter().flat_map(|word| (*word as u64).to_le_bytes()).collect::<Vec<_>>();
    let (records_at, keys_at) = (32 + 40 * images.len(), 32 + 88 * images.len());
    let (mut entries, mut records, mut rest) = (Vec::new(), Vec::new(), format!("triple\0arch\0{TRIPLE}").into_bytes());
    for (arch, image) in images {
        let arch_at = keys_at + rest.len();
        let kinds = 1 | 1 << 16 | usize::from(image.is_empty()) << 32;
        entries.extend(words(&[kinds, records_at + records.len(), 2, arch_at + arch.len(), image.len()]));
        records.extend(words(&[keys_at, keys_at + 12, TRIPLE.len(), keys_at + 7, arch_at, arch.len()]));
        rest.extend([arch.as_bytes(), image].concat());
    }
    [b"\x10\xff\x10\xad\x02\0\0\0".into(), words(&[keys_at + rest.len(), 32, images.len()]), entries, records, rest]
        .concat()
}

#[test]
fn every_container_is_listed() {
    snapshot!("list", gfxbin("list containers --entries").exits(0));
}

#[test]
fn the_entries_of_one_source_file_are_one_bundle() {
    for (name, bundles) in [("rdc.o", 1), ("rdc-merged.o", 2), ("new-driver.o", 1), ("new-driver-merged.o", 2)] {
        assert_eq!(labels(fixture(&format!("containers/{name}"))).unwrap(), vec![["gfx1100", "gfx90a"]; bundles]);
    }
    assert_eq!(labels(fixture("containers/libopenmp.so")).unwrap(), [["gfx90a", "gfx1100"]]);
}

#[test]
fn merged_objects_keep_the_kernels_of_each() {
    for name in ["rdc-merged.o", "new-driver-merged.o"] {
        let kernels = gfxbin(&format!("kernels containers/{name} --target gfx90a --format json")).exits(0).json();
        assert_eq!(column(&kernels["kernels"], "/bundle"), [0, 0, 0, 1], "{name}");
    }
    snapshot!("kernels", gfxbin("kernels containers/rdc.o containers/vector.spv --target gfx90a,amdgcnspirv").exits(0));
}

#[test]
fn version_2_holds_several_images() {
    let (first, second) = (fixture("objects/kernels-gfx90a_xnack+.hsaco"), fixture("objects/kernels-gfx1100.hsaco"));
    let binary = offload_binary_2(&[("gfx90a:xnack+", &first), ("gfx942", b""), ("gfx1100", &second)]);
    assert_eq!(labels(binary.clone()).unwrap(), [["gfx90a:xnack+", "gfx1100"]]);
    let sandbox = Sandbox::new().with("images", binary);
    sandbox.gfxbin("unbundle images -o out").exits(0);
    assert_eq!(sandbox.read("out/images.gfx1100.hsaco"), second);
}

#[test]
fn a_nested_offload_binary_is_not_passed_as_checked() {
    let inner = offload_binary_2(&[("gfx90a", &fixture("objects/kernels-gfx90a.hsaco"))]);
    let sandbox = Sandbox::new().with("images", offload_binary_2(&[("gfx90a", &inner)]));
    assert!(sandbox.gfxbin("validate images").exits(0).stdout.contains("1 entry: a nested OffloadBinary"));
}

#[test]
fn a_damaged_offload_binary_is_an_error() {
    let sound = fixture("containers/new-driver.o");
    let last = memchr::memmem::rfind(&sound, gfxbin::offload_binary::MAGIC).unwrap();
    let error_with =
        |offset: usize, byte: u8| labels(patched(sound.clone(), last + offset, &[byte])).unwrap_err().to_string();
    assert!(error_with(10, 1).contains("the OffloadBinary is cut short"));
    assert!(error_with(4, 3).ends_with("version is 3; expected 1 or 2"));
    assert!(error_with(66, 1).contains("the image is cut short"));
}

#[test]
fn text_bundles_survive_compression_and_editors() {
    let text = String::from_utf8(fixture("containers/vector.hipi")).unwrap();
    let pieces = Pieces::of(text.as_bytes());
    let compressed =
        pack::with_compression(&pieces, Some(Default::default()), |stored, _| Ok(stored.to_vec())).unwrap();
    let edited = format!("\u{feff}{}", text.trim_start().replace('\n', "\r\n"));
    assert_eq!(labels(edited).unwrap(), [["gfx1100", "gfx90a"]]);
    let sandbox = Sandbox::new().with("plain", &text).with("packed", compressed);
    sandbox.gfxbin("unbundle plain packed -o out").exits(0);
    assert!(sandbox.read("out/plain.gfx90a.txt").ends_with(b"double);\n"));
    assert_eq!(sandbox.read("out/packed.gfx90a.txt"), sandbox.read("out/plain.gfx90a.txt"));
    assert!(labels(&text[..text.len() - 100]).unwrap_err().to_string().contains("has no END line"));
}

#[test]
fn a_bundle_inside_a_payload_is_only_a_payload() {
    let outer = bundle_of(&[("gfx942", &fixture("bundles/plain.hipfb"))]);
    assert_eq!(labels(outer).unwrap(), [["gfx942"]]);
}

#[test]
fn spirv_and_other_vendors_are_extracted() {
    let spirv = fixture("containers/vector.spv");
    let entries =
        [("hip-spirv64-amd-amdhsa--amdgcnspirv", &spirv[..]), ("openmp-nvptx64-nvidia-cuda--sm_70", b".version 7")];
    let sandbox = Sandbox::new().with("mixed", bundle_of(&entries));
    sandbox.gfxbin("unbundle mixed -o out").exits(0);
    assert_eq!(sandbox.names("out"), ["mixed.amdgcnspirv.spv", "mixed.sm_70.txt"]);
    assert_eq!(sandbox.read("out/mixed.amdgcnspirv.spv"), spirv);
}

#[test]
fn bitcode_says_what_it_needs() {
    snapshot!("bitcode", gfxbin("inspect containers/library.bc").exits(0));
    let inspection = gfxbin("inspect containers/rdc.o --target gfx90a --kernel saxpy --format json").exits(0).json();
    let module = &inspection["entries"][0]["bitcode"];
    assert_eq!((&module["code_object_version"], &module["kernels"]), (&json!(6), &json!(["_Z5saxpyfPKfPfi"])));
    assert_eq!(module["target_features"]["gfx90a-insts"], 3);
}

#[test]
fn bitcode_for_another_processor_is_found() {
    let bitcode = fixture("containers/vector-gfx90a.bc");
    let bundle = bundle_of(&[("gfx942", &bitcode), ("gfx90a", &fixture("containers/host.bc"))]);
    let sandbox =
        Sandbox::new().with("bundle", bundle).with("lib-gfx1100.bc", &bitcode).with("lib-gfx90a.bc", &bitcode);
    let findings = &sandbox.gfxbin("validate . --format json").exits(1).json()["findings"];
    assert_eq!(column(findings, "/rule"), ["target-mislabelled", "target-mislabelled", "misleading-name"]);
}

#[test]
fn a_library_with_a_member_for_each_target_has_no_gap() {
    let sandbox = Sandbox::new().with("rdc.o", fixture("containers/rdc.o"));
    sandbox.gfxbin("unbundle rdc.o -o .").exits(0);
    let (one, other) = (sandbox.read("rdc.gfx90a.bc"), sandbox.read("rdc.gfx1100.bc"));
    for (names, is_uneven) in [(["rt-gfx90a.bc", "rt-gfx1100.bc"], false), (["one.bc", "other.bc"], true)] {
        let archive = gfxbin::host::write_archive(&[(names[0], &one), (names[1], &other)]).unwrap();
        let sandbox = Sandbox::new().with("lib.a", archive.to_vec());
        assert_eq!(sandbox.gfxbin("list lib.a").exits(0).stdout.contains("gap"), is_uneven);
        assert_eq!(sandbox.gfxbin("validate lib.a").exits(0).stdout.contains("uneven-coverage"), is_uneven);
        sandbox.gfxbin("validate lib.a --require gfx90a,gfx1100").exits(is_uneven.into());
    }
}

#[test]
fn bitcode_for_any_processor_is_amd_code() {
    assert_eq!(gfxbin("kernels containers/portable.bc").exits(0).stdout, "No kernels.\n");
    snapshot!("portable", gfxbin("inspect containers/portable.bc").exits(0));
    assert!(gfxbin("explain containers/portable.bc --gpu gfx90a").exits(1).stdout.starts_with("Cannot tell"));
    gfxbin("validate containers/portable.bc").exits(0);
    assert!(gfxbin("validate containers/portable.bc --require gfx90a").exits(1).stdout.contains("cannot be checked"));
}

#[test]
fn damaged_bitcode_never_panics_and_cut_bitcode_fails() {
    let sound = fixture("containers/library.bc");
    for position in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[position] = !bytes[position];
        drop(Module::parse(&bytes).and_then(|module| module.code_object_version()));
        assert!(Module::parse(&sound[..position]).is_err() || position > sound.len() - 8, "{position}");
    }
}
