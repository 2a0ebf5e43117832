//! Gives long reductions Funcs of their own, and enough threads where their free variables don't.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Ambition;
use super::kernel::{fuse_all, share_out, unroll_part};
use crate::lower::Unrolling;
use crate::schedule::dependence::accumulations;
use crate::schedule::mapping::{parallel_candidates, root_extents, spread, thread_shape};
use crate::schedule::nest::{AxisId, Dependence, Domain, LoopNest};
use crate::schedule::{LoopLevel, Schedule};
use tintype_ir::bounds::{FuncRegions, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{ExprId, ExprKind, FuncId, LoopKind, ReductionId, Type, VarId};
use tintype_plan::{Kernel, Target};

/// A reduction of fewer steps isn't worth another dispatch.
const LEAST_STEPS: i64 = 256;
/// The fewest steps that a thread takes towards a partial result.
const STEPS_PER_THREAD: i64 = 32;
/// Unrolling a reduction whose steps share nothing is only worth this many operations.
const UNSHARED_OPERATIONS: f64 = 1500.0;
const HISTOGRAM_THREADS: i64 = 256;

/// Lifts the reductions that stay loops, so that a tile's points can share one loop.
pub fn lift_long_reductions(schedule: &mut Schedule, pinned: &FxHashSet<FuncId>) {
    let (unrolling, exprs) = (Unrolling::new(schedule), &schedule.pipeline.exprs);
    let reductions = exprs.reductions.iter().flat_map(|reduction| &reduction.loops);
    let steps: FxHashMap<VarId, f64> = reductions.map(|each| (each.var, schedule.range(each).1 as f64)).collect();
    // By Func: the nodes of one point, with all that it calls inlined.
    let mut sizes = vec![0.0; schedule.pipeline.funcs.len()];
    let mut long: Vec<(FuncId, ReductionId)> = Vec::new();
    for func in schedule.pipeline.realization_order() {
        let definition = schedule.func(func);
        let nodes = exprs.reachable(definition.stages.iter().flat_map(|stage| stage.roots()));
        let size = |node: ExprId| {
            let own = if let ExprKind::Call { func: callee, .. } = exprs[node].kind {
                1.0 + sizes[callee.index()]
            } else {
                0.3
            };
            own * exprs[node].free_vars.iter().filter_map(|var| steps.get(var)).product::<f64>()
        };
        for &id in definition.reductions.iter().filter(|_| !pinned.contains(&func)) {
            let loops = &exprs.reductions[id].loops;
            // A callee that varies with the point, and takes a `for` name as a dimension of its own, is new on each step.
            let is_own_dimension =
                |&arg: &_| matches!(exprs[arg].kind, ExprKind::Var(var) if loops.iter().any(|each| each.var == var));
            let varies = |&arg: &_| exprs[arg].free_vars.iter().any(|var| definition.vars.contains(var));
            let is_unshared = |&&node: &&ExprId| matches!(&exprs[node].kind, ExprKind::Call { args, .. } if args.iter().any(is_own_dimension) && args.iter().any(varies));
            let unshared: f64 = nodes.iter().filter(is_unshared).map(|&node| size(node)).sum();
            if unrolling.loops(id) < loops.len() || (unshared > UNSHARED_OPERATIONS && schedule.steps(loops) > 8) {
                long.push((func, id));
            }
        }
        sizes[func.index()] = nodes.iter().map(|&node| size(node)).sum();
    }
    for (func, reduction) in long {
        schedule.lift(func, reduction);
    }
}

pub fn spread_reductions(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
    ambition: Ambition,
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
            let is_starved = threads.saturating_mul(4) <= i64::from(target.speed.saturating_threads).max(LEAST_STEPS);
            let is_open = nest.written_at.is_none() && (LEAST_STEPS..=i32::MAX.into()).contains(&steps) && threads > 0;
            if !is_open || !is_starved {
                continue;
            }
            let (parts, is_search) =
                (accumulations(&schedule.pipeline, func, stage), schedule.of(func).arg_reduction.is_some());
            let mut job = Job { schedule, func, stage, target };
            match parts.as_deref() {
                None if is_search => job.reduce_in_levels(point_count(&found.stored))?,
                Some(_) if job.is_to_one_place() => job.reduce_in_levels(point_count(&found.stored))?,
                Some([only]) if !only.can_be_atomic(job.schedule.func(func).types[0]) => {}
                Some([_]) if ambition == Ambition::Fused && job.suits_private_bins(found, steps) => {
                    job.count_in_workgroups(steps)?
                }
                Some([_]) => job.count_atomically(&extents),
                _ => {}
            }
        }
    }
    Ok(())
}

