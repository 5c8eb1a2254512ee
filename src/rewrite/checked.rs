//! Outputs that appear only once they have been read back.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use crate::{Blob, Error, Result, Spool, io::output::Output};

/// Makes what `write` writes appear at `path`, unless `check` objects to it, and returns its size.
///
/// `size` is 0 if it is not known. A new file gets the permissions of `model`.
pub fn write_checked(
    path: &Path,
    size: u64,
    model: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
    check: impl FnOnce(Blob) -> Result<()>,
) -> Result<u64> {
    let mut output = Output::create(path, size)?;
    let written = if let Some(staged) = output.staged_path().map(Path::to_owned) {
        if let Some(model) = model.filter(|model| model.is_file() && !path.exists()) {
            copy_permissions(model, &staged).map_err(|error| Error::from(error).in_file(path.display()))?;
        }
        write(&mut output)?;
        let written = Blob::open(&staged)?;
        check(written.clone())?;
        written.len()
    } else {
        // What goes into a pipe cannot be taken back, so it is checked first.
        let mut spool = Spool::new(&Default::default());
        write(&mut spool)?;
        let written = spool.finish()?;
        check(written.clone())?;
        output.write_all(&written)?;
        written.len()
    };
    output.commit()?;
    Ok(written as u64)
}

fn copy_permissions(from: &Path, to: &Path) -> io::Result<()> {
    let permissions = fs::metadata(from)?.permissions();
    // As with `cp`, set-user-ID does not pass to a file that may have another owner.
    #[cfg(unix)]
    let permissions = {
        use std::os::unix::fs::PermissionsExt;
        fs::Permissions::from_mode(permissions.mode() & 0o777)
    };
    fs::set_permissions(to, permissions)
}
