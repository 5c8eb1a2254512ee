//! Views of `kernels`.

use std::io::{self, Write};

use rayon::prelude::*;

use super::{Page, Report, Table, describe_not_decoded, describe_other_inputs, json};
use crate::{
    analysis::isa::{Body, CodeSummary},
    base::{demangle, words},
    command::kernels::{KernelRow, KernelTable},
    model::artifact::Usage,
};

impl Report for KernelTable {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if !self.kernels.is_empty() {
            page.listing(&table(self, page.verbose))?;
            page.paragraph(&totals(self))?;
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

fn table(table: &KernelTable, whole_signatures: bool) -> Table {
    const USAGE: &[&str] =
        &[">VGPR", ">AGPR", ">SGPR", ">Spill", ">Scratch", ">LDS", ">Wave", ">Args", ">Occ", "Limit"];
    const CODE: &[&str] = &[
        ">Bytes", ">Instr", ">Matrix", ">Vector", ">Scalar", "Loads", ">LDS", ">Waits", ">Scratch", ">Looped", ">VGPR",
        ">AGPR", ">SGPR", "Body",
    ];
    let kernels = &table.kernels;
    let several_files = kernels.array_windows().any(|[one, next]| one.path != next.path);
    let with_code = kernels.iter().any(|row| row.code.is_some());
    let figures = if with_code { CODE } else { USAGE };
    let demangle = if whole_signatures { demangle::signature } else { demangle::name };
    let names = table.map_names(|name| demangle(name).into_owned());
    let row = |(row, name): (&KernelRow, String)| {
        let mut cells = Vec::with_capacity(figures.len() + 3);
        cells.push(if several_files { words::file_name(&row.path) } else { "" }.to_owned());
        cells.push(row.target.to_string());
        match &row.code {
            Some(code) => cells.extend(code_cells(code)),
            None if with_code => cells.extend(CODE.iter().map(|_| "-".to_owned())),
            None => cells.extend(usage_cells(&row.usage)),
        }
        cells.push(name);
        cells
    };
    let titles = ["File", "Target"].iter().chain(figures).chain(&["Kernel"]);
    Table::new(titles).rows(kernels.par_iter().zip(names).map(row).collect::<Vec<_>>()).without_empty_columns()
}

fn usage_cells(usage: &Usage) -> [String; 10] {
    let figure = |value: Option<u64>| value.map_or_else(|| "-".to_owned(), |value| value.to_string());
    let occupancy = usage.occupancy;
    [
        figure(usage.vgpr_count),
        figure(usage.agpr_count),
        figure(usage.sgpr_count),
        figure(usage.vgpr_count.map(|_| usage.spills())),
        figure(usage.private_segment_fixed_size) + if usage.uses_dynamic_stack { "+" } else { "" },
        figure(usage.group_segment_fixed_size),
        figure(usage.wavefront_size),
        figure(usage.kernarg_segment_size),
        occupancy.map_or_else(|| "-".to_owned(), |known| format!("{}/{}", known.waves, known.max_waves)),
        occupancy.and_then(|known| known.limited_by).map_or_else(|| "-".to_owned(), |limiter| limiter.to_string()),
    ]
}

fn code_cells(code: &CodeSummary) -> [String; 14] {
    let mix = &code.mix;
    let loads: Vec<_> = mix.global_loads.iter().rev().map(|(bytes, count)| format!("{count}x{bytes}B")).collect();
    [
        code.bytes.to_string(),
        code.instructions.to_string() + if code.not_followed > 0 { "+" } else { "" },
        mix.matrix.to_string(),
        mix.vector.to_string(),
        mix.scalar.to_string(),
        if loads.is_empty() { "-".to_owned() } else { loads.join(" ") },
        mix.lds.to_string(),
        mix.waits.to_string(),
        mix.scratch.to_string(),
        code.scratch_in_loops.to_string(),
        code.vgprs.to_string(),
        code.agprs.to_string(),
        code.sgprs.to_string(),
        code.body.map_or_else(|| "?".to_owned(), |body| body.to_string()),
    ]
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
    if kernels.iter().all(|row| row.code.is_none()) {
        return format!("{all}, {spilling} with spills. Sizes are bytes; Occ is waves per SIMD.");
    }
    let [empty, trapping] = [Body::Empty, Body::Traps]
        .map(|body| count(&|row| row.code.as_ref().is_some_and(|code| code.body == Some(body))));
    format!(
        "{all}, {spilling} with spills, {empty} empty, {trapping} trapping. Callees are included; Looped is scratch in loops."
    )
}
