//! Range analysis of integer values, which proves guards and clamps redundant and bounds the extents of footprints.
//!
//! Every range is conservative. That of a value is found once, from its operands'. A query refines it by the value's
//! affine form and the constraints that hold in the current block.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, ValueId, Word};

use super::Builder;
use super::affine::Affine;

/// How many cases [`Builder::upper_bound`] may look into.
const MAX_CASE_SPLITS: u32 = 2000;

/// The overlap of two ranges. They can only be disjoint in code that never runs, where either will do.
pub fn meet(a: Interval, b: Interval) -> Interval {
    Some(a.intersection(b)).filter(|both| !both.is_empty()).unwrap_or(a)
}

impl Builder {
    pub(super) fn range_of_op(&self, op: Op, ty: Word) -> Interval {
        let exact = match op {
            Op::Const(bits) if ty != Word::F32 => Some(Interval::point(ty.integer(bits))),
            _ if matches!(ty, Word::F32 | Word::Bool) => None,
            Op::Unary(op, a) => op.interval(|| (self.ty(a) != Word::F32).then(|| self.range(a))),
            Op::Binary(op, a, b) => op.interval(self.range(a), self.range(b)),
            Op::Select { then, otherwise, .. } => Some(self.range(then).union(self.range(otherwise))),
            _ => None,
        };
        exact.map_or(ty.interval(), |exact| exact.wrap(ty.interval()))
    }

    /// The values that `value` can have in the block being built.
    pub fn range(&self, value: ValueId) -> Interval {
        let known = self.info(value);
        let is_plain_data = known.is_data_dependent && known.form.is_none();
        if self.ty(value) != Word::I32 || is_plain_data || known.range.lo == known.range.hi {
            return known.range;
        }
        let exact = match &known.form {
            Some(form) => self.exact_range(form),
            None if self.constraints.iter().all(|constraint| constraint.form.terms[0].0 != value) => None,
            None => self.exact_range(&Affine::atom(value)),
        };
        meet(known.range, exact.unwrap_or(known.range))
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

    /// An upper bound that splits cases on `min`, `max` and division, so that a footprint's two ends cancel.
    pub fn upper_bound(&self, form: &Affine) -> i64 {
        self.upper_bound_within(form, &mut { MAX_CASE_SPLITS })
    }

    fn upper_bound_within(&self, form: &Affine, budget: &mut u32) -> i64 {
        let plain = self.affine_range(form).hi;
        let is_small = form.terms.iter().all(|term| term.1.abs() < 1 << 20) && form.constant.abs() < 1 << 40;
        // Exact case splits go first, as they lose nothing; then the outermost of the rest.
        let priority = |&(atom, by): &(ValueId, i64)| match (self.values[atom].op, self.info(atom).quotient) {
            (_, Some(_)) => Some((1, 0, atom, by)),
            (Op::Binary(op @ (Binary::Min | Binary::Max), ..), _) => {
                Some((if (op == Binary::Max) == (by > 0) { 2 } else { 0 }, self.clamp_depth(atom), atom, by))
            }
            _ => None,
        };
        let chosen = form.terms.iter().filter_map(priority).max();
        let Some((priority, _, atom, by)) = chosen.filter(|_| is_small && *budget > 0) else { return plain };
        *budget -= 1;
        let rest = form.only(|other, _| other != atom).offset(form.constant);
        let refined = if let Some((dividend, divisor)) = self.info(atom).quotient.filter(|found| found.1 < 1 << 20) {
            let slack = if by < 0 { -by * (divisor - 1) } else { 0 };
            let cleared = rest.scaled(divisor).plus(&self.exact_affine(dividend), by).offset(slack);
            self.upper_bound_within(&cleared, budget).div_euclid(divisor)
        } else if let Op::Binary(Binary::Min | Binary::Max, a, b) = self.values[atom].op {
            let [a, b] = [a, b].map(|arm| self.upper_bound_within(&rest.plus(&self.exact_affine(arm), by), budget));
            if priority == 2 { a.max(b) } else { a.min(b) }
        } else {
            plain
        };
        plain.min(refined)
    }

    /// How many `min`s and `max`es lie on the way down from `atom`, following the latest term at each.
    fn clamp_depth(&self, atom: ValueId) -> u32 {
        let below = |&atom: &ValueId| match self.values[atom].op {
            Op::Binary(Binary::Min | Binary::Max, a, b) => {
                [a, b].into_iter().filter_map(|arm| Some(self.affine(arm).terms.last()?.0)).max()
            }
            _ => None,
        };
        std::iter::successors(Some(atom), below).count() as u32
    }
}
