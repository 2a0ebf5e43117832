//! Diagnostics with lines and columns, for the list of problems.

use tintype_runtime::{Diagnostic, Span};

/// A diagnostic with its spans resolved to lines, so it stays valid after the text changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub location: Option<Location>,
    /// The labels, and then the hints.
    pub notes: Vec<String>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Counted from 1, like `column`.
    pub line: usize,
    pub column: usize,
}

pub fn resolve(source: &str, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| Problem {
        location: diagnostic.span.map(|span| location(source, span)),
        notes: notes(source, diagnostic).collect(),
        diagnostic: diagnostic.clone(),
    };
    diagnostics.iter().map(problem).collect()
}

pub fn notes(source: &str, diagnostic: &Diagnostic) -> impl Iterator<Item = String> {
    let labels = diagnostic.labels.iter().map(|(span, text)| format!("Line {}: {text}", location(source, *span).line));
    labels.chain(diagnostic.hints.iter().map(|hint| format!("Hint: {hint}")))
}

fn location(source: &str, span: Span) -> Location {
    let before = &source[..source.floor_char_boundary(span.start as usize)];
    Location {
        line: before.matches('\n').count() + 1,
        column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_count_characters_rather_than_bytes() {
        let diagnostic =
            Diagnostic::syntax(Span { start: 10, end: 12 }, "no").label(Span { start: 0, end: 2 }, "here").hint("yes");
        let [problem] = &resolve("é = 1\nπ+ψ", &[diagnostic])[..] else { panic!("one problem") };
        assert_eq!(problem.location, Some(Location { line: 2, column: 3 }));
        assert_eq!(problem.notes, ["Line 1: here", "Hint: yes"]);
    }
}
