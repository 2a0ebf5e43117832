//! Tests of building pipelines in Rust, and of the kernel generator. None needs a device.

mod equivalence;
mod errors;
mod kernels;

use tintype_runtime::builder::Var;

const X: Var = Var::new("x");
const Y: Var = Var::new("y");
const C: Var = Var::new("c");
const I: Var = Var::new("i");
const J: Var = Var::new("j");
