//! Expands `median` and `nth_smallest` into ordinary operations, by the method that suits this run's sizes.
//!
//! It adds reductions but no Func, so a printed schedule can name all that it schedules.
//!
//! | Module | Job |
//! | --- | --- |
//! | `keys` | Maps values to unsigned integers in the same order, with NaN last |
//! | `network` | Selects among a few keys, with minima and maxima |
//! | `radix` | Selects among many, a digit at a time, by counting |

mod keys;
mod network;
mod radix;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::bounds::{IntervalAnalysis, Regions, StaticParams, index_operands};
use crate::diagnostic::Span;
use crate::evaluate::{self, LoopValues, point_at, step_count};
use crate::interval::{Interval, Range};
use crate::rewrite::{definition, map_stage, substitute_vars};
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, Exprs, Pipeline, Reduction, ReductionId, Scalar, Stage, Type, UnaryMath,
    UnaryOp, Var, VarId,
};

/// A network for 9 x 9 has about a thousand operations. Counting takes more time for any size, but less code.
const MAX_NETWORK_TERMS: usize = 81;
const MAX_NETWORK_TERMS_OF_64_BITS: usize = 25;
/// The most nodes in all the copies of a network's term.
const MAX_NETWORK_NODES: usize = 4096;
/// The most steps at which a filter is evaluated, in the hope that it leaves few enough for a network.
const MAX_FILTERED_STEPS: u64 = 1024;

pub fn has_selections(pipeline: &Pipeline) -> bool {
    pipeline.exprs.reductions.iter().any(|reduction| reduction.kind.is_selection())
}

/// `pipeline` has been widened. Without `regions`, its Funcs' variables are taken to be unbounded.
pub fn expand_selections(pipeline: &Pipeline, arguments: &Arguments, regions: Option<&Regions>) -> Pipeline {
    let (mut new, mut intervals) = (pipeline.clone(), IntervalAnalysis::new(pipeline, arguments));
    let in_indices = index_operands(pipeline);
    let reports = pipeline.exprs.indices().any(|expr| matches!(pipeline.exprs[expr].kind, ExprKind::Report { .. }));
    let run = Run { pipeline, arguments, static_params: StaticParams::of(pipeline), reports };
    for func in pipeline.realization_order() {
        let stored = regions.and_then(|regions| regions.get(func)).into_iter().flat_map(|found| &found.stored);
        let mut bindings: Vec<(VarId, Interval)> =
            pipeline.funcs[func].vars.iter().copied().zip(stored.copied()).collect();
        for (index, stage) in pipeline.funcs[func].stages.iter().enumerate() {
            let (mut added, vars) = (Vec::new(), &mut new.vars);
            new.funcs[func].stages[index] = map_stage(&mut new.exprs, stage, |exprs, old, expr| {
                let ExprKind::Reduce { reduction, .. } = exprs[expr].kind else { return expr };
                let reduction = exprs.reductions[reduction].clone();
                if !reduction.kind.is_selection() {
                    return expr;
                }
                let span = reduction.span;
                let mut emit = Emitter { exprs, vars, added: &mut added, span };
                let points = run.points(old, &mut bindings);
                let first_new_var = emit.vars.len();
                let selected = run.select(&mut emit, reduction, old, points);
                // Only counting has loops.
                new.counted_selections.extend((emit.vars.len() > first_new_var).then_some(span));
                // Keys hide the terms' range from bounds inference.
                if in_indices.contains(&old) {
                    emit.clamp(selected, intervals.range_of(old, &bindings))
                } else {
                    selected
                }
            });
            new.funcs[func].reductions.extend(added);
        }
    }
    new
}

/// The pipeline before the expansion, on which all analysis is done.
struct Run<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    static_params: StaticParams,
    /// Whether it has a `print` or a `require`.
    reports: bool,
}

