//! From a subcommand's options to a run of its pipeline.

pub mod bindings;
mod clipping;
pub mod compute;
pub mod device;
pub mod inputs;
pub mod memory;
pub mod options;
pub mod outputs;
pub mod progress;
mod samples;
