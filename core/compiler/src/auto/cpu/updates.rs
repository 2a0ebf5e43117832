//! Gives long updates lanes and tasks that their free variables don't: partial results, as many on any machine.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{BinaryOp, DirectiveKind, ExprId, ExprKind, FuncId, LoopVar, Number, ReductionKind, Type};
use tintype_plan::{Limits, Target};

use super::body::Body;
use super::choices::{Form, Loops};
use super::costs::{Layout, Pricer, Weights};
use super::dag::{Dag, MIN_LANES, Options};
use super::mapping::Unrolling;
use crate::auto::{reductions, run_pass, scans};
use crate::schedule::Schedule;
use crate::schedule::dependence::accumulations;
use crate::schedule::mapping::{parallel_candidates, root_extents};
use crate::schedule::nest::Domain;

/// A shorter update is left as it is.
const MIN_STEPS: i64 = 96;
const MIN_LIFTED_STEPS: i64 = 24;
/// A reduction with fewer results than this has too few tasks, and gets about so many partial results.
const FEW_RESULTS: i64 = 1 << 14;
const WANTED_RESULTS: i64 = 1 << 18;
/// The bounds on the steps of a partial result. The greater needs no compensation.
const CHUNK_STEPS: [i64; 2] = [32, 256];
/// A scatter's copies of its bins, each of which gets at least so many steps.
const MAX_COPIES: f32 = 48.0;
const MIN_COPY_STEPS: f32 = 32_768.0;
/// One core runs a shorter recurrence faster than several could share it.
const MIN_SHARED_STEPS: i64 = 1 << 13;

/// The parallel points of a stage, and the steps of each.
fn counts(schedule: &Schedule, regions: &Regions, func: FuncId, stage: usize) -> [i64; 2] {
    let (nest, Some(regions)) = (&schedule.of(func).nests[stage], regions.get(func)) else { return [0; 2] };
    let extents = root_extents(schedule, regions, func, stage);
    [parallel_candidates(nest), nest.carried_loops()]
        .map(|axes| axes.iter().fold(1i64, |count, axis| count.saturating_mul(extents[axis.index()])))
}

/// Lifts the sums of products that would be unrolled although a microkernel runs them faster: those in which each point
/// has terms of its own, as in a product of matrices.
pub fn lift_contractions(schedule: &mut Schedule, pinned: &FxHashSet<FuncId>) -> Result<(), Diagnostic> {
    for func in schedule.pipeline.realization_order().into_iter().filter(|func| !pinned.contains(func)) {
        for (index, id) in schedule.func(func).reductions.clone().into_iter().enumerate() {
            let (exprs, reduction) = (&schedule.pipeline.exprs, &schedule.pipeline.exprs.reductions[id]);
            let is_operand = |factor: ExprId| {
                let call = if let ExprKind::Cast(call) = exprs[factor].kind { call } else { factor };
                exprs[factor].ty == Type::F32 && reductions::is_unshared_call(schedule, func, &reduction.loops, call)
            };
            let is_product = |term: ExprId| match exprs[term].kind {
                ExprKind::Binary(BinaryOp::Mul, a, b) => {
                    is_operand(a) && is_operand(b) && exprs[a].free_vars != exprs[b].free_vars
                }
                _ => false,
            };
            if reduction.kind == ReductionKind::Sum
                && matches!(reduction.values[..], [term] if is_product(term))
                && schedule.steps(&reduction.loops) >= MIN_LIFTED_STEPS
                && schedule.is_reduction_used(func, id)
            {
                schedule.emit(func, DirectiveKind::Reduction { number: Number::Literal(index as i64) })?;
            }
        }
    }
    Ok(())
}

/// Leaves the long recurrences that have too few lanes to the passes that share out their steps on a GPU.
pub fn share_recurrences(
    schedule: &mut Schedule,
    regions: Regions,
    pinned: &mut FxHashSet<FuncId>,
    target: &Target,
) -> Result<Regions, Diagnostic> {
    let is_starved = |func: FuncId| {
        (1..schedule.func(func).stages.len()).any(|stage| {
            let [points, steps] = counts(schedule, &regions, func, stage);
            points < MIN_LANES && steps >= MIN_SHARED_STEPS && accumulations(&schedule.pipeline, func, stage).is_none()
        })
    };
    let (starved, mut others): (Vec<FuncId>, Vec<FuncId>) =
        schedule.pipeline.funcs.indices().partition(|&it| is_starved(it));
    if starved.is_empty() {
        return Ok(regions);
    }
    others.retain(|&func| schedule.func(func).has_updates() && pinned.insert(func));
    let workgroup_bytes = target.limits.workgroup_bytes.min(Limits::CUDA.workgroup_bytes);
    let target = &Target { limits: Limits { workgroup_bytes, ..Limits::CUDA }, ..*target };
    let regions = run_pass(schedule, regions, |it, regions| scans::isolate(it, regions, pinned, target))?;
    let regions = run_pass(schedule, regions, |it, regions| scans::rewrite(it, regions, pinned, target))?;
    others.iter().for_each(|func| _ = pinned.remove(func));
    Ok(regions)
}

