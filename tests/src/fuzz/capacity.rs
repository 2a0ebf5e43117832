//! Plans a case for a capacity that is larger than its sizes.

use tintype_compiler::capacity::{self, CapacityPlan, Fit};
use tintype_compiler::compile::Options;
use tintype_ir::interval::Interval;
use tintype_runtime::{Call, Diagnostic};

use super::compare::reject_bugs;
use super::instance::Instance;
use super::random::Random;

/// A range for each size, which depends on the sizes alone. A few stay exact.
fn ranges(instance: &Instance) -> Vec<Interval> {
    let sizes = instance.arguments.sizes.iter().map(|&size| i64::from(size));
    let mut random =
        Random::new(sizes.clone().fold(instance.pipeline.ir().exprs.len() as i64, |a, b| a * 31 + b) as u64);
    let range = |size: i64| match random.below(8) {
        0 => Interval::point(size),
        1 => Interval::new(size.min(1), size),
        _ => Interval::new(size.min(1), size + random.between(1, size / 2 + 4)),
    };
    sizes.map(range).collect()
}

/// `None` if the case needs exact kernels.
pub fn plan(instance: &Instance) -> Result<Option<(CapacityPlan, Fit)>, Diagnostic> {
    let (arguments, sizes, mut target) = (&instance.arguments, ranges(instance), instance.limits.without_device());
    if sizes.iter().map(|range| range.hi).sum::<i64>() % 2 == 0 {
        target = target.with_saturating_threads(1);
    }
    let options = Options { target, schedule: instance.schedule };
    match capacity::compile(instance.pipeline.ir(), &sizes, &arguments.params, &options) {
        Ok(plan) => reject_bugs(&plan.compiled.warnings).map(|()| plan.fit(arguments).map(|fit| (plan, fit))),
        Err(bug) if bug.is_bug() => Err(bug),
        Err(_) => Ok(None),
    }
}

/// The case's call, with a capacity for each size that varies.
pub fn call(instance: &Instance) -> Call<'_> {
    let varying = instance.pipeline.sizes().iter().zip(ranges(instance)).filter(|(_, range)| range.lo < range.hi);
    varying.fold(instance.call(), |call, (size, range)| call.capacity(&size.name, range.hi as i32))
}
