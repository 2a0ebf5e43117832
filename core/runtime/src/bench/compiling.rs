//! The plan that a benchmark times, and the compiling that a driver hides in a first run.

use std::time::Duration;

use tintype_compiler::capacity::Fit;
use tintype_compiler::compile::Compiled;
use tintype_device::{Executor, Launcher};
use tintype_ir::interval::Interval;
use tintype_plan::{Plan, RunShape};

use crate::{Binding, Diagnostic, Limits};

/// For exactly the capacity that the call gives, if it gives one.
pub fn plan(binding: &Binding, target: Limits) -> Result<(Compiled, Fit), Diagnostic> {
    let arguments = binding.arguments();
    if binding.capacity().iter().all(Option::is_none) {
        let compiled = binding.compile(target)?;
        let fit = whole(&compiled.plan, binding);
        return Ok((compiled, fit));
    }
    let mut ranges = Vec::new();
    for ((greatest, &value), size) in binding.capacity().iter().zip(&arguments.sizes).zip(binding.pipeline().sizes()) {
        ranges.push(match *greatest {
            None => Interval::point(value.into()),
            Some(greatest) if (1..=greatest).contains(&value) => Interval::new(1, greatest.into()),
            Some(greatest) => {
                let message = format!("`{}` is {value}, outside its capacity of 1 to {greatest}", size.name);
                return Err(Diagnostic::argument(size.span, message));
            }
        });
    }
    let plan = binding.compile_for_capacity(&ranges, target)?;
    let Some(fit) = plan.fit(arguments) else {
        binding.compile(target)?;
        let error = Diagnostic::unsupported(None, "these sizes need exact kernels");
        return Err(error.hint("a region or a range is larger at them than at the capacity"));
    };
    Ok((plan.compiled, fit))
}

/// A run of all of an exact plan.
pub fn whole(plan: &Plan, binding: &Binding) -> Fit {
    Fit { params: binding.arguments().params.clone(), shape: RunShape::whole(plan) }
}

/// Some drivers make machine code only when a kernel is first dispatched. That shows as the difference between two
/// runs with one workgroup for each kernel. It leaves the launcher bound, and with that shape.
pub async fn deferred_by_driver(
    executor: &Executor,
    launcher: &mut Launcher,
    clock: &impl Fn() -> Duration,
) -> Result<Duration, Diagnostic> {
    launcher.bind(executor, &[]).await?;
    let whole = RunShape::whole(launcher.program().plan());
    let grids = whole.grids.iter().map(|grid| grid.map(|length| length.min(1))).collect();
    launcher.set_shape(RunShape { grids, ..whole });
    let mut times = [Duration::ZERO; 2];
    for time in &mut times {
        let start = clock();
        launcher.program().submit(executor, &[launcher.current_set()]).await?;
        executor.finish().await?;
        *time = clock() - start;
    }
    Ok(times[0].saturating_sub(times[1]))
}
