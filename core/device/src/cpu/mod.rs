//! The `cpu` back end: runs a plan's kernels with `tintype_simd`, on the host's threads and in the caller's memory.
//!
//! It is no [`Backend`](crate::backend::Backend). That is a queue with memory of its own, which would need a copy of
//! every input and output, or pointers that outlive their borrows.

mod job;
mod kernel;
mod memory;
mod program;
#[cfg(not(target_family = "wasm"))]
mod workers;
#[cfg(target_family = "wasm")]
mod workers_wasm;

pub use program::{Control, HostProgram, Profile};
#[cfg(not(target_family = "wasm"))]
pub use workers::Workers;
#[cfg(target_family = "wasm")]
pub use workers_wasm::Workers;

/// The vector instructions that kernels use on this machine, such as `AVX2`.
pub fn instruction_set() -> &'static str {
    tintype_simd::InstructionSet::best().name()
}
