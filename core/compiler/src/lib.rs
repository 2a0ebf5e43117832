//! Tintype's middle end: from the Func IR and one run's sizes to a verified plan.
//!
//! It touches no file, clock, thread or device, so that it builds for the web unchanged. Each module imports only
//! those listed above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | [`schedule`] | Applies directives as checked steps, and places every Func |
//! | `contraction` | Finds the sums of `f16` products in a kernel, and arranges them for tensor cores |
//! | `rounds` | An iteration's kernels as a loop of the plan |
//! | `signature`, `lower` | A placed schedule to a plan of kernels |
//! | [`auto`] | The automatic scheduler, which emits directives by a cost model |
//! | `options`, [`fallback`] | Which schedules are tried, and which errors lead on to the next |
//! | [`compile`] | The phases, in order |
//! | [`partition`] | Cuts a run that is too large for the device into parts, and compiles each |
//! | [`capacity`] | Compiles one plan for all sizes up to a bound |
//! | [`check`] | Checks a written schedule without sizes, and answers an editor's questions about it |
//! | [`explain`] | What a compiled pipeline does: its loops, graph, footprints and counts of work |

pub mod auto;
pub mod capacity;
pub mod check;
pub mod compile;
mod contraction;
pub mod explain;
pub mod fallback;
mod lower;
mod options;
pub mod partition;
mod rounds;
pub mod schedule;
mod signature;
