//! String literals: raw `"..."`, and `$"..."` with escapes.

use std::borrow::Cow;

use tintype_ir::literal::ESCAPES;

use super::error::LexError;
use super::{Scanned, TokenKind};

fn unescaped(letter: char) -> Option<char> {
    ESCAPES.iter().find(|escape| escape.0 == letter).map(|escape| escape.1)
}

/// Scans a line that starts with `"` or `$"`.
pub(super) fn scan(line: &str) -> Scanned {
    let has_escapes = line.starts_with('$');
    let mut chars = line.char_indices().skip(1 + usize::from(has_escapes));
    while let Some((at, character)) = chars.next() {
        if character == '"' {
            return Ok((TokenKind::String, at + 1));
        }
        if has_escapes && character == '\\' && chars.next().and_then(|(_, letter)| unescaped(letter)).is_none() {
            let hint = r#"the escapes are `\"`, `\\`, `\n` and `\r`"#;
            return Err(LexError::new(line.len(), "this string has an unknown escape", hint));
        }
    }
    let error = LexError::new(line.len(), "this string is never closed", "end it with `\"` on the same line");
    Err(error.fix("Close it", format!("{}\"", line.trim_end().trim_end_matches(['”', '“']))))
}

/// The text that a scanned literal stands for.
pub fn value(literal: &str) -> Cow<'_, str> {
    let inside = &literal[1..literal.len() - 1];
    if !literal.starts_with('$') {
        return inside.into();
    }
    let mut chars = inside.chars().skip(1);
    let next = || chars.next().and_then(|first| if first == '\\' { unescaped(chars.next()?) } else { Some(first) });
    std::iter::from_fn(next).collect()
}
