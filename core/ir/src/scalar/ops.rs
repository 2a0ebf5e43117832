//! The Func IR's operations on scalars.

use serde::{Deserialize, Serialize};

use super::Type;
use crate::math::{BinaryMath, BitCount, UnaryMath};

/// The result has the operand's type, except for a bit cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Neg,
    /// `!` of a `bool`, `~` of an integer.
    Not,
    Abs,
    /// `v - trunc(v)`, of a float.
    Fract,
    /// Of an integer.
    Count(BitCount),
    /// Of a float.
    Math(UnaryMath),
    /// The same bits: an `f32` as a `u32` or an `f64` as a `u64`, or the reverse.
    Bitcast,
}

impl UnaryOp {
    /// `ty` is the operand's type.
    #[inline]
    pub fn result_type(self, ty: Type) -> Type {
        match (self, ty) {
            (Self::Bitcast, Type::F32) => Type::U32,
            (Self::Bitcast, Type::U32) => Type::F32,
            (Self::Bitcast, Type::F64) => Type::U64,
            (Self::Bitcast, Type::U64) => Type::F64,
            _ => ty,
        }
    }
}

/// Both operands have one type, except that a shift's count is an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    /// Of integers, gives the unsigned type of their width.
    Absd,
    Shl,
    Shr,
    /// Also `&&`, which does not short-circuit.
    And,
    /// Also `||`.
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    /// Of floats.
    Math(BinaryMath),
}

impl BinaryOp {
    #[inline]
    pub fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    /// `ty` is the left operand's type.
    #[inline]
    pub fn result_type(self, ty: Type) -> Type {
        match self {
            _ if self.compares() => Type::Bool,
            Self::Absd if ty.is_integer() => Type::integer(ty.bits(), false),
            _ => ty,
        }
    }
}
