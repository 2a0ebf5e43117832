//! Moves a part to the origin, so that the pieces of one shape are one pipeline and share a plan.
//!
//! Each Func and each narrowed loop is translated to start at 0. An `i32` is then a *local* expression plus an offset
//! that differs from piece to piece. Offsets pass through sums and scalings, and cancel at the calls. Clamps and tests
//! that the piece's ranges decide are dropped, so an interior piece has no boundary conditions. An offset that is left,
//! as in `random(x, y)`, becomes a param.

use std::hash::{Hash, Hasher};

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::{self, IntervalAnalysis, Regions, StaticParams};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::{Interval, Range, region_of};
use tintype_ir::{
    Arguments, BinaryOp, ExprId, ExprKind, ForLoop, Func, FuncId, LoopId, Output, Param, Pipeline, Reduction,
    ReductionId, Scalar, Source, Stage, Type, ValueRange, VarId, evaluate,
};

use super::cutting::Cutting;
use super::scope::{self, Bindings};

/// An offset that isn't a multiple of a divisor leaves a remainder in the code, and each remainder takes a plan.
const MAX_PHASES: i64 = 64;

/// A piece as a pipeline with no sizes. The defaults of its params are the piece's values.
pub struct Relocated {
    pub pipeline: Pipeline,
    /// If two pieces of one run have the same, they differ only in params that kernels read as they run.
    pub key: Vec<u8>,
}

/// What tells a part's own numbers from those that all parts have.
pub struct Motion<'a> {
    pub cutting: &'a Cutting,
    /// Of the whole run, as are the loops.
    pub regions: &'a Regions,
    pub loops: &'a FxHashSet<ForLoop>,
    /// The value of each iteration's counter.
    pub rounds: &'a [(FuncId, i32)],
}

/// `local + offset`. With no offset, it doesn't move with the piece.
#[derive(Clone, Copy)]
struct Shifted {
    local: ExprId,
    offset: Option<i64>,
}

struct Relocator<'a> {
    old: &'a Pipeline,
    arguments: &'a Arguments,
    regions: &'a Regions,
    motion: &'a Motion<'a>,
    intervals: IntervalAnalysis<'a>,
    /// By expression: it reads no data and reports nothing, so it may be dropped.
    is_plain: IndexVec<ExprId, bool>,
    new: Pipeline,
    /// For each Func so far: its new id, and the corner that is now at 0.
    funcs: FxHashMap<FuncId, (FuncId, Vec<i64>)>,
    func: Current,
}

/// The Func that is being rebuilt.
#[derive(Default)]
struct Current {
    id: Option<FuncId>,
    bindings: Bindings,
    origins: FxHashMap<VarId, i64>,
    shifted: FxHashMap<ExprId, Shifted>,
    values: FxHashMap<ExprId, ExprId>,
    reductions: Vec<(ReductionId, ReductionId)>,
    loops: FxHashMap<LoopId, LoopId>,
}

/// `inputs` are those that the host gives, in its order.
pub fn relocate(
    part: &Pipeline,
    arguments: &Arguments,
    inputs: &[FuncId],
    motion: &Motion,
) -> Result<Relocated, Diagnostic> {
    let mut limits = vec![None; part.funcs.len()];
    for (func, input) in part.inputs().filter(|(func, _)| inputs.contains(func)) {
        limits[func.index()] = Some(region_of(&evaluate::extents(part, arguments, &input.extents)?));
    }
    let regions = &bounds::infer_within(part, arguments, &limits)?;
    let mut is_plain = IndexVec::<ExprId, bool>::new();
    for expr in part.exprs.indices() {
        let kind = &part.exprs[expr].kind;
        let is_own_plain = !matches!(kind, ExprKind::Call { .. } | ExprKind::Local(_) | ExprKind::Report { .. });
        is_plain.push(is_own_plain && part.exprs.operands(expr).iter().all(|&operand| is_plain[operand]));
    }
    let with_value = |(param, &default): (&Param, &Scalar)| Param { default, ..param.clone() };
    let new = Pipeline {
        vars: part.vars.clone(),
        params: part.params.iter().zip(&arguments.params).map(with_value).collect(),
        counted_selections: part.counted_selections.clone(),
        is_normalized: true,
        ..Pipeline::default()
    };
    let (intervals, funcs, func) = (IntervalAnalysis::new(part, arguments), FxHashMap::default(), Current::default());
    let mut relocator = Relocator { old: part, arguments, regions, motion, intervals, is_plain, new, funcs, func };

    let mut order = part.topological_order(part.outputs.iter().map(|output| output.func));
    order.retain(|&func| regions.get(func).is_some() && !inputs.contains(&func));
    // A state's dependencies are no part of a piece.
    order.retain(|&func| motion.rounds.iter().all(|round| round.0 != func));
    for &func in inputs.iter().chain(&order) {
        if !inputs.contains(&func) && motion.cutting.group.stored.contains(&func) {
            return Err(Diagnostic::bug(format_args!("a piece has no box of `{}`", part.funcs[func].name)));
        }
        relocator.add_func(func);
    }
    for (index, output) in part.outputs.iter().enumerate() {
        let extents = output.extents.iter().map(|&extent| relocator.value(extent)).collect();
        let (name, func) = (format!("{} {index}", output.name), relocator.funcs[&output.func].0);
        relocator.new.outputs.push(Output { name, func, extents, ..output.clone() });
    }
    Ok(Relocated { key: key(&relocator.new, &order), pipeline: relocator.new })
}

