//! `scan`: rewrites a running sum, product, minimum or maximum as a pure function of its blocks' totals.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::neutral;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, copy_vars, definition, new_var, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Reduction, ReductionKind, Stage, Type, VarId};

use super::dependence::accumulation;
use super::rfactor::{IndexBuilder, accumulate};
use super::{Origin, Schedule};

/// A sweep of the form `f(point) = f(previous point) op terms`: a prefix sum, product, minimum or maximum.
struct Scan {
    dimension: usize,
    op: BinaryOp,
    kind: ReductionKind,
    /// The terms, combined.
    term: ExprId,
    /// The previous point.
    before: Vec<ExprId>,
}

impl Schedule {
    fn as_scan(&mut self, func: FuncId) -> Option<Scan> {
        let sweep = self.first_sweep(func).filter(|_| self.func(func).types.len() == 1)?;
        let [earlier] = sweep.earlier_reads().collect::<Vec<_>>()[..] else { return None };
        let ExprKind::Call { args: before, .. } = self.pipeline.exprs[earlier.expr].kind.clone() else { return None };
        let steps: Vec<i64> = earlier.displacement.iter().map(|steps| steps.abs()).collect();
        let dimension = steps.iter().position(|&steps| steps == 1).filter(|_| steps.iter().sum::<i64>() == 1)?;
        let shifted = Stage { args: before, ..self.with_definition(func, &sweep) };
        let exprs = &mut self.pipeline.exprs;
        let accumulated = accumulation(exprs, func, &shifted, 0, shifted.values[0])?;
        let kinds = [ReductionKind::Sum, ReductionKind::Product, ReductionKind::Minimum, ReductionKind::Maximum];
        let kind = kinds.into_iter().find(|kind| kind.fold() == Some(accumulated.op))?;
        let identity = exprs.constant(neutral(accumulated.op, exprs[shifted.values[0]].ty), shifted.span);
        let term = accumulate(exprs, &accumulated, identity, shifted.span);
        Some(Scan { dimension, op: accumulated.op, kind, term, before: shifted.args })
    }

    /// A blocked scan. Each point becomes a pure function of the total of the blocks before it and of its own block's
    /// prefix. Gives the Func of those totals, which is a scan itself.
    pub(super) fn scan(&mut self, func: FuncId, block: i64, span: Span) -> Result<FuncId, Diagnostic> {
        let example = format!("{0}(i - 1) + {0}(i)", self.name(func));
        let scan = self.as_scan(func).ok_or_else(|| self.not_a_sweep(func, "scan", &example, span))?;
        if self.of(func).nests[1].written_at.is_some() {
            let message =
                format!("`scan` replaces the loops of `{}`, which are scheduled already", self.stage_name(func, 1));
            return Err(Diagnostic::schedule(span, message));
        }
        let (sweep, first) = (self.first_sweep(func).expect("a scan is a sweep"), self.func(func).stages[0].clone());
        let ranges = sweep.places.iter().map(|place| place.for_loop().map(|each| (each, self.range(&each)))).collect();
        let at = self.func(func).stages[1].span;
        let is_empty = self.steps(&self.func(func).stages[1].loops) == 0;
        let blocks = BlockedScan { ty: self.func(func).types[0], scan, ranges, block, span: at };
        let (dimension, positions) = (blocks.scan.dimension, blocks.positions());
        let whole = Interval { lo: positions.lo.div_euclid(block), hi: positions.hi.div_euclid(block) - 1 };

        let own_vars = self.func(func).vars.clone();
        let (vars, point) = copy_vars(&mut self.pipeline, &own_vars);
        let totals = self.declare(format!("{}.totals", self.name(func)), self.func(func).span, vars, vec![blocks.ty]);
        let total = blocks.reduce(self, &point, point[dimension], None);
        let (var, index) = new_var(&mut self.pipeline, "block", at);
        let mut build = IndexBuilder { exprs: &mut self.pipeline.exprs, span: at };
        let each = ForLoop { var, start: build.number(whole.lo), end: build.number(whole.hi + 1), reversed: false };
        let [here, before] =
            [index, build.with(BinaryOp::Sub, index, 1)].map(|index| replaced(&point, dimension, index));
        let [earlier, own] = [&before, &here].map(|args| call_components(&mut self.pipeline, totals, args, at)[0]);
        let values = vec![self.pipeline.exprs.binary(blocks.scan.op, earlier, own, at)];
        let running = Stage { args: here, values, loops: vec![each], condition: None, span: at };
        self.pipeline.funcs[totals].stages = vec![definition(point, vec![total], at), running];
        if let ExprKind::Reduce { reduction, .. } = self.pipeline.exprs[total].kind {
            self.pipeline.funcs[totals].reductions.push(reduction);
        }
        self.register(totals, Some(Origin::Partial { of: func }));

        if !is_empty {
            self.pipeline.funcs[func].stages[0].values = vec![blocks.value(self, func, &first, totals, whole)];
        }
        self.pipeline.funcs[func].stages.remove(1);
        self.of_mut(func).nests.remove(1);
        self.of_mut(func).inlines_definition = false;

        Ok(totals)
    }
}

fn replaced(point: &[ExprId], dimension: usize, index: ExprId) -> Vec<ExprId> {
    let mut point = point.to_vec();
    point[dimension] = index;
    point
}

