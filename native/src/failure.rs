//! Why a command stopped, and the exit status that says so.

use std::process::ExitCode;

use tintype_runtime::{Diagnostic, Error};

use crate::source::Source;

pub enum Failure {
    /// The pipeline, its data or the device is at fault.
    Fault(Vec<Diagnostic>),
    /// The disk is full.
    NoSpace(Diagnostic),
    /// The command line is.
    Usage(Diagnostic),
}

impl Failure {
    pub fn fault(message: String) -> Self {
        Diagnostic::error(None, message).into()
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage(Diagnostic::error(None, message).hint(hint))
    }

    pub fn report(self, source: &Source) -> ExitCode {
        let status = if matches!(self, Self::Usage(_)) { 2 } else { 1 };
        source.show(&self.diagnostics());
        ExitCode::from(status)
    }

    pub fn diagnostics(self) -> Vec<Diagnostic> {
        match self {
            Self::Fault(diagnostics) => diagnostics,
            Self::NoSpace(diagnostic) | Self::Usage(diagnostic) => vec![diagnostic],
        }
    }
}

/// The first message alone.
impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fault(diagnostics) => diagnostics.iter().take(1).try_for_each(|first| f.write_str(&first.message)),
            Self::NoSpace(diagnostic) | Self::Usage(diagnostic) => f.write_str(&diagnostic.message),
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Fault(vec![diagnostic])
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fault(error.diagnostics)
    }
}
