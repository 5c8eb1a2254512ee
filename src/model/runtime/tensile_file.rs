//! What a scan keeps of each file that is named as Tensile names its own.

use crate::{Blob, Location};

/// A file of a Tensile directory.
#[derive(Debug, Clone)]
pub struct TensileFile {
    /// The file.
    pub path: Location,
    /// Its content, if it is an index.
    pub index: Option<Blob>,
    /// If it is reached through a link, the name under which its bytes are read.
    pub target: Option<Location>,
}
