//! The range of an expression, given intervals for its variables.
//!
//! The analysis is demand-driven and memoised, and follows calls into pure Funcs with the intervals of their arguments
//! as context. It runs from a worklist, since a chain of Funcs may be too long for recursion.

use std::rc::Rc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::loops::LoopRanges;
use crate::define_id;
use crate::evaluate;
use crate::interval::{Interval, Range};
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, LoopId, Pipeline, ReductionKind, Source, Type,
    UnaryOp, VarId,
};

/// The number of calling contexts in which one query analyses a Func, before it takes the arguments to be unbounded.
/// Along a chain of stencils their number can grow exponentially.
const MAX_CONTEXTS_PER_FUNC: u32 = 256;

type Bindings = Vec<(VarId, Interval)>;
define_id!(pub(super) ScopeId);

#[derive(Clone, Copy)]
pub(super) struct ExprRange {
    pub range: Range,
    /// Whether other intervals for the variables could give another range.
    varies: bool,
}

impl ExprRange {
    fn fixed(range: Range) -> Self {
        Self { range, varies: false }
    }

    fn map(self, function: impl FnOnce(Range) -> Range) -> Self {
        Self { range: function(self.range), ..self }
    }

    fn combine(self, other: ExprRange, function: impl FnOnce(Range, Range) -> Range) -> Self {
        Self { range: function(self.range, other.range), varies: self.varies || other.varies }
    }
}

/// The analysis for one run. It memoises its results, so keep one for many queries.
pub struct IntervalAnalysis<'a> {
    pub(super) pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    /// Whether results must hold for any value of a param, and not just for this run's.
    params_vary: bool,
    pub(super) scopes: IndexVec<ScopeId, Bindings>,
    scope_ids: FxHashMap<Bindings, ScopeId>,
    /// By the expression's class.
    known: FxHashMap<(ScopeId, ExprId), ExprRange>,
    /// The components of Funcs whose range doesn't depend on their arguments.
    context_free: FxHashMap<(FuncId, usize), Range>,
    context_counts: FxHashMap<FuncId, u32>,
    pub(super) loops: FxHashMap<(ScopeId, LoopId), Rc<LoopRanges>>,
    /// The number of scopes that this query has made for the bodies of loops.
    pub(super) loop_bodies: u32,
    worklist: Vec<(ScopeId, ExprId)>,
}

impl<'a> IntervalAnalysis<'a> {
    pub fn new(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        Self {
            pipeline,
            arguments,
            params_vary: false,
            scopes: IndexVec::new(),
            scope_ids: FxHashMap::default(),
            known: FxHashMap::default(),
            context_free: FxHashMap::default(),
            context_counts: FxHashMap::default(),
            loops: FxHashMap::default(),
            loop_bodies: 0,
            worklist: Vec::new(),
        }
    }

    /// An analysis whose results hold for all the values that the params may take.
    pub fn for_any_params(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        Self { params_vary: true, ..Self::new(pipeline, arguments) }
    }

    /// The interval of an integer or `bool` expression. A variable that is not in `vars` is unbounded.
    pub fn of(&mut self, expr: ExprId, vars: &[(VarId, Interval)]) -> Interval {
        self.range_of(expr, vars).interval()
    }

    /// The range of an expression of any type, NaN aside.
    pub fn range_of(&mut self, expr: ExprId, vars: &[(VarId, Interval)]) -> Range {
        let free_vars = &self.pipeline.exprs[expr].free_vars;
        let scope = self.scope(vars.iter().filter(|(var, _)| free_vars.contains(var)).copied().collect());
        self.range_in(scope, expr)
    }

    pub(super) fn scope(&mut self, bindings: Bindings) -> ScopeId {
        *self.scope_ids.entry(bindings).or_insert_with_key(|bindings| self.scopes.push(bindings.clone()))
    }

    /// `scope`, with only the variables that `expr` reads.
    pub(super) fn restricted(&mut self, scope: ScopeId, expr: ExprId) -> ScopeId {
        let free_vars = &self.pipeline.exprs[expr].free_vars;
        self.scope(self.scopes[scope].iter().filter(|(var, _)| free_vars.contains(var)).copied().collect())
    }

