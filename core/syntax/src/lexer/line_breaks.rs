//! Decides which line breaks end a statement, and drops the others along with the comments.

use tintype_ir::limits::MAX_NESTING;

use super::{Token, TokenKind};

pub const STATEMENT_KEYWORDS: [&str; 10] =
    ["input", "param", "table", "let", "def", "return", "repeat", "output", "label", "schedule"];

struct OpenBracket {
    is_brace: bool,
    /// The index of the last line break dropped directly inside it.
    last_break: Option<usize>,
}

/// The tokens that the parser reads: no comments, and only the line breaks that end a statement.
pub fn significant_tokens(mut tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    tokens.retain(|token| token.kind != TokenKind::Comment);
    tokens.dedup_by(|next, token| next.kind == TokenKind::LineBreak && token.kind == TokenKind::LineBreak);
    let mut is_kept = vec![true; tokens.len()];
    let mut open: Vec<OpenBracket> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_break = token.kind == TokenKind::LineBreak;
        match (token.text, open.last_mut().filter(|bracket| !bracket.is_brace)) {
            (_, Some(bracket)) if is_break => (is_kept[at], bracket.last_break) = (false, Some(at)),
            (_, None) if is_break => is_kept[at] = !continues(tokens[..at].last(), &tokens[at + 1..]),
            ("(" | "[" | "{", _) => open.push(OpenBracket { is_brace: token.text == "{", last_break: None }),
            (")" | "]", Some(_)) => open.truncate(open.len() - 1),
            ("}", _) => while open.pop().is_some_and(|bracket| !bracket.is_brace) {},
            // Error recovery: a bracket is unclosed. End its statement at the last line break, so that the rest still
            // parses.
            (_, Some(&mut OpenBracket { last_break: Some(last_break), .. })) if belongs_to_statement(token) => {
                is_kept[last_break] = true;
                while open.pop_if(|bracket| !bracket.is_brace).is_some() {}
            }
            _ => {}
        }
    }
    tokens.into_iter().zip(is_kept).filter_map(|(token, is_kept)| is_kept.then_some(token)).collect()
}

fn belongs_to_statement(token: &Token) -> bool {
    token.assignment_operator().is_some() || starts_statement(token)
}

fn is_infix(token: &Token) -> bool {
    token.kind == TokenKind::Symbol
        && !matches!(token.text, "(" | ")" | "[" | "]" | "{" | "}" | "!" | "~" | ";" | "...")
}

fn needs_operand(token: &Token) -> bool {
    is_infix(token) || matches!(token.text, "!" | "~")
}

fn is_keyword(token: &Token, word: &str) -> bool {
    token.kind == TokenKind::Keyword && token.text == word
}

fn continues(before: Option<&Token>, after: &[Token]) -> bool {
    let (Some(before), Some(next)) = (before, after.first()) else { return false };
    if is_keyword(next, "if") || is_keyword(next, "for") {
        return !has_block(after);
    }
    !starts_statement(next) && (needs_operand(before) || is_infix(next))
}

fn starts_statement(token: &Token) -> bool {
    token.kind == TokenKind::Keyword && STATEMENT_KEYWORDS.contains(&token.text)
}

/// Whether a `{` follows the head of the `if` or the `for` that `tokens` starts with.
fn has_block(tokens: &[Token]) -> bool {
    let (mut depth, mut may_filter) = (0, tokens[0].text == "for");
    let mut previous = &tokens[0];
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let wants_operand = needs_operand(previous) || is_keyword(previous, "if") || is_keyword(previous, "in");
        match token.text {
            "{" if depth == 0 && !wants_operand => return true,
            "(" | "[" | "{" if depth < MAX_NESTING.max => depth += 1,
            ")" | "]" | "}" if depth > 0 => depth -= 1,
            "(" | "[" | "{" | ")" | "]" | "}" => return false,
            "if" if depth == 0 && std::mem::take(&mut may_filter) => {}
            ";" | "if" | "for" if depth == 0 => return false,
            _ if token.kind == TokenKind::LineBreak => {
                let is_continued = tokens.get(at + 1).is_some_and(|next| is_infix(next) || next.text == "{");
                if depth == 0 && !wants_operand && !is_continued {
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
