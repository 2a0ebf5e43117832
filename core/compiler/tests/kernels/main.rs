//! The verifier, the shader writers and the plan interpreter, on kernels built by hand.

mod emit;
mod interpret;
mod sketch;
mod verify;
