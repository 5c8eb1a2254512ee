//! Finding the bundles of an artifact: alone in the file, in a host file, or in archive members.

use object::FileKind;

use super::{Artifact, Bundle, Container, Host, Kind, in_host, search::Search, walk};
use crate::{
    Blob, Error, Result,
    analysis::launch::{self, Wrapper, WrapperKind},
    base::{bytes, limits},
    format::{
        host::{self, HostFile, Section},
        iree, kpack,
    },
};

/// Where in the artifact a file lies.
#[derive(Clone, Copy, Default)]
struct Site<'a> {
    member: Option<&'a str>,
    host: Option<usize>,
    offset: u64,
}

impl Artifact {
    /// Whether a file that starts with these 512 bytes can be of a known [`Kind`].
    pub(crate) fn may_start_with(head: &[u8]) -> bool {
        let is_coff = matches!(FileKind::parse(head), Ok(FileKind::Coff | FileKind::CoffBig));
        let is_host = is_coff || head.starts_with(&object::elf::ELFMAG) || head.starts_with(b"MZ");
        is_host
            || host::is_archive(head)
            || kpack::is_archive(head)
            || iree::is_module(head)
            || walk::starts_a_container(head)
    }

    pub(super) fn read(&mut self) -> Result<()> {
        let data = self.data.clone();
        self.kind = if host::is_archive(&data) {
            self.read_archive(&data)?;
            Kind::StaticArchive
        } else if kpack::is_archive(&data) {
            self.read_kpack()?;
            Kind::Bare(Container::Kpack)
        } else {
            self.read_file(&data, Site::default())?
        };
        self.check_inflated_size()
    }

    pub(crate) fn check_inflated_size(&self) -> Result<()> {
        limits::inflated_bundles(self.data.len() as u64).check(self.inflated_size()).map_err(|error| error.at(0))?;
        Ok(())
    }

    fn read_archive(&mut self, data: &Blob) -> Result<()> {
        for member in host::archive_members(data)? {
            let Some(bytes) = member.data else {
                let thin = "this thin archive only names its members; give the object files themselves";
                return Err(Error::refused(thin).in_member(Some(&member.name)));
            };
            let site = Site { member: Some(&member.name), host: None, offset: bytes::offset_in(data, bytes) };
            self.read_file(&data.share(bytes), site).map_err(|error| error.at(site.offset).in_member(site.member))?;
        }
        Ok(())
    }

    fn read_file(&mut self, data: &Blob, site: Site<'_>) -> Result<Kind> {
        if walk::starts_a_container(data) {
            self.read_bare(data, site)
        } else if HostFile::is_host_file(data) {
            self.read_host(data, site)
        } else if iree::is_module(data) {
            self.read_data(data, site)?;
            Ok(Kind::IreeModule)
        } else {
            // A member in no known format is there to be linked in as data.
            if site.member.is_some() {
                self.read_data(data, site)?;
            }
            Ok(Kind::Unknown)
        }
    }

    fn read_bare(&mut self, data: &Blob, site: Site<'_>) -> Result<Kind> {
        let mut found = Vec::new();
        let walked = walk::walk(data, |bundle| found.push(bundle));
        walked.map_err(|error| walk::number_error(error, data, self.bundles.len() + found.len()))?;
        let kind = found.first().map_or(Kind::Unknown, |bundle| Kind::Bare(bundle.container));
        // The host's own bitcode and graphics shaders are no device code.
        let is_for_the_host =
            |bundle: &Bundle| bundle.container.is_bare_code() && bundle.device_entries().next().is_none();
        if !found.iter().all(is_for_the_host) {
            self.add(found, site);
        }
        Ok(kind)
    }

    fn read_data(&mut self, data: &Blob, site: Site<'_>) -> Result<()> {
        let mut found = Vec::new();
        Search::new(data, self.bundles.len(), &|_, _| false).run(0, data.len() as u64, &mut found)?;
        self.add(found, site);
        Ok(())
    }

    fn read_host(&mut self, data: &Blob, site: Site<'_>) -> Result<Kind> {
        let HostFile { description, sections } = HostFile::parse(data)?;
        let mut host = Host {
            member: site.member.map(str::to_owned),
            offset: site.offset,
            data: data.clone(),
            description,
            has_wrappers: sections.iter().any(Section::is_hip_wrappers),
            has_cuda: sections.iter().any(Section::is_cuda_fatbin),
            kpack_marker: sections.iter().find(|it| it.is_kpack_marker()).map(|it| data.share(it.data)),
        };
        if sections.is_empty() {
            let wrappers = launch::wrappers(data)?;
            let split = wrappers.iter().find(|wrapper| matches!(wrapper.kind, WrapperKind::Kpack { .. }));
            host.has_wrappers = !wrappers.is_empty();
            host.kpack_marker = split.and_then(Wrapper::pointee_offset).map(|at| data.share(bytes::tail(data, at)));
        }
        let found = in_host::bundles(data, &sections, self.bundles.len())?;
        self.add(found, Site { host: Some(self.hosts.len()), ..site });
        self.hosts.push(host);
        Ok(Kind::Host(description))
    }

    fn add(&mut self, found: Vec<Bundle>, site: Site<'_>) {
        for bundle in found {
            self.bundles.push(Bundle {
                index: self.bundles.len(),
                member: site.member.map(str::to_owned),
                host: site.host,
                offset: site.offset + bundle.offset,
                ..bundle
            });
        }
    }
}
