//! What a file's name promises. Files are read by their content; the name only decides whether passing over one is news.

use super::{NotRead, NotReadKind};
use crate::{Location, base::bytes};

const COMPRESSION_SUFFIXES: [&str; 7] = [".gz", ".xz", ".zst", ".bz2", ".lz4", ".lz", ".lzma"];
const TEST_DIRECTORIES: [&str; 7] = ["test", "tests", "testing", "testdata", "test_data", "test-data", "fixtures"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Library,
    Object,
    DeviceCode,
    Package,
}

/// What a name says that a file is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Promise {
    kind: Kind,
    /// Whether text files of other kinds have such names too.
    may_be_text: bool,
    /// Whether binary files of other kinds do.
    may_be_binary: bool,
}

impl Promise {
    pub(super) fn of(path: &Location) -> Option<Self> {
        let name = path.name().to_ascii_lowercase();
        let (stem, suffix) = name.rsplit_once('.')?;
        // macOS puts `._x.so` beside `x.so` in the archives that it makes.
        if stem.is_empty() || stem.starts_with("._") {
            return None;
        }
        let is_version = |text: &str| text.split('.').all(|part| part.parse::<u32>().is_ok());
        let has_version = name.rsplit_once(".so.").is_some_and(|(_, version)| is_version(version));
        let (kind, may_be_text, may_be_binary) = match suffix {
            "so" | "pyd" | "dll" => (Kind::Library, false, false),
            // `ld.so.8` is a manual page.
            _ if has_version => (Kind::Library, !name.starts_with("lib"), false),
            "a" | "lib" => (Kind::Library, true, true),
            "o" => (Kind::Object, true, true),
            "obj" => (Kind::Object, true, false),
            "hsaco" | "hipfb" | "kpack" | "aks2" | "vmfb" => (Kind::DeviceCode, false, false),
            "co" => (Kind::DeviceCode, true, false),
            "whl" | "deb" | "rpm" | "conda" | "sqsh" | "squashfs" | "tgz" | "tbz2" | "txz" => {
                (Kind::Package, false, false)
            }
            "zip" | "tar" | "cpio" => (Kind::Package, false, false),
            "sif" => (Kind::Package, true, false),
            _ if stem.ends_with(".tar") && without_compression(&name) == stem => (Kind::Package, false, false),
            _ => return None,
        };
        Some(Self { kind, may_be_text, may_be_binary })
    }
}

fn without_compression(name: &str) -> &str {
    COMPRESSION_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// Whether the file lies in a directory of tests below the input, where files are broken on purpose.
pub(super) fn is_test_data(path: &Location) -> bool {
    let is_for_tests = |name: &str| TEST_DIRECTORIES.contains(&name) || name.ends_with("testdata");
    path.parts_below_input().iter().any(|part| part.rsplit(std::path::is_separator).skip(1).any(is_for_tests))
}

/// Whether the name has a suffix, and not that of code or of a package: `weights.npz`, `table.csv.gz`.
pub(super) fn is_named_as_data(path: &Location) -> bool {
    let name = without_compression(path.name());
    let has_suffix = name.rsplit_once('.').is_some_and(|(_, suffix)| suffix.starts_with(char::is_alphabetic));
    has_suffix && Promise::of(&name.into()).is_none() && Promise::of(path).is_none()
}

/// Why passing over the file that starts with `head` must be mentioned, if it must.
pub(super) fn not_read(path: &Location, head: &[u8]) -> Option<NotRead> {
    if let Some(container) = unsupported_container(path, head) {
        return Some(unsupported(path, format!("it is {container}, which is not read")));
    }
    let promise = Promise::of(path)?;
    let is_text = is_text(head);
    let found = match stand_in(head) {
        Some(found) => found,
        None if is_linker_script(head) || is_for_another_system(head) => return None,
        None if is_text && !promise.may_be_text => "is text",
        None if !is_text && !promise.may_be_binary => "is in no known format",
        None => return None,
    };
    Some(misnamed(path, promise, found))
}

/// What a link that leads nowhere costs. One for development, such as `libx.so`, is for another package to satisfy.
pub(super) fn dangling(path: &Location) -> Option<NotRead> {
    let promise = Promise::of(path)?;
    let link = misnamed(path, promise, "is a link that leads nowhere");
    match promise.kind {
        Kind::DeviceCode => Some(link),
        Kind::Package => Some(NotRead { kind: NotReadKind::Unsupported, ..link }),
        Kind::Library | Kind::Object => None,
    }
}

pub(super) fn unsupported(path: &Location, reason: String) -> NotRead {
    NotRead { path: path.clone(), kind: NotReadKind::Unsupported, reason }
}

fn misnamed(path: &Location, promise: Promise, found: &str) -> NotRead {
    let kind = if is_test_data(path) { NotReadKind::Unsupported } else { NotReadKind::Misnamed };
    let noun = match promise.kind {
        Kind::Library => "a library",
        Kind::Object => "an object file",
        Kind::DeviceCode => "device code",
        Kind::Package => "a package",
    };
    NotRead { path: path.clone(), kind, reason: format!("it is named as {noun}, but {found}") }
}

/// What a failed download, checkout or copy leaves in place of a file.
pub(super) fn stand_in(head: &[u8]) -> Option<&'static str> {
    let start =
        bytes::head(head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start(), 32).to_ascii_lowercase();
    if head.is_empty() {
        Some("is empty")
    } else if head.iter().all(|byte| *byte == 0) {
        Some("starts with nothing but zeros")
    } else if start.starts_with(b"version https://git-lfs.") {
        Some("is a git-LFS pointer")
    } else if start.starts_with(b"/annex/objects/") {
        Some("is a git-annex pointer")
    } else if [&b"<!doctype html"[..], b"<html", b"<head", b"<?xml"].iter().any(|tag| start.starts_with(tag)) {
        Some("is a web page")
    } else {
        None
    }
}

