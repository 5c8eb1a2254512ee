//! How much untrusted input may ask for. Each limit is far above anything that a real toolchain writes.

use crate::{Cause, Result};

/// One limit: the quantity, and the most that is accepted.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// The quantity, as an error names it.
    pub what: &'static str,
    /// The most that is accepted.
    pub most: u64,
}

impl Limit {
    /// Passes `found` through, or fails with [`Cause::Limit`].
    pub fn check(self, found: u64) -> Result<u64> {
        if found > self.most {
            return Err(Cause::Limit { what: self.what, found, limit: self.most }.into());
        }
        Ok(found)
    }
}

/// Entries in one bundle. Real ones have a few dozen.
pub const ENTRIES: Limit = Limit { what: "the entry count", most: 16_384 };
/// Bytes in one entry ID.
pub const ID_LENGTH: Limit = Limit { what: "the length of an entry ID", most: 1024 };
/// How many times over the entries of a bundle may cover its bytes, by sharing payloads.
pub const PAYLOAD_SHARING: Limit = Limit { what: "the number of times that entries share the same bytes", most: 32 };
/// Bytes that any one compressed bundle, stream or member may inflate to.
pub const INFLATED_SIZE: Limit = Limit { what: "the inflated size in bytes", most: 16 << 30 };
/// Key and value pairs of one image in an OffloadBinary. Real ones have two or three.
pub const IMAGE_STRINGS: Limit = Limit { what: "the number of strings of an image", most: 256 };
/// Operands of one bitcode abbreviation. LLVM writes about twenty at most.
pub const BITCODE_OPERANDS: Limit = Limit { what: "the number of operands of a bitcode abbreviation", most: 128 };
/// Levels of MessagePack. Kernel metadata has five.
pub const MESSAGEPACK_DEPTH: Limit = Limit { what: "the depth of MessagePack nesting", most: 64 };
/// Bytes in a demangled name. A longer one is shown mangled.
pub const DEMANGLED_LENGTH: Limit = Limit { what: "the length of a demangled name", most: 1 << 18 };
/// Code objects in one kpack archive. The runtime has the same limit.
pub const KPACK_ITEMS: Limit = Limit { what: "the number of code objects", most: 1 << 20 };
/// Packages inside each other. An `.aks2` file in a zip in a wheel in a CI artifact is 4 deep.
pub const PACKAGE_DEPTH: Limit = Limit { what: "the depth of packages inside packages", most: 8 };
/// Bytes in the path of a member or the target of a link, as on Linux.
pub const PATH_LENGTH: Limit = Limit { what: "the length of a path", most: 4096 };
/// Bytes of tar headers for one member, with its long names and attributes.
pub const TAR_HEADER: Limit = Limit { what: "the size in bytes of a member's tar headers", most: 16 << 20 };
/// Stored pieces of one sparse member.
pub const SPARSE_PIECES: Limit = Limit { what: "the number of pieces of a sparse member", most: 1 << 20 };
/// Bytes that the inodes and directories of a squashfs inflate to. A million files take about 80 MB.
pub const SQUASHFS_METADATA: Limit = Limit { what: "the size in bytes of the squashfs tables", most: 256 << 20 };
/// Bytes in an image's index, manifest or configuration. Registries take 4 MiB.
pub const MANIFEST_SIZE: Limit = Limit { what: "the size in bytes of a manifest", most: 8 << 20 };
/// Manifests in one archive of images.
pub const IMAGES: Limit = Limit { what: "the number of manifests", most: 256 };
/// Layers in one image. Docker runs about 125.
pub const LAYERS: Limit = Limit { what: "the number of layers", most: 1024 };

/// Bytes that a package of `size` bytes may unpack to, with those inside it: 1 GiB, and 1,000 times its size. Real ones reach 15 times.
pub fn unpacked_size(size: u64) -> Limit {
    Limit { what: "the unpacked size in bytes", most: size.saturating_mul(1000).saturating_add(1 << 30) }
}

/// Bytes of work that the search of a file of `size` bytes may spend on data that only looks like device code.
pub fn false_leads(size: u64) -> Limit {
    Limit {
        what: "the work in bytes on data that only starts as device code does",
        most: size.saturating_mul(32).saturating_add(256 << 20),
    }
}

/// Bytes that the compressed bundles of a file of `size` bytes may inflate to together: 5 GiB, and 1,000 times its size.
/// Real ones reach 30 times.
pub fn inflated_bundles(size: u64) -> Limit {
    Limit {
        what: "the inflated size in bytes, for a file this small,",
        most: size.saturating_mul(1000).saturating_add(5 << 30),
    }
}
