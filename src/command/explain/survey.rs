//! What must be learnt from a file while it is open.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use rayon::prelude::*;

use crate::{
    Artifact, Result,
    format::{
        bundle::compressed::HashCheck,
        code_object::{CodeObject, Occupancy},
    },
    model::{
        artifact::{Bundle, Content, Contents, in_order},
        hardware::Device,
        runtime::{EntryTable, Form, Library, Pools, Release, TensileFile},
    },
    target::{Gpu, Processor, TargetId},
};

/// The bundles of one file that are named by their kernels. Each costs a read.
const MOST_NAMED: usize = 32;

pub(super) struct Survey {
    pub(super) library: Library,
    /// For a split library, where the runtime looks for archives.
    pub(super) search_paths: Vec<String>,
    /// The kernels of the bundles that fail where others work, by bundle.
    pub(super) odd_kernels: BTreeMap<usize, Vec<String>>,
    /// Whether the host's registrations could not be read.
    pub(super) is_host_unread: bool,
    pub(super) shortfalls: Shortfalls,
}

/// What is wrong inside the code that a GPU gets.
#[derive(Default, Clone)]
pub(super) struct Shortfalls {
    /// The registered kernels that its code objects lack.
    pub(super) absent: BTreeMap<Gpu, BTreeSet<String>>,
    /// For a real processor and one that it might pose as, the kernels that would not fit its registers.
    pub(super) oversized: BTreeMap<(&'static str, &'static str), BTreeSet<String>>,
    /// For a bundle's index and a position in its table, a symbol that the code needs and that nothing defines.
    pub(super) undefined: BTreeMap<(usize, usize), String>,
}

impl Shortfalls {
    fn merge(mut self, other: Self) -> Self {
        other.absent.into_iter().for_each(|(gpu, names)| self.absent.entry(gpu).or_default().extend(names));
        other.oversized.into_iter().for_each(|(pair, names)| self.oversized.entry(pair).or_default().extend(names));
        self.undefined.extend(other.undefined);
        self
    }

    pub(super) fn oversized_on(&self, device: &Device) -> Option<&BTreeSet<String>> {
        self.oversized.get(&(device.hardware.target().processor()?.name, device.gpu.target().processor()?.name))
    }
}

impl Survey {
    fn new(library: Library, shortfalls: Shortfalls) -> Self {
        Self { library, search_paths: Vec::new(), odd_kernels: BTreeMap::new(), is_host_unread: false, shortfalls }
    }

    pub(super) fn of(artifact: &Artifact, devices: &[Device], release: &Release) -> Result<Self> {
        let mut library = Library::of(artifact);
        let gpus: BTreeSet<&Gpu> = devices.iter().map(|device| &device.gpu).collect();
        let serves = |table: &EntryTable, gpu: &Gpu| table.choose(gpu, release).is_ok();
        let served: Vec<_> = gpus.iter().filter(|gpu| library.tables.iter().any(|it| serves(it, gpu))).collect();
        let odd = library.tables.iter().filter(|table| served.iter().any(|gpu| !serves(table, gpu))).take(MOST_NAMED);
        let odd_kernels =
            odd.filter_map(|it| Some((it.index, artifact.bundles.get(it.index)?.kernel_names()))).collect();

        let sides = if served.is_empty() { Vec::new() } else { artifact.host_sides() };
        let mut registered: HashMap<usize, Vec<&str>> = HashMap::new();
        for module in sides.iter().flatten().flat_map(|side| &side.modules) {
            let Some(bundle) = module.bundle else { continue };
            let names = module.kernels.iter().filter(|kernel| !kernel.shadowed).map(|kernel| kernel.name);
            registered.entry(bundle.index).or_default().extend(names);
        }
        let smaller: BTreeSet<_> = devices.iter().flat_map(|device| larger_twins(&device.hardware)).collect();
        let look = |table: &mut EntryTable| {
            let Some(bundle) = artifact.bundles.get(table.index) else { return Ok(Shortfalls::default()) };
            let registered = registered.get(&table.index).map_or(&[][..], Vec::as_slice);
            Opener { bundle, contents: None, table, release }.shortfalls(&gpus, registered, &smaller)
        };
        let shortfalls = in_order(library.tables.par_iter_mut().map(look))?;
        let packed = artifact.bundles.iter().find_map(Bundle::kpack);
        Ok(Self {
            search_paths: packed.map(|packed| packed.search_paths.to_vec()).unwrap_or_default(),
            odd_kernels,
            is_host_unread: sides.iter().any(|side| !side.as_ref().is_ok_and(|side| side.decodable)),
            ..Self::new(library, shortfalls.into_iter().fold(Shortfalls::default(), Shortfalls::merge))
        })
    }

