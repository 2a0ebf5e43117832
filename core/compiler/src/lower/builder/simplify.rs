//! The kernel IR's operations, with constant folding and algebraic simplification.
//!
//! Integer results are exact. Float identities ignore the sign of zero, and `x * 0` is 0 whatever `x` is.

use tintype_ir::interval::Interval;
use tintype_ir::{Scalar, Type};
use tintype_plan::{Binary, Op, Unary, ValueId, Word, fold, fold_f64};

use super::Builder;
use super::constraints::Constraint;
use super::range::meet;

/// Longer sums gain nothing from affine form, and cost more to keep in it.
const MAX_TERMS: usize = 10;

impl Builder {
    pub fn unary(&mut self, op: Unary, a: ValueId) -> ValueId {
        let ty = self.ty(a);
        match (op, self.values[a].op) {
            (Unary::Neg, _) if ty == Word::I32 && !self.info(a).is_data_dependent => self.scale_and_offset(a, -1, 0),
            (Unary::Abs, _) if ty == Word::I32 && self.range(a).lo >= 0 => a,
            (Unary::Neg | Unary::Not, Op::Unary(inner, original)) if inner == op => original,
            (Unary::Not, Op::Binary(Binary::Le, low, high)) if self.ty(low) == Word::I32 => {
                self.binary(Binary::Lt, high, low)
            }
            _ => self.convert(op, a, ty),
        }
    }

    /// A unary operation that gives another type.
    pub fn convert(&mut self, op: Unary, a: ValueId, to: Word) -> ValueId {
        match self.values[a].op {
            Op::Const(bits) if to == Word::F64 => {
                let bits = fold_f64::unary(op, self.ty(a), to, bits.into());
                let pair = self.scalar(Scalar { ty: Type::F64, bits });
                self.join_f64(pair)
            }
            Op::Binary(Binary::JoinWords, low, _) if op == Unary::LowWord => low,
            Op::Binary(Binary::JoinWords, _, high) if op == Unary::HighWord => high,
            Op::Const(bits) => self.constant(to, fold::unary(op, self.ty(a), to, bits)),
            Op::Unary(Unary::UnpackHalf, half) if op == Unary::PackHalf => self.binary_imm(Binary::And, half, 0xffff),
            _ => self.intern(Op::Unary(op, a), to),
        }
    }

    pub fn bitcast(&mut self, a: ValueId, to: Word) -> ValueId {
        match self.values[a].op {
            _ if self.ty(a) == to => a,
            Op::Unary(Unary::Bitcast, original) => self.bitcast(original, to),
            _ => self.convert(Unary::Bitcast, a, to),
        }
    }

    pub fn and(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.binary(Binary::And, a, b)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = ValueId>) -> ValueId {
        let mut seen = Vec::new();
        let mut all = self.boolean(true);
        for condition in conditions {
            if !seen.contains(&condition) {
                seen.push(condition);
                all = self.and(all, condition);
            }
        }
        all
    }

    /// `a op number`. The constant takes `a`'s type, or `U32` as a shift count.
    pub fn binary_imm(&mut self, op: Binary, a: ValueId, number: i64) -> ValueId {
        let number = match (op, self.ty(a)) {
            (Binary::Shl | Binary::Shr, _) => self.uint(number as u32),
            (_, Word::F32) => self.float(number as f32),
            (_, ty) => self.constant(ty, number as u32),
        };
        self.binary(op, a, number)
    }

