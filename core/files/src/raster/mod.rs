//! Images in memory: their samples, their pages, and their layout in an array.

pub mod matte;
pub mod page;
pub mod samples;
pub mod shape;
