//! Linear forms modulo 2^32, which part an index into what is uniform, what is linear in the lane, and the rest.

use super::graph::{Graph, Key, NodeId};
use crate::op::Op;

/// A longer sum is an atom.
const MAX_TERMS: usize = 12;
/// The operations that are looked through for a [`Ramp`], and the limits that keep its `start` from overflowing.
const MAX_RAMP_DEPTH: u32 = 6;
const MAX_RAMP_SHIFT: u8 = 8;
const MAX_RAMP_START: i64 = 1 << 29;
const MAX_RAMP_ADDEND: i64 = 1 << 19;

#[derive(Clone, Default)]
pub struct Linear {
    /// Nodes and their coefficients, in the nodes' order.
    pub terms: Vec<(NodeId, i32)>,
    pub constant: i32,
}

/// The value `clamp((start + slope * lane) >> shift, low, high)`, with nothing wrapping, and `low` at most `high`.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub start: NodeId,
    pub slope: i32,
    pub shift: u8,
    pub bounds: [Option<NodeId>; 2],
}

impl Linear {
    pub fn add_term(&mut self, node: NodeId, coefficient: i32) {
        let place = self.terms.partition_point(|term| term.0 < node);
        if self.terms.get(place).is_none_or(|term| term.0 != node) {
            self.terms.insert(place, (node, 0));
        }
        self.terms[place].1 = self.terms[place].1.wrapping_add(coefficient);
        if self.terms[place].1 == 0 {
            self.terms.remove(place);
        }
    }

    /// Adds a multiple of a node.
    pub fn add(&mut self, graph: &Graph, node: NodeId, factor: i32) {
        let constant = match (graph.number(node), &graph[node].form) {
            (Some(number), _) => number,
            (None, Some(form)) => {
                form.terms
                    .iter()
                    .for_each(|&(node, coefficient)| self.add_term(node, coefficient.wrapping_mul(factor)));
                form.constant
            }
            (None, None) => return self.add_term(node, factor),
        };
        self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
    }
}

impl Graph {
    pub fn form(&self, node: NodeId, factor: i32) -> Linear {
        let mut form = Linear::default();
        form.add(self, node, factor);
        form
    }

    pub fn derive_form(&self, op: Op, a: NodeId, b: NodeId) -> Option<Linear> {
        let form = match op {
            Op::Add | Op::Sub => {
                let mut form = self.form(a, 1);
                form.add(self, b, if op == Op::Add { 1 } else { -1 });
                form
            }
            Op::Mul => self.form(a, self.number(b)?),
            _ => return None,
        };
        (form.terms.len() <= MAX_TERMS).then_some(form)
    }

    /// The terms of vectors, and those of scalars.
    pub fn part_terms(&self, form: &Linear) -> [Vec<(NodeId, i32)>; 2] {
        let mut parts = [Vec::new(), Vec::new()];
        form.terms.iter().for_each(|&term| parts[usize::from(!self.is_vector(term.0))].push(term));
        parts
    }

    /// Adds terms up from the outermost scope in, so that most of the sum is outside the loops.
    pub fn sum(&mut self, terms: &[(NodeId, i32)], constant: i32) -> NodeId {
        let mut total = self.constant(constant as u32);
        for depth in 0..terms.iter().map(|term| self[term.0].depth + 1).max().unwrap_or(0) {
            for &(node, coefficient) in terms {
                if self[node].depth == depth {
                    let product = self.with(Op::Mul, node, coefficient as u32);
                    total = self.apply(Op::Add, &[product, total]);
                }
            }
        }
        total
    }

    /// A vector as `start + slope * lane`, if it is that with no wrapping.
    pub fn line(&mut self, node: NodeId) -> Option<(NodeId, i32)> {
        let (form, range) = (self.form(node, 1), self[node].range);
        match self.part_terms(&form) {
            [varying, uniform] if varying.len() == 1 && varying[0].0 == Self::LANE && range.extent() < 1 << 31 => {
                Some((self.sum(&uniform, form.constant), varying[0].1))
            }
            _ => None,
        }
    }

    pub fn ramp(&mut self, node: NodeId) -> Option<Ramp> {
        self.ramp_within(node, MAX_RAMP_DEPTH)
            .filter(|ramp| ramp.slope > 0 && (ramp.shift > 0 || ramp.bounds != [None; 2]))
    }

    fn ramp_within(&mut self, node: NodeId, depth: u32) -> Option<Ramp> {
        if let Some((start, slope)) = self.line(node) {
            return self.is_within(node, MAX_RAMP_START).then_some(Ramp { start, slope, shift: 0, bounds: [None; 2] });
        }
        let (Key { op, args: [inner, operand, ..], .. }, depth) = (self[node].key, depth.checked_sub(1)?);
        if !matches!(op, Op::Min | Op::Max | Op::Shr | Op::Add) || self.is_vector(operand) {
            return None;
        }
        let mut ramp = self.ramp_within(inner, depth)?;
        match op {
            Op::Shr => {
                let count =
                    self.number(operand).filter(|count| (0..=(MAX_RAMP_SHIFT - ramp.shift).into()).contains(count))?;
                ramp.shift += count as u8;
            }
            Op::Add => {
                let bounds_fit = ramp.bounds.iter().flatten().all(|&bound| self.is_within(bound, MAX_RAMP_START));
                if !bounds_fit || !self.is_within(operand, MAX_RAMP_ADDEND) {
                    return None;
                }
                let scaled = self.with(Op::Mul, operand, 1 << ramp.shift);
                ramp.start = self.apply(Op::Add, &[ramp.start, scaled]);
            }
            _ => _ = ramp.bounds[usize::from(op == Op::Min)].get_or_insert(operand),
        }
        // Each of these operations is monotonic, so it maps the bounds as it does the value.
        for bound in ramp.bounds.iter_mut().flatten() {
            *bound = self.apply(op, &[*bound, operand]);
        }
        Some(ramp)
    }

    fn is_within(&self, node: NodeId, limit: i64) -> bool {
        -limit <= self[node].range.lo && self[node].range.hi <= limit
    }
}
