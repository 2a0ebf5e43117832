//! Indices that are rounded from a float that is linear in an integer, as those of a resize are.
//!
//! Devices round floats differently, and may even round two copies of one expression differently. So such an index is
//! bounded in integers, by two parallel lines with room for every rounding between them.

use tintype_ir::evaluate;
use tintype_ir::interval::{Interval, Range};
use tintype_ir::{BinaryOp, ExprId, ExprKind, Type, UnaryOp};

use super::Schedule;

/// The most by which one operation errs, relative to its result. WGSL allows a division 2.5 units in the last place.
const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
const MAX_DENOMINATOR: i64 = 4096;
const MAX_DEPTH: u32 = 16;

/// `slope * operand + offset`, rounded to an integer and clamped.
#[derive(Clone, Copy, Debug)]
pub struct FloatIndex {
    /// An `i32`.
    pub operand: ExprId,
    pub slope: f64,
    offset: Range,
    /// The rounding errors come to at most this much for each unit of the operand's magnitude.
    drift: f64,
    /// What minima and maxima with constants leave of it.
    pub limits: Interval,
}

/// An index lies between `(numerator * operand + offset) / denominator` for the two `offsets`, rounded down.
pub struct Lines {
    pub numerator: i64,
    pub denominator: i64,
    pub offsets: [i64; 2],
}

impl FloatIndex {
    /// Of a cast of a float to `i32`.
    pub fn of(schedule: &Schedule, cast: ExprId) -> Option<Self> {
        let exprs = &schedule.pipeline.exprs;
        let ExprKind::Cast(mut float) = exprs[cast].kind else { return None };
        let mut limits = Interval::of_type(Type::I32);
        // Rounding and clamping to integers commute, and neither leaves the integers on either side of a number.
        loop {
            float = match exprs[float].kind {
                ExprKind::Unary(UnaryOp::Math(function), operand) if function.is_rounding() => operand,
                ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), operand, limit) => {
                    let limit = number(schedule, limit).filter(|limit| limit.fract() == 0.0 && limit.abs() < 1e9)?;
                    let limit = Interval::point(limit as i64).clamp(limits);
                    limits = if op == BinaryOp::Min { limits.min(limit) } else { limits.max(limit) };
                    operand
                }
                _ => break,
            };
        }
        let index = linear(schedule, float, MAX_DEPTH).filter(|_| exprs[cast].ty == Type::I32)?;
        Some(Self { limits, ..index })
    }

    /// For an operand within `range`. `None` if the lines' arithmetic could pass `i32`.
    pub fn lines(&self, range: Interval) -> Option<Lines> {
        let magnitude = range.lo.abs().max(range.hi.abs()) as f64;
        let reach = self.slope.abs() * magnitude + self.offset.lo.abs().max(self.offset.hi.abs()) + 2.0;
        let (numerator, denominator) = fraction(self.slope, MAX_DENOMINATOR.min((f64::from(1 << 29) / reach) as i64))?;
        let error = (self.drift + (self.slope - numerator as f64 / denominator as f64).abs()) * magnitude;
        let [lo, hi] = [self.offset.lo - error, self.offset.hi + error].map(|end| end * denominator as f64);
        let offsets = [lo.floor() as i64, (hi.ceil() as i64).saturating_add(denominator - 1)];
        (error < reach).then_some(Lines { numerator, denominator, offsets })
    }

    fn scaled(self, by: f64) -> Self {
        Self { slope: self.slope * by, offset: self.offset * Range::point(by), drift: self.drift * by.abs(), ..self }
    }

    fn shifted(self, by: f64) -> Self {
        // A driver may reassociate, so the error is relative to the terms and not to their sum.
        Self { offset: self.offset + Range::point(by) + margin(by), ..self }
    }

    fn rounded(self) -> Self {
        let offset = self.offset + margin(self.offset.lo.abs().max(self.offset.hi.abs()));
        Self { offset, drift: self.drift + (self.slope.abs() + self.drift) * ROUNDING, ..self }
    }
}

fn margin(value: f64) -> Range {
    Range::new(-value.abs() * ROUNDING, value.abs() * ROUNDING)
}

fn linear(schedule: &Schedule, expr: ExprId, depth: u32) -> Option<FloatIndex> {
    let exprs = &schedule.pipeline.exprs;
    let inner = |operand| linear(schedule, operand, depth.checked_sub(1)?);
    let exact = match exprs[expr].kind {
        _ if exprs[expr].ty != Type::F32 => return None,
        ExprKind::Cast(operand) if exprs[operand].ty == Type::I32 => {
            FloatIndex { operand, slope: 1.0, offset: Range::ZERO, drift: 0.0, limits: Interval::of_type(Type::I32) }
        }
        ExprKind::Unary(UnaryOp::Neg, operand) => inner(operand)?.scaled(-1.0),
        ExprKind::Binary(op, left, right) => match (op, number(schedule, left), number(schedule, right)) {
            (BinaryOp::Add, _, Some(by)) => inner(left)?.shifted(by),
            (BinaryOp::Add, Some(by), _) => inner(right)?.shifted(by),
            (BinaryOp::Sub, _, Some(by)) => inner(left)?.shifted(-by),
            (BinaryOp::Sub, Some(from), _) => inner(right)?.scaled(-1.0).shifted(from),
            (BinaryOp::Mul, _, Some(by)) => inner(left)?.scaled(by),
            (BinaryOp::Mul, Some(by), _) => inner(right)?.scaled(by),
            (BinaryOp::Div, _, Some(by)) => inner(left)?.scaled(by.recip()),
            _ => return None,
        },
        _ => return None,
    };
    Some(exact.rounded())
}

/// The value of an expression of constants and sizes, if it is 0 or too modest for any product to overflow.
fn number(schedule: &Schedule, expr: ExprId) -> Option<f64> {
    let exprs = &schedule.pipeline.exprs;
    let is_fixed = |&inner: &ExprId| {
        use ExprKind::{Binary, Cast, Const, Size, Unary};
        matches!(exprs[inner].kind, Const(_) | Size(_) | Cast(_) | Unary(..) | Binary(..))
    };
    let is_constant = exprs[expr].free_vars.is_empty() && exprs.reachable([expr]).iter().all(is_fixed);
    let value = is_constant.then(|| evaluate::constant(&schedule.pipeline, &schedule.arguments, expr).to_f64())?;
    (value == 0.0 || (1e-9..1e9).contains(&value.abs())).then_some(value)
}

/// The last convergent of `value`'s continued fraction whose denominator is at most `limit`.
fn fraction(value: f64, limit: i64) -> Option<(i64, i64)> {
    let (mut earlier, mut last, mut rest) = ((1, 0), (value.floor() as i64, 1), value - value.floor());
    while rest * (limit as f64) >= 1.0 {
        let whole = rest.recip().floor();
        let next = (whole as i64 * last.0 + earlier.0, whole as i64 * last.1 + earlier.1);
        if next.1 > limit {
            break;
        }
        (earlier, last, rest) = (last, next, rest.recip() - whole);
    }
    (limit >= 1).then_some(last)
}
