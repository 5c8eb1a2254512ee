//! Hostile input under caps on memory, time and disk; and outputs that fail in mid-write. For Linux.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Result, ensure};
use gfxbin::{
    bundle::{
        compressed::{Header, Method},
        plain,
    },
    target::EntryId,
};
use xshell::{Shell, cmd};

use crate::project;

const READING_COMMANDS: &[&str] = &[
    "list",
    "kernels",
    "inspect",
    "validate",
    "explain --gpu gfx90a",
    "size",
    "diff lib.so",
    "unbundle -o out",
    "prune --decompress -o out",
];
/// 256 MiB of private memory, files of 64 MiB, and 10 seconds of CPU, of which an unoptimised build takes 4 for the near-misses.
const CAPS: &str = "prlimit --data=268435456 --cpu=10 --fsize=67108864";

struct Trial {
    shell: Shell,
    gfxbin: PathBuf,
}

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let trial = Trial { shell: project::shell_in(scratch.path())?, gfxbin: scratch.path().join("gfxbin") };
    // A copy, so that an unprivileged user can run it.
    trial.shell.copy_file(project::program("gfxbin")?, &trial.gfxbin)?;
    trial.shell.copy_file(project::testdata("sample/libsample.so"), "lib.so")?;
    fs::set_permissions(scratch.path(), Permissions::from_mode(0o755))?;
    trial.refuses_bombs()?;
    trial.refuses_packed_bombs()?;
    trial.survives_failed_writes()?;
    trial.cleans_up_when_interrupted()
}

/// A table of `count` entries that all name the same `size` bytes.
fn table(count: u64, size: u64) -> Result<Vec<u8>> {
    let ids: Vec<_> =
        (0..count).map(|index| EntryId::new(format!("hip-amdgcn-amd-amdhsa--gfx{}", 100_000 + index))).collect();
    let mut table = plain::layout(&ids.iter().map(|id| (id, &[][..])).collect::<Vec<_>>(), 1)?.to_vec();
    for record in table[32..].chunks_mut(24 + ids[0].as_str().len()) {
        record[8..16].copy_from_slice(&size.to_le_bytes());
    }
    Ok(table)
}

/// A truthful compressed bundle of one entry of `blocks` times 128 KiB of zeros, at four bytes a block.
fn bomb(blocks: u64) -> Result<Vec<u8>> {
    const RAW_BLOCK: usize = 0;
    const REPEATED_BYTE_BLOCK: usize = 1;

    let table = table(1, blocks << 17)?;
    let block_header = |size: usize, kind: usize, is_last: bool| {
        (size << 3 | kind << 1 | usize::from(is_last)).to_le_bytes().into_iter().take(3)
    };
    // The magic, no content size, and a window of 128 KiB.
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 7 << 3];
    frame.extend(block_header(table.len(), RAW_BLOCK, false));
    frame.extend(&table);
    for number in 1..=blocks {
        frame.extend(block_header(1 << 17, REPEATED_BYTE_BLOCK, number == blocks));
        frame.push(0);
    }
    let inflated_size = table.len() as u64 + (blocks << 17);
    let header =
        Header { version: 3, method: Method::Zstd, total_size: 32 + frame.len() as u64, inflated_size, hash: 0 };
    Ok([header.to_bytes(), frame].concat())
}

