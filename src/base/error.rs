//! The one error type: a cause, and the place where it was met.

use std::{fmt, io};

use schemars::JsonSchema;
use serde::Serialize;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
///
/// A parser knows only an offset into the bytes that it was given. Each caller on the way out adds what it knows.
#[derive(Debug)]
pub struct Error(Box<(Place, Cause)>);

/// Where an [`Error`] was met. Parts that do not apply are `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Place {
    /// The file; inside a package, `x.whl!/pkg/lib.so`.
    pub path: Option<String>,
    /// The member of a static archive.
    pub member: Option<String>,
    /// The bundle's position in the file, from 0.
    pub bundle: Option<usize>,
    /// The ID of the bundle entry.
    pub entry: Option<String>,
    /// Bytes from the start of the file, or of the inflated data.
    pub offset: Option<u64>,
    /// Whether `offset` counts in inflated data.
    pub inflated: bool,
}

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The operating system refused a read or a write.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A structure reaches past the end of what holds it.
    #[error("{what} is cut short: it needs {needed} bytes, and {available} are left")]
    Truncated {
        /// The structure.
        what: &'static str,
        /// Its stated size.
        needed: u64,
        /// The bytes that remain.
        available: u64,
    },
    /// A field holds a value that the format, or this release, does not allow.
    #[error("{what} is {found}; expected {expected}")]
    Invalid {
        /// The field.
        what: &'static str,
        /// Its value.
        found: String,
        /// What it may be.
        expected: String,
    },
    /// A size, count or depth is past one of the [`limits`](crate::limits).
    #[error("{what} is {found}, over the limit of {limit}")]
    Limit {
        /// The quantity.
        what: &'static str,
        /// Its value.
        found: u64,
        /// The most that is accepted.
        limit: u64,
    },
    /// A decoder from another library rejected the data.
    #[error("{what} is damaged: {reason}")]
    Damaged {
        /// What was being decoded.
        what: &'static str,
        /// The decoder's words.
        reason: String,
    },
    /// A compressed bundle does not match the hash in its header.
    #[error("the stored hash is {stored:#018x}, but the inflated bundle hashes to {computed:#018x}")]
    HashMismatch {
        /// The hash in the header.
        stored: u64,
        /// The hash of the inflated bytes.
        computed: u64,
    },
    /// The caller stopped the work, through [`Progress::cancel`](crate::Progress::cancel).
    #[error("the work was cancelled")]
    Cancelled,
    /// The request cannot be carried out as given.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// See [`Cause::Truncated`].
    pub fn truncated(what: &'static str, needed: u64, available: u64) -> Self {
        Cause::Truncated { what, needed, available }.into()
    }

    /// See [`Cause::Invalid`].
    pub fn invalid(what: &'static str, found: impl fmt::Display, expected: impl fmt::Display) -> Self {
        Cause::Invalid { what, found: found.to_string(), expected: expected.to_string() }.into()
    }

    /// See [`Cause::Damaged`].
    pub fn damaged(what: &'static str, reason: impl fmt::Display) -> Self {
        Cause::Damaged { what, reason: reason.to_string() }.into()
    }

    /// See [`Cause::Refused`].
    pub fn refused(reason: impl Into<String>) -> Self {
        Cause::Refused(reason.into()).into()
    }

    /// Where the error was met.
    pub fn place(&self) -> &Place {
        &self.0.0
    }

    /// Why the operation failed.
    pub fn cause(&self) -> &Cause {
        &self.0.1
    }

    /// Whether the reader of our output has gone away.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self.cause(), Cause::Io(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Says that the bytes that failed start at `offset` in the caller's bytes. Offsets add up on the way out.
    #[must_use]
    pub fn at(mut self, offset: u64) -> Self {
        let place = &mut self.0.0;
        if !place.inflated {
            place.offset = Some(place.offset.unwrap_or(0).saturating_add(offset));
        }
        self
    }

    /// Says that the offset counts in inflated data, so that it no longer moves.
    #[must_use]
    pub fn in_inflated_data(mut self) -> Self {
        self.0.0.inflated = true;
        self
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, path: impl fmt::Display) -> Self {
        self.0.0.path.get_or_insert_with(|| path.to_string());
        self
    }

    /// Names the member of a static archive, if there is one.
    #[must_use]
    pub fn in_member(mut self, member: Option<&str>) -> Self {
        self.0.0.member = member.map(str::to_owned).or(self.0.0.member.take());
        self
    }

    /// Names the bundle.
    #[must_use]
    pub fn in_bundle(mut self, index: usize) -> Self {
        self.0.0.bundle.get_or_insert(index);
        self
    }

    /// Names the bundle entry.
    #[must_use]
    pub fn in_entry(mut self, id: impl fmt::Display) -> Self {
        self.0.0.entry.get_or_insert_with(|| id.to_string());
        self
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Box::new((Place::default(), cause)))
    }
}

impl From<io::Error> for Error {
    /// An [`Error`] that crossed a `Read` or `Write` boundary comes back as itself.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Cause::Io(error).into())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place();
        if let Some(path) = &place.path {
            write!(f, "{path}: ")?;
        }
        let space = if place.inflated { " of the inflated data" } else { "" };
        let parts = [
            place.member.as_ref().map(|member| format!("member {member}")),
            place.bundle.map(|bundle| format!("bundle {bundle}")),
            place.entry.as_ref().map(|entry| format!("entry {entry}")),
            place.offset.map(|offset| format!("offset {offset:#x}{space}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if !parts.is_empty() {
            write!(f, "{}: ", parts.join(", "))?;
        }
        self.cause().fmt(f)
    }
}

impl std::error::Error for Error {}

/// An input that could not be read.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
struct Serialized {
    #[serde(flatten)]
    place: Place,
    /// The cause, in words.
    message: String,
}

impl Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialized { place: self.place().clone(), message: self.cause().to_string() }.serialize(serializer)
    }
}

impl JsonSchema for Error {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Serialized::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Serialized::json_schema(generator)
    }
}
