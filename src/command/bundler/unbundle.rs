//! `-unbundle` of one file.

use std::{io::Write, path::Path};

use super::{
    Notice, Notify, Request,
    source::{self, Source},
    targets,
};
use crate::{
    Error, Result,
    format::{
        bundle::compressed::{self, Compressed},
        host::entry_sections,
    },
    io::output::Output,
    model::artifact::{Bundle, Container, Entry, copy_entries},
    target::EntryId,
};

type Choice<'a> = Option<(&'a Bundle, &'a Entry)>;

impl Request {
    pub(super) fn unbundle_file(&self, input: &Path, ids: &[EntryId], notify: Notify<'_>) -> Result<()> {
        let source = Source::open(input, self, notify)?;
        let choices: Vec<Choice<'_>> = ids.iter().map(|id| self.choose(&source, id, notify)).collect();
        if !self.allow_missing_bundles {
            refuse_missing(ids.iter().zip(&choices).filter(|(_, choice)| choice.is_none()).map(|(id, _)| id))?;
        }
        let size = |choice: &Choice<'_>| choice.map_or(0, |(_, entry)| entry.size);
        let outputs = self.outputs.iter().zip(&choices).map(|(path, choice)| Output::create(path, size(choice)));
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        if choices.iter().all(Option::is_none) {
            for (_, output) in ids.iter().zip(&mut outputs).filter(|(id, _)| id.is_host()) {
                self.copy(&source, output).map_err(|error| source::blame(error, input))?;
            }
        }
        for bundle in &source.bundles {
            self.write_entries(bundle, &choices, &mut outputs).map_err(|error| source::blame(error, input))?;
        }
        outputs.into_iter().try_for_each(Output::commit)
    }

    /// The entry that serves `id` best. Of equal ones it is the first, but the last in a binary bundle, as in LLVM.
    fn choose<'a>(&self, source: &'a Source, id: &EntryId, notify: Notify<'_>) -> Choice<'a> {
        let best_in = |bundle: &'a Bundle| {
            let fitting = bundle.entries.iter().filter_map(|entry| {
                targets::fit(&entry.id, id, self.hip_openmp_compatible).map(|fit| (fit, bundle, entry))
            });
            match bundle.container {
                Container::Bundle => fitting.max_by_key(|(fit, ..)| *fit),
                _ => fitting.rev().max_by_key(|(fit, ..)| *fit),
            }
        };
        let candidates: Vec<_> = source.bundles.iter().filter_map(best_in).collect();
        let (_, bundle, entry) = *candidates.iter().rev().max_by_key(|(fit, ..)| *fit)?;
        if candidates.iter().filter(|(.., entry)| entry.size > 0).count() > 1 {
            let (count, index) = (candidates.len(), bundle.index);
            let warning =
                format!("{count} bundles hold {id}; only bundle {index} is used ('gfxbin unbundle' takes all)");
            notify(Notice::Warning(warning));
        }
        Some((bundle, entry))
    }

    /// A file in which nothing matched is taken for the host's own.
    fn copy(&self, source: &Source, output: &mut Output) -> Result<()> {
        let is_compressed = source.data.starts_with(compressed::MAGIC);
        let whole = if is_compressed {
            Compressed::parse(&source.data)?.inflate(self.hash_check, source.data.budget())?
        } else {
            source.data.clone()
        };
        Ok(output.write_all(&whole)?)
    }

    fn write_entries(&self, bundle: &Bundle, choices: &[Choice<'_>], outputs: &mut [Output]) -> Result<()> {
        let mut routes = Vec::new();
        for (choice, output) in choices.iter().zip(outputs) {
            let Some((_, entry)) = choice.filter(|(chosen, _)| chosen.index == bundle.index) else { continue };
            match source::host_object(bundle, entry) {
                Some(object) => entry_sections::remove(object)?.write_to(output)?,
                None => routes.push((entry, output)),
            }
        }
        if routes.is_empty() { Ok(()) } else { copy_entries(bundle, routes, self.hash_check) }
    }
}

fn refuse_missing<'a>(missing: impl Iterator<Item = &'a EntryId>) -> Result<()> {
    let mut missing: Vec<&str> = missing.map(EntryId::as_str).collect();
    missing.sort_unstable();
    let list = match missing.as_slice() {
        [] => return Ok(()),
        [only] => (*only).to_owned(),
        [first, second] => format!("{first} and {second}"),
        [others @ .., last] => format!("{}, and {last}", others.join(", ")),
    };
    Err(Error::refused(format!("Can't find bundles for {list}")))
}
