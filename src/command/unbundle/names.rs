//! File names for payloads: legal on Windows, inside the output directory, and never the same twice.

use std::collections::HashMap;

use crate::{
    Artifact,
    model::artifact::{Bundle, Content, Entry},
};

/// Short enough that three parts and a suffix fit the usual 255 bytes.
const PART_LENGTH: usize = 96;

/// `<input>.<bundle>.<target>.<suffix>`; the bundle's number is left out if there is only one.
pub(super) struct Name {
    stem: String,
    suffix: &'static str,
}

impl Name {
    pub(super) fn of(artifact: &Artifact, bundle: &Bundle, entry: &Entry, content: Content) -> Self {
        let file_name = crate::base::words::file_name(&artifact.path);
        let mut stem = legal(file_name.trim_start_matches('.').split(['.', '#']).next().unwrap_or_default());
        if is_reserved_on_windows(&stem) || stem.is_empty() || stem.starts_with('-') {
            stem.insert(0, '_');
        }
        if artifact.bundles.len() > 1 {
            let digits = (artifact.bundles.len() - 1).to_string().len();
            stem += &format!(".{:0digits$}", bundle.index);
        }
        let suffix = match content {
            Content::CodeObject(header) if !header.relocatable => "hsaco",
            Content::CodeObject(_) | Content::OtherElf => "o",
            Content::Bitcode => "bc",
            Content::SpirV => "spv",
            Content::Text => "txt",
            _ => "bin",
        };
        let label = if entry.id.is_host() { "host".to_owned() } else { legal(&entry.label()) };
        Self { stem: format!("{stem}.{label}"), suffix }
    }
}

fn legal(text: &str) -> String {
    let keep =
        |character: char| if character.is_ascii_alphanumeric() || "+-".contains(character) { character } else { '_' };
    text.chars().take(PART_LENGTH).map(keep).collect()
}

fn is_reserved_on_windows(stem: &str) -> bool {
    matches!(
        stem.to_ascii_lowercase().as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// The names given out so far, in lower case, because some file systems ignore case.
#[derive(Default)]
pub(super) struct Taken(HashMap<String, usize>);

impl Taken {
    /// A repeated name gets `~2`, `~3` and so on, which no stem contains.
    pub(super) fn unique(&mut self, Name { stem, suffix }: &Name) -> String {
        let uses = self.0.entry(format!("{stem}.{suffix}").to_ascii_lowercase()).or_default();
        *uses += 1;
        if *uses == 1 { format!("{stem}.{suffix}") } else { format!("{stem}~{uses}.{suffix}") }
    }
}
