//! What becomes of each file of a package.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{
    Options,
    account::{Account, NotShrunk, PrunedFile},
    file,
};
use crate::{
    Artifact, Blob, Cause, Inputs, Location, Progress, Result, Spool,
    base::words,
    format::tensile,
    io::input::{self, look::Package, meter::Meter},
    model::{
        artifact::{Bundle, Container, Kind},
        runtime::Form,
    },
    rewrite::{
        Plan, Rewrite,
        package::{self, Change, Editor, Format},
    },
    target::TargetId,
};

/// The target and size of each entry of a file.
type Entries = Vec<(TargetId, u64)>;

pub(super) struct Pruner<'a> {
    options: &'a Options,
    account: Mutex<Account>,
    /// What the bundles of all members may inflate to. The files of a directory each have their own limit.
    meter: Option<Meter>,
}

impl Editor for Pruner<'_> {
    /// Tensile's indexes hold no code, and its code is found by name, so the name decides.
    fn drops_by_name(&self, path: &Location, size: Option<u64>) -> bool {
        let Some(tensile::Name { role, target: Some(target), .. }) = tensile::Name::parse(path.name()) else {
            return false;
        };
        let stays = self.options.choice.keeps_alone(&target);
        if let Some(size) = size {
            if role == tensile::Role::Code {
                self.account().count(&target, size, stays);
            }
            if !stays {
                self.changed(path, size, None, Vec::new());
            }
        }
        !stays
    }

    fn edit(&self, path: &Location, data: &Blob) -> Result<Change> {
        if tensile::Name::parse(path.name())
            .is_some_and(|name| name.target.is_some() || name.role != tensile::Role::Code)
        {
            return Ok(Change::Keep);
        }
        if let Some(package) = Package::of(data) {
            return self.edit_package(path, data, package);
        }
        let artifact = Artifact::parse(path.clone(), None, data.clone())?;
        if let Some(meter) = &self.meter {
            meter.charge(artifact.inflated_size())?;
        }
        if is_for_one_gpu(&artifact) {
            Ok(self.keep_or_drop(path, data, entries_of(&artifact)))
        } else if artifact.has_member_per_target() {
            Ok(self.keep(path, &entries_of(&artifact), "the members of an archive are not removed"))
        } else {
            self.edit_binary(&artifact)
        }
    }
}

