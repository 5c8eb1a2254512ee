//! What a host file tells the HIP runtime: its [`wrappers`], the kernels and variables that it
//! registers against each, and the arguments that each kernel's launch stub passes.
//!
//! All of it is read from stripped, optimized code, and none of it is executed. Wherever the code cannot
//! be followed the answer is "unknown": a false alarm costs more than a missed one.
//!
//! ```
//! let bytes = std::fs::read("testdata/launch/clean.so")?;
//! let host = gfxbin::launch::HostCode::parse(&bytes)?.expect("a HIP library");
//! let kernels = host.registrations().iter().flatten().flat_map(|registered| &registered.kernels);
//! for (kernel, signature) in kernels.zip(host.signatures().concat()) {
//!     println!("{} is passed {:?}", kernel.name, signature.arguments);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(feature = "host-code"), allow(dead_code))]

mod calls;
pub mod debug;
mod device;
mod hosts;
mod image;
mod machine;
mod mangled;
mod openmp;
mod registration;
mod signature;
mod site;
mod size;
mod stated;
mod stub;
mod stub_cache;
mod wrapper;

pub(crate) use device::computed_bytes;
use foldhash::{HashMap, HashSet};
use image::Image;
use machine::{Abi, Machine};
use object::File;
pub use openmp::{OffloadTable, offload_tables};
use rayon::prelude::*;
pub use registration::{RegisteredKernel, RegisteredVariable, Registrations};
pub use signature::{Evidence, HostArgument, Signature};
use site::{Kernels, Launchers, Sites, Wanted};
pub use size::{SizeRange, Stores};
pub use stated::StatedArgument;
use stub_cache::StubCache;
pub use wrapper::{Pointee, Wrapper, WrapperKind, wrappers};

use crate::Result;

/// The steps that the stubs of one file share, and the least and most that one gets. A stub takes
/// about 30, and 5 more for each argument.
const STUB_STEPS: u64 = 64_000_000;
const LEAST_STUB_STEPS: u64 = 1_000;
const MOST_STUB_STEPS: u64 = 20_000;
/// How many of the kernels that take one type have their launches read, if that finds any.
const KERNELS_PER_TYPE: usize = 4;

/// The host side of one ELF, PE or COFF file.
pub struct HostCode<'data> {
    image: Image<'data>,
    abi: Option<&'static Abi>,
    wrappers: Vec<Wrapper>,
    registrations: Vec<Option<Registrations<'data>>>,
    steps_per_stub: u64,
}

impl<'data> HostCode<'data> {
    /// Reads the wrappers and follows the constructors. Gives `None` for a file without wrappers.
    pub fn parse(data: &'data [u8]) -> Result<Option<Self>> {
        let file = File::parse(data).map_err(image::damaged)?;
        let abi = hosts::abi_of(&file);
        let Some(mut image) = Image::with_wrappers(file, data, abi.map(|abi| abi.patch))? else { return Ok(None) };
        image.find_linked_in_runtime();
        let mut wrappers = wrapper::read(&image)?;
        let mut by_wrapper = abi.map(|abi| registration::read(&image, abi)).unwrap_or_default();
        // With no section to list it, a wrapper with a damaged magic shows only by being registered.
        if !image.has_sections() {
            wrappers.extend(by_wrapper.keys().filter_map(|address| wrapper::read_one(&image, *address)));
            wrappers.sort_by_key(|wrapper| wrapper.address);
            wrappers.dedup();
        }
        let registrations: Vec<_> = wrappers.iter().map(|wrapper| by_wrapper.remove(&wrapper.address)).collect();
        let stubs: usize = registrations.iter().flatten().map(|it| it.kernels.len()).sum();
        let steps_per_stub = (STUB_STEPS / (stubs as u64 + 1)).clamp(LEAST_STUB_STEPS, MOST_STUB_STEPS);
        Ok(Some(Self { image, abi, wrappers, registrations, steps_per_stub }))
    }

    /// Whether this host's instructions can be decoded: x86-64 ELF, PE and COFF, and AArch64 ELF.
    /// None can without the feature `host-code`.
    pub fn is_decodable(&self) -> bool {
        self.abi.is_some()
    }

    /// The wrappers, in file order.
    pub fn wrappers(&self) -> &[Wrapper] {
        &self.wrappers
    }

    /// For each of the [`wrappers`](Self::wrappers), what is registered against it; `None` if no
    /// constructor was seen to register it.
    pub fn registrations(&self) -> &[Option<Registrations<'data>>] {
        &self.registrations
    }

    /// The file offset that the section table gives an address. The loader goes by the program headers instead.
    pub fn section_offset(&self, address: u64) -> Option<u64> {
        self.image.section_offset(address)
    }

    /// For each of the [`wrappers`](Self::wrappers), what the host passes to each kernel registered against it.
    pub fn signatures(&self) -> Vec<Vec<Signature>> {
        self.signatures_with(&|_| true)
    }

