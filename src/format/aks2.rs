//! AOTriton's `.aks2`: a header, then one xz stream that holds a directory and the code objects of one kernel.

use crate::{
    Error, Result,
    base::bytes::{self, Reader},
};

const WHAT: &str = "the AKS2 directory";

/// The header of an archive.
#[derive(Debug, Clone, Copy)]
pub struct Archive<'a> {
    /// What the stream inflates to.
    pub inflated_size: u64,
    /// The xz stream.
    pub stream: &'a [u8],
    count: u32,
    directory_size: u64,
}

/// One code object.
#[derive(Debug, Clone)]
pub struct Image<'a> {
    /// The variant of the kernel.
    pub name: String,
    /// Its bytes.
    pub data: &'a [u8],
}

impl<'a> Archive<'a> {
    /// Whether `data` starts as an archive does.
    pub fn starts(data: &[u8]) -> bool {
        data.starts_with(b"AKS2") && bytes::tail(data, 16).starts_with(b"\xfd7zXZ\0")
    }

    /// Reads the header.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let mut reader = Reader::new(data);
        let [_magic, inflated_size, count, directory_size] = [(); 4].map(|()| reader.u32("the AKS2 header"));
        let (inflated_size, directory_size) = (inflated_size?.into(), directory_size?.into());
        Ok(Self { inflated_size, count: count?, directory_size, stream: reader.rest() })
    }

    /// The images in the `inflated` stream, without the empty ones that stand for variants that failed to compile.
    pub fn images<'i>(&self, inflated: &'i [u8]) -> Result<Vec<Image<'i>>> {
        let read = || {
            let mut directory = Reader::new(bytes::slice(inflated, 0, self.directory_size, WHAT)?);
            let mut images = Vec::new();
            for _ in 0..self.count {
                let [_lds, _threads, offset, size, name_size] = [(); 5].map(|()| directory.u32(WHAT).map(u64::from));
                let name = String::from_utf8_lossy(directory.take(name_size?, WHAT)?);
                let data = bytes::slice(inflated, self.directory_size + offset?, size?, "an AKS2 image")?;
                if !data.is_empty() {
                    images.push(Image { name: name.trim_end_matches('\0').to_owned(), data });
                }
            }
            Ok(images)
        };
        read().map_err(Error::in_inflated_data)
    }
}
