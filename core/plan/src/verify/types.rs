//! The types that each operation takes and gives.

use crate::Word::{Bool, F32, F64, I32, U32};
use crate::{Binary, Unary, UnaryMath, Word};

pub fn is_integer(ty: Word) -> bool {
    matches!(ty, I32 | U32)
}

/// Whether a memory, a param or a shuffle can hold it.
pub fn is_word(ty: Word) -> bool {
    matches!(ty, I32 | U32 | F32)
}

pub fn is_constant(ty: Word, bits: u32) -> bool {
    is_word(ty) || (ty == Bool && bits <= 1)
}

pub fn unary_fits(op: Unary, from: Word, to: Word) -> bool {
    use Unary::*;
    match op {
        Neg | Abs => from == to && matches!(from, I32 | F32 | F64),
        Not => from == to && !from.is_float(),
        Count(_) => from == to && is_integer(from),
        Math(UnaryMath::Sqrt) if from == F64 => to == F64,
        Math(function) => function.is_native() && (from, to) == (F32, F32),
        Convert => {
            matches!((from, to), (F32, I32 | U32) | (I32 | U32, F32) | (F64, I32 | U32 | F32) | (I32 | U32 | F32, F64))
        }
        Bitcast => is_word(from) && is_word(to),
        PackHalf => (from, to) == (F32, U32),
        Subgroup(_) => from == to && is_word(from),
        UnpackHalf => (from, to) == (U32, F32),
        LowWord | HighWord => (from, to) == (F64, U32),
    }
}

pub fn binary_fits(op: Binary, left: Word, right: Word, result: Word) -> bool {
    use Binary::*;
    let takes_left = match op {
        JoinWords => return [left, right, result] == [U32, U32, F64],
        Add | Sub | Mul | Lt | Le => left != Bool,
        Min | Max => is_word(left),
        Div => matches!(left, U32 | F32 | F64),
        Rem => left == U32,
        Shl | Shr | Xor => is_integer(left),
        And | Or => !left.is_float(),
        Eq => true,
        Ne => left != F64,
        Math(_) => left == F32,
    };
    takes_left
        && right == if matches!(op, Shl | Shr) { U32 } else { left }
        && result == if matches!(op, Eq | Ne | Lt | Le) { Bool } else { left }
}
