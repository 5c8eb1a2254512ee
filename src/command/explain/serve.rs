//! What one GPU gets from one bundle, given the other GPUs of its machine and what it really is.

use super::Survey;
use crate::model::{
    artifact::Content,
    hardware::{Device, Machine},
    runtime::{Delivery, EntryTable, Form, Neighbours, Obstacle, Pick, Release, Version},
};

/// Everything that the answer depends on.
pub(super) struct Case<'a> {
    pub(super) surveys: &'a [Survey],
    pub(super) machine: &'a Machine,
    pub(super) rocm: Option<Version>,
    pub(super) release: &'static Release,
}

/// Why a GPU cannot use a bundle.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Block {
    /// No archive has the bundle.
    NoArchive,
    /// Something between this GPU and the bundle.
    Own(Obstacle),
    /// The entry that is picked holds no device code.
    NotCode,
    /// The entry that is picked needs this symbol, which nothing defines.
    Undefined(String),
    /// The GPU with this index has no code, and the runtime gives up there.
    Neighbour(usize),
    /// The GPU with this index chooses the one object that all GPUs are given.
    SharedObject(usize),
    /// An override gets it code of another instruction set.
    Foreign,
}

impl Case<'_> {
    /// For each bundle of `survey`, what the device at `position` among `devices` gets.
    pub(super) fn served<'s>(
        &self,
        survey: &'s Survey,
        devices: &[Device],
        position: usize,
    ) -> impl Iterator<Item = Result<Pick<'s>, Block>> {
        let serve = move |table| Some(self.serve(table, survey, devices, position, devices.get(position)?));
        survey.library.tables.iter().filter_map(serve)
    }

    /// Whether each bundle of all inputs serves the device at `position`.
    pub(super) fn coverage(&self, devices: &[Device], position: usize) -> Vec<bool> {
        self.surveys.iter().flat_map(|survey| self.served(survey, devices, position)).map(|it| it.is_ok()).collect()
    }

    fn serve<'s>(
        &self,
        table: &'s EntryTable,
        survey: &Survey,
        devices: &[Device],
        position: usize,
        device: &Device,
    ) -> Result<Pick<'s>, Block> {
        let form = survey.library.form;
        if table.delivery == Delivery::Kpack && table.entries.is_empty() {
            return Err(Block::NoArchive);
        }
        let pick = table.choose(&device.gpu, self.release).map_err(Block::Own)?;
        if form == Form::File && matches!(pick.entry.content, Content::Empty | Content::OtherElf | Content::Other) {
            return Err(Block::NotCode);
        }
        if device.gpu != device.hardware && !device.hardware.may_run_code_of(&device.gpu) {
            return Err(Block::Foreign);
        }
        // Loose files are loaded for one GPU at a time.
        if form != Form::File {
            return Ok(pick);
        }
        if let Some(symbol) = survey.shortfalls.undefined.get(&(table.index, pick.position)) {
            return Err(Block::Undefined(symbol.clone()));
        }
        let deciding = match (table.delivery, self.release.neighbours) {
            (Delivery::Other, _)
            | (_, Neighbours::Unaffected)
            | (Delivery::Compressed(_), Neighbours::LaterFailIfPlain) => 0,
            (Delivery::Kpack, _) => {
                let first = devices.iter().find_map(|it| Some((it, table.choose(&it.gpu, self.release).ok()?)));
                let fits = |theirs: &Pick<'_>| theirs.entry.target.as_ref().and_then(|it| device.gpu.fit(it)).is_some();
                return first
                    .filter(|(_, theirs)| !fits(theirs))
                    .map_or(Ok(pick), |(it, _)| Err(Block::SharedObject(it.index)));
            }
            (_, Neighbours::AllFail) => devices.len(),
            _ => position,
        };
        let finds_nothing = |other: &&Device| {
            table.choose(&other.gpu, self.release).is_err_and(|it| !matches!(it, Obstacle::Mislabelled(_)))
        };
        devices.iter().take(deciding).find(finds_nothing).map_or(Ok(pick), |other| Err(Block::Neighbour(other.index)))
    }
}
