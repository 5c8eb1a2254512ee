//! Views of `inspect`.

use std::{
    borrow::Cow,
    io::{self, Write},
    sync::Arc,
};

use foldhash::HashMap;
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
    let mut tables = HashMap::default();
    for kernel in &object.kernels {
        let arguments = tables.entry(Arc::as_ptr(&kernel.args)).or_insert_with(|| arguments(&kernel.args));
        describe_kernel(kernel, arguments, page)?;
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
    fields.extend(keys.into_iter().map(|(key, value)| (key.to_owned(), value.into_owned())));
    fields
}

fn key_values(keys: &Map<String, Value>) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    keys.iter().map(|(key, value)| (key.as_str(), text_of(value)))
}

fn describe_kernel(kernel: &InspectedKernel, arguments: &Table, page: &mut Page<'_>) -> io::Result<()> {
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
        page.table(arguments)?;
    }
    if let Some(host) = &kernel.host {
        super::inspect_host::describe(kernel, host, page)?;
    }
    page.heading(3, "Metadata")?;
    page.fields(key_values(&kernel.metadata).filter(|(key, _)| *key != ".name"))?;
    page.heading(3, "Descriptor")?;
    match &kernel.descriptor {
        Some(descriptor) => page.fields(descriptor_fields(descriptor, page.verbose)),
        None => page.bullets(["The kernel's .symbol names no descriptor."]),
    }
}

fn arguments(args: &[Map<String, Value>]) -> Table {
    const COLUMNS: [&str; 5] = [".offset", ".size", ".value_kind", ".name", ".type_name"];
    let mut table = Table::new([">#", ">Offset", ">Size", "Kind", "Name", "Type", "Qualifiers"]);
    for (index, keys) in (0..).zip(args) {
        table.figure(Some(index), "");
        for key in COLUMNS {
            table.cell(&keys.get(key).map(text_of).unwrap_or_default());
        }
        let mut qualifiers = Vec::new();
        for (key, value) in key_values(keys).filter(|(key, _)| !COLUMNS.contains(key)) {
            qualifiers.push(match key.trim_start_matches('.') {
                key if value == "true" => key.into(),
                "address_space" => value,
                key => format!("{key}={value}").into(),
            });
        }
        table.cell(&qualifiers.join(" "));
    }
    table.without_empty_columns()
}

/// Bit fields that are 0 are left out unless `show_zeros`.
fn descriptor_fields(descriptor: &InspectedDescriptor, show_zeros: bool) -> Vec<(&'static str, String)> {
    let granted = [(descriptor.vgprs, "VGPRs"), (descriptor.sgprs, "SGPRs")];
    let granted = granted.into_iter().filter_map(|(count, unit)| Some(format!("{} {unit}", count?)));
    let entry = descriptor.entry_address.map(|address| format!(", code at {address:#x}")).unwrap_or_default();
    let accum_offset = descriptor.accum_offset.map(|offset| format!("AGPRs from {offset}"));
    let mut fields = vec![
        ("address", format!("{:#x}{entry}", descriptor.address)),
        ("grants", words::join(granted.chain(accum_offset))),
    ];
    let setting = |field: &InspectedField| {
        let mut digits = itoa::Buffer::new();
        match field.meaning {
            Some(meaning) => [field.name, " = ", digits.format(field.value), " (", meaning, ")"].concat(),
            None => [field.name, " = ", digits.format(field.value)].concat(),
        }
    };
    for word in descriptor.fields.chunk_by(|one, next| one.word == next.word) {
        let shown = word.iter().filter(|field| show_zeros || field.value != 0 || field.word.is_empty());
        fields.extend(shown.enumerate().map(|(index, field)| {
            let label = if field.word.is_empty() { "sizes" } else { field.word };
            (if index == 0 { label } else { "" }, setting(field))
        }));
    }
    let reserved = descriptor.reserved_bits.iter().map(|(offset, mask)| format!("{mask:#04x} in byte {offset}"));
    fields.push(("reserved bits set", words::join(reserved)));
    if !show_zeros {
        fields.push(("other fields", "0 (--verbose lists them)".to_owned()));
    }
    fields.retain(|(_, value)| !value.is_empty());
    fields
}
