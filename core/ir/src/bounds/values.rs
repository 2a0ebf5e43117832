//! The values that an expression can take, given intervals for its variables.
//!
//! Only what a query depends on is visited, and from a work list, since chains of Funcs can be of any length.

use rustc_hash::FxHashMap;

use crate::define_id;
use crate::evaluate;
use crate::interval::{Interval, Range};
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, Pipeline, ReductionKind, Source, Type, UnaryOp,
    VarId,
};
use index_vec::IndexVec;

/// How many sets of arguments one query tries in a Func before it falls back on unbounded ones. Along a chain of
/// stencils their number can grow exponentially.
const VISITS_PER_FUNC: u32 = 256;

type Bindings = Vec<(VarId, Interval)>;
define_id!(pub(super) Scope);

#[derive(Clone, Copy)]
struct Values {
    range: Range,
    /// Whether other intervals for the variables could give another range.
    varies: bool,
}

impl Values {
    fn fixed(range: Range) -> Self {
        Self { range, varies: false }
    }

    fn map(self, function: impl FnOnce(Range) -> Range) -> Self {
        Self { range: function(self.range), ..self }
    }

    fn combine(self, other: Values, function: impl FnOnce(Range, Range) -> Range) -> Self {
        Self { range: function(self.range, other.range), varies: self.varies || other.varies }
    }
}

/// Interval arithmetic for one run. It remembers its results, so keep one for many queries.
pub struct IntervalAnalysis<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    scopes: IndexVec<Scope, Bindings>,
    scope_ids: FxHashMap<Bindings, Scope>,
    /// By the expression's class.
    known: FxHashMap<(Scope, ExprId), Values>,
    /// The parts of Funcs whose range doesn't depend on where they are called.
    everywhere: FxHashMap<(FuncId, usize), Range>,
    visits: FxHashMap<FuncId, u32>,
    pending: Vec<(Scope, ExprId)>,
}

impl<'a> IntervalAnalysis<'a> {
    pub fn new(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        Self {
            pipeline,
            arguments,
            scopes: IndexVec::new(),
            scope_ids: FxHashMap::default(),
            known: FxHashMap::default(),
            everywhere: FxHashMap::default(),
            visits: FxHashMap::default(),
            pending: Vec::new(),
        }
    }

    /// The interval of an integer or `bool` expression. A variable that is not in `vars` is unbounded.
    pub fn of(&mut self, expr: ExprId, vars: &[(VarId, Interval)]) -> Interval {
        let free_vars = &self.pipeline.exprs[expr].free_vars;
        let scope = self.scope(vars.iter().filter(|(var, _)| free_vars.contains(var)).copied().collect());
        self.wrapping(scope, expr)
    }

    pub(super) fn scope(&mut self, bindings: Bindings) -> Scope {
        *self.scope_ids.entry(bindings).or_insert_with_key(|bindings| self.scopes.push(bindings.clone()))
    }

    pub(super) fn binding(&self, scope: Scope, var: VarId) -> Interval {
        self.scopes[scope].iter().rfind(|&&(bound, _)| bound == var).map_or(Interval::UNBOUNDED, |binding| binding.1)
    }

    /// The interval of an index. Hashes do wrap, so the language's word that an index doesn't overflow is only taken
    /// where there would be no bound without it.
    pub(super) fn in_scope(&mut self, scope: Scope, root: ExprId) -> Interval {
        let trusting = self.without_overflow(scope, root, &mut FxHashMap::default());
        if trusting.is_bounded() { trusting } else { self.wrapping(scope, root) }
    }

