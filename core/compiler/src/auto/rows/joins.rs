//! Joins the reductions that stream through the same data, such as a minimum and a maximum, so that it is read once.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::point_count;
use tintype_ir::{DirectiveKind, ExprId, ExprKind, FuncId, FuncRef, Stage, VarId};
use tintype_plan::Target;

use super::group::is_reduction;
use crate::schedule::{LoopLevel, Origin, Schedule};

/// How many pure Funcs are looked through, one behind another and in all, for what a reduction reads.
const MAX_DEPTH: u32 = 4;
const MAX_CALLS: usize = 32;
/// The most words in the result of a joined reduction, which a thread keeps in registers several times over.
const MAX_WORDS: usize = 8;
/// How many earlier reductions over the same data are tried.
const MAX_TRIES: usize = 4;

pub fn join_siblings(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    target: &Target,
) -> Result<(), Diagnostic> {
    // By stream: the reductions that read it. By reduction: the Func that now takes its steps.
    let mut readers: FxHashMap<u64, Vec<FuncId>> = FxHashMap::default();
    let mut joined: FxHashMap<FuncId, FuncId> = FxHashMap::default();
    // By Func: the most reductions on a path to it. Of two with the same number, neither needs the other.
    let (order, mut levels) = (schedule.pipeline.realization_order(), vec![0; schedule.pipeline.funcs.len()]);
    for &func in &order {
        let callees = (0..schedule.func(func).stages.len()).flat_map(|it| schedule.pipeline.stage_callees(func, it));
        let level = callees.map(|call| levels[call.0.index()]).max().unwrap_or(0);
        levels[func.index()] = level + u32::from(schedule.func(func).has_updates());
    }
    for func in order {
        let is_open = !pinned.contains(&func) && matches!(schedule.of(func).compute, None | Some((LoopLevel::Root, _)));
        let Some(own) = regions.get(func).filter(|_| is_open && is_reduction(schedule, func)) else { continue };
        let streams = streams(schedule, regions, func, target);
        let earlier = streams
            .iter()
            .filter_map(|stream| readers.get(stream))
            .flat_map(|funcs| funcs.iter().rev().take(MAX_TRIES));
        let earlier = earlier.filter(|&&other| {
            levels[other.index()] == levels[func.index()]
                && regions.get(other).is_some_and(|it| it.stored == own.stored)
        });
        let latest = |&other: &FuncId| std::iter::successors(Some(other), |it| joined.get(it).copied()).last();
        let suits = |&other: &FuncId| {
            schedule.func(other).words() + schedule.func(func).words() <= MAX_WORDS
                && schedule.join_obstacle([other, func]).is_none()
        };
        if let Some(other) = earlier.filter_map(latest).find(suits) {
            let both = schedule.emit(other, DirectiveKind::Join { other: FuncRef::Defined(func) })?;
            joined.extend([(other, both), (func, both)]);
        }
        streams.into_iter().for_each(|stream| readers.entry(stream).or_default().push(func));
    }
    Ok(())
}

/// A hash of each call in which the steps of `func` read more than a dispatch takes to move. Two reductions have one in
/// common if the same steps read the same points.
fn streams(schedule: &Schedule, regions: &Regions, func: FuncId, target: &Target) -> Vec<u64> {
    let (definition, speed) = (schedule.func(func), &target.speed);
    let update = &definition.stages[1];
    let points = |func: FuncId| regions.get(func).map_or(0.0, |it| point_count(&it.stored) as f32);
    let steps = points(func) * schedule.steps(&update.loops) as f32;
    // Contractions that share an operand stage it once. Joined, those that are outputs would need a copy.
    let is_intermediate = !schedule.pipeline.outputs.iter().any(|output| {
        output.func == func
            || schedule
                .of(func)
                .origin
                .is_some_and(|it| matches!(it, Origin::Reduction { of, .. } if of == output.func))
    });
    let is_stream = |callee: FuncId| {
        let bytes = points(callee) * schedule.func(callee).types.iter().map(|ty| ty.bytes() as f32).sum::<f32>();
        (is_intermediate || 2.0 * points(callee) >= steps)
            && f64::from(bytes) > speed.dispatch_seconds as f64 * speed.peak_rates().bytes_per_second
    };
    let mut found = Vec::new();
    if update.condition.is_none() && definition.stages.len() == 2 {
        let vars = definition.vars.iter().copied().chain(update.loops.iter().map(|each| each.var));
        find_calls(schedule, update, &vars.zip(1..).collect(), &is_stream, MAX_DEPTH, &mut found);
    }
    found
}

/// Hashes the calls of a stage whose variables have these hashes, and those of the pure Funcs that it calls.
fn find_calls(
    schedule: &Schedule,
    stage: &Stage,
    vars: &FxHashMap<VarId, u64>,
    is_stream: &dyn Fn(FuncId) -> bool,
    depth: u32,
    found: &mut Vec<u64>,
) {
    let (exprs, mut hashes) = (&schedule.pipeline.exprs, FxHashMap::<ExprId, u64>::default());
    for node in exprs.reachable(stage.values.iter().copied()) {
        let mut hasher = FxHasher::default();
        // The node's own operation, whatever its operands are.
        exprs[node].kind.map_operands(|_| ExprId::from_index(0)).hash(&mut hasher);
        exprs.operands(node).iter().for_each(|operand| hashes[operand].hash(&mut hasher));
        let own = if let ExprKind::Var(var) = exprs[node].kind { vars.get(&var).copied() } else { None };
        hashes.insert(node, own.unwrap_or(hasher.finish()));
        let ExprKind::Call { func, ref args, .. } = exprs[node].kind else { continue };
        if found.len() < MAX_CALLS && is_stream(func) {
            found.push(hashes[&node]);
            if let ([only], 1..) = (&schedule.func(func).stages[..], depth) {
                let vars = schedule.func(func).vars.iter().copied().zip(args.iter().map(|arg| hashes[arg])).collect();
                find_calls(schedule, only, &vars, is_stream, depth - 1, found);
            }
        }
    }
}
