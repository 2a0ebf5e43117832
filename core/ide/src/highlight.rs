//! Syntax highlighting and bracket matching. Both need only the tokens, so they work on any text.

use std::ops::Range;

use tintype_ir::Type;
use tintype_ir::diagnostic::Span;
use tintype_syntax::{Token, TokenKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    Plain,
    Comment,
    Keyword,
    Type,
    Literal,
    Call,
}

/// The highlights and the bracket pairs of a text.
#[derive(Default)]
pub struct Highlighting {
    /// Sorted. The text between them is plain.
    spans: Vec<(Span, Highlight)>,
    /// The offsets of each pair of brackets.
    pairs: Vec<[usize; 2]>,
}

impl Highlighting {
    pub fn of(source: &str) -> Self {
        let (tokens, mut highlighting, mut open) =
            (tintype_syntax::tokens(source), Self::default(), Vec::<&Token>::new());
        for (index, token) in tokens.iter().enumerate() {
            let highlight = classify(tokens[..index].last(), token, tokens.get(index + 1));
            highlighting.spans.extend((highlight != Highlight::Plain).then_some((token.span, highlight)));
            match (open.last().map_or("", |bracket| bracket.text), token.text) {
                (_, "(" | "[" | "{") => open.push(token),
                ("(", ")") | ("[", "]") | ("{", "}") => {
                    highlighting.pairs.extend(open.pop().map(|first| [first, token].map(|it| it.span.start as usize)));
                }
                _ => {}
            }
        }
        highlighting
    }

    /// Splits `bytes` into runs of one highlight each.
    pub fn runs(&self, bytes: Range<usize>) -> impl Iterator<Item = (Range<usize>, Highlight)> {
        let first = self.spans.partition_point(|(span, _)| span.end as usize <= bytes.start);
        let (mut spans, mut done) = (self.spans[first..].iter().peekable(), bytes.start);
        std::iter::from_fn(move || {
            let (end, highlight) = match spans.next_if(|(span, _)| span.start as usize <= done) {
                Some(&(span, highlight)) => (span.end as usize, highlight),
                None => (spans.peek().map_or(bytes.end, |(span, _)| span.start as usize), Highlight::Plain),
            };
            let start = std::mem::replace(&mut done, end.min(bytes.end));
            (start < done).then_some((start..done, highlight))
        })
    }

    /// The bracket just before `cursor`, or else just after it, and its match.
    pub fn bracket_pair_at(&self, cursor: usize) -> Option<[usize; 2]> {
        let with = |bracket: usize| self.pairs.iter().find(|pair| pair.contains(&bracket)).copied();
        cursor.checked_sub(1).and_then(with).or_else(|| with(cursor))
    }
}

fn classify(previous: Option<&Token>, token: &Token, next: Option<&Token>) -> Highlight {
    let (before, after) = (previous.map_or("", |it| it.text), next.map_or("", |it| it.text));
    match (token.kind, token.text) {
        (TokenKind::Comment, _) => Highlight::Comment,
        (TokenKind::Number | TokenKind::String, _) | (TokenKind::Keyword, "true" | "false") => Highlight::Literal,
        (TokenKind::Keyword, _) => Highlight::Keyword,
        // Contextual keywords.
        (_, "from") if next.is_some_and(|next| next.kind == TokenKind::Name) => Highlight::Keyword,
        (_, "import") if next.is_some_and(|next| matches!(next.kind, TokenKind::Name | TokenKind::String)) => {
            Highlight::Keyword
        }
        (_, "as") if previous.is_some_and(Token::ends_operand) && next.is_some_and(|it| it.kind == TokenKind::Name) => {
            Highlight::Keyword
        }
        (_, "var") if next.is_some_and(|next| next.kind == TokenKind::Name) => Highlight::Keyword,
        (_, "break") if [previous, next].iter().all(|side| side.is_none_or(separates_statements)) => Highlight::Keyword,
        (_, "else") if matches!(after, "{" | "if") => Highlight::Keyword,
        (_, "as" | "rows") if previous.is_some_and(Token::ends_operand) => Highlight::Keyword,
        (_, "stored") if before == "as" => Highlight::Keyword,
        (_, "auto") if before == "schedule" => Highlight::Keyword,
        (TokenKind::Name, name) if Type::from_name(name.trim_end_matches("_sat")).is_some() => Highlight::Type,
        (TokenKind::Name, _) if after == "(" => Highlight::Call,
        _ => Highlight::Plain,
    }
}

fn separates_statements(token: &Token) -> bool {
    matches!(token.kind, TokenKind::LineBreak | TokenKind::Comment) || matches!(token.text, "{" | "}" | ";")
}

/// Whether `source` has more of the bracket `open` than of `close`, outside its comments and strings.
pub fn has_unclosed(source: &str, open: &str, close: &str) -> bool {
    let tokens = tintype_syntax::tokens(source);
    let count = |bracket: &str| tokens.iter().filter(|token| token.text == bracket).count();
    count(open) > count(close)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn highlight(source: &str) -> Vec<(&str, Highlight)> {
        Highlighting::of(source).runs(0..source.len()).map(|(bytes, highlight)| (&source[bytes], highlight)).collect()
    }

    #[test]
    fn colours_each_kind_of_token() {
        let mut runs = highlight("let σ = max(f32(W), 1.5) # wide");
        runs.retain(|&(_, highlight)| highlight != Highlight::Plain);
        use Highlight::*;
        assert_eq!(runs, [("let", Keyword), ("max", Call), ("f32", Type), ("1.5", Literal), ("# wide", Comment)]);
    }

    #[test]
    fn keeps_every_character_of_a_half_typed_text() {
        let source = "\u{feff}é(x) = \"a\r\n\t1. // 0x ¿\n";
        for (end, _) in source.char_indices() {
            let joined: String = highlight(&source[..end]).into_iter().map(|(text, _)| text).collect();
            assert_eq!(joined, source[..end]);
        }
    }
}
