//! A borrowing MessagePack cursor, for kernel metadata and the indexes kept beside libraries.

use std::{borrow::Cow, fmt};

use rmp::Marker;
use serde_json::Value;

use crate::{
    Error, Result,
    base::{bytes::Reader, limits},
};

const WHAT: &str = "a MessagePack value";

/// One scalar, or the head of a collection whose items follow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Array(u32),
    Map(u32),
}

impl<'a> Token<'a> {
    pub(crate) fn unsigned(self) -> Option<u64> {
        if let Self::Unsigned(value) = self { Some(value) } else { None }
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    /// Writers disagree on whether a flag is a boolean or an integer.
    pub(crate) fn flag(self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(value),
            Self::Unsigned(value @ 0..=1) => Some(value == 1),
            _ => None,
        }
    }

    fn signed(value: i64) -> Self {
        u64::try_from(value).map_or(Self::Negative(value), Self::Unsigned)
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Unsigned(_) => "an integer",
            Self::Negative(_) => "a negative integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::Binary(_) => "binary data",
            Self::Array(_) => "an array",
            Self::Map(_) => "a map",
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Cursor<'a>(Reader<'a>);

impl<'a> Cursor<'a> {
    pub(crate) fn new(data: &'a [u8]) -> Self {
        Self(Reader::new(data))
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0.rest()
    }

    /// Passes over `encoded`, a whole value that was read before, if it comes next.
    pub(crate) fn skip_if_next(&mut self, encoded: &[u8]) -> bool {
        self.rest().starts_with(encoded) && self.0.take(encoded.len() as u64, WHAT).is_ok()
    }

    /// Short strings and small integers are nearly all of kernel metadata, so they are decoded in line.
    #[inline(always)]
    pub(crate) fn token(&mut self) -> Result<Token<'a>> {
        let [marker] = self.0.array(WHAT)?;
        match marker {
            0xa0..=0xbf => self.0.take(u64::from(marker & 0x1f), WHAT).map(Token::Text),
            0x00..=0x7f => Ok(Token::Unsigned(marker.into())),
            _ => self.token_after(Marker::from_u8(marker)),
        }
    }

