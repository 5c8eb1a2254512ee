//! Levels of rules, `gfxbin.toml`, and the formats for findings.

use crate::{
    binaries::{uneven_library, utf16},
    support::{Sandbox, fixture, snapshot},
};

fn project(config: &str) -> Sandbox {
    Sandbox::new()
        .with("dist/lib.so", uneven_library())
        .with("spills.hsaco", fixture("assembly/spills.hsaco"))
        .with("gfxbin.toml", config)
}

#[test]
fn levels_come_from_the_command_line_over_the_file() {
    for (config, arguments, status) in [
        ("", "", 0),
        ("", "--deny uneven-coverage", 1),
        ("", "--deny warnings", 1),
        ("", "--deny warnings --allow Uneven_Coverage", 0),
        ("", "--require gfx942 --warn target-missing", 0),
        ("", "--allow spills --deny spills", 2),
        ("[rules]\nuneven-coverage = 'DENY'", "", 1),
        ("[rules]\nuneven-coverage = 'deny'", "--warn uneven-coverage", 0),
        ("[rules]\nwarnings = 'deny'", "--no-config", 0),
        ("require = ['gfx90a', 'gfx942']", "", 1),
        ("\u{feff}require = 'gfx90a;gfx942'\r\n", "--require gfx90a", 0),
        ("rocm = 6.1", "", 1),
        ("rocm = 6.10", "", 0),
        ("rocm = '6.1'", "--rocm 6.2", 0),
        ("", "--config absent.toml", 2),
    ] {
        let run = project(config).gfxbin(&format!("validate dist {arguments}"));
        assert_eq!(run.status, status, "{config} {arguments}: {run}");
    }

    project("").with("gfxbin.toml", utf16("require = 'gfx942'")).gfxbin("validate dist").exits(1);
}

#[test]
fn an_exemption_applies_only_where_all_of_its_keys_match() {
    for (exemption, status) in [
        ("rule = 'target-missing'", 0),
        ("rule = 'arg-size'", 1),
        ("path = 'lib*.so'", 0),
        ("path = 'dist'", 1),
        ("path = 'ib.so'", 1),
        ("kernel = 'transpose<64>'\nreason = 'Never launched there.'", 0),
        ("kernel = 'saxpy'", 1),
        ("target = 'gfx942'\npath = '*.so'", 0),
        ("target = 'gfx90a'\npath = '*.so'", 1),
    ] {
        let run = project(&format!("require = 'gfx942'\n[[exempt]]\n{exemption}")).gfxbin("validate dist");
        assert_eq!(run.status, status, "{exemption}: {run}");
    }
    let run = project("require = 'gfx950 gfx1201'\n[[exempt]]\ntarget = 'gfx950'").gfxbin("validate dist").exits(1);
    assert!(run.stdout.contains("the required gfx1201\n"), "{run}");
}

#[test]
fn budgets_limit_size_spills_and_scratch() {
    let budgets = "[[budget]]\npath = 'lib.so'\nsize = '10 kB'\n[[budget]]\ntarget = 'gfx1100'\nsize = 10_000\n\
                   [[budget]]\nspills = 0\nscratch = 0\n[rules]\nwarnings = 'allow'\ndescriptor-mismatch = 'allow'";
    let sandbox = project(budgets).with("stack.hsaco", fixture("assembly/scratch-differs.hsaco"));
    snapshot!("budgets", sandbox.gfxbin("validate dist spills.hsaco stack.hsaco").exits(1));
    project("[[budget]]\nsize = '1 MiB'\nspills = 500\nscratch = '64 kB'").gfxbin("validate .").exits(0);
}

#[test]
fn mistakes_are_errors_with_a_suggestion() {
    let configs = [
        "requires = 'gfx90a'",
        "require = 'gxf90a'",
        "rocm = 'latest'",
        "[rules]\narg-sise = 'allow'",
        "[rules]\narg-size = 'alow'",
        "[[exempt]]\nkernal = 'x'",
        "[[exempt]]\nreason = 'x'",
        "[[budget]]\nsize = 'big'",
    ];
    let mut errors = configs.map(|config| project(config).gfxbin("validate dist").exits(2).stderr).concat();
    errors += &project("").gfxbin("validate dist --allow target-mising").exits(2).stderr;
    snapshot!("mistakes", errors);
}

#[test]
fn every_format_reports_findings_and_unreadable_inputs() {
    let sandbox = project("require = 'gfx1201'").with("<b>&.so", "text");
    for format in ["sarif", "junit", "markdown"] {
        let run = sandbox.gfxbin(&format!("validate dist <b>&.so --format {format}")).exits(2);
        snapshot!(format, run.stdout.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    }
    let clean = sandbox.gfxbin("validate spills.hsaco --no-config --format junit").exits(0);
    assert!(clean.stdout.contains(r#"tests="1""#) && clean.stdout.contains(r#"failures="0""#), "{clean}");
}

#[test]
fn the_documented_file_is_read_in_full() {
    let page = include_str!("../../docs/release-gate.md");
    let example = page.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let options = gfxbin::validate::Options::from_toml(example).unwrap();
    assert_eq!((options.require.len(), options.budgets.len(), options.policy.exemptions.len()), (3, 2, 1));
}
