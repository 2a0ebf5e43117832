//! What a float value can be: a forward analysis that lets tests for NaN and for a negative base be left out.
//!
//! A value's facts are found once, from its operands'. They hold for any data and params, and however the device
//! rounds.

use tintype_ir::UnaryMath;
use tintype_ir::interval::Range;
use tintype_plan::{Binary, Op, Unary, ValueId};

use super::Builder;

/// Far enough below overflow that rounding can't reach it.
const SAFELY_FINITE: Range = Range { lo: -1e30, hi: 1e30 };

/// The default knows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct FloatFacts {
    pub is_never_nan: bool,
    /// It may still be NaN.
    pub is_never_negative: bool,
    /// Set if it is made of constants, integers and params with ranges, and stays finite.
    finite_range: Option<Range>,
}

impl Builder {
    pub fn float_facts(&self, value: ValueId) -> FloatFacts {
        self.info(value).float
    }

    /// Records that a float param never leaves `range`.
    pub fn limit_float(&mut self, value: ValueId, range: Range) -> ValueId {
        if SAFELY_FINITE.contains(range) {
            self.info_mut(value).float =
                FloatFacts { is_never_nan: true, is_never_negative: false, finite_range: Some(range.union(-range)) };
        }
        value
    }

    /// Whether a float is a number, and too far inside `i32` for rounding errors to take it out.
    pub fn is_well_within_i32(&self, value: ValueId) -> bool {
        self.float_facts(value).finite_range.is_some_and(|range| Range::new(-(1 << 30), 1 << 30).contains(range))
    }

    pub(super) fn float_facts_of_op(&self, op: Op) -> FloatFacts {
        let of = |operand| self.float_facts(operand);
        let (is_never_nan, is_never_negative, range) = match op {
            Op::Const(bits) => {
                let number = f32::from_bits(bits);
                (!number.is_nan(), number >= 0.0, Some(Range::point(number.into())))
            }
            Op::Unary(Unary::Convert, a) if !self.ty(a).is_float() => {
                (true, false, Some(Range::new(self.range(a).lo as f64, self.range(a).hi as f64)))
            }
            Op::Unary(Unary::Math(UnaryMath::Sin | UnaryMath::Cos), a) => {
                (false, false, of(a).finite_range.map(|_| Range::new(-2, 2)))
            }
            Op::Unary(op, a) if is_sign_or_rounding(op) => {
                (of(a).is_never_nan, op == Unary::Abs, of(a).finite_range.map(Range::rounded))
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) => {
                // Only a zero or an infinity can make NaN of a number.
                let normal = self.const_bits(b).map(f32::from_bits).filter(|constant| constant.is_normal());
                let range = of(a).finite_range.zip(of(b).finite_range).and_then(|(a, b)| match op {
                    Binary::Add => Some(a + b),
                    Binary::Sub => Some(a - b),
                    Binary::Mul => Some(a * b),
                    _ => normal.map(|divisor| a / Range::point(divisor.into())),
                });
                (normal.is_some() && of(a).is_never_nan, false, range)
            }
            // These ignore a NaN operand.
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                let (a, b) = (of(a), of(b));
                let is_never_negative = match op {
                    Binary::Min => a.is_never_negative && b.is_never_negative,
                    _ => [a, b].iter().any(|operand| operand.is_never_negative && operand.is_never_nan),
                };
                (a.is_never_nan || b.is_never_nan, is_never_negative, either_range(a, b))
            }
            Op::Select { then, otherwise, .. } => {
                let (a, b) = (of(then), of(otherwise));
                (a.is_never_nan && b.is_never_nan, false, either_range(a, b))
            }
            _ => return FloatFacts::default(),
        };
        // Rounding errors aren't tracked, and a difference of large terms is mostly those, so only magnitudes are kept.
        let finite_range = range.filter(|&range| SAFELY_FINITE.contains(range)).map(|range| range.union(-range));
        FloatFacts { is_never_nan: is_never_nan || finite_range.is_some(), is_never_negative, finite_range }
    }
}

fn either_range(a: FloatFacts, b: FloatFacts) -> Option<Range> {
    Some(a.finite_range?.union(b.finite_range?))
}

/// Whether `op` changes a float's magnitude by less than 1.
fn is_sign_or_rounding(op: Unary) -> bool {
    matches!(op, Unary::Neg | Unary::Abs) || matches!(op, Unary::Math(function) if function.is_rounding())
}
