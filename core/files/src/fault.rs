//! Why a file can't be read or written.

use std::panic::{self, AssertUnwindSafe};
use std::{fmt, io};

use tintype_ir::Port;
use tintype_ir::diagnostic::Diagnostic;

pub enum Fault {
    /// The file is at fault, whatever the pipeline says.
    File(String),
    /// The file and the declaration disagree.
    Mismatch { cause: String, hint: String },
}

impl Fault {
    pub fn mismatch(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Mismatch { cause: cause.into(), hint: hint.into() }
    }

    pub fn cut_short() -> Self {
        Self::File("it is cut short".into())
    }

    /// A file that breaks the rules of its format.
    pub fn damaged(format: &str, detail: impl fmt::Display) -> Self {
        Self::File(format!("the {format} is damaged or cut short ({})", detail.to_string().trim()))
    }

    pub fn from_io(format: &str, error: &io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::cut_short() } else { Self::damaged(format, error) }
    }

    /// A sound file, of a kind such as "a 12-bit JPEG".
    pub fn unsupported(kind: impl fmt::Display) -> Self {
        Self::File(format!("it is {kind}, which is not supported; convert it to a PNG, an uncompressed TIFF or .npy"))
    }

    pub fn explained(self, failure: String, port: &Port) -> Diagnostic {
        match self {
            Self::File(cause) => Diagnostic::error(None, format!("{failure}: {cause}")),
            Self::Mismatch { cause, hint } => Diagnostic::error(port.span, format!("{failure}: {cause}")).hint(hint),
        }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::File(error.to_string().trim().to_owned())
    }
}

/// Makes a codec's panic the error of the one file. WebAssembly can't unwind, so there it still ends the program.
pub fn catch_panic<T>(codec: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    panic::catch_unwind(AssertUnwindSafe(codec)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Fault::File(format!("the codec failed on it ({}); please report this bug", text.unwrap_or("a panic"))))
    })
}
