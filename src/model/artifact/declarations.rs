//! Adds what DWARF knows to the signatures of registered kernels.

use std::{collections::HashMap, path::Path};

use rayon::prelude::*;

use super::{Artifact, Bundle, Host, HostModule};
use crate::{
    Blob, Result,
    analysis::launch::debug::{self, Function, HostTypes},
    base::demangle,
    format::{
        bundle::compressed::HashCheck,
        code_object::{CodeObject, Kernel, Symbols},
    },
};

/// Where distributions install separate debug files, under the binary's own path.
const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug";

impl Artifact {
    pub(super) fn add_debug_information(&self, host: &Host, modules: &mut [HostModule<'_>]) -> Result<()> {
        let own = || debug::is_present(&host.data).then(|| host.data.clone());
        let Some(dwarf) = own().or_else(|| self.separate_debug_file(host)) else { return Ok(()) };
        let bundles: HashMap<_, _> =
            modules.iter().filter_map(|module| module.bundle).map(|it| (it.index, it)).collect();
        let on_device: HashMap<_, _> =
            bundles.into_par_iter().map(|(index, it)| (index, declared_in(it).unwrap_or_default())).collect();

        // Where the device has no DWARF, the mangled name still gives the names of the types.
        let declaration = |bundle: Option<&Bundle>, name: &str| match on_device.get(&bundle?.index)?.get(name) {
            Some(function) => Some((function.clone(), true)),
            None => Some((Function::of_types(demangle::parameters(name)?), false)),
        };
        let declarations: Vec<_> = modules
            .par_iter()
            .flat_map_iter(|module| module.kernels.iter().map(|kernel| declaration(module.bundle, kernel.name)))
            .collect();
        let types = HostTypes::read(&dwarf, declarations.iter().flatten().map(|(function, _)| function))?;
        // A name alone could be another file's type, if the kernel's own file was compiled without -g.
        let names_suffice = types.units >= modules.len();
        for (kernel, declaration) in modules.iter_mut().flat_map(|module| &mut module.kernels).zip(declarations) {
            if let Some((function, _)) = declaration.filter(|(_, from_device)| *from_device || names_suffice) {
                kernel.signature.declare(types.translate(&function, kernel.name.starts_with("_Z")));
            }
        }
        Ok(())
    }

    /// The file that `.gnu_debuglink` names, from the places where a debugger looks.
    fn separate_debug_file(&self, host: &Host) -> Option<Blob> {
        let link = debug::debug_link(&host.data)?;
        let name = Path::new(link.name).file_name()?;
        let file = self.file.as_ref()?.canonicalize().ok()?;
        let directory = file.parent()?;
        let installed = directory.strip_prefix("/").ok().map(|path| Path::new(SYSTEM_DEBUG_FILES).join(path));
        let places = [directory.to_owned(), directory.join(".debug")].into_iter().chain(installed);
        let files = places.map(|place| place.join(name)).filter(|path| path.is_file());
        files.filter_map(|path| Blob::open(&path).ok()).find(|data| link.matches(data))
    }
}

/// The kernels of a bundle's first code object that has DWARF. Damage is left for whoever checks the bundle to report.
fn declared_in(bundle: &Bundle) -> Option<HashMap<String, Function>> {
    let contents = bundle.open(HashCheck::Skip).ok()?;
    let payload =
        bundle.device_entries().filter_map(|entry| contents.payload(entry).ok()).find(|it| debug::is_present(it))?;
    let object = CodeObject::parse(&payload).ok()?;
    let declared = kernel_declarations(&object, &object.symbols().ok()?, &object.metadata().ok()?.kernels).ok()?;
    let scoped = declared.into_iter().map(|(name, mut function)| {
        function.scope_local_types(&demangle::parameters(name).unwrap_or_default());
        (name.to_owned(), function)
    });
    Some(scoped.collect())
}

/// The DWARF of the kernels of a linked code object, by name.
pub(crate) fn kernel_declarations<'a>(
    object: &CodeObject<'_>,
    symbols: &Symbols<'_>,
    kernels: &[Kernel<'a>],
) -> Result<HashMap<&'a str, Function>> {
    if object.header().relocatable {
        return Ok(HashMap::new());
    }
    let names: HashMap<_, _> =
        kernels.iter().filter_map(|kernel| Some((symbols.entry_point(kernel)?.address, kernel.name))).collect();
    let functions = debug::functions(object.data(), &names.keys().copied().collect())?;
    Ok(functions.into_iter().filter_map(|(address, function)| Some((*names.get(&address)?, function))).collect())
}
