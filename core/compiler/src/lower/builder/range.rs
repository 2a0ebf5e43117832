//! Range analysis of integer values, which proves guards and clamps redundant and bounds the extents of footprints.
//!
//! Every range is conservative. That of a value is found once, from its operands'. A query refines it by the value's
//! affine form and the constraints that hold in the current block.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, Unary, ValueId, Word};

use super::Builder;
use super::affine::Affine;

/// How many cases [`Builder::upper_bound`] may look into.
const MAX_CASE_SPLITS: u32 = 2000;

pub fn whole(ty: Word) -> Interval {
    match ty {
        Word::Bool => Interval { lo: 0, hi: 1 },
        Word::U32 => Interval { lo: 0, hi: u32::MAX.into() },
        Word::I32 | Word::F32 => Interval { lo: i32::MIN.into(), hi: i32::MAX.into() },
    }
}

/// The overlap of two ranges. They can only be disjoint in code that never runs, where either will do.
pub fn meet(a: Interval, b: Interval) -> Interval {
    Some(a.intersection(b)).filter(|both| both.lo <= both.hi).unwrap_or(a)
}

fn sum(a: Interval, b: Interval) -> Interval {
    Interval { lo: a.lo.saturating_add(b.lo), hi: a.hi.saturating_add(b.hi) }
}

fn scaled(a: Interval, factor: i64) -> Interval {
    let (lo, hi) = (a.lo.saturating_mul(factor), a.hi.saturating_mul(factor));
    Interval { lo: lo.min(hi), hi: lo.max(hi) }
}

fn binary_range(op: Binary, a: Interval, b: Interval) -> Option<Interval> {
    let span = |lo: i64, hi: i64| Some(Interval { lo, hi });
    let shift = (b.lo == b.hi).then_some(b.lo & 31);
    match op {
        Binary::Add => Some(sum(a, b)),
        Binary::Sub => Some(sum(a, scaled(b, -1))),
        Binary::Mul => Some(scaled(a, b.lo).union(scaled(a, b.hi))),
        Binary::Div => span(a.lo / b.hi.max(1), a.hi / b.lo.max(1)),
        Binary::Rem => span(0, a.hi.min(b.hi.max(1) - 1)),
        Binary::Min => span(a.lo.min(b.lo), a.hi.min(b.hi)),
        Binary::Max => span(a.lo.max(b.lo), a.hi.max(b.hi)),
        Binary::Shl => Some(scaled(a, 1 << shift?)),
        Binary::Shr => shift.map_or(span(a.lo.min(0), a.hi.max(0)), |by| span(a.lo >> by, a.hi >> by)),
        Binary::And => span(0, [a, b].into_iter().filter(|each| each.lo >= 0).map(|each| each.hi).min()?),
        Binary::Or | Binary::Xor if a.lo >= 0 && b.lo >= 0 => {
            span(0, (a.hi.max(b.hi) as u64 + 1).next_power_of_two() as i64 - 1)
        }
        _ => None,
    }
}

impl Builder {
    pub(super) fn range_of_op(&self, op: Op, ty: Word) -> Interval {
        let span = |lo: i64, hi: i64| Some(Interval { lo, hi });
        let found = match op {
            Op::Const(bits) if ty == Word::I32 => span((bits as i32).into(), (bits as i32).into()),
            Op::Const(bits) if ty != Word::F32 => span(bits.into(), bits.into()),
            _ if matches!(ty, Word::F32 | Word::Bool) => None,
            Op::Unary(Unary::Count(_), _) => span(0, 32),
            Op::Unary(Unary::PackHalf, _) => span(0, 0xffff),
            Op::Unary(op, a) if self.ty(a) != Word::F32 => {
                let a = self.range(a);
                match op {
                    Unary::Bitcast => Some(a),
                    Unary::Neg => Some(scaled(a, -1)),
                    Unary::Not if ty == Word::I32 => span(!a.hi, !a.lo),
                    Unary::Abs => span(0, a.lo.abs().max(a.hi.abs())),
                    _ => None,
                }
            }
            Op::Binary(op, a, b) => binary_range(op, self.range(a), self.range(b)),
            Op::Select { then, otherwise, .. } => Some(self.range(then).union(self.range(otherwise))),
            _ => None,
        };
        found.filter(|&range| whole(ty).contains(range)).unwrap_or(whole(ty))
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
        Some(self.affine_range(form)).filter(|&range| whole(Word::I32).contains(range))
    }

    pub(super) fn affine_range(&self, form: &Affine) -> Interval {
        self.range_given(form, 0)
    }

    /// Uses the constraints from `first` on.
    fn range_given(&self, form: &Affine, first: usize) -> Interval {
        let start = Interval { lo: form.constant, hi: form.constant };
        let mut range =
            form.terms.iter().fold(start, |range, &(atom, by)| sum(range, scaled(self.info(atom).range, by)));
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
                range = meet(range, sum(scaled(constraint.range, factor), rest));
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