    pub fn clamp(&mut self, value: ValueId, range: Interval) -> ValueId {
        let capped = self.binary_imm(Binary::Min, value, range.hi);
        self.binary_imm(Binary::Max, capped, range.lo)
    }

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        match self.const_bits(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None if self.is_wrapped_form_of(otherwise, then, condition) => otherwise,
            None if self.is_pair(then) => self.select_pair(condition, then, otherwise),
            None => {
                let [then, otherwise] = self.unlike_an_extreme(condition, [then, otherwise]);
                self.intern(Op::Select { condition, then, otherwise }, self.ty(then))
            }
        }
    }

    pub fn binary(&mut self, op: Binary, mut a: ValueId, mut b: ValueId) -> ValueId {
        use Binary::{Add, And, Eq, Le, Lt, Max, Min, Mul, Ne, Or, Xor};
        let ty = if matches!(op, Eq | Ne | Lt | Le) { Word::Bool } else { self.ty(a) };
        if let (Some(left), Some(right)) = (self.const_bits(a), self.const_bits(b)) {
            return self.constant(ty, fold::binary(op, self.ty(a), left, right));
        }
        let rank = |value: ValueId| (self.is_const(value), value);
        if matches!(op, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let simpler = match self.ty(a) {
            Word::F32 => self.simplify_float(op, a, b),
            Word::F64 => None,
            _ => self.simplify_integer(op, a, b),
        };
        simpler.unwrap_or_else(|| self.intern(Op::Binary(op, a, b), ty))
    }

    fn simplify_float(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        match (op, self.const_bits(b).map(f32::from_bits)) {
            (Binary::Add | Binary::Sub, Some(0.0)) | (Binary::Mul | Binary::Div, Some(1.0)) => Some(a),
            (Binary::Mul, Some(0.0)) => Some(b),
            // Mesa takes a division by a constant 0 to be undefined.
            (Binary::Div, Some(zero @ 0.0)) => {
                let infinity = self.float(1.0 / zero);
                Some(self.binary(Binary::Mul, a, infinity))
            }
            (Binary::Min | Binary::Max, _) if a == b => Some(a),
            (Binary::Min | Binary::Max, Some(neutral)) if neutral.is_nan() => Some(a),
            _ => None,
        }
    }

    /// Also of `Bool`s. A constant operand of a commutative operation is `b`.
    fn simplify_integer(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        use Binary::{Add, And, Div, Eq, Le, Lt, Max, Min, Mul, Ne, Or, Shl, Shr, Sub, Xor};
        let (ty, number) = (self.ty(a), self.const_int(b));
        let is_index = self.is_index(a) && !self.info(b).is_data_dependent;
        match (op, number) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div, Some(1)) => Some(a),
            (Mul | And, Some(0)) => Some(b),
            (Or, Some(1)) if ty == Word::Bool => Some(b),
            (And | Or | Min | Max, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(self.constant(ty, 0)),
            (Eq | Ne, _) if a == b => Some(self.boolean(op == Eq)),
            (Add | Sub, _) if is_index || (ty == Word::I32 && number.is_some()) => {
                let sum = self.affine(a).plus(&self.affine(b), if op == Add { 1 } else { -1 });
                (sum.terms.len() <= MAX_TERMS).then(|| self.materialise(sum))
            }
            (Mul, Some(factor)) if is_index => Some(self.scale_and_offset(a, factor, 0)),
            (And, Some(mask)) if mask > 0 && (mask + 1) & mask == 0 => {
                self.is_within(a, Interval { lo: 0, hi: mask }).then_some(a)
            }
            (And | Or | Xor, Some(mask)) if is_index => self.mask_index(op, a, mask),
            (Min | Max, _) => {
                let gap = self.difference_range(a, b, is_index.then_some(0));
                let (low, high) = if gap.hi <= 0 { (a, b) } else { (gap.lo >= 0).then_some((b, a))? };
                Some(if op == Min { low } else { high })
            }
            (Eq | Ne, _) => {
                let gap = self.difference_range(a, b, None);
                let equal = if gap.lo > 0 || gap.hi < 0 { false } else { (gap.lo == gap.hi).then_some(true)? };
                Some(self.boolean(equal == (op == Eq)))
            }
            (Lt | Le, _) if is_index => self.compare_indices(op, a, b),
            (Lt | Le, _) => {
                let (gap, limit) = (self.difference_range(a, b, None), -i64::from(op == Lt));
                (gap.hi <= limit || gap.lo > limit).then(|| self.boolean(gap.hi <= limit))
            }
            _ => None,
        }
    }

    /// The range of `a - b`. With a `margin`, a sign that stays unknown is noted for loop versioning.
    fn difference_range(&mut self, a: ValueId, b: ValueId, margin: Option<i64>) -> Interval {
        let (left, right) = (self.range(a), self.range(b));
        let apart = Interval { lo: left.lo - right.hi, hi: left.hi - right.lo };
        if self.ty(a) != Word::I32 {
            return apart;
        }
        let difference = self.difference(a, b);
        let gap = meet(apart, self.affine_range(&difference));
        if let Some(margin) = margin.filter(|&margin| gap.lo < margin && gap.hi > 0) {
            self.note_comparison(&difference, margin);
        }
        gap
    }

    /// Compares in a canonical form, so that the points of a tile share one test where they can.
    fn compare_indices(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        let strictness = i64::from(op == Binary::Lt);
        let gap = self.difference_range(a, b, None);
        if gap.hi + strictness <= 0 || gap.lo + strictness > 0 {
            return Some(self.boolean(gap.hi + strictness <= 0));
        }
        let difference = self.difference(a, b).offset(strictness);
        self.note_comparison(&difference, 1);
        let constraint = Constraint::at_most_zero(&difference);
        self.exact_range(&constraint.form)?;
        Some(self.condition_for(&constraint))
    }

    /// Sign-extends or zero-extends the low `bits` bits of an `I32`.
    pub fn wrap(&mut self, value: ValueId, bits: u32, signed: bool) -> ValueId {
        let lo = if signed { -(1 << (bits - 1)) } else { 0 };
        let range = Interval { lo, hi: lo + (1 << bits) - 1 };
        if self.is_within(value, range) {
            return value;
        }
        let value = self.unwrapped(value, bits);
        let wrapped = if signed {
            let at_top = self.binary_imm(Binary::Shl, value, (32 - bits).into());
            self.binary_imm(Binary::Shr, at_top, (32 - bits).into())
        } else {
            self.binary_imm(Binary::And, value, range.hi)
        };
        if wrapped != value && !self.is_const(wrapped) {
            self.info_mut(wrapped).low_bits_of = Some((value, bits));
        }
        wrapped
    }

    /// A cheaper value with the same low `bits` bits, so that a run of narrow arithmetic wraps only at its end.
    pub fn unwrapped(&self, value: ValueId, bits: u32) -> ValueId {
        self.info(value).low_bits_of.filter(|&(_, kept)| kept >= bits).map_or(value, |(original, _)| original)
    }
}
