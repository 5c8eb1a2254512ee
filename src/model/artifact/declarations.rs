//! Adds what debug information knows to the signatures of registered kernels.

use std::collections::HashMap;

use rayon::prelude::*;

use super::{Artifact, Bundle, Host, HostModule, debug_files::DebugFiles};
use crate::{
    Error, Result,
    analysis::launch::debug::{self, Function, HostTypes},
    base::demangle,
    format::{
        bundle::compressed::HashCheck,
        code_object::{CodeObject, Kernel, Symbols},
    },
};

impl Artifact {
    /// An error says what could not be read. The rest may have been added all the same.
    pub(super) fn add_debug_information(&self, host: &Host, modules: &mut [HostModule<'_>]) -> Result<()> {
        if modules.iter().all(|module| module.kernels.is_empty()) {
            return Ok(());
        }
        let DebugFiles { files, missing } = DebugFiles::find(&host.data, self.file.as_deref())?;
        if !files.is_empty() {
            declare(&files.iter().map(|file| &**file).collect::<Vec<_>>(), modules)?;
        }
        missing.map_or(Ok(()), |reason| Err(Error::refused(reason)))
    }
}

fn declare(files: &[&[u8]], modules: &mut [HostModule<'_>]) -> Result<()> {
    let with_kernels = modules.iter().filter(|module| !module.kernels.is_empty());
    let bundles: HashMap<_, _> = with_kernels.filter_map(|module| module.bundle).map(|it| (it.index, it)).collect();
    // A bundle that cannot be read is a finding of its own, and damaged DWARF in it is met again when layouts are compared.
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
    let types = HostTypes::read_all(files, declarations.iter().flatten().map(|(function, _)| function))?;
    // A name alone could be another file's type, if the kernel's own file was compiled without -g.
    let names_suffice = types.units >= modules.len();
    for (kernel, declaration) in modules.iter_mut().flat_map(|module| &mut module.kernels).zip(declarations) {
        if let Some((function, from_device)) = declaration
            && (names_suffice || from_device && types.knows_units())
        {
            kernel.signature.declare(types.translate(&function, kernel.name.starts_with("_Z")));
        }
    }
    Ok(())
}

/// The kernels of a bundle's first code object that has DWARF.
fn declared_in(bundle: &Bundle) -> Result<HashMap<String, Function>> {
    let contents = bundle.open(HashCheck::Skip)?;
    let mut functions = HashMap::new();
    for entry in bundle.device_entries() {
        let payload = contents.payload(entry)?;
        if !debug::is_present(&payload) {
            continue;
        }
        let object = CodeObject::parse(&payload)?;
        for (name, mut function) in kernel_declarations(&object, &object.symbols()?, &object.metadata()?.kernels)? {
            function.scope_local_types(&demangle::parameters(name).unwrap_or_default());
            functions.insert(name.to_owned(), function);
        }
        break;
    }
    Ok(functions)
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
