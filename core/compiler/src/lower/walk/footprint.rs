//! Bounds inference inside a kernel: the footprint of each producer in one iteration of a loop.
//!
//! A footprint's ends are values of the kernel, and it contains every point that the iteration reads. Its extent is
//! then bounded by a constant, which sizes the producer's loops and storage.

use rustc_hash::FxHashMap;
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Type, UnaryOp, VarId};
use tintype_plan::{Binary, ValueId};

use super::Lowerer;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Builder;
use crate::lower::context::Context;
use crate::lower::state::{Cursor, DimensionRange, Env, SymbolicInterval};
use crate::schedule::Placement;
use crate::schedule::float_index::{FloatIndex, Lines};

/// The most by which a footprint grows, to be rid of a clamp.
const MAX_GAP: i64 = 4;

/// By dimension, and `None` where it is unbounded.
pub type Footprint = Vec<Option<SymbolicInterval>>;
pub type Footprints = FxHashMap<FuncId, Footprint>;

/// The intervals of one stage's variables, and of the expressions bounded so far.
struct IntervalScope {
    vars: Vec<(VarId, Option<SymbolicInterval>)>,
    /// Of its sequential loops.
    counters: Vec<ForLoop>,
    /// Clamps that hardly change an interval are left out.
    ignores_clamps: bool,
    /// By class.
    memo: FxHashMap<ExprId, Option<SymbolicInterval>>,
}

impl IntervalScope {
    fn var(&self, var: VarId) -> Option<SymbolicInterval> {
        self.vars.iter().find(|binding| binding.0 == var)?.1
    }
}

