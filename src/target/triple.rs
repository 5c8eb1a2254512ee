//! Target triples, as far as entry IDs need them: LLVM's normal form, and when two spellings mean the same.

/// The starts of the architecture names that LLVM knows.
const ARCHITECTURES: &str = "aarch64 amd64 amdgcn amdgpu amdil arc arm avr bpf csky dxil hexagon hsail i386 i486 i586 i686 \
    kalimba lanai loongarch m68k mips msp430 nvptx powerpc ppc r600 renderscript riscv s390x shave sparc spir systemz tce \
    thumb ve wasm x86_64 xcore xscale xtensa";
/// Any other vendor, such as `redhat`, counts as `unknown`.
const VENDORS: &str = "amd apple csr fsl ibm img intel mesa meta mti nvidia oe pc scei sie suse";
/// The starts of the operating systems that a triple may name with its vendor left out.
const SYSTEMS: &str = "aix amdhsa amdpal cuda cygwin darwin freebsd linux macos mingw netbsd openbsd win32 windows";

fn starts_with_one_of(text: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| text.starts_with(start))
}

/// The four fields of a triple. One that is left out is `unknown`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Triple<'a>(pub(super) [&'a str; 4]);

impl<'a> Triple<'a> {
    /// Normalises `text` as `clang-offload-bundler` does.
    pub(super) fn new(text: &'a str) -> Self {
        let mut fields = text.split('-');
        let fields = std::array::from_fn(|_| fields.next().filter(|field| !field.is_empty()).unwrap_or("unknown"));
        let [architecture, vendor, os, environment] = match fields {
            [architecture, os, environment, _] if starts_with_one_of(os, SYSTEMS) => {
                [architecture, "unknown", os, environment]
            }
            fields => fields,
        };
        let (os, environment) = match (os, environment) {
            ("amdhsa", _) => (os, ""),
            ("windows" | "win32", "unknown") => ("windows", "msvc"),
            ("win32", _) => ("windows", environment),
            ("mingw32", _) => ("windows", "gnu"),
            ("cygwin", _) => ("windows", "cygnus"),
            other => other,
        };
        Self([architecture, vendor, os, environment])
    }

    pub(super) fn has_known_architecture(self) -> bool {
        starts_with_one_of(self.0[0], ARCHITECTURES)
    }

    /// The fields without aliases, unknown vendors and version numbers.
    pub(super) fn meaning(self) -> [&'a str; 4] {
        let [architecture, vendor, os, environment] = self.0;
        let architecture = match architecture {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "ppc64le" => "powerpc64le",
            name if name.starts_with("amdgpu") => "amdgcn",
            name => name,
        };
        let vendor = if VENDORS.split(' ').any(|known| known == vendor) { vendor } else { "unknown" };
        let unversioned = |field: &'a str| field.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        [architecture, vendor, unversioned(os), unversioned(environment)]
    }
}
