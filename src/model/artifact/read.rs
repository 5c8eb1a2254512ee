//! Finding the bundles of an artifact: alone in the file, in host sections, or in archive members.

use object::FileKind;

use super::{
    Artifact, Bundle, Content, Host, Kind, alternatives,
    walk::{embeddable_parser_for, parser_for, walk},
};
use crate::{
    Blob, Error, Result,
    base::{bytes, limits},
    format::{
        host::{self, HostFile, Section},
        kpack,
    },
};

/// Where clang aligns bundles, and so where to look when a file has no section table.
const PAGE: usize = 4096;

/// Where in the artifact some bytes lie.
#[derive(Clone, Copy, Default)]
struct Site<'a> {
    member: Option<&'a str>,
    host: Option<usize>,
    section: Option<&'a str>,
    offset: u64,
}

impl Artifact {
    /// Whether a file that starts with these 512 bytes can be of a known [`Kind`].
    pub(crate) fn may_start_with(head: &[u8]) -> bool {
        let is_coff = matches!(FileKind::parse(head), Ok(FileKind::Coff | FileKind::CoffBig));
        let is_host = is_coff || head.starts_with(&object::elf::ELFMAG) || head.starts_with(b"MZ");
        is_host || host::is_archive(head) || kpack::is_archive(head) || parser_for(head).is_some()
    }

    pub(super) fn read(&mut self) -> Result<()> {
        let data = self.data.clone();
        self.kind = match &*data {
            start if host::is_archive(start) => self.read_archive(&data)?,
            start if kpack::is_archive(start) => self.read_kpack().map(|()| Kind::Bare(super::Container::Kpack))?,
            _ => self.read_file(&data, Site::default())?,
        };
        self.check_inflated_size()
    }

    pub(crate) fn check_inflated_size(&self) -> Result<()> {
        limits::inflated_bundles(self.data.len() as u64)
            .check(self.inflated_size())
            .map(drop)
            .map_err(|error| error.at(0))
    }

    fn read_archive(&mut self, data: &Blob) -> Result<Kind> {
        for member in host::archive_members(data)? {
            let (bytes, offset) = match member.data {
                Some(bytes) => (data.share(bytes), bytes::offset_in(data, bytes)),
                None => {
                    let thin = "this thin archive only names its members; give the object files themselves";
                    return Err(Error::refused(thin).in_member(Some(&member.name)));
                }
            };
            let site = Site { member: Some(&member.name), offset, ..Site::default() };
            self.read_file(&bytes, site).map_err(|error| error.in_member(site.member))?;
        }
        Ok(Kind::StaticArchive)
    }

    fn read_file(&mut self, data: &Blob, site: Site<'_>) -> Result<Kind> {
        if parser_for(data).is_some() {
            let first = self.bundles.len();
            self.read_run(data, site)?;
            let kind = self.bundles.get(first).map_or(Kind::Unknown, |bundle| Kind::Bare(bundle.container));
            // The host's own bitcode and graphics shaders are no device code.
            if self
                .bundles
                .iter()
                .skip(first)
                .all(|bundle| bundle.container.is_bare_code() && bundle.device_entries().next().is_none())
            {
                self.bundles.truncate(first);
            }
            Ok(kind)
        } else if HostFile::is_host_file(data) {
            self.read_host(data, site)
        } else {
            Ok(Kind::Unknown)
        }
    }

    fn read_host(&mut self, data: &Blob, site: Site<'_>) -> Result<Kind> {
        let HostFile { description, mut sections } = HostFile::parse(data).map_err(|error| error.at(site.offset))?;
        let site = Site { host: Some(self.hosts.len()), ..site };
        let kpack_marker = sections.iter().find(|it| it.is_kpack_marker()).map(|it| data.share(it.data));
        // The splitter leaves scraps of the bundles behind.
        sections.retain(|section| kpack_marker.is_none() || !section.is_hip_fatbin());
        self.hosts.push(Host {
            kpack_marker,
            member: site.member.map(str::to_owned),
            offset: site.offset,
            data: data.clone(),
            description,
            has_wrappers: sections.iter().any(Section::is_hip_wrappers),
            has_cuda: sections.iter().any(Section::is_cuda_fatbin),
        });
        if sections.is_empty() {
            self.read_pages(data, site);
        }
        for bundle in alternatives::from_sections(data, &sections).map_err(|error| error.at(site.offset))? {
            self.add(bundle, site);
        }
        sections.retain(|section| !section.name.starts_with(host::ENTRY_SECTION_PREFIX));
        sections.sort_by_key(|section| section.offset);
        let mut read_up_to = 0;
        for section in sections {
            let site = Site { section: Some(section.name), offset: site.offset + section.offset, ..site };
            let (bytes, known) = (data.share(section.data), self.bundles.len());
            if section.offset < read_up_to {
                continue;
            } else if section.is_hip_fatbin() || section.is_offloading() {
                self.read_run(&bytes, site)?;
            } else {
                self.read_if_bundles(&bytes, site);
            }
            if self.bundles.len() > known {
                read_up_to = section.offset + section.data.len() as u64;
            }
        }
        Ok(Kind::Host(description))
    }

    /// Reads bytes that nothing says are bundles. Other data can start like one, or follow one, so errors mean "no more".
    fn read_if_bundles(&mut self, data: &Blob, site: Site<'_>) {
        if embeddable_parser_for(data.peek(&mut [0; 32])).is_some() {
            drop(self.read_run(data, site));
        }
    }

    fn read_pages(&mut self, data: &Blob, site: Site<'_>) {
        for start in (0..data.len() as u64).step_by(PAGE) {
            let offset = site.offset + start;
            if self.bundles.last().is_none_or(|last| last.offset + last.size <= offset) {
                self.read_if_bundles(&data.share(bytes::tail(data, start)), Site { offset, ..site });
            }
        }
    }

    fn read_run(&mut self, data: &Blob, site: Site<'_>) -> Result<()> {
        let walked = walk(data, |bundle| self.add(bundle, site));
        let is_bare_code = || matches!(Content::of(data), Content::CodeObject(_) | Content::Bitcode);
        walked.map_err(|error| if is_bare_code() { error } else { error.in_bundle(self.bundles.len()) }.at(site.offset))
    }

    fn add(&mut self, bundle: Bundle, site: Site<'_>) {
        self.bundles.push(Bundle {
            index: self.bundles.len(),
            member: site.member.map(str::to_owned),
            host: site.host,
            section: site.section.map(str::to_owned),
            offset: site.offset + bundle.offset,
            ..bundle
        });
    }
}
