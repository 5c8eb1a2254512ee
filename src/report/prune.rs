//! The view of `prune`.

use std::io;

use super::{Page, Report, Table, Tone};
use crate::{
    base::words,
    command::prune::{Pruned, PrunedTarget},
};

impl Report for Pruned {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let (size, before) = (words::size(self.size), words::size(self.input_size));
        page.heading(1, &format!("Wrote {}: {size}, from {before}", self.path))?;
        let cell = |count, size| match count {
            0 => String::new(),
            _ => format!("{}, {}", words::count(count, "entry"), words::size(size)),
        };
        let row = |row: &PrunedTarget| {
            [row.target.to_string(), cell(row.kept, row.kept_size), cell(row.dropped, row.dropped_size)]
        };
        page.table(
            &Table::new(["Target", ">Kept", ">Dropped"]).rows(self.targets.iter().map(row)).without_empty_columns(),
        )?;
        if !self.unmatched.is_empty() {
            page.status(
                Tone::Doubtful,
                "warning",
                &format!("the input has no code for {}", words::join(&self.unmatched)),
            )?;
        }
        if !self.emptied_bundles.is_empty() {
            let count = words::count(self.emptied_bundles.len(), "bundle");
            let which = words::join_some(&self.emptied_bundles, page.at_most(10));
            page.status(Tone::Doubtful, "warning", &format!("no device code is left in {count}: {which}"))?;
        }
        Ok(())
    }
}
