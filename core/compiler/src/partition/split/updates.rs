//! How a Func with updates is cut along a dimension that they don't leave free.
//!
//! | An update | Is cut |
//! | --- | --- |
//! | Reads only the slice that it writes, as a scatter does | Each cell takes the steps that may write to it. |
//! | Runs along the dimension, as a scan does | Each cell starts from the end of the one before. |
//! | Accumulates or selects, over loops that no dimension follows | Into partial results, which a tree merges. |
//! | Does anything else | Not along that dimension |

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, VarId};

use super::alignment::Alignment;
use super::cutting::Carry;
use super::planner::{Cuts, Planner, Trace};
use crate::schedule::dependence::{is_data_free, self_reads};
use crate::schedule::injectivity::independent_vars;

/// By dimension: the loop that moves an update's write along it, and how that aligns the dimension.
type Drivers = Vec<Option<(usize, Alignment)>>;

impl Planner<'_> {
    /// Adds to `cuts`, and makes `func` a root if its updates must be narrowed. True if it rewrote the pipeline instead.
    pub fn cut_updates(&mut self, func: FuncId, trace: &Trace, cuts: &mut Cuts) -> Result<bool, Diagnostic> {
        let stages = self.working.func(func).stages.clone();
        let free_alignments = cuts.aligned.clone();
        for (index, stage) in stages.iter().enumerate().skip(1) {
            let mut long = self.long_loops(&stage.loops, trace);
            let drivers = self.drivers(func, index, &long, trace);
            long.retain(|(each, _)| drivers.iter().flatten().all(|driver| driver.0 != *each));
            let along = |(dimension, driver): (usize, &Option<(usize, Alignment)>)| {
                let is_free = self.working.pipeline.is_free(func, index, dimension);
                if is_free { free_alignments[dimension] } else { driver.map(|driver| driver.1) }
            };
            let aligned: Vec<Option<Alignment>> = drivers.iter().enumerate().map(along).collect();
            if !long.is_empty() {
                if self.factor(func, index, long, aligned.clone())? {
                    return Ok(true);
                }
                cuts.ordered = Some(stage.span);
            }
            cuts.aligned.iter_mut().zip(aligned).for_each(|(own, other)| *own = own.or(other));
        }

        let aligned = Vec::from_iter((0..cuts.aligned.len()).filter(|&each| cuts.aligned[each].is_some()));
        let crossed = |stage: usize| -> Vec<usize> {
            let (exprs, stage) = (&self.working.pipeline.exprs, &stages[stage]);
            let reads = self_reads(exprs, func, stage.roots());
            let differs = |&each: &usize| reads.iter().any(|it| exprs[it[each]].class != exprs[stage.args[each]].class);
            aligned.iter().copied().filter(differs).collect()
        };
        // An update that reads across a cut gets a Func of its own, whose earlier cells then hold just its result.
        if let Some((stage, dimensions)) = (1..stages.len()).map(|it| (it, crossed(it))).find(|it| !it.1.is_empty()) {
            if stages.len() > 2 {
                let mut first: Vec<_> = stages.iter().cloned().zip(0..).collect();
                let second = first.split_off(stage.max(2));
                self.working.chain(func, vec![first, second]);
                return Ok(true);
            }
            cuts.carry = dimensions.iter().rev().find_map(|&dimension| self.carry(func, dimension));
            cuts.uncut = dimensions.into_iter().filter(|&it| cuts.carry.is_none_or(|c| c.dimension != it)).collect();
            cuts.ordered = cuts.ordered.or((!cuts.uncut.is_empty()).then_some(stages[stage].span));
        }
        if cuts.ordered.is_some() || aligned.iter().any(|&dimension| !self.working.can_cut(func, dimension)) {
            self.working.roots.insert(func);
        }
        Ok(false)
    }

    fn drivers(&self, func: FuncId, stage: usize, long: &[(usize, Vec<i64>)], trace: &Trace) -> Drivers {
        let (mut slopes, stage) = (self.slopes(func), &self.working.func(func).stages[stage]);
        let driver = |&index: &ExprId| {
            long.iter().find_map(|&(each, _)| {
                let var = stage.loops[each].var;
                let alignment = Alignment { scale: trace[&var].scale / slopes.of(index, var)?, ..trace[&var] };
                // If one element takes the steps of several chunks, it is the loop that must be cut.
                (self.chunks.steps(alignment) >= 1.0).then_some((each, alignment))
            })
        };
        stage.args.iter().map(driver).collect()
    }

    /// If the only update finishes one slice of `dimension` after another. The loops around the one that does so must
    /// be independent, so that they can go inside it.
    fn carry(&self, func: FuncId, dimension: usize) -> Option<Carry> {
        let (pipeline, stage) = (&self.working.pipeline, &self.working.func(func).stages[1]);
        let (var, is_rising) = unit_step(&pipeline.exprs, stage.args[dimension])?;
        let at = stage.loops.iter().position(|each| each.var == var)?;
        let independent = independent_vars(pipeline, self.working.arguments, func, stage);
        let is_outermost = stage.loops[at + 1..].iter().all(|outer| independent.contains(&outer.var));
        is_outermost.then_some(Carry { dimension, is_forward: is_rising != stage.loops[at].reversed })
    }
}

/// The variable of an index such as `i` or `W - 1 - i`, and whether the index rises with it.
fn unit_step(exprs: &Exprs, index: ExprId) -> Option<(VarId, bool)> {
    let is_fixed = |expr: ExprId| exprs[expr].free_vars.is_empty() && is_data_free(exprs, [expr]);
    match exprs[index].kind {
        ExprKind::Var(var) => Some((var, true)),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) if is_fixed(right) => unit_step(exprs, left),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) if is_fixed(left) => {
            unit_step(exprs, right).map(|(var, is_rising)| (var, is_rising == (op == BinaryOp::Add)))
        }
        _ => None,
    }
}
