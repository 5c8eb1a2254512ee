//! The words of an `@FILE`, as LLVM reads them.

/// Splits at white space outside quotes. A backslash escapes anything; on Windows, where paths hold it, only a quote.
pub fn split_response_file(text: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let kept = match (character, quote) {
            ('\\', _) => characters.next_if(|next| !cfg!(windows) || *next == '"').or(Some(character)),
            ('"' | '\'', None) => quote.replace(character),
            _ if quote == Some(character) => quote.take().and(None),
            (_, None) if character.is_ascii_whitespace() => {
                words.push(String::new());
                None
            }
            _ => Some(character),
        };
        words.last_mut().into_iter().for_each(|word| word.extend(kept));
    }
    words.retain(|word| !word.is_empty());
    words
}
