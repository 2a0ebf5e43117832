//! What a back end is asked to queue.

use std::sync::OnceLock;

use super::{Bindings, Handle, Kernel, Memory, RowCopy};

pub enum Command<'a> {
    /// An empty grid does nothing. With a `debug_name`, debuggers show the dispatch under it.
    Dispatch {
        kernel: &'a Kernel,
        bindings: &'a Bindings,
        grid: [u32; 3],
        debug_name: Option<&'a str>,
    },
    /// Zeroes the first `bytes`.
    Clear {
        memory: &'a dyn Memory,
        bytes: u64,
    },
    /// Copies the first `bytes` of `from` into `to` at `offset`.
    Copy {
        from: &'a dyn Memory,
        to: &'a dyn Memory,
        offset: u64,
        bytes: u64,
    },
    CopyRows(&'a RowCopy),
    /// A whole run of a plan, which is likely to repeat the last one that had this slot. It holds only the first three
    /// kinds of command.
    Run {
        commands: Vec<Command<'a>>,
        replay: &'a ReplaySlot,
    },
}

/// Where a back end may keep a recording of a run, such as a CUDA graph. There is one for each set of buffers.
pub type ReplaySlot = OnceLock<Handle>;
