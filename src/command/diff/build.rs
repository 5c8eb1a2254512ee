//! One build, reduced to the facts that are compared.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use foldhash::HashMap;

use super::{
    code::{CodeFacts, CodeReader},
    targets::{self, Coverage},
};
use crate::{
    Artifact, Error, Inputs, Location, Result,
    format::code_object::Header,
    io::{
        identity::Identity,
        input::{self, Input, Links},
    },
    model::artifact::{Bundle, Content, Entry, EntryCode, EntryKernel, Selection, Usage},
    target::TargetId,
};

/// What to read of both builds.
pub(super) struct Question<'a> {
    pub selection: &'a Selection,
    /// `None` if instructions are not compared.
    pub code: Option<&'a CodeReader>,
}

pub(super) struct Build {
    pub path: Location,
    /// Every binary, also those without device code: one of them may have had some.
    pub files: Vec<File>,
    pub errors: Vec<Error>,
    pub targets: BTreeSet<TargetId>,
    links: Links,
}

#[derive(Default)]
pub(super) struct File {
    pub path: Location,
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
    /// `None` if its instructions were not read.
    pub code: Option<Arc<CodeFacts>>,
}

impl Build {
    /// Kernels are compared only for targets that both builds have, so the smaller says what to read of the larger.
    pub fn read_both(old: &Inputs, new: &Inputs, question: &Question<'_>) -> (Self, Self) {
        let size =
            |inputs: &Inputs| inputs.paths().flat_map(Path::metadata).map(|metadata| metadata.len()).sum::<u64>();
        let swapped = size(new) < size(old);
        let first = Self::read(if swapped { new } else { old }, None, question);
        let second = Self::read(if swapped { old } else { new }, Some(&first.targets), question);
        if swapped { (second, first) } else { (first, second) }
    }

    fn read(inputs: &Inputs, other_targets: Option<&BTreeSet<TargetId>>, question: &Question<'_>) -> Self {
        let scan = input::scan(inputs, |artifact| File::read(artifact, other_targets, question));
        let path = inputs.items.first().map(Input::name).unwrap_or_default();
        let mut files: Vec<File> = scan.results.into_iter().filter(File::has_code).collect();
        files.extend(scan.inputs.other_files.into_iter().map(|other| File { path: other.path, ..File::default() }));
        for file in &mut files {
            let mut parts = file.path.parts_below_input();
            // A package that is the whole build changes its name with every version.
            if parts.len() > 1 && file.path.parts().first() == Some(&path.as_str()) {
                parts.remove(0);
            }
            file.relative_path = parts.join("/");
        }
        Self {
            path: path.into(),
            files,
            errors: scan.inputs.errors,
            targets: scan.inputs.targets,
            links: scan.inputs.links,
        }
    }

    /// For each file of the other build, the file here that its path is a link to. A file is read under one name only.
    pub fn behind_links(&self, others: &[&File]) -> Vec<Option<&File>> {
        if others.is_empty() {
            return Vec::new();
        }
        let identity = |path: &Path| Identity::of(path).ok();
        let by_path: HashMap<_, _> = self.files.iter().map(|file| (file.path.as_str(), file)).collect();
        let on_disk: HashMap<_, _> =
            self.files.iter().filter_map(|file| Some((identity(file.path.as_str().as_ref())?, file))).collect();
        let behind = |other: &&File| {
            let member = self.links.resolve(&self.path.member(&other.relative_path));
            let in_directory = || on_disk.get(&identity(&Path::new(self.path.as_str()).join(&other.relative_path))?);
            by_path.get(member.as_str()).or_else(in_directory).copied()
        };
        others.iter().map(behind).collect()
    }
}

impl File {
    pub fn has_code(&self) -> bool {
        self.size.is_some()
    }

    fn read(artifact: &Artifact, other_targets: Option<&BTreeSet<TargetId>>, question: &Question<'_>) -> Result<Self> {
        let chosen = |bundle: &Bundle| Bundle {
            entries: question.selection.entries(bundle).into_iter().cloned().collect(),
            ..bundle.clone()
        };
        let bundles: Cow<'_, [Bundle]> = if question.selection.targets.is_empty() {
            (&artifact.bundles).into()
        } else {
            artifact.bundles.iter().map(chosen).collect()
        };
        let mut code: BTreeMap<TargetId, Code> = BTreeMap::new();
        for entry in bundles.iter().flat_map(Bundle::device_entries) {
            if let Some(target) = &entry.target {
                code.entry(target.clone()).or_default().size += entry.size;
            }
        }
        let is_shared = |target: &&TargetId| {
            other_targets.is_none_or(|others| others.iter().any(|other| targets::kinship(target, other).is_some()))
        };
        let selection = Selection { targets: code.keys().filter(is_shared).cloned().collect(), kernel: None };
        if !selection.targets.is_empty() {
            let read = |bundle: &Bundle, entry: &Entry, payload: &_| {
                Ok((entry.target.clone(), Code::read(bundle, entry, payload, question)?))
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
            coverage: Coverage::of(&bundles),
            compression: artifact.bundles.iter().filter_map(Bundle::compression).map(|header| header.version).collect(),
            code,
        })
    }
}

impl Code {
    fn read(bundle: &Bundle, entry: &Entry, payload: &[u8], question: &Question<'_>) -> Result<Self> {
        let code = EntryCode::parse(bundle, entry, payload)?;
        let kernels = code.kernels(|name| question.selection.keeps_kernel(name));
        let facts = match (&code, question.code) {
            (EntryCode::Machine(device), Some(reader)) => {
                reader.read(device, &kernels.iter().filter_map(|it| it.metadata).collect::<Vec<_>>())?
            }
            _ => Vec::new(),
        };
        let mut facts = facts.into_iter();
        let kernel = |kernel: EntryKernel<'_>| Kernel {
            code: facts.next().flatten(),
            name: kernel.name.into_owned(),
            usage: kernel.usage,
            arguments: kernel.metadata.and_then(|it| it.explicit_args().map(|arg| arg.offset.zip(arg.size)).collect()),
        };
        Ok(Self {
            size: 0,
            versions: Content::of(payload).header().and_then(Header::version).into_iter().collect(),
            kernels: kernels.into_iter().map(kernel).collect(),
            is_opaque: code.why_no_kernels().is_some(),
        })
    }
}
