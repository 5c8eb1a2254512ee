//! Running the programs as a user would, and reading what they print.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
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

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.stderr.is_empty() { "" } else { "--- stderr\n" };
        write!(f, "{}{separator}{}--- exit {}", self.stdout, self.stderr, self.status)
    }
}

/// The value at `pointer`, such as `/name`, in each row of a JSON array.
#[track_caller]
pub fn column(rows: &Value, pointer: &str) -> Vec<Value> {
    let mut cells = Vec::new();
    for row in rows.as_array().unwrap() {
        cells.push(row.pointer(pointer).unwrap_or_else(|| panic!("{row} has no {pointer}")).clone());
    }
    cells
}

/// As [`column`], for values that are all text.
#[track_caller]
pub fn texts(rows: &Value, pointer: &str) -> Vec<String> {
    column(rows, pointer).iter().map(|cell| cell.as_str().unwrap().to_owned()).collect()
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

/// The commands that `gfxbin --help` lists, but for `help`.
pub fn subcommands() -> Vec<String> {
    let help = gfxbin("--help").stdout;
    let (_, list) = help.split_once("Commands:\n").unwrap();
    let mut names = Vec::new();
    for line in list.lines().take_while(|line| !line.is_empty()) {
        let continues_a_description = line.starts_with("   ");
        let name = line.split_whitespace().next().unwrap();
        if !continues_a_description && name != "help" {
            names.push(name.to_owned());
        }
    }
    names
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

    /// Adds fixtures under their file names.
    pub fn with_fixtures(mut self, paths: &[&str]) -> Self {
        for path in paths {
            self = self.with(path.rsplit('/').next().unwrap(), fixture(path));
        }
        self
    }

    /// Adds files below `directory`.
    pub fn with_tree(mut self, directory: &str, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Self {
        for (name, data) in files {
            self = self.with(&format!("{directory}/{}", name.as_ref()), data);
        }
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

    /// `rule: message` of each finding of `gfxbin validate`.
    pub fn findings(&self, arguments: &str) -> Vec<String> {
        let report = self.gfxbin(&format!("validate {arguments} --format json")).json();
        let findings = report.get("findings").unwrap();
        let (rules, messages) = (texts(findings, "/rule"), texts(findings, "/message"));
        rules.iter().zip(messages).map(|(rule, message)| format!("{rule}: {message}")).collect()
    }

    /// Runs a shell script here, which stops at its first failure. `$0` is `gfxbin`.
    pub fn shell(&self, script: &str) -> Run {
        Run::of(Command::new("sh").args(["-ec", script, env!("CARGO_BIN_EXE_gfxbin")]).current_dir(self.0.path()))
    }

    /// Each command line and its error. Each must exit with status 2 and add no file.
    #[track_caller]
    pub fn refusals(&self, command: &str, argument_lists: &[&str]) -> String {
        let before = self.names("");
        let mut transcript = Vec::new();
        for arguments in argument_lists {
            let run = self.gfxbin(&format!("{command} {arguments}")).exits(2);
            assert_eq!(self.names(""), before, "{arguments}");
            transcript.push(format!("$ gfxbin {command} {arguments}\n{}", run.stderr));
        }
        transcript.join("\n")
    }

    /// As [`Sandbox::gfxbin`], with `variables` such as `A=1 B=2` in the environment.
    pub fn gfxbin_under(&self, variables: &str, arguments: &str) -> Run {
        let variables = variables.split_whitespace().filter_map(|setting| setting.split_once('='));
        Run::of(command(self.0.path()).envs(variables).args(arguments.split_whitespace()))
    }
}
