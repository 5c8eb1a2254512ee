//! Pruning a wheel, a zip or tar file, or a directory.

use std::{
    fs,
    path::{Path, PathBuf, is_separator},
};

use super::{Options, account::Pruned, members::Pruner, verdicts};
use crate::{
    Blob, Error, Inputs, Location, Result,
    base::words,
    io::{
        input::{Input, look::Codec},
        output::{self, ProtectedFiles},
    },
    rewrite::{
        package::{Format, directory},
        write_checked,
    },
};

/// How the name of a zip or tar file can end, and the compression of a tar file that is named so.
const SUFFIXES: &[(&str, Option<Codec>)] = &[
    (".whl", None),
    (".zip", None),
    (".tar", None),
    (".gz", Some(Codec::Gzip)),
    (".tgz", Some(Codec::Gzip)),
    (".xz", Some(Codec::Xz)),
    (".txz", Some(Codec::Xz)),
    (".zst", Some(Codec::Zstd)),
    (".bz2", Some(Codec::Bzip2)),
];

/// `None` if `input` is no package that can be rewritten. `data` is its content, if it is a file.
pub(super) fn prune(input: &Path, data: Option<&Blob>, options: &Options, output: &Path) -> Result<Option<Pruned>> {
    let format = match data {
        Some(data) => Format::of(data)?,
        None => None,
    };
    if options.local_version.is_some() && !matches!(format, Some(Format::Wheel(_))) {
        return Err(Error::refused("only a wheel can be given a local version"));
    }
    match data.zip(format) {
        Some((data, format)) => prune_archive(input, data, format, options, output).map(Some),
        None if input.is_dir() => prune_directory(input, options, output).map(Some),
        None => Ok(None),
    }
}

fn prune_directory(input: &Path, options: &Options, output: &Path) -> Result<Pruned> {
    let (pruner, mut pruned) = (Pruner::new(options, None), Pruned::default());
    let sizes = directory::rewrite(input, output, &pruner, |copy| {
        pruned = conclude(&pruner, options, Input::Path(input.to_owned()), Input::Path(copy.to_owned()))?;
        Ok(())
    })?;
    Ok(Pruned {
        path: output.display().to_string(),
        size: sizes.after,
        input: input.display().to_string(),
        input_size: sizes.before,
        ..pruned
    })
}

/// `data` is the file that the user named `input`.
fn prune_archive(input: &Path, data: &Blob, mut format: Format, options: &Options, output: &Path) -> Result<Pruned> {
    let location = Location::named(&input.display().to_string());
    if let Format::Wheel(wheel) = &mut format {
        wheel.local_version.clone_from(&options.local_version);
    }
    let (path, is_in_new_directory) = output_path(input, &format, output)?;
    if let Format::Tar { output: codec, .. } = &mut format
        && let Some((_, named)) = suffix_of(&path)
    {
        *codec = named;
    }
    ProtectedFiles::new([input]).refuse_to_replace(&path)?;
    if is_in_new_directory {
        fs::create_dir_all(output).map_err(|error| Error::from(error).in_file(output.display()))?;
    }

    let (pruner, mut pruned) = (Pruner::new(options, Some(data.len())), Pruned::default());
    let check = |written| {
        // Under one name, so that only the bytes can make a difference.
        let [before, after] = [data.clone(), written].map(|data| Input::Bytes(location.to_string(), data));
        pruned = conclude(&pruner, options, before, after)?;
        Ok(())
    };
    let written = write_checked(&path, 0, None, |out| format.rewrite(&location, data, &pruner, out), check);
    if written.is_err() && is_in_new_directory {
        // The error to report is the first one.
        let _ = fs::remove_dir(output);
    }
    Ok(Pruned {
        size: written?,
        path: path.display().to_string(),
        input: location.to_string(),
        input_size: data.len() as u64,
        ..pruned
    })
}

/// The row of [`SUFFIXES`] for `path`.
fn suffix_of(path: &Path) -> Option<(&'static str, Option<Codec>)> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    SUFFIXES.iter().find(|(suffix, _)| name.ends_with(suffix)).copied()
}

/// The file to write, and whether `output` is a directory for it that is yet to be made.
fn output_path(input: &Path, format: &Format, output: &Path) -> Result<(PathBuf, bool)> {
    let own_name = || {
        let name = input.file_name().filter(|_| input.is_file()).map(|name| name.to_string_lossy());
        let name = name.ok_or_else(|| Error::refused("this input has no name for its copy; give -o a file name"))?;
        if let Format::Wheel(wheel) = format { wheel.file_name(&name) } else { Ok(name.into_owned()) }
    };
    let names_a_file = if output.exists() {
        !output.is_dir()
    } else {
        let has_suffix =
            suffix_of(output).is_some() || (output.extension().is_some() && output.extension() == input.extension());
        output::is_standard_output(output) || (has_suffix && !output.to_string_lossy().ends_with(is_separator))
    };
    if !names_a_file {
        return Ok((output.join(own_name()?), !output.exists()));
    }
    if let Format::Wheel(wheel) = format
        && let Some(name) = output.file_name().map(|name| name.to_string_lossy()).filter(|it| it.ends_with(".whl"))
        && let Ok(wanted) = wheel.file_name(&name)
        && wanted != name
    {
        return Err(Error::refused(format!("pip would refuse the name {name}; give -o a directory, or {wanted}")));
    }
    Ok((output.to_owned(), false))
}

/// Refuses a result that no one can have meant, or on which a kept GPU fares worse.
fn conclude(pruner: &Pruner<'_>, options: &Options, before: Input, after: Input) -> Result<Pruned> {
    let mut pruned = std::mem::take(&mut *pruner.account()).finish(&options.choice);
    let keep = &options.choice.keep;
    if pruned.targets.is_empty() {
        return Err(Error::refused("nothing to prune: it holds no AMD device code"));
    }
    let is_wanted = |target| options.choice.keeps_alone(target);
    if !options.allow_empty && !pruned.targets.iter().any(|row| is_wanted(&row.target)) {
        let held = words::join(pruned.targets.iter().map(|row| &row.target));
        return Err(Error::refused(format!(
            "no device code would be left; it holds {held}. Keep one of those, or pass --allow-empty"
        )));
    }
    let mut gpus = keep.clone();
    if keep.is_empty() {
        gpus.extend(pruned.targets.iter().map(|row| &row.target).filter(|it| is_wanted(it) && !it.is_spirv()).cloned());
    }
    let inputs = |item| Inputs { items: vec![item], ..Inputs::default() };
    let has_lost_files = pruned.files.iter().any(|file| file.size.is_none());
    pruned.gpus = verdicts::compare(&inputs(before), &inputs(after), &gpus, has_lost_files)?;
    Ok(pruned)
}
