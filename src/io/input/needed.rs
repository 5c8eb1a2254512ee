//! The shared libraries that a program loads, found as the dynamic linker would find them, without running anything.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    env, fs,
    path::{Path, PathBuf},
};

use object::{Architecture, Endianness, Object, elf, read::elf::ElfFile64};

use super::{Inputs, directory::Identity};
use crate::Blob;

const SYSTEM_DIRECTORIES: &[&str] = &["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// What some programs need, directly or not.
#[derive(Debug, Default)]
pub struct Dependencies {
    /// The libraries, in the order of loading.
    pub found: Vec<PathBuf>,
    /// The names that no search led to.
    pub missing: BTreeSet<String>,
}

#[derive(Default)]
struct Needs {
    architecture: Option<Architecture>,
    is_windows: bool,
    names: Vec<String>,
    /// Searched before `LD_LIBRARY_PATH`, for the dependencies' dependencies too.
    rpath: Vec<PathBuf>,
    /// Searched after it, and only for this file's own.
    runpath: Vec<PathBuf>,
}

impl Dependencies {
    /// Follows those of `inputs` that are ELF or PE files. A damaged one needs nothing here; reading it reports the damage.
    pub fn of(inputs: &Inputs) -> Self {
        let paths: Vec<&Path> = inputs.paths().collect();
        let mut dependencies = Self::default();
        let mut seen: HashSet<_> = paths.iter().filter_map(|path| Identity::of(path).ok()).collect();
        let system = std::cell::LazyCell::new(system_directories);
        for (root, needs) in paths.iter().filter_map(|path| Some((path, Needs::of(path)?))) {
            let variable = if needs.is_windows { "PATH" } else { "LD_LIBRARY_PATH" };
            let mut listed: Vec<_> = inputs.environment.get(variable).iter().flat_map(env::split_paths).collect();
            listed.splice(..0, root.parent().filter(|_| needs.is_windows).map(Path::to_owned));
            let mut loaded = HashSet::new();
            let mut queue = VecDeque::from([needs]);
            while let Some(needs) = queue.pop_front() {
                for name in needs.names.iter().filter(|name| loaded.insert((*name).clone())) {
                    let rpath = needs.rpath.iter().filter(|_| needs.runpath.is_empty());
                    let directories = rpath.chain(&listed).chain(&needs.runpath).chain(&*system);
                    let candidates: Vec<PathBuf> = if name.contains('/') {
                        vec![name.into()]
                    } else {
                        directories.map(|it| it.join(name)).collect()
                    };
                    let mut readable = candidates.into_iter().filter_map(|path| Some((Needs::of(&path)?, path)));
                    match readable.find(|(its, _)| its.architecture.is_none_or(|it| Some(it) == needs.architecture)) {
                        Some((mut its, path)) if Identity::of(&path).is_ok_and(|it| seen.insert(it)) => {
                            its.rpath.extend(needs.rpath.iter().cloned());
                            dependencies.found.push(path);
                            queue.push_back(its);
                        }
                        Some(_) => {}
                        None => drop(dependencies.missing.insert(name.clone())),
                    }
                }
            }
        }
        dependencies
    }
}

impl Needs {
    /// `None` unless `path` is a regular file that a 64-bit process could load.
    fn of(path: &Path) -> Option<Self> {
        let data = path.is_file().then(|| Blob::open(path).ok())??;
        match data.peek(&mut [0; 5]) {
            [b'M', b'Z', ..] => Some(Self::of_windows(&data).unwrap_or_default()),
            b"\x7fELF\x02" => Some(Self::of_elf(path, &data).unwrap_or_default()),
            _ => None,
        }
    }

    fn of_elf(path: &Path, data: &[u8]) -> Option<Self> {
        let file = ElfFile64::<Endianness>::parse(data).ok()?;
        let table = file.elf_dynamic_table().ok()?;
        let strings = |tag| {
            let of_tag = table.iter().filter(move |entry| entry.tag == tag);
            of_tag.filter_map(|entry| Some(String::from_utf8_lossy(table.string(entry).ok()?).into_owned()))
        };
        let real = if path.is_symlink() { fs::canonicalize(path).ok()? } else { Path::new(".").join(path) };
        let origin = real.parent()?.to_string_lossy();
        let directories = |tag| {
            let lists: Vec<String> = strings(tag).collect();
            let expand = |it: &str| PathBuf::from(it.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin));
            lists.iter().flat_map(|list| list.split(':')).map(expand).collect()
        };
        Some(Self {
            architecture: Some(file.architecture()),
            is_windows: false,
            names: strings(elf::DT_NEEDED).collect(),
            rpath: directories(elf::DT_RPATH),
            runpath: directories(elf::DT_RUNPATH),
        })
    }

    fn of_windows(data: &[u8]) -> Option<Self> {
        let names = goblin::pe::PE::parse(data).ok()?.libraries.iter().map(|name| (*name).to_owned()).collect();
        Some(Self { is_windows: true, names, ..Self::default() })
    }
}

/// The directories that `ldconfig` makes its cache from.
fn system_directories() -> Vec<PathBuf> {
    let more: BTreeSet<_> =
        fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten().map(|it| it.path()).collect();
    let files = more.into_iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "conf"));
    let texts: Vec<_> = files.chain(["/etc/ld.so.conf".into()]).filter_map(|it| fs::read_to_string(it).ok()).collect();
    let lines = texts.iter().flat_map(|text| text.lines()).filter_map(|line| line.split('#').next()).map(str::trim);
    lines.filter(|line| line.starts_with('/')).chain(SYSTEM_DIRECTORIES.iter().copied()).map(PathBuf::from).collect()
}
