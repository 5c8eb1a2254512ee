//! `gfxbin.toml`: the [`Options`] of a project, kept in its repository.
//!
//! Unknown keys are errors, because a misspelt one would switch a check off without a word.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, str::FromStr};

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error as _};

use super::{Baseline, Budget, Exemption, Level, Options, PathPattern, Policy, Rule, RuleSelector, Scope};
use crate::{
    Error, Result,
    base::words,
    model::runtime::Version,
    target::{TargetId, parse_targets},
};

pub(super) fn parse(text: &str) -> Result<Options> {
    let File { require, rocm, baseline, rules, budget, exempt } =
        toml::from_str(text).map_err(|error| explain(text, &error))?;
    let levels = rules.into_iter().map(|(Parsed(selector), Parsed(level))| (selector, level)).collect();
    let exemptions = exempt.into_iter().map(|Coherent(exemption)| exemption).collect();
    Ok(Options {
        policy: Policy { show_notes: false, levels, exemptions },
        require: require.0,
        rocm: rocm.map(|rocm| version(text, &rocm)).transpose()?,
        budgets: budget.into_iter().map(|Coherent(budget)| budget).collect(),
        baseline: baseline.as_deref().map(Baseline::from),
    })
}

/// Read from the text, because TOML takes an unquoted 7.10 for the number 7.1.
fn version(text: &str, value: &toml::Spanned<toml::Value>) -> Result<Version> {
    let written = value.get_ref().as_str().or(text.get(value.span())).unwrap_or_default();
    written.parse().map_err(|error| on_line(text, value.span().start, error))
}

fn on_line(text: &str, offset: usize, message: impl Display) -> Error {
    Error::refused(format!("line {}: {message}", text.get(..offset).unwrap_or_default().matches('\n').count() + 1))
}

/// One line that names the place, and suggests the nearest of the names that serde lists in backticks.
fn explain(text: &str, error: &toml::de::Error) -> Error {
    let message = error.message().trim_end();
    let mut names = message.split('`').skip(1).step_by(2);
    let typed = names.next().filter(|_| message.starts_with("unknown "));
    let hint = typed.map(|typed| words::suggestion(typed, names)).unwrap_or_default();
    let message = message.replace("unknown field", "unknown key").replace("expected u64", "expected a whole number");
    on_line(text, error.span().map_or(0, |span| span.start), message + &hint)
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct File {
    require: Targets,
    baseline: Option<PathBuf>,
    rocm: Option<toml::Spanned<toml::Value>>,
    rules: BTreeMap<Parsed<RuleSelector>, Parsed<Level>>,
    budget: Vec<Coherent<Budget>>,
    exempt: Vec<Coherent<Exemption>>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct BudgetTable {
    path: Option<Parsed<PathPattern>>,
    kernel: Option<Parsed<Regex>>,
    target: Targets,
    size: Option<Bytes>,
    spills: Option<u64>,
    scratch: Option<Bytes>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct ExemptTable {
    rule: Option<Parsed<Rule>>,
    path: Option<Parsed<PathPattern>>,
    kernel: Option<Parsed<Regex>>,
    target: Targets,
    /// For the people who read the file.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

fn scope(path: Option<Parsed<PathPattern>>, kernel: Option<Parsed<Regex>>, target: Targets) -> Scope {
    Scope { path: path.map(|path| path.0), kernel: kernel.map(|kernel| kernel.0), targets: target.0 }
}

/// A table whose keys make sense together.
struct Coherent<T>(T);

impl<'de> Deserialize<'de> for Coherent<Budget> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let BudgetTable { path, kernel, target, size, spills, scratch } = BudgetTable::deserialize(deserializer)?;
        let (size, scratch) = (size.map(|size| size.0), scratch.map(|scratch| scratch.0));
        if size.or(spills).or(scratch).is_none() {
            return Err(D::Error::custom("a budget needs size, spills or scratch"));
        }
        if size.is_some() && kernel.is_some() {
            return Err(D::Error::custom("size limits a file or a target, so it cannot share a budget with kernel"));
        }
        Ok(Self(Budget { scope: scope(path, kernel, target), size, spills, scratch }))
    }
}

impl<'de> Deserialize<'de> for Coherent<Exemption> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ExemptTable { rule, path, kernel, target, .. } = ExemptTable::deserialize(deserializer)?;
        if rule.is_none() && path.is_none() && kernel.is_none() && target.0.is_empty() {
            return Err(D::Error::custom("an exemption needs a rule, path, kernel or target"));
        }
        Ok(Self(Exemption { rule: rule.map(|rule| rule.0), scope: scope(path, kernel, target) }))
    }
}

/// A string, read as the command line reads it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parsed<T>(T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Default)]
struct Targets(Vec<TargetId>);

impl<'de> Deserialize<'de> for Targets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string of targets, or an array of them")]
        enum Written {
            One(String),
            Many(Vec<String>),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::One(text) => text,
            Written::Many(items) => items.join(","),
        };
        parse_targets(&text).map(Self).map_err(D::Error::custom)
    }
}

struct Bytes(u64);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a number of bytes, or a size such as \"200 MB\"")]
        enum Written {
            Number(u64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(bytes) => Ok(Self(bytes)),
            Written::Text(text) => words::parse_size(&text).map(Self).ok_or_else(|| {
                D::Error::custom(format!("\"{text}\" is not a size; write one such as \"200 MB\" or \"1.5 GiB\""))
            }),
        }
    }
}
