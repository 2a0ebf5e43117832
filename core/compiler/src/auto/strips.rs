//! Stores an [all-pairs](super::all_pairs) Func a strip at a time, where computing it again would take longer.
//!
//! The search schedules it and its readers as root Funcs. They then all move into a loop over strips of the Func that
//! they end in, so their buffers hold one strip, and memory grows with the data and not with its square.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{DirectiveKind, FuncId, LoopKind, Number};
use tintype_plan::Target;

use super::alignment::{Alignment, Alignments};
use super::graph::{Funcs, Graph};
use crate::schedule::mapping::root_extents;
use crate::schedule::nest::{AxisId, Domain, LoopNest, Transform};
use crate::schedule::{LoopLevel, Origin, Schedule};

/// Bounds the walk to the Func that the strips are of.
const MAX_FUNCS: usize = 48;
/// The share of the peak rate that a product reaches with staged tiles, and inlined in a reduction's steps.
const STAGED_EFFICIENCY: f32 = 0.65;
const INLINED_EFFICIENCY: f32 = 0.3;

/// Puts at the root each all-pairs Func that is dearer to compute again than to store, and gives those.
pub fn store_dear_funcs(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<Vec<FuncId>, Diagnostic> {
    let points = |func: FuncId| regions.get(func).map_or(0, |found| point_count(&found.stored));
    let largest_input = schedule.pipeline.inputs().map(|input| points(input.0)).max().unwrap_or(0);
    if schedule.pipeline.funcs.indices().all(|func| points(func) / 2 < largest_input) {
        return Ok(Vec::new());
    }
    let graph = Graph::new(schedule, regions, pinned, target);
    let (all_pairs, mut stored, mut follows_stored) = (graph.all_pairs(), Vec::new(), FxHashSet::default());
    for &func in &all_pairs {
        if graph.profile(func).callees.iter().any(|callee| follows_stored.contains(callee)) {
            follows_stored.insert(func);
            continue;
        }
        let has_room = super::graph::fits_a_buffer(schedule, func, &graph.profile(func).region, target)
            || hosts(&graph, func).any(|(host, between)| !aligned_dimensions(&graph, host, &between).is_empty());
        if schedule.of(func).compute.is_none() && has_room && is_dear(&graph, func, &all_pairs) {
            // As Funcs, its reductions get a tile of registers and staged operands.
            for (index, reduction) in schedule.func(func).reductions.clone().into_iter().enumerate() {
                if schedule.is_reduction_used(func, reduction) {
                    schedule.emit(func, DirectiveKind::Reduction { number: Number::Literal(index as i64) })?;
                }
            }
            schedule.compute_at(func, LoopLevel::Root)?;
            follows_stored.insert(func);
            stored.push(func);
        }
    }
    Ok(stored)
}

/// Compares the cycles for one point: computed by each reduction, or computed once, stored and loaded by each.
fn is_dear(graph: &Graph, func: FuncId, all_pairs: &[FuncId]) -> bool {
    let (mut reached, mut reductions) = (vec![func], FxHashSet::default());
    for other in all_pairs {
        if *other == func || graph.profile(*other).callees.iter().any(|callee| reached.contains(callee)) {
            reached.push(*other);
            reductions.extend(graph.node(*other).readers.iter().filter(|reader| !all_pairs.contains(reader)).copied());
        }
    }
    let (profile, speed, passes) = (graph.profile(func), &graph.target.speed, reductions.len() as f32);
    let each_step = profile.stages.iter().flat_map(|stage| stage.operations.iter().map(|it| it.count * stage.steps()));
    let computing = each_step.sum::<f32>() * speed.issue_cycles / 32.0;
    let moving = (1.0 + passes) * profile.point_bytes * speed.memory_byte_cycles;
    passes * computing / INLINED_EFFICIENCY > computing / STAGED_EFFICIENCY + moving
}

/// Moves each of the `stored` Funcs, and the kernels that follow it, into a loop over strips.
pub fn divide(
    schedule: &mut Schedule,
    regions: &Regions,
    stored: &[FuncId],
    target: &Target,
) -> Result<(), Diagnostic> {
    if stored.is_empty() {
        return Ok(());
    }
    let graph = Graph::new(schedule, regions, &FxHashSet::default(), target);
    for &func in stored {
        let is_root = |func: FuncId| matches!(schedule.of(func).compute, Some((LoopLevel::Root, _)));
        // A Func that is updated in registers has left its buffer to a wrapper.
        let is_wrapper =
            |&other: &FuncId| schedule.of(other).origin == Some(Origin::Wrapper { of: func, reader: None });
        let Some(func) = [func]
            .into_iter()
            .chain(graph.node(func).readers.iter().copied().filter(is_wrapper))
            .find(|&it| is_root(it))
        else {
            continue;
        };
        let has_guests =
            |host: FuncId| graph.order.iter().any(|&it| schedule.of(it).kernel_host().is_some_and(|own| own.0 == host));
        let is_plain = |func: FuncId| schedule.of(func).attributes.is_empty() && !has_guests(func);
        let strips_of = |(host, between): (FuncId, Funcs)| {
            let roots = Funcs::from_iter(between.iter().copied().filter(|&it| is_root(it)));
            let suits = is_root(host)
                && !schedule.func(host).has_updates()
                && is_plain(host)
                && roots.iter().all(|&it| is_plain(it));
            let extents = root_extents(schedule, regions.get(host).filter(|_| suits)?, host, 0);
            let bytes: f32 = roots.iter().map(|&it| graph.profile(it).volume * graph.profile(it).point_bytes).sum();
            let (nest, wanted) = (&schedule.of(host).nests[0], (bytes / graph.strip_bytes()).ceil() as i64);
            let loops = aligned_dimensions(&graph, host, &between).into_iter().filter_map(|it| block_loop(nest, it));
            // Of those that are long enough, the outermost dimension's.
            let axis = loops.max_by_key(|axis| extents[axis.index()].min(wanted))?;
            Some((host, roots, axis, (extents[axis.index()] / wanted).max(1))).filter(|it| it.3 < extents[axis.index()])
        };
        let Some((host, roots, axis, blocks)) = hosts(&graph, func).find_map(strips_of) else { continue };
        let stage = &mut schedule.stage(host, 0);
        let strip = stage.split_off_outermost(axis, blocks)?;
        let level = LoopLevel::At(host, stage.var(strip));
        roots.into_iter().try_for_each(|root| schedule.compute_at(root, level.clone()))?;
    }
    Ok(())
}

/// The small Funcs through which all uses of `func` pass, nearest first. Each comes with the Funcs from `func` up to it.
fn hosts(graph: &Graph, func: FuncId) -> impl Iterator<Item = (FuncId, Funcs)> {
    let readers = |func: FuncId| graph.node(func).readers.iter().map(|&reader| (graph.node(reader).rank, reader));
    let (mut frontier, mut between) = (BTreeSet::from([(0, func)]), Funcs::new());
    let next = move || {
        let (_, func) =
            frontier.pop_first().filter(|_| !between.last().is_some_and(|&last| graph.node(last).is_output))?;
        let host = (frontier.is_empty() && !graph.is_large(func)).then(|| (func, between.clone()));
        frontier.extend(readers(func));
        between.push(func);
        Some(host)
    };
    std::iter::from_fn(next).take(MAX_FUNCS).flatten()
}

/// The dimensions of `host` along which a strip needs only a strip of the first Func `between`.
fn aligned_dimensions(graph: &Graph, host: FuncId, between: &[FuncId]) -> Vec<usize> {
    let mut known: FxHashMap<FuncId, Alignments> =
        FxHashMap::from_iter([(host, Alignment::of_root(graph.extents(host).len()))]);
    for &func in [host].iter().chain(between.iter().rev()) {
        let own = known[&func].clone();
        for stage in &graph.profile(func).stages {
            for access in stage.accesses.iter().filter(|access| between.contains(&access.callee)) {
                let new = Alignment::follow(access, &own, stage);
                Alignment::meet(known.entry(access.callee).or_insert(new.clone()), &new);
            }
        }
    }
    let dimensions = between.first().into_iter().flat_map(|first| known[first].iter().flatten());
    BTreeSet::from_iter(dimensions.map(|alignment| alignment.root_dimension)).into_iter().collect()
}

/// The block loop that is the outermost part of a dimension.
fn block_loop(nest: &LoopNest, dimension: usize) -> Option<AxisId> {
    let outer = |axis: AxisId, transform: &Transform| match *transform {
        Transform::Split { whole, outer, .. } if whole == axis => outer,
        _ => axis,
    };
    let axis = nest.transforms.iter().fold(nest.axis_of(Domain::Dimension(dimension))?, outer);
    nest.of_kind(LoopKind::GpuBlocks).find(|&block| block == axis)
}
