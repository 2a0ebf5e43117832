//! The Rust types that correspond to the language's.

use half::f16;

use crate::Type;

/// A Rust type that an [`Array`](super::Array) can hold: `bool`, the integers of 8 to 64 bits, [`f16`](struct@f16)
/// and `f32`.
pub trait Element: sealed::Sealed {
    const TYPE: Type;
}

mod sealed {
    use bytemuck::{CheckedBitPattern, NoUninit, Pod};

    pub trait Sealed: NoUninit + CheckedBitPattern {
        /// A type of the same layout for which any bits are valid.
        type Raw: Pod;

        fn from_raw(raw: Vec<Self::Raw>) -> Vec<Self>;
    }
}

macro_rules! numeric_elements {
    ($($element:ty => $ty:ident),*) => {$(
        impl Element for $element {
            const TYPE: Type = Type::$ty;
        }

        impl sealed::Sealed for $element {
            type Raw = Self;

            fn from_raw(raw: Vec<Self>) -> Vec<Self> {
                raw
            }
        }
    )*};
}

numeric_elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
numeric_elements!(f16 => F16, f32 => F32, f64 => F64);

impl Element for bool {
    const TYPE: Type = Type::Bool;
}

impl sealed::Sealed for bool {
    type Raw = u8;

    fn from_raw(raw: Vec<u8>) -> Vec<bool> {
        raw.into_iter().map(|byte| byte != 0).collect()
    }
}
