//! What the editor shows about a text, as plain data with no UI in it.

use std::ops::Range;

use tintype_compiler::front::{self, Token, TokenKind};
use tintype_runtime::{Diagnostic, Severity, Span, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    Plain,
    Comment,
    Keyword,
    Type,
    Literal,
    Call,
}

/// Cuts all of `source` into pieces of one colour each.
pub fn highlight(source: &str) -> Vec<(&str, Highlight)> {
    let tokens = front::tokens(source);
    let mut pieces = Vec::new();
    let mut done = 0;
    for (index, token) in tokens.iter().enumerate() {
        let highlight = classify(token, tokens.get(index + 1));
        if highlight != Highlight::Plain {
            pieces.push((&source[done..token.span.start as usize], Highlight::Plain));
            pieces.push((token.text, highlight));
            done = token.span.end as usize;
        }
    }
    pieces.push((&source[done..], Highlight::Plain));
    pieces
}

fn classify(token: &Token, next: Option<&Token>) -> Highlight {
    match token.kind {
        TokenKind::Comment => Highlight::Comment,
        TokenKind::Keyword if matches!(token.text, "true" | "false") => Highlight::Literal,
        TokenKind::Keyword => Highlight::Keyword,
        TokenKind::Number | TokenKind::Text => Highlight::Literal,
        TokenKind::Name if Type::ALL.iter().any(|ty| ty.name() == token.text) => Highlight::Type,
        TokenKind::Name if next.is_some_and(|next| next.text == "(") => Highlight::Call,
        TokenKind::Name | TokenKind::Symbol | TokenKind::LineBreak | TokenKind::Invalid => Highlight::Plain,
    }
}

/// A diagnostic in the editor's terms. It holds no byte offsets, so it is safe to draw over a text that has moved on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    pub place: Option<Place>,
    /// The other places that take part, and then the hints.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub characters: Range<usize>,
    /// From 1, like `column`.
    pub line: usize,
    pub column: usize,
}

pub fn problems(source: &str, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| {
        let labels = diagnostic.labels.iter().map(|(span, text)| format!("Line {}: {text}", place(source, *span).line));
        let hints = diagnostic.hints.iter().map(|hint| format!("Hint: {hint}"));
        Problem {
            severity: diagnostic.severity,
            message: diagnostic.message.clone(),
            place: diagnostic.span.map(|span| place(source, span)),
            notes: labels.chain(hints).collect(),
        }
    };
    diagnostics.iter().map(problem).collect()
}

fn place(source: &str, span: Span) -> Place {
    let up_to = |offset: u32| &source[..source.floor_char_boundary(offset as usize)];
    let before = up_to(span.start);
    Place {
        characters: before.chars().count()..up_to(span.end).chars().count(),
        line: before.matches('\n').count() + 1,
        column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_each_kind_of_token() {
        let mut pieces = highlight("let σ = max(f32(W), 1.5) # wide");
        pieces.retain(|&(_, highlight)| highlight != Highlight::Plain);
        use Highlight::*;
        assert_eq!(pieces, [("let", Keyword), ("max", Call), ("f32", Type), ("1.5", Literal), ("# wide", Comment)]);
    }

    #[test]
    fn keeps_every_character_of_a_half_typed_text() {
        let source = "\u{feff}é(x) = \"a\r\n\t1. // 0x ¿\n";
        for (end, _) in source.char_indices() {
            let joined: String = highlight(&source[..end]).into_iter().map(|(text, _)| text).collect();
            assert_eq!(joined, source[..end]);
        }
    }

    #[test]
    fn places_count_characters_rather_than_bytes() {
        let diagnostic =
            Diagnostic::error(Span { start: 10, end: 12 }, "no").label(Span { start: 0, end: 2 }, "here").hint("yes");
        let [problem] = &problems("é = 1\nπ+ψ", &[diagnostic])[..] else { panic!("one problem") };
        assert_eq!(problem.place, Some(Place { characters: 8..9, line: 2, column: 3 }));
        assert_eq!(problem.notes, ["Line 1: here", "Hint: yes"]);
    }
}
