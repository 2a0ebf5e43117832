//! The steps of a scanned stage at one thread's points: as they are written, and as transitions.

use rustc_hash::FxHashMap;
use tintype_ir::ExprId;
use tintype_plan::ValueId;

use super::Lowerer;
use super::scan_tile::{Line, Tile};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Builder, Values};
use crate::lower::scan::{Monoid, Transition};
use crate::lower::state::Env;
use crate::schedule::gpu_scan::ScannedFunc;
use crate::schedule::recurrence::{Lag, Recurrence, ScanStage};

/// One stage at a thread's points.
pub struct StageRun<'s> {
    pub scanned: &'s ScannedFunc,
    pub stage: &'s ScanStage,
    pub tile: &'s Tile,
    /// By point: the values before the stage, and those of its inputs.
    pub old: &'s [Values],
    pub inputs: Vec<Vec<ValueId>>,
    /// By point, component and steps back: what the recurrences so far have found.
    pub found: FxHashMap<(usize, usize, usize), ValueId>,
}

impl Lowerer<'_> {
    /// The environment of a point, in which its inputs and the reads that are known so far have their values.
    pub(super) fn scan_env(&mut self, run: &StageRun, point: usize) -> Env {
        let exprs = &self.cx.pipeline.exprs;
        let mut env = run.tile.env(&mut self.build, &self.cx.pipeline.funcs[run.scanned.func], run.stage, point);
        let read = |&(read, Lag { component, steps }): &(ExprId, Lag)| match steps {
            0 => Some((read, run.old[point][component])),
            _ => Some((read, *run.found.get(&(point, component, steps))?)),
        };
        let inputs = run.stage.inputs.iter().copied().zip(run.inputs[point].iter().copied());
        inputs
            .chain(run.stage.reads.iter().filter_map(read))
            .for_each(|(expr, value)| env.set_value(exprs[expr].class, value));
        env
    }

    /// A component at a point after the stage, which may not write there.
    pub(super) fn new_value(
        &mut self,
        run: &StageRun,
        env: &mut Env,
        point: usize,
        component: usize,
    ) -> Lowered<ValueId> {
        let value = self.eval(env, run.stage.values[component])?;
        let Some(old) = run.old.get(point) else { return Ok(value) };
        let is_written = run.tile.is_written(&mut self.build, self.cx.schedule, run.scanned, run.stage, point);
        Ok(self.build.select(is_written, value, old[component]))
    }

    /// Takes the steps of one line in order, from `state`. Gives the state after the last.
    pub(super) fn take_steps(
        &mut self,
        run: &mut StageRun,
        recurrence: &Recurrence,
        line: &Line,
        state: &[ValueId],
    ) -> Lowered<Values> {
        let mut state = Values::from_slice(state);
        for &point in line {
            run.found.extend(
                recurrence.state.iter().zip(&state).map(|(lag, &value)| ((point, lag.component, lag.steps), value)),
            );
            let mut env = self.scan_env(run, point);
            let next = |&Lag { component, steps }: &Lag| match steps {
                1 => self.new_value(run, &mut env, point, component),
                _ => Ok(run.found[&(point, component, steps - 1)]),
            };
            state = recurrence.state.iter().map(next).collect::<Lowered<Values>>()?;
        }
        Ok(state)
    }

    /// The step at a point. The points just before the first step are seeds, and those before them do nothing.
    pub(super) fn step_transition(
        &mut self,
        run: &StageRun,
        recurrence: &Recurrence,
        monoid: Monoid,
        point: usize,
    ) -> Lowered<Transition> {
        let (algebra, env) = (monoid.algebra, &mut self.scan_env(run, point));
        let mut step =
            Transition { matrix: self.eval_all(env, &algebra.matrix)?.to_vec(), ..monoid.idle_step(&mut self.build) };
        step.operands = algebra.links.iter().map(|link| self.eval_all(env, &link.operands)).collect::<Lowered<_>>()?;
        if let Some(reset) = algebra.reset {
            let (keeps, value) = (self.eval(env, reset.keeps)?, self.eval(env, reset.value)?);
            let forgetful = monoid.constant_step(&mut self.build, value);
            step = Transition::select(&mut self.build, keeps, &step, &forgetful);
        }

        let (schedule, build, mut before) = (self.cx.schedule, &mut self.build, step.clone());
        let old = |build: &mut Builder, component: usize| {
            build.cast(run.old[point][component], schedule.func(run.scanned.func).types[component], algebra.ty)
        };
        if let [only] = recurrence.state[..] {
            let (seed, is_seed) =
                (old(build, only.component), run.tile.has_started(build, schedule, run.stage, point, 1));
            let (seed, idle) = (monoid.constant_step(build, seed), monoid.idle_step(build));
            before = Transition::select(build, is_seed, &seed, &idle);
            if algebra.has_constant_matrix {
                before.matrix.clone_from(&step.matrix);
            }
        } else {
            for component in recurrence.components() {
                let row =
                    recurrence.state.iter().position(|lag| lag.component == component).expect("it is in the state");
                let order = recurrence.state.iter().filter(|lag| lag.component == component).count() as i64;
                let (seed, zero) = (old(build, component), build.zero(algebra.ty));
                let is_seed = run.tile.has_started(build, schedule, run.stage, point, order);
                before.matrix[row * algebra.size..][..algebra.size].fill(zero);
                before.operands[0][row] = build.select(is_seed, seed, zero);
            }
        }
        let has_started = run.tile.has_started(build, schedule, run.stage, point, 0);
        Ok(Transition::select(build, has_started, &step, &before))
    }
}
