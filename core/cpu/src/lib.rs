//! What runs on the CPU: two of the three witnesses to what a pipeline computes. The device is the third.
//!
//! | Module | Runs | For |
//! | --- | --- | --- |
//! | [`reference`](mod@reference) | The Func IR, ignoring the schedule | Defining the language, and running without a GPU |
//! | [`interpret`] | A verified plan, with every access checked | Finding mistakes of lowering that a GPU would hide |
//!
//! The two share no evaluation code, so that when they agree, lowering is right.

pub mod interpret;
mod outcome;
pub mod reference;

pub use outcome::Outcome;
