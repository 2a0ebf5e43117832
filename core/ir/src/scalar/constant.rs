//! Arithmetic on exact numbers: integers in `i128` and floats in `f64`.

use std::cmp::Ordering;
use std::fmt;

use super::{BinaryOp, Scalar, Type, UnaryOp};

/// An untyped constant, such as a literal. It is folded exactly until its context gives it a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Constant {
    pub fn from_scalar(value: Scalar) -> Self {
        match value.ty {
            Type::Bool => Self::Bool(value.bits != 0),
            ty if ty.is_float() => Self::Float(value.to_f64()),
            _ => Self::Int(value.to_i128()),
        }
    }

    pub fn default_type(self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::I32,
            Self::Float(_) => Type::F32,
        }
    }

    pub fn as_integer(self) -> Option<i128> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The result of an explicit cast.
    pub fn cast(self, ty: Type) -> Scalar {
        match self {
            Self::Int(value) => Scalar::from_i128(ty, value),
            _ => Scalar::from_f64(ty, self.to_f64()),
        }
    }

    /// The result of a saturating cast to an integer type.
    pub fn saturate(self, ty: Type) -> Scalar {
        let (min, max) = ty.integer_range();
        self.as_integer().map_or(self, |value| Self::Int(value.clamp(min, max))).cast(ty)
    }

    /// The value as a `ty`, if it is representable. Rounding to a float type is allowed.
    pub fn fit(self, ty: Type) -> Option<Scalar> {
        let value = self.to_f64();
        let fits = match self {
            Self::Bool(_) => ty == Type::Bool,
            _ if ty.is_float() => !value.is_finite() || Scalar::from_f64(ty, value).to_f64().is_finite(),
            Self::Int(value) => self.cast(ty).to_i128() == value,
            Self::Float(_) => value.fract() == 0.0 && self.cast(ty).to_i128() == value as i128,
        };
        fits.then(|| self.cast(ty))
    }

    /// `None` if either is NaN.
    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            _ => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }

    /// `None` if an integer overflows, or if `op` is not defined for the operand.
    pub fn unary(self, op: UnaryOp) -> Option<Self> {
        match (op, self) {
            (_, Self::Int(value)) => integer_unary(op, value).map(Self::Int),
            (UnaryOp::Not, Self::Bool(value)) => Some(Self::Bool(!value)),
            (UnaryOp::Neg, Self::Float(value)) => Some(Self::Float(-value)),
            _ => None,
        }
    }

    /// `None` if an integer overflows, or if `op` is not defined for the operands. A float makes the other one a float.
    pub fn binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        match (self, other) {
            _ if op.compares() => Some(Self::Bool(comparison(op, self.order(other)))),
            (Self::Bool(left), Self::Bool(right)) => {
                integer_binary(op, left.into(), right.into()).map(|value| Self::Bool(value != 0))
            }
            (Self::Int(left), Self::Int(right)) => integer_binary(op, left, right).map(Self::Int),
            _ => float_binary(op, self.to_f64(), other.to_f64()).map(Self::Float),
        }
    }
}

fn comparison(op: BinaryOp, order: Option<Ordering>) -> bool {
    match op {
        BinaryOp::Eq => order == Some(Ordering::Equal),
        BinaryOp::Ne => order != Some(Ordering::Equal),
        BinaryOp::Lt => order == Some(Ordering::Less),
        _ => order.is_some_and(Ordering::is_le),
    }
}

pub(super) fn integer_unary(op: UnaryOp, value: i128) -> Option<i128> {
    match op {
        UnaryOp::Neg => value.checked_neg(),
        UnaryOp::Not => Some(!value),
        UnaryOp::Abs => value.checked_abs(),
        UnaryOp::Fract | UnaryOp::Count(_) | UnaryOp::Math(_) | UnaryOp::Bitcast => None,
    }
}

/// Division is Euclidean, and gives 0 for a divisor of 0. A comparison gives 0 or 1.
#[inline]
pub(super) fn integer_binary(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let count = || right.clamp(0, 127) as u32;
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Sub => left.checked_sub(right),
        BinaryOp::Mul => left.checked_mul(right),
        BinaryOp::Div | BinaryOp::Rem if right == 0 => Some(0),
        BinaryOp::Div => left.checked_div_euclid(right),
        BinaryOp::Rem => left.checked_rem_euclid(right),
        BinaryOp::Min => Some(left.min(right)),
        BinaryOp::Max => Some(left.max(right)),
        BinaryOp::Absd => left.abs_diff(right).try_into().ok(),
        BinaryOp::Shl => Some(left << count()).filter(|shifted| count() < 127 && shifted >> count() == left),
        BinaryOp::Shr => Some(left >> count()),
        BinaryOp::And => Some(left & right),
        BinaryOp::Or => Some(left | right),
        BinaryOp::Xor => Some(left ^ right),
        BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le => {
            Some(comparison(op, Some(left.cmp(&right))).into())
        }
        BinaryOp::Math(_) => None,
    }
}

fn float_binary(op: BinaryOp, left: f64, right: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(left + right),
        BinaryOp::Sub => Some(left - right),
        BinaryOp::Mul => Some(left * right),
        BinaryOp::Div => Some(left / right),
        BinaryOp::Rem => Some(left - right * (left / right).floor()),
        _ => None,
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}
