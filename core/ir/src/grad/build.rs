//! Builds the expressions and the Funcs of a gradient, folding constants on the way.

use std::ops::Index;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::linear::Linear;
use super::loops::Unrolled;
use crate::diagnostic::Span;
use crate::rewrite::definition;
use crate::{
    BinaryOp, Expr, ExprId, ExprKind, ForLoop, Func, FuncId, Pipeline, Reduction, ReductionId, ReductionKind, Scalar,
    Source, Stage, Type, UnaryOp, VarId,
};

pub type VarMap = FxHashMap<VarId, ExprId>;

/// The [cost](Facts::cost) of a division or a math function.
pub const COSTLY: u32 = 8;

/// What holds of an expression and all below it.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// It calls a Func, reports, or reads a param that changes from frame to frame.
    pub reads_data: bool,
    pub reads_size: bool,
    /// Or a sequential loop.
    pub has_reduction: bool,
    /// A rough count of its operations, other than on indices.
    pub cost: u32,
}

/// What the gradients of one pipeline share. Expressions are keyed by their class.
#[derive(Default)]
pub struct Caches {
    facts: IndexVec<ExprId, Facts>,
    constants: FxHashMap<Scalar, ExprId>,
    pub hoisted: FxHashMap<Vec<ExprId>, Vec<ExprId>>,
    pub reduced: FxHashMap<[ExprId; 4], Vec<ExprId>>,
    pub lifted: FxHashMap<ExprId, ExprId>,
    pub scalar_forms: FxHashMap<ExprId, ExprId>,
    pub loops: FxHashMap<Vec<ExprId>, Unrolled>,
    pub linear: FxHashMap<ExprId, Linear>,
    /// For a component of a Func, its copy with zeros for what isn't finite.
    pub finite_copies: FxHashMap<(FuncId, usize), FuncId>,
    /// How many factors have been given such zeros.
    pub finite_factors: usize,
}

pub struct Builder<'a> {
    pub pipeline: &'a mut Pipeline,
    pub caches: &'a mut Caches,
    /// The place that new expressions are attributed to.
    pub span: Span,
    /// The name of the Func that is being differentiated, which new Funcs are named after.
    pub name: String,
}

impl Index<ExprId> for Builder<'_> {
    type Output = Expr;
    fn index(&self, id: ExprId) -> &Expr {
        &self.pipeline.exprs[id]
    }
}

/// The type of a slope with respect to a value of type `ty`.
pub fn slope_type(ty: Type) -> Type {
    if ty.is_float() && ty != Type::F16 { ty } else { Type::F32 }
}

