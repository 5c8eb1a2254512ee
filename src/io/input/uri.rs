//! Code object URIs, as ROCm's debugger and `roc-obj-ls` print them.

use std::{
    fmt::{self, Write},
    path::{Path, PathBuf},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Error, Result};

/// `file://PATH#offset=N&size=N`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Uri {
    /// The file.
    pub path: PathBuf,
    /// Where the code object starts in it.
    pub offset: u64,
    /// Its size; `None` for the rest of the file.
    pub size: Option<u64>,
}

impl Uri {
    /// The bytes of a path that are written as `%XX`.
    pub(crate) const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.').remove(b'~').remove(b'-');

    /// `None` if `text` does not start with `file://`.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (scheme, rest) = text.split_once("://")?;
        scheme.eq_ignore_ascii_case("file").then(|| {
            let (path, range) = rest.rsplit_once(['#', '?']).unwrap_or((rest, ""));
            let mut uri =
                Self { path: percent_decode_str(path).decode_utf8_lossy().into_owned().into(), offset: 0, size: None };
            for parameter in range.trim().to_ascii_lowercase().split('&').filter(|parameter| !parameter.is_empty()) {
                match parameter.split_once('=').and_then(|(key, value)| Some((key, number(value)?))) {
                    Some(("offset", offset)) => uri.offset = offset,
                    Some(("size", size)) => uri.size = Some(size),
                    _ => return Err(Error::invalid("a URI parameter", parameter, "offset=NUMBER or size=NUMBER")),
                }
            }
            Ok(uri)
        })
    }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&UrisInFile::new(&self.path).at(self.offset, self.size))
    }
}

/// The URIs into one file, whose path is escaped only once.
pub(crate) struct UrisInFile(String);

impl UrisInFile {
    pub(crate) fn new(path: &Path) -> Self {
        Self(format!("file://{}#offset=", utf8_percent_encode(&path.to_string_lossy(), Uri::ESCAPED)))
    }

    pub(crate) fn at(&self, offset: u64, size: Option<u64>) -> String {
        let mut uri = String::with_capacity(self.0.len() + 32);
        _ = match size {
            Some(size) => write!(uri, "{}{offset}&size={size}", self.0),
            None => write!(uri, "{}{offset}", self.0),
        };
        uri
    }
}
