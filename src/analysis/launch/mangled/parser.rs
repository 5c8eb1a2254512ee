//! The grammar of Itanium names and types.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

const MAX_DEPTH: u32 = 96;
pub const POINTER: u64 = 8;

/// A hash of a type's full spelling, equal wherever the type is named. Types that depend on an expression
/// or are local to a function have one only as template arguments of the kernel.
pub type Identity = Option<u64>;

fn identify(spelling: impl Hash) -> Identity {
    Some(FixedState::default().hash_one(spelling))
}

fn join(first: Identity, second: Identity) -> Identity {
    identify((first?, second?))
}

/// As much of a type as decides its size.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Void,
    Sized(u64),
    Opaque,
    /// The function's template argument of this index.
    Parameter(usize),
    PointerToParameter(usize),
    /// An index into the parser's packs.
    Pack(usize),
    /// `T...` or `T*...`, for the template argument of this index.
    Expansion {
        of: usize,
        pointers: bool,
    },
    OpaqueExpansion,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub shape: Shape,
    pub identity: Identity,
}

impl Type {
    const ANONYMOUS: Self = Self::opaque(None);

    const fn opaque(identity: Identity) -> Self {
        Self { shape: Shape::Opaque, identity }
    }

    pub fn size(self) -> Option<u64> {
        match self.shape {
            Shape::Sized(size) => Some(size),
            Shape::PointerToParameter(_) => Some(POINTER),
            _ => None,
        }
    }
}

pub struct Name {
    identity: Identity,
    /// The template arguments that it ends in.
    pub template: Option<Vec<Type>>,
}

impl Name {
    fn instance(template: Identity, arguments: Vec<Type>) -> Self {
        let list = arguments.iter().fold(identify(b'I'), |list, argument| join(list, argument.identity));
        Self { identity: join(template, list), template: Some(arguments) }
    }
}

