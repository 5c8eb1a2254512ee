//! The decoder, and the rules that read instructions.

use gfxbin::{
    code_object::CodeObject,
    isa::{Class, Decoder, File, Program, Registers, Value},
    target::{Generation, Processor},
};
use serde_json::json;

use crate::support::{Sandbox, fixture, gfxbin, snapshot};

fn bytes(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

fn text(processor: &str, wave_size: u64, dwords: &[u32]) -> Option<String> {
    Some(Decoder::new(processor, wave_size)?.decode(&bytes(dwords))?.to_string())
}

#[test]
fn every_table_is_well_formed() {
    for processor in Processor::all().iter().filter(|processor| !processor.name.ends_with("-strict")) {
        for wave_size in [32, 64] {
            let is_expected =
                processor.generation.is_some_and(|it| it >= Generation::Gfx8 && it.has_wave_size(wave_size));
            assert_eq!(Decoder::new(processor.name, wave_size).is_some(), is_expected, "{}", processor.name);
        }
    }
}

#[test]
fn the_processor_and_the_wave_size_decide_what_a_word_means() {
    let mixed = [0xd3a0_0000, 0x040e_0501];
    assert_eq!(text("gfx900", 64, &mixed).unwrap(), "v_mad_mix_f32 v0, v1, v2, v3");
    assert_eq!(text("gfx906", 64, &mixed).unwrap(), "v_fma_mix_f32 v0, v1, v2, v3");
    assert_eq!(text("gfx803", 64, &mixed), None);
    assert_eq!(text("gfx1030", 32, &[0x7d84_0300]).unwrap(), "v_cmp_eq_u32_e32 vcc_lo, v0, v1");
    assert_eq!(text("gfx1030", 64, &[0x7d84_0300]).unwrap(), "v_cmp_eq_u32_e32 vcc, v0, v1");
    // A literal that is cut off.
    assert_eq!(text("gfx906", 64, &[0x7e00_02ff]), None);
}

#[test]
fn both_matrix_formats_decide_the_widths_of_a_scaled_product() {
    let text = text("gfx1251", 32, &[0xcc3a_49a0, 0x0c00_0040, 0xcc33_2004, 0x1412_81c8]).unwrap();
    assert!(text.contains("v[200:207], v[64:75]"), "{text}");
}

#[test]
fn operands_say_what_is_read_and_written() {
    let instruction = Decoder::new("gfx906", 64).unwrap().decode(&bytes(&[0x7602_0605])).unwrap();
    assert_eq!((instruction.to_string().as_str(), instruction.class()), ("v_fmac_f32_e32 v1, s5, v3", Class::Vector));
    let one = |file, first| Value::Registers(Registers { file, first, count: 1 });
    let operands: Vec<_> = instruction.operands().map(|it| (it.value, it.read, it.written)).collect();
    let expected =
        [(one(File::Vector, 1), true, true), (one(File::Scalar, 5), true, false), (one(File::Vector, 3), true, false)];
    assert_eq!(operands, expected);
    assert!(instruction.effects().reads.exec);
}

#[test]
fn each_fault_is_found_and_nothing_else() {
    for (file, rule, detail) in [
        ("vgpr", "register-overrun", "uses v16, and 16 are granted"),
        ("sgpr", "register-overrun", "uses s40"),
        ("agpr", "register-overrun", "uses a8, and 8 are granted"),
        ("bank", "register-overrun", "uses v257"),
        ("callee", "register-overrun", "uses v20"),
        ("long-jump", "register-overrun", "uses v20"),
        ("foreign", "unsupported-instruction", "gfx908's `v_mfma_f32_4x4x1f32"),
        ("past-end", "kernarg-overrun", "loads offset 32 of 28 bytes"),
        ("gap", "kernarg-gap", "loads offset 8"),
        ("scratch", "scratch-disabled", "scratch_store_b32"),
    ] {
        let report = gfxbin(&format!("validate code/{file}.hsaco --deny warnings --format json")).exits(1).json();
        let [finding] = report["findings"].as_array().unwrap().as_slice() else { panic!("{file}: {report:#}") };
        assert_eq!(finding["rule"], rule, "{file}");
        assert!(finding["details"][0].as_str().unwrap().contains(detail), "{file}: {finding:#}");
    }
    snapshot!("overrun", gfxbin("validate code/vgpr.hsaco"));
}

#[test]
fn what_only_looks_like_a_fault_passes_and_is_checked_whole() {
    for file in [
        "sound-widened",
        "sound-undefined-mask",
        "sound-scaled",
        "sound-other-pointer",
        "sound-unreachable",
        "sound-halves",
    ] {
        let report = gfxbin(&format!("validate code/{file}.hsaco --deny warnings --format json")).exits(0).json();
        assert_eq!(report["summary"]["unchecked"], json!([]), "{file}");
    }
}

#[test]
fn an_unknown_word_is_counted_as_not_checked() {
    let report = gfxbin("validate code/unknown-word.hsaco --format json").exits(0).json();
    assert_eq!(report["summary"]["unchecked"][0]["what"], "word");
}

#[test]
fn the_arguments_that_gccs_runtime_adds_are_counted_as_not_checked() {
    let report = gfxbin("validate code/gcc.hsaco --deny warnings --format json").exits(0).json();
    assert_eq!(report["summary"]["unchecked"][0]["what"], "argument list");
}

#[test]
fn with_the_rules_allowed_nothing_is_decoded() {
    let allow = "--allow register-overrun,unsupported-instruction,kernarg-overrun,kernarg-gap,scratch-disabled";
    let count = |options| {
        gfxbin(&format!("validate code/vgpr.hsaco {options} --format json")).json()["summary"]["instructions"].clone()
    };
    assert_eq!((count(""), count(allow)), (json!(2), json!(0)));
}

#[test]
fn a_stub_on_one_target_is_a_note_for_that_target() {
    let report = gfxbin("validate code/study.hipfb --notes --format json").exits(0).json();
    let mut stubs = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        if finding["rule"] == "stub-kernel" {
            stubs.push(json!([finding["targets"], finding["kernels"]]));
        }
    }
    assert_eq!(stubs, [json!([["gfx1100"], ["tuned"]]), json!([["gfx1100"], ["attend"]])]);
}

