//! The lexer. It accepts any text: what doesn't lex becomes an `Invalid` token and an error.

mod error;
pub mod line_breaks;
pub mod number;
pub mod string;

use error::{LexError, block_comment, double_slash, stray_character};
use tintype_ir::diagnostic::{DiagnosticKind, Span};
use tintype_ir::limits::MAX_NAME_BYTES;

use crate::diagnostics::Diagnostics;

pub const KEYWORDS: [&str; 15] = [
    "input", "param", "table", "let", "def", "return", "repeat", "output", "label", "schedule", "for", "if", "in",
    "true", "false",
];

/// Ordered for longest match: each comes before its prefixes.
const SYMBOLS: [&str; 46] = [
    "...", "..=", "..", "<<=", ">>=", "&&=", "||=", "%=", "&=", "|=", "^=", "<<", ">>", "&&", "||", "==", "!=", "<=",
    ">=", "+=", "-=", "*=", "/=", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">", "=", "(", ")", "[", "]",
    "{", "}", ",", ".", ":", ";",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    Keyword,
    Number,
    /// A string, with its quotes.
    String,
    Symbol,
    Comment,
    LineBreak,
    /// Text that doesn't lex.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'s> {
    pub kind: TokenKind,
    pub text: &'s str,
    pub span: Span,
}

impl<'s> Token<'s> {
    /// The operator before the `=` of an assignment such as `+=`, which is empty for a plain one.
    pub fn assignment_operator(&self) -> Option<&'s str> {
        let is_other = self.kind != TokenKind::Symbol || matches!(self.text, "==" | "!=" | "<=" | ">=" | "..=");
        self.text.strip_suffix('=').filter(|_| !is_other)
    }

    /// Whether an operand can end with it, so that a `-` after it is infix and a `(` is a call.
    pub fn ends_operand(&self) -> bool {
        matches!(self.kind, TokenKind::Name | TokenKind::Number | TokenKind::String)
            || matches!(self.text, "true" | "false" | "..." | ")" | "]" | "}")
    }
}

/// The tokens of any text, valid or not, for highlighting. Only spaces lie between them.
pub fn tokens(source: &str) -> Vec<Token<'_>> {
    lex(source, 0, &mut Diagnostics::default())
}

/// Tokenises `source`, and reports an error for each `Invalid` token.
pub fn lex<'s>(source: &'s str, file: u32, diagnostics: &mut Diagnostics) -> Vec<Token<'s>> {
    let mut tokens = Vec::new();
    let mut after_dot = false;
    let mut rest = source.trim_start_matches(is_space);
    while !rest.is_empty() {
        let start = source.len() - rest.len();
        let span_of = |length: usize| Span::in_file(file, start..start + length);
        let (kind, length) = scan(&source[..start], rest, after_dot).unwrap_or_else(|error| {
            let length = error.length;
            diagnostics.add(error.diagnostic(span_of(length)));
            (TokenKind::Invalid, length)
        });
        // So that a module can offer `morph.label`.
        let is_def_name = &rest[..length] == "label" && tokens.last().is_some_and(|last: &Token| last.text == "def");
        let kind = if is_def_name { TokenKind::Name } else { kind };
        tokens.push(Token { kind, text: &rest[..length], span: span_of(length) });
        if !matches!(kind, TokenKind::Comment | TokenKind::LineBreak) {
            after_dot = &rest[..length] == ".";
        }
        rest = rest[length..].trim_start_matches(is_space);
    }
    mark_var_keywords(&mut tokens);
    tokens
}

/// `var (a, b) = ...` could define a Func, and does if the file uses the name `var`. Otherwise it declares state.
fn mark_var_keywords(tokens: &mut [Token]) {
    let (mut open_braces, mut found) = (0, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        open_braces += i32::from(token.text == "{") - i32::from(token.text == "}");
        let rest = &tokens[at + 1..];
        if token.text != "var" || rest.first().is_some_and(|next| next.kind == TokenKind::Name) {
            continue;
        }
        let is_listed =
            |token: &&Token| matches!(token.kind, TokenKind::Name | TokenKind::LineBreak) || token.text == ",";
        let end = 1 + rest.iter().skip(1).take_while(is_listed).count();
        let is_at = |at: usize, text| rest.get(at).is_some_and(|token| token.text == text);
        if open_braces <= 0
            || tokens[at - 1].text == "def"
            || !(is_at(0, "(") && is_at(end, ")") && is_at(end + 1, "="))
        {
            return;
        }
        found.push(at);
    }
    found.into_iter().for_each(|at| tokens[at].kind = TokenKind::Keyword);
}

/// The kind and length of a token.
type Scanned = Result<(TokenKind, usize), LexError>;

fn is_line_break(c: char) -> bool {
    c == '\n' || c == '\r'
}

fn is_space(c: char) -> bool {
    (c.is_whitespace() && !is_line_break(c)) || c == '\u{feff}'
}

/// The length of the run of name characters at the start of `text`.
fn word_length(text: &str) -> usize {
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
            let component = &rest[1..][..word_length(&rest[1..])];
            let hint = format!("for a part of a tuple, write `[{component}]`");
            Err(LexError::new(1 + component.len(), "a number can't follow a `.`", hint)
                .replace_with(&format!("[{component}]")))
        }
        ('0'..='9', _) | ('.', Some('0'..='9')) => number::scan(rest),
        (first, _) if first == '_' || unicode_ident::is_xid_start(first) => word(rest, after_dot),
        ('/', Some('/')) => Err(double_slash(before, &rest[..line_length(rest)])),
        ('/', Some('*')) => Err(block_comment(rest)),
        ('*', Some('*')) => Err(LexError::new(2, "`**` is not an operator", "for a power, write `pow(a, b)`")),
        (first, _) => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((TokenKind::Symbol, symbol.len())),
            None => Err(stray_character(first, rest)),
        },
    }
}

fn word(rest: &str, after_dot: bool) -> Scanned {
    let length = word_length(rest);
    if length > MAX_NAME_BYTES {
        let mut error =
            LexError::new(length, format!("this name goes past the limit of {MAX_NAME_BYTES} bytes"), "shorten it");
        error.kind = DiagnosticKind::Limit;
        return Err(error);
    }
    let is_keyword = !after_dot && KEYWORDS.contains(&&rest[..length]);
    Ok((if is_keyword { TokenKind::Keyword } else { TokenKind::Name }, length))
}
