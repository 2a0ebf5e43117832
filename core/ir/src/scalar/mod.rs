//! Scalar types, values and operations: the one definition of what each operation computes.
//!
//! [`word`] defines the operations on values of up to 32 bits. [`Constant`] defines them on exact numbers, which serves
//! both the language's untyped constants and, once wrapped, the 64-bit integers. `double` has `f64`. [`Scalar`] chooses
//! among the three.

mod constant;
mod double;
mod ops;
mod types;
pub mod word;

pub use constant::Constant;
pub use ops::{BinaryOp, UnaryOp};
pub use types::Type;

use std::fmt;

use serde::{Deserialize, Serialize};

/// A typed value: signed integers sign-extended, `bool` as 0 or 1, and `f16` widened to `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    pub ty: Type,
    pub bits: u64,
}

impl Scalar {
    pub fn bool(value: bool) -> Self {
        Self { ty: Type::Bool, bits: value.into() }
    }

    pub fn i32(value: i32) -> Self {
        Self::from_word(Type::I32, value as u32)
    }

    /// A value of at most 32 bits, as a register holds it.
    #[inline]
    pub fn from_word(ty: Type, word: u32) -> Self {
        Self { ty, bits: if ty.is_signed_integer() { word as i32 as u64 } else { word.into() } }
    }

    /// Takes as many [words](Self::words) as the type has. Missing ones are 0.
    pub fn from_words(ty: Type, words: &mut impl Iterator<Item = u32>) -> Self {
        let mut next = || words.next().unwrap_or(0);
        let low = next();
        if ty.is_64_bit() {
            Self { ty, bits: u64::from(next()) << 32 | u64::from(low) }
        } else {
            Self::from_word(ty, low)
        }
    }

    /// `value` as a `ty`, wrapped if that is an integer type.
    #[inline]
    pub fn from_i64(ty: Type, value: i64) -> Self {
        Self::from_i128(ty, value.into())
    }

    /// `value` as a `ty`, wrapped if that is an integer type.
    #[inline]
    pub fn from_i128(ty: Type, value: i128) -> Self {
        let unused = 64 - ty.bits();
        match ty {
            Type::Bool => Self::bool(value != 0),
            Type::F16 | Type::F32 => Self::from_f64(ty, (value as f32).into()),
            Type::F64 => Self::from_f64(ty, value as f64),
            _ if ty.is_signed_integer() => Self { ty, bits: ((value as i64) << unused >> unused) as u64 },
            _ => Self { ty, bits: (value as u64) << unused >> unused },
        }
    }

    /// `value` as a `ty`: rounded to a float type, or truncated and saturated to an integer type, with NaN as 0.
    pub fn from_f64(ty: Type, value: f64) -> Self {
        // The sign of a computed NaN depends on the host, and a plan must not.
        let value = if value.is_nan() { f64::NAN } else { value };
        match ty {
            Type::Bool => Self::bool(value != 0.0),
            Type::F16 => Self::from_word(ty, double::to_f16(value).to_f32().to_bits()),
            Type::F32 => Self::from_word(ty, (value as f32).to_bits()),
            Type::F64 => Self { ty, bits: value.to_bits() },
            Type::U64 => Self { ty, bits: value as u64 },
            _ => {
                let (min, max) = ty.integer_range();
                Self { ty, bits: (value as i64).clamp(min as i64, max as i64) as u64 }
            }
        }
    }

    /// The least finite value of `ty`.
    pub fn lowest(ty: Type) -> Self {
        match ty {
            _ if ty.is_float() => Self::from_f64(ty, -Self::highest(ty).to_f64()),
            _ => Self::from_i128(ty, ty.integer_range().0),
        }
    }

    /// The greatest finite value of `ty`.
    pub fn highest(ty: Type) -> Self {
        match ty {
            Type::F16 => Self::from_f64(ty, half::f16::MAX.into()),
            Type::F32 => Self::from_f64(ty, f32::MAX.into()),
            Type::F64 => Self::from_f64(ty, f64::MAX),
            _ => Self::from_i128(ty, ty.integer_range().1),
        }
    }

    /// The low 32 bits, which are all of any value but a 64-bit one.
    #[inline]
    pub fn word(self) -> u32 {
        self.bits as u32
    }

    /// Its one or two words, the low one first.
    pub fn words(self) -> impl Iterator<Item = u32> {
        [self.word(), (self.bits >> 32) as u32].into_iter().take(self.ty.words())
    }

    /// The value, truncated if it is a float, and wrapped if it is a `u64`.
    #[inline]
    pub fn to_i64(self) -> i64 {
        if self.ty.is_float() { self.to_f64() as i64 } else { self.bits as i64 }
    }

    /// The value, truncated if it is a float.
    #[inline]
    pub fn to_i128(self) -> i128 {
        if self.ty == Type::U64 { self.bits.into() } else { self.to_i64().into() }
    }

    /// The value, which is exact unless it is an integer beyond 2^53.
    pub fn to_f64(self) -> f64 {
        match self.ty {
            Type::F16 | Type::F32 => f32::from_bits(self.word()).into(),
            Type::F64 => f64::from_bits(self.bits),
            Type::U64 => self.bits as f64,
            _ => self.bits as i64 as f64,
        }
    }
}

impl Scalar {
    /// Wraps between integer types, saturates from a float with NaN as 0, and gives `!= 0` for `bool`.
    pub fn cast(self, to: Type) -> Scalar {
        if self.ty.is_64_bit() || to.is_64_bit() {
            Constant::from_scalar(self).cast(to)
        } else {
            Scalar::from_word(to, word::cast(self.ty, to, self.word()))
        }
    }

    /// The operation must suit the type.
    pub fn unary(self, op: UnaryOp) -> Scalar {
        if op == UnaryOp::Bitcast {
            return Scalar { ty: op.result_type(self.ty), ..self };
        }
        if !self.ty.is_64_bit() {
            return Scalar::from_word(self.ty, word::unary(op, self.ty, self.word()));
        }
        if self.ty == Type::F64 {
            return double::unary(op, self.to_f64());
        }
        let exact = match op {
            UnaryOp::Count(count) => Some(count.apply(self.bits, 64).into()),
            _ => constant::integer_unary(op, self.to_i128()),
        };
        Scalar::from_i128(self.ty, exact.expect("an integer operation on 64 bits fits in 128"))
    }

    /// The operation must suit the type.
    pub fn binary(self, op: BinaryOp, other: Scalar) -> Scalar {
        let ty = op.result_type(self.ty);
        if !self.ty.is_64_bit() {
            return Scalar::from_word(ty, word::binary(op, self.ty, self.word(), other.word()));
        }
        if self.ty == Type::F64 {
            return double::binary(op, self.to_f64(), other.to_f64());
        }
        let (left, right) = match op {
            // The low 64 bits of a product don't depend on signedness, and only the signed one fits in an `i128`.
            BinaryOp::Mul => (self.to_i64().into(), other.to_i64().into()),
            BinaryOp::Shl | BinaryOp::Shr => (self.to_i128(), other.to_i128() & 63),
            _ => (self.to_i128(), other.to_i128()),
        };
        let exact = constant::integer_binary(op, left, right);
        Scalar::from_i128(ty, exact.expect("an integer operation on 64 bits fits in 128"))
    }
}

/// The form in which `print` and `require` show a value.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Bool => write!(f, "{}", self.bits != 0),
            Type::F16 | Type::F32 => write!(f, "{:?}", f32::from_bits(self.word())),
            Type::F64 => write!(f, "{:?}", self.to_f64()),
            _ => write!(f, "{}", self.to_i128()),
        }
    }
}