    fn token_after(&mut self, marker: Marker) -> Result<Token<'a>> {
        let reader = &mut self.0;
        let count = match marker {
            Marker::FixPos(count) | Marker::FixStr(count) | Marker::FixArray(count) | Marker::FixMap(count) => {
                count.into()
            }
            Marker::U8 | Marker::Str8 | Marker::Bin8 | Marker::Ext8 => u8::from_be_bytes(reader.array(WHAT)?).into(),
            Marker::U16 | Marker::Str16 | Marker::Bin16 | Marker::Ext16 | Marker::Array16 | Marker::Map16 => {
                u16::from_be_bytes(reader.array(WHAT)?).into()
            }
            Marker::U32 | Marker::Str32 | Marker::Bin32 | Marker::Ext32 | Marker::Array32 | Marker::Map32 => {
                u32::from_be_bytes(reader.array(WHAT)?)
            }
            Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
                1 << (marker.to_u8() - Marker::FixExt1.to_u8())
            }
            _ => 0,
        };
        Ok(match marker {
            Marker::Null => Token::Nil,
            Marker::True | Marker::False => Token::Bool(marker == Marker::True),
            Marker::FixPos(_) | Marker::U8 | Marker::U16 | Marker::U32 => Token::Unsigned(count.into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(reader.array(WHAT)?)),
            Marker::FixNeg(value) => Token::signed(value.into()),
            Marker::I8 => Token::signed(i8::from_be_bytes(reader.array(WHAT)?).into()),
            Marker::I16 => Token::signed(i16::from_be_bytes(reader.array(WHAT)?).into()),
            Marker::I32 => Token::signed(i32::from_be_bytes(reader.array(WHAT)?).into()),
            Marker::I64 => Token::signed(i64::from_be_bytes(reader.array(WHAT)?)),
            Marker::F32 => Token::Float(f32::from_be_bytes(reader.array(WHAT)?).into()),
            Marker::F64 => Token::Float(f64::from_be_bytes(reader.array(WHAT)?)),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                Token::Text(reader.take(count.into(), WHAT)?)
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => Token::Binary(reader.take(count.into(), WHAT)?),
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => Token::Array(count),
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => Token::Map(count),
            Marker::Reserved => {
                return Err(Error::invalid("a MessagePack marker", "0xc1", "any other").at(reader.position() - 1));
            }
            // An extension: its type byte, then its data.
            _ => Token::Binary(reader.take(u64::from(count) + 1, WHAT)?),
        })
    }

    /// Passes over one whole value, and returns its first token.
    #[inline(always)]
    pub(crate) fn skip(&mut self) -> Result<Token<'a>> {
        let token = self.token()?;
        if matches!(token, Token::Array(_) | Token::Map(_)) {
            self.skip_items(token, 1)?;
        }
        Ok(token)
    }

    fn skip_items(&mut self, head: Token<'a>, depth: u64) -> Result<()> {
        let items = match head {
            Token::Array(count) => u64::from(count),
            Token::Map(count) => u64::from(count) * 2,
            _ => return Ok(()),
        };
        limits::MESSAGEPACK_DEPTH.check(depth).map_err(|error| error.at(self.0.position()))?;
        (0..items).try_for_each(|_| self.token().and_then(|item| self.skip_items(item, depth + 1)))
    }

    /// Calls `item` once for each element of the array that comes next. It must consume one value.
    #[inline]
    pub(crate) fn array(&mut self, what: &'static str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.0.position();
        match self.token()? {
            Token::Array(count) => (0..count).try_for_each(|_| item(self)),
            other => Err(Error::invalid(what, other, "an array").at(start)),
        }
    }

    /// Calls `field` with each key of the map that comes next. It must consume one value.
    #[inline]
    pub(crate) fn map(
        &mut self,
        what: &'static str,
        mut field: impl FnMut(&'a [u8], &mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.0.position();
        match self.token()? {
            Token::Map(count) => (0..count).try_for_each(|_| match self.skip()? {
                Token::Text(key) => field(key, self),
                _ => self.skip().map(drop),
            }),
            other => Err(Error::invalid(what, other, "a map").at(start)),
        }
    }

    /// The next value as a tree, for showing keys that nothing interprets.
    pub(crate) fn tree(&mut self) -> Result<Value> {
        self.clone().skip()?;
        self.tree_of_checked_depth()
    }

    fn tree_of_checked_depth(&mut self) -> Result<Value> {
        Ok(match self.token()? {
            Token::Nil => Value::Null,
            Token::Bool(value) => value.into(),
            Token::Unsigned(value) => value.into(),
            Token::Negative(value) => value.into(),
            Token::Float(value) => value.into(),
            Token::Text(bytes) => String::from_utf8_lossy(bytes).into(),
            Token::Binary(bytes) => bytes.escape_ascii().to_string().into(),
            Token::Array(count) => (0..count).map(|_| self.tree_of_checked_depth()).collect::<Result<_>>()?,
            Token::Map(count) => {
                (0..count).map(|_| Ok((self.key()?, self.tree_of_checked_depth()?))).collect::<Result<_>>()?
            }
        })
    }

    /// A collection is refused, because as text it would be escaped once more at each level, and double in size.
    fn key(&mut self) -> Result<String> {
        match self.clone().token()? {
            token @ (Token::Array(_) | Token::Map(_)) => {
                Err(Error::invalid("a MessagePack key", token, "a string or a number").at(self.0.position()))
            }
            _ => Ok(text_of(&self.tree_of_checked_depth()?).into_owned()),
        }
    }
}

/// A string without its quotes; any other value as JSON.
pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        // A value's own `Display` sets up a whole serializer.
        Value::Number(number) => number.to_string().into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_integer_width_reads_alike() {
        let seven: [&[u8]; 5] = [&[7], &[0xcc, 7], &[0xcd, 0, 7], &[0xd2, 0, 0, 0, 7], &[0xcf, 0, 0, 0, 0, 0, 0, 0, 7]];
        for bytes in seven {
            assert_eq!(Cursor::new(bytes).token().unwrap(), Token::Unsigned(7));
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let error = Cursor::new(&vec![0x91; 100_000]).tree().unwrap_err();
        assert_eq!(error.to_string(), "offset 0x41: the depth of MessagePack nesting is 65, over the limit of 64");
    }

    #[test]
    fn maps_as_keys_are_refused() {
        let error = Cursor::new(&[[0x81; 60].as_slice(), &[0; 61]].concat()).tree().unwrap_err();
        assert_eq!(error.to_string(), "offset 0x1: a MessagePack key is a map; expected a string or a number");
    }

    #[test]
    fn a_lying_count_allocates_nothing() {
        let error = Cursor::new(&[0xdd, 0xff, 0xff, 0xff, 0xff, 1]).tree().unwrap_err();
        assert_eq!(error.to_string(), "offset 0x6: a MessagePack value is cut short: it needs 1 bytes, and 0 are left");
    }
}
