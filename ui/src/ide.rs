//! A text's colours and problems, as plain data. [`tintype_ide`] answers questions about its meaning.

use std::ops::Range;

use tintype_runtime::{Diagnostic, Severity, Span, Type};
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

/// The colours and the brackets of a text.
#[derive(Default)]
pub struct Syntax {
    /// In order. All between them is plain.
    coloured: Vec<(Span, Highlight)>,
    /// Where each opens and closes.
    pairs: Vec<[usize; 2]>,
}

impl Syntax {
    pub fn of(source: &str) -> Self {
        let (tokens, mut syntax, mut open) = (tintype_syntax::tokens(source), Self::default(), Vec::<&Token>::new());
        for (index, token) in tokens.iter().enumerate() {
            let highlight = classify(tokens[..index].last(), token, tokens.get(index + 1));
            syntax.coloured.extend((highlight != Highlight::Plain).then_some((token.span, highlight)));
            match (open.last().map_or("", |bracket| bracket.text), token.text) {
                (_, "(" | "[" | "{") => open.push(token),
                ("(", ")") | ("[", "]") | ("{", "}") => {
                    syntax.pairs.extend(open.pop().map(|first| [first, token].map(|it| it.span.start as usize)));
                }
                _ => {}
            }
        }
        syntax
    }

    /// Cuts `bytes` into pieces of one colour each.
    pub fn pieces(&self, bytes: Range<usize>) -> impl Iterator<Item = (Range<usize>, Highlight)> {
        let first = self.coloured.partition_point(|(span, _)| span.end as usize <= bytes.start);
        let (mut coloured, mut done) = (self.coloured[first..].iter().peekable(), bytes.start);
        std::iter::from_fn(move || {
            let (end, highlight) = match coloured.next_if(|(span, _)| span.start as usize <= done) {
                Some(&(span, highlight)) => (span.end as usize, highlight),
                None => (coloured.peek().map_or(bytes.end, |(span, _)| span.start as usize), Highlight::Plain),
            };
            let start = std::mem::replace(&mut done, end.min(bytes.end));
            (start < done).then_some((start..done, highlight))
        })
    }

    /// The bracket just before `cursor`, or else just after it, with its other half.
    pub fn pair_at(&self, cursor: usize) -> Option<[usize; 2]> {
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
        // These three are keywords only in their places.
        (_, "from") if next.is_some_and(|next| next.kind == TokenKind::Name) => Highlight::Keyword,
        (_, "else") if matches!(after, "{" | "if") => Highlight::Keyword,
        (_, "auto") if before == "schedule" => Highlight::Keyword,
        (TokenKind::Name, name) if Type::from_name(name.trim_end_matches("_sat")).is_some() => Highlight::Type,
        (TokenKind::Name, _) if after == "(" => Highlight::Call,
        _ => Highlight::Plain,
    }
}

/// A diagnostic in the editor's terms. It is safe to show beside a text that has moved on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    pub place: Option<Place>,
    /// The other places that take part, and then the hints.
    pub notes: Vec<String>,
    /// For the editor to underline, and for its fixes.
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub characters: Range<usize>,
    /// From 1, like `column`.
    pub line: usize,
    pub column: usize,
}

pub fn problems(source: &str, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| Problem {
        severity: diagnostic.severity,
        message: diagnostic.message.clone(),
        place: diagnostic.span.map(|span| place(source, span)),
        notes: notes(source, diagnostic).collect(),
        diagnostic: diagnostic.clone(),
    };
    diagnostics.iter().map(problem).collect()
}

pub fn notes(source: &str, diagnostic: &Diagnostic) -> impl Iterator<Item = String> {
    let labels = diagnostic.labels.iter().map(|(span, text)| format!("Line {}: {text}", place(source, *span).line));
    labels.chain(diagnostic.hints.iter().map(|hint| format!("Hint: {hint}")))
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

    fn highlight(source: &str) -> Vec<(&str, Highlight)> {
        Syntax::of(source).pieces(0..source.len()).map(|(bytes, highlight)| (&source[bytes], highlight)).collect()
    }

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
