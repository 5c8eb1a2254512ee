//! Choosing an entry of one bundle for one GPU.

use std::collections::BTreeMap;

use super::{Matcher, Obstacle, Release, TABLE_WINDOW, TooOld, Version, matcher::is_spirv};
use crate::{
    format::bundle::plain,
    model::artifact::{Bundle, Container, Content, Entry},
    target::{EntryId, Fit, Gpu, OffloadKind, Processor, TargetId},
};

const FIRST_WITH_GENERIC_CODE: Version = Version(6, 4);

/// How a bundle reaches the runtime, which decides who matches its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    /// A bare code object, OpenMP images, or input for a linker. Only the target counts, not the spelling of an ID.
    Other,
    /// A plain HIP bundle.
    Plain,
    /// A compressed HIP bundle, with this header version.
    Compressed(u16),
    /// kpack archives.
    Kpack,
}

/// What a runtime needs to know of a bundle to choose from it. It holds no payload.
#[derive(Debug, Clone)]
pub struct EntryTable {
    /// The bundle's position in its artifact.
    pub index: usize,
    /// How the bundle reaches the runtime.
    pub delivery: Delivery,
    /// All entries, in table order.
    pub entries: Vec<Entry>,
    /// The kpack archives that announce a target and lack this bundle, each with that target.
    pub hollow_archives: Vec<(String, TargetId)>,
}

/// The entry that a GPU is given.
#[derive(Debug, Clone, Copy)]
pub struct Pick<'a> {
    /// Its position in the bundle's table.
    pub position: usize,
    /// The entry.
    pub entry: &'a Entry,
    /// How it fits.
    pub fit: Fit,
    /// An unconfirmed reason why the runtime may fail all the same.
    pub doubt: Option<&'static str>,
}

/// The runtime tries a name with both features first, then with sramecc, with xnack, and with neither.
fn kpack_rank(target: &TargetId) -> usize {
    2 * usize::from(target.feature("sramecc").is_none()) + usize::from(target.feature("xnack").is_none())
}

impl EntryTable {
    /// What `bundle` tables.
    pub fn of(bundle: &Bundle) -> Self {
        let is_for_hip = |entry: &Entry| {
            let is_linked = entry.content.header().is_none_or(|header| !header.relocatable);
            entry.is_amd()
                && entry.id.offload_kind() != OffloadKind::OpenMp
                && entry.content != Content::Bitcode
                && is_linked
        };
        let has_bitcode = bundle.entries.iter().any(|entry| entry.content == Content::Bitcode);
        let delivery = match bundle.container {
            Container::Bundle if !has_bitcode && bundle.entries.iter().any(is_for_hip) => {
                bundle.compression().map_or(Delivery::Plain, |header| Delivery::Compressed(header.version))
            }
            Container::Kpack => Delivery::Kpack,
            _ => Delivery::Other,
        };
        let hollow_archives = bundle.kpack().map(|storage| storage.hollow_archives.clone()).unwrap_or_default();
        Self { index: bundle.index, delivery, entries: bundle.entries.clone(), hollow_archives }
    }

