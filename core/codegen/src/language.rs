//! The languages that a pipeline can be emitted in.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Plan, Verified};

/// What to generate from a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    Wgsl,
    Spirv,
    Msl,
    Hlsl,
    Cuda,
    /// An ES module with the WGSL and the WebGPU code that runs it.
    Js,
    /// The pipeline and its schedule as a Halide Python program. A plan alone is not enough for it.
    Halide,
    /// The plan itself, as text.
    Ir,
}

impl Language {
    pub(crate) fn needs_whole_pipeline(self) -> Diagnostic {
        let message = format!("the target {self:?} is for a whole pipeline, and not for its kernels alone");
        Diagnostic::unsupported(None, message)
    }
}

/// A CPU's plan has dense rows and narrow elements, which GPUs can't address.
pub fn check_is_for_gpu(plan: &Verified) -> Result<(), Diagnostic> {
    if plan.target().is_cpu() {
        let error = Diagnostic::unsupported(None, "this plan is for the CPU, which runs it with no generated code");
        return Err(error.hint("plan for a GPU, as with `--limits desktop`, or ask for the target `ir`"));
    }
    Ok(())
}

/// For the languages whose output is a program that runs the plan.
pub fn check_not_streamed(plan: &Plan) -> Result<(), Diagnostic> {
    if plan.is_streamed() {
        let error = Diagnostic::unsupported(None, "a generated program can't stream its inputs and outputs");
        return Err(error.hint("raise the memory budget, or use smaller sizes"));
    }
    Ok(())
}
