//! Kernel names as their authors wrote them. For display and search only: identity is always the mangled name.

mod shorten;

use std::{borrow::Cow, fmt};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use msvc_demangler::DemangleFlags;

pub use shorten::distinct;

use crate::base::limits;

/// The defaults reject ordinary template-heavy kernels.
const RECURSION_LIMIT: u32 = 256;

/// The whole signature, such as `fwd<float, 64>(float*, int)`. A name that cannot be demangled comes back as it is.
///
/// ```
/// assert_eq!(gfxbin::demangle::signature("_Z3fwdIfLi64EEvPT_i"), "fwd<float, 64>(float*, int)");
/// assert_eq!(gfxbin::demangle::signature("plain_c_name"), "plain_c_name");
/// ```
pub fn signature(mangled: &str) -> Cow<'_, str> {
    demangle(mangled, DemangleOptions::new(), DemangleFlags::NO_FUNCTION_RETURNS)
}

/// The name with its template arguments and without its parameters, such as `fwd<float, 64>`.
pub fn name(mangled: &str) -> Cow<'_, str> {
    demangle(mangled, DemangleOptions::new().no_params(), DemangleFlags::NAME_ONLY)
}

/// What all instances of a template have in common, such as `ns::fwd`.
pub fn template(mangled: &str) -> String {
    let mut depth = 0_usize;
    let outside_brackets = |character: &char| {
        let before = depth;
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        before == 0 && depth == 0
    };
    name(mangled).chars().filter(outside_brackets).collect()
}

/// The types of the parameters, such as `float*`, if the name holds them.
pub fn parameters(mangled: &str) -> Option<Vec<String>> {
    Some(parameters_in(&signature(mangled))?.into_iter().map(str::to_owned).collect())
}

/// The same, from a [`signature`].
pub fn parameters_in(signature: &str) -> Option<Vec<&str>> {
    let (inside, mut open) = (signature.strip_suffix(')')?, 1_usize);
    let start = inside.rfind(|character| {
        match character {
            ')' => open += 1,
            '(' => open -= 1,
            _ => {}
        }
        open == 0
    })?;
    let list = inside.get(start + 1..)?;
    let mut depth = 0_usize;
    let separates = |character| {
        match character {
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    Some(list.split_terminator(separates).map(str::trim).collect())
}

fn demangle(mangled: &str, itanium: DemangleOptions, microsoft: DemangleFlags) -> Cow<'_, str> {
    let demangled = match mangled.as_bytes() {
        [b'_', b'Z', ..] => demangle_itanium(mangled, itanium),
        [b'?', ..] => msvc_demangler::demangle(mangled, microsoft | DemangleFlags::llvm()).ok(),
        _ => None,
    };
    demangled.map_or(Cow::Borrowed(mangled), Cow::Owned)
}

fn demangle_itanium(mangled: &str, options: DemangleOptions) -> Option<String> {
    let symbol = Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(RECURSION_LIMIT)).ok()?;
    let options = options.no_return_type().hide_expression_literal_types().recursion_limit(RECURSION_LIMIT);
    let mut text = Bounded(String::with_capacity(mangled.len() * 2));
    symbol.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// Back-references let a short name expand exponentially.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        limits::DEMANGLED_LENGTH.check((self.0.len() + text.len()) as u64).map_err(|_| fmt::Error)?;
        self.0.push_str(text);
        Ok(())
    }
}
