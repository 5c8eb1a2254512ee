//! One build, reduced to the facts that are compared.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use super::targets::{self, Coverage};
use crate::{
    Artifact, Error, Result,
    artifact::{Bundle, Entry, Selection},
    code_object::{self, CodeObject},
    input,
    kernels::Usage,
    target::TargetId,
    words,
};

pub(super) struct Build {
    pub path: String,
    /// Every binary, also those without device code: one of them may have had some.
    pub files: Vec<File>,
    pub errors: Vec<Error>,
    targets: BTreeSet<TargetId>,
}

#[derive(Default)]
pub(super) struct File {
    pub path: String,
    /// Its path within the directory or package; its name, if it is the whole build.
    pub relative_path: String,
    pub size: Option<u64>,
    pub coverage: Coverage,
    /// The header versions of its compressed bundles.
    pub compression: BTreeSet<u16>,
    pub code: BTreeMap<TargetId, Code>,
}

/// All that one file holds for one target.
#[derive(Default)]
pub(super) struct Code {
    /// Uncompressed.
    pub size: u64,
    pub versions: BTreeSet<u32>,
    pub kernels: Vec<Kernel>,
    /// Whether some entry does not say which kernels it has.
    pub is_opaque: bool,
}

pub(super) struct Kernel {
    pub name: String,
    pub usage: Usage,
    /// The offset and size of each explicit argument; `None` in bitcode.
    pub arguments: Option<Vec<(u64, u64)>>,
}

impl Build {
    /// Kernels are compared only for targets that both builds have, so the smaller says what to read of the larger.
    pub fn read_both(old: &Path, new: &Path) -> (Self, Self) {
        let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        let swapped = size(new) < size(old);
        let first = Self::read(if swapped { new } else { old }, None);
        let second = Self::read(if swapped { old } else { new }, Some(&first.targets));
        if swapped { (second, first) } else { (first, second) }
    }

    fn read(path: &Path, other_targets: Option<&BTreeSet<TargetId>>) -> Self {
        let scan = input::scan(&[path.to_owned()], |artifact| File::read(artifact, other_targets));
        let path = path.display().to_string();
        let mut files: Vec<File> = scan.results.into_iter().filter(File::has_code).collect();
        files.extend(scan.leftovers.other_files.into_iter().map(|other| File { path: other.path, ..File::default() }));
        for file in &mut files {
            let inside = file.path.strip_prefix(&path).unwrap_or_default().trim_start_matches(['!', '/', '\\']);
            let name = words::file_name(&file.path);
            file.relative_path = if inside.is_empty() { name } else { inside }.to_owned();
        }
        Self { path, files, errors: scan.leftovers.errors, targets: scan.leftovers.targets }
    }
}

impl File {
    pub fn has_code(&self) -> bool {
        self.size.is_some()
    }

    fn read(artifact: &Artifact, other_targets: Option<&BTreeSet<TargetId>>) -> Result<Self> {
        let mut code: BTreeMap<TargetId, Code> = BTreeMap::new();
        for entry in artifact.bundles.iter().flat_map(Bundle::device_entries) {
            entry.target.iter().for_each(|target| code.entry(target.clone()).or_default().size += entry.size);
        }
        let is_shared = |target: &&TargetId| {
            other_targets.is_none_or(|others| others.iter().any(|other| targets::kinship(target, other).is_some()))
        };
        let selection = Selection { targets: code.keys().filter(is_shared).cloned().collect(), kernel: None };
        if !selection.targets.is_empty() {
            let read = |bundle: &Bundle, entry: &Entry, payload: &_| {
                Ok((entry.target.clone(), Code::read(bundle, entry, payload)?))
            };
            for (target, part) in
                artifact.map_entries(&selection, |bundle, entry, payload| read(bundle, entry, &**payload))?
            {
                let Some(whole) = target.and_then(|target| code.get_mut(&target)) else { continue };
                whole.versions.extend(part.versions);
                whole.kernels.extend(part.kernels);
                whole.is_opaque |= part.is_opaque;
            }
        }
        Ok(Self {
            path: artifact.path.clone(),
            relative_path: String::new(),
            size: artifact.has_amd_code().then_some(artifact.data.len() as u64),
            coverage: Coverage::of(&artifact.bundles),
            compression: artifact.bundles.iter().filter_map(Bundle::compression).map(|header| header.version).collect(),
            code,
        })
    }
}

impl Code {
    fn read(bundle: &Bundle, entry: &Entry, payload: &[u8]) -> Result<Self> {
        if let Some(names) =
            entry.with_bitcode(bundle, payload, |module| Ok(Selection::default().kernels_in(&module)))?
        {
            let kernel = |name| Kernel { name, usage: Usage::default(), arguments: None };
            return Ok(Self { kernels: names.into_iter().map(kernel).collect(), ..Self::default() });
        }
        let code = entry.with_code_object(bundle, payload, |object| Self::of_object(&object))?;
        Ok(code.unwrap_or(Self { is_opaque: true, ..Self::default() }))
    }

    fn of_object(object: &CodeObject<'_>) -> Result<Self> {
        let versions = object.header().version().into_iter().collect();
        if object.header().why_not_decoded().is_some() {
            return Ok(Self { versions, is_opaque: true, ..Self::default() });
        }
        let (metadata, symbols, processor) = (object.metadata()?, object.symbols()?, object.header().processor());
        let kernel = |kernel: &code_object::Kernel<'_>| Kernel {
            name: kernel.name.to_owned(),
            usage: Usage::of(processor, kernel, object.descriptor(&symbols, kernel).as_ref()),
            arguments: kernel.explicit_args().map(|argument| argument.offset.zip(argument.size)).collect(),
        };
        Ok(Self { versions, kernels: metadata.kernels.iter().map(kernel).collect(), ..Self::default() })
    }
}
