//! Cuts a long sum with few results into partial sums, by `rfactor`, so that large tiles still fill the device.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, Number, ReductionId};

use super::Survey;
use super::fusion::Fusion;
use crate::auto::reductions::rfactor;
use crate::contraction::{FoldSource, SIDE};
use crate::schedule::Schedule;
use crate::schedule::nest::Domain;

const PART_COUNTS: [i64; 6] = [2, 4, 8, 16, 32, 64];
/// A shorter part would do little but start and finish.
const MIN_STEPS: i64 = 512;

/// A sum whose outermost loop is cut.
#[derive(Clone, Copy)]
pub struct Split {
    func: FuncId,
    source: FoldSource,
    /// The loop's index in the sum, and the steps of it in each part.
    index: usize,
    steps: i64,
    pub parts: i64,
}

impl Survey<'_> {
    /// For a fusion with a single product and too few tiles of the largest size: each way to cut it, as the fusion for
    /// one part.
    pub(super) fn splits(&self, fusion: &Fusion, workgroups: f32) -> Vec<Fusion> {
        let [pass] = &fusion.arrangement.passes[..] else { return Vec::new() };
        let ([product], []) = (&pass.products[..], &pass.nested[..]) else { return Vec::new() };
        let (fold, outermost) = (&fusion.trace.folds[product.fold], pass.sweep.order.len() - 1);
        let (index, count) = (pass.sweep.order[outermost].0, fold.loops[pass.sweep.order[outermost].0].count as i64);
        let written = match fold.source {
            FoldSource::Reduction(id) => &self.schedule.pipeline.exprs.reductions[id].loops,
            FoldSource::Update(func, stage) => &self.schedule.func(func).stages[stage].loops,
        };
        if written.len() != fold.loops.len() || !self.is_open(fold.owner) || !fusion.transpositions.is_empty() {
            return Vec::new();
        }
        // A tail would keep an operand's vectors from being copied whole.
        let unit = if outermost == 0 { SIDE } else { 1 };
        let suits = |&parts: &i64| {
            count % (parts * unit) == 0
                && pass.sweep.steps() / parts >= MIN_STEPS
                && workgroups * parts as f32 <= 2.0 * self.model.speed.cores()
        };
        let part = |parts: i64| {
            let split = Split { func: fold.owner, source: fold.source, index, steps: count / parts, parts };
            let mut part = Fusion { split: Some(split), ..fusion.clone() };
            part.arrangement.passes[0].sweep.order[outermost].1 = split.steps;
            part
        };
        PART_COUNTS.into_iter().filter(suits).map(part).collect()
    }
}

pub fn emit(schedule: &mut Schedule, Split { func, source, index, steps, .. }: Split) -> Result<(), Diagnostic> {
    let (func, stage) = match source {
        FoldSource::Update(func, stage) => (func, stage),
        FoldSource::Reduction(id) => {
            // Rewrites renumber a reduction, and keep its variables.
            let reductions = &schedule.pipeline.exprs.reductions;
            let is_it = |&own: &ReductionId| reductions[own].loops[0].var == reductions[id].loops[0].var;
            let Some(number) = schedule.func(func).reductions.iter().position(is_it) else { return Ok(()) };
            (schedule.emit(func, DirectiveKind::Reduction { number: Number::Literal(number as i64) })?, 1)
        }
    };
    let scheduler = &mut schedule.stage(func, stage);
    let whole = scheduler.nest().axis_of(Domain::For(index)).expect("the sum has the loop");
    let var = scheduler.var(whole);
    let (part, _) = scheduler.split(whole, var.derived("part"), var, steps)?;
    rfactor(schedule, func, stage, part).map(drop)
}
