//! Blocks and records, over the bit cursor of `llvm-bitcode`.
//!
//! That crate's own block reader allocates whatever a length field asks for, so one damaged byte can abort the process.

use llvm_bitcode::{
    Cursor,
    bitstream::{BlockInfoCode, BuiltinAbbreviationId},
};

use crate::{Error, Result, base::limits};

const BLOCK_INFO: u64 = 0;

pub(super) fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::damaged("the bitcode", reason).at(0)
}

#[derive(Debug, Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
    Array,
    Blob,
}

type Abbreviation = Vec<Operand>;

/// The abbreviations that a module declares for its inner blocks, by block ID.
#[derive(Debug, Clone, Default)]
pub(super) struct BlockInfo(foldhash::HashMap<u64, Vec<Abbreviation>>);

/// A block that is not yet read. Skipping it costs nothing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Block<'a> {
    id: u64,
    id_width: u8,
    pub(super) body: &'a [u8],
}

#[derive(Debug, Default)]
pub(super) struct Record<'a> {
    code: u64,
    pub(super) fields: Vec<u64>,
    pub(super) blob: &'a [u8],
}

pub(super) enum Item<'r, 'a> {
    Block(Block<'a>),
    Record(&'r Record<'a>),
}

/// A number as one of the schema's enumerations; `None` for one that a later LLVM adds.
fn known<T: TryFrom<u8>>(number: u64) -> Option<T> {
    u8::try_from(number).ok()?.try_into().ok()
}

/// Fields that each hold a byte.
pub(super) fn text(fields: &[u64]) -> String {
    String::from_utf8_lossy(&fields.iter().map(|field| field.to_le_bytes()[0]).collect::<Vec<_>>()).into_owned()
}

impl Record<'_> {
    pub(super) fn code<T: TryFrom<u8>>(&self) -> Option<T> {
        known(self.code)
    }
}

impl<'a> Block<'a> {
    /// The top-level block that starts `data`, if one does.
    pub(super) fn first_in(data: &'a [u8]) -> Result<Option<Self>> {
        let starts_block = data.first().is_some_and(|byte| byte & 3 == BuiltinAbbreviationId::EnterSubBlock as u8);
        let mut bits = Bits::new(data);
        starts_block.then(|| bits.fixed(2).and_then(|_| bits.block())).transpose()
    }

    pub(super) fn id<T: TryFrom<u8>>(&self) -> Option<T> {
        known(self.id)
    }

    /// Calls `visit` on each record and inner block.
    pub(super) fn each(&self, info: &BlockInfo, mut visit: impl FnMut(Item<'_, 'a>) -> Result<()>) -> Result<()> {
        let inherited = info.0.get(&self.id).map(Vec::as_slice).unwrap_or_default();
        let (mut bits, mut own, mut record) = (Bits::new(self.body), Vec::new(), Record::default());
        loop {
            let id = u32::try_from(bits.fixed(self.id_width)?).map_err(damaged)?;
            match BuiltinAbbreviationId::try_from(id) {
                Ok(BuiltinAbbreviationId::EndBlock) => return Ok(()),
                Ok(BuiltinAbbreviationId::EnterSubBlock) => visit(Item::Block(bits.block()?))?,
                Ok(BuiltinAbbreviationId::DefineAbbreviation) => own.push(bits.abbreviation()?),
                Ok(BuiltinAbbreviationId::UnabbreviatedRecord) => visit(Item::Record(bits.plain_record(&mut record)?))?,
                Err(_) => {
                    let index = id as usize - 4;
                    let abbreviation = inherited.get(index).or_else(|| own.get(index - inherited.len()));
                    let abbreviation = abbreviation.ok_or_else(|| damaged("a record has an undefined abbreviation"))?;
                    visit(Item::Record(bits.abbreviated_record(abbreviation, &mut record)?))?;
                }
            }
        }
    }

    /// Calls `visit` on each record.
    pub(super) fn records(&self, info: &BlockInfo, mut visit: impl FnMut(&Record<'a>)) -> Result<()> {
        self.each(info, |item| {
            if let Item::Record(record) = item {
                visit(record);
            }
            Ok(())
        })
    }
}

impl BlockInfo {
    /// Takes in `block`, if it is one that declares abbreviations.
    pub(super) fn learn(&mut self, block: &Block<'_>) -> Result<()> {
        if block.id != BLOCK_INFO {
            return Ok(());
        }
        let (mut bits, mut record, mut subject) = (Bits::new(block.body), Record::default(), 0);
        loop {
            match u32::try_from(bits.fixed(block.id_width)?).map(BuiltinAbbreviationId::try_from) {
                Ok(Ok(BuiltinAbbreviationId::EndBlock)) => return Ok(()),
                Ok(Ok(BuiltinAbbreviationId::DefineAbbreviation)) => {
                    self.0.entry(subject).or_default().push(bits.abbreviation()?);
                }
                Ok(Ok(BuiltinAbbreviationId::UnabbreviatedRecord)) => {
                    if matches!(bits.plain_record(&mut record)?.code(), Some(BlockInfoCode::SetBid)) {
                        subject = record.fields.first().copied().unwrap_or_default();
                    }
                }
                _ => return Err(damaged("the block of abbreviations holds something else")),
            }
        }
    }
}

pub(super) struct Bits<'a>(Cursor<'a>);

