//! A linkable host object that carries device code, and C code to launch it: what `gfxbin embed` does.
//!
//! [`embed`] goes from files to files. A compiler that has its code objects in memory can lay out a bundle with
//! [`encode::with_bundle`], and call [`write_object`] and [`Bindings`] itself.

mod bindings;
mod c_code;
mod c_names;
mod c_types;
mod host_object;

use std::{
    io::Write,
    path::{self, Path, PathBuf},
};

pub use bindings::{Binding, Bindings};
pub use host_object::{Host, write_object};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Error, Result,
    format::bundle::compressed::{self, HashCheck},
    io::{
        input,
        output::{self, Output},
    },
    model::artifact::{Container, Content, Kind},
    rewrite::{encode, part::Part, written::Packed},
};

/// The entries that one input file brings.
#[derive(Debug, Clone)]
pub struct Input {
    /// One for a code object; each device entry of a bundle.
    pub parts: Vec<Part>,
    /// Whether they come from a compressed bundle.
    pub is_compressed: bool,
}

impl Input {
    /// Reads a bundle, or whatever [`Part::from_argument`] does.
    pub fn from_argument(argument: &Path) -> Result<Self> {
        let single = |part| Self { parts: vec![part], is_compressed: false };
        if !argument.exists() && argument != Path::new("-") {
            return Part::from_argument(argument).map(single);
        }
        let read = || {
            let artifact = input::open(argument)?;
            let (Kind::Bare(Container::Bundle), [bundle]) = (artifact.kind, &artifact.bundles[..]) else {
                return Part::of_bare_code(artifact, argument).map(single);
            };
            let contents = bundle.open(HashCheck::Verify)?;
            let parts =
                bundle.device_entries().map(|entry| Part::new(entry.id.clone(), contents.payload(entry)?, argument));
            Ok(Self { parts: parts.collect::<Result<_>>()?, is_compressed: bundle.compression().is_some() })
        };
        read().map_err(|error| error.in_file(argument.display()))
    }
}

/// What [`embed`] should write beside the object, and how.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The machine and format of the object.
    pub host: Host,
    /// The bundle's symbol; `None` for the object's file stem and `_fatbin`.
    pub symbol: Option<String>,
    /// `None` leaves the code plain, unless it comes from a compressed bundle.
    pub compression: Option<compressed::Options>,
    /// Where to write a C header with each kernel's argument struct.
    pub header: Option<PathBuf>,
    /// Where to write C code that registers each kernel and gives it a launch function. It needs the header.
    pub source: Option<PathBuf>,
}

/// What [`embed`] wrote.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Embedded {
    /// The object's path, and the bundle in it.
    #[serde(flatten)]
    pub bundle: Packed,
    /// The machine and format of the object.
    pub host: Host,
    /// The symbol of the bundle, which `hipModuleLoadData` takes.
    pub symbol: String,
    /// The symbol of its wrapper, which `__hipRegisterFatBinary` takes.
    pub wrapper_symbol: String,
    /// The C header, if one was asked for.
    pub header: Option<String>,
    /// The C source, if one was asked for.
    pub source: Option<String>,
    /// The kernels of the header.
    pub kernels: Vec<Binding>,
}

