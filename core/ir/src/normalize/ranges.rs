//! The range of every expression over a whole run, in which totals don't wrap.
//!
//! It holds for all values of the params that a plan leaves open.

use rustc_hash::FxHashMap;

use super::totals::{Flow, FuncPart, Totals};
use crate::bounds::{Regions, StaticParams};
use crate::evaluate;
use crate::interval::{Interval, Range};
use crate::{
    Addend, Arguments, ExprId, ExprKind, ForLoop, FuncId, Pipeline, Reduction, ReductionKind, Source, Type, UnaryOp,
    VarId,
};

/// An `i32` with an end beyond this may be any at all, since bounds inference takes it not to overflow.
pub const BOUNDED: Range = Range { lo: -((1 << 30) as f64), hi: (1 << 30) as f64 };

pub struct Ranges<'a> {
    pub pipeline: &'a Pipeline,
    pub totals: &'a Totals,
    arguments: &'a Arguments,
    shaping: StaticParams,
    exprs: Vec<Range>,
    vars: FxHashMap<VarId, Range>,
    funcs: FxHashMap<FuncPart, Range>,
}

impl<'a> Ranges<'a> {
    /// Without `regions`, a Func's variables are taken to be large.
    pub fn find(
        (pipeline, arguments): (&'a Pipeline, &'a Arguments),
        totals: &'a Totals,
        order: &[(FuncId, Vec<ExprId>)],
        regions: Option<&Regions>,
    ) -> Self {
        let (shaping, exprs) = (StaticParams::of(pipeline), vec![Range::ZERO; pipeline.exprs.len()]);
        let (vars, funcs) = Default::default();
        let mut ranges = Self { pipeline, totals, arguments, shaping, exprs, vars, funcs };
        let of_stages = pipeline.funcs.iter().flat_map(|func| &func.stages).flat_map(|stage| &stage.loops);
        for each in of_stages.chain(pipeline.exprs.reductions.iter().flat_map(|reduction| &reduction.loops)) {
            let (start, count) = evaluate::loop_range(pipeline, arguments, each);
            ranges.vars.insert(each.var, Interval::from_extent(start.into(), count.max(1)).into());
        }
        for (func, own) in order {
            for (dimension, &var) in pipeline.funcs[*func].vars.iter().enumerate() {
                let stored =
                    |regions: &Regions| regions.get(*func).map_or(Range::ZERO, |it| it.stored[dimension].into());
                ranges.vars.insert(var, regions.map_or(BOUNDED, stored));
            }
            ranges.visit_func(*func, own);
        }
        ranges
    }

    /// The exact range of a total, and otherwise one within the type.
    pub fn of(&self, expr: ExprId) -> Range {
        self.exprs[expr.index()]
    }

    /// The range of the value in its own type.
    pub fn wrapped(&self, expr: ExprId) -> Range {
        if self.totals.has(expr) { self.of(expr).wrap(self.pipeline.exprs[expr].ty) } else { self.of(expr) }
    }

    pub fn of_func(&self, component: FuncPart) -> Range {
        self.funcs[&component]
    }

    /// The exact range of one part of a `sum` of integers.
    pub fn of_sum(&self, reduction: &Reduction, component: usize) -> Range {
        let (term, vars): (_, Vec<VarId>) =
            (reduction.values[component], reduction.loops.iter().map(|it| it.var).collect());
        self.sum(self.of(term).union(Range::ZERO), &vars, self.mass(term, &vars))
    }

    pub fn count(&self, var: VarId) -> f64 {
        self.vars[&var].hi - self.vars[&var].lo + 1.0
    }

    pub fn steps(&self, loops: &[ForLoop]) -> f64 {
        loops.iter().map(|each| self.count(each.var)).product()
    }

    fn visit_func(&mut self, id: FuncId, own: &[ExprId]) {
        let pipeline = self.pipeline;
        let func = &pipeline.funcs[id];
        for (component, &ty) in func.types.iter().enumerate() {
            let entries = |table: &crate::array::Array| Range::around(ty, (0..table.len()).map(|at| table.get(at)));
            self.funcs.insert(
                (id, component),
                if let Source::Table(table) = &func.source { entries(table) } else { Range::ZERO },
            );
            if matches!(func.source, Source::Input(_)) {
                self.funcs.insert((id, component), Range::of_type(ty));
            }
        }
        for stage in 0..func.stages.len() {
            let exprs =
                if func.has_updates() { pipeline.exprs.reachable(func.stages[stage].roots()) } else { own.to_vec() };
            self.visit_stage(id, stage, &exprs);
        }
        if func.has_updates() {
            self.visit_all(own);
        }
    }

    fn visit_all(&mut self, exprs: &[ExprId]) {
        exprs.iter().for_each(|&expr| self.exprs[expr.index()] = self.evaluate(expr));
    }

