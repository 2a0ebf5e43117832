//! The kernel IR's operations, with constants folded and indices kept canonical.

use super::{Affine, Builder, Fact};
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, Unary, ValueId, Word, fold};

/// Longer sums gain nothing from a canonical form, and cost more to keep in it.
const MOST_TERMS: usize = 10;

impl Builder {
    /// An `I32` as a sum, equal to it modulo 2^32.
    pub fn form(&self, value: ValueId) -> Affine {
        match (self.number(value), &self.known(value).form) {
            (Some(number), _) => Affine::constant(number),
            (None, Some(form)) => form.clone(),
            (None, None) => Affine::atom(value),
        }
    }

    /// An `I32` as a sum that is exactly equal to it.
    pub fn exact_form(&self, value: ValueId) -> Affine {
        Some(self.form(value)).filter(|form| self.exact_range(form).is_some()).unwrap_or_else(|| Affine::atom(value))
    }

    pub fn difference(&self, a: ValueId, b: ValueId) -> Affine {
        self.exact_form(a).plus(&self.exact_form(b), -1)
    }

    /// Computes a sum from its earliest term on, so that sums with a common start share it.
    pub fn materialise(&mut self, form: Affine) -> ValueId {
        let form = form.wrapped();
        if let Some(range) = self.exact_range(&form).filter(|range| range.lo == range.hi) {
            return self.int(range.lo);
        }
        let mut so_far = Affine::default();
        let mut total = None;
        let mut terms = form.clone().terms;
        if let Some(positive) = terms.iter().position(|term| term.1 > 0) {
            terms[..=positive].rotate_right(1);
        }
        for (atom, coefficient) in terms {
            let subtract = total.is_some() && coefficient < 0;
            let factor = if subtract { -coefficient } else { coefficient };
            let mut term = atom;
            if factor != 1 {
                let number = self.int(factor);
                term = self.formed(Binary::Mul, atom, number, Affine::atom(atom).scaled(factor));
            }
            so_far.add(atom, coefficient);
            let op = if subtract { Binary::Sub } else { Binary::Add };
            total = Some(total.map_or(term, |total| self.formed(op, total, term, so_far.clone())));
        }
        match total {
            Some(total) if form.constant == 0 => total,
            Some(total) => {
                let number = self.int(form.constant.abs());
                self.formed(if form.constant < 0 { Binary::Sub } else { Binary::Add }, total, number, form)
            }
            None => self.int(form.constant),
        }
    }

    fn formed(&mut self, op: Binary, a: ValueId, b: ValueId, form: Affine) -> ValueId {
        let value = self.intern(Op::Binary(op, a, b), Word::I32);
        self.known_mut(value).form.get_or_insert(form);
        value
    }

    pub fn offset(&mut self, value: ValueId, by: i64) -> ValueId {
        self.materialise(self.form(value).offset(by))
    }

