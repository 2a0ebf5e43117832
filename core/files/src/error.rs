//! Why a file can't be read or written.

use std::panic::{self, AssertUnwindSafe};
use std::{fmt, io};

use tintype_ir::Port;
use tintype_ir::diagnostic::Diagnostic;

pub enum FileError {
    /// The file itself is wrong, whatever the pipeline declares.
    Invalid(String),
    /// The file and the declaration disagree.
    Mismatch { cause: String, hint: String },
}

impl FileError {
    pub fn mismatch(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Mismatch { cause: cause.into(), hint: hint.into() }
    }

    pub fn truncated() -> Self {
        Self::Invalid("it is cut short".into())
    }

    /// A file that breaks the rules of its format.
    pub fn damaged(format: &str, detail: impl fmt::Display) -> Self {
        Self::Invalid(format!("the {format} is damaged or cut short ({})", detail.to_string().trim()))
    }

    pub fn from_io(format: &str, error: &io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::truncated() } else { Self::damaged(format, error) }
    }

    /// A valid file of an unsupported kind, such as "a 12-bit JPEG".
    pub fn unsupported(kind: impl fmt::Display) -> Self {
        Self::Invalid(format!(
            "it is {kind}, which is not supported; convert it to a PNG, an uncompressed TIFF or .npy"
        ))
    }

    pub fn into_diagnostic(self, failure: String, port: &Port) -> Diagnostic {
        match self {
            Self::Invalid(cause) => Diagnostic::file(None, format!("{failure}: {cause}")),
            Self::Mismatch { cause, hint } => Diagnostic::argument(port.span, format!("{failure}: {cause}")).hint(hint),
        }
    }
}

impl<E: std::error::Error> From<E> for FileError {
    fn from(error: E) -> Self {
        Self::Invalid(error.to_string().trim().to_owned())
    }
}

/// Turns a codec's panic into an error for that file. WebAssembly can't unwind, so there it still ends the program.
pub fn catch_panic<T>(codec: impl FnOnce() -> Result<T, FileError>) -> Result<T, FileError> {
    panic::catch_unwind(AssertUnwindSafe(codec)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(FileError::Invalid(format!(
            "the codec failed on it ({}); please report this bug",
            text.unwrap_or("a panic")
        )))
    })
}