pub fn factor(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    let mut long = Vec::new();
    for func in schedule.pipeline.realization_order() {
        for stage in 1..schedule.func(func).stages.len() {
            let [points, steps] = counts(schedule, regions, func, stage);
            let is_associative =
                accumulations(&schedule.pipeline, func, stage).is_some() || schedule.of(func).arg_reduction.is_some();
            if points > 0 && (MIN_STEPS..=i32::MAX.into()).contains(&steps) && is_associative {
                long.push((func, stage));
            }
        }
    }
    let Some(dag) = (!long.is_empty()).then(|| Dag::new(schedule, regions, pinned, target)) else { return Ok(()) };
    for (func, stage) in long.into_iter().filter(|it| dag.node(it.0).options != Options::None) {
        let (node, mut update) = (dag.node(func), Update { schedule, func, stage });
        let results = point_count(&node.profile.region).min(i32::MAX as u64) as i64;
        if update.schedule.scatters(func, stage) {
            update.copy_bins(&dag)?;
        } else if update.schedule.of(func).arg_reduction.is_some() {
            update.divide_search(results)?;
        } else if let Some((each, lanes)) = best_step_lanes(&dag, func, stage) {
            let partial = update.reduce_in_lanes(each, lanes)?;
            Update { schedule: update.schedule, func: partial, stage: 1 }
                .divide(results.saturating_mul(lanes), true)?;
            if results < MIN_LANES && lanes >= 512 {
                update.reduce_in_lanes(0, 64)?;
            }
        } else {
            update.divide(results, false)?;
        }
    }
    Ok(())
}

/// The `for` loop that makes better lanes than any free variable, and how many lanes.
fn best_step_lanes(dag: &Dag, func: FuncId, index: usize) -> Option<(usize, i64)> {
    let (node, locations, weights) = (dag.node(func), dag.first_locations(), &Weights::TYPICAL);
    let (stage, dimensions) = (&node.stages[index], node.extents.len());
    let (results, steps) = (stage.count(true), stage.count(false));
    // What is read many times can be staged in any order.
    let layout_of = |callee: FuncId| match results * steps >= 16.0 * dag.node(callee).profile.volume {
        true => Layout::Tile(None),
        false => Layout::Buffer,
    };
    let pricer =
        Pricer { dag, weights, func, form: Form::Registers, layout: Layout::Tile(None), layout_of: &layout_of };
    let extents = || stage.extents.iter().map(|&extent| extent as f32);
    let unrollings = Unrolling::all(dag, &locations, func);
    let free = pricer.choose(&unrollings, &[]).swap_remove(index);
    let (mut least, mut best) = (0.7 * free.rate.cycles(&free.loops, extents()), None);
    let rolled = unrollings[0].sizes.clone();
    let body = Body::new(dag, &locations, (func, index), &rolled);
    for (variable, &extent) in stage.extents.iter().enumerate().take(31).skip(dimensions) {
        // Each lane costs a step of the merge, and each row of them some scalar work.
        let balanced = (1 << (20.0 * steps).sqrt().log2().round() as u32).clamp(64, 1024);
        let lanes = if steps >= 16.0 * extent as f32 && extent <= 8192 {
            extent
        } else {
            extent.min(balanced).min(steps as i64 / 3)
        };
        let mut loops = Loops { lane: Some(variable), unrolled: rolled.clone(), ..Loops::default() };
        let row = (0..=variable).map(|it| if it == variable { lanes as f32 } else { 1.0 });
        let each = pricer.rate(index, &body, &mut loops).cycles(&loops, row);
        let merge = lanes as f32 * (4.0 * results).max(60.0);
        let cycles = each * results * steps / lanes as f32 + merge;
        if lanes >= MIN_LANES && cycles < least {
            (least, best) = (cycles, Some((variable - dimensions, lanes)));
        }
    }
    best
}

/// An associative update whose loops are as they were written.
struct Update<'a> {
    schedule: &'a mut Schedule,
    func: FuncId,
    stage: usize,
}

