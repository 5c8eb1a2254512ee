//! kpack: the [`Marker`] that a split library holds in place of device code, and the archives that it points to.

use std::collections::BTreeSet;

use crate::{
    Error, Result,
    base::{
        bytes::{self, Reader},
        limits,
        msgpack::Cursor,
    },
};

const HEADER: &str = "the kpack header";

/// What a search path holds where the runtime puts each target that it tries.
pub const PLACEHOLDER: &str = "@GFXARCH@";

/// The contents of `.rocm_kpack_ref`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker<'a> {
    /// The name under which archives know the library.
    #[doc(alias = "kernel_name")]
    pub binary: &'a str,
    /// The archives to try, relative to the library's directory.
    pub search_paths: Vec<&'a str>,
}

impl<'a> Marker<'a> {
    /// Reads the marker that starts `data`.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let (mut binary, mut search_paths) = (None, Vec::new());
        Cursor::new(bytes::head(data, 64 << 10)).map("the kpack marker", |key, value| {
            match key {
                b"kernel_name" => binary = Some(text(value, "kernel_name")?),
                b"kpack_search_paths" => search_paths = texts(value, "kpack_search_paths")?,
                _ => drop(value.skip()?),
            }
            Ok(())
        })?;
        let binary = binary.filter(|_| !search_paths.is_empty());
        let incomplete = || Error::invalid("the kpack marker", "incomplete", "kernel_name and kpack_search_paths");
        Ok(Self { binary: binary.ok_or_else(incomplete)?, search_paths })
    }

    /// The key of the bundle that the wrapper with this index asks for.
    pub fn key(&self, index: u32) -> String {
        format!("{}#{index}", self.binary)
    }
}

/// One code object of an archive.
#[derive(Debug, Clone, Copy)]
pub struct Item<'a> {
    /// The library and bundle that it belongs to: see [`Marker::key`].
    pub key: &'a str,
    /// Its target ID.
    pub target: &'a str,
    /// Whether the archive's `gfx_arches` has its target. If not, the runtime never looks for it.
    pub is_announced: bool,
    /// Its bytes in the archive.
    pub stored: &'a [u8],
    /// Whether they are one zstd frame.
    pub is_compressed: bool,
    /// Its size, inflated.
    pub size: u64,
}

/// Whether `data` starts as an archive does. Text can start with the same four letters, but not with a version after them.
pub fn is_archive(data: &[u8]) -> bool {
    matches!(data, [b'K', b'P', b'A', b'K', _, 0, ..])
}

/// The code objects of an archive, in the order of its table of contents.
pub fn items(data: &[u8]) -> Result<Vec<Item<'_>>> {
    let (table, offset) = table_of(data)?;
    let is_compressed = table.scheme == "zstd-per-kernel";
    let stored = match table.scheme {
        _ if is_compressed => frames(data, table.frames)?,
        "none" => table
            .blobs
            .iter()
            .map(|[offset, size]| bytes::slice(data, *offset, *size, "a code object"))
            .collect::<Result<_>>()?,
        other => {
            return Err(Error::invalid("the kpack compression scheme", other, "none or zstd-per-kernel").at(offset));
        }
    };
    let item = |&(key, target, [ordinal, size]): &(_, _, [u64; 2])| {
        let expected = || Error::invalid("an ordinal", ordinal, format!("less than {}", stored.len())).at(offset);
        let stored: &[u8] = usize::try_from(ordinal).ok().and_then(|at| stored.get(at)).ok_or_else(expected)?;
        let size = if is_compressed { limits::INFLATED_SIZE.check(size)? } else { stored.len() as u64 };
        Ok(Item { key, target, is_announced: table.targets.contains(target), stored, is_compressed, size })
    };
    table.items.iter().map(item).collect()
}

/// The targets that an archive announces. The runtime goes by these, and only then looks for a key.
pub fn announced_targets(data: &[u8]) -> Result<Vec<&str>> {
    Ok(table_of(data)?.0.targets.into_iter().collect())
}

