//! Parameter sizes from an Itanium-mangled name.
//!
//! Kernels are registered under their device name, which is Itanium-mangled on Windows too. A demangler
//! builds text and would take longer than the rest of validation; this walks the grammar only to number
//! the substitutions, and gives up on any production that it does not know.

mod expression;
mod parser;

use parser::{Identity, POINTER, Parser, Shape, Type};

/// A pack can be expanded many times over. No kernel has room for this many arguments.
const MAX_PARAMETERS: usize = 4096;

/// What a mangled name says of one parameter.
#[derive(Clone, Copy)]
pub(super) struct ParameterType {
    /// Its size on the host. A name does not give that of a class or an enumeration.
    pub size: Option<u64>,
    pub identity: Identity,
}

/// The parameters of the function `name`, on Windows or on any other host.
pub(super) fn parameters(name: &str, windows: bool) -> Option<Vec<ParameterType>> {
    let mut parser = Parser::new(name.as_bytes().strip_prefix(b"_Z")?, windows);
    if let Some(template) = parser.name()?.template {
        parser.template = template;
        // A template's name holds its return type.
        parser.ty()?;
    }
    (!parser.rest.is_empty()).then_some(())?;
    let of = |ty: &Type| ParameterType { size: ty.size(), identity: ty.identity };
    let mut parameters = Vec::with_capacity(16);
    // Static kernels in relocatable device code carry a suffix after a dot.
    while parser.rest.first().is_some_and(|next| *next != b'.') {
        (parameters.len() < MAX_PARAMETERS).then_some(())?;
        let ty = parser.ty()?;
        match ty.shape {
            Shape::Void => {}
            Shape::Parameter(index) => parameters.push(of(parser.template.get(index)?)),
            Shape::Expansion { of: index, pointers } => {
                let Shape::Pack(pack) = parser.template.get(index)?.shape else { return None };
                let pointer = ParameterType { size: Some(POINTER), identity: None };
                parameters.extend(parser.packs.get(pack)?.iter().map(|ty| if pointers { pointer } else { of(ty) }));
            }
            Shape::Pack(_) | Shape::OpaqueExpansion => return None,
            _ => parameters.push(of(&ty)),
        }
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes as text, with `?` for one that the name does not give.
    fn sizes(name: &str, windows: bool) -> Option<String> {
        let show = |parameter: ParameterType| parameter.size.map_or("?".to_owned(), |size| size.to_string());
        parameters(name, windows).map(|sizes| sizes.into_iter().map(show).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn sizes_follow_substitutions_and_template_arguments() {
        for (name, expected) in [
            ("_Z4nonev", ""),
            ("_Z1kPf2S3bsS0_S_", "8 ? 1 2 ? 8"),
            ("_Z3fwdIfLi64EEvT_PKS0_S0_", "4 8 4"),
            ("_ZN2ns1kIsNS_3BoxIdEEEEvT0_T_S4_S3_", "? 2 2 ?"),
            ("_Z4packIJcdPiEEviDpT_", "4 1 8 8"),
            ("_Z4packIJccEEvDpPT_", "8 8"),
            ("_Z1kDv3_fCdDF16_n", "16 16 2 16"),
            ("_Z3runIZ4mainEUliE_EvT_i", "? 4"),
            ("_ZL1ki.intern.5e1f", "4"),
            ("_Z1kIdENSt9enable_ifIXgtstT_Li4EEvE4typeES1_", "8"),
        ] {
            assert_eq!(sizes(name, false).as_deref(), Some(expected), "{name}");
        }
    }

    #[test]
    fn sizes_are_the_hosts() {
        assert_eq!(sizes("_Z1klew", false).unwrap(), "8 16 4");
        assert_eq!(sizes("_Z1klew", true).unwrap(), "? 8 2");
    }

    #[test]
    fn a_type_has_one_identity_however_it_is_spelled() {
        let identities = |name| parameters(name, false).unwrap().iter().map(|it| it.identity).collect::<Vec<_>>();
        let spelled_out = identities("_Z1kN2ns3BoxIfEENS0_IdEE");
        assert_eq!(identities("_Z1kIfEvN2ns3BoxIT_EE")[0], spelled_out[0]);
        assert!(spelled_out[0].is_some() && spelled_out[1].is_some() && spelled_out[0] != spelled_out[1]);
        assert_ne!(identities("_Z1k3VecILi2EE"), identities("_Z1k3VecILi3EE"));
    }

    #[test]
    fn a_lambda_has_one_identity_in_every_kernel_and_not_that_of_another() {
        let identity = |name| parameters(name, false).unwrap()[0].identity.unwrap();
        let first = identity("_Z4eachIZ4mainEUliE_EvT_");
        assert_eq!(first, identity("_Z6reduceIZ4mainEUliE_Li64EEvT_"));
        assert_ne!(first, identity("_Z4eachIZ4mainEUliE0_EvT_"));
        // The same text, `S0_`, stands for another type in each.
        assert_ne!(identity("_Z1kI1AZ1fS0_EUlvE_EvT0_"), identity("_Z1kI1BZ1fS0_EUlvE_EvT0_"));
    }

    #[test]
    fn other_names_give_nothing() {
        let deep = format!("_Z1k{}i", "P".repeat(100_000));
        for name in ["saxpy", "_Z", "_Z99k", "_Z1kS5_", "_Z1kT_", &deep] {
            assert_eq!(sizes(name, false), None);
        }
    }
}
