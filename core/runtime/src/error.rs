//! Failures as values, and diagnostics as text.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::{ArrayError, Diagnostic, DiagnosticKind, Imports, Severity, SourceMap, Span};

/// The lines from `print` and `print_when`, in any order. A run keeps up to 65,536.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prints {
    /// Empty if a [print handler](crate::Context::on_print) took them.
    pub lines: Vec<String>,
    /// How many more there were than one run keeps.
    pub dropped: u64,
}

/// Why a pipeline didn't parse, compile or run.
///
/// ```
/// use tintype_runtime::{Call, Device, DiagnosticKind, LimitsChoice, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse("f(x) = require(x < 3, x)\noutput f[4]")?;
/// let error = Device::reference(LimitsChoice::Device).run(&pipeline, &Call::new()).wait().unwrap_err();
/// assert_eq!(error.kind(), DiagnosticKind::Requirement);
/// assert_eq!(Pipeline::parse("f(x) = (").unwrap_err().kind(), DiagnosticKind::Syntax);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    /// At least one error, and any warnings found with it.
    pub diagnostics: Vec<Diagnostic>,
    /// What a run printed although a `require` failed.
    pub prints: Prints,
}

impl Error {
    /// The kind of its first error.
    pub fn kind(&self) -> DiagnosticKind {
        let first = self.diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        first.map_or(DiagnosticKind::Internal, |error| error.kind)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], prints: Prints::default() }
    }
}

impl From<ArrayError> for Error {
    fn from(error: ArrayError) -> Self {
        Diagnostic::from(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        f.write_str(&errors.map(|error| error.message.as_str()).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}

/// Draws a diagnostic for a terminal: `PATH:LINE:COLUMN`, the marked lines of `source`, labels and hints.
pub fn render(diagnostic: &Diagnostic, path: &str, source: &str) -> String {
    render_with(diagnostic, path, source, &Imports::new())
}

/// Like [`render`], for a pipeline that imports files. Their paths are shown from the folder of `path`.
pub fn render_with(diagnostic: &Diagnostic, path: &str, source: &str, imports: &Imports) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let primary = diagnostic.span.map(|span| (span, AnnotationKind::Primary, None));
    let labels = diagnostic.labels.iter().map(|(span, text)| (*span, AnnotationKind::Context, Some(text.as_str())));
    let mut marks: Vec<_> = primary.into_iter().chain(labels).collect();
    let (sources, mut group) =
        (SourceMap::new(source, imports), Group::with_title(level.primary_title(&diagnostic.message)));
    while let Some(&(first, ..)) = marks.first() {
        let text = sources.file(first.file()).1;
        // A span from another text must not cause a panic.
        let within = |span: Span| {
            let end = text.ceil_char_boundary(span.local().end);
            text.floor_char_boundary(span.local().start).min(end)..end
        };
        let own = marks.extract_if(.., |mark| mark.0.file() == first.file());
        let own = own.map(|(span, kind, label)| kind.span(within(span)).label(label));
        group = group.element(Snippet::source(text).path(sources.shown_path(first, path)).annotations(own));
    }
    Renderer::plain().render(&[group.elements(diagnostic.hints.iter().map(|hint| Level::HELP.message(hint)))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_the_span_the_labels_and_the_hints() {
        let diagnostic = Diagnostic::name(Span { start: 14, end: 15 }, "no such name")
            .label(Span { start: 0, end: 2 }, "this is close")
            .hint("did you mean `é`?");
        let expected = "\
error: no such name
 --> a.tin:2:8
  |
1 | é = 1
  | - this is close
2 | f(x) = e
  |        ^
  |
  = help: did you mean `é`?";
        assert_eq!(render(&diagnostic, "a.tin", "é = 1\nf(x) = e\n"), expected);
    }

    #[test]
    fn spans_outside_the_text_do_not_panic() {
        for source in ["", "é", "é\n"] {
            for (start, end) in [(0, 0), (1, 1), (1, 90), (90, 95), (2, 0)] {
                let text = render(&Diagnostic::name(Span { start, end }, "lost"), "a.tin", source);
                assert!(text.starts_with("error: lost"), "{text}");
            }
        }
    }
}