/// Bundles `inputs`, and writes an object at `output` that holds the bundle and its wrapper.
///
/// ```
/// use gfxbin::embed::{Input, Options, embed};
///
/// let directory = tempfile::tempdir()?;
/// let input = Input::from_argument("testdata/objects/kernels-gfx90a.hsaco".as_ref())?;
/// let embedded = embed(vec![input], &Options::default(), &directory.path().join("demo.o"))?;
/// assert_eq!(embedded.wrapper_symbol, "demo_fatbin_wrapper");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn embed(inputs: Vec<Input>, options: &Options, output: &Path) -> Result<Embedded> {
    let compression =
        options.compression.or_else(|| inputs.iter().any(|input| input.is_compressed).then(Default::default));
    let layout = encode::Options { compression, ..encode::Options::default() };
    let parts = encode::complete(inputs.into_iter().flat_map(|input| input.parts).collect(), layout)?;
    refuse_unloadable(&parts)?;
    refuse_clashes(&parts, [Some(output), options.header.as_deref(), options.source.as_deref()])?;
    let symbol = options.symbol.clone().unwrap_or_else(|| default_symbol(output));

    let (mut files, kernels) = stage_c_code(&parts, &symbol, options)?;
    let bundle = encode::with_bundle(&parts, layout, |bundle, compression| {
        let mut object = Output::create(output, bundle.size())?;
        write_object(&bundle.to_blob(&Default::default())?, options.host, &symbol, &mut object)?;
        files.push(object);
        Ok(Packed::of(&parts, bundle.size(), compression, output))
    })?;
    files.into_iter().try_for_each(Output::commit)?;
    let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    Ok(Embedded {
        bundle,
        host: options.host,
        wrapper_symbol: host_object::wrapper_symbol(&symbol),
        symbol,
        header: shown(&options.header),
        source: shown(&options.source),
        kernels,
    })
}

fn default_symbol(output: &Path) -> String {
    let stem = c_names::words_of(&output.file_stem().unwrap_or_default().to_string_lossy());
    let stem = if c_names::is_identifier(&stem) { stem } else { c_names::words_of(&format!("hip_{stem}")) };
    stem + c_names::SYMBOL_SUFFIX
}

/// The runtime would refuse these too, but on the user's machine and with no reason.
fn refuse_unloadable(parts: &[Part]) -> Result<()> {
    if !parts.iter().any(|part| part.id.is_amd()) {
        return Err(Error::refused("there is no AMD device code to embed"));
    }
    for part in parts {
        let reason = match Content::of(&part.data) {
            Content::Bitcode => {
                "the runtime cannot load LLVM bitcode; compile it with llc, then link it with ld.lld -shared"
            }
            content if content.header().is_some_and(|header| header.relocatable) => {
                "the runtime cannot load an unlinked object; link it with ld.lld -shared"
            }
            _ => continue,
        };
        return Err(Error::refused(reason).in_file(part.path.display()));
    }
    Ok(())
}

fn refuse_clashes(parts: &[Part], outputs: [Option<&Path>; 3]) -> Result<()> {
    let inputs = output::ProtectedFiles::new(parts.iter().map(|part| part.path.as_path()));
    let mut seen = Vec::new();
    for output in outputs.into_iter().flatten() {
        inputs.refuse_to_replace(output)?;
        let whole = path::absolute(output).map_err(|error| Error::from(error).in_file(output.display()))?;
        let directory = whole.parent().and_then(|directory| directory.canonicalize().ok());
        let place = directory.zip(whole.file_name()).map_or(whole.clone(), |(directory, name)| directory.join(name));
        if seen.contains(&place) && place != Path::new("/dev/null") {
            return Err(Error::refused("two outputs have this name").in_file(output.display()));
        }
        seen.push(place);
    }
    Ok(())
}

/// The header and source, written but not yet committed, so that a later failure leaves neither.
fn stage_c_code(parts: &[Part], symbol: &str, options: &Options) -> Result<(Vec<Output>, Vec<Binding>)> {
    let header = match (&options.header, &options.source) {
        (Some(header), _) => header,
        (None, None) => return Ok((Vec::new(), Vec::new())),
        (None, Some(_)) => return Err(Error::refused("the source includes the header, so it needs one")),
    };
    let bindings = Bindings::of(parts, symbol)?;
    let mut texts = vec![(header, bindings.header(options.source.is_some()))];
    if let Some(source) = &options.source {
        texts.push((source, bindings.source(&header.file_name().unwrap_or_default().to_string_lossy())?));
    }
    let stage = |(path, text): (&PathBuf, String)| {
        let mut output = Output::create(path, text.len() as u64)?;
        output.write_all(text.as_bytes())?;
        Ok(output)
    };
    Ok((texts.into_iter().map(stage).collect::<Result<_>>()?, bindings.kernels))
}
