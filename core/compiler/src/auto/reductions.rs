//! Long reductions: lifts them into Funcs, and parallelizes them where their free variables give too few threads.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{DirectiveKind, ExprId, ExprKind, FuncId, LoopKind, LoopVar, Number, Stage, Type, VarId};
use tintype_plan::Target;

use crate::lower::Unrolling;
use crate::schedule::dependence::accumulations;
use crate::schedule::mapping::{distribute, parallel_candidates, root_extents, thread_shape};
use crate::schedule::nest::{AxisId, Dependence, LoopNest};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

/// A reduction of fewer steps isn't worth another dispatch.
const MIN_STEPS: i64 = 256;
const MIN_STEPS_PER_THREAD: i64 = 32;
/// The code size up to which a reduction is unrolled although its steps have no common subexpressions.
const MAX_UNSHARED_OPERATIONS: f64 = 1500.0;

/// Lifts the reductions that won't be fully unrolled, so that the points of a tile can share one loop.
pub fn lift_long(schedule: &mut Schedule, pinned: &FxHashSet<FuncId>) -> Result<(), Diagnostic> {
    for (func, index) in long_reductions(schedule, pinned) {
        if schedule.is_reduction_used(func, schedule.func(func).reductions[index]) {
            schedule.emit(func, DirectiveKind::Reduction { number: Number::Literal(index as i64) })?;
        }
    }
    Ok(())
}

/// Each as a Func and an index among its reductions.
fn long_reductions(schedule: &Schedule, pinned: &FxHashSet<FuncId>) -> Vec<(FuncId, usize)> {
    let (unrolling, exprs) = (Unrolling::new(schedule), &schedule.pipeline.exprs);
    let loops = exprs.reductions.iter().flat_map(|reduction| &reduction.loops);
    let trip_counts: FxHashMap<VarId, f64> = loops.map(|each| (each.var, schedule.range(each).1 as f64)).collect();
    // By Func: the code size of one point, with all that it calls inlined.
    let mut sizes = vec![0.0; schedule.pipeline.funcs.len()];
    let mut long = Vec::new();
    for func in schedule.pipeline.realization_order() {
        let definition = schedule.func(func);
        let nodes = exprs.reachable(definition.stages.iter().flat_map(|stage| stage.roots()));
        let size = |node: ExprId| {
            let own = match exprs[node].kind {
                ExprKind::Call { func: callee, .. } => 1.0 + sizes[callee.index()],
                _ => 0.3,
            };
            own * exprs[node].free_vars.iter().filter_map(|var| trip_counts.get(var)).product::<f64>()
        };
        for (index, &id) in definition.reductions.iter().enumerate().filter(|_| !pinned.contains(&func)) {
            let loops = &exprs.reductions[id].loops;
            // No two steps or points share a call that varies with the point and has a `for` name as a whole argument.
            let is_loop_var = |&arg: &ExprId| loops.iter().any(|each| exprs[arg].kind == ExprKind::Var(each.var));
            let varies = |&arg: &ExprId| exprs[arg].free_vars.iter().any(|var| definition.vars.contains(var));
            let is_unshared = |&&node: &&ExprId| match &exprs[node].kind {
                ExprKind::Call { args, .. } => args.iter().any(is_loop_var) && args.iter().any(varies),
                _ => false,
            };
            let unshared: f64 = nodes.iter().filter(is_unshared).map(|&node| size(node)).sum();
            if unrolling.loops(id) < loops.len() || (unshared > MAX_UNSHARED_OPERATIONS && schedule.steps(loops) > 8) {
                long.push((func, index));
            }
        }
        sizes[func.index()] = nodes.iter().map(|&node| size(node)).sum();
    }
    long
}

/// Parallelizes the reduction loops of updates whose free variables give too few threads.
pub fn parallelize(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    for func in schedule.pipeline.realization_order().into_iter().filter(|func| !pinned.contains(func)) {
        let Some(found) = regions.get(func).filter(|found| found.stored.iter().all(|range| range.is_bounded())) else {
            continue;
        };
        if matches!(schedule.of(func).compute, Some((LoopLevel::Inline | LoopLevel::At(..), _))) {
            continue;
        }
        for stage in 1..schedule.func(func).stages.len() {
            let (nest, extents) = (&schedule.of(func).nests[stage], root_extents(schedule, found, func, stage));
            let count =
                |axes: Vec<AxisId>| axes.iter().fold(1i64, |count, axis| count.saturating_mul(extents[axis.index()]));
            let (threads, steps) = (count(parallel_candidates(nest)), count(nest.carried_loops()));
            let is_starved = threads.saturating_mul(4) <= i64::from(target.speed.saturating_threads).max(MIN_STEPS);
            let is_eligible =
                nest.written_at.is_none() && (MIN_STEPS..=i32::MAX.into()).contains(&steps) && threads > 0;
            if !is_eligible || !is_starved {
                continue;
            }
            let is_fold = accumulations(&schedule.pipeline, func, stage).is_some() && !schedule.scatters(func, stage);
            if is_fold || schedule.of(func).arg_reduction.is_some() {
                Update { schedule, func, stage, target }.tree_reduce(point_count(&found.stored))?;
            }
        }
    }
    Ok(())
}

