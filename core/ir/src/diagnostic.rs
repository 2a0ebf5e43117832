//! Errors and warnings as data, for the terminal and the editor to draw in their own ways.

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl From<std::ops::Range<usize>> for Span {
    fn from(range: std::ops::Range<usize>) -> Self {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

impl Span {
    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// What a [`Diagnostic`] is about, so that code can react to it without reading its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// Something that the user gave or asked for is wrong or unavailable: source, arguments, a file, a device.
    Invalid,
    /// The algorithm is sound, but its schedule is illegal.
    Schedule,
    /// A limit of the device or of Tintype would be passed.
    Limit,
    /// A `require` failed in a run.
    Requirement,
    /// A bug in Tintype. As a warning, it was worked around and the results are right.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub kind: DiagnosticKind,
    pub message: String,
    /// The offending text; `None` when the fault is not in the source.
    pub span: Option<Span>,
    /// Other places that take part in the conflict.
    pub labels: Vec<(Span, String)>,
    /// What would work instead.
    pub hints: Vec<String>,
    /// Changes to the text that an editor can offer, the likeliest first.
    pub fixes: Vec<Fix>,
}

/// The text to put in place of a span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// As a button would say it.
    pub title: String,
    /// In order, and not overlapping.
    pub edits: Vec<Edit>,
}

impl Fix {
    /// `source`, which must be the text that was diagnosed, with the edits made.
    pub fn applied_to(&self, source: &str) -> String {
        let mut text = source.to_owned();
        self.edits.iter().rev().for_each(|edit| text.replace_range(edit.span.range(), &edit.text));
        text
    }
}

impl Diagnostic {
    pub fn error(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        let (message, span) = (message.into(), span.into());
        let (severity, kind) = (Severity::Error, DiagnosticKind::Invalid);
        Self { severity, kind, message, span, labels: vec![], hints: vec![], fixes: vec![] }
    }

    /// An error of the kind [`DiagnosticKind::Limit`].
    pub fn limit(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Self::error(span, message).with_kind(DiagnosticKind::Limit)
    }

    pub fn warning(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    /// A broken invariant of the compiler, never the author's mistake.
    pub fn bug(what: impl std::fmt::Display) -> Self {
        Self::error(None, format!("internal compiler error: {what}"))
            .with_kind(DiagnosticKind::Internal)
            .hint("this is a fault in Tintype; please report it with the pipeline")
    }

    pub fn with_kind(self, kind: DiagnosticKind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_bug(&self) -> bool {
        self.kind == DiagnosticKind::Internal
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    pub fn hint(mut self, text: impl Into<String>) -> Self {
        self.hints.push(text.into());
        self
    }

    pub fn fix<T: Into<String>>(
        mut self,
        title: impl Into<String>,
        edits: impl IntoIterator<Item = (Span, T)>,
    ) -> Self {
        let edits = edits.into_iter().map(|(span, text)| Edit { span, text: text.into() }).collect();
        self.fixes.push(Fix { title: title.into(), edits });
        self
    }

    /// A fix that puts `text` in place of the offending text.
    pub fn replace_with(self, text: &str) -> Self {
        let Some(span) = self.span else { return self };
        self.fix(format!("Write `{text}`"), [(span, text)])
    }
}
