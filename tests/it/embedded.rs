//! Device code among a host file's other data.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use gfxbin::{Cause, artifact::Container};
use object::BinaryFormat;

use crate::{
    binaries::{bundle_of, host_object, in_rodata, parse, patched, replaced, without_section_table},
    packages::ar_header,
    support::{Sandbox, fixture, snapshot},
};

fn offload_binaries() -> Vec<u8> {
    let library = parse(fixture("containers/libopenmp.so")).unwrap();
    let bundle = library.bundles.first().unwrap();
    library.data.slice(bundle.offset, bundle.size, "").unwrap().to_vec()
}

#[test]
fn every_container_is_found_once_with_its_own_extent_at_any_alignment() {
    let pieces = [
        (Container::CodeObject, fixture("objects/kernels-gfx90a.hsaco")),
        (Container::Bundle, fixture("bundles/plain.hipfb")),
        (Container::Bundle, fixture("bundles/zstd-v2.hipfb")),
        (Container::OffloadBinary, offload_binaries()),
        (Container::CodeObject, fixture("objects/unlinked-gfx1030.o")),
        (Container::CodeObject, fixture("objects/v2-gfx906.hsaco")),
    ];
    let mut data = Vec::new();
    for (_, piece) in &pieces {
        data.extend(b"odd".iter().chain(piece));
    }
    let coff = host_object(BinaryFormat::Coff, ".rdata", &[("", &data)]);
    let archive = [b"!<arch>\n", ar_header("k.obj/", coff.len()).as_bytes(), &coff].concat();
    let dll = fixture("hosts/sample.dll");
    for (place, file, others) in [
        ("ELF data", in_rodata(&[("", &data)]), 0),
        ("ELF code", host_object(BinaryFormat::Elf, ".text", &[("", &data)]), 0),
        ("archive member", archive, 0),
        ("COFF", coff, 0),
        ("after a PE file", [&dll[..], &data].concat(), parse(dll.clone()).unwrap().bundles.len()),
        ("IREE", [b"\x10\0\0\0\x08\0\0\0IREE", &*data].concat(), 0),
    ] {
        let artifact = parse(file).unwrap();
        assert_eq!(artifact.bundles.len(), others + pieces.len(), "{place}");
        for (bundle, (container, piece)) in artifact.bundles[others..].iter().zip(&pieces) {
            assert_eq!((bundle.container, bundle.embedded.is_some()), (*container, true), "{place}");
            assert!(*artifact.data.slice(bundle.offset, bundle.size, "").unwrap() == **piece, "{place}: {container}");
        }
    }
}

#[test]
fn magic_is_found_across_the_edges_of_the_pieces_that_are_searched() {
    let bundle = fixture("bundles/plain.hipfb");
    for before in [(4 << 20) - 64 - 23, (4 << 20) - 64 - 1, (4 << 20) - 64] {
        let artifact = parse(in_rodata(&[("", &vec![1; before]), ("", &bundle)])).unwrap();
        assert_eq!(artifact.bundles.len(), 1, "{before}");
    }
}

#[test]
fn every_command_works_on_embedded_code() {
    let object = fixture("objects/kernels-gfx90a.hsaco");
    let file = in_rodata(&[
        ("", b"text"),
        ("_ZN2my6kernelE", &object),
        ("", &[7; 99]),
        ("fatbin", &fixture("bundles/plain.hipfb")),
    ]);
    let sandbox = Sandbox::new().with("k.o", &file);
    snapshot!("list", format!("{}\n{}", sandbox.gfxbin("list k.o"), sandbox.gfxbin("list k.o --entries")));
    for command in [
        "kernels k.o",
        "inspect k.o",
        "validate k.o",
        "explain k.o --gpu gfx90a",
        "diff k.o k.o",
        "unbundle k.o -o out",
    ] {
        sandbox.gfxbin(command).exits(0);
    }
    assert!(sandbox.read("out/k.0.gfx90a.hsaco") == object);
    let sizes = sandbox.gfxbin("size k.o --format json").json();
    assert_eq!(sizes["stored"], file.len());
    assert_eq!(sizes["files"][0]["bundles"][0]["stored"], object.len());
}

#[test]
fn what_only_starts_as_device_code_is_nothing_and_hides_nothing() {
    let (object, plain, compressed) =
        (fixture("objects/kernels-gfx90a.hsaco"), fixture("bundles/plain.hipfb"), fixture("bundles/zstd-v3.hipfb"));
    let for_nvidia = bundle_of(&[("cuda-nvptx64-nvidia-cuda--sm_80", b".version 8.0")]);
    let binaries = offload_binaries();
    for near_miss in [
        &b"__CLANG_OFFLOAD_BUNDLE__\0\0\0\0\0\0\0\0"[..],
        b"CCOB\x01\0\x01\0 and text",
        b"\x10\xff\x10\xad\x01\0\0\0",
        &object[..64],
        &plain[..40],
        &compressed[..48],
        &binaries[..32],
        &for_nvidia,
    ] {
        let artifact =
            parse(in_rodata(&[("", &near_miss.repeat(2000)), ("", &[0xff; 20_000]), ("real", &object)])).unwrap();
        let symbols: Vec<_> =
            artifact.bundles.iter().map(|it| it.embedded.as_ref().unwrap().symbol.as_deref()).collect();
        assert_eq!(symbols, [Some("real")], "{}", near_miss.escape_ascii());
    }
}

