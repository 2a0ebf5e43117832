//! What passes between the steps of differentiation.

use super::build::Builder;
use super::intervals::{Bounds, Scope};
use super::{Fallible, Variable};
use crate::diagnostic::Diagnostic;
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, VarId};

/// Why an adjoint may be 0 at a point whose values the loss ignores. Those may be NaN, which mustn't spread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Masking {
    None,
    /// One of the reasons below, beyond a sum whose terms must stay plain products.
    Summed,
    /// A `min` or a `max` takes another value.
    Lost,
    /// The loss reads only some points of a box.
    Holes,
    /// A `select` or a filter passes over them.
    Selected,
}

/// The adjoint of an expression: the slope of the loss with respect to it.
#[derive(Clone, Copy)]
pub struct Flow {
    /// It may be anything where `guard` is false, and the adjoint is then 0.
    pub value: ExprId,
    pub guard: ExprId,
    pub masking: Masking,
}

/// The values that a variable takes, each as the first and the last.
#[derive(Clone, Copy)]
pub struct Axis {
    pub var: VarId,
    /// Those that bounds inference counts, at which any expression may be evaluated.
    pub safe: [ExprId; 2],
    /// Those of them that contribute.
    pub live: [ExprId; 2],
}

/// Expressions whose adjoints are known, at each point of a box.
#[derive(Clone)]
pub struct Seed {
    pub roots: Vec<(ExprId, Flow)>,
    /// Innermost first.
    pub axes: Vec<Axis>,
    /// Roots, each with a call that gives its value.
    pub stored: Vec<(ExprId, ExprId)>,
}

/// A read by the loss, as what it adds to an adjoint: `d_source(args) += values for axes if guard`.
#[derive(Clone)]
pub struct Read {
    pub source: Variable,
    pub args: Vec<ExprId>,
    /// One for each component of `source`.
    pub values: Vec<ExprId>,
    pub axes: Vec<Axis>,
    pub guard: ExprId,
    pub masking: Masking,
}

impl Axis {
    pub fn new(var: VarId, ends: [ExprId; 2]) -> Self {
        Self { var, safe: ends, live: ends }
    }
}

pub fn scope_of(axes: &[Axis]) -> Scope {
    axes.iter().map(|axis| (axis.var, axis.safe.map(Some))).collect()
}

impl Builder<'_> {
    pub fn axes_of(&mut self, loops: &[ForLoop]) -> Vec<Axis> {
        loops.iter().map(|each| Axis::new(each.var, self.ends(each))).collect()
    }

    pub fn same_axes(&self, first: &[Axis], second: &[Axis]) -> bool {
        first.len() == second.len()
            && first.iter().zip(second).all(|(a, b)| a.var == b.var && self.same(&a.live, &b.live))
    }

    /// The box that holds all of `reads`, or else an index that has no bounds.
    pub fn domain(&mut self, reads: &[Read]) -> Result<Vec<[ExprId; 2]>, ExprId> {
        let mut domain: Vec<[ExprId; 2]> = Vec::new();
        for read in reads {
            let scope = scope_of(&read.axes);
            for (dimension, &arg) in read.args.iter().enumerate() {
                let mut bounds = self.bounds(arg, &scope);
                if let Some(others) = domain.get(dimension) {
                    bounds = self.union(others.map(Some), bounds);
                }
                let [Some(first), Some(last)] = bounds else { return Err(arg) };
                match domain.get_mut(dimension) {
                    Some(ends) => *ends = [first, last],
                    None => domain.push([first, last]),
                }
            }
        }
        Ok(domain)
    }

    pub fn bounded_domain(&mut self, reads: &[Read]) -> Fallible<Vec<[ExprId; 2]>> {
        self.domain(reads).map_err(|index| {
            let message = format!("`grad` needs bounds for this index into `{}`", self.name);
            Diagnostic::unsupported(self[index].span, message).hint("give it some with `clamp(index, lo, hi)`")
        })
    }

    /// If `condition` compares `value` with something static: the values for which it holds.
    pub fn limit_on(&mut self, value: ExprId, condition: ExprId) -> Option<Bounds> {
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), left, right) = self[condition].kind else {
            return None;
        };
        let gap = i64::from(op == BinaryOp::Lt);
        if self.same(&[right], &[value]) && self.is_static(left) {
            return Some([Some(self.offset(left, gap)), None]);
        }
        (self.same(&[left], &[value]) && self.is_static(right)).then(|| [None, Some(self.offset(right, -gap))])
    }

    pub fn intersection(&mut self, ends: [ExprId; 2], limit: Bounds) -> [ExprId; 2] {
        [(0, BinaryOp::Max), (1, BinaryOp::Min)]
            .map(|(end, op)| limit[end].map_or(ends[end], |limit| self.extreme(op, ends[end], limit)))
    }
}
