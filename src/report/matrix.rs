//! `list` over many files: a row for each file, and a column for each processor.

use std::{collections::BTreeSet, io};

use super::{Medium, Page, Table};
use crate::{
    base::words,
    command::list::{Coverage, Listing},
    model::runtime::Form,
    target::{Fit, TargetId},
};

/// The columns that are kept for a file's name. More processors than fit beside it go in another table.
const NAME_ROOM: usize = 28;
/// With more files than this, those that a program picks among share a row.
const MOST_APART: usize = 12;
const LEGEND: &[(char, &str)] = &[
    ('x', "x covered"),
    ('.', ". no code"),
    ('/', "n/m only n of m bundles"),
    ('g', "g through a generic target or SPIR-V"),
    ('+', "+ only with XNACK on"),
    ('-', "- only with XNACK off"),
    ('E', "E only with SRAM ECC on"),
    ('e', "e only with SRAM ECC off"),
];

struct Row<'a> {
    name: String,
    coverage: &'a [Coverage],
}

struct Column {
    title: String,
    cells: Vec<String>,
    width: usize,
}

pub(super) fn describe(listing: &Listing, page: &mut Page<'_>) -> io::Result<()> {
    let files = &listing.files;
    let (above, rows) = rows(listing, page.at_most(MOST_APART));
    let targets = files
        .iter()
        .flat_map(|file| &file.targets)
        .filter(|it| it.target.name().starts_with("gfx") || it.target.is_spirv());
    let processors: BTreeSet<TargetId> = targets.map(|summary| TargetId::new(summary.target.name())).collect();
    let column = |processor: &TargetId| {
        let title = processor.name().trim_start_matches("gfx").to_owned();
        let cells: Vec<String> =
            rows.iter().map(|row| cell(row.coverage.iter().find(|it| it.target == *processor))).collect();
        Column { width: cells.iter().chain([&title]).map(String::len).max().unwrap_or(0) + 2, title, cells }
    };
    let columns: Vec<Column> = processors.iter().map(column).collect();
    let place = if above.is_empty() { String::new() } else { format!(" in {above}") };
    page.heading(1, &format!("{} with device code{place}", words::count(files.len(), "file")))?;

    let width = if let Medium::Text { width, .. } = page.medium { width } else { usize::MAX };
    let mut used = 0;
    let same_band = |column: &Column, next: &Column| {
        used += column.width;
        let fits = used + next.width + NAME_ROOM <= width;
        used = if fits { used } else { 0 };
        fits
    };
    for band in columns.chunk_by(same_band) {
        let room = page.at_most(width.saturating_sub(band.iter().map(|column| column.width).sum()));
        let line = |(index, row): (usize, &Row<'_>)| {
            let cells = band.iter().filter_map(|column| column.cells.get(index).cloned());
            cells.chain([words::elide(&row.name, room).into_owned()]).collect::<Vec<_>>()
        };
        let titles = band.iter().map(|column| format!(">{}", column.title)).chain(["File".to_owned()]);
        page.listing(&Table::new(titles).rows(rows.iter().enumerate().map(line)))?;
    }
    let is_used = |mark: char| columns.iter().flat_map(|column| &column.cells).any(|cell| cell.contains(mark));
    let legend: Vec<_> = LEGEND.iter().filter(|(mark, _)| is_used(*mark)).map(|(_, meaning)| *meaning).collect();
    page.paragraph(&if legend.is_empty() {
        "The code names no processor.".into()
    } else {
        format!("Key: {}", legend.join("; "))
    })
}

/// The directory that all files are under, and the rows.
fn rows(listing: &Listing, most_apart: usize) -> (String, Vec<Row<'_>>) {
    let is_pooled = listing.files.len() > most_apart;
    let apart = listing.files.iter().filter(|file| !is_pooled || file.form == Form::File);
    let mut places: Vec<(&str, usize, &[Coverage])> =
        apart.map(|file| (file.path.as_str(), 1, &*file.coverage)).collect();
    if is_pooled {
        places.extend(listing.directories.iter().map(|it| (it.path.as_str(), it.files, &*it.coverage)));
    }
    places.sort_by_key(|(path, ..)| *path);
    let above = words::common_directory(places.iter().map(|(path, ..)| *path));
    let row = |&(path, files, coverage): &(&str, usize, _)| {
        let name = path.get(above.len()..).unwrap_or(path);
        Row {
            name: if files == 1 { name.to_owned() } else { format!("{name}* ({})", words::count(files, "file")) },
            coverage,
        }
    };
    (above.to_owned(), places.iter().map(row).collect())
}

fn cell(coverage: Option<&Coverage>) -> String {
    let Some(Coverage { bundles_covered, bundles, fit, needs, .. }) = coverage else { return ".".into() };
    if bundles_covered < bundles {
        return format!("{bundles_covered}/{bundles}");
    }
    let mark = |(feature, on): (&&str, &bool)| match (*feature, on) {
        ("xnack", true) => '+',
        ("xnack", false) => '-',
        (_, true) => 'E',
        (_, false) => 'e',
    };
    match fit {
        _ if !needs.is_empty() => needs.iter().map(mark).collect(),
        Fit::Exact => "x".into(),
        Fit::Generic | Fit::SpirV => "g".into(),
    }
}