    /// One table of `entries`, which needs as new a runtime as any of `tables`.
    pub(super) fn joint<'a>(tables: impl IntoIterator<Item = &'a Self>, entries: BTreeMap<TargetId, Content>) -> Self {
        let entry = |(target, content)| Entry::new(EntryId::for_gpu(OffloadKind::HipV4, &target), 0, 0, content);
        let deliveries = tables.into_iter().map(|table| table.delivery).filter(|it| *it != Delivery::Plain);
        Self {
            index: 0,
            delivery: deliveries.max().unwrap_or(Delivery::Other),
            entries: entries.into_iter().map(entry).collect(),
            hollow_archives: Vec::new(),
        }
    }

    /// One table with every target of `tables`, among which a program picks.
    pub(super) fn any_of<'a>(tables: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let entries = tables.clone().into_iter().flat_map(Self::targets);
        Self::joint(tables, entries.map(|(_, entry, target)| (target.clone(), entry.content)).collect())
    }

    /// The AMD entries that have a target, each with its position.
    pub fn targets(&self) -> impl Iterator<Item = (usize, &Entry, &TargetId)> {
        let amd = self.entries.iter().enumerate().filter(|(_, entry)| entry.is_amd());
        amd.filter_map(|(position, entry)| Some((position, entry, entry.target.as_ref()?)))
    }

    /// What reads this bundle's IDs in `release`; `None` if their spelling does not matter.
    pub fn matcher(&self, release: &Release) -> Option<Matcher> {
        match self.delivery {
            Delivery::Plain if self.takes_first_fit(release) => Some(Matcher::BuiltIn { knows_v5: true }),
            Delivery::Plain => Some(release.plain_matcher),
            Delivery::Compressed(_) => Some(release.compressed_matcher),
            Delivery::Kpack | Delivery::Other => None,
        }
    }

    fn takes_first_fit(&self, release: &Release) -> bool {
        release.first_generic_wins
            && self.delivery == Delivery::Plain
            && self.targets().any(|(.., target)| target.is_generic())
    }

    /// The size of the table up to and including the entry at `position`.
    pub fn table_end(&self, position: usize) -> u64 {
        plain::table_size(self.entries.iter().take(position.saturating_add(1)).map(|entry| &entry.id))
    }

    /// The entry that `release` gives to `gpu`, or what stands in the way.
    pub fn choose(&self, gpu: &Gpu, release: &Release) -> Result<Pick<'_>, Obstacle> {
        let gpu = &gpu.seen_by(release.since);
        let (matcher, takes_first_fit) = (self.matcher(release), self.takes_first_fit(release));
        let mut candidates: Vec<_> = self
            .targets()
            .filter_map(|(position, entry, target)| Some((gpu.processor_fit(target)?, position, entry, target)))
            .collect();
        candidates.sort_by_key(|(fit, position, _, target)| match self.delivery {
            Delivery::Kpack => (*fit, kpack_rank(target)),
            _ if takes_first_fit && *fit != Fit::SpirV => (Fit::Exact, *position),
            _ => (*fit, *position),
        });
        let mut obstacle = Obstacle::NoCode;
        for (fit, position, entry, target) in candidates {
            let passed_over = if !Self::features_fit(entry, target, gpu, matcher) {
                Obstacle::Features(target.clone())
            } else if let Some(too_old) = self.container_too_new(release).or(self.fit_too_new(fit, gpu, release)) {
                Obstacle::TooOld(too_old)
            } else if matcher.is_some_and(|matcher| !matcher.reads(entry)) {
                Obstacle::Spelling(entry.id.to_string())
            } else if let Some(archive) = self.hollow_archive_before(target, gpu).filter(|_| !release.kpack_searches_on)
            {
                return Err(Obstacle::HollowArchive(archive.to_owned()));
            } else {
                // The runtime tries no other entry once it has picked one.
                return self.load(Pick { position, entry, fit, doubt: None }, gpu, release);
            };
            obstacle = obstacle.max(passed_over);
        }
        Err(obstacle)
    }

    /// The archive without this bundle that the search for `gpu` comes to before the entry for `target`.
    pub fn hollow_archive_before(&self, target: &TargetId, gpu: &Gpu) -> Option<&str> {
        let order = |target: &TargetId| Some((gpu.fit(target)?, kpack_rank(target)));
        let is_earlier = |announced: &TargetId| order(announced).is_some_and(|it| Some(it) <= order(target));
        self.hollow_archives.iter().find(|(_, announced)| is_earlier(announced)).map(|(archive, _)| archive.as_str())
    }

    /// The built-in matcher takes the features of a `hip` entry from its ELF header.
    fn features_fit(entry: &Entry, label: &TargetId, gpu: &Gpu, matcher: Option<Matcher>) -> bool {
        let by_header =
            matches!(matcher, Some(Matcher::BuiltIn { .. })) && entry.id.offload_kind() != OffloadKind::HipV4;
        let built = entry.content.header().filter(|_| by_header).and_then(|header| header.target());
        built.as_ref().unwrap_or(label).features_agree(gpu.target())
    }

    fn load<'a>(&self, pick: Pick<'a>, gpu: &Gpu, release: &Release) -> Result<Pick<'a>, Obstacle> {
        let looks_up = self.matcher(release) == Some(Matcher::Lookup);
        if looks_up && self.table_end(pick.position) > TABLE_WINDOW {
            return Err(Obstacle::TableTooLong);
        }
        if let Some(too_old) = Self::version_too_new(pick.entry, release) {
            return Err(Obstacle::TooOld(too_old));
        }
        let built = pick.entry.content.header().and_then(|header| header.target());
        if let Some(built) = built.filter(|built| gpu.fit(built).is_none()) {
            let is_other_processor = gpu.processor_fit(&built).is_none();
            return Err(if is_other_processor { Obstacle::Mislabelled(built) } else { Obstacle::Features(built) });
        }
        let generic_of = gpu.target().processor().filter(|_| pick.fit == Fit::Generic);
        let doubt = if looks_up && release.reads_whole_table && self.table_end(usize::MAX) > TABLE_WINDOW {
            Some("from ROCm 6.4 on, an entry table past 4096 bytes probably fails for every GPU")
        } else if looks_up && generic_of.is_some_and(|processor| release.misnames_generic_of(processor)) {
            Some("from ROCm 7.0 on, gfx906 probably does not match gfx9-generic in an uncompressed bundle")
        } else if generic_of.is_some_and(|processor| processor.generic_code.confirmed.is_none()) {
            Some("no ROCm release is confirmed to give this processor the code of its generic target")
        } else if !release.spirv_of_unknown_environment
            && pick.fit == Fit::SpirV
            && pick.entry.id.triple().ends_with("-unknown")
        {
            Some("ROCm 6.4.0 does not match a SPIR-V triple that ends in -unknown, though later 6.4 releases do")
        } else {
            None
        };
        Ok(Pick { doubt, ..pick })
    }

    /// What `release` cannot read of `entry` or its container, whichever GPU it is for.
    pub fn too_new(&self, entry: &Entry, release: &Release) -> Option<TooOld> {
        let target = entry.target.as_ref()?;
        let members = Gpu::all_of(target);
        let fit = if is_spirv(entry) { Fit::SpirV } else { members.first()?.processor_fit(target)? };
        self.container_too_new(release)
            .or_else(|| self.fit_too_new(fit, members.first()?, release))
            .or_else(|| Self::version_too_new(entry, release))
    }

    fn container_too_new(&self, release: &Release) -> Option<TooOld> {
        match self.delivery {
            Delivery::Compressed(version) if version > release.compressed => Some(TooOld {
                what: format!("a compressed bundle with header v{version}"),
                since: Release::first(|release| release.compressed >= version),
                avoid: match release.compressed {
                    0 => "without --offload-compress".to_owned(),
                    readable => format!("with COMPRESSED_BUNDLE_FORMAT_VERSION={readable}"),
                },
                is_unloadable: false,
                doubt: release.compressed_doubt,
            }),
            Delivery::Kpack if !release.kpack => Some(TooOld {
                what: "device code in kpack archives".to_owned(),
                since: Release::first(|release| release.kpack),
                avoid: "without the kpack split".to_owned(),
                is_unloadable: false,
                doubt: None,
            }),
            _ => None,
        }
    }

    fn fit_too_new(&self, fit: Fit, gpu: &Gpu, release: &Release) -> Option<TooOld> {
        let name = gpu.target().name();
        let reads = |release: &Release| match (fit, self.delivery) {
            (Fit::Exact, _) => true,
            (Fit::Generic, _) => Processor::named(name).is_none_or(|it| it.generic_code.is_possible_in(release.since)),
            (Fit::SpirV, Delivery::Kpack) => false,
            (Fit::SpirV, Delivery::Compressed(_)) => release.compressed_spirv,
            (Fit::SpirV, _) => release.plain_spirv && !self.takes_first_fit(release),
        };
        (!reads(release)).then(|| TooOld {
            what: match Processor::named(name).and_then(|processor| processor.generic) {
                Some(generic) if fit == Fit::Generic && release.since < FIRST_WITH_GENERIC_CODE => generic.to_owned(),
                Some(generic) if fit == Fit::Generic => format!("{generic} on {name}"),
                _ => "SPIR-V in this bundle".to_owned(),
            },
            since: Release::first(|later| later.since > release.since && reads(later)),
            avoid: "for each processor by name".to_owned(),
            is_unloadable: false,
            doubt: None,
        })
    }

    fn version_too_new(entry: &Entry, release: &Release) -> Option<TooOld> {
        let version = entry.content.header()?.version().filter(|version| *version > release.code_object)?;
        Some(TooOld {
            what: format!("code object v{version}"),
            since: Release::first(|release| release.code_object >= version),
            avoid: format!("with -mcode-object-version={}", release.code_object),
            is_unloadable: true,
            doubt: None,
        })
    }

    /// The ID that every matcher takes for `entry`.
    pub fn standard_id(entry: &Entry) -> Option<EntryId> {
        Some(EntryId::for_gpu(
            if is_spirv(entry) { OffloadKind::Hip } else { OffloadKind::HipV4 },
            entry.target.as_ref()?,
        ))
    }
}
