//! Literals that Python, JavaScript and JSON all read alike.

pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        // A `<` could close the `<script>` that a module is pasted into.
        _ if character.is_control() || matches!(character, '<' | '\u{2028}' | '\u{2029}') => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
