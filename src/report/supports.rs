//! Views of `supports`.

use std::io;

use serde::Serialize;

use super::{Page, Report, Table, describe_other_files, validate::unchecked_lines};
use crate::{
    base::words,
    command::supports::{Support, SupportedGpu, Verdict},
    target::Fit,
};

impl Report for Support {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        if self.gpus.is_empty() {
            page.paragraph("None of the code is built for a known GPU.")?;
            return describe_other_files(&self.inputs, false, page);
        }
        let row = |gpu: &SupportedGpu| {
            let rocm = gpu.min_rocm.map(|rocm| format!("{rocm}{}", if gpu.min_rocm_confirmed { "" } else { "?" }));
            [gpu.target.to_string(), extent(gpu), rocm.unwrap_or_default(), words::join(gpu.products)]
        };
        page.table(&Table::new(["Target", "Runs", ">From ROCm", "Products"]).rows(self.gpus.iter().map(row)))?;
        let mut remarks = Vec::new();
        for alike in self.gpus.chunk_by(|one, next| one.failing == next.failing) {
            let Some(first) = alike.first().filter(|first| !first.failing.is_empty()) else { continue };
            let targets = words::join(alike.iter().map(|gpu| &gpu.target));
            remarks.push(format!("Failing on {targets}: {}.", words::join_some(&first.failing, page.at_most(3))));
        }
        if self.gpus.iter().any(|gpu| gpu.min_rocm.is_some() && !gpu.min_rocm_confirmed) {
            remarks
                .push("A release with ? is the earliest that can know the GPU; a later one may be needed.".to_owned());
        }
        page.lines(remarks)?;
        page.fields(unchecked_lines(&self.unchecked))
    }
}

fn extent(gpu: &SupportedGpu) -> String {
    let how = match (gpu.verdict, gpu.fit) {
        (Verdict::Runs, Some(Fit::Generic)) => "all, as generic code",
        (Verdict::Runs, Some(Fit::SpirV)) => "all, as SPIR-V",
        (Verdict::Runs, _) => "all",
        (Verdict::Partial, _) => return "part".to_owned(),
        (Verdict::Fails | Verdict::Unknown, _) => return "nothing".to_owned(),
    };
    match gpu.kernels_left_out {
        0 => how.to_owned(),
        count => format!("{how} ({} left out)", words::count(count, "kernel")),
    }
}

/// `supports --targets`: the targets that all of the code runs on, one to a line.
#[derive(Debug, Serialize)]
pub struct FullySupported<'a>(pub &'a Support);

impl Report for FullySupported<'_> {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        page.verbatim(self.0.fully().map(|gpu| gpu.target.to_string()))
    }
}
