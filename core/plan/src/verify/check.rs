//! What the verifier's checks have in common: how they fail, and how they look up ids that may be out of range.

use std::fmt;

use index_vec::{Idx, IndexVec};

/// A rule that a plan breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub kind: ViolationKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViolationKind {
    /// It is inconsistent, or ill typed.
    Malformed,
    /// It asks for more than the target has.
    ExceedsTarget,
    /// An index, a divisor, a shift count or a read of workgroup memory couldn't be proved safe.
    Unproved,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Violation {}

impl ViolationKind {
    /// Gives a failed check this kind.
    pub(super) fn of(self, check: Check) -> Result<(), Violation> {
        check.map_err(|message| Violation { kind: self, message })
    }
}

/// All the checks of one module fail with the same kind, so they give only a message.
pub type Check<T = ()> = Result<T, String>;

/// Fails the enclosing check with a message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use ensure;

pub fn look_up<'a, I: Idx, T>(arena: &'a IndexVec<I, T>, id: I, what: &str) -> Check<&'a T> {
    arena.get(id).ok_or_else(|| format!("there is no {what} {id:?}"))
}