#[test]
fn near_misses_that_share_one_long_table_are_refused_and_not_read_again_and_again() {
    let (count, rows) = (400_usize, 60_000_u16);
    let mut data = Vec::new();
    // ELF headers whose `e_shoff` and `e_shnum` all lead to one table, in which only the last section is out of bounds.
    for index in 0..count {
        let header =
            patched(fixture("objects/kernels-gfx90a.hsaco")[..64].to_vec(), 40, &(64 * (count - index)).to_le_bytes());
        data.extend(patched(header, 56, &[0, 64, rows, 1].map(u16::to_le_bytes).concat()));
    }
    let row = |kind: u8, size: u64| patched(patched(vec![0; 64], 4, &[kind]), 32, &size.to_le_bytes());
    data.extend([row(0, 0), row(3, 1).repeat(usize::from(rows) - 2), row(1, 1 << 40)].concat());
    assert!(matches!(parse(in_rodata(&[("", &data)])).unwrap_err().cause(), Cause::Limit { .. }));
}

#[test]
fn a_renamed_section_is_a_fat_binary_and_damage_in_it_is_an_error() {
    let renamed = replaced(fixture("sample/libsample.so"), b".hip_fatbin\0", b".my_kernels\0");
    let as_data = replaced(fixture("sample/libsample.so"), b".hip_fatbin\0", b".rodata.fat\0");
    let bundle = fixture("bundles/plain.hipfb");
    let with_no_wrappers = host_object(BinaryFormat::Elf, ".mine", &[("", &bundle), ("", &[0; 9]), ("", &bundle)]);
    for file in [renamed, as_data, with_no_wrappers] {
        let bundles = parse(file.clone()).unwrap().bundles;
        assert!(bundles.len() == 2 && bundles.iter().all(|bundle| bundle.embedded.is_none()));
        for bundle in bundles {
            let damaged = patched(file.clone(), usize::try_from(bundle.offset).unwrap() + 24, &[0xff; 8]);
            assert_eq!(parse(damaged).unwrap_err().place().bundle, Some(bundle.index));
        }
    }
}

#[test]
fn a_library_with_no_section_table_is_read_by_its_segments() {
    let stripped = without_section_table(fixture("sample/libsample.so"));
    let library = parse(stripped.clone()).unwrap();
    assert!(library.bundles.len() == 2 && library.bundles.iter().all(|bundle| bundle.embedded.is_none()));
    assert!(parse(stripped[..3000].to_vec()).unwrap_err().to_string().contains("a segment is cut short"));
}

#[test]
fn the_images_of_a_sycl_program_are_found_in_their_section() {
    let bundle = fixture("bundles/plain.hipfb");
    let file = host_object(
        BinaryFormat::Elf,
        "__CLANG_OFFLOAD_BUNDLE__sycl-amdgcn",
        &[("", &bundle), ("", b"names"), ("", &bundle)],
    );
    let containers: Vec<_> = parse(file).unwrap().bundles.iter().map(|bundle| bundle.container).collect();
    assert_eq!(containers, [Container::Bundle; 2]);
}

#[test]
fn a_host_tells_what_it_has_to_do_with_rocm() {
    let role = |text: &[u8]| {
        let role = parse(in_rodata(&[("", text)])).unwrap().hosts[0].role().unwrap();
        [role.is_runtime, role.uses_runtime, role.compiles]
    };
    assert_eq!(role(b"libamdhip64.so\0hipModuleLoadData\0"), [false, true, false]);
    assert_eq!(role(b"\t.amdhsa_kernel \0"), [false, false, true]);
    assert_eq!(role(b"amd64"), [false; 3]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_code_object_between_the_functions_of_a_library_is_found() {
    let source = r#"int before(int x) { return x + 1; }
        __asm__(".text\n.globl between\nbetween: .incbin \"k.hsaco\"\n.p2align 4");
        int after(int x) { return x + 2; }"#;
    let sandbox = Sandbox::new().with("k.c", source).with("k.hsaco", fixture("objects/kernels-gfx90a.hsaco"));
    sandbox.shell("cc -shared -fPIC -fasynchronous-unwind-tables k.c -o k.so").exits(0);
    let bundles = parse(sandbox.read("k.so")).unwrap().bundles;
    assert_eq!(bundles[0].section.as_deref(), Some(".text"));
    assert_eq!(bundles[0].embedded.as_ref().unwrap().symbol.as_deref(), Some("between"));
}
