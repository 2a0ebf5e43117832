//! The types that each operation takes and gives.

use crate::Word::{Bool, F32, I32, U32};
use crate::{Binary, Unary, Word};

pub fn is_integer(ty: Word) -> bool {
    matches!(ty, I32 | U32)
}

pub fn is_constant(ty: Word, bits: u32) -> bool {
    ty != Bool || bits <= 1
}

pub fn unary_fits(op: Unary, from: Word, to: Word) -> bool {
    use Unary::*;
    match op {
        Neg | Abs => from == to && matches!(from, I32 | F32),
        Not => from == to && from != F32,
        Count(_) => from == to && is_integer(from),
        Math(function) => function.is_native() && (from, to) == (F32, F32),
        Convert => matches!((from, to), (F32, I32 | U32) | (I32 | U32, F32)),
        Bitcast => from != Bool && to != Bool,
        PackHalf => (from, to) == (F32, U32),
        Subgroup(_) => from == to && from != Bool,
        UnpackHalf => (from, to) == (U32, F32),
    }
}

pub fn binary_fits(op: Binary, left: Word, right: Word, result: Word) -> bool {
    use Binary::*;
    let takes_left = match op {
        Add | Sub | Mul | Min | Max | Lt | Le => left != Bool,
        Div => matches!(left, U32 | F32),
        Rem => left == U32,
        Shl | Shr | Xor => is_integer(left),
        And | Or => left != F32,
        Eq | Ne => true,
        Math(_) => left == F32,
    };
    takes_left
        && right == if matches!(op, Shl | Shr) { U32 } else { left }
        && result == if matches!(op, Eq | Ne | Lt | Le) { Bool } else { left }
}
