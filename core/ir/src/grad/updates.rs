//! Takes an adjoint back through a Func's stages, from the last update to the definition.

use rustc_hash::FxHashSet;

use super::accumulate::Adjoint;
use super::backward;
use super::build::{Builder, VarMap};
use super::read::{Axis, Flow, Masking, Read, Seed};
use super::{Fallible, Variable, refusal};
use crate::diagnostic::Diagnostic;
use crate::rewrite::{call_components, copy_vars, map_stage, new_var, rewrite_stage};
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Stage, VarId};

/// A Func on the way back through its stages.
pub struct Reversal<'b, 'a> {
    pub build: &'b mut Builder<'a>,
    pub func: FuncId,
    pub vars: Vec<VarId>,
    /// Without `print` and `require`, which a gradient mustn't repeat.
    stages: Vec<Stage>,
    /// Copies of the Func as each of its first stages leaves it.
    states: Vec<FuncId>,
    /// Of the Func as the stage in hand leaves it. It is 0 outside `domain`.
    pub adjoint: Adjoint,
    pub domain: Vec<[ExprId; 2]>,
    pub seeds: Vec<Seed>,
}

/// The adjoints of the values of each stage of `func`, given all `reads` of it. The definition's comes last.
pub fn seeds(build: &mut Builder, func: FuncId, reads: &[Read]) -> Fallible<Vec<Seed>> {
    let (vars, stages) = (build.pipeline.funcs[func].vars.clone(), build.pipeline.funcs[func].stages.clone());
    let stages: Vec<Stage> = stages.iter().map(|stage| build.without_reports(stage)).collect();
    let (adjoint, domain) = accumulate(build, func, reads, stages.len() == 1)?;
    let mut reversal = Reversal { build, func, vars, stages, states: Vec::new(), adjoint, domain, seeds: Vec::new() };
    for index in (1..reversal.stages.len()).rev() {
        if let Some(reads) = reversal.update(index)? {
            if reads.is_empty() {
                return Ok(reversal.seeds);
            }
            (reversal.adjoint, reversal.domain) = accumulate(reversal.build, func, &reads, index == 1)?;
        }
    }
    let stage = reversal.stages[0].clone();
    let mut seed = reversal.seed(&stage, reversal.adjoint);
    if reversal.stages.len() == 1 {
        let calls = call_components(reversal.build.pipeline, func, &stage.args, stage.span);
        seed.stored = stage.values.into_iter().zip(calls).collect();
    }
    reversal.seeds.push(seed);
    Ok(reversal.seeds)
}

/// The adjoint and its domain. Only a definition's is never read outside that.
fn accumulate(
    build: &mut Builder,
    func: FuncId,
    reads: &[Read],
    is_definition: bool,
) -> Fallible<(Adjoint, Vec<[ExprId; 2]>)> {
    let domain = build.bounded_domain(reads)?;
    build.span = build.pipeline.funcs[func].span;
    Ok((build.accumulate(Variable::Func(func), reads, is_definition.then_some(&domain)), domain))
}

