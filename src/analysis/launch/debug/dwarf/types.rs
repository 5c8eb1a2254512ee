//! Flattens the types of parameters into lists of members.

use std::collections::HashMap;
use std::sync::Arc;

use gimli::{AttributeValue, DW_AT_type};

use super::entry::{Entry, MAX_LINKS, NAMED_TYPES};
use crate::analysis::launch::debug::declaration::{
    Class, Function, MAX_DEPTH, MAX_MEMBERS, Member, Parameter, TypeName,
};

/// How many entries may be visited for each byte of a unit. Types that contain each other many times over
/// could otherwise take exponential time.
const VISITS_PER_BYTE: usize = 32;

/// Reads the types of one unit, each once.
pub(super) struct Types {
    budget: usize,
    flattened: HashMap<usize, Arc<[Member]>>,
}

impl Types {
    pub fn new(unit_length: usize) -> Self {
        Self { budget: unit_length.saturating_mul(VISITS_PER_BYTE), flattened: HashMap::new() }
    }

    pub fn function(&mut self, definition: &Entry) -> Option<Function> {
        // A function that is also inlined somewhere keeps its parameters in the abstract instance.
        let function = definition.follow(gimli::DW_AT_abstract_origin).unwrap_or_else(|| definition.clone());
        let parameters = function.children(&[gimli::DW_TAG_formal_parameter], &mut self.budget)?;
        Some(Function {
            unit: definition.unit_name(),
            source: function.source().or_else(|| function.follow(gimli::DW_AT_specification)?.source()),
            parameters: parameters.iter().map(|parameter| self.parameter(parameter)).collect(),
        })
    }

    fn parameter(&mut self, parameter: &Entry) -> Parameter {
        let Some(ty) = parameter.follow(DW_AT_type) else { return Parameter::default() };
        let mut chain: Vec<_> = aliases(&ty).take_while(is_alias).collect();
        chain.extend(underlying(&ty));
        let named = chain.iter().filter(|ty| NAMED_TYPES.contains(&ty.raw.tag()));
        let type_names =
            named.map_while(|ty| Some(TypeName { name: ty.qualified_name()?, source: ty.source() })).collect();
        Parameter { name: parameter.name(), members: self.members(&ty), type_names }
    }

    /// A type as a whole, then its members.
    pub fn members(&mut self, ty: &Entry) -> Arc<[Member]> {
        if let Some(members) = self.flattened.get(&ty.id()) {
            return members.clone();
        }
        let mut members = Vec::new();
        self.flatten(ty, String::new(), 0, 0, &mut members);
        self.flattened.entry(ty.id()).or_insert(members.into()).clone()
    }

    /// Adds a member of type `declared`, then what it contains.
    fn flatten(
        &mut self,
        declared: &Entry,
        path: String,
        bit_offset: u64,
        depth: usize,
        members: &mut Vec<Member>,
    ) -> Option<()> {
        let ty = underlying(declared)?;
        let class = match ty.raw.tag() {
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_array_type => Class::Aggregate,
            _ => match ty.raw.attr_value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(gimli::DW_ATE_float | gimli::DW_ATE_complex_float)) => Class::Float,
                _ => Class::Integer,
            },
        };
        let bit_size = self.size(&ty, 0)?.checked_mul(8)?;
        members.push(Member { path: path.clone(), type_name: type_name(declared, 0), bit_offset, bit_size, class });
        if class == Class::Aggregate {
            self.contents(&ty, &path, bit_offset, depth, members);
        }
        Some(())
    }

    fn contents(
        &mut self,
        ty: &Entry,
        path: &str,
        bit_offset: u64,
        depth: usize,
        members: &mut Vec<Member>,
    ) -> Option<()> {
        if depth >= MAX_DEPTH {
            return None;
        }
        if ty.raw.tag() == gimli::DW_TAG_array_type {
            return self.flatten(&ty.follow(DW_AT_type)?, format!("{path}[]"), bit_offset, depth + 1, members);
        }
        for child in ty.children(&[gimli::DW_TAG_member, gimli::DW_TAG_inheritance], &mut self.budget)? {
            if members.len() >= MAX_MEMBERS {
                break;
            }
            self.member(&child, path, bit_offset, depth + 1, members);
        }
        Some(())
    }

    fn member(&mut self, member: &Entry, path: &str, base: u64, depth: usize, members: &mut Vec<Member>) -> Option<()> {
        let declared = member.follow(DW_AT_type)?;
        let bits = member.number(gimli::DW_AT_bit_size);
        let offset = match bits {
            // The older way to place a bit-field is counted from the other end, and is left out.
            Some(_) => member.number(gimli::DW_AT_data_bit_offset)?,
            None => member.number(gimli::DW_AT_data_member_location)?.checked_mul(8)?,
        };
        let offset = base.checked_add(offset)?;
        // The members of a base class or of an anonymous union are used as the class's own.
        let Some(name) = member.name() else {
            return self.contents(&underlying(&declared)?, path, offset, depth, members);
        };
        let index = members.len();
        self.flatten(&declared, format!("{path}.{name}"), offset, depth, members)?;
        members.get_mut(index)?.bit_size = bits?;
        Some(())
    }

    fn size(&mut self, ty: &Entry, depth: usize) -> Option<u64> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        if let Some(size) = ty.number(gimli::DW_AT_byte_size) {
            return Some(size);
        }
        match ty.raw.tag() {
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => Some(8),
            gimli::DW_TAG_array_type => {
                let element = self.size(&underlying(&ty.follow(DW_AT_type)?)?, depth + 1)?;
                let dimensions = ty.children(&[gimli::DW_TAG_subrange_type], &mut self.budget)?;
                dimensions.iter().try_fold(element, |size, it| size.checked_mul(it.number(gimli::DW_AT_count)?))
            }
            _ => None,
        }
    }
}

fn is_alias(ty: &Entry) -> bool {
    use gimli::{DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type};
    [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type].contains(&ty.raw.tag())
}

fn aliases<'a>(ty: &Entry<'a>) -> impl Iterator<Item = Entry<'a>> {
    std::iter::successors(Some(ty.clone()), |ty| ty.follow(DW_AT_type)).take(MAX_LINKS)
}

/// The type behind any typedefs and qualifiers.
fn underlying<'a>(ty: &Entry<'a>) -> Option<Entry<'a>> {
    aliases(ty).find(|ty| !is_alias(ty))
}

fn type_name(ty: &Entry, depth: usize) -> String {
    ty.name().unwrap_or_else(|| {
        let inner = ty.follow(DW_AT_type).filter(|_| depth < MAX_DEPTH).map(|inner| type_name(&inner, depth + 1));
        match (ty.raw.tag(), inner) {
            (gimli::DW_TAG_pointer_type, inner) => format!("{}*", inner.as_deref().unwrap_or("void")),
            (gimli::DW_TAG_reference_type, Some(inner)) => format!("{inner}&"),
            (gimli::DW_TAG_array_type, Some(inner)) => format!("{inner}[]"),
            (gimli::DW_TAG_const_type, None) => "void".to_owned(),
            (_, inner) => inner.unwrap_or_else(|| "(unnamed)".to_owned()),
        }
    })
}
