//! The vector back end against the plan interpreter, with each instruction set that this machine has.

mod contraction;
mod harness;
mod interface;
mod math;
mod random;
