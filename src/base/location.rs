//! Where a file or directory lies: on disk, or inside any number of packages.

use std::{
    borrow::Cow,
    fmt,
    ops::Deref,
    path::{self, Path},
    sync::Arc,
};

/// What is shown between a package and the path of its member.
const INTO_PACKAGE: &str = "!/";

/// A path as it is shown, such as `dist/x.whl!/pkg/lib.so`, that knows its own parts. It dereferences to that text.
///
/// No verdict may depend on the directories above an input, so the part below the input is marked too.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    text: Arc<str>,
    /// Where the part below the input starts in `text`.
    input_end: usize,
    /// Where the path inside each package starts, outermost first.
    member_starts: Vec<usize>,
}

impl Location {
    /// An input that is itself a file. Only its last component counts as its name.
    pub fn named(text: &str) -> Self {
        Self { text: text.into(), input_end: name_start(text), member_starts: Vec::new() }
    }

    /// The file at `path`, which was found under the input `directory`.
    pub fn under(directory: &Path, path: &Path) -> Self {
        let text = path.to_string_lossy();
        let below = path.strip_prefix(directory).unwrap_or(path).to_string_lossy();
        Self { input_end: text.len().saturating_sub(below.len()), text: text.into(), member_starts: Vec::new() }
    }

    /// The member `name` of the package that lies here. It is only shown and compared, so `..` in it does no harm.
    #[must_use]
    pub fn member(&self, name: &str) -> Self {
        let name = name.trim_start_matches("./").trim_start_matches('/');
        let mut member_starts = self.member_starts.clone();
        member_starts.push(self.text.len() + INTO_PACKAGE.len());
        Self { text: format!("{}{INTO_PACKAGE}{name}", self.text).into(), input_end: self.input_end, member_starts }
    }

    /// What has the path `relative` in the directory that lies here.
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        Self { text: format!("{}{relative}", self.text).into(), ..self.clone() }
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The last component; empty for the input directory and for the top of a package.
    pub fn name(&self) -> &str {
        let path = self.innermost().trim_end_matches(path::is_separator);
        path.split_at(name_start(path)).1
    }

    /// The path inside the innermost package or, on disk, below the input.
    pub fn innermost(&self) -> &str {
        self.text.split_at(self.innermost_start()).1
    }

    /// The path below the input, then the path inside each package.
    pub fn parts_below_input(&self) -> Vec<&str> {
        self.parts_from(self.input_end)
    }

    /// The path on disk, then the path inside each package.
    pub fn parts(&self) -> Vec<&str> {
        self.parts_from(0)
    }

    /// The innermost package around this.
    pub fn package(&self) -> Option<Self> {
        let (start, outer) = self.member_starts.split_last()?;
        let text = self.text.split_at(start - INTO_PACKAGE.len()).0;
        Some(Self { text: text.into(), input_end: self.input_end, member_starts: outer.to_vec() })
    }

    /// The directory that holds this, with its separator. `None` at the input directory and at the top of a package.
    pub fn parent(&self) -> Option<Self> {
        let path = self.innermost().trim_end_matches(path::is_separator);
        if path.is_empty() {
            return None;
        }
        let text = self.text.split_at(self.innermost_start() + name_start(path)).0;
        Some(Self { text: text.into(), ..self.clone() })
    }

    /// For the directory of an input, the one above it. Its name must not matter; that two inputs share it may.
    pub(crate) fn above_input(&self) -> Option<Self> {
        let directory = self.text.strip_suffix(path::is_separator).filter(|_| self.member_starts.is_empty())?;
        Some(Self::named(directory.split_at(name_start(directory)).0))
    }

    fn innermost_start(&self) -> usize {
        self.member_starts.last().copied().unwrap_or(self.input_end)
    }

    fn parts_from(&self, mut start: usize) -> Vec<&str> {
        let mut parts = Vec::new();
        for &member in &self.member_starts {
            parts.extend(self.text.get(start..member - INTO_PACKAGE.len()));
            start = member;
        }
        parts.extend(self.text.get(start..));
        parts
    }
}

fn name_start(path: &str) -> usize {
    path.rfind(path::is_separator).map_or(0, |at| at + 1)
}

impl From<&str> for Location {
    fn from(text: &str) -> Self {
        Self::named(text)
    }
}

impl From<String> for Location {
    fn from(text: String) -> Self {
        Self::named(&text)
    }
}

impl Deref for Location {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq<&str> for Location {
    fn eq(&self, text: &&str) -> bool {
        *self.text == **text
    }
}

impl fmt::Display for Location {
    /// The current directory has no text of its own.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.text.is_empty() { "./" } else { &self.text })
    }
}

impl serde::Serialize for Location {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl schemars::JsonSchema for Location {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_a_package_is_none() {
        let wheel = Location::under("up/dist".as_ref(), "up/dist/wow!/k.whl".as_ref());
        let library = wheel.member("./k/lib.so");
        assert_eq!(library, "up/dist/wow!/k.whl!/k/lib.so");
        assert_eq!(library.parts_below_input(), ["wow!/k.whl", "k/lib.so"]);
        assert_eq!((library.package(), wheel.package()), (Some(wheel.clone()), None));
    }

    #[test]
    fn parents_stop_at_the_input_and_at_a_package() {
        let names = |start: Location| {
            let chain = std::iter::successors(Some(start), Location::parent);
            chain.map(|location| location.name().to_owned()).collect::<Vec<_>>()
        };
        let file = Location::under("up/dist/".as_ref(), "up/dist/a/k.whl".as_ref());
        assert_eq!(names(file.member("k/lib.so")), ["lib.so", "k", ""]);
        assert_eq!(names(file), ["k.whl", "a", ""]);
        assert_eq!(names(Location::named("up/dist/k.so")), ["k.so", ""]);
    }
}
