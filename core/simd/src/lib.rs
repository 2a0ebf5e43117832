//! Runs the kernels of a verified plan on a CPU, with vector instructions. Threads are the caller's.
//!
//! A kernel becomes a [`Program`] for two interpreters. A row of a workgroup's threads are the lanes. What they have in
//! common, which includes control flow and most addresses, runs once for the row on a scalar machine. The rest runs
//! on an accumulator machine, whose accumulator is a block of up to 16 vector registers.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `program` | [`Program`], and its [`Dispatch`] over a run's buffers |
//! | `translate` | The kernel IR to bytecode |
//! | `code`, `op` | The bytecode, and what its operations compute |
//! | `run` | The two machines, and the vector math library |
//! | `failure` | The log of a `require`, between threads |
//! | `instruction_set` | The choice of vector instructions |
//! | `memory` | Checked access to bytes that threads share. All `unsafe` is here. |

mod code;
mod error;
mod failure;
mod instruction_set;
mod memory;
mod op;
mod program;
mod run;
mod translate;

pub use error::Error;
pub use instruction_set::InstructionSet;
pub use program::{Binding, Dispatch, Program, Scratch};
