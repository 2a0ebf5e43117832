//! The verifier, the shader writers and the plan interpreter: on kernels built by hand, and on the conformance cases.

mod cases;
mod conformance;
mod emit;
mod interpret;
mod schedules;
mod sketch;
mod verify;
