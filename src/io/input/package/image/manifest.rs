//! Which layers make up an image, from an OCI index or from the manifest of `docker save`.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Blob, Error, Result,
    base::{limits, words},
    io::input::links,
};

const WHAT: &str = "the image's manifest";
/// ROCm is released for this platform alone.
const PREFERRED_PLATFORM: &str = "linux/amd64";

/// Opens the file with this path in the archive or directory; `None` if there is none.
pub(crate) type Open<'a> = &'a dyn Fn(&str) -> Result<Option<Blob>>;

/// One container image.
pub(crate) struct Image {
    /// The name and the bytes of each layer, oldest first.
    pub(super) layers: Vec<(String, Blob)>,
    /// If there are several images, which this is and which the others are.
    pub(super) choice: Option<String>,
    /// The names of the layers of all of them.
    pub(crate) all_layers: HashSet<String>,
}

#[derive(Default)]
struct Candidate {
    tag: Option<String>,
    platform: Option<String>,
    layers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

/// An index, which has manifests, or a manifest, which has the rest.
#[derive(Deserialize)]
struct OciDocument {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
    annotations: Option<HashMap<String, String>>,
}

/// An image's configuration has these keys too.
#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Image {
    /// Whether a file of this name may mark its directory as an image.
    pub(crate) fn is_marker(name: &str) -> bool {
        matches!(name, "oci-layout" | "manifest.json")
    }

    /// The image among the files that `open` reaches; `None` if they are not one.
    pub(crate) fn find(open: Open<'_>) -> Result<Option<Self>> {
        let is_oci = open("oci-layout")?.is_some();
        let mut candidates = if is_oci { oci_images(open)? } else { Vec::new() };
        if candidates.is_empty() {
            candidates = docker_images(open)?;
        }
        let all_layers = candidates.iter().flat_map(|image| image.layers.iter().cloned()).collect();
        if candidates.is_empty() {
            return if is_oci {
                Err(Error::damaged(WHAT, "its index leads to no image that is here"))
            } else {
                Ok(None)
            };
        }
        let is_preferred =
            |image: &Candidate| image.platform.as_ref().is_some_and(|it| it.starts_with(PREFERRED_PLATFORM));
        let chosen = candidates.remove(candidates.iter().position(is_preferred).unwrap_or(0));
        // One image under several tags is still one.
        candidates.retain(|other| other.layers != chosen.layers || other.platform != chosen.platform);
        let choice = (!candidates.is_empty()).then(|| {
            let others = words::join_some(candidates.iter().map(Candidate::label), 8);
            format!("it holds several images: {} was read, and not {others}", chosen.label())
        });
        limits::LAYERS.check(chosen.layers.len() as u64)?;
        let mut layers = Vec::new();
        for name in chosen.layers {
            let data =
                open(&name)?.ok_or_else(|| Error::damaged("the image", format!("its layer {name} is missing")))?;
            layers.push((name, data));
        }
        Ok(Some(Self { layers, choice, all_layers }))
    }

    /// The bytes of its layers, as they are stored.
    pub(crate) fn size(&self) -> u64 {
        let distinct: HashMap<&String, usize> = self.layers.iter().map(|(name, data)| (name, data.len())).collect();
        distinct.values().sum::<usize>() as u64
    }
}

impl Candidate {
    fn label(&self) -> String {
        match (&self.tag, &self.platform) {
            (Some(tag), Some(platform)) => format!("{tag} for {platform}"),
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (None, None) => "one with no name".to_owned(),
        }
    }
}

impl Platform {
    fn name(&self) -> String {
        let variant = self.variant.as_ref().map(|variant| format!("/{variant}")).unwrap_or_default();
        format!("{}/{}{variant}", self.os, self.architecture)
    }
}

impl Descriptor {
    fn path(&self) -> String {
        inside(&format!("blobs/{}", self.digest.replace(':', "/")))
    }

    fn annotation(&self, key: &str) -> Option<&String> {
        self.annotations.as_ref()?.get(key)
    }
}

/// A path from a manifest never leads out of the image.
fn inside(path: &str) -> String {
    links::follow(&path.replace('\\', "/"), |_| None)
}

fn parse<T: DeserializeOwned>(name: &str, data: &[u8]) -> Result<T> {
    limits::MANIFEST_SIZE.check(data.len() as u64)?;
    serde_json::from_slice(data).map_err(|error| Error::damaged(WHAT, format!("{name}: {error}")))
}

/// The platform is only a label and a preference, so a configuration that does not give it is no fault.
fn platform_in(config: &str, open: Open<'_>) -> Result<Option<String>> {
    Ok(open(config)?.and_then(|data| parse::<Platform>(config, &data).ok()).map(|platform| platform.name()))
}

fn docker_images(open: Open<'_>) -> Result<Vec<Candidate>> {
    // Many other things have a `manifest.json`.
    let is_dockers = |data: &Blob| {
        let has = |key: &str| memchr::memmem::find(data, key.as_bytes()).is_some();
        data.trim_ascii_start().starts_with(b"[") && has("\"Config\"") && has("\"Layers\"")
    };
    let Some(data) = open("manifest.json")?.filter(is_dockers) else { return Ok(Vec::new()) };
    let manifests: Vec<DockerManifest> = parse("manifest.json", &data)?;
    limits::IMAGES.check(manifests.len() as u64)?;
    let mut images = Vec::new();
    for manifest in manifests {
        images.push(Candidate {
            tag: manifest.repo_tags.unwrap_or_default().into_iter().next(),
            platform: platform_in(&inside(&manifest.config), open)?,
            layers: manifest.layers.unwrap_or_default().iter().map(|name| inside(name)).collect(),
        });
    }
    Ok(images)
}

fn oci_images(open: Open<'_>) -> Result<Vec<Candidate>> {
    let (mut images, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec![("index.json".to_owned(), Candidate::default())];
    while let Some((name, mut image)) = pending.pop() {
        // An index lists every platform, even if only one was saved.
        let Some(data) = open(&name)?.filter(|_| seen.insert(name.clone())) else { continue };
        limits::IMAGES.check(seen.len() as u64)?;
        let document: OciDocument = parse(&name, &data)?;
        for descriptor in document.manifests.unwrap_or_default().iter().rev() {
            let platform = descriptor.platform.as_ref().map(Platform::name);
            // Attestations pose as images for this platform.
            if platform.as_deref() != Some("unknown/unknown") {
                let tag = descriptor.annotation("org.opencontainers.image.ref.name").or(image.tag.as_ref()).cloned();
                pending.push((descriptor.path(), Candidate { tag, platform, layers: Vec::new() }));
            }
        }
        if let Some(config) = document.config {
            if image.platform.is_none() {
                image.platform = platform_in(&config.path(), open)?;
            }
            image.layers = document.layers.unwrap_or_default().iter().map(Descriptor::path).collect();
            images.push(image);
        }
    }
    Ok(images)
}
