//! `for` blocks. A *tape* holds the states at the start of each step, and a reverse scan gives their adjoints.

use rustc_hash::FxHashSet;

use super::build::{Builder, VarMap, slope_type};
use super::intervals::Scope;
use super::linear::Linear;
use super::read::{Axis, Flow, Masking, Seed, scope_of};
use super::{Fallible, Variable, backward};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_TUPLE_COMPONENTS;
use crate::rewrite::{call_components, copy_vars, new_var};
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Loop, Stage, State, Type, VarId};

/// How many `min`s and `max`es in a loop's ends are looked into, to bound their distance.
const MAX_CASES: u32 = 4;

/// A loop with no `break` and a static trip count.
struct Steps {
    /// Read as a `Local`, from 0.
    step: VarId,
    count: ExprId,
    /// The loop's own, and then whether it has ended, if it may do so early.
    states: Vec<State>,
}

/// Where the adjoints of a loop's results go.
#[derive(Clone)]
pub struct Unrolled {
    /// Of the states' first values.
    pub firsts: Vec<(ExprId, Flow)>,
    /// Of the next values at each step of `axis`, in which the tape stands for the states.
    pub nexts: Vec<(ExprId, Flow)>,
    pub axis: Axis,
}

impl Builder<'_> {
    /// `adjoints` has one for each state, at each point of `axes`.
    pub fn through_loop(
        &mut self,
        expr: ExprId,
        each: &Loop,
        adjoints: &[ExprId],
        axes: &[Axis],
    ) -> Fallible<Unrolled> {
        let ends = axes.iter().flat_map(|axis| &axis.safe);
        let key: Vec<ExprId> = adjoints.iter().chain([&expr]).chain(ends).map(|&it| self[it].class).collect();
        if let Some(known) = self.caches.loops.get(&key) {
            return Ok(known.clone());
        }
        let own_axes: Vec<Axis> = axes.iter().filter(|axis| self.depends_on(expr, &[axis.var])).copied().collect();
        let steps = self.steps(each, &scope_of(&own_axes))?;
        MAX_TUPLE_COMPONENTS.check(steps.states.len(), each.span)?;
        let ((step_var, step), free) = (new_var(self.pipeline, "step", each.span), self[expr].free_vars.to_vec());
        let axis = Axis::new(step_var, [self.int(0), self.offset(steps.count, -1)]);
        let (tape, point) = (self.tape(&steps, &free), self.point(&[&free[..], &[step_var]].concat()));
        let recorded = call_components(self.pipeline, tape, &point, each.span);
        let nexts = self.next_values(&steps, &recorded, step);

        // The Jacobian of a step: for each float state, the slopes of its next value by all states.
        let floats: Vec<usize> = (0..nexts.len()).filter(|&state| self[nexts[state]].ty.is_float()).collect();
        let (mut jacobian, step_axes, guard) = (Vec::new(), [&[axis], &own_axes[..]].concat(), self.always());
        for &state in &floats {
            let flow =
                Flow { value: self.float(slope_type(self[nexts[state]].ty), 1.0), guard, masking: Masking::None };
            let seed = Seed { roots: vec![(nexts[state], flow)], axes: step_axes.clone(), stored: Vec::new() };
            let reads = backward::reads(self, &seed, &FxHashSet::from_iter([Variable::Func(tape)]))?;
            jacobian.push(match &reads[..] {
                [read] if self.same_axes(&read.axes, &step_axes) => {
                    read.values.iter().map(|&slope| self.guarded(read.guard, slope)).collect()
                }
                _ => {
                    let slopes = self.accumulate(Variable::Func(tape), &reads, None).func;
                    self.call(slopes, &point)
                }
            });
        }

        let last: Vec<ExprId> = floats.iter().map(|&state| adjoints[state]).collect();
        let is_identity = floats.iter().zip(&jacobian).all(|(&row, slopes): (_, &Vec<ExprId>)| {
            floats.iter().all(|&column| self.is_number(slopes[column], if row == column { 1.0 } else { 0.0 }))
        });
        // A loop that only adds to its states needs neither the scan nor the tape.
        let [at_start, after_step] = if is_identity {
            [last.clone(), last]
        } else {
            let is_used = |var: &VarId| free.contains(var) || last.iter().any(|&it| self.depends_on(it, &[*var]));
            let mut vars: Vec<VarId> = axes.iter().map(|axis| axis.var).filter(is_used).collect();
            vars.sort_unstable();
            let rows: Vec<Vec<ExprId>> =
                jacobian.iter().map(|row| floats.iter().map(|&it| row[it]).collect()).collect();
            let (scan, point) = (self.adjoint_scan(&vars, (step_var, steps.count), &last, &rows), self.point(&vars));
            [self.int(0), self.offset(step, 1)].map(|at| self.call(scan, &[&point[..], &[at]].concat()))
        };
        // A state that the loss ignores may be anything.
        let flow = |value| Flow { value, guard, masking: Masking::Selected };
        let firsts = floats.iter().zip(at_start).filter_map(|(&it, value)| Some((each.states[it].first?, flow(value))));
        let nexts = floats.iter().zip(after_step).map(|(&state, value)| (nexts[state], flow(value)));
        let unrolled = Unrolled { firsts: firsts.collect(), nexts: nexts.collect(), axis };
        self.caches.loops.insert(key, unrolled.clone());
        Ok(unrolled)
    }

    fn steps(&mut self, each: &Loop, scope: &Scope) -> Fallible<Steps> {
        let [start, end] = [each.counter.start, each.counter.end].map(|end| self.lift_reductions(end));
        let length = self.linear(end).plus(-1, &self.linear(start));
        let count = self.greatest(&length, scope, MAX_CASES).ok_or_else(|| {
            Diagnostic::unsupported(self[each.counter.end].span, "`grad` needs a bound on the steps of this loop")
                .hint("give it one, as in `min(end, 100)`")
        })?;
        let (step_var, length) = (new_var(self.pipeline, "step", each.span).0, self.expr_of(&length));
        let (step, last) = (self.push(ExprKind::Local(step_var), Type::I32), self.offset(end, -1));
        let mut counter = if each.counter.reversed { self.plus(last, -1, step) } else { self.plus(start, 1, step) };

        let (mut states, mut exits) = (each.states.clone(), each.exits.clone());
        let locals = states.iter().map(|state| self.push(ExprKind::Local(state.var), self[state.next].ty));
        let (unchanged, mut is_over) = (locals.collect::<Vec<_>>(), self.float(Type::Bool, 0.0));
        if !self.is_static(length) {
            is_over = self.binary(BinaryOp::Le, length, step);
            // The steps past the end still read, so keep them where the real ones do.
            let least = self.bounds(start, scope)[0].unwrap_or(start);
            let greatest = self.bounds(last, scope)[1].unwrap_or(last);
            counter = self.clamp(counter, [least, greatest]);
        }
        for (index, state) in states.iter_mut().enumerate() {
            state.first = state.first.map(|first| self.lift_reductions(first));
            state.next = exits.iter().rfold(state.next, |next, exit| self.select(exit.when, exit.values[index], next));
        }
        if let Some(exit) = exits.pop() {
            let (var, first) = (new_var(self.pipeline, "is_over", each.span).0, Some(self.float(Type::Bool, 0.0)));
            let has_left = self.push(ExprKind::Local(var), Type::Bool);
            is_over = self.binary(BinaryOp::Or, is_over, has_left);
            let next = exits.iter().chain([&exit]).fold(is_over, |any, exit| self.binary(BinaryOp::Or, any, exit.when));
            states.push(State { var, first, next, length: None });
        }
        let mut nexts: Vec<ExprId> = states.iter().map(|state| state.next).collect();
        nexts.iter_mut().zip(unchanged).for_each(|(next, old)| *next = self.select(is_over, old, *next));
        let nexts = self.without_reports(&crate::rewrite::definition(Vec::new(), nexts, each.span)).values;
        let nexts = self.substitute(&nexts, &VarMap::from_iter([(each.counter.var, counter)]));
        states.iter_mut().zip(nexts).for_each(|(state, next)| state.next = next);
        Ok(Steps { step: step_var, count: self.at_least_zero(count), states })
    }

    /// An upper bound on `sum`. Like terms cancel inside `min` and `max` too, so `x - 2..min(x + 3, W)` has five steps.
    fn greatest(&mut self, sum: &Linear, scope: &Scope, depth: u32) -> Option<ExprId> {
        for &(term, coefficient) in sum.terms.iter().filter(|_| depth > 0) {
            if let ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) = self[term].kind
                && !self.is_static(term)
            {
                let [left, right] = [left, right].map(|operand| {
                    let replaced = sum.clone().without(term).plus(coefficient, &self.linear(operand));
                    self.greatest(&replaced, scope, depth - 1)
                });
                let either_will_do = (op == BinaryOp::Min) == (coefficient > 0);
                return match left.zip(right) {
                    Some((left, right)) => {
                        Some(self.extreme(if either_will_do { BinaryOp::Min } else { BinaryOp::Max }, left, right))
                    }
                    None => left.or(right).filter(|_| either_will_do),
                };
            }
        }
        let sum = self.expr_of(sum);
        self.bounds(sum, scope)[1]
    }

    fn next_values(&mut self, steps: &Steps, states: &[ExprId], step: ExprId) -> Vec<ExprId> {
        let map = steps.states.iter().map(|state| state.var).zip(states.iter().copied()).chain([(steps.step, step)]);
        self.substitute(&steps.states.iter().map(|state| state.next).collect::<Vec<_>>(), &map.collect())
    }

    /// A Func of the variables `free` and of the step.
    fn tape(&mut self, steps: &Steps, free: &[VarId]) -> FuncId {
        let (mut vars, mut point) = copy_vars(self.pipeline, free);
        let map: VarMap = free.iter().copied().zip(point.iter().copied()).collect();
        let ((var, at), zero) = (new_var(self.pipeline, "step", self.span), self.int(0));
        vars.push(var);
        let locals: Vec<VarId> = steps.states.iter().map(|state| state.var).collect();
        let nodes = self.pipeline.exprs.reachable(steps.states.iter().map(|state| state.next));
        // An update can't read its own Func in a reduction, and its values have no bounds to index by. Then each point
        // of the tape runs the loop that far by itself.
        let must_rerun = nodes.into_iter().any(|node| {
            matches!(self[node].kind, ExprKind::Reduce { .. } | ExprKind::Loop { .. } | ExprKind::Call { .. })
                && self.depends_on(node, &locals)
        });
        if must_rerun {
            let counter = ForLoop { var: steps.step, start: zero, end: at, reversed: false };
            let each = Loop { counter, states: steps.states.clone(), exits: Vec::new(), span: self.span };
            let id = self.pipeline.exprs.loops.push(each);
            let result =
                |(component, state): (usize, &State)| self.push(ExprKind::Loop { id, component }, self[state.next].ty);
            let results: Vec<ExprId> = steps.states.iter().enumerate().map(result).collect();
            let results = self.substitute(&results, &map.into_iter().chain([(var, at)]).collect());
            return self.define("tape", &vars, results);
        }
        let firsts: Vec<ExprId> = steps.states.iter().filter_map(|state| state.first).collect();
        let firsts = self.substitute(&firsts, &map);
        let (tape, (var, step)) = (self.define("tape", &vars, firsts), new_var(self.pipeline, "step", self.span));
        let before = call_components(self.pipeline, tape, &[&point[..], &[step]].concat(), self.span);
        let values = self.next_values(steps, &before, step);
        let mut values = self.substitute(&values, &map);
        // As a total, an integer would no longer wrap.
        for value in values.iter_mut() {
            if self[*value].ty.is_integer() {
                *value = self.push(ExprKind::Cast(*value), self[*value].ty);
            }
        }
        point.push(self.offset(step, 1));
        let loops = vec![ForLoop { var, start: zero, end: self.offset(steps.count, -1), reversed: false }];
        self.add_stage(tape, Stage { args: point, values, loops, condition: None, span: self.span });
        tape
    }

    /// A Func of `free` and of the step, which holds the adjoints of the states at the start of that step.
    fn adjoint_scan(
        &mut self,
        free: &[VarId],
        (step_var, count): (VarId, ExprId),
        last: &[ExprId],
        jacobian: &[Vec<ExprId>],
    ) -> FuncId {
        let (mut vars, mut point) = copy_vars(self.pipeline, free);
        let ((var, step), zero) = (new_var(self.pipeline, "step", self.span), self.int(0));
        let map: VarMap = free.iter().copied().zip(point.iter().copied()).chain([(step_var, step)]).collect();
        vars.push(new_var(self.pipeline, "step", self.span).0);
        let last = self.substitute(last, &map);
        let (scan, following) = (self.define("steps", &vars, last), self.offset(step, 1));
        let later = call_components(self.pipeline, scan, &[&point[..], &[following]].concat(), self.span);
        let slopes = self.substitute(&jacobian.concat(), &map);
        let column = |column: usize| {
            let ty = self[later[column]].ty;
            let term = |(row, &later): (usize, &ExprId)| {
                let (later, slope) = (self.cast(later, ty), slopes[row * jacobian.len() + column]);
                self.absorbing(BinaryOp::Mul, later, slope)
            };
            let terms: Vec<ExprId> = later.iter().enumerate().map(term).collect();
            self.total(ty, &terms)
        };
        let values = (0..later.len()).map(column).collect();
        point.push(step);
        let loops = vec![ForLoop { var, start: zero, end: count, reversed: true }];
        self.add_stage(scan, Stage { args: point, values, loops, condition: None, span: self.span });
        scan
    }
}
