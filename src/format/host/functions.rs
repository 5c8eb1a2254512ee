//! Where the functions of a linked ELF file lie, going by its unwind tables. They are most of a library, and are no data.

use std::ops::Range;

use object::{Object, ObjectSection};

use crate::base::bytes;

/// Version 1, with the 4-byte relative addresses that every linker writes.
const USUAL_INDEX: &[u8] = b"\x01\x1b\x03\x3b";
/// No device code fits into a smaller gap between two functions.
const SMALLEST_GAP: u64 = 128;

/// The runs of functions in `.text`, as file offsets, in order. Whatever cannot be shown to be a function is left out.
pub(crate) fn function_runs(data: &[u8]) -> Vec<Range<u64>> {
    read(data).unwrap_or_default()
}

fn read(data: &[u8]) -> Option<Vec<Range<u64>>> {
    let file = object::File::parse(data).ok()?;
    let (text, index) = (file.section_by_name(".text")?, file.section_by_name(".eh_frame_hdr")?);
    let frames = file.section_by_name(".eh_frame")?;
    let ((text_offset, text_size), frame_bytes) = (text.file_range()?, frames.data().ok()?);
    let rows = bytes::tail(index.data().ok()?.strip_prefix(USUAL_INDEX)?, 8);

    let mut runs: Vec<Range<u64>> = Vec::new();
    for &[function, frame] in rows.as_chunks::<4>().0.as_chunks().0 {
        let (address, frame) = (relative(index.address(), function), relative(index.address(), frame));
        // A frame's length and its parent come first. That it names the same function shows that it is in the usual form.
        let &[_, _, named, size] =
            bytes::tail(frame_bytes, frame.wrapping_sub(frames.address())).as_chunks::<4>().0.first_chunk()?;
        let start = address.wrapping_sub(text.address());
        let end = start.saturating_add(u32::from_le_bytes(size).into());
        if relative(frame.wrapping_add(8), named) != address || end > text_size {
            continue;
        }
        let (start, end) = (text_offset + start, text_offset + end);
        match runs.last_mut() {
            Some(run) if start < run.end + SMALLEST_GAP => run.end = run.end.max(end),
            _ => runs.push(start..end),
        }
    }
    Some(runs)
}

fn relative(base: u64, distance: [u8; 4]) -> u64 {
    base.wrapping_add_signed(i32::from_le_bytes(distance).into())
}
