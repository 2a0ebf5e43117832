//! What differs between the threads of a workgroup, and what doesn't.

use super::{Affine, Builder};
use tintype_plan::{Binary, Combine, Op, Space, Stmt, Unary, ValueId};

impl Builder {
    pub fn varies(&self, value: ValueId) -> bool {
        self.known(value).varies
    }

    pub(super) fn varies_itself(&self, op: Op) -> bool {
        match op {
            Op::ThreadId(_) | Op::Unary(Unary::Subgroup(_), _) => true,
            Op::Load { memory, .. } | Op::LoadWide { memory, .. } => {
                !matches!(self.memories[memory].space, Space::Global { writable: false, .. })
            }
            _ => false,
        }
    }

    /// Whether some of the workgroup's threads may skip the block being built.
    pub fn is_divergent(&self) -> bool {
        self.blocks.last().is_some_and(|(scope, _)| scope.is_divergent)
    }

    /// Never shared with an earlier one, which may have had other threads.
    pub fn over_subgroup(&mut self, combine: Combine, value: ValueId) -> ValueId {
        let combined = self.create(Op::Unary(Unary::Subgroup(combine), value), self.ty(value));
        self.known_mut(combined).is_data = true;
        self.push(Stmt::Let(combined));
        combined
    }

    /// A lower bound on an index in all the threads, or with `upper`, an upper one.
    pub fn over_threads(&mut self, value: ValueId, upper: bool) -> ValueId {
        let form = self.exact_form(value);
        let mut bound = Affine::constant(form.constant);
        for (atom, by) in form.terms {
            let (upper, range) = (upper == (by > 0), self.range(atom));
            let extreme = match (self.values[atom].op, self.known(atom).quotient) {
                _ if !self.varies(atom) => atom,
                (_, Some((dividend, divisor))) => {
                    let dividend = self.over_threads(dividend, upper);
                    self.divide_by(dividend, divisor)
                }
                (Op::Binary(op @ (Binary::Min | Binary::Max), a, b), _) => {
                    let [a, b] = [a, b].map(|arm| self.over_threads(arm, upper));
                    self.binary(op, a, b)
                }
                _ => self.int(if upper { range.hi } else { range.lo }),
            };
            bound = bound.plus(&self.exact_form(extreme), by);
        }
        self.materialise(bound)
    }
}
