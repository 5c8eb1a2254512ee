//! Registers, spills, scratch, LDS and occupancy for each kernel.

use std::{cmp::Reverse, sync::Arc};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use crate::model::artifact::{NotDecoded, Usage};
use crate::{
    Artifact, Inputs, Result,
    analysis::isa::CodeSummary,
    base::demangle,
    io::input::{self, InputSummary},
    model::artifact::{Bundle, Entry, EntryCode, EntryKernel, KernelFilter, Selection},
};

/// The answer of [`kernels`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelTable {
    /// One element for each kernel of each code object.
    pub kernels: Vec<KernelRow>,
    /// How many more there were, past `--top`.
    pub left_out: usize,
    /// The chosen entries whose kernels, or their code, are not in the table.
    pub not_decoded: Vec<NotDecoded>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One kernel of one code object.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct KernelRow {
    /// The mangled name.
    pub name: String,
    /// The demangled signature, on request: demangling takes as long as all the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    /// The target ID of its entry.
    pub target: Arc<str>,
    /// The file.
    pub path: Arc<str>,
    /// The bundle's position in the file.
    pub bundle: usize,
    /// What it uses.
    #[serde(flatten)]
    pub usage: Usage,
    /// What its instructions consist of, on request, and if they can be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Box<CodeSummary>>,
}

/// What to sort by. Figures sort worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[expect(missing_docs, reason = "each is the column of that name, and a comment would be printed by --help")]
pub enum Column {
    Name,
    Target,
    #[cfg_attr(feature = "cli", value(aliases = ["vgprs", "vgpr_count"]))]
    Vgpr,
    #[cfg_attr(feature = "cli", value(aliases = ["agprs", "agpr_count"]))]
    Agpr,
    #[cfg_attr(feature = "cli", value(aliases = ["sgprs", "sgpr_count"]))]
    Sgpr,
    #[cfg_attr(feature = "cli", value(alias = "spill"))]
    Spills,
    Scratch,
    Lds,
    Wave,
    #[cfg_attr(feature = "cli", value(alias = "args"))]
    Kernarg,
    #[cfg_attr(feature = "cli", value(alias = "occ"))]
    Occupancy,
    #[cfg_attr(feature = "cli", value(aliases = ["code", "size"]))]
    Bytes,
    #[cfg_attr(feature = "cli", value(alias = "instr"))]
    Instructions,
    Matrix,
    #[cfg_attr(feature = "cli", value(aliases = ["looped", "scratch_in_loops"]))]
    ScratchInLoops,
}

impl Column {
    /// Whether only [`kernels_with_code`] fills it in.
    pub fn needs_code(self) -> bool {
        matches!(self, Self::Bytes | Self::Instructions | Self::Matrix | Self::ScratchInLoops)
    }
}

impl KernelTable {
    /// Fills in [`KernelRow::demangled`].
    pub fn demangle(&mut self) {
        let signatures = self.map_names(|name| demangle::signature(name).into_owned());
        for (row, signature) in self.kernels.iter_mut().zip(signatures) {
            row.demangled = Some(signature);
        }
    }

    /// Applies `convert` to the name of each row. A name recurs for every target, and is converted only once.
    pub fn map_names(&self, convert: impl Fn(&str) -> String + Sync) -> Vec<String> {
        let converted = self.convert_names(convert);
        self.kernels.par_iter().map(|row| converted.get(row.name.as_str()).cloned().unwrap_or_default()).collect()
    }

    /// Each name that the rows have, and what `convert` makes of it.
    pub(crate) fn convert_names(&self, convert: impl Fn(&str) -> String + Sync) -> foldhash::HashMap<&str, String> {
        let parts = self.kernels.par_chunks(4096);
        let distinct =
            parts.flat_map_iter(|rows| foldhash::HashSet::from_iter(rows.iter().map(|row| row.name.as_str())));
        let names: foldhash::HashSet<&str> = distinct.collect();
        names.into_par_iter().map(|name| (name, convert(name))).collect()
    }

    /// Keeps only the kernels that spill registers.
    pub fn keep_spilling(&mut self) {
        self.kernels.retain(|row| row.usage.spills() > 0);
    }

    /// Keeps only the first `count` kernels.
    pub fn keep_first(&mut self, count: usize) {
        self.left_out += self.kernels.len().saturating_sub(count);
        self.kernels.truncate(count);
    }

