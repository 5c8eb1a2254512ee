//! Views of the commands that write files: `bundle`, `embed` and `unbundle`.

use std::io;

use super::{Page, Report, Table, describe_other_inputs};
use crate::{
    base::words,
    command::{
        bundle::{Packed, PackedEntry},
        embed::Embedded,
        unbundle::{ExtractedFile, Extraction},
    },
    target::TargetId,
};

fn target_or_host(target: Option<&TargetId>) -> String {
    target.map_or_else(|| "host".to_owned(), TargetId::to_string)
}

/// `container` leads up to the bundle's size.
fn describe_bundle(bundle: &Packed, container: &str, page: &mut Page<'_>) -> io::Result<()> {
    let compression = bundle.compression.map_or_else(String::new, |header| {
        format!(", compressed ({} v{}) from {}", header.method, header.version, words::size(header.inflated_size))
    });
    page.heading(1, &format!("Wrote {}: {container}{}{compression}", bundle.path, words::size(bundle.size)))?;
    let row = |entry: &PackedEntry| [entry.id.clone(), words::size(entry.size), entry.source.clone()];
    page.table(&Table::new(["Entry", ">Size", "From"]).rows(bundle.entries.iter().map(row)))
}

impl Report for Packed {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        describe_bundle(self, "", page)
    }
}

impl Report for Embedded {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        describe_bundle(&self.bundle, &format!("{} object with a bundle of ", self.host), page)?;
        page.heading(2, "For the host code")?;
        let kernels = words::join_some(self.kernels.iter().map(|kernel| &kernel.identifier), page.at_most(6));
        let fields = [
            ("bundle", Some(&self.symbol)),
            ("wrapper", Some(&self.wrapper_symbol)),
            ("header", self.header.as_ref()),
            ("source", self.source.as_ref()),
            ("kernels", self.header.as_ref().and(Some(&kernels))),
        ];
        page.fields(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }
}

impl Report for Extraction {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if !self.files.is_empty() {
            let shown = page.at_most(20);
            let size = words::size(self.files.iter().map(|file| file.size).sum());
            page.heading(1, &format!("Wrote {}, {size}", words::count(self.files.len(), "file")))?;
            let row = |file: &ExtractedFile| {
                [target_or_host(file.target.as_ref()), words::size(file.size), file.path.clone()]
            };
            page.verbose = true;
            page.listing(&Table::new(["Target", ">Size", "File"]).rows(self.files.iter().take(shown).map(row)))?;
            if self.files.len() > shown {
                page.paragraph(&format!(
                    "And {} more; --verbose lists them.",
                    words::number((self.files.len() - shown) as u64)
                ))?;
            }
        }
        describe_other_inputs(&self.inputs, !self.files.is_empty(), page)
    }
}
