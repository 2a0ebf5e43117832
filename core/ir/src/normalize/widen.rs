//! Rebuilds each Func, giving its totals types that hold their exact values.

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{self, ExactValue, rebuilt, widened_type};
use super::ranges::{BOUNDED_I32, RangeAnalysis};
use super::totals::{FuncComponent, OperandUse, Totals};
use crate::bounds::Regions;
use crate::diagnostic::Diagnostic;
use crate::interval::Range;
use crate::rewrite::narrow_to_output;
use crate::{
    Arguments, BinaryOp, ExprId, ExprKind, FuncId, MAX_UNCOMPENSATED_ADDITIONS, Pipeline, Reduction, ReductionId,
    ReductionKind, Stage, Type, UnaryOp, ValueRange,
};

/// A longer reduction is a loop, and not an unrolled stencil.
const MAX_STENCIL_STEPS: f64 = 64.0;

pub struct Widened {
    pub pipeline: Pipeline,
    /// Whether some operation has a wider type than it was written with.
    pub is_wider: bool,
    pub is_rewritten: bool,
}

pub struct Widener<'a> {
    pub old: &'a Pipeline,
    pub new: Pipeline,
    pub ranges: RangeAnalysis<'a>,
    /// Whether the ranges come from the run's real regions. Only then is an overflow a reason to refuse it.
    pub knows_regions: bool,
    /// By old expression: the new one of the same type.
    values: IndexVec<ExprId, Option<ExprId>>,
    /// By old expression: the new one in its wider type, for an exact total or a read of a Func whose type has changed.
    widened: FxHashMap<ExprId, ExprId>,
    reductions: FxHashMap<ReductionId, ReductionId>,
    pub indices: FxHashMap<(ExprId, bool), super::indices::IndexValue>,
}

