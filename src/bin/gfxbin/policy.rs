//! What `validate` and `diff` share: the levels of rules, `gfxbin.toml`, and the formats for findings.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use gfxbin::{
    Error, Result,
    report::{Report, write_junit, write_sarif},
    validate::{Finding, Level, Options, RuleSelector},
};

use crate::view::{self, Format, Status, View};

#[derive(Debug, clap::Args)]
pub struct PolicyArgs {
    /// Do not report these rules
    #[arg(short = 'A', long, value_name = "RULES", value_delimiter = ',', display_order = 50)]
    allow: Vec<RuleSelector>,
    /// Report these rules as warnings
    #[arg(short = 'W', long, value_name = "RULES", value_delimiter = ',', display_order = 51)]
    warn: Vec<RuleSelector>,
    /// Report these rules as errors; "warnings" stands for every warning
    #[arg(short = 'D', long, value_name = "RULES", value_delimiter = ',', display_order = 52)]
    deny: Vec<RuleSelector>,
    /// Also report notes
    #[arg(long, display_order = 53)]
    notes: bool,
    /// Read settings from this file [default: ./gfxbin.toml, if it exists]
    #[arg(long, value_name = "FILE", display_order = 54)]
    config: Option<PathBuf>,
    /// Do not read ./gfxbin.toml
    #[arg(long, conflicts_with = "config", display_order = 55)]
    no_config: bool,
}

impl PolicyArgs {
    /// The settings of the file, with those of the command line over them.
    pub fn options(&self) -> Result<Options> {
        let beside = Some(Path::new(Options::FILE_NAME)).filter(|path| !self.no_config && path.exists());
        let mut options = self.config.as_deref().or(beside).map(Options::load).transpose()?.unwrap_or_default();
        let mut levels = BTreeMap::new();
        for (subjects, level) in [(&self.allow, Level::Allow), (&self.warn, Level::Warn), (&self.deny, Level::Deny)] {
            for subject in subjects {
                if *levels.entry(*subject).or_insert(level) != level {
                    let name =
                        if let RuleSelector::Rule(rule) = subject { rule.description().name } else { "warnings" };
                    return Err(Error::refused(format!("{name} is given to two of --allow, --warn and --deny")));
                }
            }
        }
        options.policy.levels.extend(levels);
        options.policy.show_notes = self.notes;
        Ok(options)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FindingsFormat {
    #[value(alias = "text")]
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
    Sarif,
    Junit,
}

// A `View` for results that hold findings. clap would show a doc comment as the description of the command.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct FindingsView {
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value = "table", display_order = 100)]
    format: FindingsFormat,
    /// Shorten no name and no list
    #[arg(short, long, display_order = 101)]
    verbose: bool,
}

impl FindingsView {
    /// Prints the `report` of `command`, or its `findings`, to standard output, and `errors` to standard error.
    pub fn show(self, command: &str, report: &impl Report, findings: &[Finding], errors: &[Error]) -> Result<Status> {
        let format = match self.format {
            FindingsFormat::Sarif => return view::print(errors, |out, _| write_sarif(findings, errors, out)),
            FindingsFormat::Junit => return view::print(errors, |out, _| write_junit(command, findings, errors, out)),
            FindingsFormat::Table => Format::Table,
            FindingsFormat::Json => Format::Json,
            FindingsFormat::Markdown => Format::Markdown,
        };
        View { format, verbose: self.verbose }.show(report, errors)
    }
}
