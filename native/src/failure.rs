//! Why a command stopped, and the exit status that says so.

use std::path::Path;
use std::{fmt, io};

use tintype_runtime::{Diagnostic, Error};

pub struct Failure {
    pub kind: FailureKind,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// An error in the pipeline, its data or the device.
    Error,
    /// Unlike other errors, this stops a batch.
    DiskFull,
    /// The command line is wrong.
    Usage,
    Panic,
}

impl Failure {
    pub fn new(kind: FailureKind, diagnostic: Diagnostic) -> Self {
        Self { kind, diagnostics: vec![diagnostic] }
    }

    /// A file, a folder or a stream can't be read or written.
    pub fn io(message: String) -> Self {
        Diagnostic::file(None, message).into()
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(FailureKind::Usage, Diagnostic::argument(None, message).hint(hint))
    }

    pub fn no_thread(error: io::Error) -> Self {
        Diagnostic::out_of_memory(None, format!("can't start a thread: {error}")).into()
    }

    /// Prefixes each message with the name of a batch's file.
    pub fn about(self, file: &Path) -> Self {
        self.prefixed(&format!("{}: ", file.display()))
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.diagnostics.iter_mut().for_each(|each| each.message.insert_str(0, prefix));
        self
    }

    pub fn exit_status(&self) -> u8 {
        match self.kind {
            FailureKind::Error | FailureKind::DiskFull => 1,
            FailureKind::Usage => 2,
            FailureKind::Panic => 101,
        }
    }
}

/// The first message alone.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostics.first().map_or(Ok(()), |first| f.write_str(&first.message))
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self { kind: FailureKind::Error, diagnostics }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(FailureKind::Error, diagnostic)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.diagnostics.into()
    }
}
