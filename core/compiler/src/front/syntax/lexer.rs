//! Splits text into tokens, and explains those that belong to other languages.

use super::{number, string};
use crate::diagnostic::{Diagnostic, Span};
use crate::front::faults::Faults;
use crate::front::limits::NAME_BYTES;
use crate::front::suggest::hinted;

pub const KEYWORDS: [&str; 15] = [
    "input", "param", "table", "let", "def", "return", "repeat", "output", "label", "schedule", "for", "if", "in",
    "true", "false",
];

/// Each comes before any symbol that it starts with.
const SYMBOLS: [&str; 38] = [
    "...", "..=", "..", "<<", ">>", "&&", "||", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "+", "-", "*", "/",
    "%", "&", "|", "^", "~", "!", "<", ">", "=", "(", ")", "[", "]", "{", "}", ",", ".", ":", ";",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    Keyword,
    Number,
    /// A string, with its quotes.
    Text,
    Symbol,
    Comment,
    LineBreak,
    /// Text that is no part of the language.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'s> {
    pub kind: TokenKind,
    pub text: &'s str,
    pub span: Span,
}

/// The tokens of any text, valid or not, for highlighting. Only spaces lie between them.
pub fn tokens(source: &str) -> Vec<Token<'_>> {
    lex(source, &mut Faults::default())
}

/// Reports each `Invalid` token.
pub(super) fn lex<'s>(source: &'s str, faults: &mut Faults) -> Vec<Token<'s>> {
    let mut tokens = Vec::new();
    let mut after_dot = false;
    let mut rest = source.trim_start_matches(is_space);
    while !rest.is_empty() {
        let start = source.len() - rest.len();
        let span_of = |length: usize| Span { start: start as u32, end: (start + length) as u32 };
        let (kind, length) = scan(&source[..start], rest, after_dot).unwrap_or_else(|slip| {
            faults.add(hinted(Diagnostic::error(span_of(slip.length), slip.message), slip.hint));
            (TokenKind::Invalid, slip.length)
        });
        tokens.push(Token { kind, text: &rest[..length], span: span_of(length) });
        if !matches!(kind, TokenKind::Comment | TokenKind::LineBreak) {
            after_dot = &rest[..length] == ".";
        }
        rest = rest[length..].trim_start_matches(is_space);
    }
    tokens
}

/// Text of this length that is no token.
pub(super) struct Slip {
    length: usize,
    message: String,
    hint: Option<String>,
}

impl Slip {
    pub(super) fn new(length: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { length, message: message.into(), hint: Some(hint.into()) }
    }
}

/// The kind and length of a token.
pub(super) type Scanned = Result<(TokenKind, usize), Slip>;

fn is_line_break(c: char) -> bool {
    c == '\n' || c == '\r'
}

fn is_space(c: char) -> bool {
    (c.is_whitespace() && !is_line_break(c)) || c == '\u{feff}'
}

/// The length of the run of name characters at the start of `text`.
pub(super) fn word_length(text: &str) -> usize {
    text.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(text.len())
}

fn line_length(text: &str) -> usize {
    text.find(is_line_break).unwrap_or(text.len())
}

fn scan(before: &str, rest: &str, after_dot: bool) -> Scanned {
    let mut chars = rest.chars();
    match (chars.next().unwrap_or_default(), chars.next()) {
        ('\r', Some('\n')) => Ok((TokenKind::LineBreak, 2)),
        ('\n' | '\r', _) => Ok((TokenKind::LineBreak, 1)),
        ('#', _) => Ok((TokenKind::Comment, line_length(rest))),
        ('"', _) | ('$', Some('"')) => string::scan(&rest[..line_length(rest)]),
        ('.', Some('0'..='9')) if before.ends_with(|c| matches!(c, ')' | ']') || unicode_ident::is_xid_start(c)) => {
            let part = &rest[1..][..word_length(&rest[1..])];
            Err(Slip::new(
                1 + part.len(),
                "a number can't follow a `.`",
                format!("for a part of a tuple, write `[{part}]`"),
            ))
        }
        ('0'..='9', _) | ('.', Some('0'..='9')) => number::scan(rest),
        (first, _) if first == '_' || unicode_ident::is_xid_start(first) => word(rest, after_dot),
        ('/', Some('/')) => Err(Slip::new(
            line_length(rest),
            "`//` is neither a comment nor a division",
            "start a comment with `#`; `/` divides, and of integers gives an integer",
        )),
        ('/', Some('*')) => Err(Slip::new(
            rest.find("*/").map_or(rest.len(), |end| end + 2),
            "there are no `/* */` comments",
            "start each line of a comment with `#`",
        )),
        ('*', Some('*')) => Err(Slip::new(2, "`**` is not an operator", "for a power, write `pow(a, b)`")),
        (first, _) => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((TokenKind::Symbol, symbol.len())),
            None => Err(stray(first, rest)),
        },
    }
}

fn word(rest: &str, after_dot: bool) -> Scanned {
    let length = word_length(rest);
    if length > NAME_BYTES {
        return Err(Slip::new(length, format!("this name goes past the limit of {NAME_BYTES} bytes"), "shorten it"));
    }
    let is_keyword = !after_dot && KEYWORDS.contains(&&rest[..length]);
    Ok((if is_keyword { TokenKind::Keyword } else { TokenKind::Name }, length))
}

/// The length of the string that opens `rest`, if one of `closers` ends it on the same line.
fn quoted_length(rest: &str, closers: &[char]) -> Option<usize> {
    let (at, last) = rest.char_indices().skip(1).find(|&(_, c)| closers.contains(&c) || is_line_break(c))?;
    closers.contains(&last).then(|| at + last.len_utf8())
}

fn stray(first: char, rest: &str) -> Slip {
    const QUOTES: [char; 7] = ['“', '”', '„', '‘', '’', '\'', '"'];
    if QUOTES.contains(&first) {
        let length = quoted_length(rest, &QUOTES).unwrap_or_else(|| line_length(rest));
        return Slip::new(length, format!("`{first}` can't open a string"), "use straight double quotes: `\"...\"`");
    }
    let write = |ascii: &str| Some(format!("write `{ascii}` instead"));
    let hint = match first {
        '−' | '–' | '—' | '‐' | '‑' => write("-"),
        '×' | '·' | '⋅' | '∗' => write("*"),
        '÷' | '∕' => write("/"),
        '≤' => write("<="),
        '≥' => write(">="),
        '≠' => write("!="),
        '…' => write("..."),
        '?' => Some("for `c ? a : b`, write `select(c, a, b)`".to_owned()),
        '\\' => Some("a statement goes on to the next line when this one ends in an operator".to_owned()),
        _ => None,
    };
    let shown = match first {
        _ if first.is_ascii_graphic() => format!("`{first}`"),
        _ if hint.is_some() => format!("`{first}` (U+{:04X})", u32::from(first)),
        _ => format!("U+{:04X}", u32::from(first)),
    };
    Slip { length: first.len_utf8(), message: format!("the character {shown} is no part of the language"), hint }
}
