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

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only these targets, products or families, such as gfx90a,MI300X,RDNA3
    #[arg(short, long, value_name = "TARGETS")]
    target: Vec<TargetList>,
    /// Only kernels whose mangled or demangled name has a match
    #[arg(short, long, value_name = "REGEX")]
    kernel: Option<Regex>,
}

impl Filter {
    pub fn selection(&self) -> Selection {
        Selection { targets: TargetList::flatten(&self.target), kernel: self.kernel.clone() }
    }

    /// Says so if there was device code and the filter left none of it.
    pub fn check_matched(&self, matched: bool, inputs: &InputSummary) -> Status {
        let selection = self.selection();
        if matched || !selection.is_filtering() || inputs.targets.is_empty() {
            return Status::Fine;
        }
        let kernel =
            selection.kernel.map_or_else(|| "entry".to_owned(), |pattern| format!("kernel matching \"{pattern}\""));
        let targets = if selection.targets.is_empty() {
            String::new()
        } else {
            format!(" for {}; the input has {}", words::join(selection.targets), words::join(&inputs.targets))
        };
        view::tell("nothing matched", &format!("there is no {kernel}{targets}"));
        Status::No
    }
}
