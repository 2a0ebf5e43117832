//! Sines and cosines of angles that are linear in an index and stay within a few turns, as a transform's twiddles do.
//!
//! The points of a thread's tile differ by constant angles. So one sine and one cosine serve them all, by the formulas
//! for a sum of angles, and points that are whole quarter turns apart need no arithmetic.

use std::f64::consts::{FRAC_PI_2, PI};

use tintype_ir::UnaryMath;
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use crate::lower::builder::Builder;

/// Up to here, rounding an angle to `f32` moves it by no more than a device's sine may err.
const MAX_ANGLE: f64 = 4.01 * PI;
/// A phase that only the rounding of constants, such as π, parts from a multiple of a quarter turn over this is that.
const PHASE_STEPS: f64 = 192.0;
const ROUNDING: f64 = f32::EPSILON as f64;
const MAX_DEPTH: u32 = 8;

/// `slope * index + offset`.
#[derive(Clone, Copy)]
struct Angle {
    index: ValueId,
    slope: f64,
    offset: f64,
}

impl Builder {
    /// `None` unless `angle` is a twiddle's.
    pub(super) fn twiddle(&mut self, function: UnaryMath, angle: ValueId) -> Option<ValueId> {
        let Angle { index, slope, offset } = self.as_angle(angle, MAX_DEPTH)?;
        let range = self.range(index);
        let [first, last] = [range.lo, range.hi].map(|end| slope * end as f64 + offset);
        // Through 0, a sum of angles would lose the relative accuracy that `sin(x) / x` needs.
        if !(first * last >= 0.0 && first.abs().max(last.abs()) <= MAX_ANGLE && offset.abs() <= MAX_ANGLE) {
            return None;
        }
        let (start, phase) = if first.abs() <= last.abs() { (range.lo, first) } else { (range.hi, last) };
        let steps = self.binary_imm(Binary::Sub, index, start);
        let steps = self.convert(Unary::Convert, steps, Word::F32);
        let varying = self.times(steps, slope as f32);
        let [sine, cosine] = [UnaryMath::Sin, UnaryMath::Cos].map(|function| match (last - first).abs() <= PI {
            true => self.unary(Unary::Math(function), varying),
            false => self.range_reduced(Unary::Math(function), varying),
        });

        let (quarters, rest) = quarter_turns(phase);
        let quarters = quarters + i64::from(function == UnaryMath::Cos);
        let (own, other, sign) = if quarters % 2 == 0 { (sine, cosine, 1.0) } else { (cosine, sine, -1.0) };
        let (own, other) = (self.times(own, rest.cos() as f32), self.times(other, (sign * rest.sin()) as f32));
        let sum = self.binary(Binary::Add, own, other);
        Some(if quarters.rem_euclid(4) < 2 { sum } else { self.unary(Unary::Neg, sum) })
    }

    fn as_angle(&self, value: ValueId, depth: u32) -> Option<Angle> {
        let inner = |operand| self.as_angle(operand, depth.checked_sub(1)?);
        let scaled = |angle: Angle, by: f64| Angle { slope: angle.slope * by, offset: angle.offset * by, ..angle };
        let shifted = |angle: Angle, by: f64| Angle { offset: angle.offset + by, ..angle };
        match self.op(value) {
            Op::Unary(Unary::Convert, index) if self.is_index(index) => Some(Angle { index, slope: 1.0, offset: 0.0 }),
            Op::Unary(Unary::Neg, operand) => Some(scaled(inner(operand)?, -1.0)),
            Op::Binary(op, left, right) => {
                let number = f64::from(f32::from_bits(self.const_bits(right)?));
                match op {
                    Binary::Add => Some(shifted(inner(left)?, number)),
                    Binary::Sub => Some(shifted(inner(left)?, -number)),
                    Binary::Mul => Some(scaled(inner(left)?, number)),
                    Binary::Div => Some(scaled(inner(left)?, number.recip())),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// `phase` as whole quarter turns and a rest.
fn quarter_turns(phase: f64) -> (i64, f64) {
    let in_quarters = phase / FRAC_PI_2;
    let nearest = (in_quarters * PHASE_STEPS).round() / PHASE_STEPS;
    let snapped = if (nearest - in_quarters).abs() <= ROUNDING * in_quarters.abs() { nearest } else { in_quarters };
    (snapped as i64, snapped.fract() * FRAC_PI_2)
}
