//! `-targets`: which lists are allowed, and which stored entry serves a request.

use std::collections::{BTreeMap, HashSet};

use super::{Request, require};
use crate::{
    Error, Result,
    target::{EntryId, OffloadKind},
};

const FORMAT: &str = "Targets need to follow the format '<offload kind>-<target triple>', where '<target triple>' follows the \
    format '<kind>-<arch>-<vendor>-<os>-<env>[-<target id>[:target features]]'.";

fn is_hip(id: &EntryId) -> bool {
    matches!(id.offload_kind(), OffloadKind::Hip | OffloadKind::HipV4)
}

/// Checks the targets of `request`, and gives each the spelling that is stored.
pub(super) fn parse(request: &Request) -> Result<Vec<EntryId>> {
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    for text in &request.targets {
        let id = parse_one(text)?;
        require(seen.insert(id.clone()), "Duplicate targets are not allowed")?;
        ids.push(id);
    }
    if let Some([first, second]) = conflict(ids.iter().zip(&request.targets)) {
        return Err(Error::refused(format!("Cannot bundle inputs with conflicting targets: '{first}' and '{second}'")));
    }
    let hosts = ids.iter().filter(|id| id.is_host()).count();
    let needs_no_host = request.unbundle || ids.iter().all(is_hip);
    require(
        hosts == 1 || (hosts == 0 && needs_no_host),
        &format!("expecting exactly one host target but got {hosts}"),
    )?;
    Ok(ids)
}

fn parse_one(text: &str) -> Result<EntryId> {
    // Clang 14 to 19 pass triples of three fields.
    require(text.split('-').count() >= 4, FORMAT)?;
    let id = EntryId::new(text);
    let mut faults = String::new();
    if !is_hip(&id) && !matches!(id.offload_kind(), OffloadKind::Host | OffloadKind::OpenMp) {
        faults += &format!(", unknown offloading kind '{}'", id.offload_kind());
    }
    if !id.has_known_architecture() {
        let fields: Vec<&str> = text.split('-').skip(1).take(4).collect();
        faults += &format!(", unknown target triple '{}'", fields.join("-"));
    }
    require(faults.is_empty(), &format!("invalid target '{text}'{faults}"))?;
    Ok(id.canonical())
}

/// The names of two IDs for one processor, of which the later in byte order sets a feature that the first leaves open.
pub(super) fn conflict<'a, Name: Copy>(ids: impl Iterator<Item = (&'a EntryId, Name)>) -> Option<[Name; 2]> {
    let features = |id: &'a str| id.split(':').skip(1).map(|setting| setting.trim_end_matches(['+', '-']));
    let mut first_of_processor = BTreeMap::new();
    let in_order: BTreeMap<&str, Name> = ids.map(|(id, name)| (id.as_str(), name)).collect();
    for (id, name) in in_order {
        let (first, first_name) = *first_of_processor.entry(id.split(':').next()).or_insert((id, name));
        if features(id).any(|feature| features(first).all(|known| known != feature)) {
            return Some([first_name, name]);
        }
    }
    None
}

/// How well `stored` serves `wanted`, if it does. The greater is the better: more features in common, then the same kind.
pub(super) fn fit(stored: &EntryId, wanted: &EntryId, hip_openmp_compatible: bool) -> Option<(usize, bool)> {
    let is_hip_like = |id: &EntryId| is_hip(id) || (hip_openmp_compatible && id.offload_kind() == OffloadKind::OpenMp);
    let same_kind = stored.offload_kind() == wanted.offload_kind();
    if !(same_kind || (is_hip_like(stored) && is_hip_like(wanted))) || !stored.has_triple_of(wanted) {
        return None;
    }
    let (stored, wanted) = match (stored.target(), wanted.target()) {
        (Some(stored), Some(wanted)) => (stored, wanted),
        _ => return (stored.target_text() == wanted.target_text()).then_some((0, same_kind)),
    };
    // A feature that the processor lacks matches only where the whole ID is the same.
    let known = wanted.processor().filter(|processor| processor.generation.is_some());
    let is_valid = wanted.features().all(|(feature, _)| known.is_none_or(|known| known.has_feature(feature)));
    let fits = is_valid && stored.name() == wanted.name() && stored.features_hold_in(&wanted);
    (fits || (same_kind && stored == wanted)).then(|| (stored.features().count(), same_kind))
}
