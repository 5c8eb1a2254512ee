//! Building packages for tests, sound or not.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use std::io::Write;

/// Names and contents.
pub type Files<'a> = &'a [(&'a str, &'a [u8])];

/// Little-endian numbers, each of its own width in bytes.
fn fields(widths_and_values: &[(usize, u64)]) -> Vec<u8> {
    widths_and_values.iter().flat_map(|(width, value)| value.to_le_bytes().into_iter().take(*width)).collect()
}

/// A deflated zip file, with every size and offset in ZIP64 fields if `zip64`.
pub fn zip_with(files: Files<'_>, zip64: bool) -> Vec<u8> {
    let (mut zip, mut directory) = (Vec::new(), Vec::new());
    let narrow = |value: u64| (4, if zip64 { u64::MAX } else { value });
    for (name, data) in files {
        let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(data).unwrap();
        let (stored, mut crc) = (encoder.finish().unwrap(), flate2::Crc::new());
        crc.update(data);
        let [size, stored_size, offset] = [data.len(), stored.len(), zip.len()].map(|value| value as u64);
        let extra = if zip64 { fields(&[(2, 1), (2, 24), (8, size), (8, stored_size), (8, offset)]) } else { vec![] };
        let start = [(2, 45), (2, 0), (2, 8), (2, 0), (2, 0x21), (4, crc.sum().into())];
        let sizes = [narrow(stored_size), narrow(size), (2, name.len() as u64), (2, extra.len() as u64)];
        let common = [fields(&start), fields(&sizes)].concat();
        zip.extend([b"PK\x03\x04", &*common, name.as_bytes(), &extra, &stored].concat());
        let place = fields(&[(6, 0), (4, 0), narrow(offset)]);
        directory.extend([b"PK\x01\x02\x2d\x00", &*common, &place, name.as_bytes(), &extra].concat());
    }
    let [count, size, offset] = [files.len(), directory.len(), zip.len()].map(|value| value as u64);
    zip.extend(directory);
    if zip64 {
        let end = [(8, 44), (2, 45), (2, 45), (8, 0), (8, count), (8, count), (8, size), (8, offset)];
        let locator = fields(&[(4, 0), (8, offset + size), (4, 1)]);
        zip.extend([b"PK\x06\x06", &*fields(&end), b"PK\x06\x07", &locator].concat());
    }
    let end = fields(&[(4, 0), (2, count), (2, count), narrow(size), narrow(offset), (2, 0)]);
    [&*zip, b"PK\x05\x06", &end].concat()
}

pub fn zip(files: Files<'_>) -> Vec<u8> {
    zip_with(files, false)
}

/// A name that ends in `/` is a directory, `a -> b` is a symbolic link, and `a => b` is a hard one.
pub fn tar(files: Files<'_>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, data) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        if let Some((link, target)) = name.split_once(" -> ").or(name.split_once(" => ")) {
            header.set_entry_type(if name.contains(" -> ") { tar::EntryType::Symlink } else { tar::EntryType::Link });
            builder.append_link(&mut header, link, target).unwrap();
            continue;
        }
        if name.ends_with('/') {
            header.set_entry_type(tar::EntryType::Directory);
        }
        builder.append_data(&mut header, name, *data).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

pub fn xz(data: &[u8]) -> Vec<u8> {
    liblzma::encode_all(data, 0).unwrap()
}

pub fn zstd(data: &[u8]) -> Vec<u8> {
    zstd::encode_all(data, 1).unwrap()
}

pub fn bzip2(data: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

pub fn cpio(files: Files<'_>) -> Vec<u8> {
    let member = |(name, data): &(&str, &[u8])| {
        (cpio::NewcBuilder::new(name).mode(0o100_644), std::io::Cursor::new(data.to_vec()))
    };
    cpio::write_cpio(files.iter().map(member), Vec::new()).unwrap()
}

/// `tags` are each a number, a count and the bytes of the values.
pub fn rpm(tags: &[(u32, u32, &[u8])], payload: &[u8]) -> Vec<u8> {
    let header = |tags: &[(u32, u32, &[u8])]| {
        let (mut rows, mut values) = (Vec::new(), Vec::<u8>::new());
        for (tag, count, bytes) in tags {
            rows.extend([*tag, 0, values.len().try_into().unwrap(), *count].map(u32::to_be_bytes).concat());
            values.extend(*bytes);
        }
        let sizes = [tags.len(), values.len()].map(|size| u32::try_from(size).unwrap().to_be_bytes());
        [&b"\x8e\xad\xe8\x01\0\0\0\0"[..], &sizes.concat(), &rows, &values].concat()
    };
    [&b"\xed\xab\xee\xdb"[..], &[0; 92], &header(&[(1000, 1, b"odd")]), &[0; 5], &header(tags), payload].concat()
}

/// The header of a member of an `ar` archive.
pub fn ar_header(name: &str, size: usize) -> String {
    format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644)
}

pub fn deb(payload_name: &str, payload: &[u8]) -> Vec<u8> {
    let member = |name: &str, data: &[u8]| {
        [ar_header(name, data.len()).as_bytes(), data, &b"\n".repeat(data.len() % 2)].concat()
    };
    let control = gzip(&tar(&[("control", b"Package: demo\n")]));
    let members =
        [member("debian-binary", b"2.0\n"), member("control.tar.gz", &control), member(payload_name, payload)];
    [b"!<arch>\n", &*members.concat()].concat()
}

pub fn aks2(images: Files<'_>) -> Vec<u8> {
    let (mut directory, mut data) = (Vec::new(), Vec::<u8>::new());
    for (name, image) in images {
        directory.extend(fields(&[0, 64, data.len(), image.len(), name.len() + 1].map(|value| (4, value as u64))));
        directory.extend(name.bytes().chain([0]));
        data.extend(*image);
    }
    let header = fields(&[directory.len() + data.len(), images.len(), directory.len()].map(|value| (4, value as u64)));
    [b"AKS2", &*header, &xz(&[directory, data].concat())].concat()
}
