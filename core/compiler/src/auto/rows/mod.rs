//! Row kernels: a workgroup takes whole rows through their reductions, and through the map that follows.
//!
//! A *row* is all that one result of a reduction depends on, along whichever axes: a line, a column, a plane or a whole
//! array. Each reduction is priced with a thread for each result, with threads that share its steps, and split over
//! several workgroups. Then each [`Group`] of reductions with a common reader is priced as one kernel.

mod emit;
mod group;
mod grouper;
mod joins;
mod shape;
mod survey;

pub use group::{Along, Export, Group, Pass};
pub use joins::join_siblings;
pub use shape::RowShape;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, Number};
use tintype_plan::Target;

use super::choices::Location;
use super::cost_model::{CostModel, Features};
use super::features::FeatureExtractor;
use super::graph::{Constraint, Graph};
use super::reductions::short_streams;
use super::search::{MIN_GAIN, Search};
use super::shapes::MAX_CHANNELS;
use crate::schedule::{LoopLevel, Schedule};
use group::is_reduction;
use grouper::Grouper;

/// Staging operands in workgroup memory makes a kernel no more than about this much faster.
const MAX_STAGING_GAIN: f32 = 8.0;

/// A kernel that the cost model prefers to what the search would make of its Funcs.
#[derive(Clone)]
struct RowKernel {
    group: Group,
    shape: RowShape,
    seconds: f32,
    /// It only splits its reduction into chunks, whose kernel is left to the search.
    is_plain: bool,
}

/// Schedules the reductions that gain from row kernels. A reduction that is split leaves a shorter one, which the next
/// round takes.
pub fn schedule(
    schedule: &mut Schedule,
    mut regions: Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<Regions, Diagnostic> {
    // Short reductions are lifted in a copy, since they stay where they are unless a row kernel takes them.
    let short = short_streams(schedule, pinned);
    let (mut trial, mut origins) = (None, FxHashMap::default());
    for (func, index) in short {
        let lift = DirectiveKind::Reduction { number: Number::Literal(index as i64) };
        origins.insert(trial.get_or_insert_with(|| schedule.clone()).emit(func, lift.clone())?, (func, lift));
    }
    let mut kernels = match &trial {
        Some(trial) => choose(trial, &trial.infer_regions()?, pinned, target, |_| true),
        None => choose(schedule, &regions, pinned, target, |_| true),
    };
    for func in kernels.iter_mut().flat_map(|kernel| kernel.group.reductions_mut()) {
        if let Some((holder, lift)) = origins.get(func) {
            *func = schedule.emit(*holder, lift.clone())?;
        }
    }
    while !kernels.is_empty() {
        let mut merges = Vec::new();
        for RowKernel { mut group, mut shape, is_plain, .. } in kernels {
            if shape.chunks > 1 {
                merges.push(group.root);
                emit::split_into_chunks(schedule, &mut group, &mut shape)?;
            }
            match is_plain {
                true => schedule.compute_at(group.root, LoopLevel::Root)?,
                false => emit::kernel(schedule, &group, &shape)?,
            }
        }
        schedule.promote_wrappers();
        regions = schedule.infer_regions()?;
        kernels = choose(schedule, &regions, pinned, target, |func| merges.contains(&func));
    }
    Ok(regions)
}

/// The row kernels for the reductions that `is_wanted` accepts. No two have a Func in common.
fn choose(
    schedule: &Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
    is_wanted: impl Fn(FuncId) -> bool,
) -> Vec<RowKernel> {
    let mut reductions = schedule.pipeline.realization_order();
    reductions.retain(|&func| is_wanted(func) && regions.get(func).is_some() && is_reduction(schedule, func));
    if reductions.is_empty() {
        return Vec::new();
    }
    let graph = Graph::new(schedule, regions, pinned, target);
    let mut locations = graph.initial_locations();
    for &func in &graph.order {
        let node = graph.node(func);
        if matches!(node.constraint, Constraint::Unconstrained | Constraint::PreferInline) {
            // Each reduction is priced once, as if it were stored.
            let is_stored = node.constraint == Constraint::Unconstrained || schedule.func(func).has_updates();
            locations[func.index()] = if is_stored && node.may_be_stored { Location::Root } else { Location::Inline };
        }
    }
    let mut chooser = Chooser {
        graph: &graph,
        model: CostModel::new(target),
        grouper: Grouper::new(schedule, &graph),
        extractor: FeatureExtractor::new(&graph),
        search: Search::new(&graph, CostModel::new(target), locations.clone()),
        locations,
        alone: FxHashMap::default(),
    };
    let mut kernels = Vec::new();
    for func in reductions {
        if let Some(kernel) = chooser.grouper.may_take(func).then(|| chooser.best_kernel(func)).flatten() {
            chooser.grouper.claim(&kernel.group);
            kernels.push(kernel);
        }
    }
    kernels
}

struct Chooser<'a> {
    graph: &'a Graph,
    model: CostModel,
    grouper: Grouper<'a>,
    extractor: FeatureExtractor<'a>,
    search: Search<'a>,
    locations: Vec<Location>,
    /// By reduction: its least time in kernels of its own, and the row kernel if that is one.
    alone: FxHashMap<FuncId, (f32, Option<RowKernel>)>,
}

