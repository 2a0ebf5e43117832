//! Finds a recurrence's [`Algebra`], by evaluating its update over functions of the state in place of numbers.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Span;
use tintype_ir::evaluate::neutral;
use tintype_ir::interval::Range;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Scalar, Type, UnaryOp};

use super::{Algebra, Lag, Link, Reset, ScanStage, dependents};
use crate::schedule::Schedule;

/// Composing two steps takes the cube of this many operations.
const MAX_STATE_SIZE: usize = 4;
/// The orders in which links may come. Each operator distributes over those after it.
const LINK_ORDERS: [&[BinaryOp]; 3] =
    [&[BinaryOp::Add, BinaryOp::Max, BinaryOp::Min], &[BinaryOp::And, BinaryOp::Or], &[BinaryOp::And, BinaryOp::Xor]];

/// One number as a function of the state: a weighted sum of it, and then each link in turn.
#[derive(Clone)]
struct Form {
    reset: Option<Reset>,
    weights: Vec<ExprId>,
    /// In one of the [`LINK_ORDERS`].
    links: Vec<(BinaryOp, ExprId)>,
}

impl Form {
    fn operand(&self, op: BinaryOp) -> Option<ExprId> {
        self.links.iter().find(|link| link.0 == op).map(|link| link.1)
    }

    fn is_linear(&self) -> bool {
        self.links.iter().all(|link| link.0 == BinaryOp::Add)
    }
}

struct Recognizer<'a> {
    exprs: &'a mut Exprs,
    span: Span,
    /// The type of the coefficients.
    ty: Type,
    /// What depends on the state, and the forms found for it so far.
    dependents: FxHashSet<ExprId>,
    forms: FxHashMap<ExprId, Form>,
    /// The factors that a minimum or a maximum was scaled by, which must not be negative.
    clamp_factors: Vec<ExprId>,
    /// Whether its minima and maxima keep a state that is NaN, once it has met one.
    keeps_nan: Option<bool>,
}

impl Schedule {
    pub(super) fn algebra(&mut self, func: FuncId, stage: &ScanStage, state: &[Lag]) -> Option<Algebra> {
        let ty = self.func(func).types[state[0].component];
        if state.len() > MAX_STATE_SIZE || state.iter().any(|lag| self.func(func).types[lag.component] != ty) {
            return None;
        }
        let algebra = self.algebra_in(ty, stage, state)?;
        if ty.is_float() || !adds_and_clamps(algebra.links.iter().map(|link| link.op)) {
            return Some(algebra);
        }
        let exact = self.type_without_overflow(func, stage, state[0].component)?;
        self.algebra_in(exact, stage, state)
    }

    fn algebra_in(&mut self, ty: Type, stage: &ScanStage, state: &[Lag]) -> Option<Algebra> {
        let exprs = &mut self.pipeline.exprs;
        let lag_of = |expr: ExprId| stage.reads.iter().find(|read| read.0 == expr).map(|read| read.1);
        let dependents = dependents(exprs, &stage.values, |expr| lag_of(expr).is_some_and(|lag| state.contains(&lag)));
        let (span, (forms, clamp_factors, keeps_nan)) = (exprs[stage.values[0]].span, Default::default());
        let mut recognizer = Recognizer { exprs, span, ty, dependents, forms, clamp_factors, keeps_nan };
        for &(read, lag) in stage.reads.iter().filter(|read| state.contains(&read.1)) {
            let form = recognizer.read(state, lag);
            recognizer.forms.insert(read, form);
        }
        let row = |&Lag { component, steps }: &Lag| match steps {
            1 => recognizer.row(stage.values[component], state),
            _ => Some(recognizer.read(state, Lag { component, steps: steps - 1 })),
        };
        let rows: Vec<Form> = state.iter().map(row).collect::<Option<_>>()?;
        let mut algebra = recognizer.algebra(&rows)?;

        let clamp_factors = recognizer.clamp_factors;
        let mut ranges = IntervalAnalysis::for_any_params(&self.pipeline, &self.arguments);
        if !clamp_factors.into_iter().all(|factor| ranges.range_of(factor, &[]).lo >= 0.0) {
            return None;
        }
        algebra.decays = ty.is_float()
            && matches!(algebra.matrix[..], [only] if Range::new(0.0, 1.0).contains(ranges.range_of(only, &[])));
        let along = stage.direction.and_then(|direction| stage.places[direction.dimension].for_loop());
        let is_constant =
            |entry: ExprId| along.is_some_and(|it| !self.pipeline.exprs[entry].free_vars.contains(&it.var));
        algebra.has_constant_matrix = matches!(algebra.matrix[..], [only] if is_constant(only))
            && algebra.reset.is_none()
            && !algebra.links.is_empty();
        Some(algebra)
    }
}

