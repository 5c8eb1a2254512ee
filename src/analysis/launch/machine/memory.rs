//! The bytes that the interpreted code has written.

use std::ops::Range;

use super::{op::Stored, value::Value};

/// More cells than any constructor or stub writes; it keeps an insertion cheap.
const MAX_CELLS: usize = 8192;

/// What is left of one store.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub address: u64,
    pub width: u8,
    pub value: Value,
    /// Whether the code has read any of it back.
    pub read: bool,
    /// When it was stored, in instructions along the path.
    pub time: u32,
    pub how: Stored,
}

impl Cell {
    #[inline]
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.width)
    }

    /// How far its bytes were moved, if they are a copy. The pieces of one copied object have the same distance.
    pub fn copy_distance(&self) -> Option<u64> {
        match self.value {
            Value::Copied { from, width } if width == self.width => Some(self.address.wrapping_sub(from)),
            _ => None,
        }
    }

    /// Where its bytes were loaded from, if they are a copy.
    pub fn source(&self) -> Option<Range<u64>> {
        let from = self.address.wrapping_sub(self.copy_distance()?);
        Some(from..from.saturating_add(self.width.into()))
    }

    fn cut(self, to: Range<u64>) -> Option<Self> {
        let width = u8::try_from(to.end.checked_sub(to.start)?).ok().filter(|width| *width > 0)?;
        Some(Self { address: to.start, width, value: self.value.part(to.start - self.address, width), ..self })
    }
}

/// Cells that do not overlap, sorted by address.
#[derive(Clone, Default)]
pub struct Memory(Vec<Cell>);

impl Memory {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    fn overlapping(&self, start: u64, end: u64) -> Range<usize> {
        let first = self.0.partition_point(|cell| cell.end() <= start);
        first..first + self.0.iter().skip(first).take_while(|cell| cell.address < end).count()
    }

    /// The cells that end after `address`.
    pub fn from(&self, address: u64) -> &[Cell] {
        self.0.get(self.0.partition_point(|cell| cell.end() <= address)..).unwrap_or_default()
    }

    pub fn store(&mut self, cell: Cell) -> Option<()> {
        let Cell { address, width, .. } = cell;
        let end = address.checked_add(width.into())?;
        let replaced = self.overlapping(address, end);
        match self.0.get_mut(replaced.clone())? {
            [] => self.0.insert(replaced.start, cell),
            [old] if (old.address, old.width) == (address, width) => *old = cell,
            old => {
                let before = old.first().and_then(|first| first.cut(first.address..address));
                let after = old.last().and_then(|last| last.cut(end..last.end()));
                self.0.splice(replaced, [before, Some(cell), after].into_iter().flatten());
            }
        }
        (self.0.len() <= MAX_CELLS).then_some(())
    }

    pub fn forget_below(&mut self, address: u64) {
        self.0.drain(..self.0.partition_point(|cell| cell.address < address));
    }

    /// Keeps only the cells that `other` has too.
    pub fn join(&mut self, other: &Self) {
        let mut others = other.0.iter().peekable();
        self.0.retain_mut(|cell| {
            while others.next_if(|other| other.address < cell.address).is_some() {}
            let Some(other) = others.next_if(|it| (it.address, it.width) == (cell.address, cell.width)) else {
                return false;
            };
            if cell.value != other.value {
                cell.value = Value::Unknown;
            }
            if cell.how != other.how {
                cell.how = Stored::Pushed;
            }
            cell.time = cell.time.min(other.time);
            true
        });
    }

    /// The value of bytes of which at least one has been written.
    pub fn load(&mut self, address: u64, width: u8) -> Option<Value> {
        let end = address.checked_add(width.into())?;
        let touched = self.overlapping(address, end);
        let cells = self.0.get_mut(touched)?;
        for cell in cells.iter_mut() {
            cell.read = true;
        }
        let first = cells.first()?;
        Some(if first.address <= address && end <= first.end() {
            first.value.part(address - first.address, width)
        } else {
            cells.iter().fold(Value::Unknown, |mixed, cell| mixed.mix(cell.value))
        })
    }
}
