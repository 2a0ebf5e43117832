//! Upper bounds on L1 norms: the sum of `|expr|` over some variables.
//!
//! The bins of a histogram add up to the number of samples. With ranges alone, every bin might hold all of them, and
//! the cumulative histogram would seem to need 64 bits.

use super::ranges::RangeAnalysis;
use super::totals::FuncComponent;
use crate::{ExprId, ExprKind, ReductionKind, VarId};

/// The number of nested Funcs and reductions that the analysis follows.
const MAX_DEPTH: u32 = 6;

impl RangeAnalysis<'_> {
    /// An upper bound on the sum of `|expr|` over all values of `vars`.
    pub fn l1_bound(&self, expr: ExprId, vars: &[VarId]) -> f64 {
        self.l1_bound_within(expr, vars, MAX_DEPTH)
    }

    /// The same for a Func at `args`, after its first `stages` stages.
    pub fn l1_bound_before(&self, component: FuncComponent, stages: usize, args: &[ExprId], vars: &[VarId]) -> f64 {
        self.func_l1_bound(component, stages, args, vars, MAX_DEPTH).unwrap_or(f64::INFINITY)
    }

    fn l1_bound_within(&self, expr: ExprId, vars: &[VarId], depth: u32) -> f64 {
        let (exprs, max) = (&self.pipeline.exprs, self.of(expr).abs().hi);
        let plain = vars.iter().fold(max, |l1_bound, &var| l1_bound * self.trip_count(var));
        let refined = match exprs[expr].kind {
            _ if depth == 0 || vars.is_empty() || !self.totals.contains(expr) => None,
            ExprKind::Cast(operand) => Some(self.l1_bound_within(operand, vars, depth)),
            ExprKind::Reduce { reduction, component } if exprs.reductions[reduction].kind == ReductionKind::Sum => {
                let reduction = &exprs.reductions[reduction];
                Some(self.steps(&reduction.loops) * self.l1_bound_within(reduction.values[component], vars, depth - 1))
            }
            ExprKind::Call { func, ref args, component } => {
                self.func_l1_bound((func, component), self.pipeline.funcs[func].stages.len(), args, vars, depth - 1)
            }
            _ => None,
        };
        refined.map_or(plain, |refined| refined.min(plain))
    }

    /// `None` unless distinct values of `vars` read distinct points, and every update adds to a point in place.
    fn func_l1_bound(
        &self,
        (id, component): FuncComponent,
        stages: usize,
        args: &[ExprId],
        vars: &[VarId],
        depth: u32,
    ) -> Option<f64> {
        let (exprs, func) = (&self.pipeline.exprs, &self.pipeline.funcs[id]);
        let along = |&var: &VarId| args.iter().position(|&arg| exprs[arg].kind == ExprKind::Var(var));
        let dimensions: Vec<usize> = vars.iter().map(along).collect::<Option<_>>()?;
        let mentions = |arg: &&ExprId| exprs[**arg].free_vars.iter().any(|var| vars.contains(var));
        if args.iter().filter(mentions).count() > vars.len() {
            return None;
        }
        let mut l1_bound = 0.0;
        for (index, stage) in func.stages[..stages].iter().enumerate() {
            let free = dimensions.iter().filter(|&&dimension| self.pipeline.is_free(id, index, dimension));
            let free: Vec<VarId> = free.map(|&dimension| func.vars[dimension]).collect();
            if index == 0 {
                l1_bound += self.l1_bound_within(stage.values[component], &free, depth);
                continue;
            }
            let (carried, terms): (Vec<_>, Vec<_>) =
                self.pipeline.addends(id, index, component)?.into_iter().partition(|addend| addend.is_carried);
            let [only] = carried[..] else { return None };
            let ExprKind::Call { args: read, .. } = &exprs[only.expr].kind else { return None };
            if read.iter().zip(&stage.args).any(|(&read, &written)| exprs[read].class != exprs[written].class) {
                return None;
            }
            let each_step: f64 = terms.iter().map(|term| self.l1_bound_within(term.expr, &free, depth)).sum();
            l1_bound += self.steps(&stage.loops) * each_step;
        }
        Some(l1_bound)
    }
}
