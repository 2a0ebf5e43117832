//! Rebuilds each Func with its totals in types that hold them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{self, Exact, holder, rebuilt};
use super::ranges::{BOUNDED, Ranges};
use super::totals::{Flow, FuncPart, Totals};
use crate::bounds::Regions;
use crate::diagnostic::Diagnostic;
use crate::interval::Range;
use crate::rewrite::narrow_to_output;
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, FuncId, MAX_UNCOMPENSATED_ADDITIONS, Pipeline, Reduction, ReductionId,
    ReductionKind, Stage, Type, UnaryOp, ValueRange,
};

/// A longer reduction stays a loop.
const MAX_STENCIL_STEPS: f64 = 64.0;

pub struct Widened {
    pub pipeline: Pipeline,
    /// Some operation has a wider type than it was written with.
    pub is_wider: bool,
    pub is_rewritten: bool,
}

pub struct Widener<'a> {
    pub old: &'a Pipeline,
    pub new: Pipeline,
    pub ranges: Ranges<'a>,
    /// Whether the ranges are those of the run, and so a reason to refuse it.
    pub knows_regions: bool,
    /// By old expression: the new one of the same type.
    values: Vec<Option<ExprId>>,
    /// By old expression: the new one for an exact total, or for a read of a Func that is held in another type.
    held: FxHashMap<ExprId, ExprId>,
    reductions: FxHashMap<ReductionId, ReductionId>,
    pub indices: FxHashMap<(ExprId, bool), super::indices::Index>,
}

pub fn widen(old: &Pipeline, arguments: &Arguments, regions: Option<&Regions>) -> Result<Widened, Diagnostic> {
    let with_exprs = |func: FuncId| (func, old.exprs.reachable(old.funcs[func].stages.iter().flat_map(Stage::roots)));
    let order: Vec<(FuncId, Vec<ExprId>)> = old.realization_order().into_iter().map(with_exprs).collect();
    let totals = Totals::find(old, &order);
    let mut widener = Widener {
        old,
        new: Pipeline { is_normalized: true, ..old.clone() },
        ranges: Ranges::find((old, arguments), &totals, &order, regions),
        knows_regions: regions.is_some(),
        values: vec![None; old.exprs.len()],
        held: FxHashMap::default(),
        reductions: FxHashMap::default(),
        indices: FxHashMap::default(),
    };
    for (func, exprs) in &order {
        widener.knows_regions = regions.is_some_and(|regions| regions.get(*func).is_some());
        widener.check_sizes(*func, exprs)?;
        widener.func(*func, exprs)?;
    }
    let is_wider = widener.is_wider();
    widener.narrow_unread_outputs(&order);
    let pipeline = widener.new;
    let differs = |(func, _): &(FuncId, _)| {
        old.funcs[*func]
            .stages
            .iter()
            .flat_map(Stage::roots)
            .ne(pipeline.funcs[*func].stages.iter().flat_map(Stage::roots))
    };
    Ok(Widened { is_wider, is_rewritten: order.iter().any(differs), pipeline })
}

