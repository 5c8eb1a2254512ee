//! The host side of an artifact's bundles: which kernels are registered against each, and what they are passed.

use foldhash::{HashSet, HashSetExt};
use rayon::prelude::*;

use super::{Artifact, Bundle, Host};
use crate::{
    Error, Result,
    analysis::launch::{HostCode, RegisteredVariable, Registrations, Signature, Wrapper, WrapperKind},
};

/// What one host file hands to the HIP runtime.
pub struct HostSide<'a> {
    /// The file.
    pub host: &'a Host,
    /// Whether its instructions can be decoded. If not, no module has registrations.
    pub decodable: bool,
    /// One for each wrapper.
    pub modules: Vec<HostModule<'a>>,
    /// Why some or all of its debug information was not used.
    pub debug_error: Option<Error>,
}

/// One wrapper, and what is registered against it.
pub struct HostModule<'a> {
    /// The wrapper.
    pub wrapper: Wrapper,
    /// The bundle that the runtime gets through it.
    pub bundle: Option<&'a Bundle>,
    /// If there is none, the bundle that the section table puts where it points.
    pub unmapped_bundle: Option<&'a Bundle>,
    /// Its kernels, in the order of registration.
    pub kernels: Vec<HostKernel<'a>>,
    /// Its variables.
    pub variables: Vec<RegisteredVariable<'a>>,
    /// Whether these are all that it registers.
    pub complete: bool,
}

/// One registered kernel.
pub struct HostKernel<'a> {
    /// Its mangled name on the device.
    pub name: &'a str,
    /// What the host passes to it.
    pub signature: Signature,
    /// Whether an earlier module registers the same kernel, as happens with templates. The runtime uses the first.
    pub shadowed: bool,
}

impl Artifact {
    /// Reads the host code of each host file that has wrappers.
    pub fn host_sides(&self) -> Vec<Result<HostSide<'_>>> {
        self.host_sides_for(&|_| true)
    }

    /// The same, but a module has no kernels unless it has one whose name `is_wanted`.
    pub(crate) fn host_sides_for(&self, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Result<HostSide<'_>>> {
        let hosts = self.hosts.par_iter().enumerate().filter(|(_, host)| host.has_wrappers);
        let read = |(index, host): (usize, &'_ Host)| {
            self.host_side(index, is_wanted).map_err(|error| error.in_member(host.member.as_deref())).transpose()
        };
        hosts.filter_map(read).collect()
    }

    fn host_side(&self, index: usize, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Option<HostSide<'_>>> {
        let Some(host) = self.hosts.get(index) else { return Ok(None) };
        let Some(code) = HostCode::parse(&host.data)? else { return Ok(None) };
        let bundle_at = |offset: Option<u64>| {
            let offset = host.offset.checked_add(offset?)?;
            self.bundles.get(self.bundles.binary_search_by_key(&offset, |bundle| bundle.offset).ok()?)
        };
        let (mut handles, unregistered) = (HashSet::new(), Registrations::default());
        let mut modules = Vec::new();
        for ((wrapper, registered), signatures) in
            code.wrappers().iter().zip(code.registrations()).zip(code.signatures_with(is_wanted))
        {
            let registered = registered.as_ref().unwrap_or(&unregistered);
            let bundle = match wrapper.kind {
                WrapperKind::Bundle => bundle_at(wrapper.pointee_offset()),
                // A bundle that is kept elsewhere is placed at its wrapper.
                WrapperKind::Kpack { .. } => bundle_at(Some(wrapper.offset)),
                WrapperKind::Unknown(_) => None,
            };
            let kernels = registered.kernels.iter().zip(signatures).map(|(kernel, signature)| HostKernel {
                name: kernel.name,
                signature,
                shadowed: !handles.insert(kernel.handle),
            });
            let unmapped_bundle = if bundle.is_none() { bundle_at(code.section_offset(wrapper.pointer)) } else { None };
            modules.push(HostModule {
                wrapper: wrapper.clone(),
                bundle,
                unmapped_bundle,
                kernels: kernels.collect(),
                variables: registered.variables.clone(),
                complete: registered.complete,
            });
        }
        let debug_error = self.add_debug_information(host, &mut modules).err();
        Ok(Some(HostSide { host, decodable: code.is_decodable(), modules, debug_error }))
    }
}
