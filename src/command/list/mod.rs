//! Which targets are in here? Answered from tables and headers alone.

mod coverage;

use std::collections::{BTreeMap, BTreeSet};

pub use coverage::{Coverage, CoveredDirectory};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Inputs, Location,
    format::bundle::compressed,
    io::input::{self, InputSummary, UrisInFile},
    model::{
        artifact::{Bundle, Container, Embedded, Entry},
        runtime::{Form, Library},
    },
    target::TargetId,
};

/// The answer of [`list`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Listing {
    /// The files that hold AMD device code.
    pub files: Vec<ListedFile>,
    /// The directories among whose files a program picks one for its GPU, with what they cover together.
    pub directories: Vec<CoveredDirectory>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One file with device code.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ListedFile {
    /// The file.
    pub path: Location,
    /// What sort of file it is, in words.
    pub kind: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its targets, by processor number.
    pub targets: Vec<TargetSummary>,
    /// Its bundles. A bare code object counts as a bundle of one entry.
    pub bundles: Vec<ListedBundle>,
    /// How it is laid out: a file for one processor has alternatives, and not gaps.
    pub form: Form,
    /// The processors of all inputs that it has usable code for.
    pub coverage: Vec<Coverage>,
}

/// All the entries of one file for one target.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TargetSummary {
    /// The target.
    pub target: TargetId,
    /// How many bundles have an entry for it.
    pub bundles: usize,
    /// Whether other bundles of the file, which are needed too, lack it.
    pub is_gap: bool,
    /// The bytes of those entries, inflated.
    pub size: u64,
    /// The code object versions among the entries whose headers were read.
    pub versions: BTreeSet<u32>,
    /// What those entries hold.
    pub contents: BTreeSet<&'static str>,
}

/// One bundle.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ListedBundle {
    /// Its position in the file, from 0.
    pub index: usize,
    /// The format that groups its entries.
    pub container: Container,
    /// The member of the static archive that holds it.
    pub member: Option<String>,
    /// The section that holds it.
    pub section: Option<String>,
    /// Null unless it lies among ordinary data, from where the program itself must hand it to the runtime.
    pub embedded: Option<Embedded>,
    /// Where it starts in the file.
    pub offset: u64,
    /// The bytes that it takes in the file.
    pub size: u64,
    /// Null for a plain bundle.
    pub compression: Option<compressed::Header>,
    /// Its entries, in table order.
    pub entries: Vec<ListedEntry>,
}

/// One entry.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ListedEntry {
    /// The ID as it is stored.
    pub id: String,
    /// Null for a host entry.
    pub target: Option<TargetId>,
    /// The payload's size, inflated.
    pub size: u64,
    /// Where the payload starts in the file; null if it is compressed.
    pub offset: Option<u64>,
    /// What the payload is; null if it would have had to be inflated.
    pub content: Option<&'static str>,
    /// The code object version, if the header was read.
    pub version: Option<u32>,
    /// A URI for the payload, if it lies uncompressed in a file on disk.
    pub uri: Option<String>,
}

/// Lists the device code among `inputs`.
///
/// ```
/// let listing = gfxbin::list::list(&["testdata/sample/libsample.so".into()]);
/// assert_eq!(listing.files[0].targets[0].target.to_string(), "gfx90a");
/// ```
pub fn list(inputs: impl Into<Inputs>) -> Listing {
    let scan = input::scan(inputs, |artifact| {
        Ok(artifact.has_amd_code().then(|| (ListedFile::of(artifact), Library::of(artifact))))
    });
    let (mut files, libraries): (Vec<ListedFile>, Vec<Library>) = scan.results.into_iter().flatten().unzip();
    let directories = coverage::fill_in(&mut files, &libraries);
    Listing { files, directories, inputs: scan.inputs }
}

impl ListedFile {
    /// Lists one artifact. Its coverage is left empty, as that is given for the processors of all inputs.
    pub fn of(artifact: &Artifact) -> Self {
        let uris = artifact.file.as_deref().map(UrisInFile::new);
        Self {
            path: artifact.path.clone(),
            kind: artifact.kind.to_string(),
            size: artifact.data.len() as u64,
            form: Form::of(artifact),
            coverage: Vec::new(),
            targets: summarize(artifact),
            bundles: artifact.bundles.iter().map(|bundle| ListedBundle::of(artifact, bundle, uris.as_ref())).collect(),
        }
    }
}

fn summarize(artifact: &Artifact) -> Vec<TargetSummary> {
    let bundles = &artifact.bundles;
    let is_needed = |bundle: &&Bundle| !(bundle.embedded.is_some() && bundle.container.is_bare_code());
    let with_targets =
        bundles.iter().filter(is_needed).filter(|it| it.entries.iter().any(|entry| entry.target.is_some()));
    let needed: BTreeSet<usize> = with_targets.map(|bundle| bundle.index).collect();
    let can_have_gaps = Form::of(artifact) == Form::File;
    let mut by_target: BTreeMap<&TargetId, Vec<(usize, &Entry)>> = BTreeMap::new();
    for bundle in bundles {
        for (entry, target) in bundle.entries.iter().filter_map(|entry| Some((entry, entry.target.as_ref()?))) {
            by_target.entry(target).or_default().push((bundle.index, entry));
        }
    }
    let is_gap = |entries: &[(usize, &Entry)]| {
        let having: BTreeSet<usize> = entries.iter().map(|(bundle, _)| *bundle).collect();
        can_have_gaps && !having.is_disjoint(&needed) && !having.is_superset(&needed)
    };
    let summary = |(target, entries): (&TargetId, Vec<(usize, &Entry)>)| TargetSummary {
        target: target.clone(),
        bundles: entries.chunk_by(|one, next| one.0 == next.0).count(),
        is_gap: is_gap(&entries),
        size: entries.iter().map(|(_, entry)| entry.size).sum(),
        versions: entries.iter().filter_map(|(_, entry)| entry.content.header()?.version()).collect(),
        contents: entries.iter().filter_map(|(_, entry)| entry.content.name()).collect(),
    };
    by_target.into_iter().map(summary).collect()
}

impl ListedBundle {
    fn of(artifact: &Artifact, bundle: &Bundle, uris: Option<&UrisInFile>) -> Self {
        let entry = |entry: &Entry| {
            let offset = bundle.offset_of(entry);
            ListedEntry {
                id: entry.id.to_string(),
                target: entry.target.clone(),
                size: entry.size,
                offset,
                content: entry.content.name(),
                version: entry.content.header().and_then(|header| header.version()),
                uri: uris.zip(offset).map(|(uris, offset)| uris.at(artifact.file_offset + offset, Some(entry.size))),
            }
        };
        Self {
            index: bundle.index,
            container: bundle.container,
            member: bundle.member.clone(),
            section: bundle.section.clone(),
            embedded: bundle.embedded.clone(),
            offset: bundle.offset,
            size: bundle.size,
            compression: bundle.compression().copied(),
            entries: bundle.entries.iter().map(entry).collect(),
        }
    }
}
