//! Rules about what the ROCm loader asks of a code object as a whole.

use super::{Checked, Fault, Rule};
use crate::{
    Location, Result,
    base::demangle,
    model::artifact::{Container, MachineCode},
    target::OffloadKind,
};

pub(super) fn check(path: &Location, device: &MachineCode<'_>, checked: &mut Checked) -> Result<()> {
    let (object, faults) = (&device.object, &mut checked.faults);
    check_flags(device, faults);
    if object.header().relocatable && is_waiting_for_a_linker(path, device) {
        checked.summary.leave_unchecked("code object", "it is not linked yet, so whether it will load is not known", 1);
        return Ok(());
    }
    if object.header().relocatable || !object.has_load_segment()? {
        faults.push(device.fault(Rule::NotLoadable, "the code object has no segment to load, so it was not linked"));
        return Ok(());
    }
    if !object.has_symbol_table() && !device.metadata.kernels.is_empty() {
        faults.push(device.fault(Rule::StrippedCodeObject, "the code object's .symtab or .strtab was stripped"));
    }
    let undefined = object.undefined_symbols()?;
    faults.extend(undefined.into_iter().map(|name| undefined_symbol(device, &String::from_utf8_lossy(name))));
    Ok(())
}

/// Whether an unlinked object lies where a build keeps its intermediate files, and not where a runtime would be given it.
fn is_waiting_for_a_linker(path: &Location, device: &MachineCode<'_>) -> bool {
    let bundle = device.bundle;
    match bundle.container {
        Container::Bundle => bundle.section.is_none() && device.entry.id.offload_kind() != OffloadKind::HipV4,
        // A program that holds an unlinked object among its data may link it at run time.
        Container::CodeObject => {
            let suffix = path.name().rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
            let has_no_kernel = device.metadata.kernels.is_empty();
            bundle.member.is_some() || bundle.embedded.is_some() || has_no_kernel || matches!(&*suffix, "o" | "obj")
        }
        _ => true,
    }
}

fn check_flags(device: &MachineCode<'_>, faults: &mut Vec<Fault>) {
    let header = device.object.header();
    let (Some(processor), Some(target)) =
        (header.processor().filter(|known| known.generation.is_some()), header.target())
    else {
        return;
    };
    for feature in header.features_set().filter(|feature| !processor.has_feature(feature)) {
        let message = format!("the ELF flags set {feature}, which {} does not have", processor.name);
        faults.push(device.fault(Rule::UnsupportedFeature, message));
    }
    if target.is_generic() && (header.generic_version() == 0 || header.version().is_some_and(|version| version < 6)) {
        let message = format!("{} needs code object v6 and a generic version in the ELF flags", processor.name);
        faults.push(device.fault(Rule::UnsupportedFeature, message).with_fix("Build with -mcode-object-version=6."));
    }
}

fn undefined_symbol(device: &MachineCode<'_>, name: &str) -> Fault {
    let fault = |message| device.fault(Rule::UndefinedSymbol, message);
    if let Some((construct, _)) = name.split_once("__hipstdpar_unsupported") {
        let construct = match construct {
            "__ASM" => "inline assembly",
            "__CXX_EXCEPTION" => "a C++ exception",
            builtin => builtin,
        };
        fault("code that --hipstdpar moved to the GPU uses something that the GPU does not support")
            .with_detail(construct)
            .with_fix("Keep that construct out of the functions that parallel algorithms call.")
    } else if ["__ocml_", "__ockl_", "__oclc_"].iter().any(|prefix| name.starts_with(prefix)) {
        fault("the ROCm device libraries were not linked, so their symbols are undefined")
            .with_detail(name)
            .with_fix("Link ocml.bc, ockl.bc and the oclc_*.bc settings into the bitcode; with clang, drop -nogpulib.")
    } else if name.starts_with("__kmpc_") {
        fault("the OpenMP device runtime was not linked, so its symbols are undefined")
            .with_detail(name)
            .with_symptom("The image fails to load, and none of its target regions runs on the GPU.")
            .with_fix("Install the OpenMP device runtime for this compiler, and drop -nogpulib.")
    } else {
        fault("the code object uses symbols that nothing defines").with_detail(demangle::signature(name))
    }
}
