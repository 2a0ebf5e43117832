//! Range analysis of integer values, which proves guards and clamps redundant.
//!
//! Every range is conservative. That of a value is found once, from its operands'. A query refines it by the value's
//! affine form and the constraints that hold in the current block.

use tintype_ir::interval::Interval;
use tintype_plan::{Narrow, Op, ValueId, Word};

use super::Builder;
use super::affine::Affine;

/// The overlap of two ranges. They can only be disjoint in code that never runs, where either will do.
pub fn meet(a: Interval, b: Interval) -> Interval {
    Some(a.intersection(b)).filter(|both| !both.is_empty()).unwrap_or(a)
}

impl Builder {
    pub(super) fn range_of_op(&self, op: Op, ty: Word) -> Interval {
        let exact = match op {
            Op::Const(bits) if ty != Word::F32 => Some(Interval::point(ty.integer(bits))),
            _ if matches!(ty, Word::F32 | Word::F64 | Word::Bool) => None,
            Op::Unary(op, a) => op.interval(|| (!self.ty(a).is_float()).then(|| self.range(a))),
            Op::Binary(op, a, b) => op.interval(self.range(a), self.range(b)),
            Op::Select { then, otherwise, .. } => Some(self.range(then).union(self.range(otherwise))),
            Op::Load { memory, .. } => self.memories[memory].shape.narrow().map(Narrow::interval),
            _ => None,
        };
        exact.map_or(ty.interval(), |exact| exact.wrap(ty.interval()))
    }

    /// The values that `value` can have in the block being built.
    pub fn range(&self, value: ValueId) -> Interval {
        let info = self.info(value);
        let is_plain_data = info.is_data_dependent && info.form.is_none();
        if self.ty(value) != Word::I32 || is_plain_data || info.range.lo == info.range.hi {
            return info.range;
        }
        let exact = match &info.form {
            Some(form) => self.exact_range(form),
            None if self.constraints.iter().all(|constraint| constraint.form.terms[0].0 != value) => None,
            None => self.exact_range(&Affine::atom(value)),
        };
        meet(info.range, exact.unwrap_or(info.range))
    }

    pub fn is_within(&self, value: ValueId, range: Interval) -> bool {
        range.contains(self.range(value))
    }

    /// The range of `form`, unless computing it in an `i32` might wrap.
    pub fn exact_range(&self, form: &Affine) -> Option<Interval> {
        Some(self.affine_range(form)).filter(|&range| Word::I32.interval().contains(range))
    }

    pub(super) fn affine_range(&self, form: &Affine) -> Interval {
        self.range_given(form, 0)
    }

    /// Uses the constraints from `first` on.
    fn range_given(&self, form: &Affine, first: usize) -> Interval {
        let start = Interval::point(form.constant);
        let mut range = form.terms.iter().fold(start, |range, &(atom, by)| range + self.info(atom).range * by);
        if form.terms.is_empty() {
            return range;
        }
        for (index, constraint) in self.constraints.iter().enumerate().skip(first) {
            let (lead, lead_coefficient) = constraint.form.terms[0];
            let coefficient = form.coefficient(lead);
            let factor = if coefficient == 0 { continue } else { coefficient / lead_coefficient };
            if factor != 0
                && constraint.form.terms.iter().all(|&(atom, by)| form.coefficient(atom) == by.wrapping_mul(factor))
            {
                let rest = self.range_given(&form.plus(&constraint.form, -factor), index + 1);
                range = meet(range, constraint.range * factor + rest);
            }
        }
        range
    }
}
