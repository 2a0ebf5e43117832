//! Predicates each `require` on the conditions of the `select` and `mux` arms around it. Both arms are evaluated, and
//! it must not fire in the one that isn't taken.
//!
//! A small Func with a `require` is inlined where an arm calls it, since a stored Func would be computed for both arms.

use std::borrow::Cow;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::exact::rebuilt;
use crate::evaluate::{LoopValues, step_count};
use crate::rewrite::{rebuilt_loop, substitute_vars};
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, Exprs, FuncId, LoopId, Pipeline, Reduction, ReductionId, ReportKind, Scalar,
    Stage, Type, UnaryOp, VarId,
};

/// The most operations that inlining one call may add.
const MAX_INLINED_OPERATIONS: u64 = 2048;
/// A shared node is copied for each path to it, and paths can multiply exponentially.
const MAX_PREDICATED_COPIES: usize = 1 << 16;

/// The condition under which an expression's value is used. `None` is always.
type Guard = Option<ExprId>;

struct Predicator {
    pipeline: Pipeline,
    /// The Funcs with a `require` that can be inlined, and the operations that they then take.
    inlinable: FxHashMap<FuncId, u64>,
    /// For each expression: whether it contains a `require`, or a call of one of those Funcs.
    requires: IndexVec<ExprId, bool>,
    guarded: FxHashMap<(ExprId, Guard), ExprId>,
    reductions: FxHashMap<(ReductionId, Guard), ReductionId>,
    loops: FxHashMap<(LoopId, Guard), LoopId>,
    /// The counters of the loops whose bodies are being visited.
    counters: Vec<VarId>,
}

fn is_require(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Report { kind: ReportKind::Failure, .. })
}

pub fn predicate_requirements<'a>(pipeline: &'a Pipeline, arguments: &Arguments) -> Cow<'a, Pipeline> {
    if !pipeline.exprs.indices().any(|expr| is_require(&pipeline.exprs[expr].kind)) {
        return Cow::Borrowed(pipeline);
    }
    let (requires, guarded, reductions, loops, counters) = Default::default();
    let inlinable = inlinable(pipeline, arguments);
    let mut predicator =
        Predicator { pipeline: pipeline.clone(), inlinable, requires, guarded, reductions, loops, counters };
    for func in pipeline.realization_order() {
        for (index, stage) in pipeline.funcs[func].stages.iter().enumerate() {
            let mut all = |roots: &[ExprId]| roots.iter().map(|&root| predicator.guard(root, None)).collect::<Vec<_>>();
            let (args, values, condition) =
                (all(&stage.args), all(&stage.values), all(stage.condition.as_slice()).pop());
            predicator.pipeline.funcs[func].stages[index] = Stage { args, values, condition, ..stage.clone() };
        }
    }
    Cow::Owned(predicator.pipeline)
}

fn inlinable(pipeline: &Pipeline, arguments: &Arguments) -> FxHashMap<FuncId, u64> {
    let (exprs, mut found) = (&pipeline.exprs, FxHashMap::default());
    for func in pipeline.realization_order() {
        let [only] = &pipeline.funcs[func].stages[..] else { continue };
        let (mut requires, mut operations, mut steps) = (false, 0u64, 1u64);
        for kind in exprs.reachable(only.values.clone()).into_iter().map(|expr| &exprs[expr].kind) {
            let callee = if let ExprKind::Call { func, .. } = kind { found.get(func).copied() } else { None };
            (requires, operations) =
                (requires || is_require(kind) || callee.is_some(), operations + callee.unwrap_or(1));
            if let ExprKind::Reduce { reduction, .. } = *kind {
                let loops =
                    exprs.reductions[reduction].loops.iter().map(|each| LoopValues::of(pipeline, arguments, each));
                steps = steps.saturating_mul(step_count(&loops.collect::<Vec<_>>()).max(1));
            }
        }
        let operations = operations.saturating_mul(steps);
        found.extend((requires && operations <= MAX_INLINED_OPERATIONS).then_some((func, operations)));
    }
    found
}

fn both(exprs: &mut Exprs, guard: Guard, condition: ExprId) -> ExprId {
    guard.map_or(condition, |guard| exprs.binary(BinaryOp::And, guard, condition, exprs[condition].span))
}

fn not(exprs: &mut Exprs, condition: ExprId) -> ExprId {
    exprs.push(ExprKind::Unary(UnaryOp::Not, condition), Type::Bool, exprs[condition].span)
}

impl Predicator {
    fn requires(&mut self, expr: ExprId) -> bool {
        let exprs = &self.pipeline.exprs;
        for next in (self.requires.len()..=expr.index()).map(ExprId::from_index) {
            let calls = matches!(&exprs[next].kind, ExprKind::Call { func, .. } if self.inlinable.contains_key(func));
            let inherits = exprs.operands(next).iter().any(|operand| self.requires[*operand]);
            self.requires.push(calls || inherits || is_require(&exprs[next].kind));
        }
        self.requires[expr]
    }