impl Builder<'_> {
    pub fn without_reports(&mut self, stage: &Stage) -> Stage {
        rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, expr| match exprs[expr].kind {
            ExprKind::Report { value, .. } => Some(value),
            _ => None,
        })
    }

    /// The calls of `func` under `roots`.
    pub fn calls_of(&self, func: FuncId, roots: impl IntoIterator<Item = ExprId>) -> Vec<(ExprId, Vec<ExprId>)> {
        let call = |expr: ExprId| match &self[expr].kind {
            ExprKind::Call { func: callee, args, .. } if *callee == func => Some((expr, args.clone())),
            _ => None,
        };
        self.pipeline.exprs.reachable(roots).into_iter().filter_map(call).collect()
    }

    /// `stage` with its variables replaced, and with the given loops.
    pub fn moved(&mut self, stage: &Stage, map: &VarMap, loops: Vec<ForLoop>) -> Stage {
        let mut args = self.substitute(&stage.roots().collect::<Vec<_>>(), map);
        let condition = stage.condition.and_then(|_| args.pop());
        Stage { values: args.split_off(stage.args.len()), args, loops, condition, span: stage.span }
    }

    /// `stage` with each call of `from` sent where `to` says, and given one more argument if there is one.
    pub fn redirected(
        &mut self,
        stage: &Stage,
        from: FuncId,
        to: &dyn Fn(ExprId) -> FuncId,
        more: Option<ExprId>,
    ) -> Stage {
        map_stage(&mut self.pipeline.exprs, stage, |exprs, old, new| match exprs[new].kind.clone() {
            ExprKind::Call { func, mut args, component } if func == from => {
                args.extend(more);
                exprs.push(ExprKind::Call { func: to(old), args, component }, exprs[new].ty, exprs[new].span)
            }
            _ => new,
        })
    }

    /// The number of steps in each of `loops`.
    pub fn step_counts(&mut self, loops: &[ForLoop]) -> Vec<ExprId> {
        let count = |each: &ForLoop| {
            let count = self.plus(each.end, -1, each.start);
            self.at_least_zero(count)
        };
        loops.iter().map(count).collect()
    }

    /// One loop that takes the steps of all `loops` in their order. `map` gains the values of their variables.
    pub fn flatten(&mut self, loops: &[ForLoop], map: &mut VarMap) -> (ForLoop, ExprId) {
        let ((var, step), mut stride) = (new_var(self.pipeline, "step", self.span), self.int(1));
        for (position, (each, count)) in loops.iter().zip(self.step_counts(loops)).enumerate() {
            let mut taken = self.binary(BinaryOp::Div, step, stride);
            if position + 1 < loops.len() {
                taken = self.binary(BinaryOp::Rem, taken, count);
            }
            let [first, last] = self.ends(each);
            map.insert(each.var, if each.reversed { self.plus(last, -1, taken) } else { self.plus(first, 1, taken) });
            stride = self.binary(BinaryOp::Mul, stride, count);
        }
        (ForLoop { var, start: self.int(0), end: stride, reversed: false }, step)
    }
}

impl Reversal<'_, '_> {
    /// Adds the update's seed. Returns the reads of the Func as it was before, unless its adjoint stays the same.
    fn update(&mut self, index: usize) -> Fallible<Option<Vec<Read>>> {
        let stage = self.stages[index].clone();
        self.build.span = stage.span;
        if self.reads_itself(&stage.args) {
            return Err(refusal(stage.span, "an update whose place depends on the Func that it changes")
                .hint("find the place in another Func"));
        }
        let types = self.build.pipeline.funcs[self.func].types.clone();
        let is_plain = !self.reads_itself(stage.condition.as_slice());
        if is_plain
            && (0..types.len()).all(|it| !types[it].is_float() || self.accumulates(&stage, it, stage.values[it]))
        {
            let seed = self.seed(&stage, self.adjoint);
            self.seeds.push(seed);
            return Ok(None);
        }
        let walk = self.walk(&stage);
        if let Some(walk) = walk.as_ref().filter(|walk| walk.covers_all_loops()) {
            return self.scan(index, &stage, walk).map(Some);
        }
        if is_plain && let Some(reads) = self.winning_steps(index, &stage) {
            return Ok(Some(reads));
        }
        let own_calls = self.build.calls_of(self.func, stage.roots());
        match (walk, own_calls.iter().find(|call| !self.build.same(&call.1, &stage.args))) {
            (Some(walk), None) => self.fold(index, &stage, &walk.other_loops(&stage)).map(Some),
            (Some(_), Some(&(call, _))) => Err(refusal(
                self.build[call].span,
                "a read of other points by an update that visits each point many times",
            )
            .hint("make each pass a Func of its own, with `repeat` or `iterate`")),
            (None, _) => Err(refusal(stage.span, "this update, whose steps may land on the same point")
                .hint("such an update may assign, add with `+=` or `-=`, or keep a `min` or a `max`")),
        }
    }

    fn reads_itself(&self, roots: &[ExprId]) -> bool {
        !self.build.calls_of(self.func, roots.iter().copied()).is_empty()
    }

    fn is_old_value(&self, stage: &Stage, component: usize, expr: ExprId) -> bool {
        matches!(&self.build[expr].kind, ExprKind::Call { func, args, component: read }
            if (*func, *read) == (self.func, component) && self.build.same(args, &stage.args))
    }

