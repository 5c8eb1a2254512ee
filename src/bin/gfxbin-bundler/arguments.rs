//! LLVM's style of command line, which `clap` does not take: long options after one dash, and its own complaints.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use clap_lex::OsStrExt;
use gfxbin::{
    Error, Result,
    bundle::compressed::{self, HashCheck},
    bundler::Request,
};

use crate::environment::Defaults;

const WITH_VALUE: &str = "type targets input inputs output outputs bundle-align compression-level";
const SWITCHES: &str = "unbundle list allow-missing-bundles hip-openmp-compatible check-input-archive compress verbose no-verify color ###";

pub enum Action {
    Help,
    Version,
    Run(Box<Arguments>),
}

/// A request, and the options that are settled only after all are read.
#[derive(Default)]
pub struct Arguments {
    request: Request,
    has_type: bool,
    listed_inputs: Vec<PathBuf>,
    listed_outputs: Vec<PathBuf>,
    compress: Option<bool>,
    level: Option<i32>,
    verbose: Option<bool>,
}

impl Action {
    /// Fails with every complaint, each a line.
    pub fn parse(words: Vec<OsString>, program: &Path) -> Result<Self, Vec<String>> {
        let (mut arguments, mut complaints) = (Arguments::default(), Vec::new());
        let mut words = words.iter().map(OsString::as_os_str);
        let mut options_ended = false;
        while let Some(word) = words.next() {
            let option = word.strip_prefix("--").or(word.strip_prefix("-")).filter(|_| !options_ended);
            let option = option.unwrap_or_default();
            let (name, value) = option.split_once("=").map_or((option, None), |(name, value)| (name, Some(value)));
            let name = name.to_str().unwrap_or_default();
            let is_one_of = |names: &str| names.split(' ').any(|known| known == name);
            let outcome = match name {
                "" if word == "--" && !options_ended => {
                    options_ended = true;
                    continue;
                }
                "h" | "help" | "help-list" | "help-hidden" | "help-list-hidden" => return Ok(Self::Help),
                "version" => return Ok(Self::Version),
                _ if is_one_of(WITH_VALUE) => match value.or_else(|| words.next()) {
                    Some(value) => arguments.set(name, value),
                    None => Err("requires a value!".to_owned()),
                },
                _ if is_one_of(SWITCHES) => boolean(value.unwrap_or_default()).map(|on| arguments.switch(name, on)),
                _ => {
                    complaints.extend(unknown(word, name, program));
                    continue;
                }
            };
            complaints.extend(outcome.err().map(|reason| format!("for the --{name} option: {reason}")));
        }
        if !arguments.has_type {
            complaints.push("for the --type option: must be specified at least once!".to_owned());
        }
        if complaints.is_empty() { Ok(Self::Run(Box::new(arguments))) } else { Err(complaints) }
    }
}

fn unknown(word: &OsStr, name: &str, program: &Path) -> impl Iterator<Item = String> {
    let names = WITH_VALUE.split(' ').chain(SWITCHES.split(' '));
    let nearest = names.min_by_key(|known| strsim::levenshtein(name, known)).filter(|_| !name.is_empty());
    let complaint = format!("Unknown command line argument '{}'.  Try: '{} --help'", word.display(), program.display());
    [complaint].into_iter().chain(nearest.map(|nearest| format!("Did you mean '--{nearest}'?")))
}

fn boolean(value: &OsStr) -> Result<bool, String> {
    match value.to_str() {
        Some("" | "1" | "true" | "True" | "TRUE") => Ok(true),
        Some("0" | "false" | "False" | "FALSE") => Ok(false),
        _ => Err(format!("'{}' is invalid value for boolean argument! Try 0 or 1", value.display())),
    }
}

/// A number with the prefixes of C: `0x`, `0b`, and `0` for octal.
fn integer<T: TryFrom<i64>>(value: &OsStr, kind: &str) -> Result<T, String> {
    let text = value.to_string_lossy().to_ascii_lowercase();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text.as_str()), |digits| (-1, digits));
    let prefixed = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)].into_iter().find_map(|(prefix, radix)| {
        digits.strip_prefix(prefix).filter(|rest| !rest.is_empty()).map(|rest| u32::from_str_radix(rest, radix))
    });
    let number = prefixed.and_then(Result::ok).and_then(|number| T::try_from(sign * i64::from(number)).ok());
    number.ok_or_else(|| format!("'{}' value invalid for {kind} argument!", value.display()))
}

impl Arguments {
    fn set(&mut self, name: &str, value: &OsStr) -> Result<(), String> {
        let request = &mut self.request;
        match name {
            "type" => (request.file_type, self.has_type) = (value.to_string_lossy().into_owned(), true),
            "targets" => request.targets.extend(value.to_string_lossy().split(',').map(str::to_owned)),
            "input" => request.inputs.push(value.into()),
            "output" => request.outputs.push(value.into()),
            "inputs" => self.listed_inputs.extend(value.split(",").map(PathBuf::from)),
            "outputs" => self.listed_outputs.extend(value.split(",").map(PathBuf::from)),
            "bundle-align" => request.bundle_align = Some(integer(value, "uint")?),
            _ => self.level = Some(integer(value, "integer")?),
        }
        Ok(())
    }

    fn switch(&mut self, name: &str, on: bool) {
        let request = &mut self.request;
        match name {
            "unbundle" => request.unbundle = on,
            "list" => request.list = on,
            "allow-missing-bundles" => request.allow_missing_bundles = on,
            "hip-openmp-compatible" => request.hip_openmp_compatible = on,
            "check-input-archive" => request.check_input_archive = on,
            "no-verify" => request.hash_check = if on { HashCheck::Skip } else { HashCheck::Verify },
            "compress" => self.compress = Some(on),
            "verbose" => self.verbose = Some(on),
            // `-###` shows external commands instead of running them, and there are none. Nothing has colour.
            _ => {}
        }
    }

    pub fn into_request(self, defaults: Defaults, warn: impl Fn(&str)) -> Result<Request> {
        let mut request = self.request;
        let lists =
            [("input", &mut request.inputs, self.listed_inputs), ("output", &mut request.outputs, self.listed_outputs)];
        for (name, paths, listed) in lists.into_iter().filter(|(.., listed)| !listed.is_empty()) {
            if !paths.is_empty() {
                let reason = format!("-{name}s and -{name} cannot be used together, use only -{name} instead");
                return Err(Error::refused(reason));
            }
            warn(&format!("-{name}s is deprecated, use -{name} instead"));
            *paths = listed;
        }
        let options = compressed::Options {
            level: self.level.or(defaults.level),
            version: defaults.version,
            ..Default::default()
        };
        request.compression = self.compress.unwrap_or(defaults.compress).then_some(options);
        request.verbose = self.verbose.unwrap_or(defaults.verbose);
        Ok(request)
    }
}
