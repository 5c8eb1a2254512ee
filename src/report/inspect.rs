//! Views of `inspect`.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::{Page, Report, Table, describe_other_inputs, json};
use crate::{
    base::{demangle, msgpack::text_of, words},
    command::inspect::{
        HostOnlyKernel, InspectedDescriptor, InspectedEntry, InspectedField, InspectedKernel, InspectedObject,
        Inspection, Inspector, NamedSize,
    },
};

impl Report for Inspection {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        for entry in &self.entries {
            describe_entry(entry, page)?;
        }
        describe_host_only(&self.host_only, page)?;
        describe_other_inputs(&self.inputs, !self.entries.is_empty() || !self.host_only.is_empty(), page)
    }
}

/// Describes each entry as it is decoded, as [`Inspection`] would.
pub fn write_inspection(inspector: &mut Inspector, page: &mut Page<'_>) -> io::Result<()> {
    let (medium, verbose) = (page.medium, page.verbose);
    let convert = |entry| {
        let mut text = Vec::new();
        describe_entry(&entry, &mut Page::new(&mut text, medium, verbose)).map(|()| text)
    };
    inspector.stream(convert, |text| {
        page.start_block()?;
        page.out.write_all(&text?)
    })?;
    let rest = &inspector.rest;
    describe_host_only(&rest.host_only, page)?;
    describe_other_inputs(&rest.inputs, inspector.listed > 0 || !rest.host_only.is_empty(), page)
}

/// Writes the JSON of an [`Inspection`], each entry as it is decoded.
pub fn write_inspection_json(inspector: &mut Inspector, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = json::Rows::start("entries", out)?;
    inspector.stream(|entry| json::Rows::serialize_indented(&entry), |text| rows.write(&text?))?;
    rows.finish(&inspector.rest)
}

fn describe_host_only(kernels: &[HostOnlyKernel], page: &mut Page<'_>) -> io::Result<()> {
    for kernel in kernels {
        page.heading(1, &format!("Kernel {}", kernel.demangled))?;
        let sizes = kernel.host.arguments.as_ref().map(|all| words::join(all.iter().map(|argument| argument.size)));
        let mut fields = vec![
            ("name", kernel.name.clone()),
            ("host only", format!("{} registers it, and no chosen entry of its bundle has it", kernel.path)),
        ];
        fields.extend(sizes.filter(|sizes| !sizes.is_empty()).map(|sizes| ("argument bytes", sizes)));
        fields.extend(kernel.host.source.clone().map(|source| ("source", source)));
        page.fields(fields)?;
    }
    Ok(())
}

fn describe_entry(entry: &InspectedEntry, page: &mut Page<'_>) -> io::Result<()> {
    let target = match (&entry.target, entry.bundle) {
        (Some(target), _) => target.to_string(),
        (None, Some(_)) => entry.id.clone(),
        (None, None) => "The code".to_owned(),
    };
    page.heading(1, &format!("{target} in {}", entry.path))?;
    let place = [
        entry.member.as_ref().map(|member| format!("member {member}")),
        entry.bundle.map(|bundle| format!("bundle {bundle}")),
        Some(entry.offset.map_or_else(|| "compressed".to_owned(), |offset| format!("offset {offset:#x}"))),
        Some(words::size(entry.size)),
    ];
    // Bare code has no ID of its own. The one that it would get in a bundle says something only if it has a target.
    let has_id = entry.target.is_some() || entry.bundle.is_some();
    let mut fields = Vec::from_iter(has_id.then(|| ("entry".to_owned(), entry.id.clone())));
    fields.push(("stored".to_owned(), words::join(place.into_iter().flatten())));
    let Some(object) = &entry.code_object else {
        match &entry.bitcode {
            Some(module) => fields.extend(super::module::fields(module, page)),
            None => fields.extend(entry.content.map(|content| ("content".to_owned(), content.to_owned()))),
        }
        return page.fields(fields);
    };
    fields.extend(object_fields(object));
    page.fields(fields)?;
    for kernel in &object.kernels {
        describe_kernel(kernel, page)?;
    }
    Ok(())
}

fn object_fields(object: &InspectedObject) -> Vec<(String, String)> {
    let version = object.version.map_or_else(String::new, |version| format!("v{version}, "));
    let linking = if object.relocatable { "unlinked" } else { "loadable" };
    let generic = if object.generic_version > 0 {
        format!(", generic version {}", object.generic_version)
    } else {
        String::new()
    };
    let sized = |item: &NamedSize| format!("{} ({})", demangle::signature(&item.name), item.size);
    let notes = object.notes.iter().map(|note| {
        format!(
            "{} ({} type {}, {})",
            note.description.unwrap_or("unknown"),
            note.owner,
            note.kind,
            words::size(note.size)
        )
    });
    let fixed = [
        ("code object", format!("{version}{}, {linking}", object.os)),
        ("ELF flags", format!("{:#x}: {}{generic}", object.flags, object.target)),
        ("section bytes", words::join(object.sections.iter().map(sized))),
        ("notes", words::join(notes)),
        ("variable bytes", words::join(object.variables.iter().map(sized))),
        ("undefined", words::join(&object.undefined_symbols)),
        ("kernels", object.not_decoded.map_or_else(|| object.kernels.len().to_string(), str::to_owned)),
    ];
    let mut fields: Vec<_> = fixed
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    let mut keys: Vec<_> = object.notes.iter().filter_map(|note| note.metadata.as_ref()).flat_map(key_values).collect();
    keys.sort();
    keys.dedup();
    fields.extend(keys);
    fields
}