    /// Grows the Func's ranges by what a stage can write.
    fn visit_stage(&mut self, id: FuncId, index: usize, exprs: &[ExprId]) {
        let func = &self.pipeline.funcs[id];
        let (stage, parts) = (&func.stages[index], 0..func.types.len());
        let before: Vec<Range> = parts.clone().map(|component| self.of_func((id, component))).collect();
        // A step may read what an earlier one wrote, so a range that keeps growing has no bound.
        for round in 0.. {
            self.visit_all(exprs);
            let mut has_grown = false;
            for component in parts.clone() {
                let (held, value, ty) =
                    (self.of_func((id, component)), self.of(stage.values[component]), func.types[component]);
                let after = match self.pipeline.addends(id, index, component) {
                    _ if index == 0 => value,
                    _ if stage.loops.is_empty() => held.union(value),
                    Some(addends) => held.union(self.total((id, component), index, &addends, before[component])),
                    None => held.union(value),
                };
                let after = if after != held && round > 1 { Range::ALL } else { after };
                let after = if ty.is_float() || self.totals.has_func((id, component)) { after } else { after.wrap(ty) };
                has_grown |= after != held;
                self.funcs.insert((id, component), after);
            }
            if !has_grown || stage.loops.is_empty() {
                return;
            }
        }
    }

    /// What an update that builds a total can make of values in `before`.
    fn total(&self, (id, component): FuncPart, index: usize, addends: &[Addend], before: Range) -> Range {
        let (exprs, stage) = (&self.pipeline.exprs, &self.pipeline.funcs[id].stages[index]);
        let args = |addend: &Addend| match &exprs[self.pipeline.without_float_cast(addend.expr)].kind {
            ExprKind::Call { args, .. } => args,
            _ => unreachable!("a carried addend is a call"),
        };
        let is_in_place = |addend: &Addend, at: usize| exprs[args(addend)[at]].class == exprs[stage.args[at]].class;
        let along = |each: &ForLoop| stage.args.iter().position(|&it| exprs[it].kind == ExprKind::Var(each.var));
        // Where each step has a place of its own, what it finds there is from before this update.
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
            let (each, mass) = match addend.is_carried {
                true => (before, self.mass_before((id, component), index, &stage.args, &chain)),
                false => (self.of(addend.expr), self.mass(addend.expr, &chain)),
            };
            let added = self.sum(each.union(Range::ZERO), &chain, mass);
            if addend.is_subtracted { total - added } else { total + added }
        })
    }

    /// The sum of a value in `each` for all values of `vars`, whose magnitudes add up to at most `mass`.
    fn sum(&self, each: Range, vars: &[VarId], mass: f64) -> Range {
        let count: f64 = vars.iter().map(|&var| self.count(var)).product();
        let sum = each * Range::point(count);
        Range::new(sum.lo.max(-mass), sum.hi.min(mass))
    }

    fn evaluate(&self, expr: ExprId) -> Range {
        let (exprs, ty) = (&self.pipeline.exprs, self.pipeline.exprs[expr].ty);
        if self.totals.has(expr) && !matches!(exprs[expr].kind, ExprKind::Call { .. } | ExprKind::Reduce { .. }) {
            return exact_range(&exprs[expr].kind, |operand| self.of(operand));
        }
        let seen =
            |operand: ExprId| match self.totals.has(operand) && Flow::of(exprs, expr).inspected.contains(&operand) {
                true => self.of(operand),
                false => self.wrapped(operand),
            };
        match exprs[expr].kind {
            ExprKind::Const(value) => Range::around(ty, [value]),
            ExprKind::Size(size) => Interval::point(self.arguments.sizes[size.index()].into()).into(),
            ExprKind::Param(param) if self.shaping.is_static(param.index()) => {
                Range::around(ty, [self.arguments.params[param.index()]])
            }
            ExprKind::Param(param) => Range::around(ty, self.pipeline.params[param].extremes()),
            ExprKind::Var(var) => self.vars[&var],
            _ if ty == Type::Bool => Range::of_type(ty),
            ExprKind::Cast(operand) if self.totals.has(operand) => seen(operand).cast(Type::I64, ty),
            // It may be NaN, which becomes 0.
            ExprKind::Cast(operand) if exprs[operand].ty.is_float() && ty.is_integer() => {
                seen(operand).cast(exprs[operand].ty, ty).union(Range::ZERO)
            }
            ExprKind::Cast(operand) => seen(operand).cast(exprs[operand].ty, ty),
            // Bounds inference takes the least value not to wrap.
            ExprKind::Unary(UnaryOp::Abs, operand) if ty.is_integer() => seen(operand).abs().wrap(ty),
            ExprKind::Unary(op, operand) => seen(operand).unary(op, ty),
            ExprKind::Binary(op, a, b) => seen(a).binary(op, exprs[a].ty, seen(b)),
            ExprKind::Call { func, component, .. } => self.of_func((func, component)),
            ExprKind::Reduce { reduction, component } => {
                let reduction = &exprs.reductions[reduction];
                let vars: Vec<VarId> = reduction.loops.iter().map(|each| each.var).collect();
                let is_empty = |each| evaluate::loop_range(self.pipeline, self.arguments, each).1 == 0;
                let may_be_empty = reduction.filter.is_some() || reduction.loops.iter().any(is_empty);
                match reduction.kind {
                    ReductionKind::Sum if self.totals.has(expr) => self.of_sum(reduction, component),
                    ReductionKind::Sum | ReductionKind::Product => Range::of_type(ty),
                    ReductionKind::ArgMin | ReductionKind::ArgMax if component < vars.len() => {
                        self.vars[&vars[component]].union(Range::ZERO)
                    }
                    _ if may_be_empty => self.of(reduction.values[0]).union(Range::of_type(ty)),
                    _ => self.of(reduction.values[0]),
                }
            }
            ref choice => exact_range(choice, seen),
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
