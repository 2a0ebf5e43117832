//! Lowering: a placed schedule becomes a plan, with one kernel for each stage of each root Func.
//!
//! A kernel is made by walking its loops once and evaluating the Func IR into the [`build`]er, which unrolls, inlines,
//! folds and shares as it goes. All threads of a workgroup run the same code: a thread loop is a guard on the thread's
//! place, and barriers stand between such guarded sections, never inside one.

mod analysis;
mod buffers;
mod build;
mod expr;
mod frame;
mod kernel;
mod leaf;
mod loops;
mod nested;
mod notes;
mod prune;
mod reduce;
mod report;
mod scalar;
mod storage;
mod store;
mod tile;

pub use analysis::Unrolling;
pub use notes::Notes;

use crate::diagnostic::Diagnostic;
use crate::ir::FuncId;
use crate::plan::{Limits, Plan, Step};
use crate::schedule::{Home, Placed};
use analysis::Analysis;
use buffers::Buffers;
use kernel::Assumptions;

/// What all the kernels of a plan share.
struct Context<'a> {
    placed: &'a Placed,
    limits: &'a Limits,
    analysis: Analysis,
    buffers: Buffers,
}

pub fn lower(placed: &Placed, limits: &Limits) -> Result<(Plan, Notes), Diagnostic> {
    let analysis = Analysis::new(placed);
    let buffers = Buffers::new(placed, &analysis, limits)?;
    let mut context = Context { placed, limits, analysis, buffers };
    let (mut plan, mut notes) = (Plan::default(), Notes::default());
    for &func in placed.order.iter().filter(|&&func| placed.home(func) == Home::Root) {
        for (stage, definition) in placed.schedule.func(func).stages.iter().enumerate() {
            if placed.schedule.steps(&definition.loops) > 0 {
                add_kernel(&mut context, &mut plan, &mut notes, func, stage)?;
            }
        }
    }
    plan.func_names = placed.schedule.pipeline.funcs.items().iter().map(|func| func.name.clone()).collect();
    (plan.buffers, plan.log) = (context.buffers.all, context.buffers.log);
    Ok((plan, notes))
}

fn add_kernel(
    context: &mut Context,
    plan: &mut Plan,
    notes: &mut Notes,
    func: FuncId,
    stage: usize,
) -> Result<(), Diagnostic> {
    let mut assumptions = Assumptions::default();
    let mut kernel = kernel::lower(context, &mut assumptions, notes, func, stage)?;
    if kernel.bindings().count() > context.limits.storage_bindings as usize {
        let span = context.placed.schedule.func(func).span;
        for (from, to, offset_bytes) in context.buffers.gather(&kernel, context.limits, span)? {
            plan.steps.push(Step::Copy { from, to, offset_bytes });
            assumptions.gathered.insert(from, (to, offset_bytes as i64 / 4));
        }
        kernel = kernel::lower(context, &mut assumptions, notes, func, stage)?;
    }
    plan.steps.push(Step::Dispatch(plan.kernels.len()));
    plan.kernels.push(kernel);
    Ok(())
}
