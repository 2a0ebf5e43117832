//! What concerns the whole process: signals, panics, pipes and the size of stacks.

pub mod interrupt;
pub mod panics;
pub mod pipes;

use std::thread;

/// The compiler, naga and the drivers all recurse over a pipeline's expressions. Unused stack costs no memory.
pub const STACK_BYTES: usize = 256 << 20;

/// A thread with enough stack to compile a pipeline.
pub fn compiler_thread() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}
