//! Bounds inference inside a kernel: the part of each producer that one round of a loop needs.

use rustc_hash::FxHashMap;

use super::expr::Env;
use super::frame::{Ends, Frame};
use super::kernel::{Lowered, Lowerer};
use crate::schedule::Placement;
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Type, UnaryOp, VarId};
use tintype_plan::Binary;

/// By dimension; `None` where nothing is known.
pub type Tile = Vec<Option<Ends>>;
pub type Tiles = FxHashMap<FuncId, Tile>;

/// The ranges of one stage's variables, and of the expressions looked at so far.
struct Ranges {
    vars: Vec<(VarId, Option<Ends>)>,
    found: FxHashMap<ExprId, Option<Ends>>,
}

impl Lowerer<'_> {
    /// The tiles of `wanted` that the loops inside those entered need. Unless `clipped`, overhang counts as needed.
    pub fn tiles(&mut self, frame: &Frame, wanted: &[FuncId], clipped: bool) -> Lowered<Tiles> {
        let (placed, leading) = (self.placed, self.funcs_leading_to(wanted, frame.func));
        let mut tiles = Tiles::default();
        let reach = self.reach(frame, clipped);
        let vars = self.variables(frame, &reach, clipped).into_iter().map(|(var, ends)| (var, Some(ends))).collect();
        self.widen_tiles(&mut tiles, &leading, frame.func, frame.stage, vars)?;
        for &func in leading.iter().rev() {
            let Some(tile) = tiles.get(&func).cloned() else { continue };
            for (stage, definition) in self.pipeline.funcs[func].stages.iter().enumerate() {
                if placed.schedule.steps(&definition.loops) == 0 {
                    continue;
                }
                let mut vars = Vec::new();
                for (dimension, &var) in self.pipeline.funcs[func].vars.iter().enumerate() {
                    let own = tile[dimension].filter(|_| placed.schedule.is_always_free(func, dimension));
                    vars.push((var, own.or_else(|| self.if_bounded(placed.regions(func).stages[stage][dimension]))));
                }
                for each in &definition.loops {
                    let (start, count) = placed.schedule.range(each);
                    vars.push((each.var, self.if_bounded(Interval::from_extent(start.into(), count))));
                }
                self.widen_tiles(&mut tiles, &leading, func, stage, vars)?;
            }
        }
        Ok(tiles)
    }

    /// `wanted`, and the Funcs of this kernel through which `host` may reach them, producers first.
    fn funcs_leading_to(&self, wanted: &[FuncId], host: FuncId) -> Vec<FuncId> {
        let mut leading = Vec::new();
        for &func in self.placed.order.iter().take_while(|&&func| func != host) {
            let mut calls = (0..self.pipeline.funcs[func].stages.len())
                .flat_map(|stage| &self.context.analysis.stage(func, stage).calls);
            let leads = |&call: &ExprId| matches!(self.pipeline.exprs[call].kind, ExprKind::Call { func, .. } if leading.contains(&func));
            if wanted.contains(&func) || (self.placed.placement(func) != Placement::Root && calls.any(leads)) {
                leading.push(func);
            }
        }
        leading
    }

    fn widen_tiles(
        &mut self,
        tiles: &mut Tiles,
        of: &[FuncId],
        func: FuncId,
        stage: usize,
        mut vars: Vec<(VarId, Option<Ends>)>,
    ) -> Lowered {
        let facts = self.context.analysis.stage(func, stage);
        vars.extend(facts.reduction_ranges.iter().map(|&(var, range)| (var, self.if_bounded(range))));
        let mut ranges = Ranges { vars, found: FxHashMap::default() };
        for &call in &facts.calls {
            let ExprKind::Call { func: callee, ref args, .. } = self.pipeline.exprs[call].kind else { continue };
            if !of.contains(&callee) {
                continue;
            }
            let mut tile = args.iter().map(|&arg| self.ends(&mut ranges, arg)).collect::<Lowered<Tile>>()?;
            for (own, earlier) in tile.iter_mut().zip(tiles.get(&callee).into_iter().flatten()) {
                *own = own.zip(*earlier).map(|(own, earlier)| own.union(&mut self.build, earlier));
            }
            tiles.insert(callee, tile);
        }
        Ok(())
    }

    fn if_bounded(&mut self, range: Interval) -> Option<Ends> {
        range.is_bounded().then(|| Ends::fixed(&mut self.build, range))
    }

    fn extremes(&self, ends: Ends) -> Interval {
        self.build.range(ends.lo).union(self.build.range(ends.hi))
    }

    /// The range of an `i32` expression.
    fn ends(&mut self, ranges: &mut Ranges, expr: ExprId) -> Lowered<Option<Ends>> {
        let class = self.pipeline.exprs[expr].class;
        if let Some(&found) = ranges.found.get(&class) {
            return Ok(found);
        }
        let found = match self.at_point(ranges, expr)? {
            Some(point) => Some(point),
            None => self.by_structure(ranges, expr)?.or_else(|| {
                let extremes = |&(var, ends): &(VarId, Option<Ends>)| {
                    (var, ends.map_or(Interval::UNBOUNDED, |ends| self.extremes(ends)))
                };
                let vars: Vec<(VarId, Interval)> = ranges.vars.iter().map(extremes).collect();
                let range = self.intervals.of(expr, &vars);
                self.if_bounded(range)
            }),
        };
        ranges.found.insert(class, found);
        Ok(found)
    }

    /// The one value of an integer expression whose variables have one value each.
    fn at_point(&mut self, ranges: &Ranges, expr: ExprId) -> Lowered<Option<Ends>> {
        let exprs = &self.pipeline.exprs;
        let point = |var: &VarId| {
            let ends = ranges.vars.iter().find(|binding| binding.0 == *var)?.1?;
            (ends.lo == ends.hi).then_some((*var, ends.lo))
        };
        let Some(vars) = exprs[expr].free_vars.iter().map(point).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let is_plain = |inner: ExprId| {
            !exprs[inner].ty.is_float()
                && !matches!(
                    exprs[inner].kind,
                    ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Report { .. }
                )
        };
        if !exprs.reachable([expr]).into_iter().all(is_plain) {
            return Ok(None);
        }
        Ok(Some(Ends::point(self.eval(&mut Env::new(vars), expr)?)))
    }

    fn by_structure(&mut self, ranges: &mut Ranges, expr: ExprId) -> Lowered<Option<Ends>> {
        let node = &self.pipeline.exprs[expr];
        debug_assert_eq!(node.ty, Type::I32);
        let (op, a, b) = match node.kind {
            ExprKind::Var(var) => {
                return Ok(ranges.vars.iter().find(|binding| binding.0 == var).and_then(|binding| binding.1));
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => {
                (BinaryOp::Sub, Some(Ends::point(self.build.int(0))), self.ends(ranges, operand)?)
            }
            ExprKind::Binary(op, left, right) => (op, self.ends(ranges, left)?, self.ends(ranges, right)?),
            ExprKind::Select { then, otherwise, .. } => {
                let arms = self.ends(ranges, then)?.zip(self.ends(ranges, otherwise)?);
                return Ok(arms.map(|(then, otherwise)| then.union(&mut self.build, otherwise)));
            }
            _ => return Ok(None),
        };
        Ok(a.zip(b).and_then(|(a, b)| self.combine_ends(op, a, b)))
    }

    fn combine_ends(&mut self, op: BinaryOp, a: Ends, b: Ends) -> Option<Ends> {
        let magnitude = |ends: Ends| self.extremes(ends).lo.abs().max(self.extremes(ends).hi.abs());
        let number = |ends: Ends| self.build.number(ends.lo).filter(|_| ends.lo == ends.hi);
        let (may_add, left, right) = (magnitude(a) + magnitude(b) <= i32::MAX.into(), number(a), number(b));
        let may_scale = |ends: Ends, factor: i64| magnitude(ends) * factor.abs() <= i32::MAX.into();
        let scaling = match (op, left, right) {
            (BinaryOp::Mul, _, Some(factor)) => Some((a, factor)),
            (BinaryOp::Mul, Some(factor), _) => Some((b, factor)),
            (BinaryOp::Shl, _, Some(count @ 0..31)) => Some((a, 1 << count)),
            _ => None,
        };
        let scaling = scaling.filter(|&(ends, factor)| may_scale(ends, factor));
        let build = &mut self.build;
        if let Some((ends, factor)) = scaling {
            let scaled = ends.map(|end| build.with(Binary::Mul, end, factor));
            return Some(if factor < 0 { scaled.reversed() } else { scaled });
        }
        match (op, right) {
            (BinaryOp::Add, _) if may_add => Some(a.zip(build, Binary::Add, b)),
            (BinaryOp::Sub, _) if may_add => Some(a.zip(build, Binary::Sub, b.reversed())),
            (BinaryOp::Min, _) => Some(a.zip(build, Binary::Min, b)),
            (BinaryOp::Max, _) => Some(a.zip(build, Binary::Max, b)),
            (BinaryOp::Div, Some(divisor @ 1..)) => Some(a.map(|end| build.divide_by(end, divisor))),
            (BinaryOp::Shr, Some(count @ 0..31)) => Some(a.map(|end| build.divide_by(end, 1 << count))),
            (BinaryOp::Rem, Some(period @ 1..)) => Some(a.remainders(build, period)),
            _ => None,
        }
    }
}
