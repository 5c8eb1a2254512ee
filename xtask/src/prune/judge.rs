//! What a pruned file must pass.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use gfxbin::{Artifact, Blob, artifact::Bundle, bundle::compressed::HashCheck};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::{project, tool::silent};

const PATCHELF: &str = "patchelf --set-rpath $ORIGIN:$ORIGIN/../a-package-with-a-long-name.libs";
const ADD_NEEDED: &str = "patchelf --add-needed libm.so.6";
/// What packagers do to a file after it is pruned. auditwheel runs patchelf several times, and then strip.
const CHAINS: &[&[&str]] = &[
    &["strip"],
    &["llvm-strip-22"],
    &[PATCHELF],
    &[PATCHELF, ADD_NEEDED, "strip"],
    &[PATCHELF, "llvm-strip-22"],
    &["strip", PATCHELF, ADD_NEEDED],
];
/// A program's headers are a segment of their own, which the first `strip` leaves with no room to grow.
const LIBRARY_CHAINS: &[&[&str]] = &[&["strip", PATCHELF, "strip"]];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    Library,
    Program,
}

/// A file before pruning, and what it did when it was loaded.
pub struct Original {
    path: PathBuf,
    loading: Loading,
    calls: Vec<String>,
    /// For each wrapper in the order of registration, the position of its bundle.
    bundles: Vec<usize>,
    artifact: Artifact,
}

impl Original {
    pub fn registrations(&self) -> usize {
        self.calls.iter().filter(|call| call.starts_with("kernel ")).count()
    }

    pub fn unwinds(&self) -> bool {
        self.calls.iter().any(|call| call == "caught 7")
    }
}

/// A scratch directory that holds the stand-in runtime.
pub struct Judge {
    pub shell: Shell,
    gfxbin: PathBuf,
    directory: TempDir,
}