    fn guard(&mut self, expr: ExprId, guard: Guard) -> ExprId {
        if let Some(&known) = self.guarded.get(&(expr, guard)) {
            return known;
        }
        if !self.requires(expr) || self.guarded.len() > MAX_PREDICATED_COPIES {
            return expr;
        }
        let node = self.pipeline.exprs[expr].clone();
        let kind = match node.kind {
            ExprKind::Select { condition, then, otherwise } => {
                let condition = self.guard(condition, guard);
                let unless = not(&mut self.pipeline.exprs, condition);
                let [then, otherwise] = [(then, condition), (otherwise, unless)].map(|(it, c)| self.arm(it, guard, c));
                ExprKind::Select { condition, then, otherwise }
            }
            ExprKind::Mux { index, arms } => {
                let index = self.guard(index, guard);
                let arm = |(position, &arm): (usize, &ExprId)| {
                    let is_taken = self.takes(index, position, arms.len());
                    self.arm(arm, guard, is_taken)
                };
                ExprKind::Mux { index, arms: arms.iter().enumerate().map(arm).collect() }
            }
            ExprKind::Call { func, args, component } if guard.is_some() && self.may_inline(func) => {
                let callee = self.pipeline.funcs[func].clone();
                let args = callee.vars.into_iter().zip(args).collect();
                let inlined = substitute_vars(&mut self.pipeline.exprs, &callee.stages[0], &args).values[component];
                let result = self.guard(inlined, guard);
                return *self.guarded.entry((expr, guard)).or_insert(result);
            }
            ExprKind::Reduce { reduction, component } => {
                ExprKind::Reduce { reduction: self.reduction(reduction, guard), component }
            }
            ExprKind::Loop { id, component } => ExprKind::Loop { id: self.sequential_loop(id, guard), component },
            ExprKind::Store { array, index, value, when } => {
                let (array, when) = (self.guard(array, guard), self.guard(when, guard));
                let [index, value] = [index, value].map(|operand| self.arm(operand, guard, when));
                ExprKind::Store { array, index, value, when }
            }
            kind => {
                let mut kind = kind.map_operands(|operand| self.guard(operand, guard));
                if let ExprKind::Report { kind: ReportKind::Failure, when, .. } = &mut kind {
                    *when = both(&mut self.pipeline.exprs, guard, *when);
                }
                kind
            }
        };
        let result = rebuilt(&mut self.pipeline.exprs, expr, kind, node.ty);
        *self.guarded.entry((expr, guard)).or_insert(result)
    }

    /// A copy of a loop inside that loop would rebind its variables.
    fn may_inline(&self, func: FuncId) -> bool {
        let exprs = &self.pipeline.exprs;
        let is_open = |expr: ExprId| match exprs[expr].kind {
            ExprKind::Loop { id, .. } => self.counters.contains(&exprs.loops[id].counter.var),
            _ => false,
        };
        let nodes = || exprs.reachable(self.pipeline.funcs[func].stages[0].roots());
        self.inlinable.contains_key(&func) && (self.counters.is_empty() || !nodes().into_iter().any(is_open))
    }

    fn sequential_loop(&mut self, id: LoopId, guard: Guard) -> LoopId {
        if let Some(&known) = self.loops.get(&(id, guard)) {
            return known;
        }
        let exprs = &mut self.pipeline.exprs;
        let mut new = exprs.loops[id].clone();
        // A step may not be reached. This is always true, and keeps a `require` from being moved out of the loop.
        let counter = exprs.push(ExprKind::Local(new.counter.var), Type::I32, new.span);
        let is_reached = exprs.binary(BinaryOp::Eq, counter, counter, new.span);
        let inner = Some(both(exprs, guard, is_reached));
        let firsts = new.states.iter_mut().filter_map(|state| state.first.as_mut());
        for operand in [&mut new.counter.start, &mut new.counter.end].into_iter().chain(firsts) {
            *operand = self.guard(*operand, guard);
        }
        self.counters.push(new.counter.var);
        for exit in &mut new.exits {
            exit.when = self.guard(exit.when, inner);
            exit.values.iter_mut().for_each(|value| *value = self.arm(*value, inner, exit.when));
        }
        new.states.iter_mut().for_each(|state| state.next = self.guard(state.next, inner));
        self.counters.pop();
        *self.loops.entry((id, guard)).or_insert(rebuilt_loop(&mut self.pipeline.exprs, id, new))
    }

    fn arm(&mut self, arm: ExprId, guard: Guard, is_taken: ExprId) -> ExprId {
        let guard = both(&mut self.pipeline.exprs, guard, is_taken);
        self.guard(arm, Some(guard))
    }

    /// Whether a `mux` of `count` arms takes the one at `position`. As a `u32`, a negative index is past the last.
    fn takes(&mut self, index: ExprId, position: usize, count: usize) -> ExprId {
        let (exprs, op) = (&mut self.pipeline.exprs, if position + 1 == count { BinaryOp::Le } else { BinaryOp::Eq });
        let span = exprs[index].span;
        let wrapped = exprs.push(ExprKind::Cast(index), Type::I32, span);
        let (position, index) =
            (exprs.constant(Scalar::from_i64(Type::U32, position as i64), span), exprs.cast(wrapped, Type::U32));
        exprs.binary(op, position, index, span)
    }

    fn reduction(&mut self, id: ReductionId, guard: Guard) -> ReductionId {
        if let Some(&known) = self.reductions.get(&(id, guard)) {
            return known;
        }
        let old = self.pipeline.exprs.reductions[id].clone();
        let filter = old.filter.map(|filter| self.guard(filter, guard));
        let new =
            Reduction { filter, values: old.values.iter().map(|&it| self.guard(it, guard)).collect(), ..old.clone() };
        let new = if new == old { id } else { self.pipeline.exprs.reductions.push(new) };
        *self.reductions.entry((id, guard)).or_insert(new)
    }
}
