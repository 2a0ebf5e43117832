//! Tests that cross Tintype's crates.

pub mod any_input;
pub mod examples;
pub mod fuzz;
#[cfg(test)]
mod manual;
