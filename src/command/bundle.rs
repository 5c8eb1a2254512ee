//! Making a bundle from files: what `gfxbin bundle` does.

use std::path::Path;

pub use crate::rewrite::{
    encode::{Options, complete, with_bundle, with_compression},
    part::Part,
    written::{Packed, PackedEntry},
};
use crate::{
    Result,
    io::output::{self, Output},
};

/// Writes `parts`, in order, as one bundle at `output`.
///
/// ```
/// use gfxbin::pack::{Options, Part, pack};
///
/// let directory = tempfile::tempdir()?;
/// let part = Part::read(None, "testdata/objects/kernels-gfx90a.hsaco".as_ref())?;
/// let packed = pack(vec![part], Options::default(), &directory.path().join("k.hipfb"))?;
/// assert_eq!(packed.entries[1].id, "hipv4-amdgcn-amd-amdhsa--gfx90a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn pack(parts: Vec<Part>, options: Options, output: &Path) -> Result<Packed> {
    output::ProtectedFiles::new(parts.iter().map(|part| part.path.as_path())).refuse_to_replace(output)?;
    let parts = complete(parts, options)?;
    with_bundle(&parts, options, |bundle, compression| {
        Output::write_pieces(output, bundle).map(|()| Packed::of(&parts, bundle.size(), compression, output))
    })
}
