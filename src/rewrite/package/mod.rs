//! Changed copies of directories, and of zip and tar files. An [`Editor`] says what becomes of each file; all else is kept as it is.

mod deflate;
pub mod directory;
mod tar;
mod wheel;
mod zip;

use std::io::{BufWriter, Read, Write};

pub use wheel::{LocalVersion, Wheel};
pub use zip::holds_only_aks2;

use crate::{
    Blob, Cause, Error, Location, Progress, Result,
    io::input::{
        look::{self, Codec, Package},
        meter::Meter,
    },
};

/// Enough to tell any format by.
const HEAD_SIZE: u64 = 512;

/// What becomes of one file.
pub enum Change {
    Keep,
    Drop,
    Replace(Blob),
}

/// Decides on each file of a package, in any order and on any thread.
pub trait Editor: Sync {
    /// Whether the file or link is left out for its name alone, so that it need not be read. A link has no size.
    fn drops_by_name(&self, path: &Location, size: Option<u64>) -> bool;

    /// What becomes of a file that may hold device code.
    fn edit(&self, path: &Location, data: &Blob) -> Result<Change>;
}

/// A package that can be written.
pub enum Format {
    Zip,
    Wheel(Wheel),
    /// With the compression that it has, and that its copy gets.
    Tar {
        input: Option<Codec>,
        output: Option<Codec>,
    },
}

impl Format {
    /// `None` if `data` is no package, or one of another format.
    pub fn of(data: &[u8]) -> Result<Option<Self>> {
        Ok(match Package::of(data) {
            Some(Package::Zip) => Some(zip::wheel_in(data)?.map_or(Self::Zip, Self::Wheel)),
            Some(Package::Tar) => Some(Self::Tar { input: None, output: None }),
            Some(Package::Compressed(codec)) => {
                let head =
                    read_head(&mut codec.decoder(data)?).map_err(|error| damaged("the compressed stream", error))?;
                (Package::of(&head) == Some(Package::Tar))
                    .then_some(Self::Tar { input: Some(codec), output: Some(codec) })
            }
            _ => None,
        })
    }

    /// Writes the package `data`, which lies at `path`, to `out` as `editor` changes it.
    pub fn rewrite(&self, path: &Location, data: &Blob, editor: &dyn Editor, out: &mut dyn Write) -> Result<()> {
        let job = Job { path, data, editor, meter: Meter::new(data.len() as u64, 0, Progress::default()) };
        let mut out = BufWriter::with_capacity(1 << 18, out);
        let rewritten = match self {
            Self::Zip => zip::rewrite(&job, None, &mut out),
            Self::Wheel(wheel) => zip::rewrite(&job, Some(wheel), &mut out),
            Self::Tar { input, output } => tar::rewrite(&job, *input, *output, &mut out),
        };
        rewritten.map_err(|error| error.in_file(path))?;
        Ok(out.flush()?)
    }
}

/// One zip or tar file that is being rewritten.
struct Job<'a> {
    path: &'a Location,
    data: &'a Blob,
    editor: &'a dyn Editor,
    meter: Meter,
}

impl Job<'_> {
    /// The rest of a member of `size` bytes that starts with `head`, if it may hold device code.
    fn read_if_code(&self, path: &Location, head: &[u8], size: u64, rest: &mut dyn Read) -> Result<Option<Blob>> {
        if !look::is_worth_reading(path, head) {
            return Ok(None);
        }
        self.meter.expect(size)?;
        Blob::read_exactly(&mut head.chain(rest), size, self.data.budget()).map(Some)
    }
}

fn read_head(reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD_SIZE).read_to_end(&mut head)?;
    Ok(head)
}

/// Decoders report damage as I/O errors, which alone would read like a fault of the disk. Those of the output name it.
fn damaged(what: &'static str, error: Error) -> Error {
    match error.cause() {
        Cause::Io(reason) if error.place().path.is_none() => Error::damaged(what, reason),
        _ => error,
    }
}
