//! Running the programs as a user would, and building inputs for them.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use gfxbin::{bundle::plain, target::EntryId};
use tempfile::TempDir;

/// Compares text with `snapshots/<module>__<name>.snap`. `INSTA_UPDATE=always cargo test` rewrites the file.
macro_rules! snapshot {
    ($name:expr, $text:expr) => {{
        let module = module_path!().rsplit("::").next().unwrap_or_default();
        insta::with_settings!({ snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{module}__{}", $name), $text.to_string());
        });
    }};
}
pub(crate) use snapshot;

/// What a program printed, and how it ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.stderr.is_empty() { "" } else { "--- stderr\n" };
        write!(f, "{}{separator}{}--- exit {}", self.stdout, self.stderr, self.status)
    }
}

/// A path under `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(path)
}

/// The bytes of a fixture.
pub fn fixture(path: &str) -> Vec<u8> {
    fs::read(testdata(path)).unwrap()
}

/// `gfxbin`, ready to run in `directory` on an 80-column page.
pub fn command(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxbin"));
    command.current_dir(directory).env("COLUMNS", "80").env_remove("CLICOLOR_FORCE");
    for variable in
        ["HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
    {
        command.env_remove(variable);
    }
    command
}

/// Runs `gfxbin` in `testdata/`. The arguments are split at spaces.
pub fn gfxbin(arguments: &str) -> Run {
    Run::of(command(&testdata("")).args(arguments.split_whitespace()))
}

/// A temporary directory to run `gfxbin` in, so that outputs hold only relative paths.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Adds a file, and the directories above it.
    pub fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The sorted names in one of its directories.
    pub fn names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs `gfxbin` here. The arguments are split at spaces.
    pub fn gfxbin(&self, arguments: &str) -> Run {
        self.gfxbin_under("", arguments)
    }

    /// As [`Sandbox::gfxbin`], with `variables` such as `A=1 B=2` in the environment.
    pub fn gfxbin_under(&self, variables: &str, arguments: &str) -> Run {
        let variables = variables.split_whitespace().filter_map(|setting| setting.split_once('='));
        Run::of(command(self.0.path()).envs(variables).args(arguments.split_whitespace()))
    }
}

/// A plain bundle of any IDs and payloads, with no checks. An ID that starts with `gfx` gets the usual kind and triple.
pub fn bundle_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let id = |id: &str| {
        EntryId::new(if id.starts_with("gfx") { format!("hipv4-amdgcn-amd-amdhsa--{id}") } else { id.into() })
    };
    let ids: Vec<EntryId> = entries.iter().map(|(text, _)| id(text)).collect();
    plain::layout(&ids.iter().zip(entries).map(|(id, (_, payload))| (id, *payload)).collect::<Vec<_>>(), 8)
        .unwrap()
        .to_vec()
}

/// `bytes` with every `from` replaced by `to`, which has the same length.
pub fn replaced(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let places: Vec<usize> = memchr::memmem::find_iter(&bytes, from).collect();
    assert!(!places.is_empty(), "{} is not there", from.escape_ascii());
    for start in places {
        bytes.splice(start..start + from.len(), to.iter().copied());
    }
    bytes
}

/// `bytes` with `patch` written at `offset`.
pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes.splice(offset..offset + patch.len(), patch.iter().copied());
    bytes
}

/// `testdata/objects/kernels-gfx1100.hsaco`, made out to be for another processor of four digits.
pub fn object_for(processor: &str) -> Vec<u8> {
    let machine = gfxbin::target::Processor::named(processor).unwrap().machine;
    let mut bytes = fixture("objects/kernels-gfx1100.hsaco");
    if processor < "gfx1100" {
        // `s_sleep 0` and `s_endpgm` start each kernel, since the rest is not this processor's code.
        let object = gfxbin::code_object::CodeObject::parse(&bytes).unwrap();
        let (metadata, symbols) = (object.metadata().unwrap(), object.symbols().unwrap());
        let code = |kernel| object.symbol_data(symbols.entry_point(kernel).unwrap()).unwrap();
        let starts: Vec<_> =
            metadata.kernels.iter().map(|it| code(it).as_ptr().addr() - bytes.as_ptr().addr()).collect();
        for start in starts {
            bytes = patched(bytes, start, &[0, 0, 0x8e, 0xbf, 0, 0, 0x81, 0xbf]);
        }
    }
    patched(replaced(bytes, b"gfx1100", processor.as_bytes()), 48, &[machine])
}