impl Update<'_> {
    fn trip_counts(&self) -> Vec<i64> {
        self.schedule.func(self.func).stages[self.stage].loops.iter().map(|each| self.schedule.range(each).1).collect()
    }

    /// Splits a `for` loop, and gives a Func of partial results for its inner part or its outer one.
    fn rfactor(&mut self, each: usize, factor: i64, keeps_inner: bool) -> Result<FuncId, Diagnostic> {
        let is_whole = if keeps_inner { factor >= self.trip_counts()[each] } else { factor == 1 };
        let stage = &mut self.schedule.stage(self.func, self.stage);
        let mut kept = stage.nest().axis_of(Domain::For(each)).expect("the update has this loop");
        if !is_whole {
            let var = stage.var(kept);
            let (outer, inner) = stage.split(kept, var.derived("outer"), var.derived("inner"), factor)?;
            kept = if keeps_inner { inner } else { outer };
        }
        let partial = reductions::rfactor(self.schedule, self.func, self.stage, kept)?;
        let mut order = self.schedule.of(self.func).storage_order.clone();
        order.insert(if keeps_inner { 0 } else { order.len() }, order.len());
        if !order.is_sorted() {
            self.schedule.store_in_order(partial, &order)?;
        }
        Ok(partial)
    }

    fn reduce_in_lanes(&mut self, each: usize, lanes: i64) -> Result<FuncId, Diagnostic> {
        self.rfactor(each, lanes, true)
    }

    /// About so many partial results, along the outermost loop that carries a dependence and is long enough.
    fn chunks(&mut self, wanted: i64) -> Result<(), Diagnostic> {
        let (counts, nest) = (self.trip_counts(), &self.schedule.of(self.func).nests[self.stage]);
        let is_carried =
            |&each: &usize| nest.axis_of(Domain::For(each)).is_some_and(|axis| nest.carries_dependence(axis));
        let Some(each) = (0..counts.len()).filter(is_carried).max_by_key(|&each| counts[each].min(wanted)) else {
            return Ok(());
        };
        // A length that divides the loop leaves no condition in it.
        let length = (counts[each] - 1) / wanted + 1;
        let divisor = (length * 2 / 3 + 1..=length).rev().take(1000).find(|length| counts[each] % length == 0);
        self.rfactor(each, divisor.unwrap_or(length), false).map(drop)
    }

    /// Gives a reduction with few results more tasks. With `shortens`, any long one is cut, so that its producers fit in tiles.
    fn divide(&mut self, results: i64, shortens: bool) -> Result<(), Diagnostic> {
        let steps: i64 = self.trip_counts().iter().product();
        let for_tasks = if results <= FEW_RESULTS && results.saturating_mul(steps) >= 4 * WANTED_RESULTS {
            WANTED_RESULTS / results
        } else {
            0
        };
        let wanted = for_tasks.min(steps / CHUNK_STEPS[0]).max(if shortens { 2 * steps / CHUNK_STEPS[1] } else { 0 });
        if steps <= CHUNK_STEPS[1] || wanted < 2 {
            return Ok(());
        }
        self.chunks(wanted)?;
        self.divide(results, false)
    }

    /// The first of a tie must win, so a search is cut into runs of consecutive steps, and each lane takes one.
    fn divide_search(&mut self, results: i64) -> Result<(), Diagnostic> {
        let counts = self.trip_counts();
        let (steps, outermost) = (counts.iter().product::<i64>(), counts[counts.len() - 1]);
        let wanted = (steps / CHUNK_STEPS[1]).min(2048 / results);
        if wanted < 4 || results >= 256 {
            return Ok(());
        }
        if outermost >= 64.min(wanted) {
            // Lanes that lie a power of two apart would meet in one set of the cache.
            let length = (outermost - 1) / wanted + 1;
            return self
                .rfactor(counts.len() - 1, if length > 16 { (length / 32 * 32) | 16 } else { 1 }, false)
                .map(drop);
        }
        let stage = &mut self.schedule.stage(self.func, self.stage);
        let fused = stage.fuse(&stage.nest().carried_loops())?.expect("a search has loops");
        let all = LoopVar::new("all");
        let (runs, _) = stage.split(fused, all.derived("outer"), all.derived("inner"), (steps / wanted) | 16)?;
        reductions::rfactor(self.schedule, self.func, self.stage, runs).map(drop)
    }

    /// Gives each task of a scatter its own copy of the bins, if those fit in a tile and are few beside its steps.
    fn copy_bins(&mut self, dag: &Dag) -> Result<(), Diagnostic> {
        let node = dag.node(self.func);
        let (points, steps) = (node.stages[self.stage].count(true), node.stages[self.stage].count(false));
        let words = node.profile.volume * node.profile.words;
        let copies = (points * steps / MIN_COPY_STEPS.max(4.0 * words)).min(MAX_COPIES / (points / 16.0).max(1.0));
        // A float has a residual beside it.
        let fits = 10.0 * words / points <= dag.target.limits.workgroup_bytes as f32;
        if copies >= 2.0 && fits { self.chunks(copies as i64) } else { Ok(()) }
    }
}