impl Run<'_> {
    /// How many results `expr` has. It adds the loops around it to `bindings`.
    fn points(&self, expr: ExprId, bindings: &mut Vec<(VarId, Interval)>) -> u64 {
        let free_vars = &self.pipeline.exprs[expr].free_vars;
        for each in self.pipeline.loops().filter(|each| free_vars.contains(&each.var)) {
            let (start, count) = evaluate::loop_range(self.pipeline, self.arguments, each);
            bindings.push((each.var, Interval::from_extent(start.into(), count.max(1))));
        }
        let extent = |var: &VarId| bindings.iter().find(|it| it.0 == *var).map_or(u64::MAX, |it| it.1.extent() as u64);
        free_vars.iter().map(extent).fold(1, u64::saturating_mul)
    }

    /// `old` is the reduction's node before its operands were expanded.
    fn select(&self, emit: &mut Emitter, mut reduction: Reduction, old: ExprId, points: u64) -> ExprId {
        let exprs = &self.pipeline.exprs;
        let ExprKind::Reduce { reduction: written, .. } = exprs[old].kind else { unreachable!("it is a reduction") };
        let (written, ty) = (&exprs.reductions[written], exprs[old].ty);
        let loops = Vec::from_iter(written.loops.iter().map(|it| LoopValues::of(self.pipeline, self.arguments, it)));
        let steps = step_count(&loops);
        if steps == 0 {
            return emit.exprs.constant(evaluate::identity(reduction.kind, ty), emit.span);
        }

        // With a filter there may be no terms, and the result must then be the identity of its own type.
        let term = if reduction.filter.is_none() { emit.narrowest(reduction.values[0]) } else { reduction.values[0] };
        let term_type = emit.exprs[term].ty;
        reduction.values[0] = emit.key(term);
        if let Some(&rank) = written.values.get(1).filter(|&&rank| self.is_static(rank, &[])) {
            reduction.values[1] =
                emit.exprs.constant(evaluate::constant(self.pipeline, self.arguments, rank), emit.span);
        }
        let key = match self.network_rows(emit, &mut reduction, written, &loops) {
            Some(rows) => emit.select_by_network(&reduction, &rows, term_type),
            None => emit.select_by_radix(&reduction, term_type, steps, points),
        };
        let value = emit.value_of_key(key, term_type);
        emit.exprs.cast(value, ty)
    }

    /// The steps that a network takes, by rows of the innermost loop, if one suits. A filter that these settle is removed.
    fn network_rows(
        &self,
        emit: &Emitter,
        reduction: &mut Reduction,
        written: &Reduction,
        loops: &[LoopValues],
    ) -> Option<Vec<Vec<Step>>> {
        let vars: Vec<VarId> = written.loops.iter().map(|each| each.var).collect();
        let known_filter = written.filter.filter(|&filter| self.is_static(filter, &vars));
        let mut copied = emit.exprs.reachable(reduction.filter.into_iter().chain([reduction.values[0]]));
        copied.retain(|&expr| emit.exprs[expr].free_vars.iter().any(|var| vars.contains(var)));
        // Copies of an inner loop would share its variable, by which later passes know it.
        let has_inner_loop = copied.iter().any(|&expr| emit.binds_vars(expr));
        // A network evaluates the terms that a filter rejects too.
        let may_misreport = self.reports && written.filter != known_filter;
        if step_count(loops) > MAX_FILTERED_STEPS || has_inner_loop || may_misreport {
            return None;
        }

        let mut rows = vec![Vec::new(); (step_count(loops) / loops[0].count) as usize];
        for position in 0..step_count(loops) {
            let step: Step = vars.iter().copied().zip(point_at(loops, position)).collect();
            if known_filter.is_none_or(|it| evaluate::constant_at(self.pipeline, self.arguments, it, &step).bits != 0) {
                rows[(position / loops[0].count) as usize].push(step);
            }
        }
        rows.retain(|row| !row.is_empty());
        let terms: usize = rows.iter().map(Vec::len).sum();
        let is_wide = emit.exprs[reduction.values[0]].ty.is_64_bit();
        let max_terms = if is_wide { MAX_NETWORK_TERMS_OF_64_BITS } else { MAX_NETWORK_TERMS };
        if !(1..=max_terms).contains(&terms) || terms * copied.len() > MAX_NETWORK_NODES {
            return None;
        }
        reduction.filter = reduction.filter.filter(|_| known_filter.is_none());
        Some(rows)
    }

    /// Whether `expr` is plain arithmetic on `vars` and on what the plan is specialised to.
    fn is_static(&self, expr: ExprId, vars: &[VarId]) -> bool {
        let exprs = &self.pipeline.exprs;
        exprs.reachable([expr]).into_iter().all(|inner| match exprs[inner].kind {
            ExprKind::Var(var) => vars.contains(&var),
            ExprKind::Param(param) => self.static_params.is_static(param),
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Cast(_) => true,
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Select { .. } | ExprKind::Mux { .. } => true,
            _ => false,
        })
    }
}