/// An accumulating update with too few threads.
struct Job<'a> {
    schedule: &'a mut Schedule,
    func: FuncId,
    stage: usize,
    target: &'a Target,
}

fn for_loops(nest: &LoopNest) -> Vec<AxisId> {
    nest.of_kind(LoopKind::Serial).filter(|&axis| nest.axes[axis].dependence != Dependence::Free).collect()
}

impl Job<'_> {
    fn nest(&mut self) -> &mut LoopNest {
        &mut self.schedule.of_mut(self.func).nests[self.stage]
    }

    fn steps(&self) -> i64 {
        self.schedule.steps(&self.schedule.func(self.func).stages[self.stage].loops)
    }

    /// Whether all steps, for one value of the free variables, go to the same place.
    fn is_to_one_place(&self) -> bool {
        let update = &self.schedule.func(self.func).stages[self.stage];
        let uses_loop = |index: &_| {
            update.loops.iter().any(|each| self.schedule.pipeline.exprs[*index].free_vars.contains(&each.var))
        };
        !update.args.iter().any(uses_loop)
    }

    /// Whether consecutive steps read consecutive elements.
    fn runs_along_rows(&self) -> bool {
        let (exprs, update) = (&self.schedule.pipeline.exprs, &self.schedule.func(self.func).stages[self.stage]);
        exprs.reachable(update.roots()).into_iter().any(|expr| match &exprs[expr].kind {
            ExprKind::Call { args, .. } => {
                args.first().is_some_and(|&first| exprs[first].free_vars.contains(&update.loops[0].var))
            }
            _ => false,
        })
    }

    fn rfactor(&mut self, kept: AxisId) -> Result<FuncId, Diagnostic> {
        let (schedule, span) = (&*self.schedule, self.schedule.func(self.func).span);
        let is_new = |name: &String| {
            let func_name = format!("{}.{name}", schedule.name(self.func));
            schedule.pipeline.funcs.iter().all(|func| func.name != func_name)
                && schedule.of(self.func).nests.iter().all(|nest| nest.find(name).is_none())
        };
        let name = (1..).map(|level| format!("part{level}")).find(is_new).expect("there is no end of numbers");
        self.schedule.rfactor(self.func, self.stage, kept, &name, span)
    }

    /// Threads take steps towards partial results, which are reduced likewise until few are left.
    /// The steps are interleaved, so that loads coalesce, unless their order matters.
    /// With subgroups, atomics finish an integer result in one more kernel.
    fn reduce_in_levels(&mut self, points: u64) -> Result<(), Diagnostic> {
        let most_lanes = (2 * u64::from(self.target.speed.saturating_threads) / points).max(8) as i64;
        let is_along_rows = self.runs_along_rows();
        while self.steps() >= LEAST_STEPS / 2 {
            let lanes = (self.steps() / STEPS_PER_THREAD).min(most_lanes);
            let (steps, keeps_order) = (self.steps(), self.schedule.of(self.func).arg_reduction.is_some());
            let nest = self.nest();
            let all = fuse_all(nest, &for_loops(nest)).expect("it has steps");
            let lane = match keeps_order {
                true => nest.split(all, "all.lane", "all.step", 1 << (steps / lanes).ilog2()).0,
                false => nest.split(all, "all.step", "all.lane", 1 << lanes.ilog2()).1,
            };
            let partial = self.rfactor(lane)?;
            self.schedule.set_level(partial, LoopLevel::Root);
            if is_along_rows {
                self.schedule.of_mut(partial).storage_order.rotate_right(1);
            }
            // Floats keep to levels, whose order, and so whose rounding, is the same in every run.
            let is_exact = matches!(self.schedule.func(self.func).types[..], [Type::I32 | Type::U32]) && !keeps_order;
            if self.target.capabilities.subgroups && is_exact && points == 1 && self.steps() >= LEAST_STEPS / 2 {
                let mut extents = vec![1; self.nest().axes.len()];
                extents[self.nest().loops[0].index()] = self.steps();
                self.count_atomically(&extents);
                break;
            }
        }
        Ok(())
    }

    fn suits_private_bins(&self, regions: &FuncRegions, steps: i64) -> bool {
        let bins = point_count(&regions.stored);
        let bytes = 8 * self.schedule.func(self.func).types[0].words() as u64;
        bins.saturating_mul(bytes) <= self.target.limits.workgroup_bytes.into()
            && steps >= 16 * HISTOGRAM_THREADS.max(bins as i64)
    }

    /// Each workgroup counts its share of the steps in bins of its own, and adds those to the result.
    fn count_in_workgroups(&mut self, steps: i64) -> Result<(), Diagnostic> {
        let threads = HISTOGRAM_THREADS.min(self.target.limits.workgroup_threads.into());
        let first = self.schedule.range(&self.schedule.func(self.func).stages[self.stage].loops[0]).1;
        // As many steps as one load of the narrowest input serves.
        let inputs =
            self.schedule.pipeline.inputs().map(|(input, _)| self.schedule.func(input).types[0].bytes() as i64);
        let together = [16 / inputs.min().unwrap_or(4), 4, 1].into_iter().find(|steps| first % steps == 0).unwrap_or(1);
        // Other types retry a compare-and-swap, for which all the workgroups queue, so those have few.
        let is_native =
            matches!(self.schedule.func(self.func).types[..], [Type::I32 | Type::U32 | Type::I64 | Type::U64]);
        let all_threads = i64::from(self.target.speed.saturating_threads) * if is_native { 4 } else { 1 };
        let turns = (steps / together / all_threads).clamp(32 / together.max(8), if is_native { 256 } else { 1024 });
        // Each step of a float total may take three.
        let affordable = self.target.quirks.max_loop_iterations.unwrap_or(u64::MAX)
            / (4 * Kernel::MAX_CAS_ATTEMPTS * together as u64);
        let turns = if is_native { turns } else { affordable.clamp(1, turns as u64) as i64 };
        let nest = self.nest();
        if together > 1 {
            unroll_part(nest, nest.axis_of(Domain::For(0)).expect("it has steps"), together);
        }
        let all = fuse_all(nest, &for_loops(nest)).expect("it has steps");
        let (group, _) = nest.split(all, "all.group", "all.step", threads * turns);
        let partial = self.rfactor(group)?;

        let merge = self.nest();
        let (group, bins) = (merge.loops[0], parallel_candidates(merge));
        merge.reorder(&[bins.as_slice(), &[group]].concat());
        share_out(merge, &bins, threads);
        (merge.axes[group].kind, merge.atomic) = (LoopKind::GpuBlocks, true);
        self.schedule.set_level(self.func, LoopLevel::Root);
        self.schedule.set_level(partial, LoopLevel::At(self.func, "all.group".into()));

        let [clear, count] = &mut self.schedule.of_mut(partial).nests[..] else {
            unreachable!("a partial Func has two stages")
        };
        share_out(clear, &parallel_candidates(clear), threads);
        let loops = for_loops(count);
        loops[..loops.len() - 1].iter().for_each(|&lane| count.axes[lane].kind = LoopKind::Unrolled);
        share_out(count, &loops[loops.len() - 1..], threads);
        count.atomic = true;
        Ok(())
    }

    /// A thread for each step.
    fn count_atomically(&mut self, extents: &[i64]) {
        let target = self.target;
        self.schedule.set_level(self.func, LoopLevel::Root);
        let nest = self.nest();
        let axes = nest.loops.clone();
        let lengths: Vec<i64> = axes.iter().map(|axis| extents[axis.index()]).collect();
        spread(nest, &axes, &thread_shape(&lengths, 32, 128, target), LoopKind::GpuBlocks);
        nest.atomic = true;
    }
}
