//! Finds the host's definition of each type that a kernel takes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{
    declaration::{ANONYMOUS_NAMESPACE, Definition, Function, LAMBDA, Member, Parameter, TypeName},
    read,
};
use crate::Result;

/// A name with more definitions than this in one file tells nothing.
const MAX_DEFINITIONS: usize = 4096;

/// The definitions, in a host file's debug information, of the types that some kernels take.
#[derive(Debug, Default)]
pub struct HostTypes {
    by_name: HashMap<String, Vec<Definition>>,
    /// How many source files were compiled with debug information.
    pub units: usize,
    is_merged: bool,
}

impl HostTypes {
    /// Reads the types of the parameters of `kernels` from a host file, or from its separate debug file or PDB.
    pub fn read<'a>(data: &[u8], kernels: impl Iterator<Item = &'a Function>) -> Result<Self> {
        Self::read_all(&[data], kernels)
    }

    /// The same, from all the files over which the debug information is spread.
    pub(crate) fn read_all<'a>(files: &[&[u8]], kernels: impl Iterator<Item = &'a Function>) -> Result<Self> {
        let names = kernels.flat_map(|kernel| &kernel.parameters).flat_map(|parameter| &parameter.type_names);
        let wanted: HashSet<&str> = names.map(|ty| ty.name.as_str()).collect();
        let mut types = Self::default();
        for file in files {
            let found = read::definitions(file, &wanted)?;
            types.units += found.units;
            types.is_merged |= found.is_merged;
            for (name, definition) in found.types {
                types.by_name.entry(name).or_default().push(definition);
            }
        }
        types.by_name.retain(|_, definitions| definitions.len() <= MAX_DEFINITIONS);
        Ok(types)
    }

    /// Whether a definition says which source file it is from.
    pub(crate) fn knows_units(&self) -> bool {
        !self.is_merged
    }

    /// `kernel` with its parameters as the host lays them out.
    ///
    /// A mangled name shows that a typedef stands for the same type on both sides. Without one, only
    /// the type as it is written is looked up.
    pub fn translate(&self, kernel: &Function, is_mangled: bool) -> Function {
        let parameter = |parameter: &Parameter| {
            let mut names = parameter.type_names.as_slice();
            if !is_mangled {
                names = names.get(..1).unwrap_or_default();
            }
            let members = names.iter().find_map(|ty| self.members(ty, kernel.unit.as_ref())).unwrap_or_default();
            Parameter { members, ..parameter.clone() }
        };
        Function { parameters: kernel.parameters.iter().map(parameter).collect(), ..kernel.clone() }
    }

    /// Two source files may give one name to different types, so the kernel's own file comes first, then
    /// the same declaration in other files. All that qualify must agree.
    fn members(&self, ty: &TypeName, unit: Option<&String>) -> Option<Arc<[Member]>> {
        // Without its function, a lambda could be that of another instance of a template.
        let definitions = self.by_name.get(&ty.name).filter(|_| !ty.name.starts_with(LAMBDA))?;
        let in_unit = |definition: &Definition| unit.is_some() && definition.unit.as_ref() == unit;
        let has_own = definitions.iter().any(in_unit);
        let mut qualifying = definitions.iter().filter(|definition| match has_own {
            true => in_unit(definition),
            false if ty.name.contains(ANONYMOUS_NAMESPACE) => self.units == 1,
            false => unit.is_none() || self.is_merged || ty.source.is_some() && definition.source == ty.source,
        });
        let first = &qualifying.next()?.members;
        qualifying.all(|other| other.members == *first).then(|| first.clone())
    }
}