fn is_text(head: &[u8]) -> bool {
    head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// Development packages install these as `libx.so`, to stand for the real library.
pub(super) fn is_linker_script(head: &[u8]) -> bool {
    let starts = [&b"/*"[..], b"INPUT", b"GROUP", b"OUTPUT_FORMAT", b"SEARCH_DIR", b"EXTERN"];
    is_text(head) && starts.iter().any(|start| head.trim_ascii_start().starts_with(start))
}

/// Mach-O and WebAssembly modules are named `.so` too, and ROCm has no runtime for them.
fn is_for_another_system(head: &[u8]) -> bool {
    matches!(
        head,
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] | [0, b'a', b's', b'm', ..]
    )
}

/// The containers that can hold device code and that gfxbin does not open.
pub(super) fn unsupported_container(path: &Location, head: &[u8]) -> Option<&'static str> {
    let name = path.name().to_ascii_lowercase();
    let suffix = without_compression(&name).rsplit_once('.').map_or("", |(_, suffix)| suffix);
    let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
    let is_sqlite = head.starts_with(b"SQLite format 3\0");
    Some(match head {
        _ if is_sqlite && matches!(suffix, "kdb" | "ukdb") => "a database of MIOpen's compiled kernels",
        _ if is_sqlite && name.contains("kernel_cache") => "a cache of rocFFT's compiled kernels",
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive",
        [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "a RAR archive",
        [b'M', b'S', b'C', b'F', 0, 0, 0, 0, ..] => "a cabinet archive",
        [0xd0, 0xcf, 0x11, 0xe0, ..] if suffix == "msi" => "a Windows installer",
        [b'#', b'!', ..] if has("Makeself") || has("Created by constructor") => "a self-extracting installer",
        _ if head.len() >= 512 && matches!(suffix, "iso" | "erofs" | "qcow2" | "vhdx") => "a disk image",
        _ if is_named_as_data(path) => return None,
        [0x04, 0x22, 0x4d, 0x18, ..] => "an LZ4 stream",
        [b'L', b'Z', b'I', b'P', 1, ..] => "an lzip stream",
        [0x89, b'L', b'Z', b'O', 0, ..] => "an LZO stream",
        [0x5d, 0, 0, ..] if name.ends_with(".lzma") => "an LZMA stream",
        [0x1f, 0x9d, ..] if name.ends_with(".z") => "a stream made by compress",
        _ => return None,
    })
}
