//! Is every file there that a Tensile index names?

use std::collections::HashSet;

use super::{Fault, Rule};
use crate::{
    Location, Result,
    format::tensile::{self, Name, Role},
    model::runtime::TensileFile,
};

/// The faults of each index among the `files` of one directory.
pub(super) fn check<'a>(
    files: &'a [(&TensileFile, Name<'_>)],
) -> impl Iterator<Item = (&'a Location, Result<Vec<Fault>>)> {
    let present: HashSet<_> = files.iter().map(|(_, name)| (name.stem, name.role == Role::Code)).collect();
    files.iter().filter_map(move |(file, name)| {
        let lacking = |stem: &String| {
            let has = |is_code| present.contains(&(stem.as_str(), is_code));
            // The kernels of a fallback shard are in files that are named otherwise.
            let has_code = has(true) || stem.contains("_fallback");
            let absent = [(".dat", has(false)), (".co", has_code)].into_iter().filter(|(_, is_there)| !is_there);
            let fault = Fault::new(Rule::TensileFileMissing, "the Tensile index names files that are absent");
            let fault = Fault { target: name.target.clone(), ..fault };
            absent.map(|(suffix, _)| fault.clone().with_detail(format!("{stem}{suffix}"))).collect::<Vec<_>>()
        };
        let shards = tensile::shards(&file.path, file.index.as_ref()?);
        Some((&file.path, shards.map(|shards| shards.iter().flat_map(lacking).collect())))
    })
}
