//! What a pasted log says of the GPU, the release, the library and the error.

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;

use crate::target::{TargetId, Version, parse_targets};

/// What was taken from a log.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Log {
    /// The error, as the log words it.
    pub error: Option<String>,
    /// What sort of error that is.
    pub kind: Option<LoggedError>,
    /// The GPUs, in the runtime's order.
    pub gpus: Vec<TargetId>,
    /// The ROCm release.
    pub rocm: Option<Version>,
    /// The library or Tensile directory that failed.
    pub library: Option<String>,
    /// The mangled names of the kernels that were not found.
    pub kernels: Vec<String>,
}

/// A sort of error that ROCm or its libraries report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoggedError {
    /// A kernel or variable is not in the code that was loaded.
    MissingSymbol,
    /// rocBLAS or hipBLASLt cannot read its files.
    Tensile,
    /// No kpack archive has the code.
    Kpack,
    /// No code was found for the GPU, or it did not load.
    NoCode,
    /// The GPU refused code that it was given.
    BadInstruction,
    /// The runtime sees no GPU.
    NoDevice,
}

/// The errors, the most telling first.
const ERRORS: &[(LoggedError, &str)] = &[
    (
        LoggedError::MissingSymbol,
        "Cannot find Symbol|Cannot find the function|Cannot create GlobalVar Obj|hipErrorNotFound|named symbol not found",
    ),
    (
        LoggedError::Tensile,
        r"(?:rocBLAS|rocblaslt|hipBLASLt|rocsparselt) error: (?:Cannot read|Could not load|Could not initialize Tensile library)",
    ),
    (LoggedError::Kpack, r"kpack_load_code_object failed(?: with error: \d+)?"),
    (LoggedError::BadInstruction, "HSA_STATUS_ERROR_(?:INVALID_ISA|ILLEGAL_INSTRUCTION)"),
    (
        LoggedError::NoCode,
        "hipError(?:InvalidDeviceFunction|InvalidImage|NoBinaryForGpu|InvalidKernelFile|SharedObjectInitFailed|InvalidSymbol)\
         |invalid device (?:function|symbol)|device kernel image is invalid|no kernel image is available|invalid kernel file\
         |shared object initialization failed|Unable to find code object for all current devices|Cannot find CO in the bundle\
         |No compatible code objects found|Missing CO for these ISAs",
    ),
    (LoggedError::NoDevice, "hipErrorNoDevice|no ROCm-capable device is detected|No HIP GPUs are available"),
];

const TARGET: &str = r"(gfx[0-9a-f]{3,4}(?:-strict)?(?::(?:sramecc|xnack)[+-])*)";

/// Lines that list each GPU of the machine. `{}` is the target.
const DEVICE_LISTS: &[&str] = &[
    // llama.cpp and PyTorch.
    r"Device \d+: [^\n]*?, {}",
    r#"gcnArchName\W{1,4}{}"#,
    r"GPU(?: models and configuration| \d+):[^\n]*?{}",
    // HIP up to 6.4. The bundle's own entries are listed after these, as "is supported" or with offsets.
    r"amdhsa--{} - \[(?:Not )?Found\]",
];

/// Lines that name the GPU which failed.
const FAILED_DEVICES: &[&str] = &[
    r"for GPU arch ?: ?{}",
    r"(?:Cannot read|Could not load)[^\n]*?TensileLibrary\w*?_{}",
    r"No compatible code objects found (?:for|with)[^\n]*?{}",
    r"Missing CO for these ISAs[^\n]*?(?:\n[^\n]*?)??{}",
    r"for device:? [\w-]*?{}",
    r"--offload-arch={}",
];

/// Where the release is stated, the most reliable first.
const RELEASES: &[&str] = &[
    r"HIP runtime version:? *(\d+\.\d+)",
    r"(?:ROCM|HIP) used to build PyTorch:? *(\d+\.\d+)",
    r"\+rocm(\d+\.\d+)",
    r"(?:ROCm|HIP) version\W{0,3}(\d+\.\d+)",
    r"version\.hip\W{0,4}(\d+\.\d+)",
    r"/rocm-(\d+\.\d+)",
];

fn pattern(text: &str) -> Regex {
    let text = text.replace("{}", TARGET);
    RegexBuilder::new(&text).case_insensitive(true).build().expect("the patterns here are fixed, and tested")
}

/// The first group of each match.
fn captures<'a>(regex: &str, text: &'a str) -> Vec<&'a str> {
    pattern(regex).captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

impl Log {
    /// Reads the output of a program that failed. What it does not say stays empty.
    pub fn parse(text: &str) -> Self {
        // Terminals colour text, and reports fold or pad it.
        let text = pattern(r"\x1b\[[0-9;]*m").replace_all(text, "").replace("\r\n", "\n").replace('\r', "\n");
        let text = &pattern(r"[ \t\u{a0}]+").replace_all(&text, " ");
        let error =
            ERRORS.iter().find_map(|(kind, regex)| Some((*kind, pattern(regex).find(text)?.as_str().to_owned())));
        let mut kernels = captures(r"(?:Cannot find Symbol with name|Cannot find the function):\s*([\w$.?@]+)", text);
        kernels.sort_unstable();
        kernels.dedup();
        let (kind, error) = error.unzip();
        Self {
            error,
            kind,
            gpus: gpus(text),
            rocm: RELEASES.iter().flat_map(|regex| captures(regex, text)).find_map(|number| number.parse().ok()),
            library: library(text),
            kernels: kernels.into_iter().map(str::to_owned).collect(),
        }
    }
}

