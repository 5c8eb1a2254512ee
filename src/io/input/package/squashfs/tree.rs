//! The names in a squashfs. `backhand`'s own walk recurses as deep as a file asks, takes a damaged directory for a shorter
//! one, and keeps the fields of an entry private, so directories are read here.

use std::collections::{HashMap, HashSet};

use backhand::{Inode, Squashfs, SquashfsFileReader, v4::inode::InodeInner};

use super::WHAT;
use crate::{
    Error, Result,
    base::bytes::{self, Reader as Fields},
    io::input::{
        meter::Meter,
        package::{
            MEMBER_COST,
            members::{Content, Member, member_name},
        },
    },
};

/// A file, and its position among the members.
type File = (usize, SquashfsFileReader);

/// The files and links, by name. The content of each file is yet to be filled in.
pub(super) fn members(tables: &Squashfs<'_>, meter: &Meter) -> Result<(Vec<Member>, Vec<File>)> {
    let (mut members, mut files) = (Vec::new(), Vec::new());
    let (mut first_names, mut entered) = (HashMap::new(), HashSet::new());
    let mut pending = vec![(String::new(), &tables.root_inode)];
    while let Some((name, inode)) = pending.pop() {
        let number = inode.header.inode_number;
        let file = match &inode.inner {
            InodeInner::BasicFile(file) => SquashfsFileReader::Basic(file.clone()),
            InodeInner::ExtendedFile(file) => SquashfsFileReader::Extended(file.clone()),
            InodeInner::BasicSymlink(link) => {
                members.push(Member { name, content: Content::link(&link.target_path)? });
                continue;
            }
            InodeInner::ExtendedSymlink(link) => {
                members.push(Member { name, content: Content::link(&link.target_path)? });
                continue;
            }
            _ => {
                let listing = listing(tables, inode)?;
                if !listing.is_empty() && !entered.insert(number) {
                    return Err(Error::damaged(WHAT, format!("the directory {name} is in it twice")));
                }
                pending.extend(children(tables, &name, listing, meter)?.into_iter().rev());
                continue;
            }
        };
        meter.charge(4 * file.block_sizes().len() as u64)?;
        if let Some(first) = first_names.get(&number) {
            members.push(Member { name, content: Content::HardLink(String::clone(first)) });
        } else {
            first_names.insert(number, name.clone());
            files.push((members.len(), file));
            members.push(Member { name, content: Content::Read(None) });
        }
    }
    Ok((members, files))
}

/// The bytes that list a directory's children; none for any other inode.
fn listing<'t>(tables: &'t Squashfs<'_>, inode: &Inode) -> Result<&'t [u8]> {
    let (block, offset, size) = match &inode.inner {
        InodeInner::BasicDirectory(it) => (it.block_index, it.block_offset, u32::from(it.file_size)),
        InodeInner::ExtendedDirectory(it) => (it.block_index, it.block_offset, it.file_size),
        _ => return Ok(&[]),
    };
    // The size counts three bytes for `.` and `..`, which are not stored.
    if size <= 3 {
        return Ok(&[]);
    }
    let (block_starts, table) = &tables.dir_blocks;
    let start = block_starts.get(&block.into()).ok_or_else(|| Error::damaged(WHAT, "a directory lies in no block"))?;
    bytes::slice(table, start + u64::from(offset), u64::from(size - 3), "a directory").map_err(Error::in_inflated_data)
}

fn children<'t>(
    tables: &'t Squashfs<'_>,
    parent: &str,
    listing: &[u8],
    meter: &Meter,
) -> Result<Vec<(String, &'t Inode)>> {
    const WHAT: &str = "a directory of the squashfs";
    let mut fields = Fields::new(listing);
    let mut children = Vec::new();
    while !fields.rest().is_empty() {
        let (last, _inode_block, base) = (fields.u32(WHAT)?, fields.u32(WHAT)?, fields.u32(WHAT)?);
        for _ in 0..=last {
            let (_offset, difference, _kind) = (fields.u16(WHAT)?, fields.u16(WHAT)?, fields.u16(WHAT)?);
            let length = u64::from(fields.u16(WHAT)?) + 1;
            let name = member_name(&[parent.as_bytes(), b"/", fields.take(length, WHAT)?].concat())?;
            meter.charge(MEMBER_COST + name.len() as u64)?;
            let inode = tables.inodes.get(&base.wrapping_add_signed(difference.cast_signed().into()));
            let inode = inode.ok_or_else(|| Error::damaged(WHAT, format!("{name} has no inode")))?;
            children.push((name, inode));
        }
    }
    Ok(children)
}
