//! Skips the expressions inside a mangled name.

use super::parser::Parser;

impl Parser<'_> {
    /// The expressions that `enable_if` conditions and array bounds are made of.
    pub(super) fn expression(&mut self) -> Option<()> {
        if self.eat("L_Z") {
            return self.nested(Self::encoding);
        }
        if self.eat("L") {
            return self.literal().map(drop);
        }
        if self.eat("T") || self.eat("fp") {
            return self.index(10).map(drop);
        }
        if self.rest.first()?.is_ascii_digit() {
            return self.simple_id();
        }
        let (operator, rest) = self.rest.split_first_chunk::<2>()?;
        self.rest = rest;
        let operands = match operator {
            b"sr" => return self.qualified_id(),
            b"st" | b"at" => return self.ty().map(drop),
            b"cl" => return self.until_end(Self::expression).map(drop),
            b"tl" => return self.ty().and_then(|_| self.until_end(Self::expression)).map(drop),
            b"nt" | b"ng" | b"co" | b"ad" | b"de" | b"sz" | b"sZ" | b"sp" => 1,
            b"aa" | b"oo" | b"eq" | b"ne" | b"lt" | b"gt" | b"le" | b"ge" | b"pl" | b"mi" | b"ml" | b"dv" | b"rm"
            | b"an" | b"or" | b"eo" | b"ls" | b"rs" => 2,
            b"qu" => 3,
            _ => return None,
        };
        for _ in 0..operands {
            self.nested(Self::expression)?;
        }
        Some(())
    }

    fn simple_id(&mut self) -> Option<()> {
        self.identifier()?;
        if self.rest.starts_with(b"I") { self.template_arguments().map(drop) } else { Some(()) }
    }

    fn qualified_id(&mut self) -> Option<()> {
        match self.rest.first()? {
            b'0'..=b'9' => drop(self.until_end(Self::simple_id)?),
            // Compilers disagree on what this form adds to the substitutions.
            b'N' => return None,
            _ => self.ty().map(drop)?,
        }
        self.simple_id()
    }
}
