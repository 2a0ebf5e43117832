//! A forward range analysis of every expression over a whole run, in which totals don't wrap.
//!
//! It holds for all values of the params that aren't [static](StaticParams).

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::totals::{FuncComponent, OperandUse, Totals};
use crate::bounds::{Regions, StaticParams};
use crate::evaluate;
use crate::interval::{Interval, Range};
use crate::{
    Addend, Arguments, ExprId, ExprKind, ForLoop, FuncId, Loop, Pipeline, Reduction, ReductionKind, Source, Type,
    UnaryOp, VarId,
};

/// An `i32` whose range exceeds this counts as arbitrary: bounds inference may have clamped it, assuming no overflow.
pub const BOUNDED_I32: Range = Range { lo: -((1 << 30) as f64), hi: (1 << 30) as f64 };

const MAX_NARROWING_ROUNDS: u32 = 4;

pub struct RangeAnalysis<'a> {
    pub pipeline: &'a Pipeline,
    pub totals: &'a Totals,
    arguments: &'a Arguments,
    static_params: StaticParams,
    exprs: IndexVec<ExprId, Range>,
    vars: FxHashMap<VarId, Range>,
    funcs: FxHashMap<FuncComponent, Range>,
    /// The counters and states of the stage's sequential loops. One that is missing has its type's range.
    locals: FxHashMap<VarId, Range>,
}

impl<'a> RangeAnalysis<'a> {
    /// Without `regions`, a Func's variables are taken to be large.
    pub fn find(
        (pipeline, arguments): (&'a Pipeline, &'a Arguments),
        totals: &'a Totals,
        order: &[(FuncId, Vec<ExprId>)],
        regions: Option<&Regions>,
    ) -> Self {
        let (static_params, exprs) = (StaticParams::of(pipeline), index_vec![Range::ZERO; pipeline.exprs.len()]);
        let (vars, funcs, locals) = Default::default();
        let mut ranges = Self { pipeline, totals, arguments, static_params, exprs, vars, funcs, locals };
        for each in pipeline.loops() {
            let (start, trip_count) = evaluate::loop_range(pipeline, arguments, each);
            ranges.vars.insert(each.var, Interval::from_extent(start.into(), trip_count.max(1)).into());
        }
        for (func, func_exprs) in order {
            for (dimension, &var) in pipeline.funcs[*func].vars.iter().enumerate() {
                let stored =
                    |regions: &Regions| regions.get(*func).map_or(Range::ZERO, |it| it.stored[dimension].into());
                ranges.vars.insert(var, regions.map_or(BOUNDED_I32, stored));
            }
            ranges.visit_func(*func, func_exprs);
        }
        ranges
    }

    /// For a total, the range of its exact value. For any other expression, a range within its type.
    pub fn of(&self, expr: ExprId) -> Range {
        self.exprs[expr]
    }

    /// The range of the value in its own type.
    pub fn wrapped(&self, expr: ExprId) -> Range {
        if self.totals.contains(expr) { self.of(expr).wrap(self.pipeline.exprs[expr].ty) } else { self.of(expr) }
    }

    pub fn of_func(&self, component: FuncComponent) -> Range {
        self.funcs[&component]
    }

    /// The exact range of one component of a `sum` of integers.
    pub fn of_sum(&self, reduction: &Reduction, component: usize) -> Range {
        let (term, vars): (_, Vec<VarId>) =
            (reduction.values[component], reduction.loops.iter().map(|it| it.var).collect());
        self.sum(self.of(term).union(Range::ZERO), &vars, self.l1_bound(term, &vars))
    }

    pub fn trip_count(&self, var: VarId) -> f64 {
        self.vars[&var].hi - self.vars[&var].lo + 1.0
    }

    pub fn steps(&self, loops: &[ForLoop]) -> f64 {
        loops.iter().map(|each| self.trip_count(each.var)).product()
    }

    fn visit_func(&mut self, id: FuncId, func_exprs: &[ExprId]) {
        let pipeline = self.pipeline;
        let func = &pipeline.funcs[id];
        for (component, &ty) in func.types.iter().enumerate() {
            let initial = match &func.source {
                Source::Table(table) => Range::around(ty, table.scalars()),
                Source::Input(_) | Source::State { .. } => Range::of_type(ty),
                Source::Computed => Range::ZERO,
            };
            self.funcs.insert((id, component), initial);
        }
        for stage in 0..func.stages.len() {
            let exprs = if func.has_updates() {
                pipeline.exprs.reachable(func.stages[stage].roots())
            } else {
                func_exprs.to_vec()
            };
            self.visit_stage(id, stage, &exprs);
        }
        if func.has_updates() {
            self.visit_all(func_exprs);
        }
    }

