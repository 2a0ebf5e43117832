//! Path conditions: the linear constraints on indices that hold inside the open `if`s.
//!
//! Range analysis uses them, so a clamp or a guard that an enclosing condition implies folds away.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, ValueId, Word};

use super::Builder;
use super::affine::Affine;

/// Wider than any `i32` form, and narrow enough to scale without overflow.
const UNLIMITED: Interval = Interval { lo: -(1 << 40), hi: 1 << 40 };

/// `form` lies in `range`. It has no constant, no common factor, and a positive first coefficient.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub form: Affine,
    pub range: Interval,
    /// How many blocks were open when it was assumed.
    pub(super) depth: usize,
}

impl Constraint {
    /// `difference <= 0`, which must have a term.
    pub(super) fn at_most_zero(difference: &Affine) -> Constraint {
        let factor = difference.common_factor(0);
        let linear = difference.only(|_, _| true).divided(factor);
        let limit = (-difference.constant).div_euclid(factor);
        let (form, range) = match linear.terms[0].1 > 0 {
            true => (linear, Interval { hi: limit, ..UNLIMITED }),
            false => (linear.scaled(-1), Interval { lo: -limit, ..UNLIMITED }),
        };
        Constraint { form, range, depth: 0 }
    }
}

impl Builder {
    /// Takes `condition` as true until the current block closes.
    pub(super) fn assume(&mut self, condition: ValueId) {
        match self.values[condition].op {
            Op::Binary(Binary::And, a, b) => [a, b].into_iter().for_each(|conjunct| self.assume(conjunct)),
            Op::Binary(Binary::Le, a, b) if self.ty(a) == Word::I32 && !self.info(condition).is_data_dependent => {
                let difference = self.difference(a, b);
                let at_any_size = self.least_at_any_size(&difference);
                for difference in [difference].iter().chain(&at_any_size).filter(|it| !it.terms.is_empty()) {
                    self.constraints
                        .push(Constraint { depth: self.blocks.len(), ..Constraint::at_most_zero(difference) });
                }
            }
            _ => {}
        }
    }

    /// Emits the test of `constraint`.
    pub(super) fn condition_for(&mut self, constraint: &Constraint) -> ValueId {
        let (value, range) = (self.materialise(constraint.form.clone()), self.affine_range(&constraint.form));
        let mut holds = self.boolean(constraint.range.lo <= range.hi && range.lo <= constraint.range.hi);
        if range.lo < constraint.range.lo {
            let lo = self.int(constraint.range.lo);
            let above = self.intern(Op::Binary(Binary::Le, lo, value), Word::Bool);
            holds = self.and(holds, above);
        }
        if constraint.range.hi < range.hi {
            let hi = self.int(constraint.range.hi);
            let below = self.intern(Op::Binary(Binary::Le, value, hi), Word::Bool);
            holds = self.and(holds, below);
        }
        holds
    }
}