fn gpus(text: &str) -> Vec<TargetId> {
    let first_found = |regexes: &[&str]| {
        let mut lists = regexes.iter().map(|regex| captures(regex, text)).filter(|names| !names.is_empty());
        let mut targets: Vec<TargetId> = Vec::new();
        // Each process, and each library, repeats its list.
        for target in lists.next().into_iter().flatten().filter_map(|name| name.parse().ok()) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        targets
    };
    let (listed, failed) = (first_found(DEVICE_LISTS), first_found(FAILED_DEVICES));
    if !listed.is_empty() && failed.iter().all(|gpu| listed.iter().any(|other| other.name() == gpu.name())) {
        return listed;
    }
    if !failed.is_empty() {
        return failed;
    }
    let products = captures(r"(?:Device \d+|GPU models and configuration|GPU \d+): ([^,\n]+)", text);
    let products: Vec<TargetId> = products.into_iter().filter_map(|name| parse_targets(name).ok()).flatten().collect();
    // A log that names a single processor means that one.
    let named = first_found(&["{}"]);
    if products.is_empty() && named.len() == 1 { named } else { products }
}

fn library(text: &str) -> Option<String> {
    let tensile = captures(r#"(?:Cannot read|Could not load):? "?([^\s"]+?)[/\\]+TensileL"#, text);
    let failing = captures(r#"(?:error|fail|cannot|unable)[^\n]*?[\s"'(]([\w./+-]+\.so(?:\.\d+)*)"#, text);
    tensile.into_iter().chain(failing).next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    fn taken(text: &str) -> String {
        let log = Log::parse(text);
        let rocm = log.rocm.map(|rocm| rocm.to_string());
        let parts = [
            log.kind.map(|kind| format!("{kind:?}")),
            Some(words::join(log.gpus)),
            rocm,
            log.library,
            log.kernels.first().cloned(),
        ];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn each_source_gives_its_facts() {
        for (text, facts) in [
            (
                ":0:hip_global.cpp  :114 : 12 us: [pid:7] Cannot find Symbol with name: _Z1kPf \r\nAborted",
                "MissingSymbol | _Z1kPf",
            ),
            (
                "rocBLAS error: Cannot read /opt/rocm-6.2.4/lib/rocblas/library/TensileLibrary.dat: Illegal seek for GPU arch : gfx1031\n\
                 List of available TensileLibrary Files :\n\"/opt/rocm-6.2.4/lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat\"",
                "Tensile | gfx1031 | 6.2 | /opt/rocm-6.2.4/lib/rocblas/library",
            ),
            (
                "rocblaslt error: Could not load /x/hipblaslt/library/TensileLibrary_lazy_gfx1103.dat",
                "Tensile | gfx1103 | /x/hipblaslt/library",
            ),
            (
                "  Device 0: AMD Radeon RX 7900 XTX, gfx1100 (0x1100), VMM: no\n  Device 1: AMD Radeon Graphics, gfx1036 (0x1036)\n\
                 \x1b[31mROCm error: invalid device function\x1b[0m",
                "NoCode | gfx1100, gfx1036",
            ),
            (
                "Device 0: AMD Radeon RX 6700 XT, compute capability 10.3\nCUDA error: invalid device function",
                "NoCode | gfx1031",
            ),
            (
                "PyTorch version: 2.12.0+rocm10.0.0\nHIP runtime version: 7.15.26310\ngcnArchName='gfx90a:sramecc+:xnack-'\nHIP error: INVALID KERNEL FILE",
                "NoCode | gfx90a:sramecc+:xnack- | 10.0",
            ),
            (
                ":1:hip_code_object.cpp: hipErrorNoBinaryForGpu: Unable to find code object for all current devices!\n Devices:\n\
                 amdgcn-amd-amdhsa--gfx1032 - [Not Found]\n Bundled Code Objects:\n hipv4-amdgcn-amd-amdhsa--gfx1030 - [code object v4 is amdgcn-amd-amdhsa--gfx1030]",
                "NoCode | gfx1032",
            ),
            (
                ":1:hip_fatbin.cpp :259 : Missing CO for these ISAs - \n:1:hip_fatbin.cpp :262 :  amdgcn-amd-amdhsa--gfx1102",
                "NoCode | gfx1102",
            ),
            (
                ":1:hip_fatbin.cpp: No compatible code objects found for: gfx1151, value of HIP_FORCE_SPIRV_CODEOBJECT: 0",
                "NoCode | gfx1151",
            ),
            (
                "kpack_load_code_object failed with error: 13 for /v/torch/lib/libtorch_hip.so on gfx942",
                "Kpack | gfx942 | /v/torch/lib/libtorch_hip.so",
            ),
            ("built for gfx90a and gfx942; all is well", ""),
        ] {
            assert_eq!(taken(text), facts, "{text}");
        }
    }
}
