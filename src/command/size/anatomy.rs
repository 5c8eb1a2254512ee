//! The bytes of one payload, by kind and by kernel. Symbols say enough, so the metadata is never decoded.

use object::{LittleEndian as LE, read::elf::FileHeader};

use crate::{
    Result,
    format::code_object::{CodeObject, Elf, Section, Symbol, SymbolKind},
    model::artifact::{Bundle, Content, Entry},
};

#[derive(Default)]
pub(super) struct Anatomy<'a> {
    /// Adds up to the payload's size.
    pub kinds: Vec<(&'static str, u64)>,
    /// Mangled names and bytes of instructions. Adds up to no more than the payload's size.
    pub kernels: Vec<(&'a [u8], u64)>,
}

/// What a section that holds no instructions is, going by its name.
pub(super) fn kind_of_section(name: &str) -> &'static str {
    match name {
        ".symtab" | ".strtab" | ".dynsym" | ".dynstr" | ".hash" | ".gnu.hash" => "symbols",
        ".dynamic" | ".shstrtab" | ".comment" => "headers",
        _ if name.starts_with(".note") => "metadata",
        _ if [".debug", ".zdebug", ".rela.debug", ".eh_frame"].iter().any(|start| name.starts_with(start)) => "debug",
        _ => "data",
    }
}

/// Cuts `parts` short where, by overlapping, they would add up to more than `left`. Returns what remains.
fn fit<T>(parts: &mut [(T, u64)], mut left: u64) -> u64 {
    for (_, size) in parts {
        *size = left.min(*size);
        left -= *size;
    }
    left
}

impl<'a> Anatomy<'a> {
    pub fn of(bundle: &Bundle, entry: &Entry, payload: &'a [u8]) -> Result<Self> {
        let kind = match Content::of(payload) {
            Content::CodeObject(_) => {
                let anatomy = CodeObject::parse(payload).and_then(|object| Self::of_object(&object));
                return anatomy.map_err(|error| bundle.locate_in_entry(entry, error));
            }
            Content::Bitcode => "bitcode",
            Content::SpirV => "spir-v",
            _ => "other",
        };
        Ok(Self { kinds: vec![(kind, payload.len() as u64)], kernels: Vec::new() })
    }

    fn of_object(object: &CodeObject<'a>) -> Result<Self> {
        let size = object.data().len() as u64;
        let sections = object.sections()?;
        let headers = Elf::parse(object.data()).map_or(0, |elf| {
            let table = |count: u16, entry_size: u16| u64::from(count) * u64::from(entry_size);
            size_of::<Elf>() as u64
                + table(elf.e_phnum(LE), elf.e_phentsize(LE))
                + table(elf.e_shnum(LE), elf.e_shentsize(LE))
        });
        let kind = |section: &Section<'_>| if section.executable { "code" } else { kind_of_section(section.name) };
        let mut kinds = vec![("headers", headers)];
        kinds.extend(sections.iter().map(|section| (kind(section), section.data.len() as u64)));
        let padding = fit(&mut kinds, size);
        kinds.push(("padding", padding));

        let mut kernels = kernels(object, &sections)?;
        fit(&mut kernels, size);
        Ok(Self { kinds, kernels })
    }
}

/// A kernel is a function that has a descriptor. Assemblers often give it no size; it then reaches to the next one.
fn kernels<'a>(object: &CodeObject<'a>, sections: &[Section<'_>]) -> Result<Vec<(&'a [u8], u64)>> {
    let symbols = object.symbols()?;
    let entry_point =
        |descriptor: &Symbol<'_>| symbols.get(str::from_utf8(descriptor.name.strip_suffix(b".kd")?).ok()?);
    let mut kernels: Vec<_> =
        symbols.iter().filter_map(entry_point).filter(|it| it.kind != SymbolKind::Object).collect();
    kernels.sort_unstable_by_key(|kernel| (kernel.address, kernel.name));
    let code = sections.iter().filter(|section| section.executable);
    let code_end = code.map(|section| section.address.saturating_add(section.data.len() as u64)).max().unwrap_or(0);
    let ends = kernels.iter().skip(1).map(|next| next.address).chain([code_end]);
    let size =
        |kernel: &Symbol<'_>, end: u64| if kernel.size > 0 { kernel.size } else { end.saturating_sub(kernel.address) };
    Ok(kernels.iter().zip(ends).map(|(kernel, end)| (kernel.name, size(kernel, end))).collect())
}
