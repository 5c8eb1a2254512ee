//! Paths inside packages and images, where links lead to other members and never to the host's files.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use crate::Location;

/// As many links as Linux follows for one path.
const MOST_LINKS: usize = 40;

/// The links inside packages, and which packages are whole file systems.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// For each package, the path of each link and its target as it is stored.
    by_package: BTreeMap<Location, BTreeMap<String, String>>,
    images: BTreeSet<Location>,
}

impl Links {
    /// What `location` leads to inside its package, with `..` and links followed. A path on disk is returned as it is.
    pub fn resolve(&self, location: &Location) -> Location {
        let Some(package) = location.package() else { return location.clone() };
        let links = self.by_package.get(&package);
        let mut path = follow(location.innermost(), |path| links?.get(path).map(String::as_str));
        if location.ends_with('/') && !path.is_empty() {
            path.push('/');
        }
        package.member(&path)
    }

    /// What a member of a package reaches by `path`, which starts at the top of that package.
    pub(crate) fn seen_from(&self, member: &Location, path: &Path) -> PathBuf {
        match member.package().filter(|package| self.by_package.contains_key(package)) {
            Some(package) => self.resolve(&package.member(&path.to_string_lossy())).innermost().into(),
            None => normalized(path),
        }
    }

    /// The links inside `package`.
    pub fn inside<'a>(&'a self, package: &'a Location) -> impl Iterator<Item = Location> + 'a {
        self.by_package.get(package).into_iter().flat_map(BTreeMap::keys).map(|path| package.member(path))
    }

    /// The container image or file system that `location` lies in. Nothing outside it is installed beside its files.
    pub fn image_of(&self, location: &Location) -> Option<Location> {
        location.package().filter(|package| self.images.contains(package))
    }

    #[cfg(feature = "packages")]
    pub(super) fn add(&mut self, package: &Location, links: BTreeMap<String, String>, is_image: bool) {
        if is_image {
            self.images.insert(package.clone());
        }
        if !links.is_empty() {
            self.by_package.entry(package.clone()).or_default().extend(links);
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        for (package, links) in other.by_package {
            self.by_package.entry(package).or_default().extend(links);
        }
        self.images.extend(other.images);
    }
}

/// `path` with `.` and `..` resolved as text.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// `path` from the top of a package, with no `.`, `..` or link left in it. In a loop of links, one of them is left.
pub(super) fn follow<'a>(path: &'a str, target_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut real = String::new();
    let mut pending: Vec<&str> = path.rsplit('/').collect();
    let mut followed = 0;
    while let Some(name) = pending.pop() {
        match name {
            "" | "." => {}
            ".." => real.truncate(real.rfind('/').unwrap_or(0)),
            _ => {
                let directory_end = real.len();
                if directory_end > 0 {
                    real.push('/');
                }
                real.push_str(name);
                if followed < MOST_LINKS
                    && let Some(target) = target_of(&real)
                {
                    followed += 1;
                    real.truncate(if target.starts_with('/') { 0 } else { directory_end });
                    pending.extend(target.rsplit('/'));
                }
            }
        }
    }
    real
}

#[cfg(test)]
mod tests {
    use super::follow;

    #[test]
    fn links_are_followed_before_dots_and_never_leave_the_package() {
        let links = [("opt/rocm", "/etc/alt"), ("etc/alt", "../opt/rocm-7/lib"), ("loop", "loop"), ("out", "../../..")];
        let real = |path| follow(path, |path| Some(links.iter().find(|(link, _)| *link == path)?.1));
        assert_eq!(real("./opt/rocm/../.kpack//a"), "opt/rocm-7/.kpack/a");
        assert_eq!(real("out/etc/passwd"), "etc/passwd");
        assert_eq!(real("loop/x"), "loop/x");
    }
}
