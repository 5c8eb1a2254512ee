//! `-unbundle -type=a`: for each target, an archive of every entry that serves it.

use std::path::Path;

use super::{
    Format, Notify, Request, require,
    source::{self, Source},
    targets,
};
use crate::{
    Blob, Error, Result,
    format::host::{self, Member, entry_sections},
    io::output::Output,
    model::artifact::Entry,
    target::EntryId,
};

/// The name and bytes of each member of one output.
type Members = Vec<(String, Blob)>;

impl Request {
    pub(super) fn unbundle_archive(&self, input: &Path, ids: &[EntryId], notify: Notify<'_>) -> Result<()> {
        let archive = Blob::open(input)?;
        require(host::is_archive(&archive), "file too small to be an archive")?;
        let mut collected = vec![Members::new(); ids.len()];
        for Member { name, data } in host::archive_members(&archive).map_err(|error| error.in_file(input.display()))? {
            let data = match data {
                Some(data) => archive.share(data),
                None => Blob::open(&input.with_file_name(&name))?.detached(),
            };
            let blame = |error: Error| source::blame(error.in_member(Some(&name)), input);
            let source = Source::read(data, Format::Archive, self, notify).map_err(blame)?;
            let stored = source.entries().map(|(_, entry)| (&entry.id, &entry.id));
            if self.check_input_archive
                && let Some([first, second]) = targets::conflict(stored)
            {
                let place = format!("{name} of {}", input.display());
                return Err(Error::refused(format!("conflicting TargetIDs [{first}, {second}] found in {place}")));
            }
            self.collect(&source, Path::new(&name), ids, &mut collected).map_err(blame)?;
        }
        let mut outputs = Vec::new();
        for ((id, path), members) in ids.iter().zip(&self.outputs).zip(&collected) {
            let missing = "no compatible code object found for the target";
            let missing = format!("{missing} '{id}' in heterogeneous archive library: {}", input.display());
            require(self.allow_missing_bundles || !members.is_empty(), &missing)?;
            let members: Vec<_> = members.iter().map(|(name, data)| (name.as_str(), &**data)).collect();
            let written = host::write_archive(&members).map_err(|error| error.in_file(input.display()))?;
            let mut output = Output::create(path, written.size())?;
            written.write_to(&mut output)?;
            outputs.push(output);
        }
        outputs.into_iter().try_for_each(Output::commit)
    }

    fn collect(&self, source: &Source, member: &Path, ids: &[EntryId], collected: &mut [Members]) -> Result<()> {
        let serves = |entry: &Entry, id| targets::fit(&entry.id, id, self.hip_openmp_compatible).is_some();
        let is_wanted = |entry: &&Entry| ids.iter().any(|id| serves(entry, id));
        for bundle in source.bundles.iter().filter(|bundle| bundle.entries.iter().any(|entry| is_wanted(&entry))) {
            let contents = bundle.open(self.hash_check)?;
            for entry in bundle.entries.iter().filter(is_wanted) {
                let payload = match source::host_object(bundle, entry) {
                    Some(object) => entry_sections::remove(object)?.to_vec().into(),
                    None => contents.payload(entry)?,
                };
                for (_, members) in ids.iter().zip(&mut *collected).filter(|(id, _)| serves(entry, id)) {
                    members.push((member_name(member, &entry.id), payload.clone()));
                }
            }
        }
        Ok(())
    }
}

/// LLVM's odd name: `fat.o` gives `fat-hip-amdgcn-amd-amdhsa--gfx906fat.bc`.
fn member_name(member: &Path, id: &EntryId) -> String {
    let stem = member.file_stem().unwrap_or_default().to_string_lossy();
    let suffix = match id.target_text() {
        target if target.contains("gfx") => ".bc".to_owned(),
        target if target.contains("sm_") => ".cubin".to_owned(),
        _ => member.extension().map(|suffix| format!(".{}", suffix.display())).unwrap_or_default(),
    };
    // A slash or a line end from a file would end the name, or lead out of the directory on extraction.
    format!("{stem}-{id}{stem}{suffix}").replace([':', '/', '\\', '\n'], "_")
}
