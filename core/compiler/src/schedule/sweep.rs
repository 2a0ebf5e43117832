//! Sweeps: updates that write each point of a box once, and read their Func only at fixed distances from it.
//!
//! `inline_definition` is here too, since it needs to know no more than that.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{rewrite_stage, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Stage, UnaryOp, VarId};

use super::Schedule;
use super::dependence::self_reads;

/// An index of the form `var + offset`, `offset - var` or just `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shift {
    pub var: Option<VarId>,
    pub is_negated: bool,
    pub offset: i64,
}

/// Where a stage writes along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Free,
    /// At a [`Shift`] of the loop's variable.
    Loop {
        each: ForLoop,
        is_negated: bool,
        offset: i64,
    },
    Fixed(i64),
}

/// A stage's read of its own Func.
#[derive(Clone, Debug)]
pub(crate) struct SelfRead {
    pub expr: ExprId,
    pub component: usize,
    /// By dimension: from the point that is written to the one that is read.
    pub displacement: Vec<i64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    /// By dimension. Each of the stage's loops has just one.
    pub places: Vec<Place>,
    pub reads: Vec<SelfRead>,
}

impl Place {
    pub fn for_loop(self) -> Option<ForLoop> {
        if let Place::Loop { each, .. } = self { Some(each) } else { None }
    }

    /// How the coordinate changes from one step to the next.
    pub fn step(self) -> i64 {
        match self {
            Place::Loop { each, is_negated, .. } if each.reversed == is_negated => 1,
            Place::Loop { .. } => -1,
            Place::Free | Place::Fixed(_) => 0,
        }
    }
}

impl SelfRead {
    pub fn is_of_own_point(&self) -> bool {
        self.displacement.iter().all(|&distance| distance == 0)
    }
}

impl Sweep {
    /// The reads of other points than the one that is written.
    pub fn earlier_reads(&self) -> impl Iterator<Item = &SelfRead> {
        self.reads.iter().filter(|read| !read.is_of_own_point())
    }

    /// Whether no read lies ahead of the point along any loop.
    pub fn reads_only_behind(&self) -> bool {
        let is_behind = |(&distance, place): (&i64, &Place)| distance * place.step() <= 0;
        self.reads.iter().all(|read| read.displacement.iter().zip(&self.places).all(is_behind))
    }
}

impl Schedule {
    pub(crate) fn sweep(&self, func: FuncId, stage: usize) -> Option<Sweep> {
        let (exprs, update) = (&self.pipeline.exprs, self.func(func).stages.get(stage)?);
        let written: Vec<Shift> = update.args.iter().map(|&index| self.shift(index)).collect::<Option<_>>()?;
        let place = |(dimension, &Shift { var, is_negated, offset }): (usize, &Shift)| match var {
            _ if self.pipeline.is_free(func, stage, dimension) => Some(Place::Free),
            Some(var) => {
                update.loops.iter().find(|it| it.var == var).map(|&each| Place::Loop { each, is_negated, offset })
            }
            None => Some(Place::Fixed(offset)),
        };
        let places: Vec<Place> = written.iter().enumerate().map(place).collect::<Option<_>>()?;
        let has_one_place = |each: &ForLoop| places.iter().filter(|place| place.for_loop() == Some(*each)).count() == 1;
        if !update.loops.iter().all(has_one_place) {
            return None;
        }
        let distance = |(&index, own): (&ExprId, &Shift)| {
            let read = self.shift(index).filter(|read| (read.var, read.is_negated) == (own.var, own.is_negated))?;
            Some(read.offset - own.offset)
        };
        let mut reads = Vec::new();
        for expr in exprs.reachable(update.roots()) {
            // A scan takes the update apart at its reads, and a sequential loop must stay whole.
            if matches!(exprs[expr].kind, ExprKind::Loop { .. }) && !self_reads(exprs, func, [expr]).is_empty() {
                return None;
            }
            if let ExprKind::Call { func: callee, ref args, component } = exprs[expr].kind
                && callee == func
            {
                let displacement = args.iter().zip(&written).map(distance).collect::<Option<_>>()?;
                reads.push(SelfRead { expr, component, displacement });
            }
        }
        Some(Sweep { places, reads })
    }

    /// The first update, if it has no `if`, and its place is made of free variables and `for` names alone.
    pub(crate) fn first_sweep(&self, func: FuncId) -> Option<Sweep> {
        let (sweep, update) = (self.sweep(func, 1)?, &self.func(func).stages[1]);
        let is_var = |&index: &ExprId| matches!(self.pipeline.exprs[index].kind, ExprKind::Var(_));
        (update.condition.is_none() && update.args.iter().all(is_var) && sweep.reads_only_behind()).then_some(sweep)
    }

    /// The coordinates that a place covers, which may be none. A free one has no range of its own.
    pub(crate) fn coordinates(&self, place: Place) -> Option<Interval> {
        match place {
            Place::Free => None,
            Place::Fixed(coordinate) => Some(Interval::point(coordinate)),
            Place::Loop { each, is_negated, offset } => {
                let (start, count) = self.range(&each);
                let least = if is_negated { 1 - count - i64::from(start) } else { start.into() };
                Some(Interval::from_extent(least + offset, count))
            }
        }
    }

