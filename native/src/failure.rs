//! Why a command stopped, and the exit status that says so.

use std::io;
use std::path::Path;

use tintype_runtime::{Diagnostic, Error};

pub enum Failure {
    /// The pipeline, its data or the device is at fault.
    Fault(Vec<Diagnostic>),
    /// The disk is full.
    NoSpace(Diagnostic),
    /// The command line is wrong.
    Usage(Diagnostic),
    /// Tintype has a bug.
    Panic(Diagnostic),
}

impl Failure {
    pub fn fault(message: String) -> Self {
        Diagnostic::error(None, message).into()
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage(Diagnostic::error(None, message).hint(hint))
    }

    pub fn no_thread(error: io::Error) -> Self {
        Self::fault(format!("can't start a thread: {error}"))
    }

    /// Prefixes each message with the name of a batch's file.
    pub fn about(mut self, file: &Path) -> Self {
        let diagnostics = match &mut self {
            Self::Fault(diagnostics) => diagnostics.as_mut_slice(),
            Self::NoSpace(diagnostic) | Self::Usage(diagnostic) | Self::Panic(diagnostic) => {
                std::slice::from_mut(diagnostic)
            }
        };
        diagnostics.iter_mut().for_each(|each| each.message = format!("{}: {}", file.display(), each.message));
        self
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Fault(_) | Self::NoSpace(_) => 1,
            Self::Usage(_) => 2,
            Self::Panic(_) => 101,
        }
    }

    pub fn diagnostics(self) -> Vec<Diagnostic> {
        match self {
            Self::Fault(diagnostics) => diagnostics,
            Self::NoSpace(diagnostic) | Self::Usage(diagnostic) | Self::Panic(diagnostic) => vec![diagnostic],
        }
    }
}

/// The first message alone.
impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fault(diagnostics) => diagnostics.iter().take(1).try_for_each(|first| f.write_str(&first.message)),
            Self::NoSpace(diagnostic) | Self::Usage(diagnostic) | Self::Panic(diagnostic) => {
                f.write_str(&diagnostic.message)
            }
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
