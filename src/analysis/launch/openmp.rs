//! What a linked ELF file tells the OpenMP runtime: its device images, and the kernels and variables to find in each.
//!
//! The linker writes a record of four pointers for each image: its start and end, and those of a table of offload entries.

use std::{collections::BTreeMap, ops::Range};

use object::{BinaryFormat, File, Object, ObjectKind, ObjectSection};

use super::{
    RegisteredVariable,
    image::{Image, damaged},
};
use crate::Result;

/// A relocatable link adds a suffix, so that the final link keeps the tables apart.
const TABLE_SECTIONS: [&str; 2] = ["llvm_offload_entries", "omp_offloading_entries"];
const OPENMP_KIND: u64 = 1;
/// The entry gives the size of a whole virtual table, but the device symbol is only a pointer to it.
const VIRTUAL_TABLE_FLAG: u64 = 0x20;

/// One table of offload entries, and the images that it is for.
#[derive(Clone, Debug, Default)]
#[doc(alias = "__tgt_bin_desc")]
pub struct OffloadTable<'data> {
    /// The file offset of each image, or of the OffloadBinary around it.
    pub images: Vec<u64>,
    /// The kernel of each target region.
    pub kernels: Vec<&'data str>,
    /// The variables of `declare target`.
    pub variables: Vec<RegisteredVariable<'data>>,
}

/// The size of an entry, and where its fields are.
struct Layout {
    stride: u64,
    kind: Option<u64>,
    flags: u64,
    address: u64,
    name: u64,
    size: u64,
}

const UNTIL_LLVM_19: Layout = Layout { stride: 32, kind: None, address: 0, name: 8, size: 16, flags: 24 };
const VERSION_1: Layout = Layout { stride: 56, kind: Some(10), flags: 12, address: 16, name: 24, size: 32 };

/// Reads the tables of a linked ELF file of any architecture, decoding no instruction. Any other file has none.
pub fn offload_tables(data: &[u8]) -> Result<Vec<OffloadTable<'_>>> {
    let file = File::parse(data).map_err(damaged)?;
    let is_table = |name: &str| TABLE_SECTIONS.iter().any(|prefix| name.starts_with(prefix));
    let sections = file.sections().filter(|section| section.name().is_ok_and(is_table));
    let ends: BTreeMap<u64, u64> = sections.map(|it| (it.address(), it.address().saturating_add(it.size()))).collect();
    if ends.is_empty() || file.format() != BinaryFormat::Elf || file.kind() == ObjectKind::Relocatable {
        return Ok(Vec::new());
    }
    let image = Image::load(file, data, None)?;
    let mut images: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for (place, start) in image.pointers_to(|address| ends.contains_key(&address)) {
        if image.integer(place.wrapping_add(8), 8).as_ref() == ends.get(&start) {
            images.entry(start).or_default().extend(image_before(&image, place));
        }
    }
    // Tables can hold no more entries than the file has bytes for, however their headers overlap.
    let mut room = data.len() as u64;
    let read = |(start, images): (u64, Vec<u64>)| {
        let end = ends.get(&start).copied().unwrap_or(start);
        room = room.checked_sub(end - start).ok_or_else(|| damaged("its offload entries are larger than it is"))?;
        Ok(OffloadTable { images, ..read_table(&image, start..end)? })
    };
    images.into_iter().map(read).collect()
}

/// The file offset of the image whose record has its table at `place`.
fn image_before(image: &Image, place: u64) -> Option<u64> {
    let [start, end] = [16, 8].map(|distance| image.integer(place.checked_sub(distance)?, 8));
    image.file_offset(start.filter(|start| Some(*start) < end)?)
}

fn read_table<'data>(image: &Image<'data>, table: Range<u64>) -> Result<OffloadTable<'data>> {
    // As in the runtime, the content decides: a version follows eight reserved zeros.
    let is_versioned =
        image.integer(table.start, 8) == Some(0) && image.integer(table.start.wrapping_add(8), 2) == Some(1);
    let layout = if is_versioned { VERSION_1 } else { UNTIL_LLVM_19 };
    let (mut found, mut address) = (OffloadTable::default(), table.start);
    while address < table.end {
        if table.end - address < layout.stride || read_entry(image, address, &layout, &mut found).is_none() {
            return Err(damaged(format!("the offload entry at address {address:#x} cannot be read")));
        }
        address += layout.stride;
    }
    Ok(found)
}

fn read_entry<'data>(image: &Image<'data>, at: u64, layout: &Layout, found: &mut OffloadTable<'data>) -> Option<()> {
    let field = |offset, width| image.integer(at + offset, width);
    // The table is shared with HIP and CUDA, and an entry with no address only states a `requires` clause.
    if layout.kind.is_some_and(|kind| field(kind, 2) != Some(OPENMP_KIND)) || field(layout.address, 8)? == 0 {
        return Some(());
    }
    let name = image.name(field(layout.name, 8)?)?;
    match field(layout.size, 8)? {
        0 => found.kernels.push(name),
        size => {
            let size = if field(layout.flags, 4)? & VIRTUAL_TABLE_FLAG == 0 { size } else { 8 };
            found.variables.push(RegisteredVariable { name, size: Some(size), managed: false });
        }
    }
    Some(())
}
