//! Registers, spills, scratch, LDS and occupancy for each kernel.

use std::{cmp::Reverse, sync::Arc};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use crate::model::artifact::Usage;
use crate::{
    Artifact, Inputs, Result,
    base::demangle,
    io::input::{self, InputSummary},
    model::artifact::{Bundle, Entry, EntryCode, EntryKernel, Selection},
};

/// The answer of [`kernels`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelTable {
    /// One element for each kernel of each code object.
    pub kernels: Vec<KernelRow>,
    /// The chosen entries whose kernels are not in the table.
    pub not_decoded: Vec<NotDecoded>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// An entry that has no metadata to read.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NotDecoded {
    /// The file.
    pub path: Arc<str>,
    /// The entry's target.
    pub target: Arc<str>,
    /// Why not.
    pub reason: &'static str,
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
}

impl KernelTable {
    /// Fills in [`KernelRow::demangled`].
    pub fn demangle(&mut self) {
        let signatures = self.map_names(|name| demangle::signature(name).into_owned());
        self.kernels.iter_mut().zip(signatures).for_each(|(row, signature)| row.demangled = Some(signature));
    }

    /// Applies `convert` to the name of each row. A name recurs for every target, and is converted only once.
    pub fn map_names(&self, convert: impl Fn(&str) -> String + Sync) -> Vec<String> {
        let names: foldhash::HashSet<&str> = self.kernels.iter().map(|row| row.name.as_str()).collect();
        let converted: foldhash::HashMap<_, _> = names.into_par_iter().map(|name| (name, convert(name))).collect();
        self.kernels.par_iter().map(|row| converted.get(row.name.as_str()).cloned().unwrap_or_default()).collect()
    }

    /// Sorts the kernels. Ties keep their order.
    pub fn sort(&mut self, column: Column) {
        let largest_first: fn(&Usage) -> Option<u64> = match column {
            Column::Name => {
                let names = self.map_names(|name| demangle::signature(name).into_owned());
                let mut rows: Vec<_> = names.into_iter().zip(self.kernels.drain(..)).collect();
                rows.sort_by(|one, other| one.0.cmp(&other.0));
                return self.kernels.extend(rows.into_iter().map(|(_, row)| row));
            }
            Column::Target => {
                return self.kernels.sort_by_cached_key(|row| crate::target::TargetId::from_file(&row.target));
            }
            Column::Vgpr => |usage| usage.vgpr_count,
            Column::Agpr => |usage| usage.agpr_count,
            Column::Sgpr => |usage| usage.sgpr_count,
            Column::Spills => |usage| Some(usage.spills()),
            Column::Scratch => |usage| usage.private_segment_fixed_size,
            Column::Lds => |usage| usage.group_segment_fixed_size,
            Column::Wave => |usage| usage.wavefront_size,
            Column::Kernarg => |usage| usage.kernarg_segment_size,
            Column::Occupancy => |usage| usage.occupancy.map(|occupancy| u64::MAX - occupancy.waves),
        };
        self.kernels.sort_by_cached_key(|row| Reverse(largest_first(&row.usage)));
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
    let scan = input::scan(inputs, |artifact: &Artifact| {
        artifact.map_entries(selection, |bundle, entry, payload| {
            read_entry(&artifact.path, bundle, entry, payload, selection)
        })
    });
    let entries = || scan.results.iter().flatten();
    let not_decoded = entries().filter_map(|entry| entry.as_ref().err().cloned()).collect();
    let mut kernels = Vec::with_capacity(entries().flatten().map(Vec::len).sum());
    scan.results.into_iter().flatten().flatten().for_each(|rows| kernels.extend(rows));
    KernelTable { kernels, not_decoded, inputs: scan.inputs }
}

fn read_entry(
    path: &str,
    bundle: &Bundle,
    entry: &Entry,
    payload: &[u8],
    selection: &Selection,
) -> Result<Result<Vec<KernelRow>, NotDecoded>> {
    let target: Arc<str> = entry.label().into();
    let path: Arc<str> = path.into();
    let code = EntryCode::parse(bundle, entry, payload)?;
    if let Some(reason) = code.why_no_kernels() {
        return Ok(Err(NotDecoded { path, target, reason }));
    }
    let row = |kernel: EntryKernel<'_>| KernelRow {
        demangled: None,
        name: kernel.name.into_owned(),
        target: Arc::clone(&target),
        path: Arc::clone(&path),
        bundle: bundle.index,
        usage: kernel.usage,
    };
    Ok(Ok(code.kernels(|name| selection.keeps_kernel(name)).into_iter().map(row).collect()))
}