    /// Whether `value` is the component's old value plus something that doesn't read the Func.
    fn accumulates(&self, stage: &Stage, component: usize, value: ExprId) -> bool {
        let accumulates = |value| self.accumulates(stage, component, value);
        match self.build[value].kind {
            ExprKind::Cast(operand) => self.build[operand].ty.is_float() && accumulates(operand),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) if !self.reads_itself(&[right]) => {
                accumulates(left)
            }
            ExprKind::Binary(BinaryOp::Add, left, right) => !self.reads_itself(&[left]) && accumulates(right),
            ExprKind::Select { condition, then, otherwise } if !self.reads_itself(&[condition]) => {
                let is_old = |arm| self.is_old_value(stage, component, arm);
                (is_old(then) && accumulates(otherwise)) || (is_old(otherwise) && accumulates(then))
            }
            _ => self.is_old_value(stage, component, value),
        }
    }

    /// The Func as stage `index` leaves it.
    pub fn state(&mut self, index: usize) -> FuncId {
        if index + 1 == self.stages.len() {
            return self.func;
        }
        while self.states.len() <= index {
            let (stage, (vars, point, mut map)) = (self.stages[self.states.len()].clone(), self.new_point());
            let loops = self.build.copy_loops(&stage.loops, &mut map);
            let stage = self.build.moved(&stage, &map, loops);
            let state = match self.states.last() {
                None => self.build.define("state", &vars, stage.values),
                Some(&before) => {
                    let values = self.build.call(before, &point);
                    let state = self.build.define("state", &vars, values);
                    let stage = self.build.redirected(&stage, self.func, &|_| state, None);
                    self.build.add_stage(state, stage);
                    state
                }
            };
            self.states.push(state);
        }
        self.states[index]
    }

    /// Variables for a new Func of the same dimensions, their expressions, and the map to those from the Func's own.
    pub fn new_point(&mut self) -> (Vec<VarId>, Vec<ExprId>, VarMap) {
        let (vars, point) = copy_vars(self.build.pipeline, &self.vars);
        let map = self.vars.iter().copied().zip(point.iter().copied()).collect();
        (vars, point, map)
    }

    pub fn is_free(&self, stage: &Stage, dimension: usize) -> bool {
        self.build[stage.args[dimension]].kind == ExprKind::Var(self.vars[dimension])
    }

    /// Gives each value of `stage` what `adjoint` holds at the point that it is written to.
    pub fn seed(&mut self, stage: &Stage, adjoint: Adjoint) -> Seed {
        let mut axes = self.build.axes_of(&stage.loops);
        let free = (0..self.vars.len()).filter(|&dimension| self.is_free(stage, dimension));
        axes.extend(free.map(|dimension| Axis::new(self.vars[dimension], self.domain[dimension])));
        let (guard, masking) = match stage.condition {
            Some(condition) => (self.build.lift_reductions(condition), Masking::Selected),
            None => (self.build.always(), adjoint.masking),
        };
        let args: Vec<ExprId> = stage.args.iter().map(|&arg| self.build.lift_reductions(arg)).collect();
        let flows = self.build.call(adjoint.func, &args).into_iter().map(|value| Flow { value, guard, masking });
        Seed { roots: stage.values.iter().copied().zip(flows).collect(), axes, stored: Vec::new() }
    }

    /// An assignment, a `min` or a `max`, at any place: each point's slope goes to the step whose value it keeps.
    fn winning_steps(&mut self, index: usize, stage: &Stage) -> Option<Vec<Read>> {
        let mut stage = stage.clone();
        let mut contest = None;
        if self.reads_itself(&stage.values) {
            let &[value] = &stage.values[..] else { return None };
            let ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) = self.build[value].kind else {
                return None;
            };
            let is_term = |&(old, term): &_| self.is_old_value(&stage, 0, old) && !self.reads_itself(&[term]);
            stage.values[0] = [(left, right), (right, left)].into_iter().find(is_term)?.1;
            contest = Some(op);
        }
        let (mut step, mut stride) = (self.build.int(0), self.build.int(1));
        for (each, count) in stage.loops.iter().zip(self.build.step_counts(&stage.loops)) {
            let at = self.build.var(each.var);
            let taken = self.build.plus(at, -1, each.start);
            let taken = self.build.binary(BinaryOp::Mul, taken, stride);
            (step, stride) = (self.build.plus(step, 1, taken), self.build.binary(BinaryOp::Mul, stride, count));
        }

        let ((vars, point, mut map), none) = (self.new_point(), self.build.int(-1));
        let (mut first, mut record) = (vec![none], Stage { values: vec![step], ..stage.clone() });
        if contest.is_some() {
            let before = self.state(index - 1);
            first.extend(self.build.call(before, &point));
            record.values.push(stage.values[0]);
        }
        let build = &mut *self.build;
        let (winner, loops) = (build.define("winner", &vars, first), build.copy_loops(&stage.loops, &mut map));
        let mut record = build.moved(&record, &map, loops);
        if let Some(op) = contest {
            let (old, term) = (call_components(build.pipeline, winner, &record.args, stage.span), record.values[1]);
            let (low, high) = if op == BinaryOp::Min { (term, old[1]) } else { (old[1], term) };
            let (is_better, is_nan) =
                (build.binary(BinaryOp::Lt, low, high), build.binary(BinaryOp::Ne, old[1], old[1]));
            let first_value = build.pipeline.funcs[winner].stages[0].values[1];
            // The scheduler knows the plain comparison.
            let may_be_nan = build.as_constant(first_value).is_none_or(|value| value.to_f64().is_nan());
            let wins = if may_be_nan { build.binary(BinaryOp::Or, is_better, is_nan) } else { is_better };
            record.values.iter_mut().zip(old).for_each(|(new, old)| *new = build.select(wins, *new, old));
        }
        build.add_stage(winner, record);

        let mut seed = self.seed(&stage, self.adjoint);
        let build = &mut *self.build;
        let kept = build.call(winner, &stage.args)[0];
        let guard = build.binary(BinaryOp::Eq, kept, step);
        seed.roots.iter_mut().for_each(|(_, flow)| *flow = Flow { guard, masking: Masking::Selected, ..*flow });
        self.seeds.push(seed);
        let read = build.whole_read(Variable::Func(self.func), self.adjoint, &self.domain);
        let kept = build.call(winner, &read.args)[0];
        Some(vec![Read { guard: build.binary(BinaryOp::Eq, kept, none), masking: Masking::Selected, ..read }])
    }

    /// An update that changes each point again and again, by the loops `repeats`. With another dimension for those
    /// steps it is a scan, which keeps every value.
    fn fold(&mut self, index: usize, stage: &Stage, repeats: &[ForLoop]) -> Fallible<Vec<Read>> {
        let (before, (mut vars, point, mut map)) = (self.state(index - 1), self.new_point());
        let stage = self.unconditional(stage);
        let build = &mut *self.build;
        vars.push(new_var(build.pipeline, "step", stage.span).0);
        let first = call_components(build.pipeline, before, &point, stage.span);
        let history = build.define("history", &vars, first);

        let swept: Vec<ForLoop> = stage.loops.iter().filter(|each| !repeats.contains(each)).copied().collect();
        let (mut loops, (steps, step)) = (build.copy_loops(&swept, &mut map), build.flatten(repeats, &mut map));
        loops.push(steps);
        let (stage, previous) = (build.moved(&stage, &map, loops), build.offset(step, -1));
        let mut stage = build.redirected(&stage, self.func, &|_| history, Some(previous));
        stage.args.push(step);
        build.add_stage(history, stage);

        let mut last = build.whole_read(Variable::Func(history), self.adjoint, &self.domain);
        last.args.push(build.offset(steps.end, -1));
        let mut inner = seeds(build, history, &[last])?;
        let definition = inner.pop().ok_or_else(|| Diagnostic::bug("a definition has no seed"))?;
        self.seeds.extend(inner);
        backward::reads(build, &definition, &FxHashSet::from_iter([Variable::Func(before)]))
    }

    /// `stage` with its condition as a choice between the new values and the old.
    pub fn unconditional(&mut self, stage: &Stage) -> Stage {
        let Some(condition) = stage.condition else { return stage.clone() };
        let old = call_components(self.build.pipeline, self.func, &stage.args, stage.span);
        let values = stage.values.iter().zip(old).map(|(&new, old)| self.build.select(condition, new, old)).collect();
        Stage { values, condition: None, ..stage.clone() }
    }
}