    pub fn unary(&mut self, op: Unary, a: ValueId) -> ValueId {
        let ty = self.ty(a);
        match (op, self.values[a].op) {
            (Unary::Neg, _) if ty == Word::I32 && !self.known(a).is_data => self.materialise(self.form(a).scaled(-1)),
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
            Op::Const(bits) => self.constant(to, fold::unary(op, self.ty(a), to, bits)),
            Op::Unary(Unary::UnpackHalf, half) if op == Unary::PackHalf => self.with(Binary::And, half, 0xffff),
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

    /// `a op number`, with the number in `a`'s type, or as a shift's count.
    pub fn with(&mut self, op: Binary, a: ValueId, number: i64) -> ValueId {
        let number = match (op, self.ty(a)) {
            (Binary::Shl | Binary::Shr, _) => self.uint(number as u32),
            (_, Word::F32) => self.float(number as f32),
            (_, ty) => self.constant(ty, number as u32),
        };
        self.binary(op, a, number)
    }

    pub fn clamp(&mut self, value: ValueId, range: Interval) -> ValueId {
        let capped = self.with(Binary::Min, value, range.hi);
        self.with(Binary::Max, capped, range.lo)
    }

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        match self.bits(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None if self.is_pair(then) => self.select_pair(condition, then, otherwise),
            None => self.intern(Op::Select { condition, then, otherwise }, self.ty(then)),
        }
    }

    pub fn binary(&mut self, op: Binary, mut a: ValueId, mut b: ValueId) -> ValueId {
        use Binary::{Add, And, Eq, Le, Lt, Max, Min, Mul, Ne, Or, Xor};
        let ty = if matches!(op, Eq | Ne | Lt | Le) { Word::Bool } else { self.ty(a) };
        if let (Some(left), Some(right)) = (self.bits(a), self.bits(b)) {
            return self.constant(ty, fold::binary(op, self.ty(a), left, right));
        }
        let rank = |value: ValueId| (self.bits(value).is_some(), value);
        if matches!(op, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let simpler = match self.ty(a) {
            Word::F32 => self.simplify_float(op, a, b),
            _ => self.simplify_integer(op, a, b),
        };
        simpler.unwrap_or_else(|| self.intern(Op::Binary(op, a, b), ty))
    }

    fn simplify_float(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        match (op, self.bits(b).map(f32::from_bits)) {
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
        let (ty, number) = (self.ty(a), self.number(b));
        let is_index = ty == Word::I32 && !self.known(a).is_data && !self.known(b).is_data;
        match (op, number) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div, Some(1)) => Some(a),
            (Mul | And, Some(0)) => Some(b),
            (Or, Some(1)) if ty == Word::Bool => Some(b),
            (And | Or | Min | Max, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(self.constant(ty, 0)),
            (Eq | Ne, _) if a == b => Some(self.boolean(op == Eq)),
            (Add | Sub, _) if is_index || (ty == Word::I32 && number.is_some()) => {
                let sum = self.form(a).plus(&self.form(b), if op == Add { 1 } else { -1 });
                (sum.terms.len() <= MOST_TERMS).then(|| self.materialise(sum))
            }
            (Mul, Some(factor)) if is_index => Some(self.materialise(self.form(a).scaled(factor))),
            (And, Some(mask)) if mask > 0 && (mask + 1) & mask == 0 => {
                self.is_within(a, Interval { lo: 0, hi: mask }).then_some(a)
            }
            (Min | Max, _) => {
                let gap = self.gap(a, b, is_index.then_some(0));
                let (low, high) = if gap.hi <= 0 { (a, b) } else { (gap.lo >= 0).then_some((b, a))? };
                Some(if op == Min { low } else { high })
            }
            (Eq | Ne, _) => {
                let gap = self.gap(a, b, None);
                let equal = if gap.lo > 0 || gap.hi < 0 { false } else { (gap.lo == gap.hi).then_some(true)? };
                Some(self.boolean(equal == (op == Eq)))
            }
            (Lt | Le, _) if is_index => self.compare_indices(op, a, b),
            (Lt | Le, _) => {
                let (gap, limit) = (self.gap(a, b, None), -i64::from(op == Lt));
                (gap.hi <= limit || gap.lo > limit).then(|| self.boolean(gap.hi <= limit))
            }
            _ => None,
        }
    }

    /// The range of `a - b`. With a margin, a sign that it leaves open is noted for the survey.
    fn gap(&mut self, a: ValueId, b: ValueId, margin: Option<i64>) -> Interval {
        let (left, right) = (self.range(a), self.range(b));
        let apart = Interval { lo: left.lo - right.hi, hi: left.hi - right.lo };
        if self.ty(a) != Word::I32 {
            return apart;
        }
        let difference = self.difference(a, b);
        let gap = super::range::meet(apart, self.affine_range(&difference));
        if let Some(margin) = margin.filter(|&margin| gap.lo < margin && gap.hi > 0) {
            self.observe(&difference, margin);
        }
        gap
    }

    /// Compares in a canonical form, so that the lanes of a tile share one test where they can.
    fn compare_indices(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        let strictness = i64::from(op == Binary::Lt);
        let gap = self.gap(a, b, None);
        if gap.hi + strictness <= 0 || gap.lo + strictness > 0 {
            return Some(self.boolean(gap.hi + strictness <= 0));
        }
        let difference = self.difference(a, b).offset(strictness);
        self.observe(&difference, 1);
        let fact = Fact::at_most_zero(&difference);
        self.exact_range(&fact.form)?;
        Some(self.test(&fact))
    }

    /// The low `bits` bits of an `I32`, extended with their sign or with zeros.
    pub fn wrap(&mut self, value: ValueId, bits: u32, signed: bool) -> ValueId {
        let lo = if signed { -(1 << (bits - 1)) } else { 0 };
        let range = Interval { lo, hi: lo + (1 << bits) - 1 };
        if self.is_within(value, range) {
            return value;
        }
        let value = self.unwrapped(value, bits);
        let wrapped = if signed {
            let raised = self.with(Binary::Shl, value, (32 - bits).into());
            self.with(Binary::Shr, raised, (32 - bits).into())
        } else {
            self.with(Binary::And, value, range.hi)
        };
        if wrapped != value && self.bits(wrapped).is_none() {
            self.known_mut(wrapped).low_bits_of = Some((value, bits));
        }
        wrapped
    }

    /// A cheaper value with the same low `bits` bits, so that a run of narrow arithmetic wraps only at its end.
    pub fn unwrapped(&self, value: ValueId, bits: u32) -> ValueId {
        self.known(value).low_bits_of.filter(|&(_, kept)| kept >= bits).map_or(value, |(original, _)| original)
    }
}