/// The table of contents, and where it starts.
fn table_of(data: &[u8]) -> Result<(Table<'_>, u64)> {
    let mut header = Reader::new(data);
    header.take(4, HEADER)?;
    let version = header.u32(HEADER)?;
    if version != 1 {
        return Err(Error::invalid("the kpack version", version, 1).at(4));
    }
    let offset = header.u64(HEADER)?;
    bytes::slice(data, offset, 1, "the kpack table of contents")?;
    let table = Table::parse(bytes::tail(data, offset)).map_err(|error| error.at(offset))?;
    Ok((table, offset))
}

#[derive(Default)]
struct Table<'a> {
    targets: BTreeSet<&'a str>,
    scheme: &'a str,
    /// Key, target, ordinal and inflated size.
    items: Vec<(&'a str, &'a str, [u64; 2])>,
    /// Offsets and sizes.
    blobs: Vec<[u64; 2]>,
    frames: [u64; 2],
}

impl<'a> Table<'a> {
    fn parse(data: &'a [u8]) -> Result<Self> {
        let mut table = Self { scheme: "none", ..Self::default() };
        let name = |bytes| str::from_utf8(bytes).map_err(|error| Error::damaged("a name in the kpack table", error));
        Cursor::new(data).map("the kpack table of contents", |key, value| {
            match key {
                b"gfx_arches" => table.targets.extend(texts(value, "gfx_arches")?),
                b"compression_scheme" => table.scheme = text(value, "compression_scheme")?,
                b"zstd_offset" => table.frames[0] = number(value, "zstd_offset")?,
                b"zstd_size" => table.frames[1] = number(value, "zstd_size")?,
                b"blobs" => {
                    value.array("blobs", |blob| numbers(blob, ["offset", "size"]).map(|it| table.blobs.push(it)))?
                }
                b"toc" => value.map("toc", |key, targets| {
                    targets.map("an item of toc", |target, item| {
                        table.items.push((name(key)?, name(target)?, numbers(item, ["ordinal", "original_size"])?));
                        limits::KPACK_ITEMS.check(table.items.len() as u64).map(drop)
                    })
                })?,
                _ => drop(value.skip()?),
            }
            Ok(())
        })?;
        Ok(table)
    }
}

/// A count, then a length and a zstd frame for each item.
fn frames(data: &[u8], [offset, size]: [u64; 2]) -> Result<Vec<&[u8]>> {
    const WHAT: &str = "a compressed code object";
    let mut reader = Reader::new(bytes::slice(data, offset, size, "the compressed code objects")?);
    let mut read = || {
        let count = limits::KPACK_ITEMS.check(reader.u32(WHAT)?.into())?;
        (0..count).map(|_| reader.u32(WHAT).and_then(|length| reader.take(length.into(), WHAT))).collect::<Result<_>>()
    };
    read().map_err(|error| error.at(offset))
}

fn text<'a>(cursor: &mut Cursor<'a>, what: &'static str) -> Result<&'a str> {
    let token = cursor.skip()?;
    token.text().ok_or_else(|| Error::invalid(what, token, "a string"))
}

fn texts<'a>(cursor: &mut Cursor<'a>, what: &'static str) -> Result<Vec<&'a str>> {
    let mut texts = Vec::new();
    cursor.array(what, |item| text(item, what).map(|text| texts.push(text)))?;
    Ok(texts)
}

fn number(cursor: &mut Cursor<'_>, what: &'static str) -> Result<u64> {
    let token = cursor.skip()?;
    token.unsigned().ok_or_else(|| Error::invalid(what, token, "an integer"))
}

/// The values of two keys of the map that comes next.
fn numbers(cursor: &mut Cursor<'_>, keys: [&'static str; 2]) -> Result<[u64; 2]> {
    let mut found = [None; 2];
    cursor.map("an item of the kpack table", |key, value| {
        match keys.iter().zip(&mut found).find(|(wanted, _)| wanted.as_bytes() == key) {
            Some((wanted, slot)) => *slot = Some(number(value, wanted)?),
            None => drop(value.skip()?),
        }
        Ok(())
    })?;
    let [Some(first), Some(second)] = found else {
        return Err(Error::invalid("an item of the kpack table", "incomplete", keys.join(" and ")));
    };
    Ok([first, second])
}
