//! The language's scalar types and values.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F16,
    F32,
    U64,
    I64,
}

impl Type {
    pub const ALL: [Type; 11] = {
        use Type::*;
        [Bool, U8, I8, U16, I16, U32, I32, F16, F32, U64, I64]
    };

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "f16", "f32", "u64", "i64"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Type> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The size of one element in an array. A `bool` takes a byte.
    pub fn bytes(self) -> usize {
        match self {
            Type::Bool | Type::U8 | Type::I8 => 1,
            Type::U16 | Type::I16 | Type::F16 => 2,
            Type::U32 | Type::I32 | Type::F32 => 4,
            Type::U64 | Type::I64 => 8,
        }
    }

    /// How many 32-bit words a value takes in registers, in uniforms and in the log.
    pub fn words(self) -> usize {
        self.bytes().div_ceil(4)
    }

    pub fn is_64_bit(self) -> bool {
        self.bytes() == 8
    }

    pub fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32)
    }

    pub fn is_integer(self) -> bool {
        self != Type::Bool && !self.is_float()
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    /// Whether a cast of an integer total of type `from` to this type wraps it: its own type and narrower ones do.
    pub fn wraps_casts_of(self, from: Type) -> bool {
        self == from || (self.is_integer() && self.bits() < from.bits())
    }

    /// The integer type of 8, 16, 32 or 64 bits.
    pub fn integer(bits: u32, is_signed: bool) -> Type {
        let fits = |ty: &Type| ty.is_integer() && ty.bits() == bits && ty.is_signed_integer() == is_signed;
        Self::ALL.into_iter().find(fits).expect("there is an integer type of each width")
    }

    /// The least and greatest values of an integer type or `bool`.
    pub fn integer_range(self) -> (i128, i128) {
        match self {
            Type::Bool => (0, 1),
            _ if self.is_signed_integer() => (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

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
    pub fn from_i64(ty: Type, value: i64) -> Self {
        Self::from_i128(ty, value.into())
    }

    /// `value` as a `ty`, wrapped if that is an integer type.
    pub fn from_i128(ty: Type, value: i128) -> Self {
        let unused = 64 - ty.bits();
        match ty {
            Type::Bool => Self::bool(value != 0),
            Type::F16 | Type::F32 => Self::from_f64(ty, (value as f32).into()),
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
            Type::F16 => Self::from_word(ty, half::f16::from_f64(value).to_f32().to_bits()),
            Type::F32 => Self::from_word(ty, (value as f32).to_bits()),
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
            Type::F16 | Type::F32 => Self::from_f64(ty, -Self::highest(ty).to_f64()),
            _ => Self::from_i128(ty, ty.integer_range().0),
        }
    }

    /// The greatest finite value of `ty`.
    pub fn highest(ty: Type) -> Self {
        match ty {
            Type::F16 => Self::from_f64(ty, half::f16::MAX.into()),
            Type::F32 => Self::from_f64(ty, f32::MAX.into()),
            _ => Self::from_i128(ty, ty.integer_range().1),
        }
    }

    /// The low 32 bits, which are all of any value but an `i64` or a `u64`.
    pub fn word(self) -> u32 {
        self.bits as u32
    }

    /// Its one or two words, the low one first.
    pub fn words(self) -> impl Iterator<Item = u32> {
        [self.word(), (self.bits >> 32) as u32].into_iter().take(self.ty.words())
    }

    /// The value, truncated if it is a float, and wrapped if it is a `u64`.
    pub fn to_i64(self) -> i64 {
        if self.ty.is_float() { f32::from_bits(self.word()) as i64 } else { self.bits as i64 }
    }

    /// The value, truncated if it is a float.
    pub fn to_i128(self) -> i128 {
        if self.ty == Type::U64 { self.bits.into() } else { self.to_i64().into() }
    }

    /// The value, which is exact unless it is an integer beyond 2^53.
    pub fn to_f64(self) -> f64 {
        match self.ty {
            Type::F16 | Type::F32 => f32::from_bits(self.word()).into(),
            Type::U64 => self.bits as f64,
            _ => self.to_i64() as f64,
        }
    }
}

/// The form in which `print` and `require` show a value.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Bool => write!(f, "{}", self.bits != 0),
            Type::F16 | Type::F32 => write!(f, "{:?}", f32::from_bits(self.word())),
            _ => write!(f, "{}", self.to_i128()),
        }
    }
}
