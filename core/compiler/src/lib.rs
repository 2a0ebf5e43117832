//! Tintype's compiler: text to Func IR, to a plan of kernels, to shader code.
//!
//! It touches no file, clock, thread or device, so that it builds for the web unchanged.

pub mod arena;

pub mod array;

pub mod diagnostic;

pub mod ir;

pub mod plan;
