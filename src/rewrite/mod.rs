//! Writing device code: new bundles, and changed copies of the files that hold them.

pub mod encode;
pub mod part;
pub mod written;