    fn visit_all(&mut self, exprs: &[ExprId]) {
        self.locals.clear();
        // Narrowing: each round's ranges hold, and bound the locals of loops one level deeper for the next.
        for _ in 0..MAX_NARROWING_ROUNDS {
            exprs.iter().for_each(|&expr| self.exprs[expr] = self.evaluate(expr));
            let locals = self.locals_of(exprs);
            if locals == self.locals {
                return;
            }
            self.locals = locals;
        }
    }

    fn locals_of(&self, exprs: &[ExprId]) -> FxHashMap<VarId, Range> {
        let mut locals = FxHashMap::<VarId, Range>::default();
        for &expr in exprs {
            let ExprKind::Loop { id, .. } = self.pipeline.exprs[expr].kind else { continue };
            let each = &self.pipeline.exprs.loops[id];
            let [start, end] = [each.counter.start, each.counter.end].map(|end| self.wrapped(end));
            let states = each.states.iter().enumerate().map(|(index, state)| (state.var, self.of_state(each, index)));
            for (var, range) in states.chain([(each.counter.var, Range::new(start.lo, start.lo.max(end.hi - 1.0)))]) {
                locals.entry(var).and_modify(|other| *other = other.union(range)).or_insert(range);
            }
        }
        locals
    }

    fn of_state(&self, each: &Loop, state: usize) -> Range {
        let values = each.outcomes(state).chain(each.states[state].first);
        values.map(|value| self.wrapped(value)).reduce(Range::union).expect("a state has a next value")
    }

    /// Grows the Func's ranges by what a stage can write.
    fn visit_stage(&mut self, id: FuncId, index: usize, exprs: &[ExprId]) {
        let func = &self.pipeline.funcs[id];
        let (stage, components) = (&func.stages[index], 0..func.types.len());
        let before: Vec<Range> = components.clone().map(|component| self.of_func((id, component))).collect();
        // A step may read what an earlier one wrote, so iterate to a fixed point. A range that keeps growing is widened
        // to all numbers.
        for round in 0.. {
            self.visit_all(exprs);
            let mut has_grown = false;
            for component in components.clone() {
                let (current, value, ty) =
                    (self.of_func((id, component)), self.of(stage.values[component]), func.types[component]);
                let after = match self.pipeline.addends(id, index, component) {
                    _ if index == 0 => value,
                    _ if stage.loops.is_empty() => current.union(value),
                    Some(addends) => {
                        current.union(self.accumulated((id, component), index, &addends, before[component]))
                    }
                    None => current.union(value),
                };
                let after = if after != current && round > 1 { Range::ALL } else { after };
                let after =
                    if ty.is_float() || self.totals.contains_func((id, component)) { after } else { after.wrap(ty) };
                has_grown |= after != current;
                self.funcs.insert((id, component), after);
            }
            if !has_grown || stage.loops.is_empty() {
                return;
            }
        }
    }

    /// The range after an accumulating update, given the range `before` it.
    fn accumulated(&self, (id, component): FuncComponent, index: usize, addends: &[Addend], before: Range) -> Range {
        let (exprs, stage) = (&self.pipeline.exprs, &self.pipeline.funcs[id].stages[index]);
        let args = |addend: &Addend| match &exprs[self.pipeline.without_float_cast(addend.expr)].kind {
            ExprKind::Call { args, .. } => args,
            _ => unreachable!("a carried addend is a call"),
        };
        let is_in_place = |addend: &Addend, at: usize| exprs[args(addend)[at]].class == exprs[stage.args[at]].class;
        let along = |each: &ForLoop| stage.args.iter().position(|&it| exprs[it].kind == ExprKind::Var(each.var));
        // If each step writes a different point, then an in-place read sees the value from before the update.
        let is_sweep = stage.loops.iter().all(|each| along(each).is_some());
        let is_old = |addend: &Addend| is_sweep && (0..stage.args.len()).all(|at| is_in_place(addend, at));
        let (carried, terms): (Vec<&Addend>, Vec<&Addend>) =
            addends.iter().partition(|it| it.is_carried && !is_old(it));
        let chain: Vec<VarId> = match carried[..] {
            [] => Vec::new(),
            [only] if !only.is_subtracted => {
                let is_chained = |each: &&ForLoop| along(each).is_none_or(|at| !is_in_place(only, at));
                stage.loops.iter().filter(is_chained).map(|each| each.var).collect()
            }
            _ => return Range::ALL,
        };
        let start = if carried.is_empty() { Range::ZERO } else { before };
        terms.into_iter().fold(start, |total, addend| {
            let (each, l1_bound) = match addend.is_carried {
                true => (before, self.l1_bound_before((id, component), index, &stage.args, &chain)),
                false => (self.of(addend.expr), self.l1_bound(addend.expr, &chain)),
            };
            let added = self.sum(each.union(Range::ZERO), &chain, l1_bound);
            if addend.is_subtracted { total - added } else { total + added }
        })
    }

