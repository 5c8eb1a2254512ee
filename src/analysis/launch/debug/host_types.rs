//! Finds the host's definition of each type that a kernel takes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::entry::{self, ANONYMOUS_NAMESPACE, LAMBDA, NAMED_TYPES};
use super::{Function, Member, Parameter, TypeName};
use crate::Result;

/// A name with more definitions than this in one file tells nothing.
const MAX_DEFINITIONS: usize = 4096;

/// The definitions, in a host file's DWARF, of the types that some kernels take.
#[derive(Debug, Default)]
pub struct HostTypes {
    by_name: HashMap<String, Vec<Definition>>,
    /// How many source files were compiled with debug information.
    pub units: usize,
}

#[derive(Debug)]
struct Definition {
    unit: Option<String>,
    source: Option<String>,
    members: Arc<[Member]>,
}

impl HostTypes {
    /// Reads the types of the parameters of `kernels` from a host file, or from its separate debug file.
    pub fn read<'a>(data: &[u8], kernels: impl Iterator<Item = &'a Function>) -> Result<Self> {
        let names = kernels.flat_map(|kernel| &kernel.parameters).flat_map(|parameter| &parameter.type_names);
        let wanted: HashSet<&str> = names.map(|ty| ty.name.as_str()).collect();
        // Most types can be passed over by their own name, without working out their scopes.
        let endings = |name: &&'a str| {
            let name = *name;
            name.match_indices("::").filter_map(move |(at, _)| name.get(at + 2..)).chain([name])
        };
        let endings: HashSet<&str> = wanted.iter().flat_map(endings).collect();
        let (found, units) = entry::search(data, &NAMED_TYPES, |ty, types| {
            endings.contains(ty.own_name()?.as_str()).then_some(())?;
            let name = ty.qualified_name().filter(|name| wanted.contains(name.as_str()))?;
            let members = Some(types.members(ty)).filter(|members| !members.is_empty())?;
            Some((name, Definition { unit: ty.unit_name(), source: ty.source(), members }))
        })?;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        found.into_iter().for_each(|(name, definition)| by_name.entry(name).or_default().push(definition));
        by_name.retain(|_, definitions| definitions.len() <= MAX_DEFINITIONS);
        Ok(Self { by_name, units })
    }

    /// `kernel` with its parameters as the host lays them out.
    ///
    /// A mangled name shows that a typedef stands for the same type on both sides. Without one, only
    /// the type as it is written is looked up.
    pub fn translate(&self, kernel: &Function, is_mangled: bool) -> Function {
        let parameter = |parameter: &Parameter| {
            let mut names = parameter.type_names.iter().take(if is_mangled { usize::MAX } else { 1 });
            let members = names.find_map(|ty| self.members(ty, kernel.unit.as_ref())).unwrap_or_default();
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
            false => unit.is_none() || ty.source.is_some() && definition.source == ty.source,
        });
        let first = &qualifying.next()?.members;
        qualifying.all(|other| other.members == *first).then(|| first.clone())
    }
}
