//! `inline_definition` and `scan`: the directives for a first update that sweeps a box, writing each point once.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::neutral;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{call_components, copy_vars, definition, new_var, rewrite_stage, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Reduction, ReductionKind, Stage, Type, VarId};

use super::dependence::{accumulation, self_reads};
use super::rfactor::{IndexBuilder, accumulate};
use super::{Origin, Schedule};

/// An update whose arguments are free variables and `for` names, and which reads its Func only at that point and at
/// points already swept.
pub(crate) struct Sweep {
    /// By dimension: the loop that runs along it.
    loops: Vec<Option<ForLoop>>,
    /// Each read of an earlier step: its arguments, and how many steps back it is along each dimension.
    earlier_reads: Vec<(Vec<ExprId>, Vec<i64>)>,
}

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
    pub(crate) fn sweep(&self, func: FuncId) -> Option<Sweep> {
        let (exprs, update) = (&self.pipeline.exprs, self.func(func).stages.get(1)?);
        let along =
            |&index: &ExprId| update.loops.iter().copied().find(|each| exprs[index].kind == ExprKind::Var(each.var));
        let loops: Vec<Option<ForLoop>> = update.args.iter().map(along).collect();
        let is_plain =
            |(dimension, each): (usize, &Option<ForLoop>)| each.is_some() || self.pipeline.is_free(func, 1, dimension);
        let is_used_once = |each: &ForLoop| loops.iter().filter(|other| other.as_ref() == Some(each)).count() == 1;
        if update.condition.is_some()
            || !loops.iter().enumerate().all(is_plain)
            || !update.loops.iter().all(is_used_once)
        {
            return None;
        }
        let steps_back = |(&arg, each): (&ExprId, &Option<ForLoop>)| {
            let Some(each) = each else { return Some(0) };
            let offset = self.offset_from(arg, each.var)?;
            Some(if each.reversed { offset } else { -offset }).filter(|&steps| steps >= 0)
        };
        let mut earlier_reads = Vec::new();
        for args in self_reads(exprs, func, update.roots()) {
            let steps: Vec<i64> = args.iter().zip(&loops).map(steps_back).collect::<Option<_>>()?;
            earlier_reads.extend(steps.iter().any(|&steps| steps > 0).then(|| (args.to_vec(), steps)));
        }
        Some(Sweep { loops, earlier_reads })
    }

    /// Whether `read` is of what the previous iteration of loop `along` wrote, so that the value can be forwarded in a
    /// register.
    pub(crate) fn reads_last_step(&self, func: FuncId, stage: usize, along: usize, read: ExprId) -> bool {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        let (each, ExprKind::Call { args, .. }) = (update.loops[along], &exprs[read].kind) else { return false };
        let follows = |(&arg, &index): (&ExprId, &ExprId)| match self.offset_from(index, each.var) {
            Some(own) => self.offset_from(arg, each.var) == Some(own + if each.reversed { 1 } else { -1 }),
            None => exprs[arg].class == exprs[index].class && !exprs[index].free_vars.contains(&each.var),
        };
        update.condition.is_none() && args.iter().zip(&update.args).all(follows)
    }

    /// `n`, if `index` is `var + n`.
    fn offset_from(&self, index: ExprId, var: VarId) -> Option<i64> {
        let exprs = &self.pipeline.exprs;
        match exprs[index].kind {
            ExprKind::Var(found) => (found == var).then_some(0),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                let ExprKind::Const(number) = exprs[right].kind else { return None };
                Some(
                    self.offset_from(left, var)? + if op == BinaryOp::Add { number.to_i64() } else { -number.to_i64() },
                )
            }
            _ => None,
        }
    }

    fn not_a_sweep(&self, func: FuncId, directive: &str, example: &str, span: Span) -> Diagnostic {
        let name = self.name(func);
        Diagnostic::schedule(span, format!("`{directive}` can't apply to the first update of `{name}`"))
            .hint(format!("it takes one with no `if`, such as `{name}(i) = {example} for i in 1..n`"))
    }

    /// The first definition's values at `point`.
    fn defined_at(&mut self, func: FuncId, point: &[ExprId]) -> Vec<ExprId> {
        let (first, vars) = (self.func(func).stages[0].clone(), &self.func(func).vars);
        let values = vars.iter().copied().zip(point.iter().copied()).collect();
        substitute_vars(&mut self.pipeline.exprs, &first, &values).values
    }

    /// The update, with the first definition in place of its reads of the point that it is about to write.
    fn with_definition(&mut self, func: FuncId, sweep: &Sweep) -> Stage {
        let update = self.func(func).stages[1].clone();
        let defined = self.defined_at(func, &update.args);
        rewrite_stage(&mut self.pipeline.exprs, &update, |exprs, expr| match &exprs[expr].kind {
            ExprKind::Call { func: callee, args, component } if *callee == func => {
                sweep.earlier_reads.iter().all(|(earlier_reads, _)| earlier_reads != args).then(|| defined[*component])
            }
            _ => None,
        })
    }

    pub(super) fn inline_definition(&mut self, func: FuncId, span: Span) -> Result<(), Diagnostic> {
        let example = format!("lerp({0}(i - 1), {0}(i), 0.5)", self.name(func));
        let sweep = self.sweep(func).ok_or_else(|| self.not_a_sweep(func, "inline_definition", &example, span))?;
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

    /// The dimension along which the first update runs, if `scan` takes it.
    pub(crate) fn scan_dimension(&mut self, func: FuncId) -> Option<usize> {
        self.as_scan(func).map(|scan| scan.dimension)
    }

    fn as_scan(&mut self, func: FuncId) -> Option<Scan> {
        let sweep = self.sweep(func).filter(|_| self.func(func).types.len() == 1)?;
        let [(before, steps)] = &sweep.earlier_reads[..] else { return None };
        let dimension = steps.iter().position(|&steps| steps == 1).filter(|_| steps.iter().sum::<i64>() == 1)?;
        let shifted = Stage { args: before.clone(), ..self.with_definition(func, &sweep) };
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
        let (sweep, first) = (self.sweep(func).expect("a scan is a sweep"), self.func(func).stages[0].clone());
        let ranges = sweep.loops.iter().map(|each| each.map(|each| (each, self.range(&each)))).collect();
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
