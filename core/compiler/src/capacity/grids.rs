//! Shrinks each kernel's grid to the workgroups that a run needs, so that the work follows its sizes.

use tintype_ir::bounds::{self, Regions};
use tintype_ir::{Arguments, FuncId, evaluate};

use super::envelope::StoredRegions;
use crate::compile::Compiled;
use crate::lower::GridLoops;
use crate::schedule::mapping::root_range;
use crate::schedule::nest::{AxisId, Domain, Transform};

/// By kernel. `run` has the true sizes, and `limits` its regions before scheduling added Funcs and baked in loops.
pub fn needed(compiled: &Compiled, run: &Arguments, limits: &StoredRegions) -> Vec<[u32; 3]> {
    let mut grids: Vec<[u32; 3]> = compiled.plan.kernels.iter().map(|kernel| kernel.grid).collect();
    // Whole grids are always right.
    let Ok(regions) = bounds::infer_within(&compiled.placed.schedule.pipeline, run, limits.by_func()) else {
        return grids;
    };
    for (&kernel, stage) in &compiled.metadata.whole_stages {
        if !compiled.placed.guests(stage.0).is_empty() {
            continue;
        }
        let (Some(counts), grid) = (needed_counts(compiled, *stage, run, &regions), &mut grids[kernel]) else {
            continue;
        };
        match &compiled.metadata.grid_loops[stage] {
            GridLoops::ByAxis(axes) => {
                grid.iter_mut().zip(axes).for_each(|(length, loops)| *length = linearized(loops, &counts) as u32);
            }
            GridLoops::Flattened(loops) => grid[1] = (linearized(loops, &counts) as u32).div_ceil(grid[0]),
        }
    }
    grids
}

/// By axis of a root stage's loops: how many of its first iterations are needed, and at least 1.
fn needed_counts(
    compiled: &Compiled,
    (func, stage): (FuncId, usize),
    run: &Arguments,
    regions: &Regions,
) -> Option<Vec<i64>> {
    let (schedule, extents) = (&compiled.placed.schedule, &compiled.metadata.loop_extents[&(func, stage)]);
    let (nest, needed) = (&schedule.of(func).nests[stage], &regions.get(func)?.stages[stage]);
    // Along a scan that runs backwards, later workgroups pass their state on to the first.
    let (mut counts, scans) = (extents.clone(), compiled.placed.scans(func, stage));
    for &(domain, axis) in &nest.domains {
        let count = match domain {
            Domain::Dimension(dimension) if scans.is_some_and(|scans| scans.runs_backwards(dimension)) => continue,
            Domain::Dimension(dimension) => {
                let looped = root_range(schedule, compiled.placed.regions(func), func, stage, dimension);
                needed[dimension].hi - looped.lo + 1
            }
            Domain::For(index) => match &schedule.func(func).stages[stage].loops[index] {
                each if each.reversed => continue,
                each => evaluate::loop_range(&schedule.pipeline, run, each).1,
            },
        };
        counts[axis.index()] = count.min(extents[axis.index()]).max(1);
    }
    for &transform in &nest.transforms {
        match transform {
            Transform::Split { whole, outer, inner, factor } => {
                counts[outer.index()] = (counts[whole.index()] - 1) / factor + 1;
                counts[inner.index()] = counts[whole.index()].min(factor);
            }
            Transform::Fuse { inner, outer, fused } => {
                counts[fused.index()] = linearized(&[inner, outer].map(|it| (it, extents[it.index()])), &counts);
            }
        }
    }
    Some(counts)
}

/// How far an index that counts through `loops` must go to reach the first `counts` iterations of each.
fn linearized(loops: &[(AxisId, i64)], counts: &[i64]) -> i64 {
    1 + loops.iter().rfold(0, |outer, &(axis, extent)| outer * extent + counts[axis.index()].min(extent) - 1)
}