pub struct Parser<'a> {
    pub rest: &'a [u8],
    /// The function's own template arguments, once its name has been read.
    pub template: Vec<Type>,
    pub packs: Vec<Vec<Type>>,
    windows: bool,
    depth: u32,
    substitutions: Vec<Type>,
    /// The lowest substitution that was referred to since the current template argument began.
    earliest_used: usize,
    whole: &'a [u8],
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a [u8], windows: bool) -> Self {
        Self {
            rest,
            whole: rest,
            template: Vec::new(),
            packs: Vec::new(),
            windows,
            depth: 0,
            earliest_used: usize::MAX,
            substitutions: Vec::with_capacity(32),
        }
    }

    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        // Nearly every try fails at the first letter.
        self.rest.first() == prefix.as_bytes().first()
            && self.rest.strip_prefix(prefix.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    pub fn skip(&mut self, count: usize) -> Option<()> {
        self.rest = self.rest.get(count..)?;
        Some(())
    }

    fn number(&mut self, radix: u32) -> Option<usize> {
        let mut value: Option<usize> = None;
        while let Some(digit) =
            self.rest.first().filter(|it| !it.is_ascii_lowercase()).and_then(|it| char::from(*it).to_digit(radix))
        {
            value = Some(value.unwrap_or(0).checked_mul(radix as usize)?.checked_add(digit as usize)?);
            self.skip(1)?;
        }
        value
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let index = self.number(radix).map_or(Some(0), |number| number.checked_add(1));
        self.expect("_").and(index)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        (self.depth < MAX_DEPTH).then(|| self.depth += 1)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn until_end<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat("E") {
            items.push(self.nested(&mut parse)?);
        }
        Some(items)
    }

    fn remember(&mut self, ty: Type) -> Type {
        self.substitutions.push(ty);
        ty
    }

    pub fn identifier(&mut self) -> Option<&'a [u8]> {
        let length = self.number(10)?;
        let (identifier, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(identifier)
    }

    pub fn name(&mut self) -> Option<Name> {
        if self.eat("N") {
            return self.nested_name();
        }
        if self.eat("Z") {
            self.nested(Self::encoding)?;
            let local = self.nested(Self::name)?;
            if self.eat("__") {
                self.index(10)?;
            } else if let [b'_', b'0'..=b'9', ..] = self.rest {
                self.skip(2)?;
            }
            return Some(Name { identity: None, ..local });
        }
        let scope = identify(self.eat("St"));
        let identity = if self.rest.starts_with(b"S") {
            self.substitution()?.identity
        } else {
            let identity = join(scope, self.unqualified_name()?);
            if !self.rest.starts_with(b"I") {
                return Some(Name { identity, template: None });
            }
            self.remember(Type::opaque(identity)).identity
        };
        Some(Name::instance(identity, self.template_arguments()?))
    }

    /// A name, the types of its parameters if it is a function, and the `E` after them.
    pub fn encoding(&mut self) -> Option<()> {
        self.name()?;
        self.until_end(Self::ty).map(drop)
    }

    fn nested_name(&mut self) -> Option<Name> {
        while ["r", "V", "K", "R", "O"].iter().any(|qualifier| self.eat(qualifier)) {}
        let mut name = Name { identity: identify(self.eat("St")), template: None };
        while !self.eat("E") {
            name = match self.rest {
                [b'S' | b'T', ..] | [b'D', b't' | b'T', ..] => {
                    name.identity = self.nested(Self::ty_without_arguments)?.identity;
                    continue;
                }
                [b'I', ..] => Name::instance(name.identity, self.template_arguments()?),
                _ => Name { identity: join(name.identity, self.unqualified_name()?), template: None },
            };
            // Every prefix can be substituted. The whole name can only if it is a type, which its user knows.
            if !self.rest.starts_with(b"E") {
                self.remember(Type::opaque(name.identity));
            }
        }
        Some(name)
    }

    fn unqualified_name(&mut self) -> Option<Identity> {
        self.eat("L");
        let mut identity = None;
        match self.rest {
            [b'0'..=b'9', ..] => identity = identify(self.identifier()?),
            [b'U', b't', ..] => self.skip(2).and_then(|()| self.index(10)).map(drop)?,
            [b'U', b'l', ..] => {
                self.skip(2)?;
                self.until_end(Self::ty)?;
                self.index(10)?;
            }
            [b'c', b'v', ..] | [b'l', b'i', ..] | [b'v', ..] => return None,
            [b'C' | b'D', b'0'..=b'5', ..] | [b'a'..=b'z', _, ..] => self.skip(2)?,
            _ => return None,
        }
        while self.eat("B") {
            identity = join(identity, identify(self.identifier()?));
        }
        Some(identity)
    }

    fn substitution(&mut self) -> Option<Type> {
        self.expect("S")?;
        if self.rest.first()?.is_ascii_lowercase() {
            return self.skip(1).map(|()| Type::ANONYMOUS);
        }
        let index = self.index(36)?;
        self.earliest_used = self.earliest_used.min(index);
        self.substitutions.get(index).copied()
    }

    pub fn template_arguments(&mut self) -> Option<Vec<Type>> {
        self.expect("I")?;
        self.until_end(if self.depth == 0 { Self::own_template_argument } else { Self::template_argument })
    }

    /// An argument of the function's own name. One that has no identity by its structure, as a lambda has not, gets one
    /// from its text, with all the text before it if it refers back to that.
    fn own_template_argument(&mut self) -> Option<Type> {
        let (start, known) = (self.whole.len() - self.rest.len(), self.substitutions.len());
        self.earliest_used = usize::MAX;
        let mut argument = self.template_argument()?;
        if argument.identity.is_none() && argument.shape == Shape::Opaque && self.template.is_empty() {
            let start = if self.earliest_used < known { 0 } else { start };
            let text = self.whole.get(start..self.whole.len() - self.rest.len())?;
            // References within the text count from the substitutions before it.
            argument.identity = identify((text, if self.earliest_used == usize::MAX { 0 } else { known }));
        }
        Some(argument)
    }

    fn template_argument(&mut self) -> Option<Type> {
        if self.eat("J") {
            let pack = self.until_end(Self::template_argument)?;
            self.packs.push(pack);
            Some(Type { shape: Shape::Pack(self.packs.len() - 1), identity: None })
        } else if self.eat("X") {
            self.expression()?;
            self.expect("E").map(|()| Type::ANONYMOUS)
        } else if self.rest.starts_with(b"L_Z") {
            self.expression().map(|()| Type::ANONYMOUS)
        } else if self.eat("L") {
            self.literal().map(Type::opaque)
        } else if self.eat("Tn") {
            // Since clang 18, the declared type of a dependent value parameter comes before its argument.
            self.ty()?;
            self.nested(Self::template_argument)
        } else {
            self.ty()
        }
    }

    /// A type, a value and an `E`.
    pub fn literal(&mut self) -> Option<Identity> {
        let ty = self.ty()?;
        let length = memchr::memchr(b'E', self.rest)?;
        let value = identify(self.rest.get(..length)?);
        self.skip(length + 1).map(|()| join(ty.identity, value))
    }

    fn builtin(&mut self) -> Option<Type> {
        let windows = self.windows;
        let (length, size) = match self.rest {
            [b'v', ..] => (1, 0),
            [b'b' | b'c' | b'a' | b'h', ..] => (1, 1),
            [b's' | b't', ..] => (1, 2),
            [b'i' | b'j' | b'f', ..] => (1, 4),
            [b'x' | b'y' | b'd', ..] => (1, 8),
            [b'n' | b'o' | b'g', ..] => (1, 16),
            [b'w', ..] => (1, if windows { 2 } else { 4 }),
            // A Windows program may embed a kernel that was compiled with an 8-byte `long`, and pass it 8.
            [b'l' | b'm', ..] if windows => return self.skip(1).map(|()| Type::ANONYMOUS),
            [b'l' | b'm', ..] => (1, 8),
            [b'e', ..] => (1, if windows { 8 } else { 16 }),
            [b'D', b'u', ..] => (2, 1),
            [b'D', b's' | b'h', ..] => (2, 2),
            [b'D', b'i', ..] => (2, 4),
            [b'D', b'n', ..] => (2, POINTER),
            [b'D', b'F', b'1', b'6', b'_' | b'b', ..] => (5, 2),
            _ => return None,
        };
        let identity = identify(self.rest.get(..length)?);
        self.skip(length)?;
        Some(Type { shape: if size == 0 { Shape::Void } else { Shape::Sized(size) }, identity })
    }

    pub fn ty(&mut self) -> Option<Type> {
        if let Some(builtin) = self.builtin() {
            return Some(builtin);
        }
        let may_be_template = matches!(self.rest, [b'T' | b'S', ..]);
        let ty = self.nested(Self::ty_without_arguments)?;
        if may_be_template && self.rest.starts_with(b"I") {
            let instance = Name::instance(ty.identity, self.template_arguments()?);
            return Some(self.remember(Type::opaque(instance.identity)));
        }
        Some(ty)
    }

    fn ty_without_arguments(&mut self) -> Option<Type> {
        let ty = match self.rest {
            [b'S', b't', ..] | [b'N' | b'Z' | b'0'..=b'9', ..] => Type::opaque(self.name()?.identity),
            [b'S', ..] => return self.substitution(),
            [b'r' | b'V' | b'K', ..] => {
                let qualifiers = ["r", "V", "K"].map(|qualifier| self.eat(qualifier));
                // A qualified function type counts as one substitution, not two.
                let ty = (!self.rest.starts_with(b"F")).then(|| self.ty())??;
                Type { identity: join(identify(qualifiers), ty.identity), ..ty }
            }
            [b'T', ..] => {
                let index = self.skip(1).and_then(|()| self.index(10))?;
                Type { shape: Shape::Parameter(index), identity: self.template.get(index).and_then(|it| it.identity) }
            }
            [letter @ (b'P' | b'R' | b'O'), ..] => {
                let to = self.skip(1).and_then(|()| self.ty())?;
                let shape = match to.shape {
                    Shape::Parameter(index) | Shape::PointerToParameter(index) => Shape::PointerToParameter(index),
                    _ => Shape::Sized(POINTER),
                };
                Type { shape, identity: join(identify(letter), to.identity) }
            }
            _ => Type { shape: self.rare_type()?, identity: None },
        };
        Some(self.remember(ty))
    }

    fn rare_type(&mut self) -> Option<Shape> {
        let (&letter, rest) = self.rest.split_first()?;
        self.rest = rest;
        let mut size = None;
        match letter {
            b'C' => size = self.ty()?.size().and_then(|part| part.checked_mul(2)),
            b'F' => drop(self.until_end(Self::ty)?),
            b'M' => self.ty().and_then(|_| self.ty()).map(drop)?,
            b'u' => self.identifier().map(drop)?,
            b'A' => {
                if self.number(10).is_none() && !self.rest.starts_with(b"_") {
                    self.expression()?;
                }
                self.expect("_")?;
                self.ty()?;
            }
            b'D' if self.eat("p") => {
                return Some(match self.ty()?.shape {
                    Shape::Parameter(of) => Shape::Expansion { of, pointers: false },
                    Shape::PointerToParameter(of) => Shape::Expansion { of, pointers: true },
                    _ => Shape::OpaqueExpansion,
                });
            }
            b'D' if self.eat("v") => {
                let lanes = self.number(10)?.checked_next_power_of_two()? as u64;
                self.expect("_")?;
                // Vectors of `bool` are packed.
                let packed = self.rest.starts_with(b"b");
                size = self.ty()?.size().filter(|_| !packed).and_then(|lane| lane.checked_mul(lanes));
            }
            b'D' if self.eat("t") || self.eat("T") => drop(self.until_end(Self::expression)?),
            _ => return None,
        }
        Some(size.map_or(Shape::Opaque, Shape::Sized))
    }
}
