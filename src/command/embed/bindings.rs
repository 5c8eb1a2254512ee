//! What the host needs to know of the kernels and variables of some code objects, checked to be the same for every target.

use std::collections::{BTreeMap, btree_map::Entry};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    c_names,
    c_types::{self, Parameter},
};
use crate::{
    Error, Result,
    analysis::launch::StatedArgument,
    base::demangle,
    format::code_object::{CodeObject, SymbolKind},
    model::artifact::Content,
    rewrite::part::Part,
    target::TargetId,
};

/// One kernel, and its names in the C code.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Binding {
    /// Its mangled name.
    pub name: String,
    /// What its C names end with: `saxpy` in `demo_launch_saxpy` and `demo_args_saxpy`.
    pub identifier: String,
    /// The targets that have it.
    pub targets: Vec<TargetId>,
    #[serde(skip)]
    pub(super) parameters: Vec<Parameter>,
    /// What its registration states of the arguments.
    #[serde(skip)]
    pub(super) statement: String,
}

/// A device variable that every target has, with one size.
#[derive(Debug, Clone)]
pub(super) struct Variable {
    pub name: String,
    pub identifier: String,
    pub size: u64,
}

/// The C view of some code objects, from which [`Bindings::header`] and [`Bindings::source`] are written.
#[derive(Debug, Clone)]
pub struct Bindings {
    /// The kernels, sorted by name.
    pub kernels: Vec<Binding>,
    pub(super) variables: Vec<Variable>,
    /// The name of a `__managed__` variable, if there is one.
    pub(super) managed: Option<String>,
    pub(super) symbol: String,
    pub(super) target_count: usize,
}

#[derive(Default)]
struct Gathered {
    kernels: BTreeMap<String, Binding>,
    /// The size of each variable in each code object that has it.
    variables: BTreeMap<String, Vec<u64>>,
    target_count: usize,
}

impl Bindings {
    /// Reads the code objects among `parts`, whose bundle will have the name `symbol`.
    ///
    /// Fails if two targets lay out the arguments of a kernel differently, since one launch function serves them all.
    pub fn of(parts: &[Part], symbol: &str) -> Result<Self> {
        if !c_names::is_identifier(symbol) {
            return Err(Error::invalid("the symbol", format!("{symbol:?}"), "a C identifier, for the header"));
        }
        let mut gathered = Gathered::default();
        for part in parts.iter().filter(|part| Content::of(&part.data).header().is_some()) {
            gathered.add(part).map_err(|error| error.in_file(part.path.display()))?;
        }
        let Gathered { kernels, mut variables, target_count } = gathered;
        if kernels.is_empty() {
            return Err(Error::refused("no code object has a kernel in its metadata, so there is no header to write"));
        }
        let identifiers = c_names::of_symbols(kernels.keys().map(String::as_str));
        let kernels =
            kernels.into_values().zip(identifiers).map(|(kernel, identifier)| Binding { identifier, ..kernel });

        let managed = variables.keys().find_map(|name| name.strip_suffix(".managed")).map(str::to_owned);
        variables.retain(|_, sizes| sizes.len() == target_count && sizes.iter().min() == sizes.iter().max());
        let identifiers = c_names::of_symbols(variables.keys().map(String::as_str));
        let variables = (variables.into_iter().zip(identifiers))
            .filter_map(|((name, sizes), identifier)| Some(Variable { name, identifier, size: *sizes.first()? }));
        Ok(Self {
            kernels: kernels.collect(),
            variables: variables.collect(),
            managed,
            symbol: symbol.into(),
            target_count,
        })
    }
}

impl Gathered {
    fn add(&mut self, part: &Part) -> Result<()> {
        let object = CodeObject::parse(&part.data)?;
        if let Some(reason) = object.header().why_not_decoded() {
            return Err(Error::refused(format!("no header can be written: {reason}")));
        }
        let target = part.id.target().unwrap_or_else(|| object.target());
        self.target_count += 1;
        // The runtime itself runs `init` and `fini` kernels.
        for kernel in object.metadata()?.kernels.iter().filter(|kernel| kernel.kind.is_none_or(|it| it == "normal")) {
            if kernel.name.is_empty() || kernel.name.contains('\0') {
                return Err(Error::invalid("a kernel's .name", format!("{:?}", kernel.name), "a C string"));
            }
            let known = match self.kernels.entry(kernel.name.into()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Binding {
                    name: kernel.name.into(),
                    identifier: String::new(),
                    targets: Vec::new(),
                    parameters: c_types::parameters(kernel)?,
                    statement: StatedArgument::statement(&StatedArgument::all_of(kernel)?),
                }),
            };
            if !known.parameters.iter().map(|it| (it.offset, it.size)).eq(c_types::layout(kernel)?) {
                let (name, others) = (demangle::name(kernel.name), crate::base::words::join(&known.targets));
                return Err(Error::refused(format!(
                    "the arguments of {name} are laid out differently on {target} and on {others}, so no C declaration fits both"
                )));
            }
            known.targets.push(target.clone());
        }
        for symbol in object.symbols()?.iter().filter(|it| it.global && it.kind == SymbolKind::Object && it.size > 0) {
            let is_the_toolchains =
                |name: &str| name.ends_with(".kd") || name.starts_with("__") || name.starts_with("llvm.");
            if let Some(name) = str::from_utf8(symbol.name).ok().filter(|name| !is_the_toolchains(name)) {
                self.variables.entry(name.into()).or_default().push(symbol.size);
            }
        }
        Ok(())
    }
}
