//! Views of `kernels`.

use std::io::{self, Write};

use super::{Medium, Page, Report, Table, describe_not_decoded, describe_other_inputs, json};
use crate::{
    analysis::isa::{Body, CodeSummary},
    base::{demangle, words},
    command::kernels::{KernelRow, KernelTable},
    model::artifact::Usage,
};

const USAGE: &[&str] = &[">VGPR", ">AGPR", ">SGPR", ">Spill", ">Scratch", ">LDS", ">Wave", ">Args", ">Occ", "Limit"];
const CODE: &[&str] = &[
    ">Bytes", ">Instr", ">Matrix", ">Vector", ">Scalar", "Loads", ">LDS", ">Waits", ">Scratch", ">Looped", ">VGPR",
    ">AGPR", ">SGPR", "Body",
];
/// The columns that a narrow page does without, first to last.
const DISPENSABLE: &[&str] = &["Bytes", "Waits", "SGPR", "Scalar", "Loads"];

impl Report for KernelTable {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if !self.kernels.is_empty() {
            let (mut table, mut totals) = (table(self, page.verbose), totals(self));
            if let (Medium::Text { width, .. }, false, true) = (page.medium, page.verbose, has_code(self)) {
                let dropped = table.narrow_to(width, DISPENSABLE);
                if !dropped.is_empty() {
                    totals += &format!(" --verbose adds {}.", words::join(dropped));
                }
            }
            page.listing(&table)?;
            page.paragraph(&totals)?;
        } else if self.inputs.saw_amd_code && self.not_decoded.is_empty() {
            page.paragraph("No kernels.")?;
        }
        describe_not_decoded(&self.not_decoded, page)?;
        describe_other_inputs(&self.inputs, !self.kernels.is_empty(), page)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rest = serde_json::to_value(&self.inputs)?;
        if let Some(keys) = rest.as_object_mut() {
            keys.insert("left_out".into(), self.left_out.into());
            keys.insert("not_decoded".into(), serde_json::to_value(&self.not_decoded)?);
        }
        json::write_rows("kernels", &self.kernels, &rest, out)
    }
}

fn has_code(table: &KernelTable) -> bool {
    table.kernels.iter().any(|row| row.code.is_some())
}

fn table(table: &KernelTable, whole_signatures: bool) -> Table {
    let kernels = &table.kernels;
    let several_files = kernels.array_windows().any(|[one, next]| one.path != next.path);
    let with_code = has_code(table);
    let figures = if with_code { CODE } else { USAGE };
    let demangle = if whole_signatures { demangle::signature } else { demangle::name };
    let names = table.convert_names(|name| demangle(name).into_owned());
    let titles = ["File", "Target"].iter().chain(figures).chain(&["Kernel"]);
    let add_row = |cells: &mut Table, index: usize| {
        let Some(row) = kernels.get(index) else { return };
        cells.cell(if several_files { words::file_name(&row.path) } else { "" });
        cells.cell(&row.target);
        match &row.code {
            Some(code) => add_code(code, cells),
            None if with_code => CODE.iter().for_each(|_| cells.cell("-")),
            None => add_usage(&row.usage, cells),
        }
        cells.cell(names.get(row.name.as_str()).map_or("", String::as_str));
    };
    Table::new(titles).filled_in_parallel(kernels.len(), add_row).without_empty_columns()
}

fn add_usage(usage: &Usage, cells: &mut Table) {
    for figure in [usage.vgpr_count, usage.agpr_count, usage.sgpr_count, usage.vgpr_count.map(|_| usage.spills())] {
        cells.figure(figure, "-");
    }
    add_at_least(usage.private_segment_fixed_size, usage.uses_dynamic_stack, cells);
    for figure in [usage.group_segment_fixed_size, usage.wavefront_size, usage.kernarg_segment_size] {
        cells.figure(figure, "-");
    }
    let occupancy = usage.occupancy;
    cells.cell(&occupancy.map_or_else(|| "-".to_owned(), |known| format!("{}/{}", known.waves, known.max_waves)));
    cells.cell(&occupancy.and_then(|known| known.limited_by).map_or_else(|| "-".to_owned(), |it| it.to_string()));
}

fn add_code(code: &CodeSummary, cells: &mut Table) {
    let mix = &code.mix;
    cells.figure(Some(code.bytes), "");
    add_at_least(Some(code.instructions), code.not_followed > 0, cells);
    for count in [mix.matrix, mix.vector, mix.scalar] {
        cells.figure(Some(count), "");
    }
    let loads: Vec<_> = mix.global_loads.iter().rev().map(|(bytes, count)| format!("{count}x{bytes}B")).collect();
    cells.cell(&if loads.is_empty() { "-".to_owned() } else { loads.join(" ") });
    let registers = [code.vgprs, code.agprs, code.sgprs].map(u64::from);
    for count in [mix.lds, mix.waits, mix.scratch, code.scratch_in_loops].into_iter().chain(registers) {
        cells.figure(Some(count), "");
    }
    cells.cell(&code.body.map_or_else(|| "?".to_owned(), |body| body.to_string()));
}

/// A figure, with `+` if the truth may be more.
fn add_at_least(figure: Option<u64>, may_be_more: bool, cells: &mut Table) {
    match figure {
        Some(figure) if may_be_more => cells.cell(&format!("{figure}+")),
        _ => cells.figure(figure, if may_be_more { "-+" } else { "-" }),
    }
}

fn totals(table: &KernelTable) -> String {
    let kernels = &table.kernels;
    let count = |is_counted: &dyn Fn(&KernelRow) -> bool| {
        words::number(kernels.iter().filter(|row| is_counted(row)).count() as u64)
    };
    let all = match table.left_out {
        0 => words::count(kernels.len(), "kernel"),
        more => format!("The first {} of {}", kernels.len(), words::count(kernels.len() + more, "kernel")),
    };
    if kernels.iter().all(|row| row.usage == Usage::default()) {
        return format!("{all}. Bitcode has no figures until it is compiled.");
    }
    let spilling = count(&|row| row.usage.spills() > 0);
    if !has_code(table) {
        return format!("{all}, {spilling} with spills. Sizes are bytes; Occ is waves per SIMD.");
    }
    let [empty, trapping] = [Body::Empty, Body::Traps]
        .map(|body| count(&|row| row.code.as_ref().is_some_and(|code| code.body == Some(body))));
    format!(
        "{all}, {spilling} with spills, {empty} empty, {trapping} trapping. Callees are included; Looped is scratch in loops."
    )
}
