//! The view of `replace`.

use std::io;

use super::{Page, Report, Table, Tone, findings};
use crate::{
    base::words,
    command::replace::{Replaced, ReplacedEntry},
};

impl Report for Replaced {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let Some(size) = self.size else {
            findings::describe(&self.findings, page)?;
            let text = format!("the new code would give {} these errors, so nothing was written", self.input);
            return page.status(Tone::Bad, "Refused", &text);
        };
        page.heading(1, &format!("Wrote {}: {}, from {}", self.path, words::size(size), words::size(self.input_size)))?;
        let row = |entry: &ReplacedEntry| {
            [
                entry.bundle.to_string(),
                entry.member.clone().unwrap_or_default(),
                entry.target.to_string(),
                entry.old_size.map_or_else(|| "absent".to_owned(), words::size),
                words::size(entry.size),
                entry.source.clone(),
            ]
        };
        let table = Table::new([">Bundle", "Member", "Target", ">Before", ">After", "From"]);
        page.table(&table.rows(self.entries.iter().map(row)).without_empty_columns())?;
        findings::describe(&self.findings, page)
    }
}
