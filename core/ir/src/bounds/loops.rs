//! The ranges of a sequential loop's counter and states.
//!
//! The states' ranges are a fixed point, found with widening and then narrowed. Widening loses a state that grows at
//! every step, such as a count, so an induction variable is also bounded by its increment times the trip count.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::analysis::{IntervalAnalysis, ScopeId, binding_for};
use crate::interval::{Interval, Range};
use crate::{BinaryOp, ExprId, ExprKind, Exprs, Loop, LoopId, Type, VarId};

/// A loop of at most this many steps is followed step by step, with no widening.
const MAX_FOLLOWED_STEPS: i64 = 32;
const ROUNDS_BEFORE_WIDENING: i64 = 3;
const NARROWING_ROUNDS: u32 = 2;
/// How many loop bodies one query analyses before it gives states their types' ranges. Nesting multiplies the rounds.
const MAX_BODIES: u32 = 2048;
/// How many operations of a range's ends are looked through, to find the distance between them.
const MAX_END_OPERATIONS: u32 = 64;

/// What holds of a loop wherever it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopBounds {
    /// The greatest trip count.
    pub steps: i64,
    pub counter: Interval,
}

pub(super) struct LoopRanges {
    pub bounds: LoopBounds,
    /// By state: its range at the start of any step.
    pub states: Vec<Range>,
    pub results: Vec<Range>,
    /// By state: how far it can end from its first value, if it is an induction variable.
    drifts: Vec<Option<Range>>,
}

/// `constant` plus the `terms`, each added or subtracted.
#[derive(Clone, Default)]
struct Sum {
    terms: Vec<(ExprId, i64)>,
    constant: i64,
}