impl Lowerer<'_> {
    /// The footprints of `producers` inside the loops entered so far. Unless `exact`, tails count as needed, and
    /// so do margins beyond a clamp.
    pub(super) fn footprints(&mut self, cursor: &Cursor, producers: &[FuncId], exact: bool) -> Lowered<Footprints> {
        let Context { placed, schedule, pipeline, .. } = self.cx;
        let (funcs, mut footprints) = (funcs_between(self.cx, producers, cursor.func), Footprints::default());
        // What is computed at the root's block loops serves its guests too.
        let guests = if cursor.func == self.root { &self.guests[..] } else { &[] };
        let variables = |reader: &Cursor| {
            let axes = reader.axis_intervals(&mut self.build, exact);
            let vars = reader.variables(&mut self.build, &axes, exact).into_iter().map(|(var, it)| (var, Some(it)));
            ((reader.func, reader.stage), Vec::from_iter(vars))
        };
        for (stage, vars) in Vec::from_iter([cursor].into_iter().chain(guests).map(variables)) {
            self.add_reads(&mut footprints, &funcs, stage, vars, exact)?;
        }
        for &func in funcs.iter().rev() {
            let Some(footprint) = footprints.get(&func).cloned() else { continue };
            for (stage, definition) in pipeline.funcs[func].stages.iter().enumerate() {
                if schedule.steps(&definition.loops) == 0 {
                    continue;
                }
                let mut vars = Vec::new();
                for (dimension, &var) in pipeline.funcs[func].vars.iter().enumerate() {
                    let own = footprint[dimension].filter(|_| schedule.is_always_free(func, dimension));
                    let region = placed.regions(func).stages[stage][dimension];
                    vars.push((var, own.or_else(|| if_bounded(&mut self.build, region))));
                }
                for each in &definition.loops {
                    let (start, count) = schedule.range(each);
                    vars.push((each.var, if_bounded(&mut self.build, Interval::from_extent(start.into(), count))));
                }
                self.add_reads(&mut footprints, &funcs, (func, stage), vars, exact)?;
            }
        }
        Ok(footprints)
    }

    /// What the stage may write inside the loops entered so far.
    pub(super) fn written_footprint(&mut self, cursor: &Cursor) -> Lowered<Footprint> {
        let axes = cursor.axis_intervals(&mut self.build, false);
        let vars = cursor.variables(&mut self.build, &axes, false).into_iter().map(|(var, it)| (var, Some(it)));
        let mut scope =
            IntervalScope { vars: vars.collect(), counters: vec![], ignores_clamps: false, memo: FxHashMap::default() };
        cursor.definition.args.iter().map(|&arg| self.interval_of(&mut scope, arg)).collect()
    }

    /// The ranges of a realization of `func`: sized for `footprint`, and guarded by `exact` as well.
    pub(super) fn realization_ranges(
        &mut self,
        func: FuncId,
        footprint: Option<&Footprint>,
        exact: Option<&Footprint>,
    ) -> Vec<DimensionRange> {
        let (schedule, regions, build) = (self.cx.schedule, self.cx.placed.regions(func), &mut self.build);
        let range = |dimension: usize| {
            let mut range = DimensionRange::constant(build, regions.stored[dimension]);
            if !schedule.is_always_free(func, dimension) {
                return range;
            }
            let [own, exact] = [footprint, exact].map(|footprint| footprint?[dimension]);
            let region = SymbolicInterval::constant(build, regions.needed[dimension]);
            let needed = own.unwrap_or(region);
            range.footprint = Some(exact.map_or(needed, |exact| needed.intersection(build, exact)));
            range.region = Some(region);
            if let Some((bound, _)) = schedule.of(func).bounds[dimension] {
                (range.origin, range.count) = (build.int(bound.lo), bound.extent());
            } else if let Some(own) = own {
                let count = build.upper_bound(&build.difference(own.hi, own.lo)).saturating_add(1);
                if count <= range.count {
                    (range.origin, range.count) = (own.lo, count.max(1));
                }
            }
            range
        };
        (0..self.cx.pipeline.funcs[func].vars.len()).map(range).collect()
    }

    /// A stage covers its whole region along any dimension that isn't free in every stage.
    pub(super) fn stage_ranges(
        &mut self,
        func: FuncId,
        stage: usize,
        ranges: &[DimensionRange],
    ) -> Vec<DimensionRange> {
        let region = &self.cx.placed.regions(func).stages[stage];
        let range = |(dimension, &range)| match self.cx.schedule.is_always_free(func, dimension) {
            true => range,
            false => DimensionRange::constant(&mut self.build, region[dimension]),
        };
        ranges.iter().enumerate().map(range).collect()
    }

    /// Grows the footprints of `funcs` by what one stage reads of them.
    fn add_reads(
        &mut self,
        footprints: &mut Footprints,
        funcs: &[FuncId],
        (func, stage): (FuncId, usize),
        mut vars: Vec<(VarId, Option<SymbolicInterval>)>,
        exact: bool,
    ) -> Lowered {
        let info = self.cx.analysis.stage(func, stage);
        vars.extend(info.reduction_ranges.iter().map(|&(var, range)| (var, if_bounded(&mut self.build, range))));
        let mut scope =
            IntervalScope { vars, counters: info.counters.clone(), ignores_clamps: !exact, memo: FxHashMap::default() };
        for &call in &info.calls {
            let ExprKind::Call { func: callee, ref args, .. } = self.cx.pipeline.exprs[call].kind else { continue };
            if !funcs.contains(&callee) {
                continue;
            }
            let mut read = args.iter().map(|&arg| self.interval_of(&mut scope, arg)).collect::<Lowered<Footprint>>()?;
            for (own, earlier) in read.iter_mut().zip(footprints.get(&callee).into_iter().flatten()) {
                *own = own.zip(*earlier).map(|(own, earlier)| own.union(&mut self.build, earlier));
            }
            footprints.insert(callee, read);
        }
        Ok(())
    }

    /// Of an `i32` expression: a point if it can be, else by symbolic interval arithmetic, else a constant interval.
    fn interval_of(&mut self, scope: &mut IntervalScope, expr: ExprId) -> Lowered<Option<SymbolicInterval>> {
        let class = self.cx.pipeline.exprs[expr].class;
        if let Some(&found) = scope.memo.get(&class) {
            return Ok(found);
        }
        let found = match self.single_value(scope, expr)? {
            Some(value) => Some(SymbolicInterval::point(value)),
            None => self.interval_from_operands(scope, expr)?.or_else(|| {
                let hull = |&(var, interval): &(VarId, Option<SymbolicInterval>)| {
                    (var, interval.map_or(Interval::UNBOUNDED, |interval| interval.hull(&self.build)))
                };
                let vars: Vec<(VarId, Interval)> = scope.vars.iter().map(hull).collect();
                if_bounded(&mut self.build, self.intervals.of(expr, &vars))
            }),
        };
        scope.memo.insert(class, found);
        Ok(found)
    }

    /// The value of an expression of plain integer arithmetic whose variables are all points.
    fn single_value(&mut self, scope: &IntervalScope, expr: ExprId) -> Lowered<Option<ValueId>> {
        let exprs = &self.cx.pipeline.exprs;
        let point = |&var: &VarId| Some((var, scope.var(var)?.as_point()?));
        let Some(vars) = exprs[expr].free_vars.iter().map(point).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let is_integer_arithmetic = |inner: ExprId| match exprs[inner].kind {
            ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Loop { .. } | ExprKind::Report { .. } => false,
            _ => !exprs[inner].ty.is_float(),
        };
        if !exprs.reachable([expr]).into_iter().all(is_integer_arithmetic) {
            return Ok(None);
        }
        self.eval(&mut Env::new(vars), expr).map(Some)
    }

    fn interval_from_operands(&mut self, scope: &mut IntervalScope, expr: ExprId) -> Lowered<Option<SymbolicInterval>> {
        let node = &self.cx.pipeline.exprs[expr];
        assert!(!cfg!(fatal_bugs) || node.ty == Type::I32);
        let (op, a, b) = match node.kind {
            ExprKind::Var(var) => return Ok(scope.var(var)),
            ExprKind::Local(var) => {
                let own: Vec<ForLoop> = scope.counters.iter().copied().filter(|each| each.var == var).collect();
                let [each] = own[..] else { return Ok(scope.var(var)) };
                let ends = self.interval_of(scope, each.start)?.zip(self.interval_of(scope, each.end)?);
                let counter =
                    ends.map(|(start, end)| SymbolicInterval { lo: start.lo, hi: self.build.offset(end.hi, -1) });
                return Ok(counter.or(scope.var(var)));
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => {
                (BinaryOp::Sub, Some(SymbolicInterval::point(self.build.int(0))), self.interval_of(scope, operand)?)
            }
            ExprKind::Binary(op, left, right) => (op, self.interval_of(scope, left)?, self.interval_of(scope, right)?),
            ExprKind::Select { then, otherwise, .. } => {
                let arms = self.interval_of(scope, then)?.zip(self.interval_of(scope, otherwise)?);
                return Ok(arms.map(|(then, otherwise)| then.union(&mut self.build, otherwise)));
            }
            ExprKind::Cast(_) if let Some(index) = FloatIndex::of(self.cx.schedule, expr) => {
                let operand = self.interval_of(scope, index.operand)?;
                return Ok(operand.and_then(|operand| float_interval(&mut self.build, &index, operand)));
            }
            _ => return Ok(None),
        };
        let Some((a, b)) = a.zip(b) else { return Ok(None) };
        let unclamped = scope.ignores_clamps.then(|| without_clamp(&mut self.build, op, a, b)).flatten();
        Ok(unclamped.or_else(|| binary_interval(&mut self.build, op, a, b)))
    }
}

