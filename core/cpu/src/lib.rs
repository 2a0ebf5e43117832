//! What runs on the CPU: the reference, which evaluates the Func IR, and the interpreter of plans.

pub mod interpret;
pub mod reference;