impl Trial {
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(&self.gfxbin).current_dir(self.shell.current_dir());
        command
    }

    fn expect_refusal(&self, script: &str, output: &Output, words: &str) -> Result<()> {
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.code() == Some(2) && error.contains(words), "{script}: {}, {error}", output.status);
        ensure!(!self.shell.path_exists("out"), "{script} left files behind");
        Ok(())
    }

    fn refuses_bombs(&self) -> Result<()> {
        let shell = &self.shell;
        shell.write_file("one-huge-bundle", bomb(1 << 19)?)?;
        shell.write_file("one-dense-bundle", bomb(1 << 16)?)?;
        shell.write_file("many-dense-bundles", bomb(1 << 13)?.repeat(20))?;
        shell.write_file("shared-payload", [table(16_000, 8 << 20)?, vec![1; 8 << 20]].concat())?;
        shell.write_file("many-entries", [&plain::MAGIC[..], &[0xff; 4], &[0; 1 << 20]].concat())?;
        shell.write_file("member", bomb(1 << 15)?)?;
        cmd!(shell, "tar --create --gzip --file packed-bomb member").quiet().run()?;
        cmd!(shell, "sh -c 'cp lib.so nested; for level in $(seq 20); do gzip nested; mv nested.gz nested; done'")
            .quiet()
            .run()?;

        let files = [
            "one-huge-bundle",
            "one-dense-bundle",
            "many-dense-bundles",
            "shared-payload",
            "many-entries",
            "packed-bomb",
            "nested",
        ];
        for file in files {
            for command in READING_COMMANDS {
                let script = format!("exec {CAPS} $0 {command} {file}");
                let words =
                    if file == "nested" && command.starts_with("prune") { "unpack this one" } else { "over the limit" };
                self.expect_refusal(&script, &self.command(&script).output()?, words)?;
            }
        }
        println!("{} hostile files are refused by {} commands under {CAPS}", files.len(), READING_COMMANDS.len());
        Ok(())
    }

    /// The same bombs inside each kind of package, and those that only packages and searches make possible.
    fn refuses_packed_bombs(&self) -> Result<()> {
        let shell = &self.shell;
        shell.write_file("tree/opt/member", bomb(1 << 15)?)?;
        crate::packages::build_rpm(shell, "tree".as_ref(), "w3.zstdio", "rpm-bomb")?;
        shell.write_file("embedded-bomb", [shell.read_binary_file("lib.so")?, bomb(1 << 13)?.repeat(20)].concat())?;
        // Each header leads to a stream that has to be set up before it shows that it holds no bundle.
        let mut near_miss = bomb(1)?;
        near_miss[41] = b'?';
        shell.write_file("near-misses", [shell.read_binary_file("lib.so")?, near_miss.repeat(150_000)].concat())?;
        let script = r#"
            mksquashfs tree squashfs-bomb -quiet -no-progress
            find tree | cpio --quiet -o -H newc | bzip2 > cpio-bomb
            umoci init --layout image-bomb; umoci new --image image-bomb:k; umoci insert --rootless --image image-bomb:k tree /
            mkdir holes; cp lib.so holes; truncate -s 8G holes/lib.so
            tar --format=pax --sparse -cf sparse-bomb holes; mksquashfs holes holes-bomb -quiet -no-progress -comp lz4
            python3 -c 'import tarfile; t = tarfile.open("name-bomb", "w:gz"); t.addfile(tarfile.TarInfo("n" * (20 << 20))); t.close()'
            echo "[{\"Config\": \"c\", \"Layers\": [$(yes '"l",' | head -2000) \"l\"]}]" > tree/manifest.json; tar -cf layers-bomb tree"#;
        cmd!(shell, "sh -ec {script}").quiet().run()?;
        let bombs = [
            "rpm-bomb",
            "embedded-bomb",
            "squashfs-bomb",
            "cpio-bomb",
            "image-bomb",
            "sparse-bomb",
            "holes-bomb",
            "name-bomb",
            "layers-bomb",
            "near-misses",
        ];
        for file in bombs {
            for command in ["list", "validate", "unbundle -o out"] {
                let script = format!("exec {CAPS} $0 {command} {file}");
                self.expect_refusal(&script, &self.command(&script).output()?, "over the limit")?;
            }
        }
        println!("so are {} that are packed, embedded or only look like device code", bombs.len());
        Ok(())
    }

    fn survives_failed_writes(&self) -> Result<()> {
        self.shell.write_file("kept", "the old output")?;
        let before = self.shell.read_dir(".")?;
        for command in ["unbundle lib.so -o out", "bundle gfx90a=lib.so -o kept", "prune lib.so --keep gfx90a -o kept"]
        {
            // A limit on file size fails a write as a full disk does.
            let script = format!("exec prlimit --fsize=4096 $0 {command}");
            self.expect_refusal(&script, &self.command(&script).output()?, "File too large")?;

            let script = format!("exec $0 {command}");
            let mut unprivileged = self.command(&script);
            if cmd!(self.shell, "id -u").quiet().read()? == "0" {
                unprivileged.uid(65534);
            }
            fs::set_permissions(self.shell.current_dir(), Permissions::from_mode(0o555))?;
            let output = unprivileged.output()?;
            fs::set_permissions(self.shell.current_dir(), Permissions::from_mode(0o755))?;
            self.expect_refusal(&script, &output, "Permission denied")?;
        }
        ensure!(
            self.shell.read_dir(".")? == before && self.shell.read_file("kept")? == "the old output",
            "a failed write left a trace"
        );
        println!("a write that fails, and a read-only directory, leave the old output as it was");
        Ok(())
    }

    fn cleans_up_when_interrupted(&self) -> Result<()> {
        self.shell.write_file("slow", bomb(1 << 15)?)?;
        let is_empty = |directory: &Path| fs::read_dir(directory).map_or(true, |mut entries| entries.next().is_none());
        let out = self.shell.current_dir().join("out");
        for signal in ["INT", "TERM", "HUP"] {
            let mut child = self.command("exec $0 unbundle slow -o out").stderr(Stdio::null()).spawn()?;
            while is_empty(&out) {
                ensure!(child.try_wait()?.is_none(), "unbundle ended before it could be interrupted");
            }
            self.command(&format!("kill -s {signal} {}", child.id())).status()?;
            ensure!(child.wait()?.code() == Some(130) && is_empty(&out), "SIG{signal} left a partial file");
        }
        self.shell.write_file("slow", bomb(1 << 11)?)?;
        let mut child = self.command("exec nohup $0 unbundle slow --no-verify -o out > /dev/null 2>&1").spawn()?;
        while is_empty(&out) {
            ensure!(child.try_wait()?.is_none(), "unbundle ended before the hang-up");
        }
        self.command(&format!("kill -s HUP {}", child.id())).status()?;
        ensure!(child.wait()?.success() && !is_empty(&out), "nohup did not protect the run");
        println!("an interrupt in mid-write leaves no file, and under nohup a hang-up is none");
        Ok(())
    }
}
