//! Tintype's middle end: the Func IR and a schedule to a verified plan.
//!
//! It touches no file, clock, thread or device, so that it builds for the web unchanged.

mod auto;
pub mod compile;
pub mod explain;
pub mod fallback;
mod lower;
pub mod partition;
pub mod schedule;
mod signature;
