//! What runs on the CPU: two of the three witnesses to what a pipeline computes. The device is the third.
//!
//! | Module | Runs | For |
//! | --- | --- | --- |
//! | [`reference`](mod@reference) | The Func IR, ignoring the schedule | Judging tests, and running without a GPU |
//! | [`interpret`] | A verified plan, with every access checked | Finding mistakes of lowering that a GPU would hide |
//!
//! They share no evaluation code but the table of math functions, so that each is a check on the other.

pub mod interpret;
mod outcome;
pub mod reference;

pub use outcome::Outcome;
