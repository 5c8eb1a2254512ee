//! The sample sources, linked in each way that changes where wrappers and segments are.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::judge::{Judge, Loading};
use crate::{fixtures::hip, project, tool::silent};

const TARGETS: &[&str] = &["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"];
const KEPT: &str = "gfx942";

const LINKERS: [&str; 2] = ["-fuse-ld=bfd", "-fuse-ld=lld-22"];
const OUTPUTS: [(&str, Loading); 3] =
    [("-shared", Loading::Library), ("-pie", Loading::Program), ("-no-pie", Loading::Program)];
const LAYOUTS: [&str; 4] = [
    "-Wl,-z,now",
    "-Wl,-z,pack-relative-relocs",
    "-Wl,-z,noseparate-code,--emit-relocs",
    "-Wl,-z,max-page-size=16384,-z,norelro",
];

fn compile(judge: &Judge, suffix: &str, flags: &[&str]) -> Result<Vec<String>> {
    let mut objects = Vec::new();
    for name in ["vector", "matrix"] {
        let source = project::testdata(&format!("src/sample/{name}.hip"));
        let object = format!("{name}-{suffix}.o");
        silent(hip(&judge.shell, 22, TARGETS).args(flags).args(["-fPIC", "-c", "-o", &object]).arg(source))?;
        objects.push(object);
    }
    Ok(objects)
}

fn link(judge: &Judge, inputs: &[String], flags: &[&str], output: &str) -> Result<std::path::PathBuf> {
    silent(cmd!(judge.shell, "clang++-22 {flags...} {inputs...} unwind.o -L. -lstandin -o {output}"))?;
    Ok(judge.path(output))
}

pub fn check(judge: &Judge) -> Result<()> {
    let unwind = project::testdata("src/prune/unwind.cpp");
    silent(cmd!(judge.shell, "clang++-22 -O1 -fPIC -c {unwind} -o unwind.o"))?;
    let plain = compile(judge, "plain", &[])?;
    let compressed = compile(judge, "compressed", &["--offload-compress", "--offload-compression-level=19"])?;
    let separable = compile(judge, "rdc", &["-fgpu-rdc"])?;
    let new_driver = compile(judge, "new", &["-fgpu-rdc", "--offload-new-driver"])?;
    let kept = format!("--offload-arch={KEPT}");
    let architectures = format!("--offload-arch={}", TARGETS.join(","));
    let device_link = ["-fgpu-rdc", "--hip-link", "-no-hip-rt", &architectures];
    for linker in LINKERS {
        for (output, loading) in OUTPUTS {
            let case = |inputs: &[String], more: &[&str], check: fn(&Judge, Loading) -> Result<()>| {
                let flags = [&[linker, output], more].concat();
                link(judge, inputs, &flags, "original")?;
                let name = format!("{} {}", inputs[0], flags[..3].join(" "));
                check(judge, loading).with_context(|| name.clone())?;
                println!("ok  {name}");
                anyhow::Ok(())
            };
            for layout in LAYOUTS {
                case(&plain, &[layout], shrinks)?;
            }
            case(&separable, &device_link, shrinks)?;
            case(&compressed, &[LAYOUTS[0]], grows)?;
            case(&compressed, &[LAYOUTS[1]], grows)?;
        }
        before_the_link(judge, &plain, &[linker], true).context(linker)?;
        before_the_link(judge, &separable, &[linker, "-fgpu-rdc", "--hip-link", "-no-hip-rt", &kept], false)
            .context("rdc")?;
        let flags = [linker, "-fgpu-rdc", "--hip-link", "-no-hip-rt", "--offload-new-driver", &kept];
        before_the_link(judge, &new_driver, &flags, false).context("new driver")?;
    }
    Ok(())
}

/// One prune after another, down and up again.
fn shrinks(judge: &Judge, loading: Loading) -> Result<()> {
    let path = judge.path("original");
    let original = judge.original(&path, loading)?;
    ensure!(original.unwinds(), "the original does not catch its exception");
    let once = judge.prune(&path, &["--keep", KEPT], "once")?;
    judge.accept(&original, &once, KEPT)?;
    ensure!(once.metadata()?.len() + 16384 < path.metadata()?.len(), "it did not shrink");

    let fewer = judge.prune(&path, &["--drop", "gfx906,gfx90a,gfx1030"], "fewer")?;
    let compressed = judge.prune(&fewer, &["--keep", KEPT, "--compress"], "compressed")?;
    judge.accept(&original, &compressed, KEPT).context("pruned twice")?;
    let again = judge.prune(&compressed, &["--decompress"], "again")?;
    judge.accept(&original, &again, KEPT).context("decompressed again")
}

/// Decompressed, the device code does not fit where it was.
fn grows(judge: &Judge, loading: Loading) -> Result<()> {
    let path = judge.path("original");
    let original = judge.original(&path, loading)?;
    judge.accept(&original, &judge.prune(&path, &["--keep", KEPT], "once")?, KEPT)?;
    let grown = judge.prune(&path, &["--keep", KEPT, "--decompress"], "grown")?;
    ensure!(grown.metadata()?.len() > path.metadata()?.len(), "it did not grow");
    judge.accept(&original, &grown, KEPT).context("decompressed")?;
    judge.accept(&original, &judge.prune(&grown, &["--compress"], "again")?, KEPT).context("compressed again")
}

/// Pruned objects and archives still link.
fn before_the_link(judge: &Judge, objects: &[String], flags: &[&str], merge: bool) -> Result<()> {
    judge.shell.remove_path("whole.a")?;
    silent(cmd!(judge.shell, "ar rcs whole.a {objects...}"))?;
    let linker = flags[0];
    let mut cases = vec![objects.to_vec()];
    if merge {
        silent(cmd!(judge.shell, "clang-22 {linker} -r {objects...} -o merged.o"))?;
        cases.extend([vec!["merged.o".into()], vec!["whole.a".into()]]);
    }
    // Only the index can lead the linker to an archive's members.
    let flags = &[flags, &["-Wl,-u,_Z5saxpyfPKfPfi,-u,_Z9transposeILi64EEvPKfPf5Shape"]].concat();
    for inputs in cases {
        let original = judge.original(&link(judge, &inputs, flags, "original")?, Loading::Program)?;
        let outputs: Vec<String> = inputs.iter().map(|input| format!("pruned-{input}")).collect();
        for (input, output) in inputs.iter().zip(&outputs) {
            judge.prune(&judge.path(input), &["--keep", KEPT], output)?;
            silent(cmd!(judge.shell, "readelf --all --wide {output}"))?;
        }
        judge.loads_alike(&original, &link(judge, &outputs, flags, "relinked")?, KEPT)?;
        println!("ok  {} {linker}, pruned before the link", inputs[0]);
    }
    Ok(())
}
