//! The shared libraries that a program loads, found as the dynamic linker would find them, without running anything.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashSet, VecDeque},
    env, fs,
    path::{Path, PathBuf},
};

use super::{Environment, Inputs};
use crate::{
    Blob,
    format::host::{Needs, System},
    io::identity::Identity,
};

/// What some programs need, directly or not.
#[derive(Debug, Default)]
pub struct Dependencies {
    /// The libraries, in the order of loading.
    pub found: Vec<PathBuf>,
    /// The names that no search led to.
    pub missing: BTreeSet<String>,
    /// The programs and libraries whose own needs are not known, because their tables cannot be read.
    pub unreadable: BTreeSet<PathBuf>,
}

impl Dependencies {
    /// Follows those of `inputs` that are ELF or PE files.
    pub fn of(inputs: &Inputs) -> Self {
        let (mut dependencies, mut roots) = (Self::default(), Vec::new());
        for path in inputs.paths() {
            let Some(data) = regular_file(path) else { continue };
            if let Some(needs) = Needs::of(&data) {
                roots.push((path, needs));
            } else if data.starts_with(&object::elf::ELFMAG) || data.starts_with(b"MZ") {
                dependencies.unreadable.insert(path.to_owned());
            }
        }
        // A library that a program among the inputs loads is searched from as that program's, and not again on its own.
        roots.sort_by_key(|(_, needs)| !needs.is_program);
        let mut known: HashSet<Identity> = inputs.paths().flat_map(Identity::of).collect();
        let mut reached = HashSet::new();
        let configured: LazyCell<Vec<PathBuf>> = LazyCell::new(configured_directories);
        for (path, needs) in roots {
            if Identity::of(path).is_ok_and(|identity| reached.contains(&identity)) {
                continue;
            }
            let (loaded, missing) = load(Binary::root(path, needs), &inputs.environment, &configured);
            dependencies.missing.extend(missing);
            for Loaded { identity, path, is_readable } in loaded {
                reached.insert(identity.clone());
                if known.insert(identity) {
                    if !is_readable {
                        dependencies.unreadable.insert(path.clone());
                    }
                    dependencies.found.push(path);
                }
            }
        }
        dependencies
    }
}

/// A program or library in a process.
struct Binary {
    needs: Needs,
    /// What `$ORIGIN` stands for in it.
    origin: PathBuf,
    /// The `DT_RPATH` of the binary that loaded it, of the one that loaded that, and so on.
    inherited: Vec<PathBuf>,
}

impl Binary {
    /// Only a program's own path has its links resolved. A library's origin is where it was found, link or not.
    fn root(path: &Path, needs: Needs) -> Self {
        let real = if needs.is_program && path.is_symlink() { fs::canonicalize(path).ok() } else { None };
        Self { origin: directory_of(real.as_deref().unwrap_or(path)), needs, inherited: Vec::new() }
    }

    /// The paths that `text` can stand for. `$LIB` is fixed when glibc is built, and differs between distributions.
    fn expand(&self, text: &str) -> Vec<PathBuf> {
        let fill = |text: &str, name: &str, value: &str| {
            text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        };
        let processor = self.needs.system.processor();
        let mut paths = Vec::new();
        for lib in [&format!("lib/{processor}-linux-gnu"), "lib64", "lib"] {
            let text = fill(&fill(text, "LIB", lib), "PLATFORM", processor);
            paths.push(PathBuf::from(fill(&text, "ORIGIN", &self.origin.to_string_lossy())));
        }
        paths.dedup();
        paths
    }

    /// An empty list has no directories, but an empty item in a list is the current one.
    fn directories(&self, list: Option<&str>, separators: &[char]) -> Vec<PathBuf> {
        let Some(list) = list.filter(|list| !list.is_empty()) else { return Vec::new() };
        list.split(separators).flat_map(|item| self.expand(item)).collect()
    }

    /// Its `DT_RPATH`, which a `DT_RUNPATH` cancels, and those that it inherits.
    fn rpath(&self) -> Vec<PathBuf> {
        let own = self.needs.rpath.as_deref().filter(|_| self.needs.runpath.is_none());
        [self.directories(own, &[':']), self.inherited.clone()].concat()
    }

    /// Where its dependencies are looked for, in order. `listed` come from the environment.
    fn search_path(&self, listed: &[PathBuf], configured: &[PathBuf]) -> Vec<PathBuf> {
        if self.needs.system == System::Windows {
            return [listed, std::slice::from_ref(&self.origin)].concat();
        }
        let mut directories = if self.needs.runpath.is_none() { self.rpath() } else { Vec::new() };
        directories.extend_from_slice(listed);
        directories.extend(self.directories(self.needs.runpath.as_deref(), &[':']));
        if self.needs.uses_default_directories {
            directories.extend_from_slice(configured);
            directories.extend(self.directories(Some("/$LIB:/usr/$LIB"), &[':']));
        }
        // Which level the CPU has is not known, so the build for the highest is taken.
        let mut with_levels = Vec::new();
        for directory in directories {
            let by_level = directory.join("glibc-hwcaps");
            if by_level.is_dir() {
                with_levels.extend(self.needs.system.levels().iter().map(|level| by_level.join(level)));
            }
            with_levels.push(directory);
        }
        with_levels
    }

