//! Makes arithmetic nodes: folds constants, applies identities, finds ranges, and reduces division to multiplication.

use tintype_ir::interval::Interval;

use super::graph::{Graph, Key, NodeId, ZERO};
use crate::op::{self, Op};

pub const SIGN: u32 = 1 << 31;
/// Below this, a float's product with a reciprocal is nearer to a quotient than half of its step.
const MAX_FLOAT_DIVIDEND: i64 = 1 << 21;

impl Graph {
    pub fn apply(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        let mut key = Key::new(op, args);
        if args.iter().all(|&arg| self.number(arg).is_some()) {
            let bits = op::apply(op, key.args.map(|arg| self[arg].range.lo as u32));
            return self.constant(bits as u32);
        }
        // Of operands that commute, the one that varies less goes second.
        let rank = |id: NodeId| (self.is_vector(id), self.number(id).is_none());
        if commutes(op) && rank(key.args[0]) < rank(key.args[1]) {
            key.args.swap(0, 1);
        }
        if let Some(simpler) = self.simplify(op, key.args) {
            return simpler;
        }
        let range = self.range_of(op, key.args.map(|arg| self[arg].range));
        if range.lo == range.hi {
            return self.constant(range.lo as u32);
        }
        let (count, id) = (self.nodes.len(), self.intern(key, false, range));
        if id == count {
            self.nodes[id].form = self.derive_form(op, key.args[0], key.args[1]);
        }
        id
    }

    /// `left op number`.
    pub fn with(&mut self, op: Op, left: NodeId, number: u32) -> NodeId {
        let right = self.constant(number);
        self.apply(op, &[left, right])
    }

    pub fn not(&mut self, value: NodeId) -> NodeId {
        self.with(Op::Xor, value, u32::MAX)
    }

    /// What `id` is the complement of.
    pub fn complemented(&self, id: NodeId) -> Option<NodeId> {
        let Key { op, args: [inner, mask, ..], .. } = self[id].key;
        (op == Op::Xor && self.number(mask) == Some(-1)).then_some(inner)
    }

    fn simplify(&mut self, op: Op, [a, b, c, _]: [NodeId; 4]) -> Option<NodeId> {
        let (left, right, number) = (self[a].range, self[b].range, self.number(b));
        let are_natural = left.lo >= 0 && right.lo >= 0;
        let inner = self[a].key;
        Some(match (op, number) {
            (Op::Add | Op::Or | Op::Xor | Op::Shr | Op::UShr, Some(0)) | (Op::Mul | Op::DivFloor, Some(1)) => a,
            (Op::Sub, Some(number)) => self.with(Op::Add, a, number.wrapping_neg() as u32),
            (Op::Shl, Some(count)) => self.with(Op::Mul, a, 1 << (count & 31)),
            (Op::UShr, _) if left.lo >= 0 => self.apply(Op::Shr, &[a, b]),
            (Op::UMin, _) if are_natural => self.apply(Op::Min, &[a, b]),
            (Op::UMax, _) if are_natural => self.apply(Op::Max, &[a, b]),
            (Op::ULt, _) if are_natural => self.apply(Op::Lt, &[a, b]),
            (Op::FromU32, _) if left.lo >= 0 => self.apply(Op::FromI32, &[a]),
            (Op::Abs, _) if left.lo >= 0 => a,
            (Op::Min | Op::Max, _) if a == b => a,
            (Op::Min, _) if left.hi <= right.lo => a,
            (Op::Min, _) if right.hi <= left.lo => b,
            (Op::Max, _) if left.lo >= right.hi => a,
            (Op::Max, _) if right.lo >= left.hi => b,
            (Op::Add | Op::Mul, Some(_)) if inner.op == op && self.number(inner.args[1]).is_some() => {
                let both = self.apply(op, &[inner.args[1], b]);
                self.apply(op, &[inner.args[0], both])
            }
            // These two undo how lowering spells a saturating cast.
            (Op::And, _) if inner == Key::new(Op::FEq, &[b, b]) => self.apply(Op::ZeroNan, &[b]),
            (Op::Select, _) if self.is_saturating_cast(inner, b, c) => {
                self.apply(Op::SaturateToI32, &[self[inner.args[0]].key.args[0]])
            }
            (Op::And, Some(-1)) => a,
            (Op::And, Some(mask))
                if mask & mask.wrapping_add(1) == 0 && Interval::new(0, mask.into()).contains(left) =>
            {
                a
            }
            (Op::Xor, _) if inner.op == Op::Xor && inner.args[1] == b => inner.args[0],
            (Op::UDiv, Some(divisor)) => return self.divide(a, divisor as u32),
            (Op::Select, _) if self.number(a).is_some() || b == c => {
                if left.lo == 0 {
                    c
                } else {
                    b
                }
            }
            (Op::Select, _) if c == ZERO => self.apply(Op::And, &[a, b]),
            (Op::Select, _) => self.apply(Op::Select, &[self.complemented(a)?, c, b]),
            // Sums fuse with products, and differences don't.
            (Op::FSub, _) if self.is_vector(a) || self.is_vector(b) => {
                let negated = self.negated_cheaply(b)?;
                self.apply(Op::FAdd, &[a, negated])
            }
            // A reciprocal is exact if both it and the divisor are normal powers of two.
            (Op::FDiv, Some(bits)) if bits & 0x7f_ffff == 0 && (1..254).contains(&(bits >> 23)) => {
                self.with(Op::FMul, a, (1.0 / f32::from_bits(bits as u32)).to_bits())
            }
            _ => return None,
        })
    }

