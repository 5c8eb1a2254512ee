//! The view of `size`.

use std::{cmp::Reverse, io};

use serde::Serialize;

use super::{Medium, Page, Report, Table, Tone, describe_other_inputs};
use crate::{
    base::{demangle, words},
    command::size::{Bytes, Duplicate, FileSize, Link, Row, Sizes},
};

const BAR_WIDTH: usize = 10;

/// One part of the answer of `size`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[expect(missing_docs, reason = "each is the table of that name, and a comment would be printed by --help")]
pub enum Breakdown {
    File,
    Target,
    Kind,
    Template,
    Bundle,
    Duplicate,
    Link,
}

/// Some tables of [`Sizes`] in full or, if none is named, the top of each.
#[derive(Serialize)]
pub struct SizeTables<'a> {
    /// The result. JSON always holds all of it.
    #[serde(flatten)]
    pub sizes: &'a Sizes,
    /// The tables to show.
    #[serde(skip)]
    pub only: &'a [Breakdown],
}

fn fraction(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn name_in<'a>(directory: &str, file: &'a FileSize) -> &'a str {
    file.path.strip_prefix(directory).unwrap_or(&file.path)
}

fn bar(part: u64, whole: u64) -> String {
    let eighths = u128::from(part.min(whole)) * (BAR_WIDTH as u128 * 8) / u128::from(whole.max(1));
    let eighths = usize::try_from(eighths).unwrap_or_default();
    "█"
        .repeat(eighths / 8)
        .chars()
        .chain((eighths % 8).checked_sub(1).and_then(|last| "▏▎▍▌▋▊▉".chars().nth(last)))
        .collect()
}

impl SizeTables<'_> {
    /// The directory or package that holds every file, up to its last separator. The heading names it, and no row does.
    fn common_directory(&self) -> &str {
        words::common_directory(self.sizes.files.iter().map(|file| file.path.as_str()))
    }

    fn bundles(&self) -> Vec<Row> {
        let files = &self.sizes.files;
        let (mut rows, directory) = (Vec::new(), self.common_directory());
        for file in files {
            rows.extend(file.bundles.iter().map(|bundle| {
                let path = if files.len() > 1 { format!("{} ", name_in(directory, file)) } else { String::new() };
                let label = bundle.member.as_ref().or(bundle.largest_template.as_ref());
                let label = label.map(|label| format!(" {label}")).unwrap_or_default();
                Row { name: format!("{path}#{}{label}", bundle.index), bytes: bundle.bytes }
            }));
        }
        let outside = files.iter().map(|file| file.outside_bundles).sum();
        if outside > 0 {
            rows.push(Row { name: "(outside bundles)".into(), bytes: Bytes::plain(outside) });
        }
        rows.sort_by_key(|row| Reverse(row.bytes.stored));
        rows
    }

    /// The first `shown` rows, and one for the others, so that the table adds up.
    fn table(&self, title: &str, rows: &[Row], shown: usize, page: &mut Page<'_>) -> io::Result<()> {
        let total = self.sizes.total;
        let (top, rest) = rows.split_at(if rows.len() - rows.len().min(shown) > 1 { shown } else { rows.len() });
        let others = (!rest.is_empty()).then(|| Row {
            name: format!("({} more)", words::number(rest.len() as u64)),
            bytes: rest.iter().map(|row| row.bytes).sum(),
        });
        let has_bars = page.medium != Medium::Markdown;
        let cells = |Row { name, bytes }: &Row| {
            [
                format!("{:>8}", words::size(bytes.stored)),
                if total.inflated == total.stored { String::new() } else { words::size(bytes.inflated) },
                format!("{:5.1}%", 100.0 * fraction(bytes.stored, total.stored)),
                if has_bars { format!("{:BAR_WIDTH$}", bar(bytes.stored, total.stored)) } else { String::new() },
                name.clone(),
            ]
            .map(|cell| if has_bars { cell } else { cell.trim().to_owned() })
        };
        let table =
            Table::new([">Stored", ">Inflated", ">Share", "", title]).rows(top.iter().chain(&others).map(cells));
        page.listing(&table.without_empty_columns())
    }

    fn describe_breakdown(&self, breakdown: Breakdown, page: &mut Page<'_>) -> io::Result<()> {
        let sizes = self.sizes;
        let is_overview = self.only.is_empty();
        let shown = |usual| if is_overview { page.at_most(usual) } else { usize::MAX };
        match breakdown {
            Breakdown::File if is_overview && sizes.files.len() == 1 => Ok(()),
            Breakdown::File => {
                let directory = self.common_directory();
                let rows: Vec<_> = sizes
                    .files
                    .iter()
                    .map(|file| Row { name: name_in(directory, file).into(), bytes: file.bytes })
                    .collect();
                self.table("File", &rows, shown(10), page)
            }
            Breakdown::Target => self.table("Target", &sizes.targets, shown(30), page),
            Breakdown::Kind => self.table("Kind", &sizes.kinds, usize::MAX, page),
            Breakdown::Template => self.table("Kernel template", &sizes.templates, shown(10), page),
            Breakdown::Bundle if is_overview && sizes.files.iter().all(|file| file.bundles.len() == 1) => Ok(()),
            Breakdown::Bundle => self.table("Bundle", &self.bundles(), shown(5), page),
            Breakdown::Duplicate if is_overview && sizes.duplicates.is_empty() => Ok(()),
            Breakdown::Duplicate => describe_duplicates(&sizes.duplicates, shown(3), page),
            Breakdown::Link => match &sizes.link {
                Some(link) => describe_link(link, page),
                None if is_overview => Ok(()),
                None => page.paragraph("There is no object file, so there is no link to estimate."),
            },
        }
    }
}

