//! Runs `cargo fuzz` on each target, with the fixtures that suit it as seeds. It needs `cargo install --locked cargo-fuzz`.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::project;

/// Each target, and the directories of `testdata/` that it starts from.
const TARGETS: &[(&str, &[&str])] = &[
    ("containers", &["bundles", "containers", "hosts"]),
    ("embedded", &["bundles", "containers", "objects"]),
    ("code_object", &["objects", "assembly"]),
    ("decoder", &["code"]),
    ("control_flow", &["code", "objects"]),
    ("bitcode", &["containers"]),
    ("launch", &["launch", "hosts"]),
    ("commands", &["launch", "containers", "hosts", "bundles"]),
    ("packages", &["kpack"]),
    ("rewrite", &["hosts", "containers", "bundles", "diff", "embed"]),
    ("text", &["machines"]),
];

/// Seeds for the `text` target.
const CONFIG: &str = r#"require = ["gfx90a:xnack-", "gfx1100"]
rocm = 6.4
rules = { warnings = "deny" }
budget = [{ path = "**/lib*.so", size = "2.5 MiB" }, { kernel = "^k<", spills = 0, scratch = 64 }]
exempt = [{ rule = "kernel-missing", target = "gfx908", reason = "none" }]
"#;
const LINES: &str =
    "RX 6700 XT, amdgcn-amd-amdhsa--gfx90a:xnack-\n10.3.0\nfile://a%20b#offset=0x10&size=8\n_Z3fwdIfLi64EEvPT_i";

pub fn run(only: &[String], seconds: u32) -> Result<()> {
    ensure!(only.iter().all(|name| TARGETS.iter().any(|(target, _)| target == name)), "there is no such target");
    let shell = project::shell_in(project::root())?;
    // Coverage instrumentation is an unstable compiler option.
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    shell.set_var("RAYON_NUM_THREADS", "1");
    let limits = &[
        format!("-max_total_time={seconds}"),
        "-timeout=20".into(),
        "-malloc_limit_mb=512".into(),
        "-max_len=65536".into(),
    ];
    write_packages(&shell)?;
    shell.write_file("fuzz/corpus/text/config", CONFIG)?;
    shell.write_file("fuzz/corpus/text/lines", LINES)?;
    for (target, seeds) in TARGETS {
        if !only.is_empty() && !only.iter().any(|name| name == target) {
            continue;
        }
        let found = shell.create_dir(format!("fuzz/corpus/{target}"))?;
        let seeds = seeds.iter().map(|directory| format!("testdata/{directory}"));
        // The parsers are safe Rust, so overflow checks find more for the time than a sanitizer does.
        cmd!(shell, "cargo fuzz run --sanitizer none --release --debug-assertions --codegen-units 16 {target} {found} {seeds...} -- {limits...}").run()?;
    }
    Ok(())
}

/// Seeds for the `packages` target, in formats of which `testdata/` keeps no file.
fn write_packages(shell: &Shell) -> Result<()> {
    let seeds = &shell.create_dir("fuzz/corpus/packages")?;
    let files = &["testdata/kpack/lib", "testdata/kpack/.kpack"];
    for name in ["plain.tar", "small.tar.gz", "data.tar.xz", "small.tar.zst"] {
        cmd!(shell, "tar --create --auto-compress --file {seeds}/{name} {files...}").quiet().run()?;
    }
    cmd!(shell, "python3 -m zipfile --create {seeds}/small.whl {files...}").quiet().run()?;
    // Checksums and compression stop most mutations, so each format also comes without them.
    let script = "
        work=$(mktemp -d); mkdir -p $work/tree/opt; cp testdata/objects/v4-gfx906.hsaco $work/tree/opt/k; cd $work
        ln -s k tree/opt/link; cp tree/opt/k tree/opt/holes; truncate -s 20K tree/opt/holes
        tar --format=pax --sparse -cf $0/sparse.tar tree; tar -cjf $0/small.tar.bz2 tree
        for format in newc odc bin; do find tree | cpio --quiet -o -H $format > $0/$format.cpio; done
        mksquashfs tree $0/plain.sqsh -quiet -no-progress -noappend -noI -noD -noF -b 4096
        for method in zstd lz4 lzo lzma; do mksquashfs tree $0/$method.sqsh -quiet -no-progress -noappend -comp $method; done
        $1 sif new k.sif; $1 sif add k.sif $0/plain.sqsh --datatype 4 --parttype 2 --partfs 1 --partarch 2; mv k.sif $0
        umoci init --layout oci; umoci new --image oci:k; umoci insert --rootless --image oci:k tree /
        umoci insert --rootless --image oci:k --whiteout /opt/holes; umoci gc --layout oci; tar -cf $0/oci.tar -C oci .
        skopeo copy --quiet --insecure-policy oci:oci:k docker-archive:docker.tar; mv docker.tar $0; echo $work";
    let apptainer = crate::packages::apptainer()?;
    let work = project::shell_in(cmd!(shell, "sh -ec {script} {seeds} {apptainer}").quiet().read()?)?;
    crate::packages::build_rpm(&work, "tree".as_ref(), "w0.ufdio", "k.rpm")?;
    work.copy_file("k.rpm", seeds)?;
    shell.remove_path(work.current_dir())?;
    shell.write_file(seeds.join("debian-binary"), "2.0\n")?;
    cmd!(shell, "ar rcS {seeds}/small.deb {seeds}/debian-binary {seeds}/data.tar.xz").quiet().run()?;
    let header = [b"AKS2", &[30, 0, 0, 0][..], &[1, 0, 0, 0], &[22, 0, 0, 0]].concat();
    let image = [0, 64, 0, 8, 2].map(u32::to_le_bytes).concat();
    shell.write_file(seeds.join("small.aks2"), [&header, &image, &b"k\0payload!"[..]].concat())?;
    shell.write_file(seeds.join("index.dat"), b"\x82\xa4type\xabPlaceholder\xa5value\xb7TensileLibrary_x_gfx90a")?;
    Ok(())
}
