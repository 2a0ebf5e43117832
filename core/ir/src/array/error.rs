//! Why an array can't be made or viewed.

use std::fmt;

use crate::Type;
use crate::diagnostic::{Diagnostic, DiagnosticKind};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArrayError {
    /// The number of elements given is not the product of the extents.
    ElementCount { extents: Vec<usize>, expected: usize, given: usize },
    /// The number of bytes given is not what the type and the extents take.
    ByteCount { ty: Type, extents: Vec<usize>, expected: usize, given: usize },
    /// The array doesn't fit in memory.
    TooLarge { ty: Type, extents: Vec<usize> },
    /// The elements were asked for as another type than they have.
    WrongType { held: Type, requested: Type },
    /// A `bool` array was made from a byte other than 0 and 1, so it can't be viewed as `&[bool]`.
    InvalidBool,
}

impl fmt::Display for ArrayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ElementCount { extents, expected, given } => {
                write!(f, "the extents {extents:?} need a length of {expected}, but the data's is {given}")
            }
            Self::ByteCount { ty, extents, expected, given } => {
                write!(f, "an array of {ty}{extents:?} has a size in bytes of {expected}, but the data's is {given}")
            }
            Self::TooLarge { ty, extents } => write!(f, "there is not enough memory for an array of {ty}{extents:?}"),
            Self::WrongType { held, requested } => write!(f, "the array holds {held}, not {requested}"),
            Self::InvalidBool => f.write_str("the array of bool holds a byte other than 0 and 1"),
        }
    }
}

impl std::error::Error for ArrayError {}

impl From<ArrayError> for Diagnostic {
    fn from(error: ArrayError) -> Self {
        let kind = match error {
            ArrayError::TooLarge { .. } => DiagnosticKind::OutOfMemory,
            _ => DiagnosticKind::Argument,
        };
        Diagnostic::new(kind, None, error.to_string())
    }
}
