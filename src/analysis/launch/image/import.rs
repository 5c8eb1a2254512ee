//! The imported functions whose meaning is known.

/// A function outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Import {
    RegisterFatBinary,
    RegisterFunction,
    RegisterVariable,
    RegisterManagedVariable,
    RegisterImageReference,
    PushCallConfiguration,
    PopCallConfiguration,
    LaunchKernel,
    SetupArgument,
    LaunchByPointer,
    CopyMemory,
    FillMemory,
    NeverReturns,
    Other,
}

pub(super) const IMPORTS: &[(&str, Import)] = &[
    ("__hipRegisterFatBinary", Import::RegisterFatBinary),
    ("__hipRegisterFunction", Import::RegisterFunction),
    ("__hipRegisterVar", Import::RegisterVariable),
    ("__hipRegisterManagedVar", Import::RegisterManagedVariable),
    ("__hipRegisterSurface", Import::RegisterImageReference),
    ("__hipRegisterTexture", Import::RegisterImageReference),
    ("__hipPushCallConfiguration", Import::PushCallConfiguration),
    ("__hipPopCallConfiguration", Import::PopCallConfiguration),
    ("hipLaunchKernel", Import::LaunchKernel),
    ("hipLaunchKernel_spt", Import::LaunchKernel),
    ("hipLaunchCooperativeKernel", Import::LaunchKernel),
    ("hipExtLaunchKernel", Import::LaunchKernel),
    ("hipSetupArgument", Import::SetupArgument),
    ("hipLaunchByPtr", Import::LaunchByPointer),
    // A constructor ends here, even in a program that has the C library linked in.
    ("atexit", Import::Other),
    ("memcpy", Import::CopyMemory),
    ("memmove", Import::CopyMemory),
    ("memset", Import::FillMemory),
    ("__stack_chk_fail", Import::NeverReturns),
];

pub(super) fn known_import(name: &[u8]) -> Option<usize> {
    IMPORTS.iter().position(|(known, _)| known.as_bytes() == name)
}
