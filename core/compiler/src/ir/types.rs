//! The language's scalar types and values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
}

impl Type {
    pub const ALL: [Type; 9] =
        [Type::Bool, Type::U8, Type::I8, Type::U16, Type::I16, Type::U32, Type::I32, Type::F16, Type::F32];

    pub fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "f16", "f32"][self as usize]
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
        }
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
        matches!(self, Type::I8 | Type::I16 | Type::I32)
    }

    /// The least and greatest values of an integer type or `bool`.
    pub fn integer_range(self) -> (i64, i64) {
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

/// A typed value in 32 bits: signed integers sign-extended, `bool` as 0 or 1, and `f16` widened to `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: Type,
    pub bits: u32,
}

impl Scalar {
    pub fn bool(value: bool) -> Self {
        Self { ty: Type::Bool, bits: value.into() }
    }

    pub fn i32(value: i32) -> Self {
        Self { ty: Type::I32, bits: value as u32 }
    }

    /// `value` as a `ty`, wrapped if that is an integer type.
    pub fn from_i64(ty: Type, value: i64) -> Self {
        let unused = 32 - ty.bits();
        match ty {
            Type::Bool => Self::bool(value != 0),
            Type::F16 | Type::F32 => Self::from_f64(ty, value as f64),
            _ if ty.is_signed_integer() => Self { ty, bits: ((value as i32) << unused >> unused) as u32 },
            _ => Self { ty, bits: (value as u32) << unused >> unused },
        }
    }

    /// `value` as a `ty`: rounded to a float type, or truncated and saturated to an integer type.
    pub fn from_f64(ty: Type, value: f64) -> Self {
        match ty {
            Type::Bool => Self::bool(value != 0.0),
            Type::F16 => Self { ty, bits: half::f16::from_f64(value).to_f32().to_bits() },
            Type::F32 => Self { ty, bits: (value as f32).to_bits() },
            _ => {
                let (min, max) = ty.integer_range();
                Self::from_i64(ty, (value as i64).clamp(min, max))
            }
        }
    }

    /// The least finite value of `ty`.
    pub fn lowest(ty: Type) -> Self {
        match ty {
            Type::F16 | Type::F32 => Self::from_f64(ty, -Self::highest(ty).to_f64()),
            _ => Self::from_i64(ty, ty.integer_range().0),
        }
    }

    /// The greatest finite value of `ty`.
    pub fn highest(ty: Type) -> Self {
        match ty {
            Type::F16 => Self::from_f64(ty, half::f16::MAX.into()),
            Type::F32 => Self::from_f64(ty, f32::MAX.into()),
            _ => Self::from_i64(ty, ty.integer_range().1),
        }
    }

    /// The value, truncated if it is a float.
    pub fn to_i64(self) -> i64 {
        match self.ty {
            Type::F16 | Type::F32 => f32::from_bits(self.bits) as i64,
            ty if ty.is_signed_integer() => (self.bits as i32).into(),
            _ => self.bits.into(),
        }
    }

    /// The exact value.
    pub fn to_f64(self) -> f64 {
        if self.ty.is_float() { f32::from_bits(self.bits).into() } else { self.to_i64() as f64 }
    }
}

/// The form in which `print` and `require` show a value.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Bool => write!(f, "{}", self.bits != 0),
            Type::F16 | Type::F32 => write!(f, "{:?}", f32::from_bits(self.bits)),
            _ => write!(f, "{}", self.to_i64()),
        }
    }
}
