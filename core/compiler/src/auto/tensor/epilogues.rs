//! Follows each sum downstream, through the Funcs that read it a point at a time.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::Regions;
use tintype_ir::interval::point_count;
use tintype_ir::{ExprId, ExprKind, FuncId, Reduction, ReductionKind, Type};

use crate::schedule::Schedule;
use crate::schedule::nest::LoopNest;

/// The most Funcs in an epilogue.
const MAX_FUNCS: usize = 32;

pub struct Readers {
    /// The Funcs that are needed, producers first.
    order: Vec<FuncId>,
    /// By Func: the positions of its readers in `order`.
    readers: Vec<Vec<usize>>,
    /// For each Func with a sum: the Func that should have its buffer.
    ends: FxHashMap<FuncId, FuncId>,
}

impl Readers {
    pub fn new(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let mut readers = vec![Vec::new(); schedule.pipeline.funcs.len()];
        for (position, &func) in order.iter().enumerate() {
            callees(schedule, func).for_each(|callee| readers[callee.index()].push(position));
        }
        let mut found = Self { order, readers, ends: FxHashMap::default() };
        for &func in &found.order {
            if schedule.tensor_cores(func).is_some() {
                found.ends.insert(func, func);
            } else if has_sum(schedule, func) {
                found.ends.insert(func, found.follow(schedule, regions, pinned, func));
            }
        }
        found
    }

    pub fn of(&self, func: FuncId) -> impl Iterator<Item = FuncId> {
        self.readers[func.index()].iter().map(|&position| self.order[position])
    }

    /// The Func to store, so as to store `func`'s sum.
    pub fn end(&self, func: FuncId) -> FuncId {
        self.ends.get(&func).copied().unwrap_or(func)
    }

    /// The Funcs that may get kernels, consumers first. A Func with a sum may, if the end of its epilogue doesn't take it in.
    pub fn kernels(&self) -> Vec<FuncId> {
        let candidates: FxHashSet<FuncId> = self.ends.iter().flat_map(|(&sum, &end)| [sum, end]).collect();
        self.order.iter().rev().copied().filter(|func| candidates.contains(func)).collect()
    }

    /// Of the Funcs that all uses of `sum` pass through: the output if there is one, and else the last of the narrowest.
    fn follow(&self, schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, sum: FuncId) -> FuncId {
        let bytes = |func: FuncId| schedule.func(func).types.iter().map(|ty| ty.bytes()).sum::<usize>();
        let (mut members, mut pending, mut end) = (vec![sum], BTreeSet::new(), sum);
        while let Some(&last) =
            members.last().filter(|&&last| schedule.of(last).compute.is_none() && members.len() < MAX_FUNCS)
        {
            pending.extend(self.readers[last.index()].iter().copied());
            let Some(next) = pending.pop_first().map(|position| self.order[position]) else { break };
            if pinned.contains(&next)
                || !is_unscheduled(schedule, next)
                || !reads_pointwise(schedule, regions, next, &members)
            {
                break;
            }
            members.push(next);
            if pending.is_empty() && (schedule.is_output(next) || bytes(next) <= bytes(end)) {
                end = next;
            }
        }
        end
    }
}

pub fn callees(schedule: &Schedule, func: FuncId) -> impl Iterator<Item = FuncId> {
    let stages = 0..schedule.func(func).stages.len();
    stages.flat_map(move |stage| schedule.pipeline.stage_callees(func, stage)).map(|callee| callee.0)
}

/// Whether it has its default loops, and each of its points can be computed alone.
pub fn is_unscheduled(schedule: &Schedule, func: FuncId) -> bool {
    let own = schedule.of(func);
    schedule.func(func).is_computed()
        && own.nests.iter().all(LoopNest::is_unscheduled)
        && own.bounds.iter().all(Option::is_none)
        && own.attributes.is_empty()
        && (0..own.bounds.len()).all(|dimension| schedule.is_always_free(func, dimension))
}

fn has_sum(schedule: &Schedule, func: FuncId) -> bool {
    let (definition, exprs) = (schedule.func(func), &schedule.pipeline.exprs);
    let is_float_sum = |&id: &_| {
        let reduction: &Reduction = &exprs.reductions[id];
        reduction.kind == ReductionKind::Sum && exprs[reduction.values[0]].ty == Type::F32
    };
    definition.reductions.iter().any(is_float_sum)
        || definition.types == [Type::F32] && definition.stages.iter().any(|stage| !stage.loops.is_empty())
}

/// Whether `reader` reads the `members` outside all loops, and no more points of them than they have.
fn reads_pointwise(schedule: &Schedule, regions: &Regions, reader: FuncId, members: &[FuncId]) -> bool {
    let (definition, exprs) = (schedule.func(reader), &schedule.pipeline.exprs);
    let volume = |func: FuncId| regions.get(func).map_or(0, |found| point_count(&found.stored));
    let mut calls: FxHashMap<FuncId, FxHashSet<ExprId>> = FxHashMap::default();
    for expr in exprs.reachable(definition.stages.iter().flat_map(|stage| stage.roots())) {
        let ExprKind::Call { func, ref args, .. } = exprs[expr].kind else { continue };
        if members.contains(&func) {
            let follows_one_var = |&arg: &ExprId| match exprs[arg].free_vars[..] {
                [] => true,
                [var] => definition.vars.contains(&var),
                _ => false,
            };
            let varying = args.iter().filter(|&&arg| !exprs[arg].free_vars.is_empty()).count();
            if !args.iter().all(follows_one_var) || varying != exprs[expr].free_vars.len() {
                return false;
            }
            calls.entry(func).or_default().insert(exprs[expr].class);
        }
    }
    calls.iter().all(|(&func, calls)| volume(reader).saturating_mul(calls.len() as u64) <= volume(func))
}
