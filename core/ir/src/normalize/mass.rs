//! Bounds on a sum of magnitudes that see through histograms, whose bins add up to no more than what was counted.
//!
//! With ranges alone, every bin might hold the whole count, and their running total would seem to need 64 bits.

use super::ranges::Ranges;
use super::totals::FuncPart;
use crate::{ExprId, ExprKind, ReductionKind, VarId};

/// How many Funcs and reductions are looked through.
const MAX_DEPTH: u32 = 6;

impl Ranges<'_> {
    /// At least the sum of `|expr|` over all values of `vars`.
    pub fn mass(&self, expr: ExprId, vars: &[VarId]) -> f64 {
        self.mass_within(expr, vars, MAX_DEPTH)
    }

    /// The same for a Func at `args`, as its first `stages` leave it.
    pub fn mass_before(&self, component: FuncPart, stages: usize, args: &[ExprId], vars: &[VarId]) -> f64 {
        self.func_mass(component, stages, args, vars, MAX_DEPTH).unwrap_or(f64::INFINITY)
    }

    fn mass_within(&self, expr: ExprId, vars: &[VarId], depth: u32) -> f64 {
        let (exprs, most) = (&self.pipeline.exprs, self.of(expr).abs().hi);
        let plain = vars.iter().fold(most, |mass, &var| mass * self.count(var));
        let refined = match exprs[expr].kind {
            _ if depth == 0 || vars.is_empty() || !self.totals.has(expr) => None,
            ExprKind::Cast(operand) => Some(self.mass_within(operand, vars, depth)),
            ExprKind::Reduce { reduction, component } if exprs.reductions[reduction].kind == ReductionKind::Sum => {
                let reduction = &exprs.reductions[reduction];
                Some(self.steps(&reduction.loops) * self.mass_within(reduction.values[component], vars, depth - 1))
            }
            ExprKind::Call { func, ref args, component } => {
                self.func_mass((func, component), self.pipeline.funcs[func].stages.len(), args, vars, depth - 1)
            }
            _ => None,
        };
        refined.map_or(plain, |refined| refined.min(plain))
    }

    /// `None` unless each of `vars` picks its own cells, and each update only adds to a cell.
    fn func_mass(
        &self,
        (id, component): FuncPart,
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
        let mut mass = 0.0;
        for (index, stage) in func.stages[..stages].iter().enumerate() {
            let free = dimensions.iter().filter(|&&dimension| self.pipeline.is_free(id, index, dimension));
            let free: Vec<VarId> = free.map(|&dimension| func.vars[dimension]).collect();
            if index == 0 {
                mass += self.mass_within(stage.values[component], &free, depth);
                continue;
            }
            let (carried, terms): (Vec<_>, Vec<_>) =
                self.pipeline.addends(id, index, component)?.into_iter().partition(|addend| addend.is_carried);
            let [only] = carried[..] else { return None };
            let ExprKind::Call { args: read, .. } = &exprs[only.expr].kind else { return None };
            if read.iter().zip(&stage.args).any(|(&read, &written)| exprs[read].class != exprs[written].class) {
                return None;
            }
            let each_step: f64 = terms.iter().map(|term| self.mass_within(term.expr, &free, depth)).sum();
            mass += self.steps(&stage.loops) * each_step;
        }
        Some(mass)
    }
}
