//! `list` over many files: a row for each file, and a column for each processor.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{Medium, Page, Table};
use crate::{Location, base::words, command::list::ListedFile, model::runtime, target::TargetId};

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
];

struct Row<'a> {
    name: String,
    /// The targets of each bundle.
    bundles: Vec<BTreeSet<&'a TargetId>>,
}

struct Column {
    title: String,
    cells: Vec<String>,
    width: usize,
}

pub(super) fn describe(files: &[ListedFile], page: &mut Page<'_>) -> io::Result<()> {
    let (above, rows) = rows(files, page.at_most(MOST_APART));
    let targets = files.iter().flat_map(|file| &file.targets);
    let processors: BTreeSet<TargetId> = targets.map(|summary| TargetId::new(summary.target.name())).collect();
    let column = |processor: &TargetId| {
        let title = processor.name().trim_start_matches("gfx").to_owned();
        let cells: Vec<String> = rows.iter().map(|row| cell(row, processor)).collect();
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
fn rows(files: &[ListedFile], most_apart: usize) -> (String, Vec<Row<'_>>) {
    let mut groups: BTreeMap<Location, Vec<&ListedFile>> = BTreeMap::new();
    let (loose, whole): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_loose && files.len() > most_apart);
    let directories = runtime::loose_directories(loose.iter().map(|file| &file.path));
    for (path, file) in directories.into_iter().zip(loose).chain(whole.into_iter().map(|it| (it.path.clone(), it))) {
        groups.entry(path).or_default().push(file);
    }
    let above = words::common_directory(groups.keys().map(Location::as_str)).to_owned();
    let short = |path: &str| path.get(above.len()..).unwrap_or(path).to_owned();
    let mut rows = Vec::new();
    for (path, files) in groups {
        let bundles = files.iter().flat_map(|file| &file.bundles);
        let bundles =
            bundles.map(|it| it.entries.iter().filter_map(|entry| entry.target.as_ref()).collect::<BTreeSet<_>>());
        rows.push(match files.as_slice() {
            [file] if file.is_loose => Row { name: short(&file.path), bundles: vec![bundles.flatten().collect()] },
            [file] => Row { name: short(&file.path), bundles: bundles.filter(|it| !it.is_empty()).collect() },
            _ => Row {
                name: format!("{}* ({})", short(&path), words::count(files.len(), "file")),
                bundles: vec![bundles.flatten().collect()],
            },
        });
    }
    (above, rows)
}

fn cell(row: &Row<'_>, processor: &TargetId) -> String {
    let is_own = |target: &TargetId| target.name() == processor.name();
    let fits = |target: &TargetId| {
        is_own(target) || target.is_generic_for(processor) || (target.is_spirv() && processor.version().is_some())
    };
    let count =
        |wanted: &dyn Fn(&TargetId) -> bool| row.bundles.iter().filter(|it| it.iter().any(|it| wanted(it))).count();
    let all = row.bundles.len();
    let runs_with_xnack = |on: bool| count(&|target| fits(target) && target.feature("xnack") != Some(!on)) == all;
    match count(&fits) {
        0 => ".".into(),
        some if some < all => format!("{some}/{all}"),
        _ if !runs_with_xnack(false) => "+".into(),
        _ if !runs_with_xnack(true) => "-".into(),
        _ if count(&is_own) < all => "g".into(),
        _ => "x".into(),
    }
}
