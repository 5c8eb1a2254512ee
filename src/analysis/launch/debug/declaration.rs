//! Kernels and types as debug information declares them, in whatever format.

use std::{fmt, sync::Arc};

pub(super) const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";
/// How the name of a lambda's type starts. Its line tells it from the others of its function.
pub(super) const LAMBDA: &str = "(lambda at line ";
/// Members past this many in one parameter, or nested deeper, are left out.
pub(super) const MAX_MEMBERS: usize = 1024;
pub(super) const MAX_DEPTH: usize = 16;

/// A kernel's declaration.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Such as `src/scale.hip:12`.
    pub source: Option<String>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The source file that was compiled.
    pub(super) unit: Option<String>,
}

impl Function {
    /// A declaration of which only the names of the parameters' types are known.
    pub fn of_types(names: impl IntoIterator<Item = String>) -> Self {
        let parameter = |name| Parameter { type_names: vec![TypeName { name, source: None }], ..Parameter::default() };
        Self { parameters: names.into_iter().map(parameter).collect(), ..Self::default() }
    }

    /// Names the types that are local to a function after `demangled`, the types in the kernel's name.
    /// The device's DWARF leaves out their scope when that is a host function.
    pub fn scope_local_types(&mut self, demangled: &[String]) {
        for (parameter, demangled) in self.parameters.iter_mut().zip(demangled) {
            let Some(ty) = parameter.type_names.last_mut() else { continue };
            if let Some((_, line)) = ty.name.rsplit_once(LAMBDA).filter(|_| demangled.ends_with('}')) {
                let scope = demangled.rsplit_once("::{lambda").map_or("", |(scope, _)| scope);
                ty.name = format!("{scope}::{LAMBDA}{line}");
            } else if demangled.ends_with(&format!(")::{}", ty.name)) {
                ty.name.clone_from(demangled);
            }
        }
    }
}

/// One parameter of a [`Function`].
#[derive(Clone, Debug, Default)]
pub struct Parameter {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// The parameter as a whole, then its members at every depth. Empty if its type is not defined.
    pub members: Arc<[Member]>,
    /// The type as it is written, then what each typedef stands for.
    pub(super) type_names: Vec<TypeName>,
}

impl Parameter {
    /// Its size in bytes.
    pub fn size(&self) -> Option<u64> {
        self.members.first().map(|whole| whole.bit_size / 8)
    }
}

/// A qualified name, and where it is declared.
#[derive(Clone, Debug)]
pub(super) struct TypeName {
    pub name: String,
    pub source: Option<String>,
}

/// A parameter, or a member inside one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Such as `.shape.rows[]`; empty for the parameter as a whole.
    pub path: String,
    /// Its type, as the source spells it.
    pub type_name: String,
    /// Bits from the start of the parameter.
    pub bit_offset: u64,
    /// Its size in bits.
    pub bit_size: u64,
    /// How its bits are read.
    pub class: Class,
}

/// How the bits of a [`Member`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An integer, enumeration or pointer.
    Integer,
    /// A floating-point number.
    Float,
    /// A class, union or array.
    Aggregate,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Integer => "integer",
            Self::Float => "floating-point",
            Self::Aggregate => "aggregate",
        })
    }
}

/// One definition of a type.
#[derive(Debug)]
pub(super) struct Definition {
    /// The source file that was compiled.
    pub unit: Option<String>,
    pub source: Option<String>,
    pub members: Arc<[Member]>,
}

/// The definitions that one file has of the types that were asked for.
#[derive(Default)]
pub(super) struct Definitions {
    /// Each with its qualified name.
    pub types: Vec<(String, Definition)>,
    /// How many source files it describes.
    pub units: usize,
    /// Whether the linker has merged their types, so that none knows its source file.
    pub is_merged: bool,
}
