//! A word that knows which of its bits are undefined, and how each operation carries that on.
//!
//! The operations that pack and unpack narrow elements are followed bit by bit. Any other spoils its whole result.

use tintype_plan::{AtomicOp, Binary, Unary, Word, fold};

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub bits: u32,
    /// A mask of the bits that a device might hold differently.
    pub undefined: u32,
}

const LOW_HALF: u32 = 0xffff;

impl Cell {
    /// Huge or negative however it is read, so that it stands out as a value and fails as an index.
    pub const UNWRITTEN: Cell = Cell { bits: 0xdead_beef, undefined: u32::MAX };

    pub fn defined(bits: u32) -> Cell {
        Cell { bits, undefined: 0 }
    }

    pub fn is_defined(self) -> bool {
        self.undefined == 0
    }

    /// Wholly undefined, as a `ty`, if `cause` has any bit set.
    #[inline]
    pub fn spoiled_by(self, cause: u32, ty: Word) -> Cell {
        match ty {
            _ if cause == 0 => self,
            Word::Bool => Cell { undefined: 1, ..self },
            _ => Cell { undefined: u32::MAX, ..self },
        }
    }

    pub fn unary(op: Unary, from: Word, to: Word, operand: Cell) -> Cell {
        let bits = fold::unary(op, from, to, operand.bits);
        match op {
            Unary::Not | Unary::Bitcast => Cell { bits, ..operand },
            Unary::PackHalf => Cell { bits, undefined: if operand.is_defined() { 0 } else { LOW_HALF } },
            Unary::UnpackHalf => Cell::defined(bits).spoiled_by(operand.undefined & LOW_HALF, to),
            _ => Cell::defined(bits).spoiled_by(operand.undefined, to),
        }
    }

    /// `from` is the type of `left`.
    #[inline]
    pub fn binary(op: Binary, from: Word, to: Word, left: Cell, right: Cell) -> Cell {
        let bits = fold::binary(op, from, left.bits, right.bits);
        let either = left.undefined | right.undefined;
        let undefined = match op {
            _ if either == 0 => 0,
            Binary::And => either & (left.bits | left.undefined) & (right.bits | right.undefined),
            Binary::Or => either & (!left.bits | left.undefined) & (!right.bits | right.undefined),
            Binary::Xor => either,
            Binary::Shl | Binary::Shr if right.is_defined() => fold::binary(op, from, left.undefined, right.bits),
            _ => return Cell::defined(bits).spoiled_by(either, to),
        };
        Cell { bits, undefined }
    }

    pub fn select(ty: Word, condition: Cell, then: Cell, otherwise: Cell) -> Cell {
        let chosen = if condition.bits != 0 { then } else { otherwise };
        chosen.spoiled_by(condition.undefined, ty)
    }

    pub fn atomic(op: AtomicOp, ty: Word, old: Cell, operand: Cell) -> Cell {
        let op = match op {
            AtomicOp::Add => Binary::Add,
            AtomicOp::Min => Binary::Min,
            AtomicOp::Max => Binary::Max,
            AtomicOp::And => Binary::And,
            AtomicOp::Or => Binary::Or,
        };
        Cell::binary(op, ty, ty, old, operand)
    }
}
