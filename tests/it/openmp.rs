//! The host's offload entries against each OpenMP image.

use gfxbin::launch::offload_tables;

use crate::{
    binaries::patched,
    support::{Sandbox, fixture, gfxbin, snapshot},
};

#[test]
fn both_layouts_of_entries_are_read() {
    for name in ["libopenmp.so", "openmp-19-v4"] {
        let bytes = fixture(&format!("containers/{name}"));
        let [table] = &offload_tables(&bytes).unwrap()[..] else { panic!("{name} has one table") };
        let mut variables: Vec<_> = table.variables.iter().map(|it| (it.name, it.size.unwrap())).collect();
        variables.sort_unstable();
        assert_eq!(variables, [("large_decl_tgt_ref_ptr", 8), ("table", 32), ("weight", 8)], "{name}");
        assert_eq!(table.kernels.len(), 2, "{name}");
        let is_elf = |offset: &&u64| bytes[usize::try_from(**offset).unwrap()..].starts_with(b"\x7fELF");
        assert_eq!(table.images.iter().filter(is_elf).count(), 2, "{name}");
    }
}

#[test]
fn a_sound_library_passes() {
    snapshot!("clean", gfxbin("validate containers/libopenmp.so").exits(0));
}

#[test]
fn a_variable_of_another_size_is_an_error() {
    snapshot!("size", gfxbin("validate containers/libopenmp-mismatch.so containers/openmp-19-v4").exits(1));
}

#[test]
fn what_an_image_lacks_is_named() {
    let findings = &gfxbin("validate containers/libopenmp-missing.so --format json").exits(0).json()["findings"];
    let [kernel, variable] = &findings.as_array().unwrap()[..] else { panic!("{findings}") };
    assert_eq!([&kernel["rule"], &variable["rule"]], ["kernel-missing", "variable-missing"]);
    assert!([kernel, variable].iter().all(|finding| finding["targets"] == serde_json::json!(["gfx1100"])));
    assert!(kernel["kernels"][0].as_str().unwrap().contains("_clear_l"));
    assert!(variable["message"].as_str().unwrap().contains("weight"));
}

#[test]
fn a_damaged_entry_is_an_error() {
    let sound = fixture("containers/openmp-19-v4");
    let sections = gfxbin::host::HostFile::parse(&sound).unwrap().sections;
    let entries = sections.iter().find(|section| section.name == "omp_offloading_entries").unwrap();
    let table = usize::try_from(entries.offset).unwrap();
    let run = Sandbox::new().with("program", patched(sound, table + 8, &[0xee; 8])).gfxbin("validate program").exits(2);
    assert!(run.stderr.contains("the offload entry at address"), "{run}");
}