/// A value for each variable of a reduction.
type Step = Vec<(VarId, i32)>;

/// Builds the expressions that replace one selection.
struct Emitter<'a> {
    exprs: &'a mut Exprs,
    vars: &'a mut IndexVec<VarId, Var>,
    /// The new reductions that a schedule may lift.
    added: &'a mut Vec<ReductionId>,
    span: Span,
}

impl Emitter<'_> {
    fn number(&mut self, ty: Type, value: i128) -> ExprId {
        self.exprs.constant(Scalar::from_i128(ty, value), self.span)
    }

    fn op(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        if let (&ExprKind::Const(left), &ExprKind::Const(right)) = (&self.exprs[left].kind, &self.exprs[right].kind) {
            return self.exprs.constant(left.binary(op, right), self.span);
        }
        self.exprs.binary(op, left, right, self.span)
    }

    fn op_with(&mut self, op: BinaryOp, left: ExprId, right: i128) -> ExprId {
        let ty = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { Type::I32 } else { self.exprs[left].ty };
        let right = self.number(ty, right);
        self.op(op, left, right)
    }

    /// `value`, which is in `range` or NaN, in a form that shows it.
    fn clamp(&mut self, value: ExprId, range: Range) -> ExprId {
        let ty = self.exprs[value].ty;
        let whole = Range::of_type(ty);
        let ends = [(BinaryOp::Min, range.hi, whole.hi), (BinaryOp::Max, range.lo, whole.lo)];
        let clamped = ends.into_iter().filter(|(_, end, limit)| end != limit).fold(value, |value, (op, end, _)| {
            let end = self.exprs.constant(Scalar::from_f64(ty, end), self.span);
            self.op(op, value, end)
        });
        if !ty.is_float() || clamped == value {
            return clamped;
        }
        // `min` and `max` lose a NaN. The root of -1 brings it back, and unlike a constant NaN it widens no range.
        let [then, otherwise] = [0.0, -1.0].map(|it| self.exprs.constant(Scalar::from_f64(ty, it), self.span));
        let choice = ExprKind::Select { condition: self.op(BinaryOp::Eq, value, value), then, otherwise };
        let radicand = self.exprs.push(choice, ty, self.span);
        let nan_or_zero = self.exprs.push(ExprKind::Unary(UnaryOp::Math(UnaryMath::Sqrt), radicand), ty, self.span);
        self.op(BinaryOp::Sub, clamped, nan_or_zero)
    }

    fn binds_vars(&self, expr: ExprId) -> bool {
        matches!(self.exprs[expr].kind, ExprKind::Reduce { .. } | ExprKind::Loop { .. })
    }

    /// The key and the filter of `reduction`, with `values` for its variables.
    fn term_at(&mut self, reduction: &Reduction, values: &FxHashMap<VarId, ExprId>) -> (ExprId, Option<ExprId>) {
        let term = Stage { condition: reduction.filter, ..definition(vec![], vec![reduction.values[0]], self.span) };
        let term = substitute_vars(self.exprs, &term, values);
        (term.values[0], term.condition)
    }

    /// The position to select among `count` terms, in the type of `count`. With no terms it is 0.
    fn rank(&mut self, reduction: &Reduction, count: ExprId) -> ExprId {
        let Some(&asked) = reduction.values.get(1) else { return self.op_with(BinaryOp::Shr, count, 1) };
        let (asked, last) = (self.exprs.cast(asked, self.exprs[count].ty), self.op_with(BinaryOp::Sub, count, 1));
        let rank = self.op(BinaryOp::Min, asked, last);
        self.op_with(BinaryOp::Max, rank, 0)
    }
}