impl Widener<'_> {
    /// A Func that only its output reads can narrow its own value, and needs no copy. A tile of long sums is better off
    /// with one, since threads can't share their loads around a check.
    fn narrow_unread_outputs(&mut self, order: &[(FuncId, Vec<ExprId>)]) {
        let exprs = &self.old.exprs;
        for (index, output) in self.old.outputs.iter().enumerate() {
            let func = &self.old.funcs[output.func];
            let calls = |expr: &ExprId| matches!(exprs[*expr].kind, ExprKind::Call { func, .. } if func == output.func);
            let is_read = || order.iter().flat_map(|(_, exprs)| exprs).any(calls);
            let is_long = |&it: &ReductionId| self.ranges.steps(&exprs.reductions[it].loops) > MAX_STENCIL_STEPS;
            let is_tiled = func.vars.len() > 1 && func.reductions.iter().any(is_long);
            if self.new.is_wider_than_output(index) && !func.has_updates() && !is_tiled && !is_read() {
                narrow_to_output(&mut self.new, index, output.func);
            }
        }
    }

    pub fn value(&self, old: ExprId) -> ExprId {
        self.values[old.index()].expect("operands come first")
    }

    /// A total's exact value, if it has one, and otherwise the value in its own type.
    pub fn exact(&self, old: ExprId) -> Exact {
        match self.held.get(&old).filter(|_| self.ranges.totals.is_exact(old)) {
            Some(&expr) => Exact { expr, range: self.ranges.of(old) },
            None => Exact { expr: self.value(old), range: self.ranges.wrapped(old) },
        }
    }

    fn is_wider(&self) -> bool {
        let is_widened = |old: ExprId, new: ExprId| self.old.exprs[old].ty != self.new.exprs[new].ty;
        self.held.iter().any(|(&old, &new)| is_widened(old, new))
            || self.indices.iter().any(|(&(old, _), index)| is_widened(old, index.exact.expr))
    }

    fn func(&mut self, id: FuncId, exprs: &[ExprId]) -> Result<(), Diagnostic> {
        let func = &self.old.funcs[id];
        for component in 0..func.types.len() {
            let (ty, Range { lo, hi }) = (self.held_type((id, component)), self.ranges.of_func((id, component)));
            self.new.funcs[id].types[component] = ty;
            if ty != func.types[component] && ty.is_integer() && func.has_updates() {
                self.new.value_ranges.insert((id, component), ValueRange { low: lo, high: hi, includes_high: true });
            }
        }
        for &expr in exprs {
            if self.values[expr.index()].is_none() {
                self.values[expr.index()] = Some(self.expr(expr)?);
            }
        }
        for (index, stage) in func.stages.iter().enumerate() {
            let place = stage.args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
            let values = (0..func.types.len()).map(|component| self.stored_value((id, component), index)).collect();
            let condition = stage.condition.map(|condition| self.value(condition));
            self.new.funcs[id].stages[index] = Stage { args: place, values, condition, ..stage.clone() };
        }
        Ok(())
    }

    /// The type in which a Func's values are kept.
    fn held_type(&self, (id, component): FuncPart) -> Type {
        let (func, range) = (&self.old.funcs[id], self.ranges.of_func((id, component)));
        match func.types[component] {
            ty if self.ranges.totals.is_exact_func((id, component)) => holder(range, ty),
            ty if ty.is_float() && self.counts((id, component)) => holder(range, Type::I32),
            Type::F16 if (1..func.stages.len()).any(|stage| self.accumulates((id, component), stage)) => Type::F32,
            ty => ty,
        }
    }

    /// Whether it is a large float histogram of whole numbers. As integers they are exact, and have native atomics.
    fn counts(&self, (id, component): FuncPart) -> bool {
        let (exprs, stages) = (&self.old.exprs, &self.old.funcs[id].stages);
        let is_small_whole = |expr: ExprId| BOUNDED.contains(self.ranges.of(expr)) && self.is_whole(expr, 4);
        let adds_wholes = |stage: usize| {
            let addends = self.old.addends(id, stage, component);
            addends.is_some_and(|addends| addends.iter().all(|it| it.is_carried || is_small_whole(it.expr)))
        };
        let scatters = |stage: &Stage| {
            let moves = |&arg: &ExprId| {
                let is_computed = !matches!(exprs[arg].kind, ExprKind::Var(_));
                is_computed && stage.loops.iter().any(|each| exprs[arg].free_vars.contains(&each.var))
            };
            stage.args.iter().any(moves) && self.ranges.steps(&stage.loops) > MAX_UNCOMPENSATED_ADDITIONS as f64
        };
        stages.iter().any(scatters)
            && is_small_whole(stages[0].values[component])
            && (1..stages.len()).all(adds_wholes)
            && self.ranges.of_func((id, component)).abs().hi < Range::of_type(Type::I64).hi
    }

    fn is_whole(&self, expr: ExprId, depth: u32) -> bool {
        let (exprs, whole) = (&self.old.exprs, |operand| depth > 0 && self.is_whole(operand, depth - 1));
        match exprs[expr].kind {
            _ if !exprs[expr].ty.is_float() => true,
            ExprKind::Const(value) => value.to_f64().fract() == 0.0,
            ExprKind::Cast(operand) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, operand) => whole(operand),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b)
            | ExprKind::Select { then: a, otherwise: b, .. } => whole(a) && whole(b),
            _ => false,
        }
    }

    /// The read of the Func that an update over a `for` multiplies by a value, or takes the least or greatest of.
    fn folded_read(&self, (id, component): FuncPart, stage: usize) -> Option<ExprId> {
        let (exprs, stage) = (&self.old.exprs, &self.old.funcs[id].stages[stage]);
        let value = &exprs[self.old.without_float_cast(stage.values[component])].kind;
        let &ExprKind::Binary(BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max, a, b) = value else { return None };
        let is_own = |&operand: &ExprId| {
            let read = &exprs[self.old.without_float_cast(operand)].kind;
            matches!(*read, ExprKind::Call { func, component: it, .. } if (func, it) == (id, component))
        };
        [a, b].into_iter().find(is_own).filter(|_| !stage.loops.is_empty())
    }

    fn accumulates(&self, (id, component): FuncPart, stage: usize) -> bool {
        self.old.addends(id, stage, component).is_some() || self.folded_read((id, component), stage).is_some()
    }

    /// What a stage stores. An accumulation is rebuilt in the held type, with no casts to hide it from a schedule.
    fn stored_value(&mut self, (id, component): FuncPart, stage: usize) -> ExprId {
        let (old, ty) = (self.old, self.new.funcs[id].types[component]);
        let (value, own) = (old.funcs[id].stages[stage].values[component], old.funcs[id].types[component]);
        let plain = self.exact(value).expr;
        if ty == own && !self.ranges.totals.is_exact_func((id, component)) {
            return self.value(value);
        }
        let carried: FxHashSet<ExprId> = match old.addends(id, stage, component) {
            Some(addends) => addends.iter().filter(|addend| addend.is_carried).map(|addend| addend.expr).collect(),
            None => self.folded_read((id, component), stage).into_iter().filter(|_| own.is_float()).collect(),
        };
        if carried.is_empty() {
            return self.new.exprs.cast(plain, ty);
        }
        let root = old.without_float_cast(value);
        let mut chain: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        for expr in old.exprs.reachable([root]) {
            let link = match old.exprs[expr].kind {
                _ if carried.contains(&expr) => self.held[&old.without_float_cast(expr)],
                ExprKind::Binary(op, a, b) if chain.contains_key(&a) || chain.contains_key(&b) => {
                    let [a, b] = [a, b].map(|it| chain.get(&it).copied().unwrap_or_else(|| self.term(it, ty)));
                    rebuilt(&mut self.new.exprs, expr, ExprKind::Binary(op, a, b), ty)
                }
                _ => continue,
            };
            chain.insert(expr, link);
        }
        chain[&root]
    }

    fn term(&mut self, old: ExprId, ty: Type) -> ExprId {
        let mut term = self.exact(old).expr;
        if self.old.exprs[old].ty.is_float() && ty.is_integer() {
            term = self.new.exprs.cast(term, Type::I32);
        }
        self.new.exprs.cast(term, ty)
    }

    /// The new expression of the same type.
    fn expr(&mut self, old: ExprId) -> Result<ExprId, Diagnostic> {
        let (node, totals) = (&self.old.exprs[old], self.ranges.totals);
        let held = match node.kind {
            ExprKind::Cast(operand) if self.old.exprs[operand].ty == node.ty => return Ok(self.value(operand)),
            ExprKind::Call { func, ref args, component } => {
                let args = args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
                let ty = self.new.funcs[func].types[component];
                rebuilt(&mut self.new.exprs, old, ExprKind::Call { func, args, component }, ty)
            }
            ExprKind::Reduce { reduction, component } => self.reduce(old, reduction, component),
            _ => {
                let Flow { passed, inspected } = Flow::of(&self.old.exprs, old);
                let is_exact = totals.is_exact(old);
                let sees_exact = |operand| inspected.contains(&operand) || (is_exact && passed.contains(&operand));
                let operand = |operand: ExprId| match sees_exact(operand) {
                    true => self.exact(operand),
                    false => Exact { expr: self.value(operand), range: self.ranges.wrapped(operand) },
                };
                let is_report = matches!(node.kind, ExprKind::Report { .. });
                if !is_exact && (is_report || !inspected.iter().any(|&operand| totals.has(operand))) {
                    let mut kind = node.kind.map_operands(|it| operand(it).expr);
                    if let (ExprKind::Report { value, .. }, [passed]) = (&mut kind, &passed[..]) {
                        *value = self.value(*passed);
                    }
                    return Ok(rebuilt(&mut self.new.exprs, old, kind, node.ty));
                }
                let operands: FxHashMap<ExprId, Exact> =
                    self.old.exprs.operands(old).into_iter().map(|it| (it, operand(it))).collect();
                exact::apply(&mut self.new.exprs, old, |it| operands[&it]).expr
            }
        };
        self.held.insert(old, held);
        Ok(self.new.exprs.cast(held, node.ty))
    }

    fn reduce(&mut self, old: ExprId, id: ReductionId, component: usize) -> ExprId {
        let reduction = &self.old.exprs.reductions[id];
        if !self.reductions.contains_key(&id) {
            let values = (0..reduction.values.len()).map(|component| self.reduced_term(id, component)).collect();
            let new = Reduction { values, filter: reduction.filter.map(|it| self.value(it)), ..reduction.clone() };
            self.reductions.insert(id, if new == *reduction { id } else { self.new.exprs.reductions.push(new) });
        }
        let (new, places) =
            (self.reductions[&id], if reduction.kind.fold().is_none() { reduction.loops.len() } else { 0 });
        let term = component.checked_sub(places).map(|component| self.new.exprs.reductions[new].values[component]);
        let ty = term.map_or(Type::I32, |term| self.new.exprs[term].ty);
        rebuilt(&mut self.new.exprs, old, ExprKind::Reduce { reduction: new, component }, ty)
    }

    fn reduced_term(&mut self, id: ReductionId, component: usize) -> ExprId {
        let (exprs, reduction) = (&self.old.exprs, &self.old.exprs.reductions[id]);
        let term = reduction.values[component];
        match reduction.kind {
            ReductionKind::Product => self.value(term),
            ReductionKind::Sum if self.ranges.totals.is_exact_sum(id, component) => {
                self.term(term, holder(self.ranges.of_sum(reduction, component), exprs[term].ty))
            }
            ReductionKind::Sum => self.value(term),
            _ => self.exact(term).expr,
        }
    }
}