    /// The ranges in the loop that `expr` is a result of.
    pub(super) fn loop_ranges(&mut self, scope: ScopeId, expr: ExprId, id: LoopId) -> Rc<LoopRanges> {
        self.range_in(scope, expr);
        self.try_loop(scope, expr, id).expect("the loop has been analysed")
    }

    pub(super) fn binding(&self, scope: ScopeId, var: VarId) -> Interval {
        self.scopes[scope].iter().rfind(|&&(bound, _)| bound == var).map_or(Interval::UNBOUNDED, |binding| binding.1)
    }

    /// The interval of an index. The language says that an index doesn't overflow, but a hash used as one does, so that
    /// assumption is made only where there would be no bound without it.
    pub(super) fn index_interval(&mut self, scope: ScopeId, root: ExprId) -> Interval {
        let optimistic = self.without_overflow(scope, root, &mut FxHashMap::default());
        if optimistic.is_bounded() { optimistic } else { self.wrapping(scope, root) }
    }

    fn without_overflow(&mut self, scope: ScopeId, root: ExprId, memo: &mut FxHashMap<ExprId, Interval>) -> Interval {
        let (wrapping, expr) = (self.wrapping(scope, root), &self.pipeline.exprs[root]);
        if let Some(&interval) =
            memo.get(&expr.class).or((wrapping.is_bounded() || expr.ty != Type::I32).then_some(&wrapping))
        {
            return interval;
        }
        let mut operand = |inner: ExprId| self.without_overflow(scope, inner, memo);
        let interval = match expr.kind {
            ExprKind::Unary(UnaryOp::Neg, inner) => (-operand(inner)).clamp(Interval::UNBOUNDED),
            ExprKind::Binary(op, left, right) => {
                operand(left).exact_binary(op, Type::I32, operand(right)).clamp(Interval::UNBOUNDED)
            }
            ExprKind::Select { then, otherwise, .. } => operand(then).union(operand(otherwise)),
            _ => wrapping,
        };
        memo.insert(expr.class, interval);
        interval
    }

    fn wrapping(&mut self, scope: ScopeId, root: ExprId) -> Interval {
        self.range_in(scope, root).interval()
    }

    fn range_in(&mut self, scope: ScopeId, root: ExprId) -> Range {
        self.context_counts.clear();
        self.loop_bodies = 0;
        loop {
            if let Some(values) = self.get(scope, root) {
                return values.range;
            }
            while let Some(&(scope, expr)) = self.worklist.last() {
                if let Some(values) = self.try_evaluate(scope, expr) {
                    self.known.insert((scope, self.pipeline.exprs[expr].class), values);
                    self.worklist.pop();
                }
            }
        }
    }

    /// The values of each loop's variable, or `None` if the loops run nothing.
    pub(super) fn loop_bindings(&self, loops: &[ForLoop]) -> Option<Bindings> {
        let binding = |each: &ForLoop| {
            let (start, count) = evaluate::loop_range(self.pipeline, self.arguments, each);
            (count > 0).then(|| (each.var, Interval::from_extent(start.into(), count)))
        };
        loops.iter().map(binding).collect()
    }

    /// The memoised result. If there is none, the expression goes on the worklist.
    fn get(&mut self, scope: ScopeId, expr: ExprId) -> Option<ExprRange> {
        let values = self.known.get(&(scope, self.pipeline.exprs[expr].class)).copied();
        if values.is_none() {
            self.worklist.push((scope, expr));
        }
        values
    }

    pub(super) fn get_all(&mut self, scope: ScopeId, exprs: &[ExprId]) -> Option<Vec<ExprRange>> {
        let results: Vec<Option<ExprRange>> = exprs.iter().map(|&expr| self.get(scope, expr)).collect();
        results.into_iter().collect()
    }

