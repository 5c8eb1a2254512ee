//! IREE's `.vmfb`: a FlatBuffer, alone or at the start of a zip file, followed by its executables. Nothing in it is compressed.

use crate::base::bytes;

/// Whether `data` starts as a module does.
pub fn is_module(data: &[u8]) -> bool {
    let is_zip = data.starts_with(b"PK\x03\x04") && matches!(bytes::tail(data, 8), [0, 0, ..]);
    (is_zip && bytes::tail(data, 30).starts_with(b"module.fb")) || bytes::tail(data, 7).starts_with(b"\0IREE")
}
