//! Directories. Links stay links, and files keep their modes and dates.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Change, Editor, read_head};
use crate::{
    Blob, Error, Location, MemoryBudget, Result,
    io::{
        identity::Identity,
        input::look,
        output::{StagedDirectory, write_in_steps},
    },
    model::artifact::in_order,
};

/// The bytes in the files of a directory, and in those of its copy.
pub struct Sizes {
    pub before: u64,
    pub after: u64,
}

/// One name under the input.
struct Item {
    from: PathBuf,
    to: PathBuf,
    location: Location,
    metadata: Metadata,
}

/// Makes `output` a copy of `input` as `editor` changes it, unless `check` objects to the copy, which it is given the path of.
pub fn rewrite(
    input: &Path,
    output: &Path,
    editor: &dyn Editor,
    check: impl FnOnce(&Path) -> Result<()>,
) -> Result<Sizes> {
    let in_output = |error: io::Error| Error::from(error).in_file(output.display());
    let output = &free_directory(input, output).map_err(|error| error.in_file(output.display()))?;
    let staged = StagedDirectory::create(output.parent().unwrap_or(output)).map_err(in_output)?;
    let (mut directories, mut files, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for entry in WalkDir::new(input).sort_by_file_name() {
        let from = entry.map_err(|error| Error::from(io::Error::from(error)).in_file(input.display()))?.into_path();
        let location = Location::under(input, &from);
        let metadata = if from == input { fs::metadata(&from) } else { fs::symlink_metadata(&from) };
        let metadata = metadata.map_err(|error| Error::from(error).in_file(&location))?;
        let item = Item { to: staged.path().join(from.strip_prefix(input).unwrap_or(&from)), from, location, metadata };
        match item.metadata.file_type() {
            kind if kind.is_dir() => {
                fs::create_dir_all(&item.to).map_err(in_output)?;
                directories.push(item);
            }
            kind if kind.is_file() => files.push(item),
            kind if kind.is_symlink() => links.push(item),
            _ => return Err(Error::refused("a pipe, socket or device cannot be copied").in_file(item.location)),
        }
    }

    let (sizes, dropped) = copy_files(&files, editor)?;
    for link in links {
        let leads_nowhere = fs::canonicalize(&link.from).is_ok_and(|target| dropped.contains(&target));
        if !editor.drops_by_name(&link.location, None) && !leads_nowhere {
            copy_link(&link).map_err(|error| Error::from(error).in_file(&link.location))?;
        }
    }
    check(staged.path())?;
    // Last, and from the inside out, because a directory may be closed to writing.
    for directory in directories.iter().rev() {
        copy_attributes(directory).map_err(in_output)?;
    }
    staged.publish(output).map_err(in_output)?;
    Ok(sizes)
}

/// The real path of `output`, which must be empty or absent, and outside `input`.
fn free_directory(input: &Path, output: &Path) -> Result<PathBuf> {
    let real = match (fs::canonicalize(output), output.parent(), output.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => fs::canonicalize(Path::new(".").join(parent))?.join(name),
        (Err(error), ..) => return Err(error.into()),
    };
    if real.starts_with(fs::canonicalize(input)?) {
        return Err(Error::refused("this output is inside the input; choose another name"));
    }
    if output == Path::new("-") || (real.exists() && fs::read_dir(&real)?.next().is_some()) {
        return Err(Error::refused("the copy of a directory needs a new or empty directory"));
    }
    Ok(real)
}

/// Copies each file once, however many names it has. Also returns the real paths of those that were left out.
fn copy_files(files: &[Item], editor: &dyn Editor) -> Result<(Sizes, HashSet<PathBuf>)> {
    let (mut sizes, mut dropped) = (Sizes { before: 0, after: 0 }, HashSet::new());
    // The names of each file that are not dropped by name.
    let (mut groups, mut positions) = (Vec::<Vec<&Item>>::new(), HashMap::new());
    for file in files {
        let identity = Identity::of(&file.from).map_err(|error| Error::from(error).in_file(&file.location))?;
        let position = *positions.entry(identity).or_insert_with(|| {
            sizes.before += file.metadata.len();
            groups.push(Vec::new());
            groups.len() - 1
        });
        if editor.drops_by_name(&file.location, Some(file.metadata.len())) {
            dropped.extend(fs::canonicalize(&file.from));
        } else if let Some(names) = groups.get_mut(position) {
            names.push(file);
        }
    }
    let budget = MemoryBudget::default();
    let copy = |names: &Vec<&Item>| {
        let Some((first, others)) = names.split_first() else { return Ok(None) };
        copy_file(first, others, editor, &budget).map_err(|error| error.in_file(&first.location))
    };
    for (names, size) in groups.iter().zip(in_order(groups.par_iter().map(copy))?) {
        match size {
            Some(size) => sizes.after += size,
            None => dropped.extend(names.iter().filter_map(|file| fs::canonicalize(&file.from).ok())),
        }
    }
    Ok((sizes, dropped))
}

/// Returns the size of the copy; `None` if the file is left out.
fn copy_file(file: &Item, other_names: &[&Item], editor: &dyn Editor, budget: &MemoryBudget) -> Result<Option<u64>> {
    let mut change = Change::Keep;
    if look::is_worth_reading(&file.location, &read_head(&mut File::open(&file.from)?)?) {
        change = editor.edit(&file.location, &Blob::open_within(&file.from, budget)?)?;
    }
    let size = match change {
        Change::Drop => return Ok(None),
        Change::Keep => fs::copy(&file.from, &file.to)?,
        Change::Replace(data) => {
            write_in_steps(&mut File::create_new(&file.to)?, &data)?;
            data.len() as u64
        }
    };
    copy_attributes(file)?;
    for name in other_names {
        fs::hard_link(&file.to, &name.to)?;
    }
    Ok(Some(size))
}

/// Python's cached bytecode is valid only while its source keeps its date.
#[cfg(unix)]
fn copy_attributes(item: &Item) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let copy = File::open(&item.to)?;
    copy.set_modified(item.metadata.modified()?)?;
    let (old, new) = (&item.metadata, copy.metadata()?);
    // Set-user-ID does not pass to another owner.
    let kept = if (old.uid(), old.gid()) == (new.uid(), new.gid()) { 0o7777 } else { 0o1777 };
    copy.set_permissions(fs::Permissions::from_mode(old.mode() & kept))
}

#[cfg(not(unix))]
fn copy_attributes(item: &Item) -> io::Result<()> {
    fs::set_permissions(&item.to, item.metadata.permissions())
}

#[cfg(unix)]
fn copy_link(link: &Item) -> io::Result<()> {
    std::os::unix::fs::symlink(fs::read_link(&link.from)?, &link.to)
}

#[cfg(not(unix))]
fn copy_link(link: &Item) -> io::Result<()> {
    fs::copy(&link.from, &link.to).map(drop)
}
