//! JSON documents too large to build whole.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;

use crate::base::json::{SCHEMA_VERSION, write_escaped};

const ROWS_PER_TASK: usize = 256;
const TASKS_PER_BATCH: usize = 16;

/// Writes a document whose bulk is `rows`, one to a line, serialized in parallel. `rest` holds the other keys.
pub(super) fn write_rows<R: Serialize + Sync>(
    key: &str,
    rows: &[R],
    rest: &impl Serialize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut document = Rows::start(key, out)?;
    for batch in rows.chunks(ROWS_PER_TASK * TASKS_PER_BATCH) {
        for text in batch.par_chunks(ROWS_PER_TASK).map(Rows::serialize).collect::<io::Result<Vec<_>>>()? {
            document.write(&text)?;
        }
    }
    document.finish(rest)
}

/// A document whose rows are written as they come.
pub(super) struct Rows<'a> {
    out: &'a mut dyn Write,
    is_empty: bool,
}

impl<'a> Rows<'a> {
    pub fn start(key: &str, out: &'a mut dyn Write) -> io::Result<Self> {
        write!(out, "{{\n  \"schema_version\": {SCHEMA_VERSION},\n  \"{key}\": [")?;
        Ok(Self { out, is_empty: true })
    }

    /// The text for [`Self::write`]. Any thread may make it.
    pub fn serialize<R: Serialize>(rows: &[R]) -> io::Result<Vec<u8>> {
        let mut text = Vec::with_capacity(rows.len() * 1024);
        for row in rows {
            text.extend(b",\n    ");
            serde_json::to_writer(&mut text, row)?;
        }
        Ok(text)
    }

    /// The same for one row, on many lines.
    pub fn serialize_indented<R: Serialize>(row: &R) -> io::Result<Vec<u8>> {
        // Two lists put it at the depth of a row.
        let mut text = serde_json::to_vec_pretty(&[[row]])?;
        text.truncate(text.len().saturating_sub("\n  ]\n]".len()));
        text.splice(.."[\n  [".len(), *b",");
        Ok(text)
    }

    pub fn write(&mut self, text: &[u8]) -> io::Result<()> {
        let after_comma = text.strip_prefix(b",").filter(|_| self.is_empty);
        self.is_empty &= text.is_empty();
        write_escaped(after_comma.unwrap_or(text), self.out)
    }

    /// `rest` holds the other keys.
    pub fn finish(self, rest: &impl Serialize) -> io::Result<()> {
        write!(self.out, "\n  ],")?;
        let rest = serde_json::to_vec_pretty(rest)?;
        write_escaped(rest.strip_prefix(b"{").unwrap_or(&rest), self.out)?;
        writeln!(self.out)
    }
}