fn is_clamp(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Min | BinaryOp::Max)
}

fn adds_and_clamps(mut ops: impl Iterator<Item = BinaryOp> + Clone) -> bool {
    ops.clone().any(is_clamp) && ops.any(|op| op == BinaryOp::Add)
}

/// The distinct operators of `ops` in the order of links, if they have one.
fn link_order(ops: &[BinaryOp]) -> Option<Vec<BinaryOp>> {
    let order = LINK_ORDERS.into_iter().find(|order| ops.iter().all(|op| order.contains(op)))?;
    Some(order.iter().copied().filter(|op| ops.contains(op)).collect())
}

impl Recognizer<'_> {
    /// `rows` has the form of each number of the next state.
    fn algebra(&mut self, rows: &[Form]) -> Option<Algebra> {
        let (ty, size, keeps_nan) = (self.ty, rows.len(), self.keeps_nan == Some(true));
        let mut matrix: Vec<ExprId> = rows.iter().flat_map(|row| row.weights.clone()).collect();
        if matches!(matrix[..], [only] if self.is_number(only, 1)) {
            matrix.clear();
        }
        let mut ops = link_order(&rows.iter().flat_map(|row| &row.links).map(|link| link.0).collect::<Vec<_>>())?;
        // A seed enters as the last link's operand, or else as the only factor.
        if ops.is_empty() && matrix.len() != 1 {
            ops.push(if ty == Type::Bool { BinaryOp::Or } else { BinaryOp::Add });
        }
        let clamps = ops.iter().filter(|&&op| is_clamp(op)).count();
        if !matrix.is_empty() && !rows.iter().all(Form::is_linear) {
            (size == 1 && ty.is_float() && clamps == 1 && !keeps_nan).then_some(())?;
            self.clamp_factors.push(matrix[0]);
        }
        if size > 1 && rows.iter().any(|row| row.reset.is_some()) {
            return None;
        }
        let link = |&op: &BinaryOp| {
            let neutral = match ty {
                _ if !is_clamp(op) => neutral(op, ty),
                _ if ty.is_float() && (keeps_nan || clamps == 2) => self.extreme(op),
                _ if !ty.is_float() && adds_and_clamps(ops.iter().copied()) => self.extreme(op),
                _ => neutral(op, ty),
            };
            let absent = self.exprs.constant(neutral, self.span);
            Link { op, operands: rows.iter().map(|row| row.operand(op).unwrap_or(absent)).collect(), neutral }
        };
        let links = ops.iter().map(link).collect();
        Some(Algebra {
            ty,
            size,
            reset: rows[0].reset,
            matrix,
            links,
            keeps_nan,
            has_constant_matrix: false,
            decays: false,
        })
    }

    /// A number that loses every `min` or `max`. An integer one leaves room for what is added to it.
    fn extreme(&self, op: BinaryOp) -> Scalar {
        let sign = if op == BinaryOp::Min { 1 } else { -1 };
        match self.ty {
            ty if ty.is_float() => Scalar::from_f64(ty, sign as f64 * f64::INFINITY),
            ty => Scalar::from_i64(ty, sign << (ty.bits() - 2)),
        }
    }

    fn read(&mut self, state: &[Lag], lag: Lag) -> Form {
        let weights = state.iter().map(|&own| self.number((own == lag).into())).collect();
        Form { reset: None, weights, links: Vec::new() }
    }

    fn row(&mut self, value: ExprId, state: &[Lag]) -> Option<Form> {
        if self.dependents.contains(&value) {
            return self.form(value);
        }
        let value = self.operand(value);
        if state.len() > 1 {
            let weights = vec![self.number(0); state.len()];
            return Some(Form { reset: None, weights, links: vec![(BinaryOp::Add, value)] });
        }
        let reset = Reset { keeps: self.exprs.constant(Scalar::bool(false), self.span), value };
        Some(Form { reset: Some(reset), ..self.read(state, state[0]) })
    }

    /// Of an expression that depends on the state.
    fn form(&mut self, expr: ExprId) -> Option<Form> {
        if let Some(known) = self.forms.get(&expr) {
            return Some(known.clone());
        }
        let form = match self.exprs[expr].kind {
            ExprKind::Unary(UnaryOp::Neg, operand) => self.form(operand).map(|form| self.negated(form)),
            ExprKind::Binary(op, left, right) => self.binary(op, left, right),
            ExprKind::Select { condition, then, otherwise } if self.dependents.contains(&condition) => {
                self.extremum(condition, then, otherwise)
            }
            ExprKind::Select { condition, then, otherwise } => self.choice(condition, then, otherwise),
            _ => None,
        }?;
        self.forms.insert(expr, form.clone());
        Some(form)
    }

    fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> Option<Form> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Shl, Sub, Xor};
        let (carried, other) = match [left, right].map(|operand| self.dependents.contains(&operand)) {
            [true, true] => return self.sum(op, left, right),
            [true, false] => (left, right),
            _ => (right, left),
        };
        let (form, operand) = (self.form(carried)?, if op == Shl { other } else { self.operand(other) });
        match op {
            Sub if carried == left => {
                let negated = self.exprs.push(ExprKind::Unary(UnaryOp::Neg, operand), self.ty, self.span);
                self.linked(form, Add, negated)
            }
            Sub => {
                let negated = self.negated(form);
                self.linked(negated, Add, operand)
            }
            Mul => Some(self.scaled(form, op, operand)),
            Div if carried == left && self.ty.is_float() => Some(self.scaled(form, op, operand)),
            Shl if carried == left => Some(self.scaled(form, op, operand)),
            Min | Max => self.agree_on_nan(false).and_then(|()| self.linked(form, op, operand)),
            Add | And | Or | Xor => self.linked(form, op, operand),
            _ => None,
        }
    }

    /// A sum or a difference of two linear forms.
    fn sum(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> Option<Form> {
        let [Some(mut left), Some(right)] = [left, right].map(|it| self.form(it)) else { return None };
        let right = match op {
            BinaryOp::Add => right,
            BinaryOp::Sub => self.negated(right),
            _ => return None,
        };
        [&left, &right].iter().all(|form| form.is_linear() && form.reset.is_none()).then_some(())?;
        for (own, &other) in left.weights.iter_mut().zip(&right.weights) {
            *own = self.apply(BinaryOp::Add, *own, other);
        }
        right.links.into_iter().try_fold(left, |form, (op, operand)| self.linked(form, op, operand))
    }

    /// A `select` that compares its arms, and so is a minimum or a maximum but for what it makes of NaN.
    fn extremum(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, low, high) = self.exprs[condition].kind else { return None };
        let op = match [[low, high], [then, otherwise]].map(|pair| pair.map(|it| self.exprs[it].class)) {
            [compared, arms] if compared == arms => BinaryOp::Min,
            [[low, high], arms] if [high, low] == arms => BinaryOp::Max,
            _ => return None,
        };
        let (carried, other) = if self.dependents.contains(&then) { (then, otherwise) } else { (otherwise, then) };
        let form = self.form(carried).filter(|_| !self.dependents.contains(&other))?;
        let operand = self.operand(other);
        if !self.ty.is_float() {
            return self.linked(form, op, operand);
        }
        // With a NaN the comparison fails. Either the state then stays, or the other arm replaces it.
        self.agree_on_nan(carried == otherwise)?;
        if carried == otherwise {
            let extreme = self.exprs.constant(self.extreme(op), self.span);
            let never_nan = self.apply(op, operand, extreme);
            return self.linked(form, op, never_nan);
        }
        let (form, is_number) = (self.linked(form, op, operand)?, self.apply(BinaryOp::Eq, operand, operand));
        Some(self.unless(form, is_number, operand))
    }

    /// A `select` whose condition doesn't depend on the state.
    fn choice(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let (keeps, carried, other) = match [then, otherwise].map(|arm| self.dependents.contains(&arm)) {
            [true, true] => return self.choice_of_forms(condition, then, otherwise),
            [true, false] => (condition, then, otherwise),
            _ => (self.exprs.push(ExprKind::Unary(UnaryOp::Not, condition), Type::Bool, self.span), otherwise, then),
        };
        let (form, value) = (self.form(carried)?, self.operand(other));
        Some(self.unless(form, keeps, value))
    }

    fn choice_of_forms(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let [Some(a), Some(b)] = [then, otherwise].map(|arm| self.form(arm)) else { return None };
        let weights = a.weights.iter().zip(&b.weights).map(|(&a, &b)| self.select(condition, a, b)).collect();
        let ops = link_order(&a.links.iter().chain(&b.links).map(|link| link.0).collect::<Vec<_>>())?;
        let link = |op: BinaryOp| {
            // The neutral element of a minimum or a maximum depends on links that are yet to be met.
            let absent = (!is_clamp(op)).then(|| self.exprs.constant(neutral(op, self.ty), self.span));
            Some((op, self.select(condition, a.operand(op).or(absent)?, b.operand(op).or(absent)?)))
        };
        let links = ops.into_iter().map(link).collect::<Option<_>>()?;
        let reset = a.reset.or(b.reset).map(|any| {
            let never = Reset { keeps: self.exprs.constant(Scalar::bool(true), self.span), ..any };
            let [a, b] = [a.reset, b.reset].map(|reset| reset.unwrap_or(never));
            Reset { keeps: self.select(condition, a.keeps, b.keeps), value: self.select(condition, a.value, b.value) }
        });
        Some(Form { reset, weights, links })
    }

    /// `form` where `keeps` holds, and `value` elsewhere.
    fn unless(&mut self, form: Form, keeps: ExprId, value: ExprId) -> Form {
        let reset = form.reset.map_or(Reset { keeps, value }, |inner| Reset {
            keeps: self.apply(BinaryOp::And, keeps, inner.keeps),
            value: self.select(keeps, inner.value, value),
        });
        Form { reset: Some(reset), ..form }
    }

    /// `form op operand`. It joins the link of that operator, and is distributed over the later ones.
    fn linked(&mut self, form: Form, op: BinaryOp, operand: ExprId) -> Option<Form> {
        let ops = link_order(&form.links.iter().map(|link| link.0).chain([op]).collect::<Vec<_>>())?;
        let position = ops.iter().position(|&own| own == op)?;
        let link = |(index, own): (usize, BinaryOp)| match form.operand(own) {
            Some(old) if index >= position => (own, self.apply(op, old, operand)),
            old => (own, old.unwrap_or(operand)),
        };
        let links = ops.into_iter().enumerate().map(link).collect();
        let reset = form.reset.map(|reset| Reset { value: self.apply(op, reset.value, operand), ..reset });
        Some(Form { reset, links, ..form })
    }

    /// `form op factor`, for a product, a quotient or a shift.
    fn scaled(&mut self, mut form: Form, op: BinaryOp, factor: ExprId) -> Form {
        self.clamp_factors.extend((!form.is_linear()).then_some(factor));
        let operands = form.links.iter_mut().map(|link| &mut link.1);
        for number in form.weights.iter_mut().chain(operands).chain(form.reset.as_mut().map(|it| &mut it.value)) {
            *number = self.apply(op, *number, factor);
        }
        form
    }

    fn negated(&mut self, form: Form) -> Form {
        let minus_one = self.number(-1);
        self.scaled(form, BinaryOp::Mul, minus_one)
    }

    fn agree_on_nan(&mut self, keeps_nan: bool) -> Option<()> {
        (*self.keeps_nan.get_or_insert(keeps_nan) == keeps_nan).then_some(())
    }

    fn operand(&mut self, expr: ExprId) -> ExprId {
        self.exprs.cast(expr, self.ty)
    }

    fn number(&mut self, number: i64) -> ExprId {
        self.exprs.constant(Scalar::from_i64(self.ty, number), self.span)
    }

    fn is_number(&self, expr: ExprId, number: i64) -> bool {
        self.exprs[expr].kind == ExprKind::Const(Scalar::from_i64(self.ty, number))
    }

    /// `left op right`, with weights of 0 and 1 folded.
    fn apply(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        match op {
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Shl if self.is_number(left, 0) => left,
            BinaryOp::Mul if self.is_number(left, 1) => right,
            BinaryOp::Add if self.is_number(left, 0) => right,
            BinaryOp::Add if self.is_number(right, 0) => left,
            _ => self.exprs.binary(op, left, right, self.span),
        }
    }

    fn select(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        if self.exprs[then].class == self.exprs[otherwise].class {
            return then;
        }
        self.exprs.push(ExprKind::Select { condition, then, otherwise }, self.exprs[then].ty, self.span)
    }
}
