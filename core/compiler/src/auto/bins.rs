//! Many small histograms side by side, such as a bilateral grid's: each thread counts its own in workgroup memory.

use rustc_hash::FxHashSet;

use super::design::{Shape, Sizes};
use super::graph::is_untouched;
use super::kernel::{innermost, map_root, unroll_part};
use super::shapes::SHORT_EXTENT;
use crate::schedule::dependence::is_data_free;
use crate::schedule::mapping::{row_tile, thread_shape};
use crate::schedule::nest::{AxisId, Domain};
use crate::schedule::{LoopLevel, Schedule};
use tintype_ir::bounds::Regions;
use tintype_ir::{FuncId, LoopKind};
use tintype_plan::Target;

const MOST_WORDS: i64 = 192;
const UNROLLED_STEPS: i64 = 8;

pub fn keep_in_workgroups(schedule: &mut Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, target: &Target) {
    for func in schedule.pipeline.funcs.indices().filter(|func| !pinned.contains(func)) {
        let (definition, own) = (schedule.func(func), schedule.of(func));
        let scatters =
            definition.stages.iter().any(|stage| !is_data_free(&schedule.pipeline.exprs, stage.args.iter().copied()));
        let is_open = own.nests.iter().all(is_untouched) && own.bounds.iter().all(Option::is_none);
        let Some(found) = regions
            .get(func)
            .filter(|_| scatters && is_open && matches!(own.compute, None | Some((LoopLevel::Root, _))))
        else {
            continue;
        };
        let extents: Vec<i64> = found.stored.iter().map(|range| range.extent()).collect();
        let is_spread =
            |dimension: usize| schedule.is_always_free(func, dimension) && extents[dimension] > SHORT_EXTENT;
        let spread: Vec<usize> = (0..extents.len()).filter(|&dimension| is_spread(dimension)).collect();
        let tile: Sizes =
            (0..extents.len()).map(|dimension| if is_spread(dimension) { 1 } else { extents[dimension] }).collect();
        let words = tile.iter().fold(definition.words() as i64, |words, &size| words.saturating_mul(size));
        let threads = (i64::from(target.limits.workgroup_bytes) / 4 / words).min(128);
        let owns_words = row_tile(schedule, func, &extents, 4).iter().all(|&size| size == 1);
        if spread.is_empty() || words > MOST_WORDS || threads < 32 || !owns_words {
            continue;
        }
        let Some(copy) = schedule.stand_in(func) else { continue };
        let lengths: Vec<i64> = spread.iter().map(|&dimension| extents[dimension]).collect();
        let mut shape = Shape { threads: extents.iter().map(|_| 1).collect(), tile, ..Shape::default() };
        for (&dimension, count) in spread.iter().zip(thread_shape(&lengths, 32, 1 << threads.ilog2(), target)) {
            shape.threads[dimension] = count;
        }
        schedule.set_level(copy, LoopLevel::Root);
        map_root(schedule, copy, &extents, &shape);
        let block = innermost(&schedule.of(copy).nests[0], LoopKind::GpuBlocks).expect("a spread dimension has blocks");
        schedule.set_level(func, LoopLevel::At(copy, block));
        (0..schedule.func(func).stages.len()).for_each(|stage| map_stage(schedule, func, stage, &shape));
    }
}

fn map_stage(schedule: &mut Schedule, func: FuncId, stage: usize, shape: &Shape) {
    let first_loop = schedule.func(func).stages[stage].loops.first().map(|each| schedule.range(each).1);
    let nest = &mut schedule.of_mut(func).nests[stage];
    let (mut lanes, mut threads): (Vec<AxisId>, Vec<AxisId>) = Default::default();
    for dimension in 0..shape.tile.len() {
        let Some(axis) = nest.axis_of(Domain::Dimension(dimension)) else { continue };
        let (kind, list) = if shape.threads[dimension] > 1 {
            (LoopKind::GpuThreads, &mut threads)
        } else {
            (LoopKind::Unrolled, &mut lanes)
        };
        nest.axes[axis].kind = kind;
        list.push(axis);
    }
    let steps: Vec<AxisId> = nest.of_kind(LoopKind::Serial).collect();
    nest.reorder(&[lanes, steps.clone(), threads].concat());
    match first_loop {
        Some(count) if count <= UNROLLED_STEPS => nest.axes[steps[0]].kind = LoopKind::Unrolled,
        Some(_) => _ = unroll_part(nest, steps[0], UNROLLED_STEPS),
        None => {}
    }
}
