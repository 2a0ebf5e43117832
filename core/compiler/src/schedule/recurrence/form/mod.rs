//! Finds a recurrence's [`Algebra`], by evaluating its update over functions of the state in place of numbers.

mod operators;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Span;
use tintype_ir::evaluate::neutral;
use tintype_ir::interval::Range;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Scalar, Type};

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
        // Only an `f32` has its exponent kept apart.
        Some(algebra).filter(|algebra| ty != Type::F64 || !algebra.has_exponent())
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

    fn operand(&mut self, expr: ExprId) -> ExprId {
        self.exprs.cast(expr, self.ty)
    }

    fn number(&mut self, number: i64) -> ExprId {
        self.exprs.constant(Scalar::from_i64(self.ty, number), self.span)
    }

    fn is_number(&self, expr: ExprId, number: i64) -> bool {
        self.exprs[expr].kind == ExprKind::Const(Scalar::from_i64(self.ty, number))
    }
}
