//! Joins the slices of split kernels again. A plan for the web is split for a laptop, and would leave a large GPU idle.

use tintype_plan::{Kernel, Limits, Plan, Splitting, Step, Watchdog};

/// The same plan, with as many slices in each dispatch as `watchdog` allows.
pub(super) fn join(plan: &Plan, watchdog: &Watchdog) -> Plan {
    let mut joined = Plan { steps: Vec::new(), ..plan.clone() };
    let mut steps = plan.steps.iter().copied();
    while let Some(step) = steps.next() {
        joined.steps.push(step);
        let Step::Dispatch(index) = step else { continue };
        let kernel @ &Kernel { splitting: Splitting::Slices(slices), grid: [length, ..], .. } = &plan.kernels[index]
        else {
            continue;
        };
        let max_slices = (watchdog.kernel_operations / kernel.operations())
            .clamp(1, (Limits::WEBGPU.workgroups_per_axis / length).max(1).into());
        let per_dispatch = slices.div_ceil(slices.div_ceil(max_slices as u32));
        joined.kernels[index].grid[0] = per_dispatch * length;
        // Each further slice is two steps: one that advances the slice counter, and the dispatch.
        for slice in 1..slices {
            let [advance, dispatch] = [steps.next(), steps.next()];
            joined.steps.extend(advance.filter(|_| slice.next_multiple_of(per_dispatch) < slices));
            joined.steps.extend(dispatch.filter(|_| slice.is_multiple_of(per_dispatch)));
        }
    }
    joined
}
