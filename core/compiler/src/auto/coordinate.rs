//! An index as the scheduler sees it: a sample value, and just enough algebra to tell which indices lowering will
//! know to be equal.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::evaluate;
use crate::ir::{BinaryOp, ExprId, ExprKind, Type, UnaryOp, VarId};
use crate::schedule::Schedule;

/// Larger index expressions are taken as unknown.
const MOST_NODES: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Motion {
    /// The same in every thread.
    Constant,
    /// Moves steadily with the thread, so a tile needs a compact range of it.
    Regular,
    /// May be anywhere.
    Erratic,
}

/// `value` plus an unknown multiple of `step`. Coordinates with one `symbol` have the same multiple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coordinate {
    pub value: i32,
    pub motion: Motion,
    symbol: u32,
    step: u32,
}

fn symbol_for(makings: impl Hash) -> u32 {
    // On 32-bit targets the high half is zero.
    let hash = FxBuildHasher.hash_one(makings);
    (hash >> 32) as u32 ^ hash as u32
}

impl Coordinate {
    pub fn constant(value: i32) -> Self {
        Self { value, motion: Motion::Constant, symbol: 0, step: 0 }
    }

    pub fn moving(value: i64, symbol: u32, step: u32) -> Self {
        Self { value: value as i32, motion: Motion::Regular, symbol, step }
    }

    pub fn of(schedule: &Schedule, expr: ExprId, bindings: &[(VarId, Coordinate)]) -> Self {
        Self::within(schedule, expr, bindings, &mut { MOST_NODES })
    }

    fn within(schedule: &Schedule, expr: ExprId, bindings: &[(VarId, Coordinate)], fuel: &mut u32) -> Self {
        let (exprs, has_fuel) = (&schedule.pipeline.exprs, *fuel > 0);
        let lookup = |var: VarId| bindings.iter().find(|binding| binding.0 == var).map(|binding| binding.1);
        *fuel = fuel.saturating_sub(1);
        let mut operand = |expr: ExprId| Self::within(schedule, expr, bindings, fuel);
        match exprs[expr].kind {
            ExprKind::Var(var) => lookup(var).unwrap_or(Self::constant(0)),
            ExprKind::Const(value) => Self::constant(value.bits as i32),
            ExprKind::Param(param) if schedule.pipeline.params[param].driver.is_some() => {
                Self::moving(0, symbol_for(exprs[expr].class), 1)
            }
            ExprKind::Size(_) | ExprKind::Param(_) => {
                Self::constant(evaluate::constant(&schedule.pipeline, &schedule.arguments, expr).bits as i32)
            }
            ExprKind::Unary(UnaryOp::Neg, inner) if has_fuel => operand(inner).apply(BinaryOp::Mul, Self::constant(-1)),
            ExprKind::Binary(op, left, right) if has_fuel && exprs[left].ty == Type::I32 => {
                operand(left).apply(op, operand(right))
            }
            _ => {
                let inputs: SmallVec<[_; 4]> = exprs[expr].free_vars.iter().map(|&var| lookup(var)).collect();
                Self { value: 0, motion: Motion::Erratic, symbol: symbol_for((exprs[expr].class, inputs)), step: 1 }
            }
        }
    }

    fn apply(self, op: BinaryOp, other: Self) -> Self {
        use BinaryOp::{Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let value = evaluate::binary(op, Type::I32, self.value as u32, other.value as u32) as i32;
        let number = (other.motion == Motion::Constant).then_some(other.value);
        let motion = self.motion.max(other.motion);
        let fresh = |value: i32, motion: Motion| Self { value, motion, symbol: symbol_for((op, self, other)), step: 1 };
        match (op, number) {
            _ if motion == Motion::Constant => Self::constant(value),
            (Add | Mul | Min | Max, None) if self.motion == Motion::Constant => other.apply(op, self),
            (Add | Sub, Some(_)) => Self { value, ..self },
            (Add | Sub, None) => {
                let step = 1 << self.step.trailing_zeros().min(other.step.trailing_zeros()).min(16);
                Self { value, motion, symbol: symbol_for((op, self.symbol, self.step, other.symbol, other.step)), step }
            }
            (Mul, Some(factor)) => Self { value, step: self.step.wrapping_mul(factor as u32), ..self },
            (Shl, Some(count @ 0..31)) => self.apply(Mul, Self::constant(1 << count)),
            (Shr, Some(count @ 0..31)) => self.apply(Div, Self::constant(1 << count)),
            (Div, Some(divisor @ 1..)) if self.step.is_multiple_of(divisor as u32) => {
                Self { value, step: self.step / divisor as u32, ..self }
            }
            (Div, Some(divisor @ 1..)) => {
                // The lanes of a tile that fits in one period have one quotient.
                let lanes = if (divisor as u32).is_multiple_of(self.step) { self.step as i32 } else { 1 };
                let phase = self.value.rem_euclid(divisor) / lanes;
                Self { value, motion, symbol: symbol_for((self.symbol, self.step, divisor, phase)), step: 1 }
            }
            (Rem, Some(period @ 1..)) if self.step.is_multiple_of(period as u32) => Self::constant(value),
            // The sample stays unclamped, as it would be in the interior of a large image.
            (Min | Max, Some(_)) => fresh(self.value, motion),
            (Min | Max, None) => fresh(value, motion),
            _ => fresh(value, Motion::Erratic),
        }
    }
}
