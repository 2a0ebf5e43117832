//! Untyped constants. They are folded in `i128` or `f64`, and take a type from their context.

use std::cmp::Ordering;
use std::fmt;

use tintype_ir::{Scalar, Type};

use crate::operator::{Operator, Prefix};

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
            Type::F16 | Type::F32 => Self::Float(value.to_f64()),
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

    /// `None` if an integer overflows. The prefix must suit the constant's kind.
    pub fn prefixed(self, prefix: Prefix) -> Option<Self> {
        Some(match (self, prefix) {
            (Self::Bool(value), _) => Self::Bool(!value),
            (Self::Float(value), _) => Self::Float(-value),
            (Self::Int(value), Prefix::Negate) => Self::Int(value.checked_neg()?),
            (Self::Int(value), _) => Self::Int(!value),
        })
    }

    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            _ => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }

    /// `None` if an integer overflows. The operator must suit both constants.
    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        use Operator::*;
        let order = self.order(other);
        Some(match (operator, self, other) {
            (Eq, ..) => Self::Bool(order.is_some_and(Ordering::is_eq)),
            (Ne, ..) => Self::Bool(!order.is_some_and(Ordering::is_eq)),
            (Lt, ..) => Self::Bool(order.is_some_and(Ordering::is_lt)),
            (Le, ..) => Self::Bool(order.is_some_and(Ordering::is_le)),
            (Gt, ..) => Self::Bool(order.is_some_and(Ordering::is_gt)),
            (Ge, ..) => Self::Bool(order.is_some_and(Ordering::is_ge)),
            (_, Self::Bool(left), Self::Bool(right)) => {
                Self::Bool(on_integers(operator, left.into(), right.into())? != 0)
            }
            (_, Self::Int(left), Self::Int(right)) => Self::Int(on_integers(operator, left, right)?),
            _ => Self::Float(on_floats(operator, self.to_f64(), other.to_f64())?),
        })
    }
}

fn on_integers(operator: Operator, left: i128, right: i128) -> Option<i128> {
    use Operator::*;
    let count = right.clamp(0, 127) as u32;
    match operator {
        Add => left.checked_add(right),
        Sub => left.checked_sub(right),
        Mul => left.checked_mul(right),
        Div | Rem if right == 0 => Some(0),
        Div => left.checked_div_euclid(right),
        Rem => left.checked_rem_euclid(right),
        Shl => left.checked_mul(2_i128.checked_pow(count)?),
        Shr => Some(left >> count),
        And | LogicalAnd => Some(left & right),
        Or | LogicalOr => Some(left | right),
        Xor => Some(left ^ right),
        Eq | Ne | Lt | Le | Gt | Ge => None,
    }
}

fn on_floats(operator: Operator, left: f64, right: f64) -> Option<f64> {
    match operator {
        Operator::Add => Some(left + right),
        Operator::Sub => Some(left - right),
        Operator::Mul => Some(left * right),
        Operator::Div => Some(left / right),
        Operator::Rem => Some(left - right * (left / right).floor()),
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