impl IntervalAnalysis<'_> {
    /// `None` if it needs results that it has just put on the worklist, as are the other `Option`s here.
    pub(super) fn try_loop(&mut self, outer: ScopeId, expr: ExprId, id: LoopId) -> Option<Rc<LoopRanges>> {
        let exprs = &self.pipeline.exprs;
        let (each, outer) = (&exprs.loops[id], self.restricted(outer, expr));
        if let Some(known) = self.loops.get(&(outer, id)) {
            return Some(known.clone());
        }
        let bounds = self.counter_bounds(outer, each)?;
        let types: Vec<Type> = each.states.iter().map(|state| exprs[state.next].ty).collect();
        let mut ranges = LoopRanges {
            bounds,
            states: types.iter().map(|&ty| Range::of_type(ty)).collect(),
            results: Vec::new(),
            drifts: vec![None; types.len()],
        };
        match each.states.iter().map(|state| state.first).collect::<Option<Vec<ExprId>>>() {
            Some(firsts) if self.loop_bodies < MAX_BODIES => self.solve(outer, each, &firsts, &mut ranges)?,
            Some(_) => ranges.results.clone_from(&ranges.states),
            None => {
                let stored = |&next: &ExprId| match exprs[next].kind {
                    ExprKind::Store { value, .. } => value,
                    _ => next,
                };
                let values: Vec<ExprId> = each.states.iter().map(|state| stored(&state.next)).collect();
                let body = self.body_scope(outer, each, &ranges);
                ranges.results = self.ranges(body, &values)?;
            }
        }
        Some(self.loops.entry((outer, id)).or_insert(Rc::new(ranges)).clone())
    }

    fn solve(&mut self, outer: ScopeId, each: &Loop, firsts: &[ExprId], ranges: &mut LoopRanges) -> Option<()> {
        let (exprs, steps, firsts) = (&self.pipeline.exprs, ranges.bounds.steps, self.ranges(outer, firsts)?);
        let nexts: Vec<ExprId> = each.states.iter().map(|state| state.next).collect();
        let whole = std::mem::replace(&mut ranges.states, firsts.clone());
        for round in 1..steps {
            let body = self.body_scope(outer, each, ranges);
            let (widens, mut has_grown) = (round > ROUNDS_BEFORE_WIDENING && steps > MAX_FOLLOWED_STEPS, false);
            for ((range, next), whole) in ranges.states.iter_mut().zip(self.ranges(body, &nexts)?).zip(&whole) {
                has_grown |= !range.contains(next);
                let far = if widens { *whole } else { next };
                range.lo = if next.lo < range.lo { far.lo } else { range.lo };
                range.hi = if next.hi > range.hi { far.hi } else { range.hi };
            }
            if !has_grown {
                break;
            }
        }
        for _ in 0..NARROWING_ROUNDS {
            let body = self.body_scope(outer, each, ranges);
            for (state, next) in self.ranges(body, &nexts)?.into_iter().enumerate() {
                let (var, ty) = (each.states[state].var, exprs[nexts[state]].ty);
                let mut increments = Some(Range::ZERO).filter(|_| ty.is_integer());
                let mut memo = FxHashMap::default();
                for outcome in each.outcomes(state).filter(|_| ty.is_integer()) {
                    let increment = self.increment(body, outcome, var, &mut memo)?;
                    increments = increments.zip(increment).map(|(all, one)| all.union(one));
                }
                let after = |steps: i64| increments.map(|increments| increments * Range::point(steps.max(0) as f64));
                let by_induction = after(steps - 1).map_or(whole[state], |drift| (firsts[state] + drift).wrap(ty));
                ranges.states[state] = ranges.states[state].clamp(firsts[state].union(next)).clamp(by_induction);
                ranges.drifts[state] = after(steps);
            }
        }
        let body = self.body_scope(outer, each, ranges);
        for (state, first) in firsts.into_iter().enumerate() {
            let outcomes: Vec<ExprId> = each.outcomes(state).filter(|_| steps > 0).collect();
            ranges.results.push(self.ranges(body, &outcomes)?.into_iter().fold(first, Range::union));
        }
        Some(())
    }

    /// The range of `expr - var`, if `expr` is `var` plus other integers.
    fn increment(
        &mut self,
        scope: ScopeId,
        expr: ExprId,
        var: VarId,
        memo: &mut FxHashMap<ExprId, Option<Range>>,
    ) -> Option<Option<Range>> {
        let exprs = &self.pipeline.exprs;
        if let Some(&known) = memo.get(&expr).or((!exprs[expr].free_vars.contains(&var)).then_some(&None)) {
            return Some(known);
        }
        let mut of = |operand: ExprId| self.increment(scope, operand, var, memo);
        let increment = match exprs[expr].kind {
            ExprKind::Local(_) => Some(Range::ZERO),
            ExprKind::Report { value, .. } => of(value)?,
            ExprKind::Select { then, otherwise, .. } => of(then)?.zip(of(otherwise)?).map(|(a, b)| a.union(b)),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => match (of(left)?, of(right)?) {
                (Some(left), _) => Some(left.exact_binary(op, self.ranges(scope, &[right])?[0])),
                (_, Some(right)) if op == BinaryOp::Add => Some(right + self.ranges(scope, &[left])?[0]),
                _ => None,
            },
            ExprKind::Loop { id, component } if let Some(first) = exprs.loops[id].states[component].first => {
                of(first)?.zip(self.try_loop(scope, expr, id)?.drifts[component]).map(|(first, drift)| first + drift)
            }
            _ => None,
        };
        Some(*memo.entry(expr).or_insert(increment))
    }

    fn body_scope(&mut self, outer: ScopeId, each: &Loop, ranges: &LoopRanges) -> ScopeId {
        let count = self.scopes.len();
        let bindings = self.scopes[outer].iter().copied().chain(ranges.bindings(&self.pipeline.exprs, each)).collect();
        let body = self.scope(bindings);
        self.loop_bodies += (self.scopes.len() - count) as u32;
        body
    }

    fn counter_bounds(&mut self, scope: ScopeId, each: &Loop) -> Option<LoopBounds> {
        let (start, end) = (each.counter.start, each.counter.end);
        let ends = self.ranges(scope, &[start, end])?;
        let (lo, hi) = (ends[0].interval().lo, ends[1].interval().hi);
        let distance = self.maximum(scope, Sum::default(), vec![(start, -1), (end, 1)], &mut { MAX_END_OPERATIONS })?;
        let is_bounded = Interval::new(lo, hi).is_bounded();
        let steps = distance.min(if is_bounded { hi - lo } else { i64::MAX }).max(0);
        Some(LoopBounds { steps, counter: Interval::new(lo, if is_bounded { (hi - 1).max(lo) } else { hi.max(lo) }) })
    }

    /// An upper bound on `sum` plus the `pending` terms. Like terms cancel, so `x - 2..min(x + 3, W)` has five steps.
    fn maximum(
        &mut self,
        scope: ScopeId,
        mut sum: Sum,
        mut pending: Vec<(ExprId, i64)>,
        fuel: &mut u32,
    ) -> Option<i64> {
        let exprs = &self.pipeline.exprs;
        while let Some((expr, sign)) = pending.pop() {
            *fuel = fuel.saturating_sub(1);
            match exprs[expr].kind {
                ExprKind::Const(value) => sum.constant += sign * value.to_i64(),
                ExprKind::Binary(BinaryOp::Add, a, b) if *fuel > 0 => pending.extend([(a, sign), (b, sign)]),
                ExprKind::Binary(BinaryOp::Sub, a, b) if *fuel > 0 => pending.extend([(a, sign), (b, -sign)]),
                ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) if *fuel > 0 => {
                    let mut with =
                        |arm| self.maximum(scope, sum.clone(), [&pending[..], &[(arm, sign)]].concat(), fuel);
                    let (a, b) = (with(a)?, with(b)?);
                    return Some(if (op == BinaryOp::Min) == (sign > 0) { a.min(b) } else { a.max(b) });
                }
                _ => match sum.terms.iter_mut().find(|term| exprs[term.0].class == exprs[expr].class) {
                    Some(term) => term.1 += sign,
                    None => sum.terms.push((expr, sign)),
                },
            }
        }
        let terms: Vec<ExprId> = sum.terms.iter().map(|term| term.0).collect();
        let greatest = |(range, &(_, factor)): (Range, &(ExprId, i64))| {
            // An index is taken not to overflow, so an end that has no bound must not seem to have one.
            let range = range.interval();
            let is_open = if factor > 0 { range.hi >= i32::MAX.into() } else { range.lo <= i32::MIN.into() };
            if is_open && factor != 0 { 1 << 40 } else { (range * factor).hi }
        };
        Some(sum.constant + self.ranges(scope, &terms)?.into_iter().zip(&sum.terms).map(greatest).sum::<i64>())
    }

    fn ranges(&mut self, scope: ScopeId, exprs: &[ExprId]) -> Option<Vec<Range>> {
        Some(self.get_all(scope, exprs)?.into_iter().map(|values| values.range).collect())
    }
}

impl LoopRanges {
    /// The counter's and the states', for the scope of the loop's body.
    pub fn bindings(&self, exprs: &Exprs, each: &Loop) -> Vec<(VarId, Interval)> {
        let states = each.states.iter().zip(&self.states);
        let states = states.map(|(state, &range)| (state.var, binding_for(range, exprs[state.next].ty)));
        states.chain([(each.counter.var, self.bounds.counter)]).collect()
    }
}
