//! The instructions of kernels and their callees: what `gfxbin disasm` does.
//!
//! A library's listing can take gigabytes, so functions are handed over as they are decoded.
//!
//! ```
//! use gfxbin::{artifact::Selection, disasm};
//!
//! let selection = Selection { targets: vec!["gfx942".parse()?], kernel: Some(Selection::pattern("saxpy")?) };
//! let all = disasm::disasm(&["testdata/sample/libsample.so".into()], &selection, disasm::Options::default()).collect();
//! assert_eq!(all.functions[0].instructions.last().unwrap().text, "s_endpgm");
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod function;
mod notes;
mod source;

use std::{io, sync::Arc};

use foldhash::HashSet;
pub use function::{FunctionListing, FunctionRecord, InstructionRecord, Row};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use source::SourceLines;

use crate::{
    Blob, Error, Inputs, Location, Progress, Result,
    analysis::isa::{Function, Layout, Program},
    format::{bundle::compressed::HashCheck, code_object::Kernel},
    io::input::{self, InputSummary},
    model::artifact::{Bundle, Entry, EntryCode, KernelFilter, MachineCode, NotDecoded, Selection},
};

/// The code that is decoded at a time, in parallel.
const BATCH_BYTES: usize = 1 << 19;

/// What to work out besides the instructions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Count the live VGPRs at each instruction.
    pub live: bool,
}

/// The answer of [`disasm`], not yet decoded.
#[derive(Debug)]
pub struct Disassembly {
    files: Vec<(Location, Vec<Bundle>)>,
    filter: KernelFilter,
    has_pattern: bool,
    options: Options,
    progress: Progress,
    /// The number of functions handed over so far.
    pub listed: usize,
    /// What is known besides the functions. It is complete once they have been read.
    pub rest: Rest,
}

/// What a disassembly met besides functions.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Rest {
    /// The chosen entries whose code is not listed, or listed as data.
    pub not_decoded: Vec<NotDecoded>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// A whole disassembly, in memory.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Disassembled {
    /// Each chosen kernel, followed by those of its callees that have not come before.
    pub functions: Vec<FunctionRecord>,
    /// Everything else.
    #[serde(flatten)]
    pub rest: Rest,
}

/// Finds the chosen entries among `inputs`. With no kernel pattern, device functions that nothing calls are listed too.
pub fn disasm(inputs: impl Into<Inputs>, selection: &Selection, options: Options) -> Disassembly {
    let inputs = inputs.into();
    let progress = inputs.progress.clone();
    let filter = selection.kernel_filter();
    let scan = input::scan(inputs, |artifact| {
        let chosen = artifact.bundles.par_iter().filter_map(|bundle| chosen_part(bundle, selection, &filter));
        Ok((artifact.path.clone(), chosen.collect()))
    });
    let rest = Rest { not_decoded: Vec::new(), inputs: scan.inputs };
    Disassembly {
        files: scan.results,
        has_pattern: selection.kernel.is_some(),
        filter,
        options,
        progress,
        listed: 0,
        rest,
    }
}

/// A bundle with only the entries to list. Listing goes in order, so those without a chosen kernel are left out here, in parallel.
fn chosen_part(bundle: &Bundle, selection: &Selection, filter: &KernelFilter) -> Option<Bundle> {
    let mut entries = selection.entries(bundle);
    if selection.kernel.is_some()
        && !entries.is_empty()
        && let Ok(contents) = bundle.open(HashCheck::Skip)
    {
        // What cannot be read stays, so that listing it says why.
        entries = entries
            .into_par_iter()
            .filter(|entry| !contents.payload(entry).is_ok_and(|payload| filter.keeps_none_in(&payload)))
            .collect();
    }
    (!entries.is_empty()).then(|| Bundle { entries: entries.into_iter().cloned().collect(), ..bundle.clone() })
}

/// Takes the functions of one batch.
type Batch<'s> = dyn FnMut(&Object<'_>, &[Chosen<'_>]) -> io::Result<()> + 's;

/// One code object being listed.
struct Object<'a> {
    path: &'a Location,
    target: Arc<str>,
    device: &'a MachineCode<'a>,
    layout: &'a Layout<'a>,
    source: SourceLines,
    options: Options,
}

/// One function to list.
struct Chosen<'a> {
    function: Arc<Function<'a>>,
    kernel: Option<&'a Kernel<'a>>,
}

impl Disassembly {
    /// Calls `convert` on each function, in parallel, and `consume` on its answers, in order.
    ///
    /// Only a failure of `consume` stops it. Input that cannot be read is added to [`Self::rest`].
    pub fn stream<T: Send>(
        &mut self,
        convert: impl Fn(&FunctionListing<'_>) -> T + Sync,
        mut consume: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut batch = |object: &Object<'_>, functions: &[Chosen<'_>]| {
            let converted: Vec<T> =
                functions.par_iter().map(|chosen| convert(&FunctionListing::new(object, chosen))).collect();
            converted.into_iter().try_for_each(&mut consume)
        };
        for (path, bundles) in std::mem::take(&mut self.files) {
            for bundle in &bundles {
                match self.payloads(bundle) {
                    Ok(payloads) => {
                        for (entry, payload) in payloads {
                            self.list_entry(&path, bundle, entry, &payload, &mut batch)?;
                        }
                    }
                    Err(error) => self.fail(&path, error),
                }
            }
        }
        Ok(())
    }

