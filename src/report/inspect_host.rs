//! A kernel's arguments on the host and on the device, side by side.

use std::io;

use serde_json::Value;

use super::{Page, Table};
use crate::{
    analysis::launch::SizeRange,
    base::{demangle, words},
    command::inspect::{InspectedHost, InspectedKernel},
};

const WIDEST_TYPE: usize = 32;

pub(super) fn describe(kernel: &InspectedKernel, host: &InspectedHost, page: &mut Page<'_>) -> io::Result<()> {
    page.heading(3, "Host and device")?;
    let Some(passed) = &host.arguments else {
        return page.bullets(["The host registers this kernel, but its launch stub could not be followed."]);
    };
    let is_hidden = |kind: &Value| kind.as_str().is_some_and(|kind| kind.starts_with("hidden_"));
    let explicit = kernel.args.iter().filter(|keys| !keys.get(".value_kind").is_some_and(is_hidden));
    let read: Vec<_> = explicit.map(|keys| keys.get(".size").and_then(Value::as_u64)).collect();
    if passed.is_empty() && read.is_empty() {
        return page.bullets(["Neither side has arguments."]);
    }
    let widest = page.at_most(WIDEST_TYPE);
    let types = demangle::parameters_in(&kernel.demangled).unwrap_or_default();
    let mut table = Table::new([">#", "Name", "Type", ">Host", ">Device", "Size", "Host size from"]);
    for index in 0..passed.len().max(read.len()) {
        let (argument, on_device) = (passed.get(index), read.get(index));
        let verdict = match (argument, on_device) {
            (Some(argument), Some(Some(size))) if !argument.size.contains(*size) => "DIFFERS",
            (Some(argument), Some(Some(_))) if argument.size.is_exact() => "same",
            (Some(argument), Some(Some(_))) if argument.size.max.is_some() => "fits",
            (Some(_), Some(_)) => "unchecked",
            (Some(_), None) => "HOST ONLY",
            (None, _) => "DEVICE ONLY",
        };
        let declared = types.get(index).copied().or_else(|| argument?.type_name.as_deref());
        table.figure(Some(index as u64), "");
        table.cell(argument.and_then(|it| it.name.as_deref()).unwrap_or_default());
        table.cell(&words::elide(declared.unwrap_or_default(), widest));
        table.cell(&argument.map(|it| it.size.to_string()).unwrap_or_default());
        table.figure(on_device.copied().flatten(), "");
        table.cell(verdict);
        table.cell(
            &argument.filter(|it| it.size != SizeRange::ANY).map(|it| it.evidence.to_string()).unwrap_or_default(),
        );
    }
    page.table(&table.without_empty_columns())?;
    if let Some(source) = &host.source {
        page.fields([("declared at", source)])?;
    }
    Ok(())
}