    fn is_saturating_cast(&self, condition: Key, then: NodeId, otherwise: NodeId) -> bool {
        let [number, limit, ..] = condition.args;
        (condition.op, self[number].key.op) == (Op::FLt, Op::ZeroNan)
            && self.number(limit) == Some(2_147_483_648_f32.to_bits() as i32)
            && self[then].key == Key::new(Op::ToI32, &[number])
            && self.number(otherwise) == Some(i32::MAX)
    }

    /// The float's negation, if that takes only a scalar operation.
    fn negated_cheaply(&mut self, id: NodeId) -> Option<NodeId> {
        let Key { op, args: [vector, factor, ..], .. } = self[id].key;
        if !self.is_vector(id) {
            Some(self.with(Op::Xor, id, SIGN))
        } else if op == Op::FMul && !self.is_vector(factor) && self[id].segment == self[vector].segment {
            let factor = self.with(Op::Xor, factor, SIGN);
            Some(self.apply(Op::FMul, &[vector, factor]))
        } else {
            None
        }
    }

    fn divide(&mut self, dividend: NodeId, divisor: u32) -> Option<NodeId> {
        if divisor.is_power_of_two() {
            return Some(self.with(Op::UShr, dividend, divisor.ilog2()));
        }
        let Interval { lo, hi } = self[dividend].range;
        if lo < 0 || divisor == 0 || !self.is_vector(dividend) {
            return None;
        }
        // The factor is 2^shift / divisor, rounded up. Its excess must not add up to a whole step.
        let (most, wide) = (hi as u64, u64::from(divisor));
        for shift in 0..32 {
            let factor = (1_u64 << shift).div_ceil(wide);
            if (factor * wide - (1 << shift)) * most < 1 << shift && factor * most <= u32::MAX.into() {
                let product = self.with(Op::Mul, dividend, factor as u32);
                return Some(self.quotient(Op::UShr, product, shift, hi / i64::from(divisor)));
            }
        }
        if hi >= MAX_FLOAT_DIVIDEND {
            return None;
        }
        let (float, reciprocal) = (self.apply(Op::FromI32, &[dividend]), 1.0 / divisor as f32);
        let product = self.with(Op::FMul, float, reciprocal.to_bits());
        let centred = self.with(Op::FAdd, product, (0.5 * reciprocal).to_bits());
        Some(self.quotient(Op::ToI32, centred, 0, hi / i64::from(divisor)))
    }

    fn quotient(&mut self, op: Op, value: NodeId, operand: u32, most: i64) -> NodeId {
        let quotient = self.with(op, value, operand);
        self.limit(quotient, self[quotient].range.intersection(Interval::new(0, most)));
        quotient
    }

    fn range_of(&self, op: Op, [a, b, c, _]: [Interval; 4]) -> Interval {
        let count = if Interval::below(32).contains(b) { b } else { Interval::below(32) };
        let range = match op {
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::MulAdd => a * b + c,
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::UMin if b.lo >= 0 => Interval::new(0, b.hi),
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Shr => a >> count,
            Op::UShr => Interval::new(0, u32::MAX.into()) >> count,
            Op::UDiv if a.lo >= 0 => Interval::new(0, a.hi / b.lo.max(1)),
            Op::UDiv if b.lo > 0 => Interval::new(0, i64::from(u32::MAX) / b.lo),
            Op::Abs => a.abs(),
            Op::Select => b.union(c),
            Op::Lt if a.hi < b.lo => Interval::point(-1),
            Op::Lt if a.lo >= b.hi => Interval::point(0),
            Op::Eq | Op::Lt | Op::ULt | Op::FEq | Op::FLt | Op::FLe => Interval::new(-1, 0),
            Op::PackHalf => Interval::new(0, 0xffff),
            _ => Interval::UNBOUNDED,
        };
        if Interval::UNBOUNDED.contains(range) { range } else { Interval::UNBOUNDED }
    }
}

fn commutes(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Mul | Min | Max | UMin | UMax | And | Or | Xor | Eq | FAdd | FMul | FMin | FMax | FEq)
}