#[test]
fn a_kernel_tells_the_arguments_it_uses_and_what_another_processor_would_misread() {
    let bytes = fixture("code/sound-widened.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    let (metadata, symbols) = (object.metadata().unwrap(), object.symbols().unwrap());
    let code = Program::new(&object, &symbols).unwrap().kernel(&metadata.kernels[0]).unwrap();
    let used: Vec<_> = code.functions[0].argument_uses.iter().map(|used| used.bytes.clone()).collect();
    assert_eq!(used, vec![24..28; 1]);
    assert!(code.misread_by(Decoder::new("gfx900", 64).unwrap()).is_empty());
    assert!(code.misread_by(Decoder::new("gfx1030", 64).unwrap()).contains_key("s_load_dwordx8"));
}

#[test]
fn explain_names_a_stub_as_a_caveat_on_its_target_alone() {
    assert!(gfxbin("explain code/study.hipfb --gpu gfx1100").exits(0).stdout.contains("attend"));
    assert!(!gfxbin("explain code/study.hipfb --gpu gfx942").exits(0).stdout.contains("attend"));
}

#[test]
fn an_override_fails_for_the_kernels_whose_instructions_mean_something_else() {
    let sandbox =
        Sandbox::new().with("portable.co", fixture("code/portable.hsaco")).with("mix.co", fixture("code/mix.hsaco"));
    let explain =
        |file| sandbox.gfxbin_under("HSA_OVERRIDE_GFX_VERSION=9.0.0", &format!("explain {file} --gpu gfx906"));
    assert!(!explain("portable.co").exits(0).stdout.contains("lacks"));
    assert!(explain("mix.co").stdout.contains("mix.co: 1 kernel (k)"));
}
