//! The elements of 8 and 16 bits that a CPU's memories can hold.

use serde::{Deserialize, Serialize};
use tintype_ir::Type;
use tintype_ir::interval::Interval;

/// A load extends such an element to a word, and a store keeps a word's low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Narrow {
    U8,
    I8,
    U16,
    I16,
}

impl Narrow {
    /// What holds a `ty`, unless that fills a word. A `bool` is a byte, and an `f16` is its bits.
    pub fn holding(ty: Type) -> Option<Self> {
        match ty {
            Type::I8 => Some(Self::I8),
            Type::I16 => Some(Self::I16),
            _ => Self::unsigned(ty.bytes() as u64),
        }
    }

    /// The unsigned element of this size, if there is one.
    pub fn unsigned(bytes: u64) -> Option<Self> {
        match bytes {
            1 => Some(Self::U8),
            2 => Some(Self::U16),
            _ => None,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::U8 => Type::U8,
            Self::I8 => Type::I8,
            Self::U16 => Type::U16,
            Self::I16 => Type::I16,
        }
    }

    pub fn bytes(self) -> u32 {
        self.ty().bytes() as u32
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16)
    }

    /// Every value that a load can give, as an `I32`.
    pub fn interval(self) -> Interval {
        Interval::of_type(self.ty())
    }

    /// What a load gives after a store of `bits`.
    pub fn extend(self, bits: u32) -> u32 {
        let unused = 32 - 8 * self.bytes();
        if self.is_signed() { ((bits << unused) as i32 >> unused) as u32 } else { bits << unused >> unused }
    }
}
