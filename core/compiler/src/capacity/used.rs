//! The stages and loops that the outputs depend on.

use tintype_ir::{ExprKind, ForLoop, Pipeline, Stage};

pub fn used_stages(pipeline: &Pipeline) -> impl Iterator<Item = &Stage> {
    pipeline.realization_order().into_iter().flat_map(|func| &pipeline.funcs[func].stages)
}

pub fn used_loops(pipeline: &Pipeline) -> Vec<ForLoop> {
    used_stages(pipeline).flat_map(|stage| loops_of(pipeline, stage)).collect()
}

/// The stage's own loops, and those of its reductions.
pub fn loops_of(pipeline: &Pipeline, stage: &Stage) -> Vec<ForLoop> {
    let (exprs, mut loops) = (&pipeline.exprs, stage.loops.clone());
    for expr in exprs.reachable(stage.roots()) {
        if let ExprKind::Reduce { reduction, .. } = exprs[expr].kind {
            loops.extend(&exprs.reductions[reduction].loops);
        }
    }
    loops
}
