//! Container images, as `docker save` and OCI tools write them. Layers are read side by side, each once; what a later
//! one replaces or deletes is then dropped.

mod manifest;
mod overlay;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    io::Read,
};

pub(crate) use manifest::Image;
use rayon::prelude::*;

use super::{
    MEMBER_COST, damaged,
    members::{Content, Member, Members, links_among},
    tar::Ending,
};
use crate::{
    Blob, Error, Result,
    base::{bytes, limits},
    io::input::{
        found::Found,
        links,
        look::{Codec, HEAD_SIZE, Head, Package},
        names,
        reader::{Origin, Reader},
    },
};

impl Reader<'_> {
    /// Reads the members of a package, and any image that some of them make up.
    pub(super) fn gather(&self, origin: &Origin, mut members: Members) -> Found {
        let mut found = Found::default();
        for (directory, image) in take_images(&mut members.list) {
            let origin =
                if directory.is_empty() { origin.clone() } else { origin.member(directory.trim_end_matches('/')) };
            found = found.merge(match image {
                Ok(image) => self.read_image(&origin, image),
                Err(error) => origin.failed(error, false),
            });
        }
        found.merge(self.read_members(origin, members, false))
    }

    pub(in crate::io::input) fn read_image(&self, origin: &Origin, image: Image) -> Found {
        let mut distinct: Vec<&(String, Blob)> = image.layers.iter().collect();
        distinct.sort_by_key(|(name, data)| (Reverse(data.len()), name));
        distinct.dedup_by_key(|(name, _)| name);
        let position = |(name, _): &(String, Blob)| distinct.iter().position(|(other, _)| other == name);
        let order: Vec<usize> = image.layers.iter().filter_map(position).collect();

        // One layer is often most of an image, so the largest start first.
        let read = |(number, (_, data)): (usize, &&(String, Blob))| {
            let failed = |error| Members { list: Vec::new(), error: Some(error) };
            (number, self.read_layer(origin, data).unwrap_or_else(failed))
        };
        let mut read: Vec<(usize, Members)> = distinct.iter().enumerate().par_bridge().map(read).collect();
        read.sort_by_key(|(number, _)| *number);
        let (mut layers, mut found) = (Vec::new(), Found::default());
        for ((_, layer), (name, _)) in read.into_iter().zip(distinct) {
            layers.push(layer.list);
            if let Some(error) = layer.error {
                found.inputs.errors.push(error.in_member(Some(name)).in_file(&origin.path));
            }
        }
        // A layer that is listed again costs no bytes, and as much work.
        let applied = order.iter().filter_map(|number| layers.get(*number)).map(Vec::len).sum::<usize>();
        let repeated = applied - layers.iter().map(Vec::len).sum::<usize>();
        if repeated > 0
            && let Err(error) = self.meter.charge(MEMBER_COST * repeated as u64)
        {
            return origin.failed(error, false);
        }
        found.inputs.not_read.extend(image.choice.map(|choice| names::unsupported(&origin.path, choice)));
        let members = Members { list: overlay::flatten(layers, &order), error: None };
        self.read_members(origin, members, true).merge(found)
    }

    fn read_layer(&self, origin: &Origin, data: &Blob) -> Result<Members> {
        limits::PACKAGE_DEPTH.check(origin.depth + 1)?;
        let head = bytes::head(data, HEAD_SIZE as u64);
        let Some(codec) = Codec::of(head).filter(|_| Package::of(head) != Some(Package::Tar)) else {
            check_is_tar(head)?;
            return Ok(self.tar_in_place(origin, data, Ending::Layer));
        };
        let mut stream = self.meter.inflate(codec, data)?;
        let head = Head::read(&mut stream).map_err(|error| damaged("the layer", error.into()))?;
        check_is_tar(&head)?;
        // umoci ends a layer with the last byte of its last member. The stream's own end shows that it is whole.
        let padding = &[0; 1024][..];
        Ok(self.tar_stream(origin, &mut (&*head).chain(stream).chain(padding), Ending::Layer))
    }
}

fn check_is_tar(head: &[u8]) -> Result<()> {
    if Package::of(head) != Some(Package::Tar) && head.iter().any(|byte| *byte != 0) {
        return Err(Error::invalid("the start of the layer", bytes::head(head, 24).escape_ascii(), "a tar header"));
    }
    Ok(())
}

/// Finds the images among `members`, each with its directory, and takes their layers out of the list.
fn take_images(members: &mut Vec<Member>) -> Vec<(String, Result<Image>)> {
    let mut directories = BTreeSet::new();
    for member in members.iter() {
        let (directory, name) = member.name.split_at(member.name.rfind('/').map_or(0, |slash| slash + 1));
        if Image::is_marker(name) {
            directories.insert(directory.to_owned());
        }
    }
    if directories.is_empty() {
        return Vec::new();
    }
    let links = links_among(members);
    let real = |path: &str| links::follow(path, |path| links.get(path).map(String::as_str));
    let mut held = HashMap::new();
    for member in members.iter() {
        if let Content::Held(data) = &member.content {
            held.insert(member.name.as_str(), data);
        }
    }
    let (mut images, mut parts) = (Vec::new(), BTreeSet::new());
    for directory in directories {
        let open =
            |name: &str| Ok(held.get(real(&format!("{directory}{name}")).as_str()).map(|data| Blob::clone(data)));
        let Some(image) = Image::find(&open).transpose() else { continue };
        if let Ok(image) = &image {
            parts.extend(image.all_layers.iter().map(|name| real(&format!("{directory}{name}"))));
        }
        parts.insert(format!("{directory}blobs"));
        images.push((directory, image));
    }
    members.retain(|Member { name, .. }| {
        !parts.contains(name) && name.rsplitn(3, '/').nth(2).is_none_or(|it| !parts.contains(it))
    });
    images
}
