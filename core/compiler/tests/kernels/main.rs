//! The verifier, the code generators and the plan interpreter: on kernels built by hand, and on the conformance cases.

mod animation;
mod automatic;
mod cases;
mod conformance;
mod cuda;
mod directives;
mod emit;
mod explain;
mod golden;
mod interpret;
mod kernel_splitting;
mod manual;
mod numbers;
mod nvidia;
mod partition;
mod pasting;
mod platforms;
mod proofs;
mod refusals;
mod restarts;
mod schedules;
mod serial;
mod signed_min_max;
mod sketch;
mod text;
mod verify;
