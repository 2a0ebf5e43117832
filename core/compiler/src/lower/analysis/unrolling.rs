//! How far each inline reduction is unrolled: as many of its innermost loops as keep the code small.
//!
//! The cost model uses the same answer, so that it prices the code that lowering makes.

use tintype_ir::{ExprId, ExprKind, Reduction, ReductionId};

use crate::schedule::Schedule;

const MAX_UNROLLED_TERMS: i64 = 64;
/// The most expression nodes in one unrolled reduction.
const MAX_UNROLLED_NODES: i64 = 4096;

/// By reduction: how many of its innermost loops are unrolled.
pub struct Unrolling(Vec<usize>);

impl Unrolling {
    pub fn new(schedule: &Schedule) -> Self {
        let exprs = &schedule.pipeline.exprs;
        let (mut loops, mut sizes) = (Vec::new(), Vec::<i64>::new());
        for reduction in &exprs.reductions {
            let size = |expr: ExprId| match exprs[expr].kind {
                ExprKind::Reduce { reduction: inner, .. } => sizes.get(inner.index()).copied().unwrap_or(1),
                ExprKind::Loop { .. } => MAX_UNROLLED_NODES,
                _ => 1,
            };
            let body: i64 = exprs.reachable(body_of(reduction)).into_iter().map(size).sum();
            let max_terms = MAX_UNROLLED_TERMS.min(MAX_UNROLLED_NODES / body);
            let fits = |&count: &usize| schedule.steps(&reduction.loops[..count]) <= max_terms;
            let count = (1..=reduction.loops.len()).take_while(fits).count();
            sizes.push((body * schedule.steps(&reduction.loops[..count])).min(MAX_UNROLLED_NODES));
            loops.push(count);
        }
        Self(loops)
    }

    pub fn loops(&self, reduction: ReductionId) -> usize {
        self.0[reduction.index()]
    }
}

/// The expressions that each iteration evaluates.
pub fn body_of(reduction: &Reduction) -> impl Iterator<Item = ExprId> {
    reduction.filter.iter().chain(&reduction.values).copied()
}
