//! Zip files and wheels. Members are edited in parallel, and those that stay are not compressed again.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{Cursor, Read, Write},
};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use zip::{
    ZipArchive, ZipWriter,
    read::read_zipfile_from_stream,
    result::{ZipError, ZipResult},
    write::StreamWriter,
};

use super::{
    Change, Job, damaged,
    deflate::Deflated,
    read_head,
    wheel::{Wheel, record_line},
};
use crate::{
    Blob, Error, Progress, Result,
    format::aks2,
    io::input::{
        look,
        meter::Meter,
        package::zip::{ZipMember, members},
    },
};

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;
type Writer<'a> = ZipWriter<StreamWriter<&'a mut dyn Write>>;

/// What is written for one member.
enum Stored {
    /// Its compressed bytes.
    Same,
    Nothing,
    New(Deflated),
}

struct Outcome {
    stored: Stored,
    /// For a wheel, its line of `RECORD`.
    record: String,
}

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        other => Error::damaged("the zip file", other),
    }
}

pub(super) fn wheel_in(data: &[u8]) -> Result<Option<Wheel>> {
    let (members, _) = members(data)?;
    Ok(Wheel::among(members.iter().map(|member| member.name.as_str())))
}

/// Whether the zip file `data` is how AOTriton stores the images of one kernel.
pub fn holds_only_aks2(data: &[u8]) -> bool {
    let meter = Meter::new(data.len() as u64, 0, Progress::default());
    let is_aks2 = |member: &ZipMember<'_>| {
        let head = member.open(&meter).and_then(|mut stream| read_head(&mut stream));
        head.is_ok_and(|head| aks2::Archive::starts(&head))
    };
    members(data).is_ok_and(|(members, _)| members.iter().all(is_aks2))
}

pub(super) fn rewrite(job: &Job<'_>, wheel: Option<&Wheel>, out: &mut dyn Write) -> Result<()> {
    let (mut members, repeated) = members(job.data)?;
    if let Some(error) = repeated {
        return Err(error);
    }
    let mut archive = ZipArchive::new(Cursor::new(&**job.data)).map_err(zip_error)?;
    // One library is often most of a wheel, so it must not be the last to start.
    members.sort_by_key(|member| Reverse(member.size));
    let edit = |member: &ZipMember<'_>| {
        let outcome = edit_member(job, wheel, member, &mut archive.clone());
        (member.index, outcome.map_err(|error| damaged("the zip member", error).in_file(job.path.member(&member.name))))
    };
    let mut outcomes: BTreeMap<usize, Result<Outcome>> = members.iter().par_bridge().map(edit).collect();

    let mut writer = ZipWriter::new_stream(out);
    writer.set_raw_comment(archive.comment().into()).map_err(zip_error)?;
    let mut record = String::new();
    for index in 0..archive.len() {
        // A directory has no outcome.
        let outcome = outcomes.remove(&index).unwrap_or(Ok(Outcome { stored: Stored::Same, record: String::new() }))?;
        record += &outcome.record;
        match outcome.stored {
            Stored::Same => copy_member(&mut archive, index, wheel, &mut writer),
            Stored::New(new) => add_member(&mut archive, index, &new, &mut writer),
            Stored::Nothing => Ok(()),
        }
        .map_err(zip_error)?;
    }
    if let Some(wheel) = wheel {
        let like = |file| members.iter().find(|member| member.name == wheel.info(file));
        let model = like("RECORD").or(like("WHEEL")).map_or(0, |member| member.index);
        let name = wheel.member_name(&wheel.info("RECORD"));
        record += &record_line(&name, None);
        add_member(&mut archive, model, &Deflated::new(&name, &record.into_bytes().into())?, &mut writer)
            .map_err(zip_error)?;
    }
    writer.finish().map_err(zip_error)?;
    Ok(())
}

fn copy_member(
    archive: &mut Archive<'_>,
    index: usize,
    wheel: Option<&Wheel>,
    writer: &mut Writer<'_>,
) -> ZipResult<()> {
    let file = archive.by_index_raw(index)?;
    let name = String::from_utf8_lossy(file.name_raw()).into_owned();
    match wheel.map(|wheel| wheel.member_name(&name)) {
        Some(new_name) if new_name != name => writer.raw_copy_file_rename(file, new_name),
        _ => writer.raw_copy_file(file),
    }
}

/// Writes `new` with the date and mode of the member at `model`.
fn add_member(archive: &mut Archive<'_>, model: usize, new: &Deflated, writer: &mut Writer<'_>) -> ZipResult<()> {
    let (model, mut reader) = (archive.by_index_raw(model)?, new.reader());
    let file = read_zipfile_from_stream(&mut reader)?.ok_or(ZipError::FileNotFound)?;
    writer.raw_copy_file_touch(file, model.last_modified().unwrap_or_default(), model.unix_mode())
}

fn edit_member(
    job: &Job<'_>,
    wheel: Option<&Wheel>,
    member: &ZipMember<'_>,
    archive: &mut Archive<'_>,
) -> Result<Outcome> {
    let path = job.path.member(&member.name);
    let is_info = |file| wheel.is_some_and(|wheel| member.name == wheel.info(file));
    let dropped = Outcome { stored: Stored::Nothing, record: String::new() };
    // `RECORD` is written last, and its signatures no longer hold.
    if ["RECORD", "RECORD.jws", "RECORD.p7s"].into_iter().any(is_info)
        || job.editor.drops_by_name(&path, Some(member.size))
    {
        return Ok(dropped);
    }
    // As it is stored, which is how pip looks it up.
    let stored_name =
        String::from_utf8_lossy(archive.by_index_raw(member.index).map_err(zip_error)?.name_raw()).into_owned();
    let name = wheel.map_or_else(|| stored_name.clone(), |wheel| wheel.member_name(&stored_name));
    let mut stream = member.open(&job.meter)?;
    let head = read_head(&mut stream)?;
    let data = match job.read_if_code(&path, &head, member.size, &mut stream)? {
        Some(data) => data,
        // Every hash is computed, so that the copy is right even where the input's `RECORD` was not.
        None if wheel.is_some() => {
            Blob::read_exactly(&mut head.as_slice().chain(&mut stream), member.size, job.data.budget())?
        }
        None => return Ok(Outcome { stored: Stored::Same, record: String::new() }),
    };
    member.check_crc(stream.crc())?;
    let change = match wheel {
        Some(wheel) if is_info("METADATA") && wheel.local_version.is_some() => {
            Change::Replace(wheel.metadata(&data)?.into())
        }
        _ if look::is_worth_reading(&path, &head) => job.editor.edit(&path, &data)?,
        _ => Change::Keep,
    };
    let record = |data: &[u8]| match wheel {
        Some(_) => record_line(&name, Some((&Sha256::digest(data), data.len() as u64))),
        None => String::new(),
    };
    match change {
        Change::Keep => Ok(Outcome { stored: Stored::Same, record: record(&data) }),
        Change::Drop => Ok(dropped),
        Change::Replace(new) => {
            drop(data);
            let (deflated, record) = rayon::join(|| Deflated::new(&name, &new), || record(&new));
            Ok(Outcome { stored: Stored::New(deflated?), record })
        }
    }
}
