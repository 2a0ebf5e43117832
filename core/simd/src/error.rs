//! Why a kernel didn't run, or didn't finish.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The plan was made for a GPU.
    Unsupported,
    /// The buffers, the params or the grid don't fit the kernel.
    BadBinding,
    /// A thread's scratch memory couldn't be allocated.
    OutOfMemory { bytes: u64 },
    /// The caller asked for it. The buffers that the kernel writes hold anything.
    Stopped,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Unsupported => f.write_str("the plan wasn't made for a CPU"),
            Error::BadBinding => f.write_str("a kernel's buffers, params or grid don't fit it"),
            Error::OutOfMemory { bytes } => write!(f, "a thread couldn't allocate {bytes} bytes for its tiles"),
            Error::Stopped => f.write_str("the run was stopped"),
        }
    }
}

impl std::error::Error for Error {}
