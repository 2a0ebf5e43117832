//! Diagnostics with lines and columns, for the list of problems.

use tintype_runtime::source_map::resolve_path;
use tintype_runtime::{Diagnostic, DiagnosticKind, SourceMap, Span};

/// A diagnostic with its spans resolved to lines, so it stays valid after the text changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub location: Option<Location>,
    /// The labels, and then the hints.
    pub notes: Vec<String>,
    /// The path of the file that it lacks, if it is about one.
    pub missing_import: Option<String>,
    /// The path and the number of each file that it marks.
    files: Vec<(String, u32)>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Empty for the pipeline's own text.
    pub path: String,
    /// Counted from 1, like `column`.
    pub line: usize,
    pub column: usize,
}

impl Problem {
    /// Its diagnostic as the editor of this file should show it, if it marks anything there.
    pub fn in_file(&self, path: &str) -> Option<Diagnostic> {
        let file = self.files.iter().find(|file| file.0 == path)?.1;
        let local = |span: Span| (span.file() == file).then(|| Span::from(span.local()));
        let labels = self.diagnostic.labels.iter().filter_map(|(span, text)| Some((local(*span)?, text.clone())));
        let labels: Vec<_> = labels.collect();
        let span = self.diagnostic.span.and_then(local).or(labels.first().map(|label| label.0));
        let fixes = if file == 0 { self.diagnostic.fixes.clone() } else { vec![] };
        Some(Diagnostic { span, labels, fixes, ..self.diagnostic.clone() })
    }
}

pub fn resolve(sources: SourceMap, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let problem = |diagnostic: &Diagnostic| {
        let spans = [diagnostic.span.unwrap_or_default()].into_iter().chain(diagnostic.labels.iter().map(|it| it.0));
        Problem {
            location: diagnostic.span.map(|span| location(sources, span)),
            notes: notes(sources, diagnostic).collect(),
            missing_import: missing_import(sources, diagnostic),
            files: spans.map(|span| (sources.file(span.file()).0.to_owned(), span.file())).collect(),
            diagnostic: diagnostic.clone(),
        }
    };
    diagnostics.iter().map(problem).collect()
}

fn missing_import(sources: SourceMap, diagnostic: &Diagnostic) -> Option<String> {
    let span = diagnostic.span.filter(|_| diagnostic.kind == DiagnosticKind::File)?;
    resolve_path(sources.file(span.file()).0, sources.slice(span).strip_prefix('"')?.strip_suffix('"')?).ok()
}

pub fn notes(sources: SourceMap, diagnostic: &Diagnostic) -> impl Iterator<Item = String> {
    let labels = diagnostic.labels.iter().map(move |(span, text)| match location(sources, *span) {
        Location { line, .. } if span.file() == diagnostic.span.map_or(0, Span::file) => format!("Line {line}: {text}"),
        Location { line, .. } if span.file() == 0 => format!("Line {line} of the pipeline: {text}"),
        Location { path, line, .. } => format!("Line {line} of `{path}`: {text}"),
    });
    labels.chain(diagnostic.hints.iter().map(|hint| format!("Hint: {hint}")))
}

fn location(sources: SourceMap, span: Span) -> Location {
    let (path, text) = sources.file(span.file());
    let before = &text[..text.floor_char_boundary(span.local().start)];
    Location {
        path: path.to_owned(),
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
        let [problem] = &resolve("é = 1\nπ+ψ".into(), &[diagnostic])[..] else { panic!("one problem") };
        assert_eq!(problem.location, Some(Location { path: String::new(), line: 2, column: 3 }));
        assert_eq!(problem.notes, ["Line 1: here", "Hint: yes"]);
    }
}
