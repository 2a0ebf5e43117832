//! One point of a stage, inside all its loops.
//!
//! Where it can do no harm, a point is evaluated whether or not it is needed, and only its store is guarded. Loads
//! clamp their indices, so that is safe, and it lets the points of an unrolled tile share their work.

use super::expr::Env;
use super::frame::{Frame, Reason};
use super::kernel::{Lowered, Lowerer, Values};
use super::store::{Accumulation, Lane};
use super::totals::Method;
use crate::schedule::dependence::accumulations;
use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, Scalar};
use tintype_plan::{Binary, Space, Stmt, Unary, ValueId};

type Guards = [(Reason, ValueId)];

impl Lowerer<'_> {
    pub fn leaf(&mut self, frame: &mut Frame) -> Lowered {
        let stage = &self.pipeline.funcs[frame.func].stages[frame.stage];
        self.build.span = stage.span;
        let reach = self.reach(frame, false);
        let guards = self.guards(frame, &reach);
        let variables = self.variables(frame, &reach, false);
        for &(var, ends) in &variables {
            self.build.name(ends.lo, &self.pipeline.vars[var].name.as_str().into());
        }
        let mut env = Env::new(variables.into_iter().map(|(var, ends)| (var, ends.lo)));

        let is_private = frame.storage.space == Space::Private;
        let is_atomic = frame.nest.atomic && !is_private;
        let facts = self.context.analysis.stage(frame.func, frame.stage);
        let is_harmless = !facts.is_careful && frame.history.is_none();
        let is_certain = guards.is_empty() && stage.condition.is_none() && frame.history.is_none();
        let has_blocks = facts.totals.iter().any(|total| total.method == Method::Blocks);
        if is_private && is_harmless {
            // A register that isn't needed may as well hold anything.
            let exists = self.passing(&guards, |reason| matches!(reason, Reason::Surplus | Reason::Overhang(_)));
            self.when(exists, |this| env.with(&[], |env| this.store_point(frame, env)))?;
            self.end_blocks(frame, &mut env, exists)
        } else if !is_private && !is_atomic && !has_blocks && (is_certain || (is_harmless && frame.stage == 0)) {
            self.queue_point(frame, &mut env, &guards)
        } else {
            let mut needed = self.passing(&guards, |_| true);
            if frame.history.is_some() {
                let is_new = self.is_new(frame, &env);
                needed = self.build.and(needed, is_new);
            }
            self.when(needed, |this| {
                let holds = match stage.condition {
                    Some(condition) => this.eval(&mut env, condition)?,
                    None => this.build.boolean(true),
                };
                let point = if is_atomic { Self::accumulate_point } else { Self::store_point };
                this.when(holds, |this| env.with(&[], |env| point(this, frame, env)))?;
                let always = this.build.boolean(true);
                this.end_blocks(frame, &mut env, always)
            })
        }
    }

    fn passing(&mut self, guards: &Guards, counts: impl Fn(Reason) -> bool) -> ValueId {
        self.build.all(guards.iter().filter(|guard| counts(guard.0)).map(|guard| guard.1))
    }

    /// Whether a sliding Func lacks this point.
    fn is_new(&mut self, frame: &Frame, env: &Env) -> ValueId {
        let history = frame.history.as_ref().expect("the Func slides");
        let mut is_held = vec![history.is_filled];
        for &(dimension, ends) in &history.ranges {
            let coordinate = env.value(self.pipeline.funcs[frame.func].vars[dimension]);
            is_held.push(self.build.binary(Binary::Le, ends.lo, coordinate));
            is_held.push(self.build.binary(Binary::Le, coordinate, ends.hi));
        }
        let is_held = self.build.all(is_held);
        self.build.unary(Unary::Not, is_held)
    }

    fn values(&mut self, frame: &Frame, env: &mut Env) -> Lowered<Values> {
        let values = self.values_and_residuals(frame, env)?;
        self.label(frame.func, &values);
        Ok(values)
    }

    fn place(&mut self, frame: &Frame, env: &mut Env) -> Lowered<Values> {
        self.eval_all(env, &self.pipeline.funcs[frame.func].stages[frame.stage].args)
    }

    fn store_point(&mut self, frame: &Frame, env: &mut Env) -> Lowered {
        let (place, values) = (self.place(frame, env)?, self.values(frame, env)?);
        self.build.push(Stmt::Evaluated { func: frame.func, stage: frame.stage as u32 });
        self.store(&frame.storage, &place, &values)
    }

    fn accumulate_point(&mut self, frame: &Frame, env: &mut Env) -> Lowered {
        let parts = accumulations(self.pipeline, frame.func, frame.stage).expect("`atomic` checked the update");
        let (op, ty) = (parts[0].op, self.pipeline.funcs[frame.func].types[0]);
        let mut amount = self.build.scalar(neutral(op, ty));
        for &(term, subtracted) in &parts[0].terms {
            let term = self.eval(env, term)?;
            amount = self.build.apply_binary(if subtracted { BinaryOp::Sub } else { op }, amount, term, ty);
        }
        let place = self.place(frame, env)?;
        self.label(frame.func, &[]);
        self.build.push(Stmt::Evaluated { func: frame.func, stage: frame.stage as u32 });
        let is_total = !self.context.analysis.stage(frame.func, frame.stage).totals.is_empty();
        let is_last = frame.stage + 1 == self.pipeline.funcs[frame.func].stages.len();
        self.accumulate(&frame.storage, &place, Accumulation { op, is_total, is_last }, amount)
    }

    /// Evaluates the point, and leaves its store to be joined with its neighbours' along the row.
    fn queue_point(&mut self, frame: &mut Frame, env: &mut Env, guards: &Guards) -> Lowered {
        let row = frame.storage.padded_dimension();
        let is_before = |reason| matches!(reason, Reason::Before(dimension) if Some(dimension) == row);
        let is_after =
            |reason| matches!(reason, Reason::After(dimension) | Reason::Overhang(dimension) if Some(dimension) == row);
        let in_row = self.passing(guards, |reason| !is_before(reason) && !is_after(reason));
        if self.build.is(in_row, false) {
            return Ok(());
        }
        let (has_started, has_not_ended) = (self.passing(guards, is_before), self.passing(guards, is_after));
        let is_filler = self.build.is(has_started, false) || self.build.is(has_not_ended, false);
        let place = self.place(frame, env)?;
        let values = match is_filler {
            true => frame.storage.parts.iter().map(|part| self.build.scalar(Scalar::from_i64(part.ty, 0))).collect(),
            false => self.values(frame, env)?,
        };
        let indices = self.indices(&frame.storage, &place, frame.stage > 0);
        for (part, value) in values.into_iter().enumerate() {
            self.queue(frame, part, &indices, in_row, Lane { value, has_started, has_not_ended, is_filler })?;
        }
        Ok(())
    }
}
