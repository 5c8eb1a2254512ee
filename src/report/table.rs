//! Tables: short ones that wrap to fit, and long listings that stream a line for each row.

use std::io;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use rayon::prelude::*;

use super::{
    Medium, Page, Tone,
    text::{add_spaces, markdown, printable, width_of},
};
use crate::base::words::elide;

/// A name needs about this much room to be worth showing beside its figures.
const NAME_ROOM: usize = 48;
const ROWS_PER_TASK: usize = 512;
const ROWS_PER_BATCH: usize = 16 * ROWS_PER_TASK;

/// A header and rows of text.
#[derive(Debug, Clone)]
pub struct Table {
    columns: Vec<Column>,
    /// Every cell, made printable, row after row. A large table would spend most of its time on a `String` for each.
    text: String,
    /// Where each cell ends.
    ends: Vec<usize>,
    /// The column of the next cell.
    next: usize,
}

#[derive(Debug, Clone)]
struct Column {
    title: String,
    /// It is aligned to the right.
    has_figures: bool,
    /// That of its widest cell.
    width: usize,
    is_shown: bool,
}

impl Column {
    fn room(&self) -> usize {
        self.width.max(width_of(&self.title))
    }
}

impl Table {
    /// A title that starts with `>` is that of a column of figures, aligned to the right.
    pub fn new(titles: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let column = |title: &str| Column {
            title: printable(title.trim_start_matches('>')).into_owned(),
            has_figures: title.starts_with('>'),
            width: 0,
            is_shown: true,
        };
        let columns = titles.into_iter().map(|title| column(title.as_ref())).collect();
        Self { columns, text: String::new(), ends: Vec::new(), next: 0 }
    }

    /// Adds rows, each with a cell for every column.
    #[must_use]
    pub fn rows(mut self, rows: impl IntoIterator<Item = impl Into<Vec<String>>>) -> Self {
        for row in rows {
            let row: Vec<String> = row.into();
            for index in 0..self.columns.len() {
                self.cell(row.get(index).map_or("", String::as_str));
            }
        }
        self
    }

    /// Adds one cell. After the last column comes the next row's first.
    pub(super) fn cell(&mut self, text: &str) {
        let text = printable(text);
        self.add(&text, width_of(&text));
    }

    /// The same for a number, or `absent`.
    pub(super) fn figure(&mut self, value: Option<u64>, absent: &str) {
        let mut digits = itoa::Buffer::new();
        let text = value.map_or(absent, |value| digits.format(value));
        self.add(text, text.len());
    }

    #[inline]
    fn add(&mut self, text: &str, width: usize) {
        if let Some(column) = self.columns.get_mut(self.next) {
            column.width = column.width.max(width);
        }
        self.next = if self.next + 1 < self.columns.len() { self.next + 1 } else { 0 };
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    /// A table of `count` rows, which `fill` adds in parallel.
    pub(super) fn filled_in_parallel(self, count: usize, fill: impl Fn(&mut Self, usize) + Sync) -> Self {
        let fill_part = |first: usize| {
            let mut part = self.clone();
            for row in first..count.min(first + ROWS_PER_TASK) {
                fill(&mut part, row);
            }
            part
        };
        let parts: Vec<Self> = (0..count).into_par_iter().step_by(ROWS_PER_TASK).map(fill_part).collect();
        let mut whole = self;
        whole.text.reserve(parts.iter().map(|part| part.text.len()).sum());
        whole.ends.reserve(count * whole.columns.len());
        for part in parts {
            whole.ends.extend(part.ends.iter().map(|end| whole.text.len() + end));
            whole.text.push_str(&part.text);
            for (column, own) in whole.columns.iter_mut().zip(&part.columns) {
                column.width = column.width.max(own.width);
            }
        }
        whole
    }

    /// Drops the columns in which every cell is empty.
    #[must_use]
    pub fn without_empty_columns(mut self) -> Self {
        for column in &mut self.columns {
            column.is_shown = column.width > 0;
        }
        self
    }

    /// Drops the `dispensable` columns, in turn, until all but the last fit in `width`. Returns those that it dropped.
    pub(super) fn narrow_to<'t>(&mut self, width: usize, dispensable: &[&'t str]) -> Vec<&'t str> {
        let mut dropped = Vec::new();
        for &title in dispensable {
            let needed: usize = self.layout().iter().rev().skip(1).map(|(room, _)| room + 1).sum();
            if needed > width + 1
                && let Some(column) = self.columns.iter_mut().find(|column| column.title == title)
            {
                column.is_shown = false;
                dropped.push(title);
            }
        }
        dropped
    }

    fn row_count(&self) -> usize {
        self.ends.len().checked_div(self.columns.len()).unwrap_or(0)
    }

    fn shown(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_shown)
    }

    fn titles(&self) -> impl Iterator<Item = &str> {
        self.shown().map(|column| column.title.as_str())
    }

    /// The cells that are shown of one row.
    fn row(&self, row: usize) -> impl Iterator<Item = &str> {
        let first = row * self.columns.len();
        let mut start = first.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        self.columns.iter().zip(self.ends.iter().skip(first)).filter_map(move |(column, &end)| {
            let cell = self.text.get(std::mem::replace(&mut start, end)..end);
            cell.filter(|_| column.is_shown)
        })
    }

    /// The room that each shown column takes, and whether it is aligned to the right.
    fn layout(&self) -> Vec<(usize, bool)> {
        self.shown().map(|column| (column.room(), column.has_figures)).collect()
    }
}

