//! `--target` and `--kernel`, and target lists in general.

use gfxbin::{Error, artifact::Selection, input::InputSummary, target::TargetId, words};
use regex::Regex;

use crate::view::{self, Status};

/// One argument that holds any number of targets.
#[derive(Debug, Clone)]
pub struct TargetList(Vec<TargetId>);

impl std::str::FromStr for TargetList {
    type Err = Error;

    /// A file may hold code for another vendor's targets, so any target ID will do, besides the names of AMD GPUs.
    fn from_str(text: &str) -> Result<Self, Error> {
        match (gfxbin::target::parse_targets(text), TargetId::parse_list(text)) {
            (Ok(targets), _) => Ok(Self(targets)),
            (Err(_), Ok(targets)) if !targets.is_empty() => Ok(Self(targets)),
            (Err(error), _) => Err(error),
        }
    }
}

impl TargetList {
    pub fn flatten(lists: &[Self]) -> Vec<TargetId> {
        lists.iter().flat_map(|list| list.0.iter().cloned()).collect()
    }
}

/// `--kernel`.
#[derive(Debug, Clone)]
struct Pattern {
    typed: String,
    regex: Regex,
}

impl std::str::FromStr for Pattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        Ok(Self { typed: typed.to_owned(), regex: Selection::pattern(typed)? })
    }
}

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only these targets, products or families, such as gfx90a,MI300X,RDNA3
    #[arg(short, long, value_name = "TARGETS")]
    target: Vec<TargetList>,
    /// Only kernels whose mangled or demangled name has a match; a pasted signature works too
    #[arg(short, long, value_name = "REGEX")]
    kernel: Option<Pattern>,
}

impl Filter {
    pub fn selection(&self) -> Selection {
        Selection {
            targets: TargetList::flatten(&self.target),
            kernel: self.kernel.as_ref().map(|pattern| pattern.regex.clone()),
        }
    }

    /// Says so if there was device code and the filter left none of it.
    pub fn check_matched(&self, matched: bool, inputs: &InputSummary) -> Status {
        let selection = self.selection();
        if matched || !selection.is_filtering() || inputs.targets.is_empty() {
            return Status::Fine;
        }
        let kernel = self
            .kernel
            .as_ref()
            .map_or_else(|| "entry".to_owned(), |pattern| format!("kernel matching \"{}\"", pattern.typed));
        let targets = if selection.targets.is_empty() {
            String::new()
        } else {
            format!(" for {}; the input has {}", words::join(selection.targets), words::join(&inputs.targets))
        };
        view::tell("nothing matched", &format!("there is no {kernel}{targets}"));
        Status::No
    }
}