impl Relocator<'_> {
    fn add_func(&mut self, id: FuncId) {
        let (old, func, cutting) = (self.old, &self.old.funcs[id], self.motion.cutting);
        let is_root = id == cutting.root() || old.outputs.iter().any(|output| output.func == id);
        let origin = |dimension: usize| {
            if is_root {
                return cutting.is_cut(dimension).then_some(0);
            }
            let [own, all] = [self.regions, self.motion.regions].map(|it| Some(it.get(id)?.stored[dimension]));
            own.filter(|_| func.is_computed() && own != all).filter(|own| own.is_bounded()).map(|own| own.lo)
        };
        let origins: Vec<Option<i64>> = (0..func.vars.len()).map(origin).collect();
        let bindings = scope::bindings(old, self.arguments, self.regions, id);
        self.func = Current { id: Some(id), bindings, ..Current::default() };
        self.func.origins.extend(func.vars.iter().zip(&origins).filter_map(|(&var, &origin)| Some((var, origin?))));
        for each in scope::loops(old, id).iter().filter(|each| !self.motion.loops.contains(each)) {
            self.func.origins.insert(each.var, scope::range(old, self.arguments, each).lo);
        }
        let new_id = self.new.funcs.next_idx();
        self.funcs.insert(id, (new_id, origins.iter().map(|origin| origin.unwrap_or(0)).collect()));

        let mut new = func.clone();
        if let Source::Input(input) = &mut new.source {
            input.extents.iter_mut().for_each(|extent| *extent = self.value(*extent));
            new.name = format!("{} {}", func.name, new_id.index());
        }
        for stage in &mut new.stages {
            let Stage { args, values, loops, condition, .. } = stage;
            *args = self.indices(id, args);
            values.iter_mut().chain(condition).for_each(|value| *value = self.value(*value));
            *loops = self.loops(loops);
        }
        let key = |reduction: &ReductionId| old.exprs.reductions[*reduction].loops[0].var;
        let rebuilt = |listed: &ReductionId| self.func.reductions.iter().find(|it| key(&it.0) == key(listed));
        new.reductions.clear();
        for &(_, reduction) in func.reductions.iter().filter_map(rebuilt) {
            new.reductions.extend((!new.reductions.contains(&reduction)).then_some(reduction));
        }
        self.keep_value_ranges(id, new_id);
        self.new.funcs.push(new);
    }

    /// The trip count of a sequential loop may be bounded only by what a stored value was made from.
    fn keep_value_ranges(&mut self, id: FuncId, new_id: FuncId) {
        let func: &Func = &self.old.funcs[id];
        let closed_form =
            self.old.closed_forms.get(&id).filter(|_| func.stages.len() != 1 && !self.old.exprs.loops.is_empty());
        for (component, &ty) in func.types.iter().enumerate().filter(|(_, ty)| ty.is_integer()) {
            let found = closed_form.and_then(|values| values.get(component));
            let found = found.map(|&value| self.intervals.range_of(value, &self.func.bindings));
            let found = found.filter(|&range| range != Range::of_type(ty));
            let found = found.map(|Range { lo, hi }| ValueRange { low: lo, high: hi, includes_high: true });
            let known = self.old.value_ranges.get(&(id, component)).copied().filter(|_| func.is_computed());
            self.new.value_ranges.extend(known.or(found).map(|range| ((new_id, component), range)));
        }
    }

    fn loops(&mut self, loops: &[ForLoop]) -> Vec<ForLoop> {
        let moved = |each: &ForLoop| {
            let (range, span) = (scope::range(self.old, self.arguments, each), self.old.exprs[each.start].span);
            let origin = self.func.origins.get(&each.var).copied().unwrap_or(0);
            let [start, end] = [range.lo, range.hi + 1].map(|end| self.number(end - origin, span));
            ForLoop { start, end, ..*each }
        };
        loops.iter().map(moved).collect()
    }

    /// The arguments of a call, or of a write. One that the new pipeline might not bound as tightly is clamped, which
    /// changes no point that is needed.
    fn indices(&mut self, callee: FuncId, args: &[ExprId]) -> Vec<ExprId> {
        let (found, is_own) = (self.regions.get(callee), self.func.id == Some(callee));
        let index = |(dimension, &arg): (usize, &ExprId)| {
            let (Shifted { local, offset }, origin) = (self.shifted(arg), self.funcs[&callee].1[dimension]);
            let index = self.plus(local, offset.unwrap_or(0) - origin);
            let range = found.map(|it| if is_own { it.stored[dimension] } else { it.needed[dimension] });
            let Some(range) = range.filter(|range| range.is_bounded()) else { return index };
            if self.is_plain[arg] && (is_own || range.contains(self.interval(arg))) {
                return index;
            }
            let capped = self.with(BinaryOp::Min, index, range.hi - origin);
            self.with(BinaryOp::Max, capped, range.lo - origin)
        };
        args.iter().enumerate().map(index).collect()
    }

    fn interval(&mut self, expr: ExprId) -> Interval {
        self.intervals.of(expr, &self.func.bindings)
    }

    fn number(&mut self, value: i64, span: Span) -> ExprId {
        self.new.exprs.constant(Scalar::i32(value as i32), span)
    }

    fn with(&mut self, op: BinaryOp, left: ExprId, right: i64) -> ExprId {
        let span = self.new.exprs[left].span;
        let right = self.number(right, span);
        self.new.exprs.binary(op, left, right, span)
    }

    fn plus(&mut self, expr: ExprId, amount: i64) -> ExprId {
        if amount as i32 == 0 { expr } else { self.with(BinaryOp::Add, expr, amount) }
    }

    fn param(&mut self, value: i64, span: Span) -> ExprId {
        let (name, default) = (format!("offset {}", self.new.params.len()), Scalar::i32(value as i32));
        let param = self.new.params.push(Param { name, span, default, range: None, driver: None });
        self.new.exprs.push(ExprKind::Param(param), Type::I32, span)
    }

    /// Its true value.
    fn value(&mut self, expr: ExprId) -> ExprId {
        let Shifted { local, offset } = self.shifted(expr);
        let (Some(offset), class, span) = (offset, self.old.exprs[expr].class, self.old.exprs[expr].span) else {
            return local;
        };
        if !self.func.values.contains_key(&class) {
            let offset = self.param(offset, span);
            self.func.values.insert(class, self.new.exprs.binary(BinaryOp::Add, local, offset, span));
        }
        self.func.values[&class]
    }

    fn shifted(&mut self, expr: ExprId) -> Shifted {
        if let Some(&known) = self.func.shifted.get(&expr) {
            return known;
        }
        let moves = self.old.exprs[expr].free_vars.iter().any(|var| self.func.origins.contains_key(var));
        let found = if moves { self.absorb(expr) } else { None };
        let Shifted { local, offset } = found.unwrap_or_else(|| self.rebuild(expr));
        let found = Shifted { local, offset: offset.map(|offset| i64::from(offset as i32)) };
        *self.func.shifted.entry(expr).or_insert(found)
    }

    /// The value of an `i32` that is the same throughout the run.
    fn constant(&mut self, expr: ExprId) -> Option<i64> {
        let node = &self.old.exprs[expr];
        let is_fixed = node.ty == Type::I32 && node.free_vars.is_empty() && self.is_plain[expr];
        is_fixed.then(|| self.interval(expr)).filter(|found| found.extent() == 1).map(|found| found.lo)
    }

    /// Its local part and its offset, if it moves, and if that sum can't wrap.
    fn exact(&mut self, expr: ExprId) -> Option<(ExprId, i64)> {
        let Shifted { local, offset } = self.constant(expr).is_none().then(|| self.shifted(expr))?;
        let (offset, room) = (offset?, Interval::new(i64::from(i32::MIN) / 2, i64::from(i32::MAX) / 2));
        room.contains(self.interval(expr) - Interval::point(offset)).then_some((local, offset))
    }

    /// Two operands less one offset, if each moves or is a constant.
    fn together(&mut self, left: ExprId, right: ExprId) -> Option<([ExprId; 2], i64)> {
        let mut offsets = [left, right].map(|it| self.exact(it).map(|(_, offset)| offset)).into_iter().flatten();
        let offset = offsets.next()?;
        let local = |expr: ExprId| {
            let fits = Interval::UNBOUNDED.contains(self.interval(expr) - Interval::point(offset));
            match self.constant(expr) {
                _ if !fits => None,
                Some(value) => Some(self.number(value - offset, self.old.exprs[expr].span)),
                None => self.exact(expr).map(|(local, own)| self.plus(local, own - offset)),
            }
        };
        let [left, right] = [left, right].map(local);
        Some(([left?, right?], offset))
    }

    /// `expr` depends on a variable that moves. `None` unless its operation can take the offset along, or is decided.
    fn absorb(&mut self, expr: ExprId) -> Option<Shifted> {
        let node = &self.old.exprs[expr];
        let fixed = |local: ExprId| Some(Shifted { local, offset: None });
        if node.ty == Type::Bool && self.is_plain[expr] && self.interval(expr).extent() == 1 {
            let value = Scalar::bool(self.interval(expr).lo != 0);
            return fixed(self.new.exprs.constant(value, node.span));
        }
        match node.kind {
            ExprKind::Var(var) => {
                Some(Shifted { local: self.new.exprs.var(var, node.span), offset: Some(self.func.origins[&var]) })
            }
            ExprKind::Select { condition, then, otherwise } => {
                if self.is_plain[condition] && self.interval(condition).extent() == 1 {
                    let arm = if self.interval(condition).lo != 0 { then } else { otherwise };
                    return Some(self.shifted(arm));
                }
                let ([then, otherwise], offset) = self.together(then, otherwise)?;
                let choice = ExprKind::Select { condition: self.value(condition), then, otherwise };
                Some(Shifted { local: self.new.exprs.push(choice, node.ty, node.span), offset: Some(offset) })
            }
            ExprKind::Binary(op, left, right) if self.old.exprs[left].ty == Type::I32 && op.compares() => {
                let ([left, right], _) = self.together(left, right)?;
                fixed(self.new.exprs.binary(op, left, right, node.span))
            }
            ExprKind::Binary(op, left, right) if node.ty == Type::I32 => self.arithmetic(op, left, right, node.span),
            _ => None,
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, left: ExprId, right: ExprId, span: Span) -> Option<Shifted> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let moving = |local: ExprId, offset: i64| Some(Shifted { local, offset: Some(offset) });
        let (first, second) = (self.constant(left), self.constant(right));
        // A constant may be the piece's own, so it is all offset.
        let [a, b] = [(left, first), (right, second)].map(|(expr, constant)| match constant {
            Some(_) => Shifted { local: self.number(0, span), offset: constant },
            None => self.shifted(expr),
        });
        a.offset.filter(|_| first.is_none()).or(b.offset.filter(|_| second.is_none()))?;
        let (op, second) = match (op, second) {
            (Shl, Some(count @ 0..31)) => (Mul, Some(1 << count)),
            (Shr, Some(count @ 0..31)) => (Div, Some(1 << count)),
            other => other,
        };
        match (op, first, second) {
            (Add, _, Some(amount)) => moving(a.local, a.offset? + amount),
            (Sub, _, Some(amount)) => moving(a.local, a.offset? - amount),
            (Add, Some(amount), _) => moving(b.local, b.offset? + amount),
            (Add | Sub, ..) => {
                let [own, other] = [a, b].map(|it| it.offset.unwrap_or(0));
                moving(
                    self.new.exprs.binary(op, a.local, b.local, span),
                    if op == Add { own + other } else { own - other },
                )
            }
            (Mul, _, Some(factor)) => moving(self.with(Mul, a.local, factor), a.offset? * factor),
            (Mul, Some(factor), _) => moving(self.with(Mul, b.local, factor), b.offset? * factor),
            (Div | Rem, _, Some(divisor @ 1..)) => {
                let (local, offset) = self.exact(left)?;
                let (quotient, phase) =
                    (self.interval(left).div_euclid(Interval::point(divisor)), offset.rem_euclid(divisor));
                if op == Rem && quotient.extent() == 1 {
                    return moving(local, offset - quotient.lo * divisor);
                }
                let dividend = (phase == 0 || divisor <= MAX_PHASES).then(|| self.plus(local, phase))?;
                let offset = (op == Div).then_some(offset.div_euclid(divisor));
                Some(Shifted { local: self.with(op, dividend, divisor), offset })
            }
            (Min | Max, ..) => {
                let [own, other] = [left, right].map(|it| self.interval(it));
                let [is_below, is_above] = [own.hi <= other.lo, own.lo >= other.hi];
                let [keeps_left, keeps_right] = if op == Min { [is_below, is_above] } else { [is_above, is_below] };
                if keeps_left && self.is_plain[right] {
                    return Some(a);
                }
                if keeps_right && self.is_plain[left] {
                    return Some(b);
                }
                let ([left, right], offset) = self.together(left, right)?;
                moving(self.new.exprs.binary(op, left, right, span), offset)
            }
            _ => None,
        }
    }

    /// The same operation, on the true values of its operands.
    fn rebuild(&mut self, expr: ExprId) -> Shifted {
        let (old, node, mut offset) = (self.old, &self.old.exprs[expr], None);
        let kind = match node.kind {
            ExprKind::Size(size) => ExprKind::Const(Scalar::i32(self.arguments.sizes[size.index()])),
            ExprKind::Call { func, ref args, component } => {
                if let Some(&(_, round)) = self.motion.rounds.iter().find(|round| round.0 == func) {
                    return Shifted { local: self.param(round.into(), node.span), offset };
                }
                match self.funcs.get(&func) {
                    Some(&(new, _)) => ExprKind::Call { func: new, args: self.indices(func, args), component },
                    // Only a loop with no steps calls it.
                    None => ExprKind::Const(Scalar::from_i64(node.ty, 0)),
                }
            }
            ExprKind::Reduce { reduction, component } => {
                let own = &old.exprs.reductions[reduction];
                let coordinate = own.loops.get(component).filter(|_| own.kind.is_search());
                offset = coordinate.and_then(|each| self.func.origins.get(&each.var).copied());
                ExprKind::Reduce { reduction: self.reduction(reduction), component }
            }
            ExprKind::Loop { id, component } => {
                if !self.func.loops.contains_key(&id) {
                    let new = old.exprs.loops[id].map_operands(&mut |operand| self.value(operand));
                    self.func.loops.insert(id, self.new.exprs.loops.push(new));
                }
                ExprKind::Loop { id: self.func.loops[&id], component }
            }
            ref kind => kind.map_operands(|operand| self.value(operand)),
        };
        Shifted { local: self.new.exprs.push(kind, node.ty, node.span), offset }
    }

    fn reduction(&mut self, id: ReductionId) -> ReductionId {
        if let Some(&(_, known)) = self.func.reductions.iter().find(|it| it.0 == id) {
            return known;
        }
        let old = &self.old.exprs.reductions[id];
        let (loops, filter) = (self.loops(&old.loops), old.filter.map(|filter| self.value(filter)));
        let values = old.values.iter().map(|&value| self.value(value)).collect();
        let new = self.new.exprs.reductions.push(Reduction { loops, filter, values, ..*old });
        self.func.reductions.push((id, new));
        new
    }
}

