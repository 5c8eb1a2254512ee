//! The arguments of a launch function that `gfxbin embed` wrote, as its registration states them.
//!
//! Code shows the size of an argument, but not its kind or its name. `__hipRegisterFunction` takes a name for the stub, which
//! the runtime does not use. There the statement follows the name's closing zero: a heading, then a line for each argument.

use crate::{Result, format::code_object::Kernel};

const HEADING: &str = "gfxbin arguments 1\n";
const FLOATS: [&str; 3] = ["half", "float", "double"];
const INTEGERS: [&str; 12] =
    ["bool", "char", "short", "int", "long", "signed", "unsigned", "uchar", "ushort", "uint", "ulong", "size_t"];

/// One argument, as a kernel's metadata describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatedArgument {
    /// Its size in bytes.
    pub size: u64,
    /// Its `.value_kind`.
    pub kind: Option<String>,
    /// `integer` or `float`, if it has a `.type_name` that says so.
    pub number: Option<String>,
    /// Its `.name`.
    pub name: Option<String>,
}

impl StatedArgument {
    /// The explicit arguments of `kernel`.
    pub fn all_of(kernel: &Kernel<'_>) -> Result<Vec<Self>> {
        let word =
            |text: &str| (!text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic())).then(|| text.to_owned());
        let mut arguments = Vec::new();
        for argument in kernel.explicit_args() {
            let keys = argument.keys.decode(&[])?;
            let text = |key: &str| keys.get(key).and_then(|value| value.as_str());
            let number = match text(".type_name") {
                Some(name) if FLOATS.contains(&name) => Some("float"),
                Some(name) if name.split(' ').all(|part| INTEGERS.contains(&part)) => Some("integer"),
                _ => None,
            };
            arguments.push(Self {
                size: argument.size.unwrap_or(0),
                kind: argument.value_kind.and_then(word),
                number: number.map(str::to_owned),
                name: text(".name").and_then(word),
            });
        }
        Ok(arguments)
    }

    /// The text that follows the stub's name.
    pub(crate) fn statement(arguments: &[Self]) -> String {
        let mut text = HEADING.to_owned();
        for Self { size, kind, number, name } in arguments {
            let [kind, number, name] = [kind, number, name].map(|field| field.as_deref().unwrap_or_default());
            text += &format!("{size} {kind} {number} {name}\n");
        }
        text
    }

    /// Reads a [`statement`](Self::statement). Any other text gives `None`.
    pub(super) fn parse(text: &str) -> Option<Vec<Self>> {
        let parse_line = |line: &str| {
            let mut fields = line.split(' ');
            let size = fields.next()?.parse().ok()?;
            let mut field = || fields.next().map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()));
            Some(Self { size, kind: field()?, number: field()?, name: field()? })
        };
        text.strip_prefix(HEADING)?.lines().map(parse_line).collect()
    }
}