    /// The sum of a value in `each` for all values of `vars`, whose magnitudes add up to at most `l1_bound`.
    fn sum(&self, each: Range, vars: &[VarId], l1_bound: f64) -> Range {
        let steps: f64 = vars.iter().map(|&var| self.trip_count(var)).product();
        let sum = each * Range::point(steps);
        Range::new(sum.lo.max(-l1_bound), sum.hi.min(l1_bound))
    }

    fn evaluate(&self, expr: ExprId) -> Range {
        let (exprs, ty) = (&self.pipeline.exprs, self.pipeline.exprs[expr].ty);
        if self.totals.contains(expr) && !matches!(exprs[expr].kind, ExprKind::Call { .. } | ExprKind::Reduce { .. }) {
            return exact_range(&exprs[expr].kind, |operand| self.of(operand));
        }
        let operand_range = |operand: ExprId| {
            let is_exact = self.totals.contains(operand) && OperandUse::of(exprs, expr).demanded.contains(&operand);
            if is_exact { self.of(operand) } else { self.wrapped(operand) }
        };
        match exprs[expr].kind {
            ExprKind::Const(value) => Range::around(ty, [value]),
            ExprKind::Size(size) => Interval::point(self.arguments.sizes[size.index()].into()).into(),
            ExprKind::Param(param) if self.static_params.is_static(param) => {
                Range::around(ty, [self.arguments.params[param.index()]])
            }
            ExprKind::Param(param) => Range::around(ty, self.pipeline.params[param].extremes()),
            ExprKind::Var(var) => self.vars[&var],
            ExprKind::Local(var) => self.locals.get(&var).copied().unwrap_or(Range::of_type(ty)),
            ExprKind::Loop { id, component } => self.of_state(&exprs.loops[id], component),
            ExprKind::Element { array, .. } => self.of(array),
            ExprKind::Store { array, value, .. } => self.of(array).union(self.wrapped(value)),
            _ if ty == Type::Bool => Range::of_type(ty),
            ExprKind::Cast(operand) if self.totals.contains(operand) => operand_range(operand).cast(Type::I64, ty),
            // It may be NaN, which becomes 0.
            ExprKind::Cast(operand) if exprs[operand].ty.is_float() && ty.is_integer() => {
                operand_range(operand).cast(exprs[operand].ty, ty).union(Range::ZERO)
            }
            ExprKind::Cast(operand) => operand_range(operand).cast(exprs[operand].ty, ty),
            // Unlike bounds inference, this allows for `abs` of the minimum wrapping.
            ExprKind::Unary(UnaryOp::Abs, operand) if ty.is_integer() => operand_range(operand).abs().wrap(ty),
            ExprKind::Unary(op, operand) => operand_range(operand).unary(op, ty),
            ExprKind::Binary(op, a, b) => operand_range(a).binary(op, exprs[a].ty, operand_range(b)),
            ExprKind::Call { func, component, .. } => self.of_func((func, component)),
            ExprKind::Reduce { reduction, component } => {
                let reduction = &exprs.reductions[reduction];
                let vars: Vec<VarId> = reduction.loops.iter().map(|each| each.var).collect();
                let is_empty = |each| evaluate::loop_range(self.pipeline, self.arguments, each).1 == 0;
                let may_be_empty = reduction.filter.is_some() || reduction.loops.iter().any(is_empty);
                match reduction.kind {
                    ReductionKind::Sum if self.totals.contains(expr) => self.of_sum(reduction, component),
                    ReductionKind::Sum | ReductionKind::Product => Range::of_type(ty),
                    ReductionKind::ArgMin | ReductionKind::ArgMax if component < vars.len() => {
                        self.vars[&vars[component]].union(Range::ZERO)
                    }
                    _ if may_be_empty => self.of(reduction.values[0]).union(Range::of_type(ty)),
                    _ => self.of(reduction.values[0]),
                }
            }
            ref choice => exact_range(choice, operand_range),
        }
    }
}

/// The range of an integer operation that doesn't wrap, or of a choice among values of any type.
pub fn exact_range(kind: &ExprKind, of: impl Fn(ExprId) -> Range) -> Range {
    match *kind {
        ExprKind::Cast(value) | ExprKind::Report { value, .. } => of(value),
        ExprKind::Unary(op, operand) => of(operand).exact_unary(op),
        ExprKind::Binary(op, a, b) => of(a).exact_binary(op, of(b)),
        ExprKind::Select { then, otherwise, .. } => of(then).union(of(otherwise)),
        ExprKind::Mux { ref arms, .. } => arms.iter().map(|&arm| of(arm)).reduce(Range::union).unwrap_or(Range::ZERO),
        _ => unreachable!("{kind:?} is no operation"),
    }
}
