//! The rules about containers and code objects: each planted fault gives its finding, and its clean twin gives none.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use gfxbin::code_object::CodeObject;

use crate::{
    binaries::{MACHINE_OFFSET, bundle_of, offset_in, patched, replaced},
    support::{Sandbox, fixture, gfxbin, snapshot, texts},
};

fn assembly(name: &str) -> Vec<u8> {
    fixture(&format!("assembly/{name}.hsaco"))
}

/// The rules that fire on `bytes`, and the exit status.
fn rules_and_status(bytes: &[u8]) -> (Vec<String>, i32) {
    let run = Sandbox::new().with("input", bytes).gfxbin("validate input --notes --format json");
    let mut rules = texts(&run.json()["findings"], "/rule");
    rules.dedup();
    (rules, run.status)
}

/// The clean kernel with its descriptor changed, in ways that an assembler would refuse.
fn with_descriptor(offset: usize, patch: &[u8]) -> Vec<u8> {
    let clean = assembly("clean");
    let object = CodeObject::parse(&clean).unwrap();
    let descriptor = object.symbol_data(object.symbols().unwrap().get("fill.kd").unwrap()).unwrap();
    patched(clean.clone(), offset_in(&clean, descriptor) + offset, patch)
}

#[test]
fn sound_files_give_no_finding() {
    let run = gfxbin("validate --notes --format json assembly/clean.hsaco objects bundles").exits(0);
    assert_eq!(run.json()["findings"], serde_json::json!([]));
}

#[test]
fn each_assembled_fault_gives_its_rule() {
    for (name, rule, status) in [
        ("zero-group-size", "bad-metadata", 1),
        ("overlap", "kernarg-layout", 1),
        ("past-segment", "kernarg-layout", 1),
        ("listed-twice", "duplicate-kernel", 1),
        ("no-descriptor", "descriptor-missing", 1),
        ("misaligned-entry", "bad-entry-point", 1),
        ("wave-size", "descriptor-mismatch", 1),
        ("few-vgprs", "descriptor-mismatch", 1),
        ("few-sgprs", "descriptor-mismatch", 1),
        ("lds-differs", "imprecise-metadata", 0),
        ("generous-sgprs", "sgpr-count", 0),
        ("too-much-lds", "resource-limit", 1),
        ("agprs", "unsupported-feature", 1),
        ("other-target", "target-mislabelled", 1),
        ("undefined", "undefined-symbol", 1),
        ("stripped", "stripped-code-object", 1),
        ("spills", "spills", 0),
        ("dynamic-stack", "dynamic-stack", 0),
        ("hostcall", "hostcall", 0),
    ] {
        assert_eq!(rules_and_status(&assembly(name)), (vec![rule.to_owned()], status), "{name}");
    }
}

#[test]
fn each_patched_fault_gives_its_rule() {
    let gfx1100 = fixture("objects/kernels-gfx1100.hsaco");
    let two = bundle_of(&[("host-x86_64-unknown-linux", b"payload"), ("gfx906", &assembly("clean"))]);
    for (fault, bytes, rule) in [
        ("absent key", replaced(assembly("clean"), b".kernarg_segment_size", b".kernarg_segment_xize"), "bad-metadata"),
        ("more LDS than is allocated", with_descriptor(0, &513_u32.to_le_bytes()), "descriptor-mismatch"),
        ("more scratch than is stated", with_descriptor(4, &[16]), "descriptor-mismatch"),
        ("mistyped key", replaced(assembly("clean"), b"g_segment_size\x0c", b"g_segment_size\xc3"), "bad-metadata"),
        ("no version", replaced(assembly("clean"), b"amdhsa.version", b"amdhsa.xersion"), "bad-metadata"),
        ("entry outside the code", with_descriptor(16, &[0xff; 4]), "bad-entry-point"),
        ("user SGPRs", with_descriptor(52, &[0]), "descriptor-mismatch"),
        ("preload on gfx906", with_descriptor(58, &[1]), "unsupported-feature"),
        ("xnack on gfx1100", patched(gfx1100.clone(), MACHINE_OFFSET + 1, &[3]), "unsupported-feature"),
        ("wrong processor", bundle_of(&[("gfx1030", &gfx1100)]), "target-mislabelled"),
        (
            "wrong xnack",
            bundle_of(&[("gfx90a:xnack-", &fixture("objects/kernels-gfx90a_xnack+.hsaco"))]),
            "target-mislabelled",
        ),
        ("unlinked", bundle_of(&[("gfx1030", &fixture("objects/unlinked-gfx1030.o"))]), "not-loadable"),
        ("empty entry", bundle_of(&[("gfx1030", b"")]), "bad-entry"),
        ("not code", bundle_of(&[("gfx1030", b"error: no such file")]), "bad-entry"),
        ("overlap", patched(two, 32, &500_u64.to_le_bytes()), "bad-entry"),
        ("hash", patched(fixture("bundles/zstd-v2.hipfb"), 16, &[0; 8]), "hash-mismatch"),
    ] {
        let (rules, status) = rules_and_status(&bytes);
        assert!(rules.iter().any(|found| found == rule) && status == 1, "{fault}: {rules:?}, exit {status}");
    }
}

#[test]
fn differences_that_the_runtime_does_not_act_on_are_no_errors() {
    assert_eq!(rules_and_status(&assembly("scratch-differs")), (vec![], 0));
    assert_eq!(rules_and_status(&with_descriptor(0, &[0; 4])), (vec![], 0), "LDS in the metadata alone");
    let uncounted = replaced(assembly("clean"), b".sgpr_count", b".sgpr_xount");
    assert_eq!(rules_and_status(&uncounted), (vec!["imprecise-metadata".to_owned()], 0));
}

#[test]
fn findings_say_what_where_and_how_to_fix() {
    snapshot!(
        "findings",
        gfxbin("validate assembly/few-vgprs.hsaco assembly/no-device-libraries.hsaco assembly/hipstdpar.hsaco")
    );
}

#[test]
fn notes_are_hidden_by_default() {
    assert!(!gfxbin("validate assembly/spills.hsaco").exits(0).stdout.contains("note["));
}

#[test]
fn the_rules_page_is_the_rule_table() {
    let generated = gfxbin("rules --verbose --format markdown").exits(0).stdout;
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md")).unwrap();
    assert!(page.ends_with(&generated), "run `cargo xtask docs`");
    snapshot!("one_rule", gfxbin("rules Hash_Mismatch"));
    assert!(gfxbin("rules hash-mismach").exits(2).stderr.contains("did you mean \"hash-mismatch\"?"));
}