    /// Decodes everything.
    pub fn collect(mut self) -> Disassembled {
        let mut functions = Vec::new();
        let keep = |record| {
            functions.push(record);
            Ok(())
        };
        // Keeping a record cannot fail.
        _ = self.stream(|function| function.record(), keep);
        Disassembled { functions, rest: self.rest }
    }

    fn fail(&mut self, path: &Location, error: Error) {
        self.rest.inputs.errors.push(error.in_file(path));
    }

    fn payloads<'b>(&self, bundle: &'b Bundle) -> Result<Vec<(&'b Entry, Blob)>> {
        self.progress.carry_on()?;
        let contents = bundle.open(HashCheck::Skip)?;
        bundle.entries.iter().map(|entry| Ok((entry, contents.payload(entry)?))).collect()
    }

    fn skip(&mut self, path: &Location, entry: &Entry, reason: &'static str) {
        let skipped = NotDecoded { path: Arc::from(&**path), target: entry.label().into(), reason };
        if self.rest.not_decoded.last() != Some(&skipped) {
            self.rest.not_decoded.push(skipped);
        }
    }

    fn list_entry(
        &mut self,
        path: &Location,
        bundle: &Bundle,
        entry: &Entry,
        payload: &[u8],
        batch: &mut Batch<'_>,
    ) -> io::Result<()> {
        let code = match EntryCode::parse(bundle, entry, payload) {
            Ok(code) => code,
            Err(error) => {
                self.fail(path, error);
                return Ok(());
            }
        };
        let (EntryCode::Machine(device), None) = (&code, code.why_no_kernels()) else {
            self.skip(
                path,
                entry,
                code.why_no_kernels().unwrap_or("it is bitcode, which has no instructions until it is compiled"),
            );
            return Ok(());
        };
        match device.program() {
            Ok(program) => {
                let (target, source) = (entry.label().into(), SourceLines::read(&device.object));
                let object = Object { path, target, device, layout: program.layout(), source, options: self.options };
                self.list_object(&object, &program, batch)
            }
            Err(error) => {
                self.fail(path, error);
                Ok(())
            }
        }
    }

    fn list_object(&mut self, object: &Object<'_>, program: &Program<'_>, batch: &mut Batch<'_>) -> io::Result<()> {
        let device = object.device;
        let kernels: Vec<_> =
            device.metadata.kernels.par_iter().filter(|kernel| self.filter.keeps(kernel.name)).collect();
        let mut listed = HashSet::default();
        let trace =
            |kernels: &[&Kernel<'_>]| kernels.par_iter().map(|kernel| program.kernel(kernel)).collect::<Vec<_>>();
        let (mut now, mut rest) = split_batch(&kernels, program);
        let mut traced = trace(now);
        while !now.is_empty() {
            let mut chosen = Vec::new();
            for (&kernel, code) in now.iter().zip(traced.drain(..)) {
                let functions = code.map(|code| code.functions).unwrap_or_else(|reason| {
                    self.skip(object.path, device.entry, reason);
                    program.as_data(kernel).map(Arc::new).into_iter().collect()
                });
                for (index, function) in functions.into_iter().enumerate() {
                    if (!function.code.is_empty() && listed.insert(function.address)) || index == 0 {
                        chosen.push(Chosen { function, kernel: (index == 0).then_some(kernel) });
                    }
                }
            }
            self.listed += chosen.len();
            (now, rest) = split_batch(rest, program);
            // A thread that has nothing left of this batch starts on the next.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| traced = trace(now));
                batch(object, &chosen)
            })?;
        }
        if self.has_pattern {
            return Ok(());
        }
        let uncalled =
            program.layout().functions().iter().filter(|symbol| symbol.size > 0 && listed.insert(symbol.address));
        let functions = uncalled.filter_map(|symbol| program.function(symbol.address, wave_size(device)).ok()?);
        let chosen: Vec<_> = functions.map(|function| Chosen { function, kernel: None }).collect();
        self.listed += chosen.len();
        for chosen in chosen.chunks(64) {
            batch(object, chosen)?;
        }
        Ok(())
    }
}

/// The kernels of the next batch, and the others.
fn split_batch<'k, 'a>(
    kernels: &'k [&'a Kernel<'a>],
    program: &Program<'_>,
) -> (&'k [&'a Kernel<'a>], &'k [&'a Kernel<'a>]) {
    let mut bytes = 0;
    for (count, kernel) in kernels.iter().enumerate() {
        if bytes >= BATCH_BYTES {
            return kernels.split_at(count);
        }
        bytes += program.bytes_of(kernel).map_or(0, |(_, code)| code.len());
    }
    (kernels, &[])
}

/// Nothing states a device function's wave size. It is that of the kernels beside it, or the compiler's default.
fn wave_size(device: &MachineCode<'_>) -> u64 {
    let generation = device.processor().and_then(|processor| processor.generation);
    let default = if generation.is_some_and(|generation| generation.has_wave_size(32)) { 32 } else { 64 };
    device.metadata.kernels.first().and_then(|kernel| kernel.wavefront_size).unwrap_or(default)
}
