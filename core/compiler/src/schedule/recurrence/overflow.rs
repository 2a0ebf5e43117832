//! Proves that an integer recurrence of sums, minima and maxima never wraps. Only then does `+` distribute over them.

use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{definition, new_var, rewrite_stage};
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Type, VarId};

use super::ScanStage;
use crate::schedule::Schedule;
use crate::schedule::sweep::SelfRead;

/// One component of a stage, with variables in place of its reads of that component.
struct Step {
    value: ExprId,
    /// For a read of the old value at the point itself, and for a read of any other point.
    old: VarId,
    carried: VarId,
    /// The ranges of its `for` names.
    loops: Vec<(VarId, Interval)>,
}

impl Step {
    fn bindings(&self, old: Interval, carried: Interval) -> Vec<(VarId, Interval)> {
        [&[(self.old, old), (self.carried, carried)], &self.loops[..]].concat()
    }

    /// The values that there may be after one more step.
    fn grown(&self, intervals: &mut IntervalAnalysis, old: Interval, carried: Interval) -> Interval {
        carried.union(intervals.of(self.value, &self.bindings(old, carried)))
    }
}

impl Schedule {
    /// A type in which the recurrence's steps compose exactly, if the recurrence itself can't wrap.
    pub(super) fn type_without_overflow(&mut self, func: FuncId, stage: &ScanStage, component: usize) -> Option<Type> {
        let ty = Some(self.func(func).types[component]).filter(|ty| !ty.is_64_bit())?;
        let (whole, count) =
            (Interval::of_type(ty), self.coordinates(stage.places[stage.direction?.dimension])?.extent());
        let earlier = |index| self.step_of(func, index, component, self.func(func).stages[index].values[component]);
        let earlier: Vec<Step> = (0..stage.stage).map(earlier).collect::<Option<_>>()?;
        let step = self.step_of(func, stage.stage, component, stage.values[component])?;

        let intervals = &mut IntervalAnalysis::for_any_params(&self.pipeline, &self.arguments);
        let defined = intervals.of(earlier[0].value, &[]);
        let old = earlier[1..].iter().fold(defined, |old, step| {
            let first = step.grown(intervals, old, old);
            if step.grown(intervals, old, first) == first { first } else { whole }
        });
        // Sums, minima and maxima never widen a gap, so no step moves the ends further than the one before it did.
        let first = step.grown(intervals, old, old);
        let second = step.grown(intervals, old, first);
        let reach = |from: i64, to: i64| from.saturating_add((to - from).saturating_mul(count));
        let carried = Interval::new(reach(first.lo, second.lo), reach(first.hi, second.hi));
        whole.contains(carried).then_some(())?;

        let (exprs, bindings) = (&self.pipeline.exprs, step.bindings(old, carried));
        let magnitude = |range: Interval| range.lo.abs().max(range.hi.abs()) as f64;
        let is_carried = |expr: &ExprId| exprs[*expr].free_vars.contains(&step.carried);
        let mut largest = magnitude(carried);
        for expr in exprs.reachable([step.value]).into_iter().filter(is_carried) {
            let mut repeats = 1.0;
            if let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) = exprs[expr].kind {
                let [left, right] = [left, right].map(|operand| intervals.range_of(operand, &bindings));
                whole.contains(left.exact_binary(op, right).interval()).then_some(())?;
                repeats = count as f64;
            }
            let operands = exprs.operands(expr).into_iter().filter(|operand| !is_carried(operand));
            largest += operands.map(|operand| repeats * magnitude(intervals.of(operand, &bindings))).sum::<f64>();
        }
        // Neutral elements lie a quarter of the way round the type, and must stay beyond every true value.
        [Type::I32, Type::I64].into_iter().find(|ty| largest < f64::from(ty.bits() - 4).exp2())
    }

    fn step_of(&mut self, func: FuncId, stage: usize, component: usize, value: ExprId) -> Option<Step> {
        let (reads, update) = (self.sweep(func, stage)?.reads, self.func(func).stages[stage].clone());
        let [old, carried] = ["old", "carried"].map(|name| new_var(&mut self.pipeline, name, update.span).0);
        let is_earlier =
            |expr: ExprId| reads.iter().any(|read: &SelfRead| read.expr == expr && !read.is_of_own_point());
        let alone = definition(Vec::new(), vec![value], update.span);
        let rewritten = rewrite_stage(&mut self.pipeline.exprs, &alone, |exprs, expr| match exprs[expr].kind {
            ExprKind::Call { func: callee, component: read, .. } if (callee, read) == (func, component) => {
                let var = if is_earlier(expr) { carried } else { old };
                Some(exprs.push(ExprKind::Var(var), exprs[expr].ty, update.span))
            }
            _ => None,
        });
        let range = |each| {
            let (start, count) = self.range(each);
            (each.var, Interval::from_extent(start.into(), count.max(1)))
        };
        Some(Step { value: rewritten.values[0], old, carried, loops: update.loops.iter().map(range).collect() })
    }
}