    /// The same, but with none for a wrapper against which no kernel is registered whose name `is_wanted`.
    pub(crate) fn signatures_with(&self, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Vec<Signature>> {
        let Some(abi) = self.abi else { return vec![Vec::new(); self.wrappers.len()] };
        let read = |registrations: &Option<Registrations>| match registrations {
            Some(it) if it.kernels.iter().any(|kernel| is_wanted(kernel.name)) => self.read_stubs(abi, it),
            _ => Vec::new(),
        };
        let mut signatures: Vec<_> = self.registrations.par_iter().map(read).collect();

        self.share_types(&mut signatures);
        self.read_launches(abi, &mut signatures);
        signatures
    }

    /// A library may pass one type to thousands of kernels, so a few of each are read first. The rest are read only
    /// for a type of which no launch was found.
    fn read_launches(&self, abi: &'static Abi, signatures: &mut [Vec<Signature>]) {
        if self.worth_a_launch(signatures, 1).is_empty() {
            return;
        }
        let mut kernels = Kernels::default();
        for handle in self.handles() {
            kernels.add(handle, stub::address(&self.image, handle).unwrap_or(handle));
        }
        let mut launchers = Launchers::find(&self.image, abi, &kernels);
        // A launcher that is handed its kernel is walked anew for each, so one is tried first.
        for (is_handed_down, first) in [(false, KERNELS_PER_TYPE), (true, 1)] {
            let mut asked = HashSet::default();
            for most in [first, usize::MAX] {
                let mut wanted = self.worth_a_launch(signatures, most);
                if wanted.is_empty() {
                    return;
                }
                wanted.retain(|handle, _| asked.insert(*handle));
                if wanted.is_empty() {
                    continue;
                }
                kernels.want(wanted);
                let sites =
                    if is_handed_down { launchers.read_handed_down(&kernels) } else { launchers.read(&kernels) };
                self.add_sites(signatures, &sites);
            }
        }
    }

    /// The kernels of which a launch could show more: `most` for each type of each source file.
    fn worth_a_launch(&self, signatures: &[Vec<Signature>], most: usize) -> Wanted {
        let mut wanted = HashMap::default();
        for (registrations, signatures) in self.registrations.iter().zip(signatures) {
            let Some(registrations) = registrations else { continue };
            let per_file = if registrations.from_a_table { 1 } else { signatures.len().max(1) };
            for (kernels, signatures) in registrations.kernels.chunks(per_file).zip(signatures.chunks(per_file)) {
                for index in signature::worth_a_launch(signatures, most) {
                    if let (Some(kernel), Some(signature)) = (kernels.get(index), signatures.get(index)) {
                        wanted.entry(kernel.handle).or_insert_with(|| signature.as_passed());
                    }
                }
            }
        }
        wanted
    }

    fn add_sites(&self, signatures: &mut [Vec<Signature>], sites: &Sites) {
        if sites.is_empty() {
            return;
        }
        for (registrations, signatures) in self.registrations.iter().zip(signatures.iter_mut()) {
            for (kernel, signature) in registrations.iter().flat_map(|it| &it.kernels).zip(signatures) {
                if let Some(sites) = sites.get(&kernel.handle) {
                    signature.add_sites(sites);
                }
            }
        }
        self.share_types(signatures);
    }

    fn handles(&self) -> impl Iterator<Item = u64> {
        self.registrations.iter().flatten().flat_map(|it| &it.kernels).map(|kernel| kernel.handle)
    }

    fn share_types(&self, signatures: &mut [Vec<Signature>]) {
        for (registrations, signatures) in self.registrations.iter().zip(signatures) {
            if registrations.as_ref().is_some_and(|it| it.from_a_table) {
                signatures.chunks_mut(1).for_each(signature::share_between_arguments);
            } else {
                signature::share_between_arguments(signatures);
            }
        }
    }

    fn stated_arguments(&self, kernel: &RegisteredKernel) -> Option<Vec<StatedArgument>> {
        let address = kernel.stub_name?;
        let after_name = address.checked_add(self.image.name(address)?.len() as u64 + 1)?;
        StatedArgument::parse(self.image.name(after_name)?)
    }

    fn read_stubs(&self, abi: &'static Abi, registrations: &Registrations) -> Vec<Signature> {
        let read = |stubs: &mut StubCache, kernel: &RegisteredKernel| {
            let stub = stub::address(&self.image, kernel.handle);
            let mut signature = Signature::combine(
                stub.and_then(|stub| stubs.read(stub, kernel.handle, self.steps_per_stub)),
                mangled::parameters(kernel.name, abi.windows_types),
            );
            if let Some(stated) = self.stated_arguments(kernel) {
                signature.state(stated);
            }
            signature
        };
        registrations
            .kernels
            .par_iter()
            .with_min_len(256)
            .map_init(|| StubCache::new(Machine::new(&self.image, abi)), read)
            .collect()
    }
}
