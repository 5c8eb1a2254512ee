//! The one place where zstd's decoder is set up.

use std::io::{self, BufRead};

/// The most that a decoder may allocate for its window, as a power of two.
#[derive(Debug, Clone, Copy)]
pub enum Window {
    /// For device code and debug sections: four times the most that LLVM's highest level asks for.
    Payload = 29,
    /// For packages: what `zstd --long=30` needs.
    Package = 30,
}

/// Inflates every frame of `input`. `single_frame` on the result stops it after the first.
pub fn decoder<R: BufRead>(input: R, window: Window) -> io::Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    decoder.window_log_max(window as u32)?;
    Ok(decoder)
}
