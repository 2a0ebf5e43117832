//! Finds kernels that still exceed a limit of shader compilers or watchdogs after every pass has run.
//!
//! Only another schedule can help such a kernel, so the caller decides what to do about it.

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Limits, Plan, Target};

use super::metadata::Metadata;

/// The nesting that lowering may use. The rest is left for the loops and guards that the verifier's repairs add.
pub const MAX_NESTING: u32 = Limits::MAX_NESTING - 2;

/// An error for a kernel that nests too deeply, or else a warning for one that may outlast the watchdog.
pub fn portability_problem(plan: &Plan, metadata: &Metadata, target: &Target) -> Option<Diagnostic> {
    let kernels = || plan.kernels.iter().zip(metadata.kernel_spans.iter().copied());
    if let Some((kernel, span)) = kernels().find(|(kernel, _)| kernel.nesting() > MAX_NESTING) {
        let (name, nesting) = (&kernel.name, kernel.nesting());
        let message =
            format!("the kernel for `{name}` nests {nesting} loops and branches, and the limit is {MAX_NESTING}");
        return Some(Diagnostic::limit(span, message).hint("move some into a Func with `compute_root()`"));
    }
    let (kernel, span) = kernels().find(|(kernel, _)| kernel.is_too_long(&target.watchdog))?;
    let message =
        format!("the kernel for `{}` runs too long to be split, so a GPU's watchdog may stop it", kernel.name);
    Some(Diagnostic::limit(span, message).into_warning().hint("use smaller sizes or ranges"))
}
