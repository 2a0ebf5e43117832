//! The language's scalar types.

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
    F64,
}

// The reference, in another crate, specialises its inner loops on a type. That needs these queries to be inlined.
impl Type {
    pub const ALL: [Type; 12] = {
        use Type::*;
        [Bool, U8, I8, U16, I16, U32, I32, F16, F32, U64, I64, F64]
    };

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "f16", "f32", "u64", "i64", "f64"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Type> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The size of one element in an array. A `bool` takes a byte.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Type::Bool | Type::U8 | Type::I8 => 1,
            Type::U16 | Type::I16 | Type::F16 => 2,
            Type::U32 | Type::I32 | Type::F32 => 4,
            Type::U64 | Type::I64 | Type::F64 => 8,
        }
    }

    /// How many 32-bit words a value takes in registers, in uniforms and in the log.
    #[inline]
    pub fn words(self) -> usize {
        self.bytes().div_ceil(4)
    }

    #[inline]
    pub fn is_64_bit(self) -> bool {
        self.bytes() == 8
    }

    #[inline]
    pub fn is_int64(self) -> bool {
        matches!(self, Type::U64 | Type::I64)
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64)
    }

    /// Whether it is a float whose arithmetic is done in `f32`.
    #[inline]
    pub fn computes_in_f32(self) -> bool {
        matches!(self, Type::F16 | Type::F32)
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self != Type::Bool && !self.is_float()
    }

    #[inline]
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
    #[inline]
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
