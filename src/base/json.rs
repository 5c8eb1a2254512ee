//! The versioned JSON document around every result, as `--format json` prints it.
//!
//! ```
//! let mut text = Vec::new();
//! gfxbin::json::write_document(&gfxbin::list::list(&["testdata/sample/libsample.so".into()]), &mut text)?;
//! assert!(text.starts_with(b"{\n  \"schema_version\": 1,"));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Document<'a, T: ?Sized> {
    /// Raised when a key is removed or changes its meaning.
    schema_version: u32,
    #[serde(flatten)]
    result: &'a T,
}

/// Writes `result` with `schema_version` first.
pub fn write_document<T: Serialize + ?Sized>(result: &T, out: &mut dyn Write) -> io::Result<()> {
    write_escaped(&serde_json::to_vec_pretty(&Document { schema_version: SCHEMA_VERSION, result })?, out)?;
    writeln!(out)
}

/// The same with no white space, for a program that parses it at once.
pub fn compact_document<T: Serialize + ?Sized>(result: &T) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Document { schema_version: SCHEMA_VERSION, result })?)
}

/// JSON allows the C1 control characters unescaped, but terminals act on them.
pub(crate) fn write_escaped(mut json: &[u8], out: &mut dyn Write) -> io::Result<()> {
    while let Some(at) = memchr::memchr_iter(0xc2, json).find(|at| matches!(json.get(at + 1), Some(0x80..=0x9f))) {
        let (before, [_, control, after @ ..]) = json.split_at(at) else { break };
        out.write_all(before)?;
        write!(out, "\\u{control:04x}")?;
        json = after;
    }
    out.write_all(json)
}
