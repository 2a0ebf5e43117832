//! Chooses the type in which each Func is stored, and rebuilds its stages to store that type.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{rebuilt, widened_type};
use super::ranges::BOUNDED_I32;
use super::totals::FuncComponent;
use super::widen::Widener;
use crate::interval::Range;
use crate::{BinaryOp, ExprId, ExprKind, MAX_UNCOMPENSATED_ADDITIONS, Stage, Type, UnaryOp};

/// How deep the proof that a float is an integer looks.
const MAX_INTEGRAL_DEPTH: u32 = 4;

impl Widener<'_> {
    /// The type in which a Func's values are stored.
    pub fn storage_type(&self, (id, component): FuncComponent) -> Type {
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
        let is_small_integer =
            |expr: ExprId| BOUNDED_I32.contains(self.ranges.of(expr)) && self.is_integral(expr, MAX_INTEGRAL_DEPTH);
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
        let is_self_read = |&operand: &ExprId| {
            let read = &exprs[self.old.without_float_cast(operand)].kind;
            matches!(*read, ExprKind::Call { func, component: it, .. } if (func, it) == (id, component))
        };
        [a, b].into_iter().find(is_self_read).filter(|_| !stage.loops.is_empty())
    }

    fn accumulates(&self, (id, component): FuncComponent, stage: usize) -> bool {
        self.old.addends(id, stage, component).is_some() || self.carried_read((id, component), stage).is_some()
    }

    /// The value that a stage stores. An accumulation is rebuilt wholly in the storage type, since casts would hide it
    /// from the scheduler's pattern matching.
    pub fn stored_value(&mut self, (id, component): FuncComponent, stage: usize) -> ExprId {
        let (old, ty) = (self.old, self.new.funcs[id].types[component]);
        let (value, declared) = (old.funcs[id].stages[stage].values[component], old.funcs[id].types[component]);
        let plain = self.exact(value).expr;
        if ty == declared && !self.ranges.totals.is_exact_func((id, component)) {
            return self.value(value);
        }
        let carried: FxHashSet<ExprId> = match old.addends(id, stage, component) {
            Some(addends) => addends.iter().filter(|addend| addend.is_carried).map(|addend| addend.expr).collect(),
            None => self.carried_read((id, component), stage).into_iter().filter(|_| declared.is_float()).collect(),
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
}