impl Judge {
    pub fn new() -> Result<Self> {
        let directory = TempDir::new()?;
        let shell = project::shell_in(directory.path())?;
        let standin = project::testdata("src/standin.c");
        silent(cmd!(shell, "cc -shared -fPIC {standin} -o libstandin.so"))?;
        silent(cmd!(shell, "cc -DSTANDIN_MAIN -rdynamic {standin} -o standin"))?;
        shell.set_var("LD_LIBRARY_PATH", directory.path());
        Ok(Self { shell, gfxbin: project::program("gfxbin")?, directory })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn prune(&self, input: &Path, flags: &[&str], output: &str) -> Result<PathBuf> {
        let gfxbin = &self.gfxbin;
        silent(cmd!(self.shell, "{gfxbin} prune {input} {flags...} -o {output}"))?;
        Ok(self.path(output))
    }

    /// Makes a library of empty functions for each ROCm library that `library` needs, and links in its neighbours.
    pub fn stub_dependencies(&self, library: &Path) -> Result<()> {
        let symbols = silent(cmd!(self.shell, "nm -D --undefined-only --format=just-symbols {library}"))?;
        let is_rocm =
            |name: &str| ["hip", "roc", "amd"].iter().any(|start| name.trim_start_matches('_').starts_with(start));
        let (mut source, mut versions) = (String::new(), BTreeMap::<&str, String>::new());
        for symbol in symbols.lines().filter(|symbol| is_rocm(symbol)) {
            let (name, version) = symbol.split_once('@').unwrap_or((symbol, ""));
            *versions.entry(version).or_default() += &format!("{name}; ");
            source += &format!("int {name}(void) {{ return 0; }}\n");
        }
        versions.remove("");
        let script: String = versions.iter().map(|(version, names)| format!("{version} {{ {names}}};\n")).collect();
        self.shell.write_file("stub.c", source)?;
        self.shell.write_file("stub.map", format!("stub {{ }};\n{script}"))?;
        for line in silent(cmd!(self.shell, "readelf -d {library}"))?.lines().filter(|line| line.contains("(NEEDED)")) {
            let needed = line.split(['[', ']']).nth(1).context("a NEEDED line has no name")?;
            if is_rocm(needed.trim_start_matches("lib")) {
                silent(cmd!(self.shell, "cc -shared -fPIC stub.c -Wl,--version-script=stub.map -o {needed}"))?;
            }
        }
        let search = [self.directory.path(), library.parent().context("a library has no directory")?];
        self.shell.set_var("LD_LIBRARY_PATH", std::env::join_paths(search)?);
        Ok(())
    }

    /// Loads `file`, and passes `each` the bundle behind each wrapper. Returns the calls that it made.
    fn load(
        &self,
        file: &Path,
        loading: Loading,
        mut each: impl FnMut(usize, Blob) -> Result<()>,
    ) -> Result<Vec<String>> {
        let saved = TempDir::new_in(self.directory.path())?;
        let command = match loading {
            Loading::Library => cmd!(self.shell, "./standin {file}"),
            Loading::Program => cmd!(self.shell, "{file}"),
        };
        let printed = silent(command.env("STANDIN_SAVE", saved.path()))?;
        let (mut calls, mut wrappers) = (Vec::new(), 0);
        for mut line in printed.lines() {
            if line.starts_with("wrapper ") {
                each(wrappers, Blob::open(&saved.path().join(format!("{wrappers}.bundle")))?)?;
                wrappers += 1;
                // The line ends with the bundle's first bytes, which do change.
                line = line.rsplit_once(' ').map_or(line, |(call, _)| call);
            }
            calls.push(line.to_owned());
        }
        Ok(calls)
    }

    pub fn original(&self, path: &Path, loading: Loading) -> Result<Original> {
        let artifact = Artifact::open(path)?;
        let mut bundles = Vec::new();
        let calls = self.load(path, loading, |_, seen| {
            let is_seen =
                |bundle: &Bundle| artifact.data.slice(bundle.offset, bundle.size, "").is_ok_and(|it| *it == *seen);
            bundles.push(artifact.bundles.iter().position(is_seen).context("a wrapper points at no bundle")?);
            Ok(())
        })?;
        let original = Original { path: path.to_owned(), loading, calls, bundles, artifact };
        ensure!(original.registrations() > 0, "the original registers no kernel");
        Ok(original)
    }

    /// `file` makes the calls of `original`, and each wrapper leads to the original code for `processor` alone.
    pub fn loads_alike(&self, original: &Original, file: &Path, processor: &str) -> Result<()> {
        let payloads = |bundle: &Bundle, is_wanted: &dyn Fn(&str) -> bool| {
            let contents = bundle.open(HashCheck::Verify)?;
            let mut payloads = Vec::new();
            for entry in bundle.device_entries() {
                if entry.target.as_ref().is_some_and(|target| is_wanted(target.name())) {
                    payloads.push((entry.id.clone(), contents.payload(entry)?.to_vec()));
                }
            }
            anyhow::Ok(payloads)
        };
        let calls = self.load(file, original.loading, |wrapper, seen| {
            let seen = Artifact::parse(format!("wrapper {wrapper}").into(), None, seen)?;
            let found = payloads(seen.bundles.first().context("a wrapper points at no bundle")?, &|_| true)?;
            let before = &original.artifact.bundles[*original.bundles.get(wrapper).context("a wrapper is new")?];
            let expected = payloads(before, &|name| name == processor)?;
            ensure!(!found.is_empty() && found == expected, "wrapper {wrapper} leads to other code");
            Ok(())
        })?;
        ensure!(calls == original.calls, "{} makes other calls than the original", file.display());
        Ok(())
    }

    /// Each other section, with its address and its end. One may take in its padding, so the end is rounded up.
    fn addresses(&self, file: &Path) -> Result<Vec<(String, u64, u64)>> {
        let mut sections = Vec::new();
        for line in silent(cmd!(self.shell, "llvm-size-22 -A {file}"))?.lines().skip(2) {
            if let [name, size, address] = line.split_whitespace().collect::<Vec<_>>()[..]
                && name != ".hip_fatbin"
            {
                let (size, address): (u64, u64) = (size.parse()?, address.parse()?);
                sections.push((name.to_owned(), address, (address + size).next_multiple_of(8)));
            }
        }
        Ok(sections)
    }

    /// The whole test of one pruned file.
    pub fn accept(&self, original: &Original, pruned: &Path, processor: &str) -> Result<()> {
        self.loads_alike(original, pruned, processor)?;
        let addresses = self.addresses(pruned)?;
        ensure!(addresses.len() > 10 && addresses == self.addresses(&original.path)?, "a section has moved");
        // It warns about the build notes of some libraries, pruned or not.
        let warnings =
            |file: &Path| cmd!(self.shell, "readelf --all --wide {file}").quiet().ignore_stdout().read_stderr();
        let found = warnings(pruned)?;
        ensure!(found.is_empty() || found == warnings(&original.path)?, "readelf has new warnings: {found}");

        let more = if original.loading == Loading::Library { LIBRARY_CHAINS } else { &[] };
        for chain in CHAINS.iter().chain(more) {
            let Err(error) = self.survives(original, pruned, chain, processor) else { continue };
            // Some chains break some files whether or not they are pruned.
            let unpruned = self.after(&original.path, chain);
            let calls = unpruned.and_then(|file| self.load(&file, original.loading, |_, _| Ok(())));
            if calls.is_ok_and(|calls| calls == original.calls) {
                return Err(error.context(format!("after {}", chain.join(", then "))));
            }
            println!("  not checked: {}, which also breaks the original", chain.join(", then "));
        }
        self.extracts(pruned, processor)
    }

    fn survives(&self, original: &Original, pruned: &Path, chain: &[&str], processor: &str) -> Result<()> {
        let edited = self.after(pruned, chain)?;
        self.loads_alike(original, &edited, processor)?;
        let (size, before) = (edited.metadata()?.len(), pruned.metadata()?.len());
        ensure!(chain.contains(&PATCHELF) || size <= before + (1 << 16), "it grew");
        Ok(())
    }

    /// A copy of `file` on which each command of `chain` has been run.
    fn after(&self, file: &Path, chain: &[&str]) -> Result<PathBuf> {
        let copy = self.path("edited");
        fs::copy(file, &copy)?;
        for command in chain {
            let mut words = command.split(' ');
            silent(self.shell.cmd(words.next().unwrap_or_default()).args(words).arg(&copy))?;
        }
        Ok(copy)
    }

    /// `llvm-objdump --offloading` finds a code object in every bundle.
    fn extracts(&self, pruned: &Path, processor: &str) -> Result<()> {
        let artifact = Artifact::open(pruned)?;
        let directory = TempDir::new_in(self.directory.path())?;
        let copy = directory.path().join("file");
        fs::hard_link(pruned, &copy)?;
        silent(cmd!(self.shell, "llvm-objdump-22 --offloading {copy}"))?;
        for bundle in &artifact.bundles {
            let contents = bundle.open(HashCheck::Skip)?;
            for entry in bundle.device_entries() {
                let extracted = directory.path().join(format!("file.{}.{}", bundle.index, entry.id));
                let extracted = fs::read(extracted).unwrap_or_default();
                // LLVM 22 extracts the right number of wrong bytes from any compressed bundle, clang's own included.
                let is_same = match bundle.compression() {
                    Some(_) => extracted.len() as u64 == entry.size,
                    None => extracted == *contents.payload(entry)?,
                };
                ensure!(is_same, "llvm-objdump-22 misses the {processor} code of bundle {}", bundle.index);
            }
        }
        Ok(())
    }
}
