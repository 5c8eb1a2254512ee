//! Views of `gpus`.

use std::io;

use super::{Page, Report, Table};
use crate::{
    base::words,
    command::gpus::{Gpus, KnownGpu},
    target::TargetId,
};

impl Report for Gpus {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let row = |gpu: &KnownGpu| {
            let generic = gpu.generic.unwrap_or_default().to_owned();
            let products =
                if gpu.target.processor().is_some() { words::join(gpu.products) } else { "not known".into() };
            [gpu.target.to_string(), generic, words::join(gpu.features), products]
        };
        let table = Table::new(["Target", "Generic", "Features", "Products"]).rows(self.gpus.iter().map(row));
        page.table(&table.without_empty_columns())?;
        if self.offload_arch.is_empty() {
            return Ok(());
        }
        let option = |targets: Vec<&str>| [format!("--offload-arch={}", targets.join(","))];
        page.verbatim(option(self.offload_arch.iter().map(TargetId::name).collect()))?;
        if self.offload_arch.iter().any(TargetId::is_generic) {
            page.paragraph("Generic targets need ROCm 6.4 or later, and can be slower. Without them:")?;
            page.keep_together();
            page.verbatim(option(self.gpus.iter().map(|gpu| gpu.target.name()).collect()))?;
        }
        Ok(())
    }
}