    /// Joins the files for one processor each into directories, and drops those that name no processor.
    pub(super) fn pool(surveys: Vec<Self>, tensile: &[TensileFile], named: &[&Path]) -> Vec<Self> {
        let (loose, mut files): (Vec<_>, Vec<_>) =
            surveys.into_iter().partition(|it| it.library.form == Form::PerProcessor);
        files.retain(|survey| !survey.library.tables.is_empty());
        let troubled = loose.iter().filter(|survey| !survey.shortfalls.oversized.is_empty());
        let troubled: Vec<_> = troubled.map(|it| (it.library.path.clone(), it.shortfalls.clone())).collect();
        let loose: Vec<Library> = loose.into_iter().map(|survey| survey.library).collect();
        files.extend(Pools::new(&loose, tensile, named).libraries.into_iter().map(|library| {
            let inside = troubled.iter().filter(|(path, _)| library.holds(path)).map(|(_, it)| it.clone());
            let shortfalls = inside.fold(Shortfalls::default(), Shortfalls::merge);
            Self::new(library, shortfalls)
        }));
        files
    }

    /// Whether every kernel in the code that `device` gets can be launched.
    pub(super) fn is_whole_on(&self, device: &Device) -> bool {
        !self.shortfalls.absent.contains_key(&device.gpu) && self.shortfalls.oversized_on(device).is_none()
    }
}

/// The processors with the instructions of `hardware` and more registers, each as (its name, theirs).
fn larger_twins(hardware: &Gpu) -> impl Iterator<Item = (&'static str, &'static str)> {
    let registers = |processor: &Processor| processor.resources.map(|resources| resources.vgpr_file);
    let own = hardware.target().processor();
    hardware
        .stand_ins()
        .into_iter()
        .filter_map(move |twin| (registers(twin) > registers(own?)).then_some((own?.name, twin.name)))
}

/// One bundle, which is inflated only if some GPU gets code from it.
struct Opener<'a> {
    bundle: &'a Bundle,
    contents: Option<Contents<'a>>,
    table: &'a mut EntryTable,
    release: &'a Release,
}

impl Opener<'_> {
    fn shortfalls(
        mut self,
        gpus: &BTreeSet<&Gpu>,
        registered: &[&str],
        smaller: &BTreeSet<(&'static str, &'static str)>,
    ) -> Result<Shortfalls> {
        let mut found = Shortfalls::default();
        for gpu in gpus {
            let absent = self.names_in_code_for(gpu, |object| {
                let kernels = if registered.is_empty() { Vec::new() } else { object.metadata()?.kernels };
                let present: HashSet<&str> = kernels.iter().map(|kernel| kernel.name).collect();
                Ok(registered.iter().filter(|name| !present.contains(*name)).map(|name| (*name).to_owned()).collect())
            })?;
            found.absent.extend(absent.map(|names| ((*gpu).clone(), names)));
            let undefined = self.names_in_code_for(gpu, |object| {
                let names = if object.header().relocatable { Vec::new() } else { object.undefined_symbols()? };
                Ok(names.into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect())
            })?;
            let place = self.table.choose(gpu, self.release).ok().map(|pick| (self.table.index, pick.position));
            found.undefined.extend(place.zip(undefined.and_then(|mut names| names.pop_first())));
        }
        for &(real, posed) in smaller {
            let Some(processor) = Processor::named(real) else { continue };
            let oversized = self.names_in_code_for(&Gpu::new(&TargetId::new(posed)), |object| {
                let (symbols, mut kernels) = (object.symbols()?, object.metadata()?.kernels);
                kernels.retain(|kernel| {
                    object
                        .descriptor(&symbols, kernel)
                        .is_some_and(|it| !Occupancy::holds_a_group(processor, kernel, &it))
                });
                Ok(kernels.iter().map(|kernel| kernel.name.to_owned()).collect())
            })?;
            found.oversized.extend(oversized.map(|names| ((real, posed), names)));
        }
        Ok(found)
    }

    /// The names that `pick` takes from the code object that `gpu` gets, if there are any.
    fn names_in_code_for(
        &mut self,
        gpu: &Gpu,
        pick: impl FnOnce(CodeObject<'_>) -> Result<BTreeSet<String>>,
    ) -> Result<Option<BTreeSet<String>>> {
        let Ok(position) = self.table.choose(gpu, self.release).map(|pick| pick.position) else { return Ok(None) };
        let Some(entry) = self.table.entries.get_mut(position) else { return Ok(None) };
        let contents = self.contents.take().map_or_else(|| self.bundle.open(HashCheck::Skip), Ok)?;
        let payload = self.contents.insert(contents).payload(entry)?;
        // From now on the choice sees the header of a compressed entry too.
        entry.content = Content::of(&payload);
        let names = entry.with_code_object(self.bundle, &payload, |object| {
            object.header().why_not_decoded().map_or_else(|| pick(object), |_| Ok(BTreeSet::new()))
        })?;
        Ok(names.filter(|names| !names.is_empty()))
    }
}
