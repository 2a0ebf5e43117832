//! Errors and warnings as data, which the terminal and the editor each render in their own way.

mod span;

pub use span::{Edit, Fix, Span};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

/// Defines [`DiagnosticKind`], and for each kind its name and a constructor of [`Diagnostic`].
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal $(, $constructor:ident)?;)*) => {
        /// What a [`Diagnostic`] is about, so that code can react to it without reading its message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum DiagnosticKind {
            $($(#[$doc])* #[serde(rename = $name)] $kind,)*
        }

        impl DiagnosticKind {
            pub const ALL: &[DiagnosticKind] = &[$(Self::$kind),*];

            /// Its name in JSON and JavaScript, such as `out_of_bounds`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }

        impl Diagnostic {
            $($(
                #[doc = concat!("An error of the kind [`DiagnosticKind::", stringify!($kind), "`].")]
                pub fn $constructor(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
                    Self::new(DiagnosticKind::$kind, span, message)
                }
            )?)*
        }
    };
}

kinds! {
    /// The text doesn't parse.
    Syntax = "syntax", syntax;
    /// A name in the source is undefined, is defined twice, or is not a legal name.
    Name = "name", name;
    /// A value has the wrong type, or a call has the wrong number of arguments.
    Type = "type", typing;
    /// A declaration or a definition breaks another rule of the language, as by updating a Func that is already in use.
    Definition = "definition", definition;
    /// The schedule is illegal.
    Schedule = "schedule", schedule;
    /// An input or a table would be read outside its extents, or an index into a stored Func has no bound.
    OutOfBounds = "out_of_bounds", out_of_bounds;
    /// A constant, an extent or an index doesn't fit its type.
    Overflow = "overflow", overflow;
    /// The caller gave a wrong or missing input, size, param, buffer or option.
    Argument = "argument", argument;
    /// A limit of the device or of Tintype would be exceeded.
    Limit = "limit", limit;
    /// A `require` failed in a run.
    Requirement = "requirement", requirement;
    /// The pipeline is valid, but can't be exported or run in the way that was asked for.
    Unsupported = "unsupported", unsupported;
    /// This machine lacks the back end, adapter, library or feature that was asked for.
    Unavailable = "unavailable", unavailable;
    /// The device or its driver failed.
    Device = "device", device;
    /// The device was lost, and has to be opened again.
    DeviceLost = "device_lost", device_lost;
    /// An allocation failed, on the host or the device.
    OutOfMemory = "out_of_memory", out_of_memory;
    /// A file or a link can't be read, decoded or written.
    File = "file", file;
    /// The caller's own step in a sequence failed.
    HostStep = "host_step", host_step;
    /// The caller stopped the run.
    Stopped = "stopped";
    /// A bug in Tintype. As a warning, it was worked around and the results are right.
    Internal = "internal";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub kind: DiagnosticKind,
    pub message: String,
    /// The offending text; `None` when the cause is not in the source.
    pub span: Option<Span>,
    /// Other text that is involved.
    pub labels: Vec<(Span, String)>,
    /// What would work instead.
    pub hints: Vec<String>,
    /// The likeliest first.
    pub fixes: Vec<Fix>,
}

impl Diagnostic {
    /// An error.
    pub fn new(kind: DiagnosticKind, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        let (severity, message, span) = (Severity::Error, message.into(), span.into());
        Self { severity, kind, message, span, labels: vec![], hints: vec![], fixes: vec![] }
    }

    /// An error of the kind [`DiagnosticKind::Internal`]: a broken invariant, never the user's mistake.
    pub fn bug(what: impl std::fmt::Display) -> Self {
        Self::new(DiagnosticKind::Internal, None, format!("internal compiler error: {what}"))
            .hint("this is a fault in Tintype; please report it with the pipeline")
    }

    pub fn is_bug(&self) -> bool {
        self.kind == DiagnosticKind::Internal
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn with_kind(self, kind: DiagnosticKind) -> Self {
        Self { kind, ..self }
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

    /// Adds a fix that replaces the offending text by `text`.
    pub fn replace_with(self, text: &str) -> Self {
        let Some(span) = self.span else { return self };
        self.fix(format!("Write `{text}`"), [(span, text)])
    }
}