impl Chooser<'_> {
    /// The row kernel with `reduction` in it, if one is on the fastest way to the end of its largest group.
    fn best_kernel(&mut self, reduction: FuncId) -> Option<RowKernel> {
        let groups = self.grouper.groups_with(reduction);
        let mut best = None;
        if let Some(whole) = groups.last().cloned() {
            let mut least = self.remaining_seconds(&whole, None);
            for group in groups {
                let rest = self.remaining_seconds(&whole, Some(&group));
                if let Some(kernel) = self.shaped(group, false).filter(|kernel| kernel.seconds + rest < least) {
                    (least, best) = (kernel.seconds + rest, Some(kernel));
                }
            }
            // The search may also compute the reductions in each thread of their reader.
            let all: Vec<FuncId> = whole.inlined.iter().copied().chain(whole.reductions()).collect();
            if (best.is_some() || self.alone(reduction).1.is_some())
                && whole.exports.is_empty()
                && whole.reductions().all(|func| func != whole.root)
                && self.plain_seconds(whole.root, &all, least) <= least
            {
                return None;
            }
        }
        best.or_else(|| self.with_outputs(reduction)).or_else(|| self.alone(reduction).1)
    }

    /// A kernel that computes the outputs that `reduction` reads, and reduces them as it stores them, if that pays.
    fn with_outputs(&mut self, reduction: FuncId) -> Option<RowKernel> {
        let group = self.grouper.with_outputs(reduction)?;
        let apart = self.remaining_seconds(&group, None);
        self.shaped(group, true).filter(|kernel| kernel.seconds < apart)
    }

    /// The time for what is in `whole` but not in `done`, with kernels of their own for each reduction and the root.
    fn remaining_seconds(&mut self, whole: &Group, done: Option<&Group>) -> f32 {
        let is_left = |&func: &FuncId| done.is_none_or(|done| !done.contains(func));
        let reductions: f32 = whole.reductions().filter(is_left).map(|func| self.alone(func).0).sum();
        let is_stored =
            |&func: &FuncId| whole.stores().any(|pass| pass.func == func) || done.is_some_and(|it| it.root == func);
        let inlined: Vec<FuncId> = whole.inlined.iter().copied().filter(|func| !is_stored(func)).collect();
        // A Func with one point for each row is part of its reduction's kernel, unless it is the root.
        let maps =
            whole.stores().filter(|pass| !pass.along.is_empty() || pass.func == whole.root).map(|pass| pass.func);
        let is_pure = |&func: &FuncId| self.graph.profile(func).stages.len() == 1 && !self.graph.is_inlined(func);
        let maps: Vec<FuncId> = maps.filter(is_left).filter(is_pure).collect();
        reductions + maps.into_iter().map(|func| self.search.kernel_seconds(func, &inlined, false)).sum::<f32>()
    }

    fn alone(&mut self, reduction: FuncId) -> (f32, Option<RowKernel>) {
        if let Some(known) = self.alone.get(&reduction) {
            return known.clone();
        }
        let group = self.grouper.alone(reduction);
        let inlined = group.inlined.clone();
        let kernel = self.shaped(group, true);
        let seconds = kernel.as_ref().map_or(f32::INFINITY, |kernel| kernel.seconds);
        let plain = self.plain_seconds(reduction, &inlined, seconds);
        let best = if seconds < plain { (seconds, kernel) } else { (plain, None) };
        self.alone.insert(reduction, best.clone());
        best
    }

    /// The time of the search's kernel for `root`. Staging its operands is slow to price, so that is tried only if it
    /// might beat a `rival`.
    fn plain_seconds(&mut self, root: FuncId, inlined: &[FuncId], rival: f32) -> f32 {
        let seconds = self.search.kernel_seconds(root, inlined, false);
        let might_win = (rival..MAX_STAGING_GAIN * rival).contains(&seconds);
        if might_win { self.search.kernel_seconds(root, inlined, true) } else { seconds }
    }

    /// The group with its best shape, found by hill climbing.
    fn shaped(&mut self, group: Group, may_split: bool) -> Option<RowKernel> {
        let Self { graph, model, extractor, locations, .. } = self;
        let stored = group.stored_source.iter().map(|&func| (func, Location::Root));
        let changes = group.inlined.iter().map(|&func| (func, Location::Inline)).chain(stored);
        let undo: Vec<_> =
            changes.map(|(func, new)| (func, std::mem::replace(&mut locations[func.index()], new))).collect();
        let bytes_per_second = model.speed.peak_rates().bytes_per_second as f32;
        let strips = group.funcs().map(|func| graph.strips(func)).fold(1.0, f32::max);
        let mut cheapest = |shapes: Vec<RowShape>| {
            let price = |shape: RowShape| {
                let whole = extractor.extract_rows(&group, &shape, locations)?;
                // Each strip must fill the device by itself.
                let workgroups = whole.workgroups / strips;
                let features = Features { workgroups, memory_bytes: whole.memory_bytes / strips, ..whole };
                let seconds = strips * model.seconds(&features) - (strips - 1.0) * model.speed.dispatch_seconds;
                let merge = (shape.chunks > 1).then(|| model.seconds(&merge_features(graph, group.root, shape.chunks)));
                // The search might have fused the producers, which it still may if the threads share no row.
                let is_single =
                    group.passes.len() == 1 && group.stores().all(|pass| pass.along.is_empty()) && shape.lanes > 1;
                let unfused = if is_single { 2.0 * group.unfused_bytes / bytes_per_second } else { 0.0 };
                let total = seconds + merge.unwrap_or(0.0) + unfused;
                Some((total, shape))
            };
            shapes.into_iter().filter_map(price).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let mut best = cheapest(RowShape::starts(&group, &graph.target, may_split));
        while let Some((seconds, shape)) = &best
            && let Some(next) = cheapest(shape.neighbours(&group, &graph.target, may_split))
            && next.0 < seconds * MIN_GAIN
        {
            best = Some(next);
        }
        // With one thread for each result and nothing after it, the search has the same kernel and more, unless a thread
        // keeps an operand of its own in registers.
        let is_plain = best.as_ref().is_some_and(|(_, shape)| {
            extractor.extract_rows(&group, shape, locations);
            let tile = shape.tile.iter().product::<i64>().min(MAX_CHANNELS);
            shape.lanes == 1 && group.map.along.is_empty() && extractor.hoisted_words <= (MAX_CHANNELS * tile) as f32
        });
        undo.into_iter().for_each(|(func, old)| locations[func.index()] = old);
        let (seconds, shape) = best.filter(|best| !is_plain || best.1.chunks > 1)?;
        Some(RowKernel { group, shape, seconds, is_plain })
    }
}

/// A kernel that merges `chunks` partial results for each point of `func`.
fn merge_features(graph: &Graph, func: FuncId, chunks: i64) -> Features {
    const THREADS: f32 = 256.0;
    const STEPS: f32 = 8.0;
    let (profile, parts) = (graph.profile(func), graph.profile(func).volume * chunks as f32);
    let workgroups = (parts / (THREADS * STEPS)).min(profile.volume).ceil();
    let steps = (parts / (workgroups * THREADS)).ceil();
    Features {
        workgroups,
        threads: THREADS,
        issued: (40.0 + 2.0 * steps) * THREADS / 32.0 * profile.words,
        global_transactions: steps * THREADS / 32.0 * profile.words,
        cached_bytes: parts * profile.point_bytes / workgroups,
        critical_path: 100.0 + 2.0 * steps,
        memory_stalls: (steps / STEPS).ceil(),
        barriers: 2.0,
        ..Features::default()
    }
}
