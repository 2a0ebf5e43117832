//! Decides which line breaks end a statement, and drops the others along with the comments.

use super::lexer::{Token, TokenKind};
use crate::front::limits::NESTING;

pub const STATEMENT_KEYWORDS: [&str; 10] =
    ["input", "param", "table", "let", "def", "return", "repeat", "output", "label", "schedule"];

struct OpenBracket<'s> {
    is_brace: bool,
    /// The last line break dropped directly inside it, and where it would have gone.
    dropped: Option<(usize, Token<'s>)>,
}

pub fn significant(mut tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    tokens.retain(|token| token.kind != TokenKind::Comment);
    tokens.dedup_by(|next, token| next.kind == TokenKind::LineBreak && token.kind == TokenKind::LineBreak);
    let mut kept: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut open: Vec<OpenBracket> = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        let enclosing = open.last_mut().filter(|bracket| !bracket.is_brace);
        match (token.text, enclosing) {
            (_, Some(bracket)) if token.kind == TokenKind::LineBreak => {
                bracket.dropped = Some((kept.len(), token));
                continue;
            }
            (_, None) if token.kind == TokenKind::LineBreak && continues(kept.last(), &tokens[at + 1..]) => continue,
            ("(" | "[" | "{", _) => open.push(OpenBracket { is_brace: token.text == "{", dropped: None }),
            (")" | "]", Some(_)) => drop(open.pop()),
            ("}", _) => while open.pop().is_some_and(|bracket| !bracket.is_brace) {},
            (_, Some(bracket)) if belongs_to_statement(&token) => {
                // A bracket was left open. Ending its statement at the last line break saves the rest of the file.
                if let Some((place, line_break)) = bracket.dropped {
                    kept.insert(place, line_break);
                    while open.pop_if(|bracket| !bracket.is_brace).is_some() {}
                }
            }
            _ => {}
        }
        kept.push(token);
    }
    kept
}

fn belongs_to_statement(token: &Token) -> bool {
    matches!(token.text, "=" | "+=" | "-=" | "*=" | "/=") || starts_statement(token)
}

/// Whether it has an operand on each side.
fn is_infix(token: &Token) -> bool {
    token.kind == TokenKind::Symbol
        && !matches!(token.text, "(" | ")" | "[" | "]" | "{" | "}" | "!" | "~" | ";" | "...")
}

fn ends_open(token: &Token) -> bool {
    is_infix(token) || matches!(token.text, "!" | "~")
}

fn is_keyword(token: &Token, word: &str) -> bool {
    token.kind == TokenKind::Keyword && token.text == word
}

fn continues(before: Option<&Token>, after: &[Token]) -> bool {
    let (Some(before), Some(next)) = (before, after.first()) else { return false };
    if is_keyword(next, "if") {
        return !is_if_statement(after);
    }
    !starts_statement(next) && (ends_open(before) || is_infix(next) || is_keyword(next, "for"))
}

fn starts_statement(token: &Token) -> bool {
    token.kind == TokenKind::Keyword && STATEMENT_KEYWORDS.contains(&token.text)
}

/// Whether a `{` follows the condition of the `if` that `tokens` starts with.
fn is_if_statement(tokens: &[Token]) -> bool {
    let mut depth = 0;
    let mut previous = &tokens[0];
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let wants_operand = ends_open(previous) || is_keyword(previous, "if");
        match token.text {
            "{" if depth == 0 && !wants_operand => return true,
            "(" | "[" | "{" if depth < NESTING.most => depth += 1,
            ")" | "]" | "}" if depth > 0 => depth -= 1,
            "(" | "[" | "{" | ")" | "]" | "}" => return false,
            ";" | "if" if depth == 0 => return false,
            _ if token.kind == TokenKind::LineBreak => {
                let goes_on = tokens.get(at + 1).is_some_and(|next| is_infix(next) || next.text == "{");
                if depth == 0 && !wants_operand && !goes_on {
                    return false;
                }
                continue;
            }
            _ => {}
        }
        previous = token;
    }
    false
}
