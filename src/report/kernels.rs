//! Views of `kernels`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use rayon::prelude::*;

use super::{Page, Report, Table, describe_other_inputs, json};
use crate::{
    base::{demangle, words},
    command::kernels::{KernelRow, KernelTable},
    model::artifact::Usage,
};

impl Report for KernelTable {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if !self.kernels.is_empty() {
            page.listing(&table(self, page.verbose))?;
            page.paragraph(&totals(&self.kernels))?;
        } else if self.inputs.saw_amd_code && self.not_decoded.is_empty() {
            page.paragraph("No kernels.")?;
        }
        let mut skipped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for entry in &self.not_decoded {
            skipped.entry((&entry.path, entry.reason)).or_default().insert(&entry.target);
        }
        page.lines(
            skipped.iter().map(|((path, reason), targets)| format!("{path} ({}): {reason}", words::join(targets))),
        )?;
        describe_other_inputs(&self.inputs, !self.kernels.is_empty(), page)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rest = serde_json::to_value(&self.inputs)?;
        if let Some(keys) = rest.as_object_mut() {
            keys.insert("not_decoded".into(), serde_json::to_value(&self.not_decoded)?);
        }
        json::write_rows("kernels", &self.kernels, &rest, out)
    }
}

fn table(table: &KernelTable, whole_signatures: bool) -> Table {
    let kernels = &table.kernels;
    let several_files = kernels.array_windows().any(|[one, next]| one.path != next.path);
    let demangle = if whole_signatures { demangle::signature } else { demangle::name };
    let names = table.map_names(|name| demangle(name).into_owned());
    let row = |(row, name): (&KernelRow, String)| {
        let usage = &row.usage;
        let figure = |value: Option<u64>| value.map_or_else(|| "-".to_owned(), |value| value.to_string());
        let occupancy = usage.occupancy;
        vec![
            if several_files { words::file_name(&row.path) } else { "" }.to_owned(),
            row.target.to_string(),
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
            name,
        ]
    };
    let titles = [
        "File", "Target", ">VGPR", ">AGPR", ">SGPR", ">Spill", ">Scratch", ">LDS", ">Wave", ">Args", ">Occ", "Limit",
        "Kernel",
    ];
    Table::new(titles).rows(kernels.par_iter().zip(names).map(row).collect::<Vec<_>>()).without_empty_columns()
}

fn totals(kernels: &[KernelRow]) -> String {
    let spilling = kernels.iter().filter(|row| row.usage.spills() > 0).count();
    if kernels.iter().all(|row| row.usage == Usage::default()) {
        return format!("{}. Bitcode has no figures until it is compiled.", words::count(kernels.len(), "kernel"));
    }
    let (all, spilling) = (words::count(kernels.len(), "kernel"), words::number(spilling as u64));
    format!("{all}, {spilling} with spills. Sizes are bytes; Occ is waves per SIMD.")
}