    fn without_overflow(&mut self, scope: Scope, root: ExprId, found: &mut FxHashMap<ExprId, Interval>) -> Interval {
        let (wrapping, expr) = (self.wrapping(scope, root), &self.pipeline.exprs[root]);
        if let Some(&interval) =
            found.get(&expr.class).or((wrapping.is_bounded() || expr.ty != Type::I32).then_some(&wrapping))
        {
            return interval;
        }
        let mut operand = |inner: ExprId| self.without_overflow(scope, inner, found);
        let interval = match expr.kind {
            ExprKind::Unary(UnaryOp::Neg, inner) => (-operand(inner)).clamp(Interval::UNBOUNDED),
            ExprKind::Binary(op, left, right) => {
                operand(left).exact_binary(op, Type::I32, operand(right)).clamp(Interval::UNBOUNDED)
            }
            ExprKind::Select { then, otherwise, .. } => operand(then).union(operand(otherwise)),
            _ => wrapping,
        };
        found.insert(expr.class, interval);
        interval
    }

    fn wrapping(&mut self, scope: Scope, root: ExprId) -> Interval {
        self.visits.clear();
        loop {
            if let Some(values) = self.get(scope, root) {
                return values.range.interval();
            }
            while let Some(&(scope, expr)) = self.pending.last() {
                if let Some(values) = self.attempt(scope, expr) {
                    self.known.insert((scope, self.pipeline.exprs[expr].class), values);
                    self.pending.pop();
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

    /// A result if it is known; otherwise it is put on the work list.
    fn get(&mut self, scope: Scope, expr: ExprId) -> Option<Values> {
        let values = self.known.get(&(scope, self.pipeline.exprs[expr].class)).copied();
        if values.is_none() {
            self.pending.push((scope, expr));
        }
        values
    }

    fn get_all(&mut self, scope: Scope, exprs: &[ExprId]) -> Option<Vec<Values>> {
        let results: Vec<Option<Values>> = exprs.iter().map(|&expr| self.get(scope, expr)).collect();
        results.into_iter().collect()
    }

    /// `None` if it must wait for what it has put on the work list.
    fn attempt(&mut self, scope: Scope, expr: ExprId) -> Option<Values> {
        let exprs = &self.pipeline.exprs;
        let ty = exprs[expr].ty;
        Some(match exprs[expr].kind {
            ExprKind::Const(value) => Values::fixed(Range::around(ty, [value])),
            ExprKind::Size(size) => Values::fixed(Interval::point(self.arguments.sizes[size.index()].into()).into()),
            ExprKind::Param(param) if self.pipeline.params[param].driver.is_some() => {
                Values::fixed(Range::around(ty, self.pipeline.params[param].extremes()))
            }
            ExprKind::Param(param) => Values::fixed(Range::around(ty, [self.arguments.params[param.index()]])),
            ExprKind::Var(var) => Values { range: self.binding(scope, var).into(), varies: true },
            ExprKind::Cast(operand) => self.get(scope, operand)?.map(|range| range.cast(exprs[operand].ty, ty)),
            ExprKind::Unary(op, operand) => self.get(scope, operand)?.map(|range| range.unary(op, ty)),
            ExprKind::Binary(BinaryOp::Mul, left, right) if exprs[left].class == exprs[right].class => {
                self.get(scope, left)?.map(|range| range.square(ty))
            }
            // NaN is in no range, so no range settles a test for it.
            ExprKind::Binary(op, left, right) if op.compares() && tests_finiteness(exprs, left, right) => {
                Values::fixed(Range::of_type(ty))
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.get(scope, left)?, self.get(scope, right)?);
                a.combine(b, |a, b| a.binary(op, exprs[left].ty, b))
            }
            ExprKind::Select { condition, then, otherwise } => self.choice(scope, condition, &[otherwise, then])?,
            ExprKind::Mux { index, ref arms } => self.choice(scope, index, arms)?,
            ExprKind::Call { func, ref args, component } => self.call(scope, func, args, component)?,
            ExprKind::Reduce { .. } => self.reduce(scope, expr)?,
            ExprKind::Report { value, .. } => self.get(scope, value)?,
        })
    }

    fn choice(&mut self, scope: Scope, index: ExprId, arms: &[ExprId]) -> Option<Values> {
        let index = self.get(scope, index)?;
        let (Interval { lo, hi }, last) = (index.range.interval(), arms.len() as i64 - 1);
        let may_take = |arm: i64| (lo..=hi).contains(&arm) || (arm == last && (lo < 0 || hi > last));
        let taken: Vec<ExprId> = (0..=last).filter(|&arm| may_take(arm)).map(|arm| arms[arm as usize]).collect();
        let values = self.get_all(scope, &taken)?.into_iter().reduce(|a, b| a.combine(b, Range::union));
        Some(values.expect("some arm is taken").combine(index, |values, _| values))
    }

    fn call(&mut self, scope: Scope, id: FuncId, args: &[ExprId], component: usize) -> Option<Values> {
        if let Some(&range) = self.everywhere.get(&(id, component)) {
            return Some(Values::fixed(range));
        }
        let func = &self.pipeline.funcs[id];
        if let Some(known) = self.pipeline.value_ranges.get(&(id, component)) {
            return Some(Values::fixed(Range::new(known.low, known.high).wrap(func.types[component])));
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
                    return Some(Values { range: values.range, varies: args.iter().any(|arg| arg.varies) });
                }
                values.range
            }
            _ => Range::of_type(func.types[component]),
        };
        self.everywhere.insert((id, component), range);
        Some(Values::fixed(range))
    }

    fn callee_scope(&mut self, func: FuncId, args: &[Values]) -> Scope {
        let vars = self.pipeline.funcs[func].vars.iter().copied();
        let mut bindings: Bindings = vars.zip(args.iter().map(|arg| arg.range.interval())).collect();
        if !self.scope_ids.contains_key(&bindings) {
            let visits = self.visits.entry(func).or_default();
            *visits += 1;
            if *visits > VISITS_PER_FUNC {
                bindings.clear();
            }
        }
        self.scope(bindings)
    }

    fn reduce(&mut self, scope: Scope, expr: ExprId) -> Option<Values> {
        let expr = &self.pipeline.exprs[expr];
        let ExprKind::Reduce { reduction, component } = expr.kind else {
            unreachable!("the caller matched a reduction")
        };
        let reduction = &self.pipeline.exprs.reductions[reduction];
        let over_nothing = Range::around(expr.ty, [evaluate::identity(reduction.kind, expr.ty)]);
        let Some(loops) = self.loop_bindings(&reduction.loops) else {
            let is_specified = matches!(reduction.kind, ReductionKind::Sum | ReductionKind::Product);
            return Some(Values::fixed(if is_specified { over_nothing } else { Range::of_type(expr.ty) }));
        };
        let term = match reduction.kind {
            ReductionKind::ArgMin | ReductionKind::ArgMax => match loops.get(component) {
                Some(&(_, places)) => return Some(Values::fixed(places.into())),
                None => reduction.values[0],
            },
            _ => reduction.values[component],
        };
        let count = loops.iter().fold(1u64, |count, (_, interval)| count.saturating_mul(interval.extent() as u64));
        let outer = self.scopes[scope].iter().filter(|(var, _)| expr.free_vars.contains(var)).copied();
        let inner = self.scope(outer.chain(loops).collect());
        let each_step = |term: Range| if reduction.filter.is_some() { term.union(over_nothing) } else { term };
        let total = self.get(inner, term)?.map(|term| match reduction.kind {
            ReductionKind::Sum => each_step(term).sum_of(expr.ty, count),
            ReductionKind::Product => each_step(term).product_of(expr.ty, count),
            _ => term,
        });
        Some(Values { varies: total.varies && !expr.free_vars.is_empty(), ..total })
    }
}

fn tests_finiteness(exprs: &Exprs, left: ExprId, right: ExprId) -> bool {
    let is_infinite = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Const(value) if !value.to_f64().is_finite());
    exprs[left].ty.is_float() && (exprs[left].class == exprs[right].class || is_infinite(left) || is_infinite(right))
}
