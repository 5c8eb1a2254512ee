//! Which Python distribution a library belongs to.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use crate::Location;

/// The files that distributions have installed, for each directory that was looked at.
#[derive(Default)]
pub(super) struct Distributions(HashMap<PathBuf, BTreeMap<PathBuf, String>>);

impl Distributions {
    /// The name and version of the distribution that installed the file or directory at `path`, if a record says so.
    pub(super) fn of(&mut self, path: &Location) -> Option<String> {
        let on_disk = std::path::absolute(path.parts().first()?).ok()?;
        for site in on_disk.ancestors().skip(1) {
            let installed = self.0.entry(site.to_owned()).or_insert_with(|| installed_in(site));
            let inside = on_disk.strip_prefix(site).ok()?;
            if let Some((_, name)) =
                installed.range(inside.to_owned()..).next().filter(|(file, _)| file.starts_with(inside))
            {
                return Some(name.clone());
            }
        }
        None
    }
}

/// The names are only labels, so a record that cannot be read is passed over.
fn installed_in(site: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    let Ok(entries) = fs::read_dir(site) else { return files };
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(release) = name.strip_suffix(".dist-info") else { continue };
        let label = release.replacen('-', " ", 1);
        for line in fs::read_to_string(entry.path().join("RECORD")).unwrap_or_default().lines() {
            // The hash and the size follow the path, which is quoted if it has a comma.
            let file = line.rsplitn(3, ',').last().unwrap_or_default().trim_matches('"');
            if !file.ends_with(".py") && !file.ends_with(".pyc") {
                files.insert(file.into(), label.clone());
            }
        }
    }
    files
}
