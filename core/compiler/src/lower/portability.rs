//! Finds the kernels that no pass could bring within the limits of other GPUs and their shader compilers.

use super::SPARE_NESTING;
use crate::schedule::PlacedSchedule;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Limits, Plan, Target};

/// An error for a kernel that nests too deeply, or else a warning for one that may outlast the watchdog.
pub fn portability_problem(plan: &Plan, placed: &PlacedSchedule, target: &Target) -> Option<Diagnostic> {
    let span = |kernel: &Kernel| {
        let mut funcs = placed.order.iter().map(|&func| placed.schedule.func(func));
        funcs.rfind(|func| kernel.funcs.last().is_some_and(|root| root == func.debug_name())).map(|func| func.span)
    };
    let limit = Limits::MAX_NESTING - SPARE_NESTING;
    if let Some(kernel) = plan.kernels.iter().find(|kernel| kernel.nesting() > limit) {
        let (name, nesting) = (&kernel.name, kernel.nesting());
        let message = format!("the kernel for `{name}` nests {nesting} loops and branches, and the limit is {limit}");
        return Some(Diagnostic::limit(span(kernel), message).hint("move some into a Func with `compute_root()`"));
    }
    let kernel = plan.kernels.iter().find(|kernel| kernel.is_too_long(&target.watchdog))?;
    let message =
        format!("the kernel for `{}` runs too long to be split, so a GPU's watchdog may stop it", kernel.name);
    Some(Diagnostic::limit(span(kernel), message).into_warning().hint("use smaller sizes or ranges"))
}
