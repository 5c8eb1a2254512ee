//! Our SARIF, checked against the OASIS schema. The `serde-sarif` crate carries a copy of that.

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use xshell::cmd;

use crate::project;

const MANIFEST: &str = "\
[package]
name = 'schema'
edition = '2024'
[lib]
path = 'lib.rs'
[dependencies]
serde-sarif = { version = '=0.8.0', default-features = false }
";

const RUNS: &[&str] = &[
    "validate testdata absent --require gfx1201 --rocm 6.1 --notes",
    "validate testdata/sample",
    "diff testdata/sample/libsample.so testdata/hosts/libmixed.so",
];

pub fn check() -> Result<()> {
    let (gfxbin, shell) = (project::program("gfxbin")?, project::shell_in(project::root())?);
    let scratch = shell.create_temp_dir()?;
    let (manifest, vendor) = (scratch.path().join("Cargo.toml"), scratch.path().join("vendor"));
    shell.write_file(&manifest, MANIFEST)?;
    shell.write_file(scratch.path().join("lib.rs"), "")?;
    cmd!(shell, "cargo vendor --quiet --respect-source-config --manifest-path {manifest} {vendor}").read()?;

    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    let path = vendor.join("serde-sarif/src/schema.json");
    let schema = compiler.compile(&path.to_string_lossy(), &mut schemas).map_err(|error| anyhow!("{error:#}"))?;
    for run in RUNS {
        let arguments = run.split(' ');
        let mut log: Value = serde_json::from_str(
            &cmd!(shell, "{gfxbin} {arguments...} --format sarif").quiet().ignore_status().ignore_stderr().read()?,
        )?;
        schemas.validate(&log, schema).map_err(|error| anyhow!("{run}: {error:#}"))?;
        println!("valid SARIF, {} results: {run}", log["runs"][0]["results"].as_array().map_or(0, Vec::len));
        log["runs"][0]["unknown"] = true.into();
        ensure!(schemas.validate(&log, schema).is_err(), "the schema takes anything");
    }
    Ok(())
}
