//! One point of a stage, inside all its loops: its guards, its values and its store.
//!
//! Where that is safe, a point is evaluated speculatively, and only its store is guarded. The points of an unrolled
//! tile then lie in one block, where they share subexpressions and their stores can be merged.

use tintype_ir::{LoopKind, Type};
use tintype_plan::{Space, ValueId};

use super::Lowerer;
use crate::lower::analysis::Compensation;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Emit, Values};
use crate::lower::memory::PendingElement;
use crate::lower::record::Record;
use crate::lower::state::{Cursor, Env, Guard, GuardKind};

impl Lowerer<'_> {
    /// The guards and the variables of the point that all the loops are bound to.
    pub(super) fn bound_point(&mut self, cursor: &Cursor) -> (Vec<Guard>, Env) {
        let axes = cursor.axis_intervals(&mut self.build, false);
        let guards = cursor.guards(&mut self.build, &axes);
        let variables = cursor.variables(&mut self.build, &axes, false);
        for &(var, point) in &variables {
            self.build.name(point.lo, &self.cx.pipeline.vars[var].name.as_str().into());
        }
        (guards, Env::new(variables.into_iter().map(|(var, point)| (var, point.lo))))
    }

    pub(super) fn lower_point(&mut self, cursor: &mut Cursor) -> Lowered {
        let (stage, info) = (cursor.definition, self.cx.analysis.stage(cursor.func, cursor.stage));
        self.build.set_span(stage.span);
        let (guards, mut env) = self.bound_point(cursor);

        if cursor.atomics.is_some() {
            return self.lower_atomic_point(cursor, &mut env, &guards);
        }
        let is_private = cursor.storage.space == Space::Private;
        let may_speculate = info.is_speculatable && cursor.window.is_none();
        let is_unconditional = guards.is_empty() && stage.condition.is_none() && cursor.window.is_none();
        let has_blocked_sum = info.compensated_sums.iter().any(|sum| sum.method == Compensation::Blocked);
        let may_merge_stores = !is_private && !has_blocked_sum;
        let is_vectorized = cursor.window.is_none() && cursor.nest.of_kind(LoopKind::Vectorized).next().is_some();
        if is_private && may_speculate {
            // A private element that isn't needed may hold anything, so even the store is speculated.
            let exists =
                Guard::all(&mut self.build, &guards, |kind| matches!(kind, GuardKind::Excess | GuardKind::Tail(_)));
            self.if_then(exists, |this| env.scoped(&[], |env| this.store_point(cursor, env)))?;
            self.fold_blocked_sums(cursor, &mut env, exists)
        } else if may_merge_stores && (is_unconditional || (cursor.stage == 0 && (may_speculate || is_vectorized))) {
            self.queue_point(cursor, &mut env, &guards)
        } else {
            let is_needed = self.is_needed(cursor, &env, &guards);
            self.if_then(is_needed, |this| {
                let holds = this.condition(cursor, &mut env)?;
                this.if_then(holds, |this| env.scoped(&[], |env| this.store_point(cursor, env)))?;
                let always = this.build.boolean(true);
                this.fold_blocked_sums(cursor, &mut env, always)
            })
        }
    }

    /// The condition that the point passes its guards, and isn't in the sliding window already.
    pub(super) fn is_needed(&mut self, cursor: &Cursor, env: &Env, guards: &[Guard]) -> ValueId {
        let passes = Guard::all(&mut self.build, guards, |_| true);
        let Some(window) = &cursor.window else { return passes };
        let vars = &self.cx.pipeline.funcs[cursor.func].vars;
        let is_new = window.lacks(&mut self.build, |dimension| env.var(vars[dimension]));
        self.build.and(passes, is_new)
    }

    /// The update's `if`.
    pub(super) fn condition(&mut self, cursor: &Cursor, env: &mut Env) -> Lowered<ValueId> {
        match cursor.definition.condition {
            Some(condition) => self.eval(env, condition),
            None => Ok(self.build.boolean(true)),
        }
    }

    /// A value for each component of the storage: the Func's own, then the residuals.
    fn point_values(&mut self, cursor: &Cursor, env: &mut Env) -> Lowered<Values> {
        let sums = &self.cx.analysis.stage(cursor.func, cursor.stage).compensated_sums;
        let mut values = Values::new();
        let mut residuals = vec![self.build.float(0.0); cursor.storage.residual_of.len()];
        for (component, &expr) in cursor.definition.values.iter().enumerate() {
            values.push(match sums.iter().find(|sum| sum.component == component) {
                None => self.eval(env, expr)?,
                Some(sum) if sum.method == Compensation::Running => self.running_sum(cursor, env, sum)?,
                Some(sum) => {
                    let [value, residual] = self.stored_sum(cursor, env, sum)?;
                    residuals[cursor.storage.residual_index(component)] = residual;
                    value
                }
            });
        }
        values.extend(residuals);
        self.record_values(cursor.func, &values);
        Ok(values)
    }

    /// For a point that prints or requires: its values if it is needed, and else zeros.
    fn values_if_needed(&mut self, cursor: &Cursor, env: &mut Env, guards: &[Guard]) -> Lowered<Values> {
        let is_needed = Guard::all(&mut self.build, guards, |_| true);
        if self.build.is_always(is_needed, true) {
            return self.point_values(cursor, env);
        }
        let types: Vec<Type> = cursor.storage.components.iter().map(|component| component.ty).collect();
        let record = Record::private(&mut self.build, self.cx.analysis.debug_name(cursor.func), &types);
        let zeros: Values = types.iter().map(|&ty| self.build.zero(ty)).collect();
        record.store(&mut self.build, &zeros);
        self.if_then(is_needed, |this| {
            env.scoped(&[], |env| this.point_values(cursor, env)).map(|values| record.store(&mut this.build, &values))
        })?;
        Ok(record.load(&mut self.build, &types).into())
    }

    fn store_point(&mut self, cursor: &Cursor, env: &mut Env) -> Lowered {
        let (coordinates, values) = (self.eval_all(env, &cursor.definition.args)?, self.point_values(cursor, env)?);
        self.build.mark_evaluation(cursor.func, cursor.stage);
        self.access().store(&cursor.storage, &coordinates, &values)
    }

    /// Evaluates the point, and leaves its store pending, to be joined with its neighbours' along the row.
    fn queue_point(&mut self, cursor: &mut Cursor, env: &mut Env, guards: &[Guard]) -> Lowered {
        let row = cursor.storage.padded_dimension();
        let guards_start = |kind| matches!(kind, GuardKind::Below(dimension) if Some(dimension) == row);
        let guards_end =
            |kind| matches!(kind, GuardKind::Above(dimension) | GuardKind::Tail(dimension) if Some(dimension) == row);
        let row_guard = Guard::all(&mut self.build, guards, |kind| !guards_start(kind) && !guards_end(kind));
        if self.build.is_always(row_guard, false) {
            return Ok(());
        }
        let from_start = Guard::all(&mut self.build, guards, guards_start);
        let before_end = Guard::all(&mut self.build, guards, guards_end);
        let is_filler = self.build.is_always(from_start, false) || self.build.is_always(before_end, false);
        let coordinates = self.eval_all(env, &cursor.definition.args)?;
        let values = match is_filler {
            true => cursor.storage.components.iter().map(|component| self.build.zero(component.ty)).collect(),
            false if self.cx.analysis.stage(cursor.func, cursor.stage).is_speculatable => {
                self.point_values(cursor, env)?
            }
            false => self.values_if_needed(cursor, env, guards)?,
        };
        let indices = cursor.storage.indices(&mut self.build, &coordinates, cursor.stage > 0);
        for (component, value) in values.into_iter().enumerate() {
            let element = PendingElement { value, from_start, before_end, is_filler };
            cursor.stores.push(&mut self.access(), component, &indices, row_guard, element)?;
        }
        Ok(())
    }
}