pub fn widen(old: &Pipeline, arguments: &Arguments, regions: Option<&Regions>) -> Result<Widened, Diagnostic> {
    let with_exprs = |func: FuncId| (func, old.exprs.reachable(old.funcs[func].stages.iter().flat_map(Stage::roots)));
    let order: Vec<(FuncId, Vec<ExprId>)> = old.realization_order().into_iter().map(with_exprs).collect();
    let totals = Totals::find(old, &order);
    let mut widener = Widener {
        old,
        new: Pipeline { is_normalized: true, ..old.clone() },
        ranges: RangeAnalysis::find((old, arguments), &totals, &order, regions),
        knows_regions: regions.is_some(),
        values: index_vec![None; old.exprs.len()],
        widened: FxHashMap::default(),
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
    /// Narrows in place each widened Func that only its output reads, which saves a copy. A tiled long reduction keeps
    /// the copy, since its overflow check would stop threads from sharing loads.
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
        self.values[old].expect("operands come first")
    }

    /// A total's exact value, if it has one, and otherwise the value in its own type.
    pub fn exact(&self, old: ExprId) -> ExactValue {
        match self.widened.get(&old).filter(|_| self.ranges.totals.is_exact(old)) {
            Some(&expr) => ExactValue { expr, range: self.ranges.of(old) },
            None => ExactValue { expr: self.value(old), range: self.ranges.wrapped(old) },
        }
    }

    fn is_wider(&self) -> bool {
        let is_widened = |old: ExprId, new: ExprId| self.old.exprs[old].ty != self.new.exprs[new].ty;
        self.widened.iter().any(|(&old, &new)| is_widened(old, new))
            || self.indices.iter().any(|(&(old, _), index)| is_widened(old, index.exact.expr))
    }

    fn func(&mut self, id: FuncId, exprs: &[ExprId]) -> Result<(), Diagnostic> {
        let func = &self.old.funcs[id];
        for component in 0..func.types.len() {
            let (ty, Range { lo, hi }) = (self.storage_type((id, component)), self.ranges.of_func((id, component)));
            self.new.funcs[id].types[component] = ty;
            if ty != func.types[component] && ty.is_integer() && func.has_updates() {
                self.new.value_ranges.insert((id, component), ValueRange { low: lo, high: hi, includes_high: true });
            }
        }
        for &expr in exprs {
            if self.values[expr].is_none() {
                self.values[expr] = Some(self.expr(expr)?);
            }
        }
        for (index, stage) in func.stages.iter().enumerate() {
            let args = stage.args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
            let values = (0..func.types.len()).map(|component| self.stored_value((id, component), index)).collect();
            let condition = stage.condition.map(|condition| self.value(condition));
            self.new.funcs[id].stages[index] = Stage { args, values, condition, ..stage.clone() };
        }
        Ok(())
    }

    /// The type in which a Func's values are stored.
    fn storage_type(&self, (id, component): FuncComponent) -> Type {
        let (func, range) = (&self.old.funcs[id], self.ranges.of_func((id, component)));
        match func.types[component] {
            ty if self.ranges.totals.is_exact_func((id, component)) => widened_type(range, ty),
            ty if ty.is_float() && self.is_integer_histogram((id, component)) => widened_type(range, Type::I32),
            Type::F16 if (1..func.stages.len()).any(|stage| self.accumulates((id, component), stage)) => Type::F32,
            ty => ty,
        }
    }

    /// Whether it is a large float histogram whose terms are integers. Stored as integers, it is exact and has native
    /// atomics.
    fn is_integer_histogram(&self, (id, component): FuncComponent) -> bool {
        let (exprs, stages) = (&self.old.exprs, &self.old.funcs[id].stages);
        let is_small_integer = |expr: ExprId| BOUNDED_I32.contains(self.ranges.of(expr)) && self.is_integral(expr, 4);
        let adds_integers = |stage: usize| {
            let addends = self.old.addends(id, stage, component);
            addends.is_some_and(|addends| addends.iter().all(|it| it.is_carried || is_small_integer(it.expr)))
        };
        let scatters = |stage: &Stage| {
            let is_scattered = |&arg: &ExprId| {
                let is_computed = !matches!(exprs[arg].kind, ExprKind::Var(_));
                is_computed && stage.loops.iter().any(|each| exprs[arg].free_vars.contains(&each.var))
            };
            stage.args.iter().any(is_scattered) && self.ranges.steps(&stage.loops) > MAX_UNCOMPENSATED_ADDITIONS as f64
        };
        stages.iter().any(scatters)
            && is_small_integer(stages[0].values[component])
            && (1..stages.len()).all(adds_integers)
            && self.ranges.of_func((id, component)).abs().hi < Range::of_type(Type::I64).hi
    }

    fn is_integral(&self, expr: ExprId, depth: u32) -> bool {
        let (exprs, integral) = (&self.old.exprs, |operand| depth > 0 && self.is_integral(operand, depth - 1));
        match exprs[expr].kind {
            _ if !exprs[expr].ty.is_float() => true,
            ExprKind::Const(value) => value.to_f64().fract() == 0.0,
            ExprKind::Cast(operand) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, operand) => integral(operand),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b)
            | ExprKind::Select { then: a, otherwise: b, .. } => integral(a) && integral(b),
            _ => false,
        }
    }

    /// The loop-carried read of an update that is a running product, minimum or maximum.
    fn carried_read(&self, (id, component): FuncComponent, stage: usize) -> Option<ExprId> {
        let (exprs, stage) = (&self.old.exprs, &self.old.funcs[id].stages[stage]);
        let value = &exprs[self.old.without_float_cast(stage.values[component])].kind;
        let &ExprKind::Binary(BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max, a, b) = value else { return None };
        let is_own = |&operand: &ExprId| {
            let read = &exprs[self.old.without_float_cast(operand)].kind;
            matches!(*read, ExprKind::Call { func, component: it, .. } if (func, it) == (id, component))
        };
        [a, b].into_iter().find(is_own).filter(|_| !stage.loops.is_empty())
    }

    fn accumulates(&self, (id, component): FuncComponent, stage: usize) -> bool {
        self.old.addends(id, stage, component).is_some() || self.carried_read((id, component), stage).is_some()
    }

    /// The value that a stage stores. An accumulation is rebuilt wholly in the storage type, since casts would hide it
    /// from the scheduler's pattern matching.
    fn stored_value(&mut self, (id, component): FuncComponent, stage: usize) -> ExprId {
        let (old, ty) = (self.old, self.new.funcs[id].types[component]);
        let (value, own) = (old.funcs[id].stages[stage].values[component], old.funcs[id].types[component]);
        let plain = self.exact(value).expr;
        if ty == own && !self.ranges.totals.is_exact_func((id, component)) {
            return self.value(value);
        }
        let carried: FxHashSet<ExprId> = match old.addends(id, stage, component) {
            Some(addends) => addends.iter().filter(|addend| addend.is_carried).map(|addend| addend.expr).collect(),
            None => self.carried_read((id, component), stage).into_iter().filter(|_| own.is_float()).collect(),
        };
        if carried.is_empty() {
            return self.new.exprs.cast(plain, ty);
        }
        let root = old.without_float_cast(value);
        let mut chain: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        for expr in old.exprs.reachable([root]) {
            let link = match old.exprs[expr].kind {
                _ if carried.contains(&expr) => self.widened[&old.without_float_cast(expr)],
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
        let widened = match node.kind {
            ExprKind::Cast(operand) if self.old.exprs[operand].ty == node.ty => return Ok(self.value(operand)),
            ExprKind::Call { func, ref args, component } => {
                let args = args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
                let ty = self.new.funcs[func].types[component];
                rebuilt(&mut self.new.exprs, old, ExprKind::Call { func, args, component }, ty)
            }
            ExprKind::Reduce { reduction, component } => self.reduce(old, reduction, component),
            _ => {
                let OperandUse { propagated, demanded } = OperandUse::of(&self.old.exprs, old);
                let is_exact = totals.is_exact(old);
                let sees_exact = |operand| demanded.contains(&operand) || (is_exact && propagated.contains(&operand));
                let operand = |operand: ExprId| match sees_exact(operand) {
                    true => self.exact(operand),
                    false => ExactValue { expr: self.value(operand), range: self.ranges.wrapped(operand) },
                };
                let is_report = matches!(node.kind, ExprKind::Report { .. });
                if !is_exact && (is_report || !demanded.iter().any(|&operand| totals.contains(operand))) {
                    let mut kind = node.kind.map_operands(|it| operand(it).expr);
                    if let (ExprKind::Report { value, .. }, [propagated]) = (&mut kind, &propagated[..]) {
                        *value = self.value(*propagated);
                    }
                    return Ok(rebuilt(&mut self.new.exprs, old, kind, node.ty));
                }
                let operands: FxHashMap<ExprId, ExactValue> =
                    self.old.exprs.operands(old).into_iter().map(|it| (it, operand(it))).collect();
                exact::apply(&mut self.new.exprs, old, |it| operands[&it]).expr
            }
        };
        self.widened.insert(old, widened);
        Ok(self.new.exprs.cast(widened, node.ty))
    }

    fn reduce(&mut self, old: ExprId, id: ReductionId, component: usize) -> ExprId {
        let reduction = &self.old.exprs.reductions[id];
        if !self.reductions.contains_key(&id) {
            let values = (0..reduction.values.len()).map(|component| self.reduced_term(id, component)).collect();
            let new = Reduction { values, filter: reduction.filter.map(|it| self.value(it)), ..reduction.clone() };
            self.reductions.insert(id, if new == *reduction { id } else { self.new.exprs.reductions.push(new) });
        }
        let (new, coordinates) =
            (self.reductions[&id], if reduction.kind.fold().is_none() { reduction.loops.len() } else { 0 });
        let term = component.checked_sub(coordinates).map(|component| self.new.exprs.reductions[new].values[component]);
        let ty = term.map_or(Type::I32, |term| self.new.exprs[term].ty);
        rebuilt(&mut self.new.exprs, old, ExprKind::Reduce { reduction: new, component }, ty)
    }

    fn reduced_term(&mut self, id: ReductionId, component: usize) -> ExprId {
        let (exprs, reduction) = (&self.old.exprs, &self.old.exprs.reductions[id]);
        let term = reduction.values[component];
        match reduction.kind {
            ReductionKind::Product => self.value(term),
            ReductionKind::Sum if self.ranges.totals.is_exact_sum(id, component) => {
                self.term(term, widened_type(self.ranges.of_sum(reduction, component), exprs[term].ty))
            }
            ReductionKind::Sum => self.value(term),
            _ => self.exact(term).expr,
        }
    }
}
