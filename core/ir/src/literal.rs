//! Text as a string literal of the language.

/// The character after the backslash, and the one that the pair stands for.
pub const ESCAPES: [(char, char); 4] = [('"', '"'), ('\\', '\\'), ('n', '\n'), ('r', '\r')];

/// The literal that stands for `text`.
pub fn string_literal(text: &str) -> String {
    if !text.contains(['"', '\n', '\r']) {
        return format!("\"{text}\"");
    }
    let mut written = String::from("$\"");
    for character in text.chars() {
        match ESCAPES.iter().find(|escape| escape.1 == character) {
            Some(&(letter, _)) => written.extend(['\\', letter]),
            None => written.push(character),
        }
    }
    written + "\""
}
