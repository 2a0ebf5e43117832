//! Tintype's compiler: text to Func IR, to a plan of kernels, to shader code.
//!
//! It touches no file, clock, thread or device, so that it builds for the web unchanged.

pub mod arena;

pub mod arguments;

pub mod array;

pub mod bounds;

pub mod diagnostic;

pub mod emit;

pub mod evaluate;

pub mod explain;

pub mod front;

pub mod ide;

pub mod interpret;

pub mod ir;

pub mod pieces;

pub mod plan;

pub mod reference;

mod auto;

pub mod compile;

pub mod fallback;

mod lower;
pub mod normalize;

mod schedule;
