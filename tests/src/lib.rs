//! Tests that cross Tintype's crates.

pub mod examples;
pub mod fuzz;