/// Keeps all that it is fed, so that equal keys are proof.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

/// `originals` are the ids that its computed Funcs and tables had.
fn key(pipeline: &Pipeline, originals: &[FuncId]) -> Vec<u8> {
    let (mut key, exprs, static_params) = (Transcript(Vec::new()), &pipeline.exprs, StaticParams::of(pipeline));
    (originals, exprs.len(), exprs.reductions.len(), &exprs.loops.raw, pipeline.funcs.len()).hash(&mut key);
    exprs.indices().for_each(|expr| (&exprs[expr].kind, exprs[expr].ty).hash(&mut key));
    exprs.reductions.iter().for_each(|it| (it.kind, &it.loops, it.filter, &it.values).hash(&mut key));
    for (id, func) in pipeline.funcs.iter_enumerated() {
        (&func.types, func.stages.len()).hash(&mut key);
        func.stages.iter().for_each(|it| (&it.args, &it.values, &it.loops, it.condition).hash(&mut key));
        for component in 0..func.types.len() {
            pipeline.value_ranges.get(&(id, component)).map(|it| [it.low, it.high].map(f64::to_bits)).hash(&mut key);
        }
    }
    pipeline.inputs().for_each(|(_, input)| input.extents.hash(&mut key));
    pipeline.outputs.iter().for_each(|output| (output.func, &output.extents).hash(&mut key));
    let value = |(id, param): (_, &Param)| static_params.is_static(id).then_some(param.default);
    pipeline.params.iter_enumerated().for_each(|param| value(param).hash(&mut key));
    key.0
}
