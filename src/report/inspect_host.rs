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
    let types = demangle::parameters(&kernel.name).unwrap_or_default();
    let row = |index: usize| {
        let (argument, on_device) = (passed.get(index), read.get(index));
        let verdict = match (argument, on_device) {
            (Some(argument), Some(Some(size))) if !argument.size.contains(*size) => "DIFFERS",
            (Some(argument), Some(Some(_))) if argument.size.is_exact() => "same",
            (Some(argument), Some(Some(_))) if argument.size.max.is_some() => "fits",
            (Some(_), Some(_)) => "unchecked",
            (Some(_), None) => "HOST ONLY",
            (None, _) => "DEVICE ONLY",
        };
        let declared = types.get(index).cloned().or_else(|| argument?.type_name.clone());
        vec![
            index.to_string(),
            argument.and_then(|it| it.name.clone()).unwrap_or_default(),
            words::elide(&declared.unwrap_or_default(), widest).into_owned(),
            argument.map(|it| it.size.to_string()).unwrap_or_default(),
            on_device.copied().flatten().map(|size| size.to_string()).unwrap_or_default(),
            verdict.to_owned(),
            argument.filter(|it| it.size != SizeRange::ANY).map(|it| it.evidence.to_string()).unwrap_or_default(),
        ]
    };
    let table = Table::new([">#", "Name", "Type", ">Host", ">Device", "Size", "Host size from"]);
    page.table(&table.rows((0..passed.len().max(read.len())).map(row)).without_empty_columns())?;
    if let Some(source) = &host.source {
        page.fields([("declared at", source)])?;
    }
    Ok(())
}
