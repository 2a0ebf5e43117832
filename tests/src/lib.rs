//! Tests that cross Tintype's crates.

pub mod fuzz;
