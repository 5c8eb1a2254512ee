//! Names from a code object as C identifiers, strings and comments. None of them can become code.

use foldhash::{HashMap, HashSet};

use crate::base::demangle;

/// What a default symbol ends with. The other names start with what comes before it.
pub(super) const SYMBOL_SUFFIX: &str = "_fatbin";

/// The keywords of C and C++, the usual macros in lower case, and the first parameter of a launch function.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default \
    delete do double dynamic_cast else enum errno explicit export extern false far float for friend goto if inline int \
    interface launch linux long mutable namespace near new noexcept not not_eq nullptr operator or or_eq private \
    protected public register reinterpret_cast requires restrict return short signed sizeof small static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename \
    typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq I NULL";

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// The letters and digits of `text`, with one underscore for each run of anything else: `scale<float>` is `scale_float`.
pub(super) fn words_of(text: &str) -> String {
    text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Numbers each name that an earlier one has taken.
fn distinct(names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut next: HashMap<String, usize> = HashMap::default();
    let number = |name: String| {
        let Some(number) = next.get_mut(&name) else {
            next.insert(name.clone(), 1);
            return name;
        };
        loop {
            *number += 1;
            let numbered = format!("{name}_{number}");
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    };
    names.into_iter().map(number).collect()
}

/// A distinct ending of an identifier for each mangled name. Overloads are told apart by their parameters.
pub(super) fn of_symbols<'a>(mangled: impl Iterator<Item = &'a str>) -> Vec<String> {
    let short: Vec<_> = mangled.map(|name| (name, words_of(&demangle::name(name)))).collect();
    let mut uses: HashMap<&str, usize> = HashMap::default();
    for (_, short) in &short {
        *uses.entry(short).or_default() += 1;
    }
    let choose = |(name, short): &(&str, String)| match uses.get(short.as_str()) {
        Some(1) => short.clone(),
        _ => words_of(&demangle::signature(name)),
    };
    distinct(short.iter().map(choose).collect())
}

/// A distinct identifier for each argument. Only a reserved word is given a final underscore.
pub(super) fn of_arguments<'a>(names: impl Iterator<Item = Option<&'a str>>) -> Vec<String> {
    let choose = |(index, name): (usize, Option<&str>)| match name.map(words_of).filter(|it| is_identifier(it)) {
        None => format!("arg{index}"),
        Some(name) => {
            let may_be_a_type = name.ends_with("_t") || name.starts_with("gfxbin_");
            if may_be_a_type || RESERVED.split(' ').any(|word| word == name) { name + "_" } else { name }
        }
    };
    distinct(names.enumerate().map(choose).collect())
}

/// A string literal, with its quotes.
pub(super) fn string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A comment of one line.
pub(super) fn comment(text: &str) -> String {
    let text = text.escape_default().to_string().replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?");
    format!("/* {text} */")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_becomes_a_distinct_identifier() {
        let kernels = ["_Z5scaleIfEvPT_", "_Z4fillPf", "_Z4fillPi", "a.b", "a_b", "a_b_2"];
        assert_eq!(of_symbols(kernels.into_iter()), ["scale_float", "fill_float", "fill_int", "a_b", "a_b_3", "a_b_2"]);
        let arguments = [Some("x.coerce"), None, Some("arg1"), Some("class"), Some("0"), Some("size_t")];
        assert_eq!(of_arguments(arguments.into_iter()), ["x_coerce", "arg1", "arg1_2", "class_", "arg4", "size_t_"]);
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(string("a\"\\\n??/é"), r#""a\042\134\012\077\077/\303\251""#);
        assert_eq!(comment("*/*/\n"), r"/* * / * /\n */");
    }
}
