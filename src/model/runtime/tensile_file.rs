//! What a scan keeps of each file that is named as Tensile names its own.

use crate::{Blob, Location};

/// A file of a Tensile directory.
#[derive(Debug, Clone)]
pub struct TensileFile {
    /// The file.
    pub path: Location,
    /// Its content, if it is an index.
    pub index: Option<Blob>,
    /// Whether it is a link, whose bytes are read under another name.
    pub is_link: bool,
}
