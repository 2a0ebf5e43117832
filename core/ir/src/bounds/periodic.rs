//! Tighter bounds for periodic indices, such as those of mirrored boundaries, by bisecting their variable's interval.
//!
//! Interval arithmetic gives `mirror(x)` the whole image as soon as `x` crosses an edge. That is harmless for a whole
//! run, but would make a part at the edge of a partitioned one need all of its input.

use std::collections::VecDeque;

use super::Inference;
use super::analysis::ScopeId;
use crate::interval::Interval;
use crate::{BinaryOp, ExprId, ExprKind, Exprs};

/// The number of subintervals after which bisection stops.
const MAX_BISECTIONS: u32 = 256;

/// Whether an index has one variable, and takes a remainder. [`infer_for_part`](super::infer_for_part) bounds such an
/// index more tightly than [`infer`](super::infer).
pub fn is_periodic(exprs: &Exprs, index: ExprId) -> bool {
    let wraps = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Binary(BinaryOp::Rem, ..));
    let has_one_var = exprs[index].free_vars.len() == 1 && exprs.free_local(index).is_none();
    has_one_var && exprs[index].depth > 1 && exprs.reachable([index]).into_iter().any(wraps)
}

impl Inference<'_> {
    /// The interval of an index into another Func.
    pub(super) fn index(&mut self, scope: ScopeId, index: ExprId) -> Interval {
        let coarse = self.intervals.index_interval(scope, index);
        if !self.refines_periodic_indices || !coarse.is_bounded() || !is_periodic(&self.pipeline.exprs, index) {
            return coarse;
        }
        let var = self.pipeline.exprs[index].free_vars[0];
        let mut pending = VecDeque::from([self.intervals.binding(scope, var)]);
        let (mut found, mut bisections) = (None, 0);
        while let Some(domain) = pending.pop_front() {
            let scope = self.intervals.scope(vec![(var, domain)]);
            let values = self.intervals.index_interval(scope, index);
            bisections += 1;
            if domain.extent() > 1 && values.extent() > domain.extent() && bisections < MAX_BISECTIONS {
                let middle = domain.lo + domain.extent() / 2;
                pending.extend([Interval::new(domain.lo, middle - 1), Interval::new(middle, domain.hi)]);
            } else {
                found = Some(values.union(found.unwrap_or(values)));
            }
        }
        found.map_or(coarse, |found| found.intersection(coarse))
    }
}
