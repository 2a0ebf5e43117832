//! The verifier: checks all that code generators and back ends assume of a plan.
//!
//! Native devices run kernels without the driver's bounds checks, so this is what keeps them safe. It trusts neither
//! lowering nor a plan's own record of its repairs.
//!
//! | Module | Rules |
//! | --- | --- |
//! | `structure` | Buffers, ports, the log, steps and memories are consistent. |
//! | `body`, `types` | Values are defined before use and well typed, and barriers are in uniform control flow. |
//! | `matrix` | Fragments and their addresses suit the tensor cores. |
//! | `limits` | The plan fits the target. |
//! | `ranges`, `linear` | Indices, divisors and shift counts are valid for any data and params. |
//! | `coverage` | Workgroup memory is written before it is read. |
//! | `metadata` | The signature, spans and annotations are well formed. |
//!
//! `repair` adds run-time code where `ranges` or `coverage` finds no proof.

mod body;
mod check;
mod coverage;
mod limits;
mod linear;
mod matrix;
mod metadata;
mod ranges;
mod repair;
mod structure;
mod types;

use tintype_ir::diagnostic::Diagnostic;

use crate::{Kernel, Plan, Splitting, Target};
use ViolationKind::{ExceedsTarget, Malformed, Unproved};
use check::Check;
pub use check::{Violation, ViolationKind};
use ranges::{Obligation, Purpose};

/// A plan that has passed [`verify`], [`harden`] or [`outline`]. There is no other way to make one, and none to change it.
#[derive(Clone, Debug)]
pub struct Verified {
    plan: Plan,
    target: Target,
}

impl Verified {
    /// What it was verified for.
    pub fn target(&self) -> &Target {
        &self.target
    }
}

impl std::ops::Deref for Verified {
    type Target = Plan;
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// Checks a plan from any source: that it is well formed, fits `target`, and needs no run-time checks there.
pub fn verify(plan: Plan, target: &Target) -> Result<Verified, Violation> {
    check_plan(&plan, target)?;
    Malformed.of(metadata::check(&plan))?;
    ExceedsTarget.of(limits::check_memory(&plan, &target.limits))?;
    for kernel in &plan.kernels {
        ExceedsTarget.of(in_kernel(kernel, limits::check_loop_iterations(kernel, &target.quirks)))?;
        Unproved.of(in_kernel(kernel, prove(&plan, kernel, target)))?;
    }
    Ok(Verified { plan, target: *target })
}

/// Verifies a plan that the compiler has just made, and [repairs](crate::Repairs) what it can't prove.
///
/// A violation is a bug in the compiler. The metadata, which comes from a checked pipeline, is taken on trust, and the
/// memory budget is left to the caller, which may partition the run.
pub fn harden(mut plan: Plan, target: &Target) -> Result<Verified, Diagnostic> {
    check_plan(&plan, target).map_err(Diagnostic::bug)?;
    for index in 0..plan.kernels.len() {
        let unproved = ranges::unproved(&plan, &plan.kernels[index]);
        let kernel = &mut plan.kernels[index];
        if !unproved.is_empty() {
            repair::clamp(kernel, &unproved);
        }
        let coverage = coverage::analyse_for(kernel, target);
        if !coverage.unproved.is_empty() {
            repair::zero(kernel, coverage);
        } else if unproved.is_empty() {
            continue;
        }
        limits::check_loop_iterations(kernel, &target.quirks).map_err(|message| Diagnostic::limit(None, message))?;
        // It was split before the repairs added a few operations, for which the watchdog's margin has room.
        if kernel.is_too_long(&target.watchdog) {
            kernel.splitting = Splitting::Indivisible;
        }
        let kernel = &plan.kernels[index];
        check_kernel(&plan, kernel, target).map_err(Diagnostic::bug)?;
        in_kernel(kernel, prove(&plan, kernel, target)).map_err(Diagnostic::bug)?;
    }
    Ok(Verified { plan, target: *target })
}

/// Removes the code of every kernel, and checks the rest: all that a host needs to allocate, bind and dispatch.
pub fn outline(mut plan: Plan, target: &Target) -> Result<Verified, Violation> {
    for kernel in &mut plan.kernels {
        (kernel.values, kernel.body, kernel.repairs) = Default::default();
    }
    ExceedsTarget.of(limits::check_addressing(&plan, target))?;
    Malformed.of(structure::check(&plan, target))?;
    Malformed.of(plan.kernels.iter().try_for_each(|kernel| structure::check_declarations(&plan, kernel)))?;
    Malformed.of(structure::check_allocation(&plan))?;
    Ok(Verified { plan, target: *target })
}

/// Everything that later checks rely on. Once it passes, every id that is reachable from a step is in range.
fn check_plan(plan: &Plan, target: &Target) -> Result<(), Violation> {
    ExceedsTarget.of(limits::check_addressing(plan, target))?;
    Malformed.of(structure::check(plan, target))?;
    plan.kernels.iter().try_for_each(|kernel| check_kernel(plan, kernel, target))?;
    Malformed.of(structure::check_allocation(plan))?;
    ExceedsTarget.of(plan.kernels.iter().try_for_each(|kernel| limits::check_duration(kernel, &target.watchdog)))
}

/// The sizes come first, since they bound the work and the recursion of the rest.
fn check_kernel(plan: &Plan, kernel: &Kernel, target: &Target) -> Result<(), Violation> {
    ExceedsTarget.of(in_kernel(kernel, limits::check_sizes(kernel, target)))?;
    Malformed.of(in_kernel(kernel, structure::check_declarations(plan, kernel)))?;
    ExceedsTarget.of(in_kernel(kernel, limits::check_bindings(plan, kernel, &target.limits)))?;
    Malformed.of(in_kernel(kernel, body::check(plan, kernel)))?;
    ExceedsTarget.of(in_kernel(kernel, limits::check_capabilities(kernel, &target.capabilities)))
}

fn prove(plan: &Plan, kernel: &Kernel, target: &Target) -> Check {
    if let Some(&(_, Obligation { allowed, purpose, .. })) = ranges::unproved(plan, kernel).first() {
        return Err(match purpose {
            Purpose::Index(memory) => {
                format!("an index into `{}` may be outside {allowed}", kernel.memories[memory].name)
            }
            Purpose::Divisor => "a divisor may be 0".into(),
            Purpose::ShiftCount => "a shift count may be over 31".into(),
        });
    }
    match coverage::analyse_for(kernel, target).unproved.first() {
        Some(&memory) => Err(format!("`{}` may be read before it is all written", kernel.memories[memory].name)),
        None => Ok(()),
    }
}

fn in_kernel(kernel: &Kernel, check: Check) -> Check {
    check.map_err(|message| format!("in kernel `{}`, {message}", kernel.name))
}