/// `producers`, and the Funcs of this kernel through which `consumer` may reach them, producers first.
fn funcs_between(cx: &Context, producers: &[FuncId], consumer: FuncId) -> Vec<FuncId> {
    let mut funcs = Vec::new();
    for &func in cx.placed.order.iter().take_while(|&&func| func != consumer) {
        let mut calls =
            (0..cx.pipeline.funcs[func].stages.len()).flat_map(|stage| &cx.analysis.stage(func, stage).calls);
        let calls_one = |&call: &ExprId| match cx.pipeline.exprs[call].kind {
            ExprKind::Call { func, .. } => funcs.contains(&func),
            _ => false,
        };
        if producers.contains(&func) || (cx.placed.placement(func) != Placement::Root && calls.any(calls_one)) {
            funcs.push(func);
        }
    }
    funcs
}

fn if_bounded(build: &mut Builder, range: Interval) -> Option<SymbolicInterval> {
    range.is_bounded().then(|| SymbolicInterval::constant(build, range))
}

/// An interval around the minimum or the maximum of `a` and a constant, whose ends move with `a`'s. A tile that starts
/// there is at a constant offset from its readers, who can then load vectors.
fn without_clamp(
    build: &mut Builder,
    op: BinaryOp,
    a: SymbolicInterval,
    b: SymbolicInterval,
) -> Option<SymbolicInterval> {
    let edge = build.const_int(b.as_point()?).filter(|_| !build.is_const(a.lo) && !build.is_const(a.hi))?;
    // How far all of `a` may be beyond the edge.
    let gap = match op {
        BinaryOp::Min => build.range(a.lo).hi - edge,
        BinaryOp::Max => edge - build.range(a.hi).lo,
        _ => return None,
    };
    let is_near = |end: ValueId| (build.range(end).lo - edge).abs().max((build.range(end).hi - edge).abs()) < 1 << 30;
    (gap <= MAX_GAP && is_near(a.lo) && is_near(a.hi) && edge.abs() < 1 << 29).then(|| match op {
        BinaryOp::Min => SymbolicInterval { lo: build.offset(a.lo, -gap.max(0)), ..a },
        _ => SymbolicInterval { hi: build.offset(a.hi, gap.max(0)), ..a },
    })
}

