//! One iteration of an update that is a long float sum, by the [method](Compensation) that the analysis chose.
//!
//! Atomic sums are in [`memory`](crate::lower::memory). After a stage's last iteration, a stored value is right
//! without its residual, so consumers can ignore that.

use tintype_ir::{ExprKind, Type};
use tintype_plan::{Binary, Unary, ValueId};

use super::Lowerer;
use crate::lower::analysis::{CompensatedSum, Compensation, carried_loops};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Emit};
use crate::lower::state::{Cursor, Env};
use crate::lower::storage::{Component, MemoryKey};

impl Lowerer<'_> {
    /// The new value and residual of a sum that stores both.
    pub(super) fn stored_sum(&mut self, cursor: &Cursor, env: &mut Env, sum: &CompensatedSum) -> Lowered<[ValueId; 2]> {
        let (storage, mut carried, mut residual) = (&cursor.storage, Vec::new(), self.build.float(0.0));
        for addend in sum.addends.iter().filter(|addend| addend.is_carried) {
            let ExprKind::Call { args, .. } = &self.cx.pipeline.exprs[addend.expr].kind else {
                unreachable!("a carried addend is a call of the Func itself")
            };
            let coordinates = self.eval_all(env, args)?;
            let (indices, is_padded) =
                (storage.clamped_indices(&mut self.build, &coordinates), storage.padded_row.is_some());
            let [value, own_residual] =
                storage.with_residual(sum.component).map(|it| self.access().load_element(it, &indices, is_padded));
            carried.push(if addend.is_subtracted { self.build.unary(Unary::Neg, value) } else { value });
            residual = self.build.add_or_subtract(residual, own_residual, addend.is_subtracted);
        }
        let mut total = [carried[0], self.add_new_terms(env, sum, residual)?];
        if sum.method == Compensation::Blocked {
            return Ok(total);
        }
        for &other in &carried[1..] {
            total = self.build.add_compensated(total, other);
        }
        Ok(self.build.fast_two_sum(total[0], total[1]))
    }

    /// The next value of a prefix sum. Its value and residual so far are private variables.
    pub(super) fn running_sum(&mut self, cursor: &Cursor, env: &mut Env, sum: &CompensatedSum) -> Lowered<ValueId> {
        let key = MemoryKey::RunningSum { func: cursor.func, stage: cursor.stage, component: sum.component };
        let name = format!("{}.total", self.cx.analysis.debug_name(cursor.func));
        let first = self.access().declare_variables(key, &name, Type::F32, 2);
        let variables @ [value_variable, residual_variable] = [&first, &Component { start: 1, ..first.clone() }];
        let (iteration, _) = self.iteration(cursor, env);
        let is_first = self.build.binary_imm(Binary::Eq, iteration, 0);
        self.if_then(is_first, |this| {
            let seed = sum.addends.iter().find(|addend| addend.is_carried).expect("a prefix sum reads itself");
            let (seed, zero) = (env.scoped(&[], |env| this.eval(env, seed.expr))?, this.build.float(0.0));
            this.access().store_element(value_variable, &[], seed)?;
            this.access().store_element(residual_variable, &[], zero)
        })?;
        let [value, residual] = variables.map(|variable| self.access().load_element(variable, &[], false));
        let residual = self.add_new_terms(env, sum, residual)?;
        self.access().store_element(residual_variable, &[], residual)?;
        let ends_block = self.build.ends_sum_block(iteration);
        self.if_then(ends_block, |this| this.access().fold_residual(variables, &[]))?;
        Ok(self.build.binary(Binary::Add, value, residual))
    }

    /// Folds in the residuals at the end of a block or of the stage, whether or not the update's condition held.
    pub(super) fn fold_blocked_sums(&mut self, cursor: &Cursor, env: &mut Env, is_needed: ValueId) -> Lowered {
        let sums = self.cx.analysis.stage(cursor.func, cursor.stage).compensated_sums.iter();
        let mut sums = sums.filter(|sum| sum.method == Compensation::Blocked).peekable();
        if sums.peek().is_none() {
            return Ok(());
        }
        let (iteration, is_last) = self.iteration(cursor, env);
        let ends_block = self.build.ends_sum_block(iteration);
        let folds = self.build.binary(Binary::Or, ends_block, is_last);
        let folds = self.build.and(folds, is_needed);
        self.if_then(folds, |this| {
            let coordinates = env.scoped(&[], |env| this.eval_all(env, &cursor.definition.args))?;
            let indices = cursor.storage.clamped_indices(&mut this.build, &coordinates);
            sums.try_for_each(|sum| this.access().fold_residual(cursor.storage.with_residual(sum.component), &indices))
        })
    }

    /// Adds to `total` the addends that aren't earlier values of the Func.
    fn add_new_terms(&mut self, env: &mut Env, sum: &CompensatedSum, mut total: ValueId) -> Lowered<ValueId> {
        for addend in sum.addends.iter().filter(|addend| !addend.is_carried) {
            let term = self.eval(env, addend.expr)?;
            total = self.build.add_or_subtract(total, term, addend.is_subtracted);
        }
        Ok(total)
    }

    /// The index of this iteration among the thread's, modulo 2^32, and the condition that it is the last.
    fn iteration(&mut self, cursor: &Cursor, env: &Env) -> (ValueId, ValueId) {
        let (mut iteration, mut stride, mut is_last) = (Affine::default(), 1i64, Vec::new());
        for index in carried_loops(self.cx.placed, cursor.func, cursor.stage) {
            let each = &cursor.definition.loops[index];
            let (range, value) = (self.cx.schedule.sequence(each), env.var(each.var));
            let position = self.build.affine(value).offset(-i64::from(range.first)).scaled(range.step.into());
            (iteration, stride) = (iteration.plus(&position, stride), stride.wrapping_mul(range.count as i64));
            is_last.push(self.build.binary_imm(Binary::Eq, value, range.at(range.count - 1).into()));
        }
        (self.build.materialise(iteration), self.build.all(is_last))
    }
}
