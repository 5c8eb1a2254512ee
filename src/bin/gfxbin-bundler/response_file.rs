//! `@FILE`: more arguments, read from a file.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, ErrorKind},
};

use clap_lex::OsStrExt;
use gfxbin::bundler::split_response_file;

/// Far more than any build uses, and what ends a file that names itself.
const MOST_FILES: usize = 1024;

/// Replaces each `@FILE` with the words in it. One that names no file stays, as in LLVM.
pub fn expand(words: impl DoubleEndedIterator<Item = OsString>) -> Result<Vec<OsString>, Vec<String>> {
    let (mut pending, mut expanded, mut files) = (words.rev().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(word) = pending.pop() {
        match word.strip_prefix("@").map(read) {
            Some(Ok(_)) if files == MOST_FILES => {
                return Err(vec![format!("recursive expansion of: '{}'", word.display())]);
            }
            Some(Ok(text)) => {
                files += 1;
                pending.extend(split_response_file(&text).into_iter().rev().map(OsString::from));
            }
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                return Err(vec![format!("cannot read '{}': {error}", word.display())]);
            }
            _ => expanded.push(word),
        }
    }
    Ok(expanded)
}

/// Windows build tools write these files as UTF-16, with a byte order mark.
fn read(path: &OsStr) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&fs::read(path)?) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is neither UTF-8 nor UTF-16 with a byte order mark")),
    }
}