fn describe_duplicates(duplicates: &[Duplicate], shown: usize, page: &mut Page<'_>) -> io::Result<()> {
    if duplicates.is_empty() {
        return page.paragraph("No kernel is in more than one bundle.");
    }
    let wasted = words::size(duplicates.iter().map(|duplicate| duplicate.wasted).sum());
    let count = words::count(duplicates.len(), "kernel");
    page.status(Tone::Neutral, "Duplicates", &format!("the extra copies of {count} take {wasted}"))?;
    page.keep_together();
    let row = |it: &Duplicate| [words::size(it.wasted), it.copies.to_string(), demangle::name(&it.name).into_owned()];
    page.listing(&Table::new([">Wasted", ">Copies", "Kernel"]).rows(duplicates.iter().take(shown).map(row)))
}

fn describe_link(link: &Link, page: &mut Page<'_>) -> io::Result<()> {
    let share = fraction(link.size(), link.limit);
    let (tone, advice) = match share {
        1.0.. => {
            (Tone::Bad, " The link will fail with \"relocation out of range\": compress, drop targets or split it.")
        }
        0.8.. => (Tone::Doubtful, " Compressing the objects (prune --compress, or --offload-compress) makes room."),
        _ => (Tone::Good, ""),
    };
    let (objects, size, device) =
        (words::count(link.objects, "object"), words::size(link.size()), words::size(link.device));
    let mut text = format!(
        "{objects} would make about {size} ({device} of device code), {:.1}% of the 2 GiB relocation limit.{advice}",
        100.0 * share
    );
    if link.not_yet_compiled > 0 {
        let count = words::count(link.not_yet_compiled, "object");
        text += &format!(" Not counted: the device code of {count}, which is compiled at link time.");
    }
    page.status(tone, "Link", &text)
}

impl Report for SizeTables<'_> {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let Sizes { total, files, inputs, .. } = self.sizes;
        if !files.is_empty() {
            let inflated =
                (total.inflated != total.stored).then(|| format!(", {} inflated", words::size(total.inflated)));
            let (size, count) =
                (words::size(total.stored) + &inflated.unwrap_or_default(), words::count(files.len(), "file"));
            let heading = match (&files[..], self.common_directory()) {
                ([file], _) => format!("{}: {size}", file.path),
                (_, "") => format!("{count}: {size}"),
                (_, directory) => format!("{count}: {size}, in {directory}"),
            };
            page.heading(1, &heading)?;
            let all = <Breakdown as clap::ValueEnum>::value_variants();
            for breakdown in if self.only.is_empty() { all } else { self.only } {
                self.describe_breakdown(*breakdown, page)?;
            }
        }
        describe_other_inputs(inputs, !files.is_empty(), page)
    }
}
