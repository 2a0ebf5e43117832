//! Long reductions: lifts them into Funcs, and parallelizes them where their free variables give too few threads.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{DirectiveKind, ExprId, ExprKind, ForLoop, FuncId, LoopKind, LoopVar, Number, Stage, VarId};
use tintype_plan::Target;

use crate::lower::Unrolling;
use crate::schedule::dependence::accumulations;
use crate::schedule::mapping::{parallel_candidates, root_extents};
use crate::schedule::nest::{AxisId, Dependence, LoopNest};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

/// A reduction of fewer steps isn't worth another dispatch.
const MIN_STEPS: i64 = 256;
/// A shorter row is a single vector or two, which one thread reads best.
const MIN_ROW_STEPS: i64 = 8;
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
            let is_unshared = |&&node: &&ExprId| is_unshared_call(schedule, func, loops, node);
            let unshared: f64 = nodes.iter().filter(is_unshared).map(|&node| size(node)).sum();
            if unrolling.loops(id) < loops.len() || (unshared > MAX_UNSHARED_OPERATIONS && schedule.steps(loops) > 8) {
                long.push((func, index));
            }
        }
        sizes[func.index()] = nodes.iter().map(|&node| size(node)).sum();
    }
    long
}

/// The reductions that are unrolled where they stand, although each point reads a run of values of its own.
pub fn short_streams(schedule: &Schedule, pinned: &FxHashSet<FuncId>) -> Vec<(FuncId, usize)> {
    let (exprs, mut found) = (&schedule.pipeline.exprs, Vec::new());
    for func in schedule.pipeline.realization_order().into_iter().filter(|func| !pinned.contains(func)) {
        let definition = schedule.func(func);
        if definition.reductions.is_empty() || definition.has_updates() {
            continue;
        }
        let nodes = exprs.reachable(definition.stages[0].roots());
        for (index, &id) in definition.reductions.iter().enumerate() {
            let loops = &exprs.reductions[id].loops;
            let is_outermost = |&node: &ExprId| match exprs[node].kind {
                ExprKind::Reduce { reduction, .. } if exprs.reductions[reduction].loops[0].var == loops[0].var => {
                    exprs[node].free_vars.iter().all(|var| definition.vars.contains(var))
                }
                _ => false,
            };
            if schedule.steps(loops) >= MIN_ROW_STEPS
                && let Some(result) = nodes.iter().copied().find(is_outermost)
                && nodes.iter().any(|&node| {
                    let varies_with_all = exprs[result].free_vars.iter().all(|var| exprs[node].free_vars.contains(var));
                    varies_with_all && is_unshared_call(schedule, func, loops, node)
                })
            {
                found.push((func, index));
            }
        }
    }
    found
}

/// No two steps or points share a call that varies with the point and has a `for` name as a whole argument.
pub fn is_unshared_call(schedule: &Schedule, func: FuncId, loops: &[ForLoop], node: ExprId) -> bool {
    let (exprs, vars) = (&schedule.pipeline.exprs, &schedule.func(func).vars);
    let is_loop_var = |&arg: &ExprId| loops.iter().any(|each| exprs[arg].kind == ExprKind::Var(each.var));
    let varies = |&arg: &ExprId| exprs[arg].free_vars.iter().any(|var| vars.contains(var));
    matches!(&exprs[node].kind, ExprKind::Call { args, .. } if args.iter().any(is_loop_var) && args.iter().any(varies))
}

/// Emits `rfactor` of the loop `kept`, with a variable that no other Func or loop is named after.
pub fn rfactor(schedule: &mut Schedule, func: FuncId, stage: usize, kept: AxisId) -> Result<FuncId, Diagnostic> {
    let is_unused = |var: &LoopVar| {
        let func_name = schedule.partial_name(func, var);
        schedule.pipeline.funcs.iter().all(|func| func.name != func_name)
            && schedule.of(func).nests.iter().all(|nest| nest.find(var).is_none())
    };
    let var = (1..).map(|level| LoopVar::new(&format!("part{level}"))).find(is_unused);
    let (kept, var) = (schedule.of(func).nests[stage].name(kept), var.expect("the candidates are endless").into());
    schedule.stage(func, stage).emit(DirectiveKind::Rfactor { kept, var })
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
        rfactor(self.schedule, self.func, self.stage, kept)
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
        }
        Ok(())
    }
}
