//! Names without what changes from one build to the next, by which files and kernels are known again.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns here are fixed, and tested")
}

/// A path without what changes from release to release.
pub fn stable_path(path: &str) -> String {
    static VERSIONS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            // A library's version, and the hashes that auditwheel and delvewheel add.
            r"(?:-[0-9a-f]{8,32})*(\.so)(?:\.[0-9][0-9a-z]*)+$|(?:-[0-9a-f]{8,32})+(\.)",
            // Python's version, and one in the name of a directory or file.
            r"|(\.cpython-|\.cp)[0-9]+|[-_][0-9]+(?:\.[0-9]+)+(?:\.?(?:a|b|rc|post|dev)[0-9]+)*(?:\+[0-9a-z.]+(-))?"
        ))
    });
    VERSIONS.replace_all(path, "$1$2$3$4").replace('\\', "/")
}

/// A kernel's name without the hash that compilers give to static kernels, which changes with the build directory.
pub fn stable_name(name: &str) -> Cow<'_, str> {
    static HASH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:\.(?:intern|static|anon|llvm|__uniq)\.|__(?:intern|static|anon)__)[0-9a-fA-F_]+")
    });
    // Nearly every name has no hash, and this test is far cheaper than the search.
    if name.contains('.') || name.contains("__") { HASH.replace_all(name, "") } else { name.into() }
}

/// A message without the figures and targets in it, which change while the problem stays.
pub fn stable_message(message: &str) -> String {
    let is_lasting = |word: &&str| {
        let is_figure = word.starts_with(|first: char| first.is_ascii_digit());
        !is_figure && !word.starts_with("gfx") && !matches!(*word, "B" | "kB" | "MB" | "GB" | "has" | "have")
    };
    message.split([' ', ',']).filter(|word| !word.is_empty()).filter(is_lasting).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_and_hashes_are_ignored() {
        for (path, stable) in [
            ("opt/rocm-6.4.3/lib/librocblas.so.4.4.60403", "opt/rocm/lib/librocblas.so"),
            ("x.libs/libggml-hip-1f7b8bcc.so", "x.libs/libggml-hip.so"),
            ("x.libs/libfoo-1f7b8bcc.so.1.2", "x.libs/libfoo.so"),
            ("x/_C.cpython-312-x86_64-linux-gnu.so", "x/_C.cpython--x86_64-linux-gnu.so"),
            ("k-2.1.0rc1.dev3+rocm6.4.g1f-py3-none-any.whl", "k-py3-none-any.whl"),
            ("Kernels.so-000-gfx1010.hsaco", "Kernels.so-000-gfx1010.hsaco"),
            ("libbitsandbytes_rocm72.so", "libbitsandbytes_rocm72.so"),
        ] {
            assert_eq!(stable_path(path), stable);
        }
        for name in ["_ZL4fillPf.intern.53a1b2c3d4e5f607", "_ZL4fillPf__intern__53a1b2c3", "_ZL4fillPf"] {
            assert_eq!(stable_name(name), "_ZL4fillPf");
        }
    }
}