fn float_interval(build: &mut Builder, index: &FloatIndex, operand: SymbolicInterval) -> Option<SymbolicInterval> {
    let Lines { numerator, denominator, offsets } = index.lines(operand.hull(build))?;
    let SymbolicInterval { lo, hi } = if numerator < 0 { operand.reversed() } else { operand };
    let [lo, hi] = [(lo, offsets[0]), (hi, offsets[1])].map(|(end, offset)| {
        let scaled = build.scale_and_offset(end, numerator, offset);
        let end = build.divide_by(scaled, denominator);
        build.clamp(end, index.limits)
    });
    Some(SymbolicInterval { lo, hi })
}

/// `None` unless `op` is monotonic for these operands and can't overflow.
fn binary_interval(
    build: &mut Builder,
    op: BinaryOp,
    a: SymbolicInterval,
    b: SymbolicInterval,
) -> Option<SymbolicInterval> {
    let magnitude = |interval: SymbolicInterval| interval.hull(build).lo.abs().max(interval.hull(build).hi.abs());
    let [left, right] = [a, b].map(|interval| build.const_int(interval.as_point()?));
    let may_add = magnitude(a) + magnitude(b) <= i32::MAX.into();
    let scaling = match (op, left, right) {
        (BinaryOp::Mul, _, Some(factor)) => Some((a, factor)),
        (BinaryOp::Mul, Some(factor), _) => Some((b, factor)),
        (BinaryOp::Shl, _, Some(count @ 0..31)) => Some((a, 1 << count)),
        _ => None,
    };
    if let Some((operand, factor)) = scaling.filter(|&(it, factor)| magnitude(it) * factor.abs() <= i32::MAX.into()) {
        let scaled = operand.map(|end| build.binary_imm(Binary::Mul, end, factor));
        return Some(if factor < 0 { scaled.reversed() } else { scaled });
    }
    match (op, right) {
        (BinaryOp::Add, _) if may_add => Some(a.zip(build, Binary::Add, b)),
        (BinaryOp::Sub, _) if may_add => Some(a.zip(build, Binary::Sub, b.reversed())),
        (BinaryOp::Min, _) => Some(a.zip(build, Binary::Min, b)),
        (BinaryOp::Max, _) => Some(a.zip(build, Binary::Max, b)),
        (BinaryOp::Div, Some(divisor @ 1..)) => Some(a.map(|end| build.divide_by(end, divisor))),
        (BinaryOp::Shr, Some(count @ 0..31)) => Some(a.map(|end| build.divide_by(end, 1 << count))),
        (BinaryOp::Rem, Some(divisor @ 1..)) => Some(a.remainders(build, divisor)),
        // These keep the bits above the mask's.
        (BinaryOp::Xor | BinaryOp::Or, Some(mask @ 1..0x4000_0000)) => Some(a.rounded_out(build, 2 << mask.ilog2())),
        (BinaryOp::And, Some(mask @ -0x4000_0000..-1)) => Some(a.rounded_out(build, 2 << (!mask).ilog2())),
        _ => None,
    }
}
