//! From a subcommand's options to a run of its pipeline.

pub mod bindings;
mod clipping;
pub mod compute;
mod data;
pub mod device;
pub mod inputs;
mod intermediates;
pub mod listing;
pub mod memory;
pub mod options;
pub mod outputs;
pub mod printing;
pub mod progress;
pub mod requests;
mod samples;
mod stats;