/// Appends a cell for each column of `layout`, and `gap` spaces after it.
fn add_cells<'t>(cells: &mut impl Iterator<Item = &'t str>, layout: &[(usize, bool)], gap: usize, line: &mut String) {
    for (&(room, has_figures), cell) in layout.iter().zip(cells) {
        let padding = room.saturating_sub(width_of(cell));
        let (before, after) = if has_figures { (padding, gap) } else { (0, padding + gap) };
        add_spaces(before, line);
        line.push_str(cell);
        add_spaces(after, line);
    }
}

/// Ends the line that starts at `start`, without its trailing spaces.
fn end_line(start: usize, text: &mut String) {
    text.truncate(text.trim_end().len().max(start));
    text.push('\n');
}

impl Page<'_> {
    /// A short table. Cells wrap so that it fits the page.
    pub fn table(&mut self, table: &Table) -> io::Result<()> {
        let Medium::Text { width, .. } = self.medium else { return self.markdown_table(table) };
        if table.shown().map(|column| column.room() + 2).sum::<usize>() <= width {
            return self.table_that_fits(table);
        }
        let rows: Vec<Vec<&str>> = (0..table.row_count()).map(|row| table.row(row).collect()).collect();
        let mut layout = comfy_table::Table::new();
        layout
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(u16::try_from(width).unwrap_or(u16::MAX))
            .set_header(table.titles())
            .add_rows(&rows);
        for (column, own) in layout.column_iter_mut().zip(table.shown()) {
            column.set_padding((2, 0));
            if own.has_figures {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(ColumnConstraint::ContentWidth);
            } else {
                // Splitting a word is worse than overflowing a little.
                let cells = rows.iter().filter_map(|row| row.get(column.index).copied()).chain([own.title.as_str()]);
                let longest = cells.flat_map(|cell| cell.split(' ')).map(width_of).max().unwrap_or(0);
                let least = u16::try_from(longest.min(NAME_ROOM) + 2).unwrap_or(u16::MAX);
                column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
            }
        }
        self.start_block()?;
        let header = self.style(Tone::Neutral);
        for (index, line) in layout.lines().enumerate() {
            let style = if index == 0 { header } else { anstyle::Style::new() };
            writeln!(self.out, "{style}{}{style:#}", line.trim_end())?;
        }
        Ok(())
    }

    /// The same lines, in a tenth of the time.
    fn table_that_fits(&mut self, table: &Table) -> io::Result<()> {
        let (layout, mut titles) = (table.layout(), String::from("  "));
        add_cells(&mut table.titles(), &layout, 2, &mut titles);
        self.write_titles(&titles)?;
        self.write_rows(table, |row, text| {
            text.push_str("  ");
            add_cells(&mut table.row(row), &layout, 2, text);
        })
    }

    /// A table of any length whose last column is a name. A name that is too long loses its middle, unless the page is verbose,
    /// and goes on a line of its own if the page is narrow.
    pub fn listing(&mut self, table: &Table) -> io::Result<()> {
        let Medium::Text { width, .. } = self.medium else { return self.markdown_table(table) };
        let mut layout = table.layout();
        layout.pop();
        let room_with = |gap: usize| width.saturating_sub(layout.iter().map(|(room, _)| room + gap).sum());
        let gap = if self.verbose || room_with(2) >= NAME_ROOM / 2 { 2 } else { 1 };
        let room = if self.verbose { usize::MAX } else { room_with(gap) };
        let add_name = |name: &str, start: usize, text: &mut String| {
            if room >= NAME_ROOM || width_of(name) <= room {
                text.push_str(&elide(name, room));
            } else {
                end_line(start, text);
                text.push_str("    ");
                text.push_str(&elide(name, width.saturating_sub(4)));
            }
        };
        let (mut titles, mut line) = (table.titles(), String::new());
        add_cells(&mut titles, &layout, gap, &mut line);
        add_name(titles.next().unwrap_or_default(), 0, &mut line);
        self.write_titles(&line)?;
        self.write_rows(table, |row, text| {
            let (mut cells, start) = (table.row(row), text.len());
            add_cells(&mut cells, &layout, gap, text);
            add_name(cells.next().unwrap_or_default(), start, text);
        })
    }

    fn markdown_table(&mut self, table: &Table) -> io::Result<()> {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let rules: String = table.shown().map(|column| if column.has_figures { "--:|" } else { "---|" }).collect();
        self.start_block()?;
        writeln!(self.out, "{}\n|{rules}", line(table.titles().map(markdown).collect()))?;
        self.write_rows(table, |row, text| text.push_str(&line(table.row(row).map(markdown).collect())))
    }

    fn write_titles(&mut self, titles: &str) -> io::Result<()> {
        self.start_block()?;
        let style = self.style(Tone::Neutral);
        writeln!(self.out, "{style}{}{style:#}", titles.trim_end())
    }

    /// `add_row` appends one row's text, without the line's end.
    fn write_rows(&mut self, table: &Table, add_row: impl Fn(usize, &mut String) + Sync) -> io::Result<()> {
        let count = table.row_count();
        let lines_from = |first: usize| {
            let rows = first..count.min(first + ROWS_PER_TASK);
            let mut text = String::with_capacity(rows.len() * 160);
            for row in rows {
                let start = text.len();
                add_row(row, &mut text);
                end_line(start, &mut text);
            }
            text
        };
        if count <= ROWS_PER_TASK {
            return self.out.write_all(lines_from(0).as_bytes());
        }
        for first in (0..count).step_by(ROWS_PER_BATCH) {
            let batch = (first..count.min(first + ROWS_PER_BATCH)).into_par_iter().step_by(ROWS_PER_TASK);
            for text in batch.map(lines_from).collect::<Vec<_>>() {
                self.out.write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }
}
