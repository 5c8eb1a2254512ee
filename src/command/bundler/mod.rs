//! What `clang-offload-bundler` does, with its checks and in its words: the library behind `gfxbin-bundler`.
//!
//! ```
//! use gfxbin::bundler::{Notice, Request};
//!
//! let inputs = vec!["testdata/containers/rdc.o".into()];
//! let request = Request { file_type: "o".into(), list: true, inputs, ..Request::default() };
//! let ids = request.run(&mut |_: Notice| ())?;
//! assert_eq!(ids[1].as_str(), "hip-amdgcn-amd-amdhsa--gfx90a");
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod archive;
mod response_file;
mod source;
mod targets;
mod unbundle;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use response_file::split_response_file;
use source::Source;

use crate::{
    Blob, Error, Result,
    format::{
        bundle::{
            compressed::{self, HashCheck},
            plain,
            text::{self, Comment},
        },
        host::entry_sections,
    },
    io::output::Output,
    rewrite::encode,
    target::EntryId,
};

/// One command line. Each field is the option of the same name.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// `-type`: `o`, `a`, `bc`, `hipi` and so on.
    pub file_type: String,
    /// The entry IDs, in any spelling that clang has used.
    pub targets: Vec<String>,
    /// One for each target when bundling; otherwise one.
    pub inputs: Vec<PathBuf>,
    /// One for each target when unbundling; otherwise one.
    pub outputs: Vec<PathBuf>,
    /// Take the input apart.
    pub unbundle: bool,
    /// Only name the input's entries.
    pub list: bool,
    /// Write an empty output for a target that the input lacks.
    pub allow_missing_bundles: bool,
    /// Let `openmp` entries stand in for `hip` ones, and the reverse.
    pub hip_openmp_compatible: bool,
    /// Refuse an archive with a member whose targets conflict.
    pub check_input_archive: bool,
    /// `None` for 1.
    pub bundle_align: Option<u32>,
    /// `None` for a plain bundle.
    pub compression: Option<compressed::Options>,
    /// Whether unbundling checks the stored hash.
    pub hash_check: HashCheck,
    /// Tell of compression in a [`Notice`].
    pub verbose: bool,
}

/// Something to tell the user along the way.
#[derive(Debug, Clone)]
pub enum Notice {
    /// The job was done, but perhaps not as meant.
    Warning(String),
    /// An input is not compressed.
    Uncompressed,
    /// The output was compressed, in this time.
    Compressed(compressed::Header, Duration),
    /// An input was inflated, in this time, to bytes with this hash.
    Inflated(compressed::Header, Duration, u64),
}

type Notify<'a> = &'a mut dyn FnMut(Notice);

/// The container that a `-type` stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Text(Comment),
    Binary,
    /// Sections if the host's file is an object, otherwise a binary bundle.
    Object,
    Archive,
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::refused(otherwise)) }
}

fn only<'a>(paths: &'a [PathBuf], otherwise: &str) -> Result<&'a Path> {
    if let [path] = paths { Ok(path) } else { Err(Error::refused(otherwise)) }
}

impl Request {
    /// Does the job, and returns the IDs that `-list` prints. After an error, no output has been written.
    pub fn run(&self, notify: Notify<'_>) -> Result<Vec<EntryId>> {
        if self.list {
            return self.run_list(notify);
        }
        let is_archive = self.file_type == "a";
        if self.check_input_archive {
            require(self.unbundle, "-check-input-archive cannot be used while bundling")?;
            require(is_archive, "-check-input-archive can only be used for unbundling archives (-type=a)")?;
        }
        require(!self.outputs.is_empty(), "no output file specified!")?;
        require(!self.targets.is_empty(), "for the --targets option: must be specified at least once!")?;
        if self.unbundle {
            let input = only(&self.inputs, "only one input file supported in unbundling mode")?;
            let counts_match = self.outputs.len() == self.targets.len();
            require(counts_match, "number of output files and targets should match in unbundling mode")?;
            let run = if is_archive { Self::unbundle_archive } else { Self::unbundle_file };
            run(self, input, &targets::parse(self)?, notify)?;
        } else {
            require(!is_archive, "Archive files are only supported for unbundling")?;
            let output = only(&self.outputs, "only one output file supported in bundling mode")?;
            let counts_match = self.inputs.len() == self.targets.len();
            require(counts_match, "number of input files and targets should match in bundling mode")?;
            self.bundle(output, &targets::parse(self)?, notify)?;
        }
        Ok(Vec::new())
    }

    fn format(&self) -> Result<Format> {
        Ok(match self.file_type.as_str() {
            "i" | "ii" | "cui" | "hipi" => Format::Text(Comment::Slashes),
            "d" | "s" => Format::Text(Comment::Hash),
            "ll" => Format::Text(Comment::Semicolon),
            "bc" | "gch" | "ast" => Format::Binary,
            "o" => Format::Object,
            "a" => Format::Archive,
            other => return Err(Error::refused(format!("'{other}': invalid file type specified"))),
        })
    }

    fn run_list(&self, notify: Notify<'_>) -> Result<Vec<EntryId>> {
        require(!self.unbundle, "-unbundle and -list cannot be used together")?;
        let input = only(&self.inputs, "only one input file supported for -list")?;
        require(self.outputs.is_empty(), "-outputs option is invalid for -list")?;
        require(self.targets.is_empty(), "-targets option is invalid for -list")?;
        let source = Source::open(input, self, notify)?;
        Ok(source.entries().map(|(_, entry)| entry.id.clone()).collect())
    }

    fn bundle(&self, output: &Path, ids: &[EntryId], notify: Notify<'_>) -> Result<()> {
        let inputs = self.inputs.iter().map(|path| Blob::open(path).map(Blob::detached));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let entries: Vec<(&EntryId, &[u8])> = ids.iter().zip(inputs.iter().map(|data| &**data)).collect();
        let host = entries.iter().zip(&self.inputs).find(|((id, _), _)| id.is_host());
        let bundle = match (self.format()?, host) {
            (Format::Object, Some(((_, object), path))) if object::File::parse(*object).is_ok() => {
                let object = entry_sections::add(object, &entries).map_err(|error| error.in_file(path.display()))?;
                return Output::write_pieces(output, &object);
            }
            (Format::Text(comment), _) => text::layout(&entries, comment),
            _ => plain::layout(&entries, self.bundle_align.unwrap_or(1))?,
        };
        let start = Instant::now();
        encode::with_compression(&bundle, self.compression, |stored, header| {
            if let Some(header) = header.filter(|_| self.verbose) {
                notify(Notice::Compressed(header, start.elapsed()));
            }
            Output::write_pieces(output, stored)
        })
    }
}
