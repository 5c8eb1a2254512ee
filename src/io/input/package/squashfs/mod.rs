//! squashfs. `backhand` reads its tables; blocks are inflated here, in parallel and only for the files that matter.

mod blocks;
mod tree;

use std::{cell::OnceCell, collections::BTreeMap, io::Cursor};

use backhand::{Squashfs, SquashfsFileReader, kind::Kind};
use blocks::{Blocks, FileReader, MetadataDecoder};
use rayon::prelude::*;

use super::{
    damaged,
    members::{Content, Members},
};
use crate::{
    Blob, Error, Result,
    base::{
        bytes::{self, Reader as Fields},
        limits,
    },
    io::input::{
        found::Found,
        reader::{Origin, Reader},
    },
};

const WHAT: &str = "the squashfs";
/// What a block of metadata inflates to.
const METADATA_BLOCK: usize = 8 << 10;

impl Reader<'_> {
    pub(super) fn read_squashfs(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        check_sizes(data)?;
        let tables =
            Squashfs::from_reader_with_offset_and_kind(Cursor::new(&**data), 0, Kind::new_v4(&MetadataDecoder))
                .map_err(|error| Error::damaged(WHAT, format!("its tables cannot be read ({error:?})")))?;
        let (mut list, files) = tree::members(&tables, &self.meter)?;
        let blocks = Blocks::new(data, &tables, &self.meter);

        // The ends of many files share a fragment, which is inflated once for them all.
        let mut by_fragment: BTreeMap<_, Vec<(usize, &SquashfsFileReader)>> = BTreeMap::new();
        for (position, file) in &files {
            let alone = blocks.fragment_of(file).is_none().then_some(*position);
            by_fragment.entry((alone, file.frag_index())).or_default().push((*position, file));
        }
        let read_group = |group: Vec<(usize, &SquashfsFileReader)>| {
            let fragment = OnceCell::new();
            let mut contents = Vec::new();
            for (position, file) in group {
                let name = list.get(position).map_or("", |member| &member.name);
                let mut stream = FileReader::new(&blocks, file, &fragment);
                let content = match self.look_at(origin, name, file.file_len() as u64, &mut stream) {
                    Ok(content) => self.settle(origin, name, content),
                    Err(error) => Content::read(origin.member_failed(name, damaged(WHAT, error))),
                };
                contents.push((position, content));
            }
            contents
        };
        let groups: Vec<_> = by_fragment.into_values().collect();
        let within_limit = groups.into_iter().take_while(|_| self.meter.expect(0).is_ok());
        let contents: Vec<_> = within_limit.par_bridge().flat_map_iter(read_group).collect();
        let error = if contents.len() < files.len() { self.meter.expect(0).err() } else { None };
        for (position, content) in contents {
            if let Some(member) = list.get_mut(position) {
                member.content = content;
            }
        }
        Ok(self.read_members(origin, Members { list, error }, true))
    }
}

/// The crate inflates all metadata into memory, so its size is found first, from the lengths of its blocks.
fn check_sizes(data: &[u8]) -> Result<()> {
    let mut superblock = Fields::new(bytes::slice(data, 0, 96, "the squashfs superblock")?);
    let (_magic, inodes, _time, _block_size, fragments) = (
        superblock.u32(WHAT)?,
        superblock.u32(WHAT)?,
        superblock.u32(WHAT)?,
        superblock.u32(WHAT)?,
        superblock.u32(WHAT)?,
    );
    limits::SQUASHFS_METADATA.check(32 * u64::from(inodes) + 16 * u64::from(fragments))?;
    superblock.take(20, WHAT)?;
    let (size, _ids, _attributes, inode_table) =
        (superblock.u64(WHAT)?, superblock.u64(WHAT)?, superblock.u64(WHAT)?, superblock.u64(WHAT)?);
    let mut metadata = Fields::new(bytes::tail(bytes::slice(data, 0, size, WHAT)?, inode_table));
    let mut inflated = 0;
    // The tables of offsets at the end are no blocks, and stop this walk or add a little to it.
    while let Ok(header) = metadata.u16(WHAT)
        && header != 0
        && metadata.take((header & 0x7fff).into(), WHAT).is_ok()
    {
        inflated = limits::SQUASHFS_METADATA.check(inflated + METADATA_BLOCK as u64)?;
    }
    Ok(())
}
