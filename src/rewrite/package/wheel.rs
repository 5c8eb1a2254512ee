//! What makes a zip file a wheel: its `RECORD`, and the version in its name and metadata.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::{Error, Result};

const DIST_INFO: &str = ".dist-info";

/// The label after the `+` of a version, as PEP 440 normalizes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalVersion(String);

impl FromStr for LocalVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let label = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase().replace(['-', '_'], ".");
        let is_segment = |segment: &str| !segment.is_empty() && segment.bytes().all(|it| it.is_ascii_alphanumeric());
        if !label.split('.').all(is_segment) {
            return Err(Error::invalid(
                "the local version",
                format!("\"{text}\""),
                "letters and digits, with dots between",
            ));
        }
        Ok(Self(label))
    }
}

/// The names in one wheel, and those of its copy.
#[derive(Debug, Clone)]
pub struct Wheel {
    distribution: String,
    version: String,
    /// What the copy adds to the version.
    pub local_version: Option<LocalVersion>,
}

impl Wheel {
    /// `None` unless exactly one of these members is a `NAME-VERSION.dist-info/WHEEL`.
    pub(super) fn among<'a>(names: impl Iterator<Item = &'a str>) -> Option<Self> {
        let stems = names.filter_map(|name| name.strip_suffix("/WHEEL")?.strip_suffix(DIST_INFO));
        let stems: Vec<&str> = stems.filter(|stem| !stem.contains('/')).collect();
        let [stem] = stems[..] else { return None };
        let (distribution, version) = stem.rsplit_once('-')?;
        Some(Self { distribution: distribution.to_owned(), version: version.to_owned(), local_version: None })
    }

    /// `version` with the new label. One that has a label keeps it, because it tells builds apart.
    fn labelled(&self, version: &str) -> String {
        match &self.local_version {
            None => version.to_owned(),
            Some(LocalVersion(label)) if version.contains('+') => format!("{version}.{label}"),
            Some(LocalVersion(label)) => format!("{version}+{label}"),
        }
    }

    /// The name that pip wants for the copy of the file `name`.
    pub fn file_name(&self, name: &str) -> Result<String> {
        match name.splitn(3, '-').collect::<Vec<_>>()[..] {
            _ if self.local_version.is_none() => Ok(name.to_owned()),
            // The version comes from inside, because a download may have `%2B` in its name.
            [distribution, _, tags] if !self.version.contains('\\') => {
                Ok(format!("{distribution}-{}-{tags}", self.labelled(&self.version)))
            }
            _ => Err(Error::invalid("the wheel's name", name, "NAME-VERSION-TAGS.whl")),
        }
    }

    /// The name of a member in the copy.
    pub(super) fn member_name(&self, name: &str) -> String {
        let stem = format!("{}-{}", self.distribution, self.version);
        match name.strip_prefix(&stem) {
            Some(rest) if rest.starts_with(".dist-info/") || rest.starts_with(".data/") => {
                format!("{}-{}{rest}", self.distribution, self.labelled(&self.version))
            }
            _ => name.to_owned(),
        }
    }

    /// The name of a file of metadata in the input.
    pub(super) fn info(&self, file: &str) -> String {
        format!("{}-{}{DIST_INFO}/{file}", self.distribution, self.version)
    }

    /// `METADATA` with the new version.
    pub(super) fn metadata(&self, old: &[u8]) -> Result<Vec<u8>> {
        let mut start = 0;
        for line in old
            .split_inclusive(|byte| *byte == b'\n')
            .take_while(|line| !line.trim_ascii().is_empty() || line.starts_with(b" "))
        {
            let field = str::from_utf8(line).ok().and_then(|line| line.split_once(':'));
            if let Some((_, version)) = field.filter(|(key, _)| key.eq_ignore_ascii_case("version")) {
                let mut new = old.to_vec();
                let text = format!("Version: {}", self.labelled(version.trim()));
                new.splice(start..start + line.trim_ascii_end().len(), text.bytes());
                return Ok(new);
            }
            start += line.len();
        }
        Err(Error::damaged("the wheel's METADATA", "it has no Version"))
    }
}

/// One line of `RECORD`. The line for `RECORD` itself has no `digest` and size.
pub(super) fn record_line(name: &str, content: Option<(&[u8], u64)>) -> String {
    let needs_quotes = name.contains([',', '"', '\n', '\r']);
    let name = if needs_quotes { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.to_owned() };
    match content {
        Some((digest, size)) => format!("{name},sha256={},{size}\n", URL_SAFE_NO_PAD.encode(digest)),
        None => format!("{name},,\n"),
    }
}