fn key_values(keys: &Map<String, Value>) -> impl Iterator<Item = (String, String)> {
    keys.iter().map(|(key, value)| (key.clone(), text_of(value).into_owned()))
}

fn describe_kernel(kernel: &InspectedKernel, page: &mut Page<'_>) -> io::Result<()> {
    page.heading(2, &format!("Kernel {}", kernel.demangled))?;
    let advice = kernel.advice.map(|advice| ("", advice.to_string()));
    let code = kernel.code_size.map(|size| ("code", words::size(size)));
    page.fields(
        [("name", kernel.name.clone())]
            .into_iter()
            .chain(super::usage::fields(&kernel.usage))
            .chain(advice)
            .chain(code),
    )?;
    if !kernel.args.is_empty() {
        page.heading(3, "Arguments")?;
        page.table(&arguments(&kernel.args))?;
    }
    if let Some(host) = &kernel.host {
        super::inspect_host::describe(kernel, host, page)?;
    }
    page.heading(3, "Metadata")?;
    page.fields(key_values(&kernel.metadata).filter(|(key, _)| key != ".name"))?;
    page.heading(3, "Descriptor")?;
    match &kernel.descriptor {
        Some(descriptor) => page.fields(descriptor_fields(descriptor, page.verbose)),
        None => page.bullets(["The kernel's .symbol names no descriptor."]),
    }
}

fn arguments(args: &[Map<String, Value>]) -> Table {
    const COLUMNS: [&str; 5] = [".offset", ".size", ".value_kind", ".name", ".type_name"];
    let row = |(index, keys): (usize, &Map<String, Value>)| {
        let cells = COLUMNS.map(|key| keys.get(key).map(|value| text_of(value).into_owned()).unwrap_or_default());
        let others = key_values(keys).filter(|(key, _)| !COLUMNS.contains(&key.as_str()));
        let other = |(key, value): (String, String)| match (key.trim_start_matches('.'), value.as_str()) {
            (key, "true") => key.to_owned(),
            ("address_space", _) => value,
            (key, _) => format!("{key}={value}"),
        };
        let others: Vec<String> = others.map(other).collect();
        [index.to_string()].into_iter().chain(cells).chain([others.join(" ")]).collect::<Vec<_>>()
    };
    Table::new([">#", ">Offset", ">Size", "Kind", "Name", "Type", "Qualifiers"])
        .rows(args.iter().enumerate().map(row))
        .without_empty_columns()
}

/// Bit fields that are 0 are left out unless `show_zeros`.
fn descriptor_fields(descriptor: &InspectedDescriptor, show_zeros: bool) -> Vec<(String, String)> {
    let granted = [(descriptor.vgprs, "VGPRs"), (descriptor.sgprs, "SGPRs")];
    let granted = granted.into_iter().filter_map(|(count, unit)| Some(format!("{} {unit}", count?)));
    let entry = descriptor.entry_address.map(|address| format!(", code at {address:#x}")).unwrap_or_default();
    let accum_offset = descriptor.accum_offset.map(|offset| format!("AGPRs from {offset}"));
    let mut fields = vec![
        ("address".to_owned(), format!("{:#x}{entry}", descriptor.address)),
        ("grants".to_owned(), words::join(granted.chain(accum_offset))),
    ];
    let setting = |field: &InspectedField| match field.meaning {
        Some(meaning) => format!("{} = {} ({meaning})", field.name, field.value),
        None => format!("{} = {}", field.name, field.value),
    };
    for word in descriptor.fields.chunk_by(|one, next| one.word == next.word) {
        let shown = word.iter().filter(|field| show_zeros || field.value != 0 || field.word.is_empty());
        fields.extend(shown.enumerate().map(|(index, field)| {
            let label = if field.word.is_empty() { "sizes" } else { field.word };
            (if index == 0 { label } else { "" }.to_owned(), setting(field))
        }));
    }
    let reserved = descriptor.reserved_bits.iter().map(|(offset, mask)| format!("{mask:#04x} in byte {offset}"));
    fields.push(("reserved bits set".to_owned(), words::join(reserved)));
    if !show_zeros {
        fields.push(("other fields".to_owned(), "0 (--verbose lists them)".to_owned()));
    }
    fields.retain(|(_, value)| !value.is_empty());
    fields
}
