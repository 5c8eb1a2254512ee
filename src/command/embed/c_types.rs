//! The C type of each argument.
//!
//! Metadata always has an argument's size, and seldom its type. A guess would let C convert a `float` to an integer without
//! a word, so an argument of unknown type gets a union or a struct, which converts from nothing.

use serde_json::{Map, Value};

use super::c_names;
use crate::{
    Error, Result,
    base::demangle,
    format::code_object::{Argument, Kernel},
};

/// Spellings in C++ and OpenCL, the C type, and its size.
const SCALARS: [(&[&str], &str, u64); 14] = [
    (&["bool"], "bool", 1),
    (&["char"], "char", 1),
    (&["signed char"], "int8_t", 1),
    (&["unsigned char", "uchar"], "uint8_t", 1),
    (&["short"], "int16_t", 2),
    (&["unsigned short", "ushort"], "uint16_t", 2),
    (&["int"], "int32_t", 4),
    (&["unsigned int", "uint"], "uint32_t", 4),
    (&["long"], "int64_t", 8),
    (&["unsigned long", "ulong", "size_t"], "uint64_t", 8),
    (&["long long"], "long long", 8),
    (&["unsigned long long"], "unsigned long long", 8),
    (&["float"], "float", 4),
    (&["double"], "double", 8),
];

#[derive(Debug, Clone)]
pub(super) enum Type {
    /// A scalar, a pointer or one of the header's unions, each aligned to its size.
    Named(String),
    /// A struct of as many bytes as the argument has.
    Bytes,
}

#[derive(Debug, Clone)]
pub(super) struct Parameter {
    pub name: String,
    pub offset: u64,
    pub size: u64,
    pub c_type: Type,
}

impl Parameter {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub fn alignment(&self) -> u64 {
        if matches!(self.c_type, Type::Bytes) { 1 } else { self.size }
    }
}

fn scalar(spelling: &str) -> Option<(&'static str, u64)> {
    SCALARS.iter().find(|(spellings, ..)| spellings.contains(&spelling)).map(|(_, name, size)| (*name, *size))
}

fn pointer(declared: &str, is_const: bool) -> String {
    let pointee = declared.strip_suffix('*').unwrap_or_default().trim_end();
    let (pointee, is_const) = pointee.strip_suffix(" const").map_or((pointee, is_const), |pointee| (pointee, true));
    format!("{}{} *", if is_const { "const " } else { "" }, scalar(pointee).map_or("void", |(name, _)| name))
}

/// The offset and size of each explicit argument, which must be in order and apart for a struct to hold them.
pub(super) fn layout(kernel: &Kernel<'_>) -> Result<Vec<(u64, u64)>> {
    let mut end = 0;
    let place = |(index, argument): (usize, &Argument<'_>)| {
        let fits = |(offset, size): &(u64, u64)| *size > 0 && *offset >= end && offset.saturating_add(*size) < 1 << 31;
        let place = argument.offset.zip(argument.size).filter(fits).ok_or_else(|| {
            let name = demangle::name(kernel.name);
            Error::refused(format!("args[{index}] of {name} is empty or out of place, so C cannot describe it"))
        })?;
        end = place.0 + place.1;
        Ok(place)
    };
    kernel.explicit_args().enumerate().map(place).collect()
}

/// Types come from `.type_name`, or else from the mangled name. One that contradicts the size is not believed.
pub(super) fn parameters(kernel: &Kernel<'_>) -> Result<Vec<Parameter>> {
    let layout = layout(kernel)?;
    let keys = kernel.explicit_args().map(|argument| argument.keys.decode(&[])).collect::<Result<Vec<_>>>()?;
    let names = c_names::of_arguments(keys.iter().map(|keys| keys.get(".name")?.as_str()));
    let mangled = demangle::parameters(kernel.name).filter(|types| types.len() == layout.len()).unwrap_or_default();
    let parameter = |(index, ((place, name), keys))| {
        let (offset, size) = place;
        Parameter { name, offset, size, c_type: type_of(keys, place, mangled.get::<usize>(index)) }
    };
    Ok(layout.into_iter().zip(names).zip(&keys).enumerate().map(parameter).collect())
}

fn type_of(keys: &Map<String, Value>, (offset, size): (u64, u64), mangled: Option<&String>) -> Type {
    let text = |key: &str| keys.get(key).and_then(Value::as_str);
    let declared = text(".type_name").or(mangled.map(String::as_str)).unwrap_or_default();
    match (text(".value_kind"), scalar(declared)) {
        _ if !matches!(size, 1 | 2 | 4 | 8) || offset % size != 0 => Type::Bytes,
        (Some("global_buffer"), _) if size == 8 => {
            Type::Named(pointer(declared, keys.get(".is_const") == Some(&Value::Bool(true))))
        }
        (Some("by_value"), Some((name, known))) if known == size => Type::Named(name.into()),
        _ => Type::Named(format!("gfxbin_b{}", size * 8)),
    }
}