/// An associative update that has too few threads.
struct Update<'a> {
    schedule: &'a mut Schedule,
    func: FuncId,
    stage: usize,
    target: &'a Target,
}

/// The serial loops that come from `for` names.
fn reduction_loops(nest: &LoopNest) -> Vec<AxisId> {
    nest.of_kind(LoopKind::Serial).filter(|&axis| nest.axes[axis].dependence != Dependence::Free).collect()
}

impl Update<'_> {
    fn scheduler(&mut self) -> StageScheduler<'_> {
        self.schedule.stage(self.func, self.stage)
    }

    fn definition(&self) -> &Stage {
        &self.schedule.func(self.func).stages[self.stage]
    }

    fn steps(&self) -> i64 {
        self.schedule.steps(&self.definition().loops)
    }

    /// Whether consecutive steps read consecutive elements.
    fn runs_along_rows(&self) -> bool {
        let (exprs, update) = (&self.schedule.pipeline.exprs, self.definition());
        exprs.reachable(update.roots()).into_iter().any(|expr| match &exprs[expr].kind {
            ExprKind::Call { args, .. } => {
                args.first().is_some_and(|&first| exprs[first].free_vars.contains(&update.loops[0].var))
            }
            _ => false,
        })
    }

    /// Fuses the reduction loops, and splits the result into loops with these names. Gives the outer and the inner.
    fn fuse_and_split(&mut self, [outer, inner]: [&str; 2], factor: i64) -> Result<(AxisId, AxisId), Diagnostic> {
        let (mut stage, all) = (self.scheduler(), LoopVar::new("all"));
        let fused = stage.fuse(&reduction_loops(stage.nest()))?.expect("the update has reduction loops");
        stage.split(fused, all.derived(outer), all.derived(inner), factor)
    }

    fn rfactor(&mut self, kept: AxisId) -> Result<FuncId, Diagnostic> {
        let schedule = &*self.schedule;
        let is_unused = |var: &LoopVar| {
            let func_name = schedule.partial_name(self.func, var);
            schedule.pipeline.funcs.iter().all(|func| func.name != func_name)
                && schedule.of(self.func).nests.iter().all(|nest| nest.find(var).is_none())
        };
        let var = (1..).map(|level| LoopVar::new(&format!("part{level}"))).find(is_unused);
        let (kept, var) = (self.scheduler().nest().name(kept), var.expect("the candidates are endless").into());
        self.scheduler().emit(DirectiveKind::Rfactor { kept, var })
    }

    /// A multi-pass tree reduction: threads compute partial results, which are reduced in turn until few are left.
    /// Threads take interleaved steps so that loads coalesce, unless the order of the steps matters.
    fn tree_reduce(&mut self, points: u64) -> Result<(), Diagnostic> {
        let max_lanes = (2 * u64::from(self.target.speed.saturating_threads) / points).max(8) as i64;
        let (is_along_rows, keeps_order) =
            (self.runs_along_rows(), self.schedule.of(self.func).arg_reduction.is_some());
        while self.steps() >= MIN_STEPS / 2 {
            let (steps, lanes) = (self.steps(), (self.steps() / MIN_STEPS_PER_THREAD).min(max_lanes));
            let lane = match keeps_order {
                true => self.fuse_and_split(["lane", "step"], 1 << (steps / lanes).ilog2())?.0,
                false => self.fuse_and_split(["step", "lane"], 1 << lanes.ilog2())?.1,
            };
            let partial = self.rfactor(lane)?;
            self.schedule.compute_at(partial, LoopLevel::Root)?;
            if is_along_rows {
                let mut order = self.schedule.of(partial).storage_order.clone();
                order.rotate_right(1);
                self.schedule.store_in_order(partial, &order)?;
            }
            // With subgroups, atomics finish in one more kernel. Floats stay in the tree, which is deterministic.
            let is_exact = matches!(self.schedule.func(self.func).types[..], [Type::I32 | Type::U32]) && !keeps_order;
            if self.target.capabilities.subgroups && is_exact && points == 1 && self.steps() >= MIN_STEPS / 2 {
                let nest = &self.schedule.of(self.func).nests[self.stage];
                let mut extents = vec![1; nest.axes.len()];
                extents[nest.loops[0].index()] = self.steps();
                return self.use_atomics(&extents);
            }
        }
        Ok(())
    }

    /// A thread for each step, with atomics on the result's buffer.
    fn use_atomics(&mut self, extents: &[i64]) -> Result<(), Diagnostic> {
        let target = self.target;
        self.schedule.compute_at(self.func, LoopLevel::Root)?;
        let stage = &mut self.scheduler();
        let axes = stage.nest().loops.clone();
        let lengths: Vec<i64> = axes.iter().map(|axis| extents[axis.index()]).collect();
        distribute(stage, &axes, &thread_shape(&lengths, 32, 128, target), LoopKind::GpuBlocks)?;
        stage.emit(DirectiveKind::Atomic).map(drop)
    }
}
