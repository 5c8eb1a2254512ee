//! Random command lines, among those for which LLVM 22 has one right answer.

use fastrand::Rng;

const TYPES: &[&str] = &["i", "ii", "cui", "hipi", "d", "s", "ll", "bc", "gch", "ast", "o", "o", "o", "o", "o", "o"];
const HOSTS: &[&str] = &[
    "x86_64-unknown-linux-gnu",
    "x86_64-pc-linux-gnu",
    "x86_64-redhat-linux-gnu-",
    "x86_64-linux-gnu-",
    "x86_64-pc-windows-",
    "x86_64-w64-mingw32-",
    "aarch64--linux-gnu",
    "powerpc64le-ibm-linux-",
];
/// The spellings of each processor. A list takes one from a row, so that no request has two answers.
const DEVICES: &[&[&str]] = &[
    &["gfx906", "gfx906:xnack+", "gfx906:xnack-", "gfx906:sramecc+:xnack-"],
    &["gfx90a", "gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-", "gfx90a:sramecc-"],
    &["gfx900", "gfx9-generic", "gfx9-generic:xnack-"],
    &["gfx1030", "gfx1030:xnack+", "gfx10-3-generic"],
    &["gfx1250"],
];
const OTHERS: &[&str] =
    &["openmp-nvptx64-nvidia-cuda--sm_70", "hip-spirv64-amd-amdhsa--amdgcnspirv", "openmp-x86_64-pc-linux-gnu"];
const MISTAKES: &[&str] = &[
    "-list",
    "-unbundle",
    "-unbundle=false",
    "-check-input-archive",
    "-type=a",
    "-type=zz",
    "-inputs=a,b",
    "-input=missing",
    "-output=extra",
    "-compress=maybe",
    "-bundle-align=-1",
    "-unbundel",
    "-color=maybe",
    "stray",
];
const BAD_TARGETS: &[&str] = &[
    "hip-amdgcn",
    "cuda-nvptx64-nvidia-cuda--sm_70",
    "hip-foo-amd-amdhsa--gfx906",
    "host-s390x-ibm-linux-gnu",
    "hip-amdgcn-amd-amdhsa--gfx908,hip-amdgcn-amd-amdhsa--gfx908",
    "hip-amdgcn-amd-amdhsa--gfx908:xnack+,hip-amdgcn-amd-amdhsa--gfx908",
];

pub struct Random(pub Rng);

impl Random {
    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.0.u32(..cases) == 0
    }

    pub fn file_type(&mut self) -> &'static str {
        self.pick(TYPES)
    }

    pub fn targets(&mut self) -> Vec<String> {
        let mut targets = Vec::new();
        for spellings in DEVICES {
            let (kind, environment) = (self.pick(&["hip", "hip", "hipv4", "openmp"]), self.pick(&["", "", "unknown"]));
            let id = format!("{kind}-amdgcn-amd-amdhsa-{environment}-{}", self.pick(spellings));
            if self.0.bool() {
                targets.push(id);
            }
        }
        if self.one_in(3) {
            targets.push(self.pick(OTHERS).to_owned());
        }
        if targets.is_empty() || !self.one_in(6) {
            targets.push(format!("host-{}", self.pick(HOSTS)));
        }
        self.0.shuffle(&mut targets);
        targets
    }

    /// Some of what is stored, or any targets at all.
    pub fn requests(&mut self, stored: &[String]) -> Vec<String> {
        let mut requests = if self.0.bool() { stored.to_vec() } else { self.targets() };
        self.0.shuffle(&mut requests);
        requests.truncate(self.0.usize(1..=requests.len()));
        requests
    }

    /// Lines that repeat, as code does, so that they compress.
    pub fn payload(&mut self) -> Vec<u8> {
        let lines: Vec<String> = (0..64).map(|_| format!("{:x} {}\n", self.0.u64(..), self.0.u8(..))).collect();
        let count = [0, 1, 40, 5000][self.0.usize(..4)];
        let mut bytes: Vec<u8> = (0..count).flat_map(|_| lines[self.0.usize(..64)].bytes()).collect();
        bytes.truncate(bytes.len().saturating_sub(self.0.usize(..3)));
        bytes
    }

    /// One option, in any of its spellings.
    pub fn option(&mut self, name: &str, value: &str) -> Vec<String> {
        let name = format!("{}{name}", self.pick(&["-", "--"]));
        if self.0.bool() { vec![format!("{name}={value}")] } else { vec![name, value.to_owned()] }
    }

    /// `-input` for each of `paths`, or the older `-inputs`.
    pub fn files(&mut self, name: &str, paths: &[String]) -> Vec<String> {
        if self.one_in(5) {
            return self.option(&format!("{name}s"), &paths.join(","));
        }
        paths.iter().flat_map(|path| self.option(name, path)).collect()
    }

    /// Each of `flags`, half of the time.
    pub fn some_of(&mut self, flags: &[&str]) -> Vec<String> {
        flags.iter().filter(|_| self.0.bool()).map(|flag| (*flag).to_owned()).collect()
    }

    /// Arguments that should make a sound command line fail.
    pub fn mistake(&mut self) -> Vec<String> {
        if self.0.bool() {
            return vec![self.pick(MISTAKES).to_owned()];
        }
        let targets = self.pick(BAD_TARGETS);
        let mut arguments = vec!["-input=/dev/null".to_owned(); targets.split(',').count()];
        arguments.push(format!("-targets={targets}"));
        arguments
    }
}
