//! The module flag that states the code object version: a metadata node that pairs a string with a constant.

use llvm_bitcode::schema::blocks::{ConstantsCodes, MetadataCode};

use super::{
    Module,
    stream::{Bits, Record},
};
use crate::{Result, base::bytes};

/// The flag's name from LLVM 19 on, and before.
const NAMES: [&[u8]; 2] = [b"amdhsa_code_object_version", b"amdgpu_code_object_version"];

impl Module<'_> {
    /// The code object version that the module asks for; `None` if it suits any.
    pub fn code_object_version(&self) -> Result<Option<u64>> {
        let Some((metadata, constants)) = self.blocks.metadata.zip(self.blocks.constants) else { return Ok(None) };
        // Metadata is numbered from 1: the strings, then the wrapped constants, then the nodes.
        let (mut name, mut next, mut wrapped, mut value) = (None, 1_u64, foldhash::HashMap::default(), None);
        metadata.records(&self.blocks.info, |record| match (record.code(), record.fields.as_slice()) {
            (Some(MetadataCode::Strings), [count, _]) if next == 1 => {
                (name, next) = (position_of_name(record), count.saturating_add(1));
            }
            (Some(MetadataCode::Value), [_, constant]) => {
                wrapped.insert(next, *constant);
                next = next.saturating_add(1);
            }
            (Some(MetadataCode::Node), [_, key, setting]) if Some(*key) == name => {
                value = wrapped.get(setting).copied();
            }
            _ => {}
        })?;
        // Values are numbered from 0: the symbols, then the constants.
        let (mut next, mut version) = (self.symbols.len() as u64, None);
        constants.records(&self.blocks.info, |record| {
            if record.code() == Some(ConstantsCodes::Integer) && Some(next) == value {
                // The low bit is the sign, and version 5 is stored as 500.
                version = record.fields.first().map(|number| (number >> 1) / 100);
            }
            next += u64::from(record.code() != Some(ConstantsCodes::Settype));
        })?;
        Ok(version)
    }
}

/// The blob holds the lengths of all strings, then their bytes.
fn position_of_name(strings: &Record<'_>) -> Option<u64> {
    let [count, offset] = *strings.fields.as_slice() else { return None };
    let (mut lengths, mut rest) = (Bits::new(bytes::head(strings.blob, offset)), bytes::tail(strings.blob, offset));
    for position in 1..=count {
        let length = lengths.variable(6).ok()?;
        if NAMES.contains(&bytes::head(rest, length)) {
            return Some(position);
        }
        rest = bytes::tail(rest, length);
    }
    None
}
