//! The warning for a long update that the automatic scheduler had to leave to a few threads.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{ExprId, ExprKind, FuncId};

use super::algebra::selection;
use super::dependence::{accumulations, can_be_atomic};
use super::mapping::root_extents;
use super::nest::Dependence;
use super::{PlacedSchedule, Schedule};

/// Fewer threads than this leave nearly all of any GPU idle.
const FEW_THREADS: i64 = 32;
/// One thread takes a few milliseconds over this many dependent steps.
const MANY_STEPS: i64 = 1 << 15;

pub(crate) fn serial_updates(placed: &PlacedSchedule) -> Vec<Diagnostic> {
    let funcs = placed.order.iter().copied().filter(|&func| placed.schedule.of(func).arg_reduction.is_none());
    let stages = funcs.flat_map(|func| (1..placed.schedule.func(func).stages.len()).map(move |stage| (func, stage)));
    let stages = stages.filter(|&(func, stage)| !placed.shares_out_steps(func, stage));
    stages.filter_map(|(func, stage)| warning(placed, func, stage)).collect()
}

fn warning(placed: &PlacedSchedule, func: FuncId, stage: usize) -> Option<Diagnostic> {
    let (schedule, nest) = (&placed.schedule, &placed.schedule.of(func).nests[stage]);
    let extents = root_extents(schedule, placed.regions(func), func, stage);
    let (mut threads, mut steps) = (1i64, 1i64);
    for &id in &nest.loops {
        let axis = &nest.axes[id];
        let count =
            if axis.kind.is_gpu() || axis.dependence != Dependence::Carried { &mut threads } else { &mut steps };
        *count = count.saturating_mul(extents[id.index()]);
    }
    // The extents of split loops include their tails.
    let steps = steps.min(schedule.steps(&schedule.func(func).stages[stage].loops));
    if nest.written_at.is_some() || !(1..FEW_THREADS).contains(&threads) || steps < MANY_STEPS {
        return None;
    }
    let (reason, culprit) = obstacle(schedule, func, stage)?;
    let threads = if threads == 1 { "one thread".to_owned() } else { format!("each of only {threads} threads") };
    let message = format!("this update of `{}` runs {steps} steps in {threads}, because {reason}", schedule.name(func));
    let mut warning = Diagnostic::schedule(schedule.func(func).stages[stage].span, message).into_warning();
    if let Some(span) = culprit {
        warning = warning.label(span, "read here");
    }
    Some(warning.hint("if that is meant, schedule it with `gpu_single_thread()` or your own loops"))
}

/// Why the steps can't run in parallel, and the read of the Func that is to blame. `None` if they could.
fn obstacle(schedule: &Schedule, func: FuncId, stage: usize) -> Option<(&'static str, Option<Span>)> {
    let (exprs, update) = (&schedule.pipeline.exprs, &schedule.func(func).stages[stage]);
    if let Some(components) = accumulations(&schedule.pipeline, func, stage) {
        if schedule.scatters(func, stage) && !can_be_atomic(&components, &schedule.func(func).types) {
            return Some(("a 64-bit minimum, maximum or product can't be atomic", None));
        }
        return (schedule.steps(&update.loops) > i32::MAX.into())
            .then_some(("its steps can't be numbered by an `i32`", None));
    }
    let mut scratch = schedule.clone();
    if let Some(found) = selection(&mut scratch.pipeline, func, stage) {
        return Some((scratch.gather_obstacle(func, stage, &found)?, None));
    }
    let find_read = |roots: &[ExprId], elsewhere: bool| {
        let is_elsewhere =
            |args: &[ExprId]| args.iter().zip(&update.args).any(|(&a, &b)| exprs[a].class != exprs[b].class);
        exprs.reachable(roots.iter().copied()).into_iter().find_map(|expr| match &exprs[expr].kind {
            ExprKind::Call { func: callee, args, .. } if *callee == func && (!elsewhere || is_elsewhere(args)) => {
                Some(exprs[expr].span)
            }
            _ => None,
        })
    };
    let roots: Vec<ExprId> = update.roots().collect();
    [
        ("the place that a step writes depends on earlier steps", find_read(&update.args, false)),
        ("a step reads another place, which an earlier step may have written", find_read(&roots, true)),
        ("whether a step takes place depends on earlier steps", find_read(update.condition.as_slice(), false)),
        (
            "it doesn't combine the old value by one of `+`, `*`, `min`, `max`, `&`, `|` and `^` alone",
            find_read(&roots, false),
        ),
    ]
    .into_iter()
    .find(|(_, read)| read.is_some())
}