/// A scan in blocks. Steps are numbered by increasing positions: the coordinate, or its complement in a reversed loop.
struct BlockedScan {
    scan: Scan,
    ty: Type,
    /// By dimension: the loop along it, with its least value and its number of steps.
    ranges: Vec<Option<(ForLoop, (i32, i64))>>,
    block: i64,
    span: Span,
}

impl BlockedScan {
    fn own_loop(&self) -> (ForLoop, Interval) {
        let (each, (start, count)) = self.ranges[self.scan.dimension].expect("a scan runs along a loop");
        (each, Interval::from_extent(start.into(), count.max(1)))
    }

    fn positions(&self) -> Interval {
        let (each, range) = self.own_loop();
        if each.reversed { Interval { lo: !range.hi, hi: !range.lo } } else { range }
    }

    /// Converts a coordinate to a position, or back.
    fn flip(&self, build: &mut IndexBuilder, index: ExprId) -> ExprId {
        let minus_one = build.number(-1);
        if self.own_loop().0.reversed { build.exprs.binary(BinaryOp::Sub, minus_one, index, self.span) } else { index }
    }

    /// The `for` names at the nearest step to `point`, and whether `point` is a step.
    fn step_at(&self, build: &mut IndexBuilder, point: &[ExprId]) -> (FxHashMap<VarId, ExprId>, ExprId) {
        let (mut values, mut is_step) = (FxHashMap::default(), None);
        for (&index, &(each, (start, count))) in
            point.iter().zip(&self.ranges).filter_map(|(index, range)| Some((index, range.as_ref()?)))
        {
            let range = Interval::from_extent(start.into(), count.max(1));
            values.insert(each.var, build.clamp(index, range));
            let least = build.number(range.lo);
            for holds in
                [build.exprs.binary(BinaryOp::Le, least, index, self.span), build.with(BinaryOp::Le, index, range.hi)]
            {
                is_step = Some(is_step.map_or(holds, |all| build.exprs.binary(BinaryOp::And, all, holds, self.span)));
            }
        }
        (values, is_step.expect("a scan has a loop"))
    }

    /// The terms of one block, up to the step `last` within it if there is one. `point` gives the other coordinates.
    fn reduce(&self, schedule: &mut Schedule, point: &[ExprId], block: ExprId, last: Option<ExprId>) -> ExprId {
        let span = self.span;
        let (var, step) = new_var(&mut schedule.pipeline, "step", span);
        let free = self.scan.before.iter().zip(point).zip(&self.ranges).filter(|(_, range)| range.is_none());
        let exprs = &mut schedule.pipeline.exprs;
        let free: Vec<(VarId, ExprId)> = free.map(|((&own, &index), _)| (exprs[own].free_vars[0], index)).collect();
        let mut build = IndexBuilder { exprs, span };
        let start = build.with(BinaryOp::Mul, block, self.block);
        let position = build.exprs.binary(BinaryOp::Add, start, step, span);
        let coordinate = self.flip(&mut build, position);
        let (mut values, condition) = self.step_at(&mut build, &replaced(point, self.scan.dimension, coordinate));
        values.extend(free);
        let loops = vec![build.counting(var, self.block)];
        let then = substitute_vars(exprs, &definition(vec![], vec![self.scan.term], span), &values).values[0];
        let otherwise = exprs.constant(neutral(self.scan.op, self.ty), span);
        let values = vec![exprs.push(ExprKind::Select { condition, then, otherwise }, self.ty, span)];
        let filter = last.map(|last| exprs.binary(BinaryOp::Le, step, last, span));
        let reduction = exprs.reductions.push(Reduction { kind: self.scan.kind, loops, filter, values, span });
        exprs.push(ExprKind::Reduce { reduction, component: 0 }, self.ty, span)
    }

    /// The value of `func` after the scan. `whole` is the range of blocks that have a successor.
    fn value(&self, schedule: &mut Schedule, func: FuncId, first: &Stage, totals: FuncId, whole: Interval) -> ExprId {
        let (span, dimension, point) = (self.span, self.scan.dimension, &first.args);
        let mut build = IndexBuilder { exprs: &mut schedule.pipeline.exprs, span };
        let position = self.flip(&mut build, point[dimension]);
        let [block, last] = [BinaryOp::Div, BinaryOp::Rem].map(|op| build.with(op, position, self.block));
        let previous = build.with(BinaryOp::Sub, block, 1);
        let previous = build.clamp(previous, Interval { lo: whole.lo - 1, ..whole });
        let (mut values, condition) = self.step_at(&mut build, point);
        let (each, range) = self.own_loop();
        values.insert(each.var, build.number(if each.reversed { range.hi } else { range.lo }));
        let origin = definition(self.scan.before.clone(), vec![], span);
        let origin = substitute_vars(build.exprs, &origin, &values).args;

        let base = schedule.defined_at(func, &origin)[0];
        let carry = call_components(&mut schedule.pipeline, totals, &replaced(point, dimension, previous), span)[0];
        let within = self.reduce(schedule, point, block, Some(last));
        let exprs = &mut schedule.pipeline.exprs;
        let then = [carry, within].into_iter().fold(base, |all, next| exprs.binary(self.scan.op, all, next, span));
        exprs.push(ExprKind::Select { condition, then, otherwise: first.values[0] }, self.ty, span)
    }
}
