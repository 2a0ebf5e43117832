//! Uniformity analysis: which values may differ between the threads of a workgroup, and which blocks only some enter.
//!
//! It is conservative: what it calls uniform is uniform, so a barrier may stand in any block that isn't divergent.

use tintype_plan::{Binary, Combine, Op, Stmt, Unary, ValueId};

use super::Builder;
use super::affine::Affine;
use crate::lower::purity::is_pure;

#[derive(Clone, Copy)]
pub enum End {
    Lower,
    Upper,
}

impl End {
    fn opposite(self) -> Self {
        match self {
            End::Lower => End::Upper,
            End::Upper => End::Lower,
        }
    }
}

impl Builder {
    pub fn is_varying(&self, value: ValueId) -> bool {
        self.info(value).is_varying
    }

    pub(super) fn is_source_of_divergence(&self, op: Op) -> bool {
        matches!(op, Op::ThreadId(_)) || !is_pure(op, &self.memories)
    }

    /// Whether some of the workgroup's threads may skip the block being built.
    pub fn is_divergent(&self) -> bool {
        self.blocks.last().is_some_and(|(scope, _)| scope.is_divergent)
    }

    /// Never value-numbered, since other threads may have been active at an earlier one.
    pub fn subgroup_reduce(&mut self, combine: Combine, value: ValueId) -> ValueId {
        let combined = self.create(Op::Unary(Unary::Subgroup(combine), value), self.ty(value));
        self.info_mut(combined).is_data_dependent = true;
        self.push(Stmt::Let(combined));
        combined
    }

    /// A uniform bound on an index over all the threads.
    pub fn bound_over_threads(&mut self, value: ValueId, end: End) -> ValueId {
        let form = self.exact_affine(value);
        let mut bound = Affine::constant(form.constant);
        for (atom, by) in form.terms {
            let (end, range) = (if by > 0 { end } else { end.opposite() }, self.range(atom));
            let extreme = match (self.values[atom].op, self.info(atom).quotient) {
                _ if !self.is_varying(atom) => atom,
                (_, Some((dividend, divisor))) => {
                    let dividend = self.bound_over_threads(dividend, end);
                    self.divide_by(dividend, divisor)
                }
                (Op::Binary(op @ (Binary::Min | Binary::Max), a, b), _) => {
                    let [a, b] = [a, b].map(|arm| self.bound_over_threads(arm, end));
                    self.binary(op, a, b)
                }
                _ => self.int(match end {
                    End::Lower => range.lo,
                    End::Upper => range.hi,
                }),
            };
            bound = bound.plus(&self.exact_affine(extreme), by);
        }
        self.materialise(bound)
    }
}
