//! A constant upper bound on an affine form, by case analysis. It gives the extent of a footprint, as `hi - lo + 1`.
//!
//! Plain interval arithmetic is useless there, since both ends move with the loop. Expanding each `min`, `max` and
//! division in turn lets their common terms cancel. Running out of fuel only makes the bound looser.

use tintype_plan::{Binary, Op, ValueId};

use super::Builder;
use super::affine::Affine;

const MAX_EXPANSIONS: u32 = 2000;
/// With these limits, no expansion overflows an `i64`.
const MAX_COEFFICIENT: i64 = 1 << 20;
const MAX_CONSTANT: i64 = 1 << 40;

/// How a term is expanded. Later variants lose less, and go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Expansion {
    /// Such as `min(a, b)`: the bound for either operand is a bound.
    EitherOperand,
    /// The form is multiplied through by the divisor.
    Quotient,
    /// Such as `max(a, b)`: an exact split into two cases.
    BothOperands,
}

impl Builder {
    pub fn upper_bound(&self, form: &Affine) -> i64 {
        self.upper_bound_within(form, &mut { MAX_EXPANSIONS })
    }

    fn upper_bound_within(&self, form: &Affine, fuel: &mut u32) -> i64 {
        let plain = self.affine_range(form).hi;
        let is_small =
            form.terms.iter().all(|term| term.1.abs() < MAX_COEFFICIENT) && form.constant.abs() < MAX_CONSTANT;
        // Among terms of one kind, the outermost clamp goes first.
        let ranked = |&(atom, by): &(ValueId, i64)| match (self.op(atom), self.info(atom).quotient) {
            _ if self.is_size(atom) => None,
            (_, Some(_)) => Some((Expansion::Quotient, 0, atom, by)),
            (Op::Binary(op @ (Binary::Min | Binary::Max), ..), _) => {
                let is_convex = (op == Binary::Max) == (by > 0);
                let expansion = if is_convex { Expansion::BothOperands } else { Expansion::EitherOperand };
                Some((expansion, self.clamp_depth(atom), atom, by))
            }
            _ => None,
        };
        let chosen = form.terms.iter().filter_map(ranked).max();
        let Some((expansion, _, atom, by)) = chosen.filter(|_| is_small && *fuel > 0) else { return plain };
        *fuel -= 1;
        let rest = form.only(|other, _| other != atom).offset(form.constant);
        let refined = match (self.info(atom).quotient, self.op(atom)) {
            (Some((dividend, divisor)), _) if divisor < MAX_COEFFICIENT => {
                let rounding = if by < 0 { -by * (divisor - 1) } else { 0 };
                let scaled = rest.scaled(divisor).plus(&self.exact_affine(dividend), by).offset(rounding);
                self.upper_bound_within(&scaled, fuel).div_euclid(divisor)
            }
            (_, Op::Binary(Binary::Min | Binary::Max, a, b)) => {
                let [a, b] = [a, b].map(|it| self.upper_bound_within(&rest.plus(&self.exact_affine(it), by), fuel));
                if expansion == Expansion::BothOperands { a.max(b) } else { a.min(b) }
            }
            _ => plain,
        };
        plain.min(refined)
    }

    /// How many `min`s and `max`es lie on the way down from `atom`, following the latest term at each.
    fn clamp_depth(&self, atom: ValueId) -> u32 {
        let below = |&atom: &ValueId| match self.op(atom) {
            Op::Binary(Binary::Min | Binary::Max, a, b) if !self.is_size(atom) => {
                [a, b].into_iter().filter_map(|operand| Some(self.affine(operand).terms.last()?.0)).max()
            }
            _ => None,
        };
        std::iter::successors(Some(atom), below).count() as u32
    }
}
