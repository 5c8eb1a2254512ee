//! The words of an `@FILE`, as LLVM reads them.

/// Splits at white space outside quotes. A backslash escapes anything; on Windows, where paths hold it, only a quote.
pub fn split_response_file(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word.push(characters.next_if(|next| !cfg!(windows) || *next == '"').unwrap_or(character)),
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (_, None) if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