    /// `None` if it needs results that it has just put on the worklist.
    fn try_evaluate(&mut self, scope: ScopeId, expr: ExprId) -> Option<ExprRange> {
        let exprs = &self.pipeline.exprs;
        let ty = exprs[expr].ty;
        Some(match exprs[expr].kind {
            ExprKind::Const(value) => ExprRange::fixed(Range::around(ty, [value])),
            ExprKind::Size(size) => ExprRange::fixed(Interval::point(self.arguments.sizes[size.index()].into()).into()),
            ExprKind::Param(param) if self.params_vary || self.pipeline.params[param].driver.is_some() => {
                ExprRange::fixed(Range::around(ty, self.pipeline.params[param].extremes()))
            }
            ExprKind::Param(param) => ExprRange::fixed(Range::around(ty, [self.arguments.params[param.index()]])),
            ExprKind::Var(var) => ExprRange { range: self.binding(scope, var).into(), varies: true },
            ExprKind::Cast(operand) => self.get(scope, operand)?.map(|range| range.cast(exprs[operand].ty, ty)),
            ExprKind::Unary(op, operand) => self.get(scope, operand)?.map(|range| range.unary(op, ty)),
            ExprKind::Binary(BinaryOp::Mul, left, right) if exprs[left].class == exprs[right].class => {
                self.get(scope, left)?.map(|range| range.square(ty))
            }
            // NaN is in no range, so ranges can't decide a test for it.
            ExprKind::Binary(op, left, right) if op.compares() && tests_finiteness(exprs, left, right) => {
                ExprRange::fixed(Range::of_type(ty))
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.get(scope, left)?, self.get(scope, right)?);
                a.combine(b, |a, b| a.binary(op, exprs[left].ty, b))
            }
            ExprKind::Select { condition, then, otherwise } => self.choice(scope, condition, &[otherwise, then])?,
            ExprKind::Mux { index, ref arms } => self.choice(scope, index, arms)?,
            ExprKind::Call { func, ref args, component } => self.call(scope, func, args, component)?,
            ExprKind::Reduce { .. } => self.reduce(scope, expr)?,
            ExprKind::Local(var) => {
                let bound = self.scopes[scope].iter().rfind(|binding| binding.0 == var);
                ExprRange {
                    range: bound.map_or(Range::of_type(ty), |binding| bound_range(binding.1, ty)),
                    varies: true,
                }
            }
            ExprKind::Loop { id, component } => {
                let range = self.try_loop(scope, expr, id)?.results[component];
                ExprRange { range, varies: !exprs[expr].free_vars.is_empty() }
            }
            ExprKind::Store { array, value, .. } => {
                self.get(scope, array)?.combine(self.get(scope, value)?, Range::union)
            }
            ExprKind::Report { value, .. } | ExprKind::Element { array: value, .. } => self.get(scope, value)?,
        })
    }

    fn choice(&mut self, scope: ScopeId, index: ExprId, arms: &[ExprId]) -> Option<ExprRange> {
        let index = self.get(scope, index)?;
        let (Interval { lo, hi }, last) = (index.range.interval(), arms.len() as i64 - 1);
        let may_take = |arm: i64| (lo..=hi).contains(&arm) || (arm == last && (lo < 0 || hi > last));
        let taken: Vec<ExprId> = (0..=last).filter(|&arm| may_take(arm)).map(|arm| arms[arm as usize]).collect();
        let values = self.get_all(scope, &taken)?.into_iter().reduce(|a, b| a.combine(b, Range::union));
        Some(values.expect("some arm is taken").combine(index, |values, _| values))
    }

    fn call(&mut self, scope: ScopeId, id: FuncId, args: &[ExprId], component: usize) -> Option<ExprRange> {
        if let Some(&range) = self.context_free.get(&(id, component)) {
            return Some(ExprRange::fixed(range));
        }
        let func = &self.pipeline.funcs[id];
        if let Some(known) = self.pipeline.value_ranges.get(&(id, component)) {
            return Some(ExprRange::fixed(Range::new(known.low, known.high).wrap(func.types[component])));
        }
        let pure = func.stages.first().filter(|_| !func.has_updates()).map(|stage| &stage.values);
        let value = self.pipeline.closed_forms.get(&id).or(pure).and_then(|values| values.get(component));
        let range = match (&func.source, value) {
            (Source::Table(table), _) => Range::around(table.ty(), table.scalars()),
            (_, Some(&value)) => {
                let args = self.get_all(scope, args)?;
                let inner = self.callee_scope(id, &args);
                let values = self.get(inner, value)?;
                if values.varies {
                    return Some(ExprRange { range: values.range, varies: args.iter().any(|arg| arg.varies) });
                }
                values.range
            }
            _ => Range::of_type(func.types[component]),
        };
        self.context_free.insert((id, component), range);
        Some(ExprRange::fixed(range))
    }

    fn callee_scope(&mut self, func: FuncId, args: &[ExprRange]) -> ScopeId {
        let vars = self.pipeline.funcs[func].vars.iter().copied();
        let mut bindings: Bindings = vars.zip(args.iter().map(|arg| arg.range.interval())).collect();
        if !self.scope_ids.contains_key(&bindings) {
            let context_counts = self.context_counts.entry(func).or_default();
            *context_counts += 1;
            if *context_counts > MAX_CONTEXTS_PER_FUNC {
                bindings.clear();
            }
        }
        self.scope(bindings)
    }

    fn reduce(&mut self, scope: ScopeId, expr: ExprId) -> Option<ExprRange> {
        let expr = &self.pipeline.exprs[expr];
        let ExprKind::Reduce { reduction, component } = expr.kind else {
            unreachable!("the caller matched a reduction")
        };
        let reduction = &self.pipeline.exprs.reductions[reduction];
        let identity = Range::around(expr.ty, [evaluate::identity(reduction.kind, expr.ty)]);
        let Some(loops) = self.loop_bindings(&reduction.loops) else {
            let is_specified = matches!(reduction.kind, ReductionKind::Sum | ReductionKind::Product);
            return Some(ExprRange::fixed(if is_specified { identity } else { Range::of_type(expr.ty) }));
        };
        let term = match reduction.kind {
            ReductionKind::ArgMin | ReductionKind::ArgMax => match loops.get(component) {
                Some(&(_, coordinates)) => return Some(ExprRange::fixed(coordinates.into())),
                None => reduction.values[0],
            },
            _ => reduction.values[component],
        };
        let count = loops.iter().fold(1u64, |count, (_, interval)| count.saturating_mul(interval.extent() as u64));
        let outer = self.scopes[scope].iter().filter(|(var, _)| expr.free_vars.contains(var)).copied();
        let inner = self.scope(outer.chain(loops).collect());
        let each_step = |term: Range| if reduction.filter.is_some() { term.union(identity) } else { term };
        let total = self.get(inner, term)?.map(|term| match reduction.kind {
            ReductionKind::Sum => each_step(term).sum_of(expr.ty, count),
            ReductionKind::Product => each_step(term).product_of(expr.ty, count),
            _ => term,
        });
        Some(ExprRange { varies: total.varies && !expr.free_vars.is_empty(), ..total })
    }
}

/// A scope binds intervals, which can be hashed. For a state that is no `i32`, their ends are the bits of its range's.
pub(super) fn binding_for(range: Range, ty: Type) -> Interval {
    if ty == Type::I32 { range.interval() } else { Interval::new(range.lo.to_bits() as i64, range.hi.to_bits() as i64) }
}

pub(super) fn bound_range(binding: Interval, ty: Type) -> Range {
    let [lo, hi] = [binding.lo, binding.hi].map(|end| f64::from_bits(end as u64));
    if ty == Type::I32 { binding.into() } else { Range::new(lo, hi) }
}

fn tests_finiteness(exprs: &Exprs, left: ExprId, right: ExprId) -> bool {
    let is_infinite = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Const(value) if !value.to_f64().is_finite());
    exprs[left].ty.is_float() && (exprs[left].class == exprs[right].class || is_infinite(left) || is_infinite(right))
}
