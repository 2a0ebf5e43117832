//! Words with shadow bits that mark what is undefined, and how each operation propagates them.
//!
//! The operations that pack and unpack narrow elements are tracked bit by bit. Any other taints its whole result.

use tintype_plan::{AtomicOp, Binary, Narrow, Unary, Word, fold};

#[derive(Clone, Copy, Debug)]
pub struct ShadowWord {
    pub bits: u32,
    /// A mask of the bits that a device might hold differently.
    pub undefined: u32,
}

const LOW_HALF: u32 = 0xffff;

impl ShadowWord {
    /// Huge or negative however it is read, so that it stands out as a value and fails as an index.
    pub const UNWRITTEN: ShadowWord = ShadowWord { bits: 0xdead_beef, undefined: u32::MAX };

    pub fn defined(bits: u32) -> ShadowWord {
        ShadowWord { bits, undefined: 0 }
    }

    pub fn is_defined(self) -> bool {
        self.undefined == 0
    }

    /// Wholly undefined, as a `ty`, if `cause` has any bit set.
    #[inline]
    pub fn tainted_by(self, cause: u32, ty: Word) -> ShadowWord {
        match ty {
            _ if cause == 0 => self,
            Word::Bool => ShadowWord { undefined: 1, ..self },
            _ => ShadowWord { undefined: u32::MAX, ..self },
        }
    }

    /// The `narrow` element that starts at `bit`, extended to a word.
    pub fn element(self, narrow: Narrow, bit: u32) -> ShadowWord {
        ShadowWord { bits: narrow.extend(self.bits >> bit), undefined: narrow.extend(self.undefined >> bit) }
    }

    /// With `element` in place of that one.
    pub fn with_element(self, narrow: Narrow, bit: u32, element: ShadowWord) -> ShadowWord {
        let mask = ((1 << (8 * narrow.bytes())) - 1) << bit;
        let insert = |word: u32, part: u32| word & !mask | (part << bit) & mask;
        ShadowWord { bits: insert(self.bits, element.bits), undefined: insert(self.undefined, element.undefined) }
    }

    pub fn unary(op: Unary, from: Word, to: Word, operand: ShadowWord) -> ShadowWord {
        let bits = fold::unary(op, from, to, operand.bits);
        match op {
            Unary::Not | Unary::Bitcast => ShadowWord { bits, ..operand },
            Unary::PackHalf => ShadowWord { bits, undefined: if operand.is_defined() { 0 } else { LOW_HALF } },
            Unary::UnpackHalf => ShadowWord::defined(bits).tainted_by(operand.undefined & LOW_HALF, to),
            _ => ShadowWord::defined(bits).tainted_by(operand.undefined, to),
        }
    }

    /// `from` is the type of `left`.
    #[inline]
    pub fn binary(op: Binary, from: Word, to: Word, left: ShadowWord, right: ShadowWord) -> ShadowWord {
        let bits = fold::binary(op, from, left.bits, right.bits);
        let either = left.undefined | right.undefined;
        let undefined = match op {
            _ if either == 0 => 0,
            Binary::And => either & (left.bits | left.undefined) & (right.bits | right.undefined),
            Binary::Or => either & (!left.bits | left.undefined) & (!right.bits | right.undefined),
            Binary::Xor => either,
            Binary::Shl | Binary::Shr if right.is_defined() => fold::binary(op, from, left.undefined, right.bits),
            // A union of bit fields and a shift, in disguise.
            Binary::Add if from == Word::U32 && (left.bits | left.undefined) & (right.bits | right.undefined) == 0 => {
                either
            }
            Binary::Mul if from == Word::U32 && right.is_defined() && right.bits.count_ones() <= 1 => {
                left.undefined.wrapping_mul(right.bits)
            }
            Binary::Mul if from == Word::U32 && left.is_defined() && left.bits.count_ones() <= 1 => {
                right.undefined.wrapping_mul(left.bits)
            }
            _ => return ShadowWord::defined(bits).tainted_by(either, to),
        };
        ShadowWord { bits, undefined }
    }

    pub fn select(ty: Word, condition: ShadowWord, then: ShadowWord, otherwise: ShadowWord) -> ShadowWord {
        let chosen = if condition.bits != 0 { then } else { otherwise };
        chosen.tainted_by(condition.undefined, ty)
    }

    pub fn atomic(op: AtomicOp, ty: Word, old: ShadowWord, operand: ShadowWord) -> ShadowWord {
        let op = match op {
            AtomicOp::Add => Binary::Add,
            AtomicOp::Min => Binary::Min,
            AtomicOp::Max => Binary::Max,
            AtomicOp::And => Binary::And,
            AtomicOp::Or => Binary::Or,
        };
        ShadowWord::binary(op, ty, ty, old, operand)
    }
}
