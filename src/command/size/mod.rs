//! Where the bytes go: what `gfxbin size` does.
//!
//! Every breakdown accounts for every byte. What it has no name for goes in a row whose name is in parentheses.

mod anatomy;
mod bundle;
mod duplicates;
mod ledger;
mod link;

use std::cmp::Reverse;

use bundle::Measured;
pub use duplicates::Duplicate;
use ledger::Breakdowns;
pub use ledger::{Bytes, Row};
pub use link::Link;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Inputs, Result,
    format::host::HostFile,
    io::input::{self, InputSummary},
    model::artifact::{Kind, in_order},
};

/// The answer of [`size`]. Each list has its largest row first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Sizes {
    /// All files that hold device code. `files`, `targets`, `templates` and `kinds` each add up to this.
    #[serde(flatten)]
    pub total: Bytes,
    /// By file.
    pub files: Vec<FileSize>,
    /// By target ID.
    pub targets: Vec<Row>,
    /// By kernel template: the instructions of all its instances.
    pub templates: Vec<Row>,
    /// By kind: `code`, `data`, `metadata`, `symbols`, `debug`, `headers`, `padding`, `bitcode`, `host` and others.
    pub kinds: Vec<Row>,
    /// The kernels that are in several bundles of one binary, or of the object files together.
    pub duplicates: Vec<Duplicate>,
    /// The object files and static archives, if they were linked together; null if there are none.
    pub link: Option<Link>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FileSize {
    /// The file.
    pub path: String,
    /// All of it.
    #[serde(flatten)]
    pub bytes: Bytes,
    /// The bytes that are in no bundle.
    pub outside_bundles: u64,
    /// Its bundles, in file order.
    pub bundles: Vec<BundleSize>,
}

/// One bundle.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct BundleSize {
    /// Its position in the file.
    pub index: usize,
    /// The member of the static archive that holds it.
    pub member: Option<String>,
    /// All of it.
    #[serde(flatten)]
    pub bytes: Bytes,
    /// The template with the most code in it, which hints at its source file.
    pub largest_template: Option<String>,
}

struct FileAccount {
    file: FileSize,
    breakdowns: Breakdowns,
    duplicates: Vec<Duplicate>,
    /// For a file that is yet to be linked, its share of the link and the kernels that it brings.
    unlinked: Option<(Link, Vec<duplicates::Instance>)>,
}

/// Accounts for the bytes of the files among `inputs` that hold AMD device code.
///
/// ```
/// let sizes = gfxbin::size::size(&["testdata/sample/libsample.so".into()]);
/// let by_kind: u64 = sizes.kinds.iter().map(|row| row.bytes.stored).sum();
/// assert_eq!(by_kind, std::fs::metadata("testdata/sample/libsample.so")?.len());
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn size(inputs: impl Into<Inputs>) -> Sizes {
    let scan = input::scan_apart(inputs, account);
    let (mut files, mut breakdowns, mut duplicates) = (Vec::new(), Breakdowns::default(), Vec::new());
    let (mut link, mut to_link) = (None::<Link>, Vec::new());
    for account in scan.results {
        files.push(account.file);
        breakdowns.merge(account.breakdowns);
        duplicates.extend(account.duplicates);
        if let Some((share, kernels)) = account.unlinked {
            link.get_or_insert_default().add(share);
            to_link.extend(kernels);
        }
    }
    duplicates.extend(duplicates::find(&to_link));
    duplicates.sort_by(|a, b| b.wasted.cmp(&a.wasted).then_with(|| (&a.name, &a.paths).cmp(&(&b.name, &b.paths))));
    files.sort_by_key(|file| Reverse(file.bytes.stored));
    let mut inputs = scan.inputs;
    if files.iter().any(|file| !file.bundles.is_empty()) {
        // Beside its archives, a split library is counted, and is no leftover.
        let counted: foldhash::HashSet<&str> = files.iter().map(|file| file.path.as_str()).collect();
        inputs.other_files.retain(|other| !counted.contains(other.path.as_str()));
    }
    Sizes {
        total: files.iter().map(|file| file.bytes).sum(),
        files,
        targets: breakdowns.targets.into_rows(),
        templates: breakdowns.templates.into_rows(),
        kinds: breakdowns.kinds.into_rows(),
        duplicates,
        link,
        inputs,
    }
}

fn account(artifact: &Artifact) -> Result<FileAccount> {
    let path = artifact.path.as_str().into();
    let measured = in_order(artifact.bundles.par_iter().map(|bundle| bundle::measure(bundle, &path)))?;
    let (mut breakdowns, mut bundles, mut kernels) = (Breakdowns::default(), Vec::new(), Vec::new());
    for Measured { size, breakdowns: own, kernels: held } in measured {
        bundles.push(size);
        breakdowns.merge(own);
        kernels.extend(held);
    }
    let in_bundles: Bytes = bundles.iter().map(|bundle| bundle.bytes).sum();
    let outside_bundles = (artifact.data.len() as u64).saturating_sub(in_bundles.stored);
    account_for_host(artifact, outside_bundles, &mut breakdowns)?;
    let bytes = in_bundles + Bytes::plain(outside_bundles);
    let file = FileSize { path: artifact.path.to_string(), bytes, outside_bundles, bundles };
    Ok(match Link::share_of(artifact)? {
        Some(share) => FileAccount { file, breakdowns, duplicates: Vec::new(), unlinked: Some((share, kernels)) },
        None => FileAccount { file, breakdowns, duplicates: duplicates::find(&kernels), unlinked: None },
    })
}

/// Names the `left` bytes that are in no bundle.
fn account_for_host(artifact: &Artifact, mut left: u64, breakdowns: &mut Breakdowns) -> Result<()> {
    let mut add = |group: &str, kind: &str, size: u64| {
        let size = size.min(left);
        left -= size;
        breakdowns.add_outside_code(group, kind, Bytes::plain(size));
    };
    for pair in artifact.bundles.windows(2) {
        if let [one, next] = pair
            && (one.host, &one.member, &one.section) == (next.host, &next.member, &next.section)
            && one.embedded.is_none()
            && next.embedded.is_none()
            && (one.host.is_none() || one.section.is_some())
        {
            add(ledger::PACKAGING, "padding", next.offset.saturating_sub(one.offset + one.size));
        }
    }
    for host in &artifact.hosts {
        for section in HostFile::parse(&host.data)?.sections {
            match anatomy::kind_of_section(section.name) {
                "debug" if !section.name.starts_with(".eh_frame") => {
                    add(ledger::HOST, "host debug", section.data.len() as u64)
                }
                "symbols" => add(ledger::HOST, "host symbols", section.data.len() as u64),
                _ => {}
            }
        }
    }
    if artifact.hosts.is_empty() && artifact.kind != Kind::IreeModule {
        add(ledger::PACKAGING, "headers", u64::MAX)
    } else {
        add(ledger::HOST, "host", u64::MAX)
    }
    Ok(())
}