    /// Sorts the kernels. Ties keep their order.
    pub fn sort(&mut self, column: Column) {
        let largest_first: fn(&KernelRow) -> Option<u64> = match column {
            Column::Name => {
                let names = self.map_names(|name| demangle::signature(name).into_owned());
                let mut rows: Vec<_> = names.into_iter().zip(self.kernels.drain(..)).collect();
                rows.sort_by(|one, other| one.0.cmp(&other.0));
                return self.kernels.extend(rows.into_iter().map(|(_, row)| row));
            }
            Column::Target => {
                return self.kernels.sort_by_cached_key(|row| crate::target::TargetId::from_file(&row.target));
            }
            Column::Vgpr => |row| row.usage.vgpr_count,
            Column::Agpr => |row| row.usage.agpr_count,
            Column::Sgpr => |row| row.usage.sgpr_count,
            Column::Spills => |row| Some(row.usage.spills()),
            Column::Scratch => |row| row.usage.private_segment_fixed_size,
            Column::Lds => |row| row.usage.group_segment_fixed_size,
            Column::Wave => |row| row.usage.wavefront_size,
            Column::Kernarg => |row| row.usage.kernarg_segment_size,
            Column::Occupancy => |row| row.usage.occupancy.map(|occupancy| u64::MAX - occupancy.waves),
            Column::Bytes => |row| Some(row.code.as_ref()?.bytes),
            Column::Instructions => |row| Some(row.code.as_ref()?.instructions),
            Column::Matrix => |row| Some(row.code.as_ref()?.mix.matrix),
            Column::ScratchInLoops => |row| Some(row.code.as_ref()?.scratch_in_loops),
        };
        self.kernels.sort_by_cached_key(|row| Reverse(largest_first(row)));
    }
}

/// Reads the chosen kernels among `inputs`, in file order.
///
/// ```
/// use gfxbin::{artifact::Selection, kernels};
///
/// let selection = Selection { targets: vec!["gfx942".parse()?], kernel: None };
/// let mut table = kernels::kernels(&["testdata/sample/libsample.so".into()], &selection);
/// table.sort(kernels::Column::Lds);
/// assert!(table.kernels[0].name.contains("transpose"));
/// # Ok::<(), gfxbin::Error>(())
/// ```
pub fn kernels(inputs: impl Into<Inputs>, selection: &Selection) -> KernelTable {
    read(inputs.into(), selection, false)
}

/// As [`kernels`], and reads each kernel's instructions for [`KernelRow::code`].
pub fn kernels_with_code(inputs: impl Into<Inputs>, selection: &Selection) -> KernelTable {
    read(inputs.into(), selection, true)
}

fn read(inputs: Inputs, selection: &Selection, with_code: bool) -> KernelTable {
    let filter = &selection.kernel_filter();
    let scan = input::scan(inputs, |artifact: &Artifact| {
        artifact.map_entries(selection, |bundle, entry, payload| {
            read_entry(&artifact.path, (bundle, entry), &EntryCode::parse(bundle, entry, payload)?, filter, with_code)
        })
    });
    let count = scan.results.iter().flatten().map(|(rows, _)| rows.len()).sum();
    let mut table =
        KernelTable { kernels: Vec::with_capacity(count), left_out: 0, not_decoded: Vec::new(), inputs: scan.inputs };
    for (rows, not_decoded) in scan.results.into_iter().flatten() {
        table.kernels.extend(rows);
        table.not_decoded.extend(not_decoded);
    }
    table
}

fn read_entry(
    path: &str,
    (bundle, entry): (&Bundle, &Entry),
    code: &EntryCode<'_>,
    filter: &KernelFilter,
    with_code: bool,
) -> Result<(Vec<KernelRow>, Option<NotDecoded>)> {
    let (path, target): (Arc<str>, Arc<str>) = (path.into(), entry.label().into());
    let mut reason = code.why_no_kernels();
    let kernels = code.kernels(|name| filter.keeps(name));
    let mut summaries = Vec::new();
    if with_code && let EntryCode::Machine(device) = code {
        let program = device.program()?;
        let summarise =
            |kernel: &EntryKernel<'_>| Some(program.kernel(kernel.metadata?).map(|code| Box::new(code.summary())));
        summaries = kernels.par_iter().filter_map(summarise).collect();
        reason = reason.or(summaries.iter().find_map(|summary| summary.as_ref().err().copied()));
    }
    let mut summaries = summaries.into_iter();
    let row = |kernel: EntryKernel<'_>| KernelRow {
        demangled: None,
        name: kernel.name.into_owned(),
        target: Arc::clone(&target),
        path: Arc::clone(&path),
        bundle: bundle.index,
        usage: kernel.usage,
        code: summaries.next().and_then(Result::ok),
    };
    let rows = kernels.into_iter().map(row).collect();
    Ok((rows, reason.map(|reason| NotDecoded { path, target, reason })))
}
