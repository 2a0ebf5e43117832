//! Lexical errors, with hints and fixes for the usual causes.

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Span};
use tintype_ir::suggest::with_hint;

use super::{is_line_break, line_length};

/// An error in the next `length` bytes.
pub(super) struct LexError {
    pub length: usize,
    pub kind: DiagnosticKind,
    message: String,
    hint: Option<String>,
    /// Each fix's title and replacement text.
    fixes: Vec<(String, String)>,
}

impl LexError {
    pub(super) fn new(length: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { length, kind: DiagnosticKind::Syntax, message: message.into(), hint: Some(hint.into()), fixes: vec![] }
    }

    pub(super) fn diagnostic(self, span: Span) -> Diagnostic {
        let error = with_hint(Diagnostic::new(self.kind, span, self.message), self.hint);
        self.fixes.into_iter().fold(error, |error, (title, text)| error.fix(title, [(span, text)]))
    }

    pub(super) fn fix(mut self, title: impl Into<String>, text: impl Into<String>) -> Self {
        self.fixes.push((title.into(), text.into()));
        self
    }

    pub(super) fn replace_with(self, text: &str) -> Self {
        self.fix(format!("Write `{text}`"), text)
    }
}

/// The length of the string that opens `rest`, if one of `closers` ends it on the same line.
fn quoted_length(rest: &str, closers: &[char]) -> Option<usize> {
    let (at, last) = rest.char_indices().skip(1).find(|&(_, c)| closers.contains(&c) || is_line_break(c))?;
    closers.contains(&last).then(|| at + last.len_utf8())
}

pub(super) fn double_slash(before: &str, line: &str) -> LexError {
    let hint = "start a comment with `#`; `/` divides, and of integers gives an integer";
    let error = LexError::new(line.len(), "`//` is neither a comment nor a division", hint);
    let comment = |error: LexError| error.fix("Make it a comment", format!("#{}", line.trim_start_matches('/')));
    let divide = |error: LexError| error.fix("Divide with `/`", &line[1..]);
    let follows_value =
        before.trim_end_matches([' ', '\t']).ends_with(|c: char| c.is_alphanumeric() || ")]_".contains(c));
    match follows_value {
        true if line[2..].trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '(') => comment(divide(error)),
        true => divide(comment(error)),
        false => comment(error),
    }
}

pub(super) fn block_comment(rest: &str) -> LexError {
    let end = rest[2..].find("*/").map(|at| at + 2);
    let hint = "start each line of a comment with `#`";
    let error = LexError::new(end.map_or(rest.len(), |end| end + 2), "there are no `/* */` comments", hint);
    // A `#` would swallow any code that follows on the line.
    let Some(end) = end.filter(|end| rest[end + 2..][..line_length(&rest[end + 2..])].trim().is_empty()) else {
        return error;
    };
    let lines = rest[2..end].trim_matches(['*', ' ', '\r', '\n']).lines();
    let lines: Vec<String> = lines.map(|line| format!("# {}", line.trim_start_matches([' ', '\t', '*']))).collect();
    error.fix("Write it with `#`", lines.join("\n"))
}

pub(super) fn stray_character(first: char, rest: &str) -> LexError {
    const QUOTES: [char; 9] = ['“', '”', '„', '‘', '’', '«', '»', '\'', '"'];
    if QUOTES.contains(&first) {
        let (length, hint) = (quoted_length(rest, &QUOTES), "use straight double quotes: `\"...\"`");
        let error =
            LexError::new(length.unwrap_or_else(|| line_length(rest)), format!("`{first}` can't open a string"), hint);
        let Some(length) = length else { return error };
        return error.fix("Use straight quotes", format!("\"{}\"", rest[..length].trim_matches(QUOTES)));
    }
    let ascii = match first {
        '−' | '–' | '—' | '‐' | '‑' => Some("-".to_owned()),
        '×' | '·' | '⋅' | '∗' => Some("*".to_owned()),
        '÷' | '∕' | '⁄' => Some("/".to_owned()),
        '≤' => Some("<=".to_owned()),
        '≥' => Some(">=".to_owned()),
        '≠' => Some("!=".to_owned()),
        '…' => Some("...".to_owned()),
        // The full-width forms that East Asian keyboards type.
        '！'..='～' => char::from_u32(u32::from(first) - 0xfee0).map(String::from),
        _ => None,
    };
    let is_invisible =
        matches!(first, '\0'..' ' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}');
    let hint = match (first, &ascii) {
        (_, Some(ascii)) => Some(format!("write `{ascii}` instead")),
        ('?', _) => Some("for `c ? a : b`, write `select(c, a, b)`".to_owned()),
        ('\\', _) => Some("a statement goes on to the next line when this one ends in an operator".to_owned()),
        ('²' | '³', _) => Some("for a power, write `pow(a, b)`".to_owned()),
        _ => is_invisible.then(|| "it is invisible, and probably came with pasted text".to_owned()),
    };
    let shown = match first {
        _ if first.is_ascii_graphic() => format!("`{first}`"),
        _ if hint.is_some() && !is_invisible => format!("`{first}` (U+{:04X})", u32::from(first)),
        _ => format!("U+{:04X}", u32::from(first)),
    };
    let message = format!("the character {shown} is no part of the language");
    let error = LexError { length: first.len_utf8(), kind: DiagnosticKind::Syntax, message, hint, fixes: vec![] };
    match ascii {
        Some(ascii) => error.replace_with(&ascii),
        None if is_invisible || first == '\\' => error.fix("Remove it", ""),
        None => error,
    }
}