    /// The first file called `name` that is not for another machine. The loader stops at a damaged one too.
    fn find(&self, name: &str, search_path: &[PathBuf]) -> Option<(PathBuf, Option<Needs>)> {
        let mut candidates = Vec::new();
        if name.contains('/') {
            candidates = self.expand(name);
        } else if self.needs.system == System::Windows {
            candidates.extend(search_path.iter().filter_map(|directory| in_any_case(directory, name)));
        } else {
            candidates.extend(search_path.iter().map(|directory| directory.join(name)));
        }
        for path in candidates {
            let Some(data) = regular_file(&path) else { continue };
            match Needs::of(&data) {
                Some(needs) if needs.system != self.needs.system => {}
                needs => return Some((path, needs)),
            }
        }
        None
    }
}

/// A library that a search led to.
struct Loaded {
    identity: Identity,
    path: PathBuf,
    /// Whether its own needs are known.
    is_readable: bool,
}

/// The libraries that a process gets for `root`, breadth first as they are loaded, and the names that it does not find.
fn load(
    mut root: Binary,
    environment: &Environment,
    configured: &LazyCell<Vec<PathBuf>>,
) -> (Vec<Loaded>, Vec<String>) {
    let variable = |name| environment.get(name).map(|value| value.to_string_lossy());
    let mut listed = Vec::new();
    if root.needs.system == System::Windows {
        listed.push(root.origin.clone());
        listed.extend(environment.get("PATH").iter().flat_map(env::split_paths));
    } else {
        listed = root.directories(variable("LD_LIBRARY_PATH").as_deref(), &[':', ';']);
        let preloaded = variable("LD_PRELOAD").unwrap_or_default();
        let preloaded = preloaded.split([':', ' ']).filter(|name| !name.is_empty()).map(str::to_owned);
        root.needs.names.splice(..0, preloaded);
    }
    let (mut loaded, mut missing) = (Vec::new(), Vec::new());
    let mut names: HashSet<String> = root.needs.soname.iter().cloned().collect();
    let mut files = HashSet::new();
    let mut queue = VecDeque::from([root]);
    while let Some(binary) = queue.pop_front() {
        let search_path = LazyCell::new(|| binary.search_path(&listed, configured));
        for name in &binary.needs.names {
            if !names.insert(name.clone()) {
                continue;
            }
            let Some((path, needs)) = binary.find(name, &search_path) else {
                missing.push(name.clone());
                continue;
            };
            let Some(identity) = Identity::of(&path).ok().filter(|it| files.insert(it.clone())) else { continue };
            let is_readable = needs.is_some();
            if let Some(needs) = needs {
                // A library that is loaded also answers to its own name.
                names.extend(needs.soname.clone());
                queue.push_back(Binary { needs, origin: directory_of(&path), inherited: binary.rpath() });
            }
            loaded.push(Loaded { identity, path, is_readable });
        }
    }
    (loaded, missing)
}

/// `None` for one that cannot be opened, which a loader passes over, and for a pipe, which can be read only once.
fn regular_file(path: &Path) -> Option<Blob> {
    if path.is_file() { Blob::open(path).ok() } else { None }
}

fn directory_of(path: &Path) -> PathBuf {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
}

/// The files in `directory`, in order. To a loader, one that cannot be read is empty.
fn files_in(directory: &Path) -> BTreeSet<PathBuf> {
    let Ok(entries) = fs::read_dir(directory) else { return BTreeSet::new() };
    entries.map_while(Result::ok).map(|entry| entry.path()).collect()
}

fn in_any_case(directory: &Path, name: &str) -> Option<PathBuf> {
    files_in(directory).into_iter().find(|path| path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name)))
}

/// The directories that `ldconfig` makes its cache from.
fn configured_directories() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = files_in(Path::new("/etc/ld.so.conf.d")).into_iter().collect();
    files.retain(|path| path.extension().is_some_and(|suffix| suffix == "conf"));
    files.push("/etc/ld.so.conf".into());
    let mut directories = Vec::new();
    for file in files {
        for line in fs::read_to_string(file).unwrap_or_default().lines() {
            let directory = line.split('#').next().unwrap_or_default().trim();
            if directory.starts_with('/') {
                directories.push(directory.into());
            }
        }
    }
    directories
}
