//! The published JSON Schemas: they are current, and real output follows them.

use std::path::Path;

use crate::support::{self, Run, Sandbox, gfxbin, subcommands, testdata};

const RUNS: &[&str] = &[
    "bundle objects/kernels-gfx90a.hsaco --compress -o OUT",
    "diff code/study.hipfb code/edited.hipfb --kernel sum",
    "diff sample/libsample.so hosts/libmixed.so",
    "disasm code/lines.hsaco containers/rdc.o absent --live",
    "embed objects/kernels-gfx90a.hsaco -o OUT.o",
    "explain . absent --rocminfo machines/desktop.txt --rocm 6.4",
    "gpus gfx11-generic gfx1499",
    "inspect launch/clean-debug.so",
    "inspect containers/rdc.o",
    "kernels . absent --code",
    "list . absent",
    "prune hosts/libmixed.so --keep gfx90a -o OUT",
    "replace bundles/plain.hipfb objects/kernels-gfx1250.hsaco -o OUT",
    "rules",
    "size . absent",
    "supports sample absent",
    "unbundle sample -o OUT",
    "validate . absent --require gfx942 --rocm 6.1 --notes",
];

#[test]
fn real_output_follows_the_published_schemas() {
    for (command, text) in gfxbin::report::schemas() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/schemas/{command}.json"));
        assert!(std::fs::read_to_string(&path).is_ok_and(|published| published == text), "run `cargo xtask docs`");
        let mut schemas = boon::Schemas::new();
        let schema = boon::Compiler::new().compile(path.to_str().unwrap(), &mut schemas).unwrap();
        let runs: Vec<_> = RUNS.iter().filter(|run| run.split(' ').next() == Some(command)).collect();
        assert!(!runs.is_empty(), "{command} is not run");
        for arguments in runs {
            let out = Sandbox::new();
            let mut run = support::command(&testdata(""));
            for word in arguments.split(' ') {
                match word.strip_prefix("OUT") {
                    Some(suffix) => run.arg(out.path(&format!("k{suffix}"))),
                    None => run.arg(word),
                };
            }
            let mut output = Run::of(run.arg("--format=json")).json();
            schemas.validate(&output, schema).unwrap_or_else(|error| panic!("{arguments}: {error}"));
            output["schema_version"] = "one".into();
            assert!(schemas.validate(&output, schema).is_err(), "the schema of {command} takes anything");
        }
    }
}

#[test]
fn every_command_that_prints_json_has_a_schema() {
    let mut with_json = subcommands();
    with_json.retain(|name| gfxbin(&format!("{name} --help")).stdout.contains("--format"));
    with_json.sort_unstable();
    assert_eq!(with_json, gfxbin::report::schemas().iter().map(|(command, _)| *command).collect::<Vec<_>>());
}
