//! Derives the decoder's tables for every processor that both we and LLVM know.

use std::{collections::BTreeMap, fmt::Write, fs, path::Path};

use anyhow::{Context, Result, ensure};
use gfxbin::target::{Generation, Processor};
use rayon::prelude::*;

use super::{oracle::Llvm, survey, table};

/// Processors that LLVM treats alike, at one wave size.
pub struct Column {
    pub family: String,
    pub processors: Vec<&'static str>,
    pub wave_size: u64,
}

/// Processors share a table where their encodings mostly agree.
fn family(generation: Generation) -> String {
    let generation = if generation == Generation::Gfx94x { Generation::Gfx90a } else { generation };
    format!("{generation:?}").to_lowercase()
}

/// The columns of the families named, or of all.
pub fn columns(llvm: &Llvm, families: &[String]) -> Vec<Column> {
    let mut columns: Vec<(String, Column)> = Vec::new();
    for processor in Processor::all() {
        // LLVM disassembles nothing older.
        let Some(generation) = processor.generation.filter(|generation| *generation >= Generation::Gfx8) else {
            continue;
        };
        let family = family(generation);
        for wave_size in [32, 64] {
            if !generation.has_wave_size(wave_size) || !(families.is_empty() || families.contains(&family)) {
                continue;
            }
            let Some(features) = llvm.oracle(processor.name, wave_size).map(|oracle| oracle.features()) else {
                continue;
            };
            match columns.iter_mut().find(|(known, _)| *known == features) {
                Some((_, column)) => column.processors.push(processor.name),
                None => {
                    columns.push((
                        features,
                        Column { family: family.clone(), processors: vec![processor.name], wave_size },
                    ));
                }
            }
        }
    }
    columns.into_iter().map(|(_, column)| column).collect()
}

/// Writes the tables into `folder` or, with `check`, fails if that would change them.
pub fn run(llvm: &Llvm, families: &[String], folder: &Path, check: bool) -> Result<()> {
    let mut by_family: BTreeMap<String, Vec<Column>> = BTreeMap::new();
    for column in columns(llvm, families) {
        by_family.entry(column.family.clone()).or_default().push(column);
    }
    ensure!(!by_family.is_empty(), "no such family of processors");
    let mut files = Vec::new();
    for (family, columns) in &by_family {
        let learnt = columns.par_iter().map(|column| learn(llvm, column)).collect::<Result<Vec<_>>>()?;
        let [layouts, forms] = table::write(&learnt);
        files.push((format!("{family}-layouts.txt"), layouts));
        files.push((format!("{family}-forms.txt"), forms));
    }
    if families.is_empty() {
        files.push(("mod.rs".to_owned(), index(&by_family.into_keys().collect::<Vec<_>>())));
    }
    for (name, text) in files {
        let path = folder.join(name);
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            ensure!(!check, "{} is out of date: run `cargo xtask isa tables`", path.display());
            fs::write(path, text)?;
        }
    }
    Ok(())
}

fn learn(llvm: &Llvm, column: &Column) -> Result<(String, Vec<table::Form>)> {
    let heading = format!("{}/{}", column.processors.join(","), column.wave_size);
    let oracle = llvm.oracle(column.processors[0], column.wave_size).context("LLVM has lost a processor")?;
    let with_halves = llvm.oracle_with_halves(column.processors[0], column.wave_size);
    let forms = survey::forms(&oracle, with_halves.as_ref()).with_context(|| heading.clone())?;
    Ok((heading, forms))
}

fn index(families: &[String]) -> String {
    let mut text = "//! Written by `cargo xtask isa tables`, like the files beside it.\n\n".to_owned();
    _ = writeln!(text, "pub(super) static TABLES: [&str; {}] = [", families.len());
    for family in families {
        _ = writeln!(
            text,
            "    concat!(include_str!(\"{family}-layouts.txt\"), include_str!(\"{family}-forms.txt\")),"
        );
    }
    text + "];\n"
}
