//! The one place where zstd's decoder is set up.

use std::io::{self, BufRead};

use super::bytes;

/// The most that a decoder may allocate for its window, as a power of two.
#[derive(Debug, Clone, Copy)]
pub enum Window {
    /// For device code and debug sections: four times the most that LLVM's highest level asks for.
    Payload = 29,
    /// For packages: what `zstd --long=30` needs.
    #[cfg(feature = "packages")]
    Package = 30,
}

/// Inflates every frame of `input`. `single_frame` on the result stops it after the first.
pub fn decoder<R: BufRead>(input: R, window: Window) -> io::Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    decoder.window_log_max(window as u32)?;
    Ok(decoder)
}

/// Follows the blocks of the frame that starts `data`, and adds what that took to `cost`, which zstd does not tell.
/// `None` if they lead to no end.
pub(crate) fn check_blocks(data: &[u8], cost: &mut u64) -> Option<()> {
    let &[0x28, 0xb5, 0x2f, 0xfd, flags, ..] = data else { return None };
    let has_window = flags & 0x20 == 0;
    let content_size = if flags >> 6 == 0 { u64::from(!has_window) } else { 1 << (flags >> 6) };
    let mut position = 5 + u64::from(has_window) + (1 << (flags & 3)) / 2 + content_size;
    loop {
        let &[low, middle, high, ..] = bytes::tail(data, position) else { return None };
        let header = u32::from_le_bytes([low, middle, high, 0]);
        *cost += 8;
        position += 3 + match (header >> 1 & 3, header >> 3) {
            (3, _) | (_, 0x2_0001..) => return None,
            (1, _) => 1,
            (_, size) => u64::from(size),
        };
        if header & 1 == 1 {
            return Some(());
        }
    }
}
