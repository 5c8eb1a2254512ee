//! Finds the files that hold a host file's debug information, in the places where a debugger looks.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    Blob, Result,
    analysis::launch::debug::{self, SplitUnit},
};

/// Where distributions install separate debug files, below the root of a system or of an unpacked package.
const SYSTEM_DEBUG_FILES: &str = "usr/lib/debug";

/// The debug information of one host file.
#[derive(Default)]
pub(super) struct DebugFiles {
    pub files: Vec<Blob>,
    /// Why some that the host file refers to is not among them.
    pub missing: Option<String>,
}

impl DebugFiles {
    /// `path` is that of the file which `host` is, or is a member of.
    pub fn find(host: &Blob, path: Option<&Path>) -> Result<Self> {
        let path = path.map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        let mut found = Self::default();
        if debug::is_present(host) {
            found.files.push(host.clone());
        } else if let Some(path) = &path {
            found.add_pdb(host, path)?;
            found.add_separate_file(host, path)?;
        }
        if let Some(dwarf) = found.files.first().filter(|file| debug::is_present(file)) {
            let units = debug::split_units(dwarf)?;
            found.add_split_units(&units, path.as_deref())?;
        }
        Ok(found)
    }

    /// Adds the first of `places` that `is_right`. Gives whether there was one.
    fn add_first(&mut self, places: &[PathBuf], mut is_right: impl FnMut(&Blob) -> Result<bool>) -> Result<bool> {
        let mut stale = None;
        for place in places.iter().filter(|place| place.is_file()) {
            let file = Blob::open(place)?;
            if is_right(&file)? {
                self.files.push(file);
                return Ok(true);
            }
            stale = place.file_name();
        }
        if let Some(name) = stale {
            self.missing = Some(format!("the debug file {} is from another build", name.display()));
        }
        Ok(false)
    }

    fn add_pdb(&mut self, host: &Blob, path: &Path) -> Result<()> {
        let Some((linked_as, guid)) = debug::pdb_link(host) else { return Ok(()) };
        let name = linked_as.rsplit(['/', '\\']).next().unwrap_or_default();
        let places = [path.with_file_name(name), path.with_extension("pdb")];
        self.add_first(&places, |file| Ok(debug::pdb_guid(file)? == guid))?;
        Ok(())
    }

    fn add_separate_file(&mut self, host: &Blob, path: &Path) -> Result<()> {
        let Some(directory) = path.parent() else { return Ok(()) };
        let (id, link) = (debug::build_id(host), debug::debug_link(host));
        let mut places = Vec::new();
        if let Some([first, rest @ ..]) = id {
            let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
            let name = format!(".build-id/{first:02x}/{rest}.debug");
            places.extend([directory.join(&name), directory.join(".debug").join(&name)]);
            places.extend(directory.ancestors().map(|root| root.join(SYSTEM_DEBUG_FILES).join(&name)));
        }
        if let Some(name) = link.and_then(|link| Path::new(link.name).file_name()) {
            places.extend([directory.join(name), directory.join(".debug").join(name)]);
            for root in directory.ancestors() {
                let below = directory.strip_prefix(root).unwrap_or(directory);
                places.push(root.join(SYSTEM_DEBUG_FILES).join(below).join(name));
            }
        }
        let is_right =
            |file: &Blob| id.is_some() && debug::build_id(file) == id || link.is_some_and(|it| it.matches(file));
        self.add_first(&places, |file| Ok(is_right(file)))?;
        Ok(())
    }

    fn add_split_units(&mut self, units: &[SplitUnit], path: Option<&Path>) -> Result<()> {
        // A host file or a package that is read once gives all the units in it.
        let mut known = HashSet::new();
        if let Some(own) = self.files.first().filter(|_| !units.is_empty()) {
            known = debug::split_ids(own)?;
        }
        for unit in units {
            if known.contains(&unit.id) {
                continue;
            }
            let mut places = Vec::new();
            if let Some(path) = path {
                places.extend([path.with_added_extension("dwp"), path.with_file_name("").join(&unit.name)]);
                places.extend(Path::new(&unit.name).file_name().map(|name| path.with_file_name(name)));
                places.push(Path::new(&unit.directory).join(&unit.name));
            }
            let is_found = self.add_first(&places, |file| {
                let ids = debug::split_ids(file)?;
                let is_right = ids.contains(&unit.id);
                if is_right {
                    known.extend(ids);
                }
                Ok(is_right)
            })?;
            if !is_found {
                self.missing.get_or_insert_with(|| "some of its .dwo files were not found".to_owned());
            }
        }
        Ok(())
    }
}