impl<'a> Bits<'a> {
    pub(super) fn new(data: &'a [u8]) -> Self {
        Self(Cursor::new(data))
    }

    fn fixed(&mut self, width: u8) -> Result<u64> {
        self.0.read(width).map_err(|_| damaged("a block ends in the middle of a record"))
    }

    pub(super) fn variable(&mut self, width: u8) -> Result<u64> {
        let (more, mut value) = (1 << (width - 1), 0);
        for shift in (0..u64::BITS).step_by(usize::from(width - 1)) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(damaged("a number has more than 64 bits"))
    }

    fn bytes(&mut self, size: u64, what: &'static str) -> Result<&'a [u8]> {
        let left = self.0.unconsumed_bit_len() / 8;
        let fitting = usize::try_from(size).ok().filter(|size| *size <= left);
        self.0.read_bytes(fitting.ok_or_else(|| Error::truncated(what, size, left as u64).at(0))?).map_err(damaged)
    }

    fn width(&mut self, chunk: u8, least: u8) -> Result<u8> {
        let width = self.variable(chunk)?;
        let valid = u8::try_from(width).ok().filter(|width| (least..=32).contains(width) || *width == 0);
        valid.ok_or_else(|| damaged(format!("a field is {width} bits wide")))
    }

    fn block(&mut self) -> Result<Block<'a>> {
        let (id, id_width) = (self.variable(8)?, self.width(4, 2)?);
        self.0.align32().map_err(damaged)?;
        let words = self.fixed(32)?;
        Ok(Block { id, id_width, body: self.bytes(words * 4, "a bitcode block")? })
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = limits::BITCODE_OPERANDS.check(self.variable(5)?)?;
        (0..count).map(|_| self.operand()).collect()
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        let operand = match self.fixed(3)? {
            1 => Operand::Fixed(self.width(5, 1)?),
            2 => Operand::Variable(self.width(5, 2)?),
            3 => Operand::Array,
            4 => Operand::Char6,
            5 => Operand::Blob,
            other => return Err(damaged(format!("an abbreviation has the encoding {other}"))),
        };
        Ok(if matches!(operand, Operand::Fixed(0) | Operand::Variable(0)) { Operand::Literal(0) } else { operand })
    }

    fn scalar(&mut self, operand: Operand) -> Result<u64> {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Ok(CHAR6.get(usize::from(self.fixed(6)?.to_le_bytes()[0])).map_or(0, |c| (*c).into())),
            Operand::Array | Operand::Blob => Err(damaged("an array or a blob stands where a number must")),
        }
    }

    /// Every element takes at least one bit, so a false length ends with the block.
    fn array(&mut self, element: Operand, fields: &mut Vec<u64>) -> Result<()> {
        (0..self.variable(6)?).try_for_each(|_| self.scalar(element).map(|value| fields.push(value)))
    }

    fn plain_record<'r>(&mut self, record: &'r mut Record<'a>) -> Result<&'r Record<'a>> {
        (record.code, record.blob) = (self.variable(6)?, &[]);
        record.fields.clear();
        self.array(Operand::Variable(6), &mut record.fields)?;
        Ok(record)
    }

    fn abbreviated_record<'r>(&mut self, operands: &[Operand], record: &'r mut Record<'a>) -> Result<&'r Record<'a>> {
        let (code, mut rest) = operands.split_first().ok_or_else(|| damaged("an abbreviation is empty"))?;
        (record.code, record.blob) = (self.scalar(*code)?, &[]);
        record.fields.clear();
        loop {
            match rest {
                [] => return Ok(record),
                [Operand::Array, element] if !matches!(element, Operand::Literal(_)) => {
                    self.array(*element, &mut record.fields)?;
                    return Ok(record);
                }
                [Operand::Blob] => {
                    let size = self.variable(6)?;
                    self.0.align32().map_err(damaged)?;
                    record.blob = self.bytes(size, "a bitcode blob")?;
                    self.0.align32().map_err(damaged)?;
                    return Ok(record);
                }
                [operand, others @ ..] => {
                    record.fields.push(self.scalar(*operand)?);
                    rest = others;
                }
            }
        }
    }
}
