//! COFF: the section table grows or shrinks, and everything behind it moves by that much.

use std::{collections::BTreeMap, ops::Range};

use object::{
    LittleEndian as LE, U32,
    coff::CoffHeader,
    pe::{self, ImageSectionHeader},
    pod,
};

use super::{Edit, damaged, too_large};
use crate::{Error, Result, base::bytes, format::bundle::Pieces};

const SECTION_HEADER_SIZE: u64 = size_of::<ImageSectionHeader>() as u64;
/// The most sections that an object without the big header can number.
const MOST_SECTIONS: usize = 0xfeff;

fn word(value: u64) -> Result<U32<LE>> {
    u32::try_from(value).map(|value| U32::new(LE, value)).map_err(|_| too_large())
}

fn pointers(section: &mut ImageSectionHeader) -> impl Iterator<Item = &mut U32<LE>> {
    [&mut section.pointer_to_raw_data, &mut section.pointer_to_relocations, &mut section.pointer_to_linenumbers]
        .into_iter()
        .filter(|pointer| pointer.get(LE) != 0)
}

pub(super) fn apply<'a, Header: CoffHeader>(data: &'a [u8], header: &Header, edit: &Edit<'a>) -> Result<Pieces<'a>> {
    let mut table_start = 0;
    Header::parse(data, &mut table_start).map_err(damaged)?;
    let old = header.sections(data, table_start).map_err(damaged)?;
    let body_start = table_start + old.len() as u64 * SECTION_HEADER_SIZE;

    let (mut sections, mut freed, mut holes) = (Vec::new(), Vec::new(), Vec::new());
    for (index, mut section) in (1..).zip(old.iter().copied()) {
        if edit.removes(index) {
            freed.extend(pointers(&mut section).map(|pointer| u64::from(pointer.get(LE))));
            holes.extend(section.coff_file_range().map(|(at, size)| u64::from(at)..u64::from(at) + u64::from(size)));
            section = ImageSectionHeader { characteristics: section.characteristics, ..named(b".removed") };
        }
        if index <= edit.last_kept {
            sections.push(section);
        }
    }
    let last_used = sections.iter_mut().flat_map(pointers).map(|pointer| u64::from(pointer.get(LE))).max();
    let (symbols, strings) = symbol_tables(data, header)?;
    // The body ends where only the symbols and removed sections follow.
    let ends = freed.into_iter().chain([header.pointer_to_symbol_table().into(), data.len() as u64]);
    let body_end = ends.filter(|end| *end >= body_start && Some(*end) > last_used).min().unwrap_or(data.len() as u64);
    holes.retain(|hole| body_start <= hole.start && hole.start < hole.end && hole.end <= body_end);
    let (body, freed_before) = without_holes(bytes::head(data, body_end), body_start, holes);

    let count = sections.len() + edit.add.len();
    let new_start = table_start + count as u64 * SECTION_HEADER_SIZE;
    for pointer in sections.iter_mut().flat_map(pointers) {
        let old = u64::from(pointer.get(LE));
        let gone = freed_before.range(..=old).next_back().map_or(0, |(_, gone)| *gone);
        let within = old.checked_sub(body_start + gone);
        *pointer = word(new_start + within.ok_or_else(|| Error::damaged("a section", "it lies in the headers"))?)?;
    }
    let (mut end, mut names) = (new_start + body.size(), Vec::new());
    for (name, payload) in &edit.add {
        let size = word(payload.len() as u64)?;
        sections.push(ImageSectionHeader {
            virtual_size: size,
            size_of_raw_data: size,
            pointer_to_raw_data: word(if payload.is_empty() { 0 } else { end })?,
            characteristics: U32::new(LE, pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_LNK_REMOVE),
            ..named(&long_name(4 + strings.len() + names.len()))
        });
        names.extend(name.bytes().chain([0]));
        end += payload.len() as u64;
    }

    let mut object = Pieces::default();
    object.push(file_header::<Header>(bytes::head(data, table_start), count, word(end)?)?);
    object.push(pod::bytes_of_slice(&sections).to_vec());
    object.append(body);
    for (_, payload) in &edit.add {
        object.push(*payload);
    }
    object.push(symbols);
    object.push(pod::bytes_of(&word((4 + strings.len() + names.len()) as u64)?).to_vec());
    object.push(strings);
    object.push(names);
    Ok(object)
}

/// `data` from `start` on, less the `holes`; and for the end of each hole, the bytes that are gone up to there.
fn without_holes(data: &[u8], start: u64, mut holes: Vec<Range<u64>>) -> (Pieces<'_>, BTreeMap<u64, u64>) {
    holes.sort_by_key(|hole| hole.start);
    let (mut body, mut gone, mut copied) = (Pieces::default(), BTreeMap::new(), start);
    for hole in holes {
        body.push(bytes::tail(bytes::head(data, hole.start), copied));
        copied = copied.max(hole.end);
        gone.insert(copied, copied - start - body.size());
    }
    body.push(bytes::tail(data, copied));
    (body, gone)
}

/// The symbols, and the strings that follow them without their size.
fn symbol_tables<'a, Header: CoffHeader>(data: &'a [u8], header: &Header) -> Result<(&'a [u8], &'a [u8])> {
    let start = u64::from(header.pointer_to_symbol_table());
    if start == 0 {
        return Ok((&[], &[]));
    }
    let mut reader = bytes::Reader::new(bytes::tail(data, start));
    let size = u64::from(header.number_of_symbols()) * size_of::<Header::SymbolBytes>() as u64;
    let mut read = || {
        let (symbols, size) = (reader.take(size, "the symbol table")?, reader.u32("the string table")?);
        Ok((symbols, reader.take(size.saturating_sub(4).into(), "the string table")?))
    };
    read().map_err(|error: Error| error.at(start))
}

fn file_header<Header: CoffHeader>(old: &[u8], sections: usize, symbols_at: U32<LE>) -> Result<Vec<u8>> {
    let mut bytes = old.to_vec();
    let misread = |()| Error::damaged("the host file", "its header is cut short");
    if Header::is_type_bigobj() {
        let (header, _) = pod::from_bytes_mut::<pe::AnonObjectHeaderBigobj>(&mut bytes).map_err(misread)?;
        (header.number_of_sections, header.pointer_to_symbol_table) = (word(sections as u64)?, symbols_at);
    } else {
        let (header, _) = pod::from_bytes_mut::<pe::ImageFileHeader>(&mut bytes).map_err(misread)?;
        let count = u16::try_from(sections).ok().filter(|_| sections <= MOST_SECTIONS);
        header.number_of_sections.set(LE, count.ok_or_else(too_large)?);
        header.pointer_to_symbol_table = symbols_at;
    }
    Ok(bytes)
}

fn named(name: &[u8]) -> ImageSectionHeader {
    ImageSectionHeader { name: std::array::from_fn(|at| name.get(at).copied().unwrap_or(0)), ..Default::default() }
}

/// An offset in the string table, in eight bytes: decimal if that fits, otherwise base 64.
fn long_name(offset: usize) -> Vec<u8> {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if offset < 10_000_000 {
        return format!("/{offset}").into_bytes();
    }
    b"//".iter().chain((0..6).rev().filter_map(|place| DIGITS.get(offset >> (6 * place) & 63))).copied().collect()
}
