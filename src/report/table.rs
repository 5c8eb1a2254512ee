//! Tables: short ones that wrap to fit, and long listings that stream a line for each row.

use std::io;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::{
    Medium, Page, Tone,
    text::{markdown, printable},
};
use crate::base::words::elide;

/// A name needs about this much room to be worth showing beside its figures.
const NAME_ROOM: usize = 48;
const ROWS_PER_BATCH: usize = 4096;

/// A header and rows of text.
#[derive(Debug, Clone)]
pub struct Table {
    /// Each title, and whether its column is aligned to the right.
    columns: Vec<(String, bool)>,
    rows: Vec<Vec<String>>,
}

fn width_of(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

impl Table {
    /// A title that starts with `>` is that of a column of figures, aligned to the right.
    pub fn new(titles: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let column = |title: &str| (title.trim_start_matches('>').to_owned(), title.starts_with('>'));
        Self { columns: titles.into_iter().map(|title| column(title.as_ref())).collect(), rows: Vec::new() }
    }

    /// Adds rows, each with a cell for every column.
    #[must_use]
    pub fn rows(mut self, rows: impl IntoIterator<Item = impl Into<Vec<String>>>) -> Self {
        self.rows.extend(rows.into_iter().map(Into::into));
        self
    }

    /// Drops the columns in which every cell is empty.
    #[must_use]
    pub fn without_empty_columns(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row.get(index).is_some_and(String::is_empty)) {
                self.columns.remove(index);
                for row in &mut self.rows {
                    row.remove(index);
                }
            }
        }
        self
    }

    /// The widths of the first `count` columns.
    fn widths(&self, titles: &Vec<String>, count: usize) -> Vec<usize> {
        let mut widths = vec![0; count];
        for row in self.rows.iter().chain([titles]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = width_of(&printable(cell)).max(*width);
            }
        }
        widths
    }

    /// Appends a cell for each of `widths`, and `gap` after it.
    fn add_cells(&self, row: &[String], widths: &[usize], gap: &str, line: &mut String) {
        for ((cell, width), (_, figures)) in row.iter().map(|cell| printable(cell)).zip(widths).zip(&self.columns) {
            let padding = std::iter::repeat_n(' ', width.saturating_sub(width_of(&cell)));
            if *figures {
                line.extend(padding);
                line.push_str(&cell);
            } else {
                line.push_str(&cell);
                line.extend(padding);
            }
            line.push_str(gap);
        }
    }

    fn titles(&self) -> Vec<String> {
        self.columns.iter().map(|(title, _)| title.clone()).collect()
    }
}

impl Page<'_> {
    /// A short table. Cells wrap so that it fits the page.
    pub fn table(&mut self, table: &Table) -> io::Result<()> {
        let Medium::Text { width, .. } = self.medium else { return self.markdown_table(table) };
        let titles = table.titles();
        let widths = table.widths(&titles, titles.len());
        if widths.iter().map(|width| width + 2).sum::<usize>() <= width {
            return self.table_that_fits(table, &titles, &widths);
        }
        let mut layout = comfy_table::Table::new();
        layout
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(u16::try_from(width).unwrap_or(u16::MAX))
            .set_header(titles.iter().map(|title| printable(title)))
            .add_rows(table.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for (column, (title, figures)) in layout.column_iter_mut().zip(&table.columns) {
            column.set_padding((2, 0));
            if *figures {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(ColumnConstraint::ContentWidth);
            } else {
                // Splitting a word is worse than overflowing a little.
                let cells = table.rows.iter().filter_map(|row| row.get(column.index)).chain([title]);
                let longest = cells.flat_map(|cell| cell.split(' ')).map(|word| word.width()).max().unwrap_or(0);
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
    fn table_that_fits(&mut self, table: &Table, titles: &[String], widths: &[usize]) -> io::Result<()> {
        self.start_block()?;
        let (mut line, mut style) = (String::new(), self.style(Tone::Neutral));
        for row in [titles].into_iter().chain(table.rows.iter().map(Vec::as_slice)) {
            line.clear();
            table.add_cells(row, widths, "  ", &mut line);
            writeln!(self.out, "{style}  {}{style:#}", line.trim_end())?;
            style = anstyle::Style::new();
        }
        Ok(())
    }

    /// A table of any length whose last column is a name. A name that is too long loses its middle, unless the page is verbose,
    /// and goes on a line of its own if the page is narrow.
    pub fn listing(&mut self, table: &Table) -> io::Result<()> {
        let Medium::Text { width, .. } = self.medium else { return self.markdown_table(table) };
        let titles = table.titles();
        let widths = table.widths(&titles, titles.len().saturating_sub(1));
        let room_with = |gap: &str| width.saturating_sub(widths.iter().map(|width| width + gap.len()).sum());
        let gap = if self.verbose || room_with("  ") >= NAME_ROOM / 2 { "  " } else { " " };
        let room = if self.verbose { usize::MAX } else { room_with(gap) };
        let line = |row: &Vec<String>| {
            let mut line = String::with_capacity(width.min(256));
            table.add_cells(row, &widths, gap, &mut line);
            let name = printable(row.last().map_or("", String::as_str));
            if room >= NAME_ROOM || name.width() <= room {
                line += &elide(&name, room);
                line.trim_end().to_owned()
            } else {
                format!("{}\n    {}", line.trim_end(), elide(&name, width.saturating_sub(4)))
            }
        };
        self.start_block()?;
        let header = self.style(Tone::Neutral);
        writeln!(self.out, "{header}{}{header:#}", line(&titles))?;
        self.write_rows(table, line)
    }

    fn markdown_table(&mut self, table: &Table) -> io::Result<()> {
        let line = |cells: &Vec<String>| {
            format!("| {} |", cells.iter().map(|cell| markdown(cell)).collect::<Vec<_>>().join(" | "))
        };
        let rules: String = table.columns.iter().map(|(_, figures)| if *figures { "--:|" } else { "---|" }).collect();
        self.start_block()?;
        writeln!(self.out, "{}\n|{rules}", line(&table.titles()))?;
        self.write_rows(table, line)
    }

    fn write_rows(&mut self, table: &Table, line: impl Fn(&Vec<String>) -> String + Sync) -> io::Result<()> {
        for batch in table.rows.chunks(ROWS_PER_BATCH) {
            let lines: Vec<String> = batch.par_iter().with_min_len(256).map(&line).collect();
            for line in &lines {
                writeln!(self.out, "{line}")?;
            }
        }
        Ok(())
    }
}
