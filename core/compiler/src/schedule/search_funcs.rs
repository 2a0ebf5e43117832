//! What the Funcs of a `gather`'s search have in common: each folds something over the update's steps, place by place.

use tintype_ir::diagnostic::Span;
use tintype_ir::rewrite::{call_components, copy_vars, definition, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ForLoop, FuncId, Scalar, Stage, VarId};

use super::Schedule;
use super::algebra::{Selection, conjunction};
use super::loops::Subject;
use super::rfactor::IndexBuilder;

impl Schedule {
    /// The value of `search` for `place`. Along a free variable that has no say in which step wins, one search serves
    /// all, and is called at 0.
    pub(super) fn call_search(
        &mut self,
        subject: Subject,
        selection: &Selection,
        search: FuncId,
        place: &[ExprId],
    ) -> ExprId {
        let (Subject { func, stage, .. }, mut args) = (subject, place.to_vec());
        let (Stage { args: indices, span, .. }, vars) =
            (self.func(func).stages[stage].clone(), self.func(func).vars.clone());
        for (dimension, var) in vars.iter().enumerate() {
            let others = indices.iter().enumerate().filter(|&(other, _)| other != dimension).map(|(_, index)| index);
            let mut deciding = others.chain(&selection.conditions).chain(selection.key.as_ref().map(|key| &key.expr));
            if self.pipeline.is_free(func, stage, dimension)
                && !deciding.any(|&it| self.pipeline.exprs[it].free_vars.contains(var))
            {
                args[dimension] = self.pipeline.exprs.constant(Scalar::i32(0), span);
            }
        }
        call_components(&mut self.pipeline, search, &args, span)[0]
    }

    /// How many steps of `loops` come before the present one.
    pub(super) fn step_number(&mut self, loops: &[ForLoop], span: Span) -> ExprId {
        let sequences: Vec<_> = loops.iter().map(|each| (each.var, self.sequence(each))).collect();
        let mut build = IndexBuilder { exprs: &mut self.pipeline.exprs, span };
        let mut number = build.number(0);
        for (var, sequence) in sequences.into_iter().rev() {
            let (value, before) =
                (build.exprs.var(var, span), build.with(BinaryOp::Mul, number, sequence.count as i64));
            let offset = build.with(BinaryOp::Sub, value, sequence.first.into());
            number =
                build.exprs.binary(if sequence.step < 0 { BinaryOp::Sub } else { BinaryOp::Add }, before, offset, span);
        }
        number
    }

    /// A Func that combines `term` by `op` at the places of the update's steps, if they meet the `conditions`.
    pub(super) fn fold_steps(
        &mut self,
        Subject { func, stage, .. }: Subject,
        role: &str,
        (op, initial): (BinaryOp, Scalar),
        term: ExprId,
        conditions: Vec<ExprId>,
    ) -> FuncId {
        let (own_vars, update) = (self.func(func).vars.clone(), self.func(func).stages[stage].clone());
        let (span, (vars, args)) = (update.span, copy_vars(&mut self.pipeline, &own_vars));
        let loop_vars: Vec<VarId> = update.loops.iter().map(|each| each.var).collect();
        let (new_loop_vars, loop_reads) = copy_vars(&mut self.pipeline, &loop_vars);
        let renaming = own_vars.into_iter().zip(args.clone()).chain(loop_vars.into_iter().zip(loop_reads)).collect();
        let loops = update.loops.iter().zip(new_loop_vars).map(|(&each, var)| ForLoop { var, ..each }).collect();

        let folded = self.declare(format!("{}.{role}", self.stage_name(func, stage)), span, vars, vec![initial.ty]);
        let old = call_components(&mut self.pipeline, folded, &update.args, span)[0];
        let exprs = &mut self.pipeline.exprs;
        let (values, condition) = (vec![exprs.binary(op, old, term, span)], conjunction(exprs, conditions));
        let steps = substitute_vars(exprs, &Stage { args: update.args, values, loops, condition, span }, &renaming);
        self.pipeline.funcs[folded].stages = vec![definition(args, vec![exprs.constant(initial, span)], span), steps];
        folded
    }
}