    /// Whether `read` is of what the previous iteration of loop `along` wrote, so that the value can be forwarded in a
    /// register.
    pub(crate) fn reads_last_step(&self, func: FuncId, stage: usize, along: usize, read: ExprId) -> bool {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        let (each, ExprKind::Call { args, .. }) = (update.loops[along], &exprs[read].kind) else { return false };
        let follows = |(&arg, &index): (&ExprId, &ExprId)| match self.shift(index) {
            Some(own) if own.var == Some(each.var) => {
                let step = if each.reversed == own.is_negated { 1 } else { -1 };
                self.shift(arg) == Some(Shift { offset: own.offset - step, ..own })
            }
            _ => exprs[arg].class == exprs[index].class && !exprs[index].free_vars.contains(&each.var),
        };
        update.condition.is_none() && args.iter().zip(&update.args).all(follows)
    }

    pub(crate) fn shift(&self, index: ExprId) -> Option<Shift> {
        let exprs = &self.pipeline.exprs;
        let negated = |it: Shift| Shift { is_negated: !it.is_negated, offset: -it.offset, ..it };
        let plus = |it: Shift, offset: i64| Shift { offset: it.offset + offset, ..it };
        match exprs[index].kind {
            _ if exprs[index].free_vars.is_empty() => {
                Some(Shift { var: None, is_negated: false, offset: self.static_value(index)? })
            }
            ExprKind::Var(var) => Some(Shift { var: Some(var), is_negated: false, offset: 0 }),
            ExprKind::Unary(UnaryOp::Neg, operand) => self.shift(operand).map(negated),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                let is_difference = op == BinaryOp::Sub;
                if let Some(number) = self.static_value(right) {
                    return Some(plus(self.shift(left)?, if is_difference { -number } else { number }));
                }
                let (number, shift) = (self.static_value(left)?, self.shift(right)?);
                Some(plus(if is_difference { negated(shift) } else { shift }, number))
            }
            _ => None,
        }
    }

    /// The value of part of an index, if it is the same in every run that the plan serves.
    fn static_value(&self, expr: ExprId) -> Option<i64> {
        let exprs = &self.pipeline.exprs;
        let is_static = |inner: ExprId| match exprs[inner].kind {
            ExprKind::Param(param) => self.static_params.is_static(param),
            ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Loop { .. } | ExprKind::Report { .. } => false,
            _ => true,
        };
        (exprs[expr].free_vars.is_empty() && exprs.reachable([expr]).into_iter().all(is_static))
            .then(|| evaluate::constant(&self.pipeline, &self.arguments, expr).to_i64())
    }

    pub(super) fn not_a_sweep(&self, func: FuncId, directive: &str, example: &str, span: Span) -> Diagnostic {
        let name = self.name(func);
        Diagnostic::schedule(span, format!("`{directive}` can't apply to the first update of `{name}`"))
            .hint(format!("it takes one with no `if`, such as `{name}(i) = {example} for i in 1..n`"))
    }

    /// The first definition's values at `point`.
    pub(super) fn defined_at(&mut self, func: FuncId, point: &[ExprId]) -> Vec<ExprId> {
        let (first, vars) = (self.func(func).stages[0].clone(), &self.func(func).vars);
        let values = vars.iter().copied().zip(point.iter().copied()).collect();
        substitute_vars(&mut self.pipeline.exprs, &first, &values).values
    }

    /// The update, with the first definition in place of its reads of the point that it is about to write.
    pub(super) fn with_definition(&mut self, func: FuncId, sweep: &Sweep) -> Stage {
        let update = self.func(func).stages[1].clone();
        let defined = self.defined_at(func, &update.args);
        let own = sweep.reads.iter().filter(|read| read.is_of_own_point());
        let replacements: FxHashMap<ExprId, ExprId> = own.map(|read| (read.expr, defined[read.component])).collect();
        rewrite_stage(&mut self.pipeline.exprs, &update, |_, expr| replacements.get(&expr).copied())
    }

    pub(super) fn inline_definition(&mut self, func: FuncId, span: Span) -> Result<(), Diagnostic> {
        let example = format!("lerp({0}(i - 1), {0}(i), 0.5)", self.name(func));
        let sweep =
            self.first_sweep(func).ok_or_else(|| self.not_a_sweep(func, "inline_definition", &example, span))?;
        self.pipeline.funcs[func].stages[1] = self.with_definition(func, &sweep);
        self.of_mut(func).inlines_definition = true;

        Ok(())
    }

    /// The part of `region` that the first definition must still write after `inline_definition`: all of it, unless the
    /// sweep leaves out just one slab. It is never empty, so that the stage keeps its kernel.
    pub(super) fn region_outside_sweep(&self, func: FuncId, region: &Region) -> Region {
        let update = &self.func(func).stages[1];
        let mut rest = region.clone();
        let mut incomplete = Vec::new();
        for each in &update.loops {
            let is_along = |&index: &ExprId| self.pipeline.exprs[index].kind == ExprKind::Var(each.var);
            let (Some(dimension), (start, count @ 1..)) = (update.args.iter().position(is_along), self.range(each))
            else {
                return rest;
            };
            let swept = Interval::from_extent(start.into(), count);
            incomplete.extend((!swept.contains(region[dimension])).then_some((dimension, swept)));
        }
        if let [(dimension, swept)] = incomplete[..] {
            let range = &mut rest[dimension];
            if swept.hi >= range.hi {
                range.hi = range.hi.min(swept.lo - 1);
            } else if swept.lo <= range.lo {
                range.lo = range.lo.max(swept.hi + 1);
            }
        }
        rest
    }
}