impl Builder<'_> {
    pub fn facts(&mut self, expr: ExprId) -> Facts {
        let (exprs, known) = (&self.pipeline.exprs, &mut self.caches.facts);
        while known.len() <= expr.index() {
            let (id, mut facts) = (known.next_idx(), Facts::default());
            for operand in exprs.operands(id) {
                facts.reads_data |= known[operand].reads_data;
                facts.reads_size |= known[operand].reads_size;
                facts.has_reduction |= known[operand].has_reduction;
                facts.cost = facts.cost.saturating_add(known[operand].cost);
            }
            let mut cost = 1;
            match exprs[id].kind {
                ExprKind::Size(_) => facts.reads_size = true,
                ExprKind::Param(param) => facts.reads_data = self.pipeline.params[param].driver.is_some(),
                ExprKind::Call { .. } => (facts.reads_data, facts.cost) = (true, 0),
                ExprKind::Reduce { .. } => (facts.has_reduction, cost) = (true, 8 * COSTLY),
                ExprKind::Loop { .. } => (facts.reads_data, facts.has_reduction, cost) = (true, true, 8 * COSTLY),
                ExprKind::Unary(UnaryOp::Math(_), _) | ExprKind::Binary(BinaryOp::Div | BinaryOp::Math(_), ..) => {
                    cost = COSTLY;
                }
                ExprKind::Const(_) | ExprKind::Var(_) | ExprKind::Cast(_) | ExprKind::Unary(..) => {}
                ExprKind::Binary(..) | ExprKind::Select { .. } | ExprKind::Mux { .. } => {}
                _ => facts.reads_data = true,
            }
            facts.cost = if facts.reads_data { facts.cost.saturating_add(cost) } else { 0 };
            known.push(facts);
        }
        known[expr]
    }

    /// Whether it may be the end of a range.
    pub fn is_static(&mut self, expr: ExprId) -> bool {
        self[expr].free_vars.is_empty() && !self.facts(expr).reads_data
    }

    pub fn same(&self, first: &[ExprId], second: &[ExprId]) -> bool {
        first.len() == second.len() && first.iter().zip(second).all(|(&a, &b)| self[a].class == self[b].class)
    }

    pub fn depends_on(&self, expr: ExprId, vars: &[VarId]) -> bool {
        self[expr].free_vars.iter().any(|var| vars.contains(var))
    }

    pub fn as_constant(&self, expr: ExprId) -> Option<Scalar> {
        if let ExprKind::Const(value) = self[expr].kind { Some(value) } else { None }
    }

    pub fn is_number(&self, expr: ExprId, number: f64) -> bool {
        self.as_constant(expr).is_some_and(|value| value.to_f64() == number)
    }

    pub fn push(&mut self, kind: ExprKind, ty: Type) -> ExprId {
        self.pipeline.exprs.push(kind, ty, self.span)
    }

    pub fn constant(&mut self, value: Scalar) -> ExprId {
        // No text gives these, so an editor mustn't take one for a literal.
        *self.caches.constants.entry(value).or_insert_with(|| self.pipeline.exprs.constant(value, Span::default()))
    }

    pub fn float(&mut self, ty: Type, value: f64) -> ExprId {
        self.constant(Scalar::from_f64(ty, value))
    }

    pub fn int(&mut self, value: i64) -> ExprId {
        self.constant(Scalar::i32(value.clamp(i32::MIN.into(), i32::MAX.into()) as i32))
    }

    pub fn var(&mut self, var: VarId) -> ExprId {
        self.push(ExprKind::Var(var), Type::I32)
    }

    pub fn point(&mut self, vars: &[VarId]) -> Vec<ExprId> {
        vars.iter().map(|&var| self.var(var)).collect()
    }

    pub fn cast(&mut self, operand: ExprId, ty: Type) -> ExprId {
        self.pipeline.exprs.cast(operand, ty)
    }

    pub fn unary(&mut self, op: UnaryOp, operand: ExprId) -> ExprId {
        match self.as_constant(operand) {
            Some(value) => self.constant(value.unary(op)),
            None => self.push(ExprKind::Unary(op, operand), self[operand].ty),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        use BinaryOp::{Add, And, Div, Mul, Or, Sub};
        if let (Some(left), Some(right)) = (self.as_constant(left), self.as_constant(right)) {
            return self.constant(left.binary(op, right));
        }
        let identity = match op {
            Add | Sub | Or => 0.0,
            Mul | Div | And => 1.0,
            _ => f64::NAN,
        };
        for (constant, other, may_fold) in [(right, left, true), (left, right, !matches!(op, Sub | Div))] {
            if may_fold && self.is_number(constant, identity) {
                return other;
            }
            if matches!(op, Mul | And | Or) && self.is_number(constant, 1.0 - identity) {
                return constant;
            }
        }
        self.pipeline.exprs.binary(op, left, right, self.span)
    }

    pub fn select(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        match self.as_constant(condition) {
            Some(holds) if holds.bits == 0 => otherwise,
            None if !self.same(&[then], &[otherwise]) => {
                self.push(ExprKind::Select { condition, then, otherwise }, self[then].ty)
            }
            _ => then,
        }
    }

    /// `value` where `guard` holds, and else 0.
    pub fn guarded(&mut self, guard: ExprId, value: ExprId) -> ExprId {
        let zero = self.float(self[value].ty, 0.0);
        self.select(guard, value, zero)
    }

    /// `left op right`, but 0 where `left` is 0 and the result would be NaN. Only then, or the second derivative would
    /// be lost wherever the first is 0.
    pub fn absorbing(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        let (result, zero) = (self.binary(op, left, right), self.float(self[left].ty, 0.0));
        if self.as_constant(right).is_some_and(|factor| factor.to_f64().is_normal()) || self.is_number(result, 0.0) {
            return result;
        }
        let (counts, is_number) = (self.binary(BinaryOp::Ne, left, zero), self.binary(BinaryOp::Eq, result, result));
        let keeps = self.binary(BinaryOp::Or, counts, is_number);
        self.guarded(keeps, result)
    }

    pub fn always(&mut self) -> ExprId {
        self.constant(Scalar::bool(true))
    }

    pub fn all(&mut self, conditions: &[ExprId]) -> ExprId {
        let always = self.always();
        conditions.iter().fold(always, |all, &condition| self.binary(BinaryOp::And, all, condition))
    }

    /// The conditions that `&&` joins.
    pub fn conjuncts(&self, condition: ExprId) -> Vec<ExprId> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![condition], Vec::new());
        while let Some(expr) = pending.pop() {
            match self[expr].kind {
                _ if seen.contains(&self[expr].class) || self.is_number(expr, 1.0) => continue,
                ExprKind::Binary(BinaryOp::And, left, right) => pending.extend([right, left]),
                _ => found.push(expr),
            }
            seen.push(self[expr].class);
        }
        found
    }

    /// The sum of `terms`, as a balanced tree.
    pub fn total(&mut self, ty: Type, terms: &[ExprId]) -> ExprId {
        match *terms {
            [] => self.float(ty, 0.0),
            [only] => only,
            _ => {
                let (left, right) = terms.split_at(terms.len() / 2);
                let (left, right) = (self.total(ty, left), self.total(ty, right));
                self.binary(BinaryOp::Add, left, right)
            }
        }
    }

    /// The components of a reduction. Nothing else may bind the variables of `loops`.
    pub fn reduce(&mut self, kind: ReductionKind, loops: &[ForLoop], filter: ExprId, values: &[ExprId]) -> Vec<ExprId> {
        self.name_apart(&loops.iter().map(|each| each.var).collect::<Vec<_>>());
        let filter = Some(filter).filter(|&filter| !self.is_number(filter, 1.0));
        let reduction = Reduction { kind, loops: loops.to_vec(), filter, values: values.to_vec(), span: self.span };
        let reduction = self.pipeline.exprs.reductions.push(reduction);
        self.components(reduction)
    }

    pub fn components(&mut self, id: ReductionId) -> Vec<ExprId> {
        let reduction = &self.pipeline.exprs.reductions[id];
        let mut types = vec![Type::I32; if reduction.kind.is_search() { reduction.loops.len() } else { 0 }];
        let count = if matches!(reduction.kind, ReductionKind::Sum | ReductionKind::Product) { usize::MAX } else { 1 };
        types.extend(reduction.values.iter().take(count).map(|&value| self[value].ty));
        let component = |(component, ty)| self.push(ExprKind::Reduce { reduction: id, component }, ty);
        types.into_iter().enumerate().map(component).collect()
    }

    /// A call for each component of `func`. A static value is used as it is, so that it may fold.
    pub fn call(&mut self, func: FuncId, args: &[ExprId]) -> Vec<ExprId> {
        let count = self.pipeline.funcs[func].types.len();
        let component = |component: usize| {
            let Func { stages, types, .. } = &self.pipeline.funcs[func];
            let (value, ty) =
                (stages.first().filter(|_| stages.len() == 1).map(|it| it.values[component]), types[component]);
            let value = value.filter(|&value| self.is_static(value));
            value.unwrap_or_else(|| self.push(ExprKind::Call { func, args: args.to_vec(), component }, ty))
        };
        (0..count).map(component).collect()
    }

    /// A new Func with no stages, named `d_NAME` or `d_NAME_role`. Nothing else may bind `vars`.
    pub fn declare(&mut self, role: &str, vars: &[VarId], types: Vec<Type>, source: Source) -> FuncId {
        self.pipeline.funcs.push(Func {
            name: format!("d_{}{}{role}", self.name, if role.is_empty() { "" } else { "_" }),
            label: None,
            span: self.span,
            vars: vars.to_vec(),
            types,
            source,
            stages: Vec::new(),
            reductions: Vec::new(),
        })
    }

    pub fn define(&mut self, role: &str, vars: &[VarId], values: Vec<ExprId>) -> FuncId {
        let func = self.declare(role, vars, values.iter().map(|&value| self[value].ty).collect(), Source::Computed);
        let args = self.point(vars);
        self.add_stage(func, definition(args, values, self.span));
        func
    }

    pub fn add_stage(&mut self, id: FuncId, stage: Stage) {
        let loops = stage.loops.iter().map(|each| each.var);
        self.name_apart(&self.pipeline.funcs[id].vars.iter().copied().chain(loops).collect::<Vec<_>>());
        let (exprs, func) = (&self.pipeline.exprs, &mut self.pipeline.funcs[id]);
        for expr in exprs.reachable(stage.roots()) {
            if let ExprKind::Reduce { reduction, .. } = exprs[expr].kind
                && !func.reductions.contains(&reduction)
            {
                func.reductions.push(reduction);
            }
        }
        func.stages.push(stage);
    }

    /// Renames the later of two variables with one name, since a schedule tells loops by their names.
    fn name_apart(&mut self, vars: &[VarId]) {
        let all = &mut self.pipeline.vars;
        for (position, &var) in vars.iter().enumerate() {
            while vars[..position].iter().any(|&earlier| all[earlier].name == all[var].name) {
                all[var].name.push('_');
            }
        }
    }
}
