//! One code object of a bundle, parsed once for all the rules.

use super::{Fault, Rule};
use crate::{
    Result,
    artifact::{Bundle, Entry},
    code_object::{CodeObject, Metadata, Symbols},
};

pub(crate) struct Device<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) entry: &'a Entry,
    pub(crate) object: CodeObject<'a>,
    /// Empty where `object.header().why_not_decoded()` says so.
    pub(crate) metadata: Metadata<'a>,
    pub(crate) symbols: Symbols<'a>,
}

impl<'a> Device<'a> {
    /// `None` if the payload is not a code object.
    pub(crate) fn parse(bundle: &'a Bundle, entry: &'a Entry, payload: &'a [u8]) -> Result<Option<Self>> {
        entry.with_code_object(bundle, payload, |object| {
            let metadata =
                if object.header().why_not_decoded().is_some() { Metadata::default() } else { object.metadata()? };
            Ok(Self { bundle, entry, metadata, symbols: object.symbols()?, object })
        })
    }

    pub(crate) fn fault(&self, rule: Rule, message: impl Into<String>) -> Fault {
        Fault::new(rule, message).in_entry(self.bundle, self.entry)
    }
}