impl<'a> Pruner<'a> {
    pub fn new(options: &'a Options, package_size: Option<usize>) -> Self {
        let meter = package_size.map(|size| Meter::new(size as u64, 0, Progress::default()));
        Self { options, account: Mutex::default(), meter }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn changed(&self, path: &Location, input_size: u64, size: Option<u64>, emptied_bundles: Vec<usize>) {
        self.account().files.push(PrunedFile { path: path.clone(), input_size, size, emptied_bundles });
    }

    fn not_shrunk(&self, path: &Location, reason: impl Into<String>) {
        self.account().not_shrunk.push(NotShrunk { path: path.clone(), reason: reason.into() });
    }

    /// The file stays whole. `reason` is reported if it has code that should not.
    fn keep(&self, path: &Location, entries: &Entries, reason: &str) -> Change {
        for (target, size) in entries {
            self.account().count(target, *size, true);
        }
        if entries.iter().any(|(target, _)| !self.options.choice.keeps_alone(target)) {
            self.not_shrunk(path, reason);
        }
        Change::Keep
    }

    /// A file that a program picks by GPU stays if any kept GPU could use it: how the program picks is not known.
    fn keep_or_drop(&self, path: &Location, data: &Blob, entries: Entries) -> Change {
        if entries.is_empty() || entries.iter().any(|(target, _)| self.options.choice.keeps_alone(target)) {
            return self.keep(path, &entries, "it also holds code that is kept, in a form that is not rewritten");
        }
        for (target, size) in &entries {
            self.account().count(target, *size, false);
        }
        self.changed(path, data.len() as u64, None, Vec::new());
        Change::Drop
    }

    fn edit_binary(&self, artifact: &Artifact) -> Result<Change> {
        let Options { choice, packing, allow_empty, hash_check, .. } = self.options;
        let mut plans = file::plans(artifact, choice);
        let mut reasons = Vec::from_iter(file::spare_embedded_code(&mut plans));
        if !allow_empty && let count @ 1.. = file::spare(&mut plans, Plan::is_emptied) {
            let bundles = words::count(count, "bundle");
            reasons.push(format!("{bundles} would be left with no device code, which needs --allow-empty"));
        }
        let rewritten = Rewrite::new(artifact, plans, *packing, *hash_check).and_then(|rewrite| {
            let data = if rewrite.changes() { Some(rewrite.to_blob()?) } else { None };
            Ok((rewrite, data))
        });
        let (rewrite, data) = match rewritten {
            Ok(rewritten) => rewritten,
            // What is sound but cannot be rewritten must not keep the rest from shrinking.
            Err(error) if matches!(error.cause(), Cause::Refused(_)) => {
                return Ok(self.keep(&artifact.path, &entries_of(artifact), &error.cause().to_string()));
            }
            Err(error) => return Err(error),
        };
        self.account().count_plans(rewrite.plans());
        for reason in reasons {
            self.not_shrunk(&artifact.path, reason);
        }
        let Some(data) = data else { return Ok(Change::Keep) };
        let emptied = file::emptied_bundles(rewrite.plans());
        self.changed(&artifact.path, artifact.data.len() as u64, Some(data.len() as u64), emptied);
        Ok(Change::Replace(data))
    }

    /// A package inside another is not rewritten, because the outer one may hold its hash, as a container image does.
    fn edit_package(&self, path: &Location, data: &Blob, package: Package) -> Result<Change> {
        if path.package().is_none()
            && let Ok(Some(wheel @ Format::Wheel(_))) = Format::of(data)
        {
            let mut spool = Spool::new(data.budget());
            wheel.rewrite(path, data, self, &mut spool)?;
            let is_changed = self.account().files.iter().any(|file| file.path.package().as_ref() == Some(path));
            return Ok(if is_changed { Change::Replace(spool.finish()?) } else { Change::Keep });
        }
        let describe = |artifact: &Artifact| {
            Ok((is_for_one_gpu(artifact) && artifact.path.package().is_none(), entries_of(artifact)))
        };
        let scan = input::scan_apart(Inputs::bytes(path.name(), data.clone()), describe);
        let is_droppable = match package {
            Package::Aks2 => true,
            Package::Zip => package::holds_only_aks2(data),
            // One compressed file, and not a tar file.
            Package::Compressed(_) => scan.results.iter().all(|(is_alone, _)| *is_alone),
            _ => false,
        };
        let entries = scan.results.into_iter().flat_map(|(_, entries)| entries).collect();
        if is_droppable && scan.inputs.errors.is_empty() {
            return Ok(self.keep_or_drop(path, data, entries));
        }
        Ok(self.keep(path, &entries, "it is a package or a compressed file itself; prune it on its own"))
    }
}

/// Whether a program picks this file, among others, for the GPU that it finds.
fn is_for_one_gpu(artifact: &Artifact) -> bool {
    match artifact.kind {
        // A compiler links a library of bitcode into code for any GPU, whichever it was built for.
        Kind::Bare(Container::Bitcode) => {
            artifact.targets().iter().all(|it| artifact.path.innermost().contains(it.name()))
        }
        Kind::Bare(container) if container.is_bare_code() || container == Container::Kpack => true,
        Kind::Bare(_) => {
            let targets = artifact.targets();
            let is_one_processor = targets.first().map(|it| it.name()) == targets.last().map(|it| it.name());
            is_one_processor && Form::of(artifact) == Form::PerProcessor
        }
        _ => false,
    }
}

fn entries_of(artifact: &Artifact) -> Entries {
    let entries = artifact.bundles.iter().flat_map(Bundle::device_entries).filter(|entry| entry.is_amd());
    entries.filter_map(|entry| Some((entry.target.clone()?, entry.size))).collect()
}
