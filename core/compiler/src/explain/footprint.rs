//! What a few points of a Func need of each producer, and what the workgroup that computes them needs.

use serde::{Deserialize, Serialize};
use tintype_ir::bounds;
use tintype_ir::diagnostic::Span;
use tintype_ir::interval::{Interval, Region, point_count};
use tintype_ir::{FuncId, LoopKind};

use super::{Storage, reached};
use crate::compile::Compiled;
use crate::schedule::Placement;
use crate::schedule::mapping::root_range;
use crate::schedule::nest::{Domain, Transform};

/// The Func that was asked about, then its producers from the nearest back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub needs: Vec<Need>,
    /// The threads of the workgroup, if the Func has a kernel of its own.
    pub threads: Option<[u32; 3]>,
}

/// Regions are boxes around what is read, as bounds inference finds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub func: FuncId,
    pub name: String,
    pub span: Span,
    pub storage: Storage,
    /// Whether the workgroup evaluates or loads it. Otherwise only earlier kernels do.
    pub is_direct: bool,
    pub by_points: Region,
    pub by_workgroup: Option<Region>,
    /// What the whole run needs.
    pub by_run: Region,
}

/// What the whole run needs of the Func with this name.
pub fn needed_region<'a>(compiled: &'a Compiled, func: &str) -> Option<&'a Region> {
    Some(&compiled.placed.regions(find(compiled, func)?).needed)
}

fn find(compiled: &Compiled, name: &str) -> Option<FuncId> {
    compiled.placed.order.iter().copied().find(|&func| compiled.placed.schedule.name(func) == name)
}

/// `points` is cut to what the run needs of the Func. `None` if that leaves nothing, or there is no such Func.
pub fn footprint(compiled: &Compiled, func: &str, points: &[Interval]) -> Option<Footprint> {
    let (placed, schedule) = (&compiled.placed, &compiled.placed.schedule);
    let func = find(compiled, func)?;
    let needed = &placed.regions(func).needed;
    let points: Region = points.iter().zip(needed).map(|(own, needed)| own.intersection(*needed)).collect();
    if points.len() != needed.len() || point_count(&points) == 0 {
        return None;
    }
    let infer = |region: &Region| bounds::infer_from(&schedule.pipeline, &schedule.arguments, func, region).ok();
    let stages = 0..schedule.func(func).stages.len();
    let stage = stages.rev().find(|&stage| compiled.metadata.loop_extents.contains_key(&(func, stage)));
    let stage = stage.filter(|_| placed.placement(func) == Placement::Root);
    let by_points = infer(&points)?;
    let by_workgroup = stage.and_then(|stage| infer(&workgroup_tile(compiled, func, stage, &points)));
    let is_local = |func| !Storage::of(compiled, func).is_global();
    let direct = stage.map(|stage| reached(compiled, (func, stage), is_local)).unwrap_or_default();

    let need = |&each: &FuncId| {
        Some(Need {
            func: each,
            name: schedule.name(each).into(),
            span: schedule.func(each).span,
            storage: Storage::of(compiled, each),
            is_direct: each == func || direct.contains(&each),
            by_points: by_points.get(each)?.needed.clone(),
            by_workgroup: by_workgroup.as_ref().and_then(|regions| Some(regions.get(each)?.needed.clone())),
            by_run: placed.regions(each).needed.clone(),
        })
    };
    let computes = |body| stage.is_some_and(|stage| super::root_stage(compiled, body) == Some((func, stage)));
    let kernel = compiled.plan.kernels.iter().find(|kernel| computes(&kernel.body));
    Some(Footprint {
        needs: placed.order.iter().rev().filter_map(need).collect(),
        threads: kernel.map(|kernel| kernel.workgroup_size),
    })
}

/// The box around all that a root stage computes in the workgroups that have `points`.
fn workgroup_tile(compiled: &Compiled, func: FuncId, stage: usize, points: &Region) -> Region {
    let (schedule, regions) = (&compiled.placed.schedule, compiled.placed.regions(func));
    let (nest, extents) = (&schedule.of(func).nests[stage], &compiled.metadata.loop_extents[&(func, stage)]);
    let whole = |axis: usize| Interval::from_extent(0, extents[axis]);
    let origin = |dimension| root_range(schedule, regions, func, stage, dimension).lo;
    let shift = |range: Interval, by: i64| Interval::new(range.lo + by, range.hi + by);
    let free = nest.domains.iter().filter_map(|&(domain, axis)| match domain {
        Domain::Dimension(dimension) => Some((dimension, axis.index())),
        Domain::For(_) => None,
    });

    let mut indices: Vec<Interval> = (0..extents.len()).map(whole).collect();
    free.clone().for_each(|(dimension, axis)| indices[axis] = shift(points[dimension], -origin(dimension)));
    for &transform in &nest.transforms {
        match transform {
            Transform::Split { whole, outer, inner, factor } => {
                (indices[outer.index()], indices[inner.index()]) = divide(indices[whole.index()], factor);
            }
            Transform::Fuse { inner, outer, fused } => {
                indices[fused.index()] = join(indices[outer.index()], indices[inner.index()], extents[inner.index()]);
            }
        }
    }
    // Each step of a dispatch loop has workgroups of its own.
    let in_kernel = &nest.loops[..nest.loops.len() - nest.dispatched];
    for axis in in_kernel.iter().filter(|&&axis| nest.axes[axis].kind != LoopKind::GpuBlocks) {
        indices[axis.index()] = whole(axis.index());
    }
    for &transform in nest.transforms.iter().rev() {
        match transform {
            Transform::Split { whole: parent, outer, inner, factor } => {
                let joined = join(indices[outer.index()], indices[inner.index()], factor);
                indices[parent.index()] = joined.intersection(whole(parent.index()));
            }
            Transform::Fuse { inner, outer, fused } => {
                (indices[outer.index()], indices[inner.index()]) =
                    divide(indices[fused.index()], extents[inner.index()]);
            }
        }
    }

    // Along a dimension that is scattered to, any workgroup may write anywhere.
    let mut tile = regions.needed.clone();
    for (dimension, axis) in free {
        tile[dimension] = shift(indices[axis], origin(dimension)).intersection(tile[dimension]);
    }
    tile
}

/// The quotients and the remainders of indices that are not negative.
fn divide(range: Interval, by: i64) -> (Interval, Interval) {
    let quotients = Interval::new(range.lo / by, range.hi / by);
    let wraps = quotients.extent() > 1;
    (quotients, if wraps { Interval::from_extent(0, by) } else { Interval::new(range.lo % by, range.hi % by) })
}

fn join(quotients: Interval, remainders: Interval, by: i64) -> Interval {
    Interval::new(quotients.lo * by + remainders.lo, quotients.hi * by + remainders.hi)
}
