//! What the interpreter can find wrong with a plan.

use std::fmt;

use tintype_ir::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The inputs or params given don't match the plan's signature.
    Signature,
    /// An index is outside its memory.
    OutOfRange,
    /// A divisor is 0, or a shift count is above 31.
    InvalidOperand,
    /// Workgroup memory is read before its workgroup has written it.
    UninitializedRead,
    /// A clamp that the verifier added changes a value.
    ActiveClamp,
    Race,
    /// Undefined bits decide a branch or a store's address, or reach the log or an output.
    UndefinedValue,
}

impl FaultKind {
    /// Whether the verifier proves that it can't happen, even in a plan from a stranger.
    pub fn is_excluded_by_verifier(self) -> bool {
        matches!(self, Self::OutOfRange | Self::InvalidOperand | Self::UninitializedRead)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

pub(super) type Fallible<T = ()> = Result<T, Fault>;

impl Fault {
    pub(super) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// A fault in a plan that the compiler made is a bug in the compiler.
impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        Diagnostic::bug(fault)
    }
}
