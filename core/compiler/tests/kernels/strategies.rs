//! The automatic scheduler's fused strategy, and the unfused one that it falls back on.

use tintype_compiler::auto::Strategy;
use tintype_compiler::compile::{lower_and_verify, schedule_and_place};
use tintype_compiler::fallback::{Attempt, Scheduler};
use tintype_ir::Arguments;
use tintype_ir::normalize::normalize;
use tintype_plan::Target;

/// A pyramid whose indices divide, which is where inlining multiplies code fastest.
const PYRAMID: &str = "
    input img: f32[W, H]
    level[0] = repeat_edge(img)
    repeat j in 1..=8 { level[j](x, y) = sum(level[j - 1](2 * x + a, 2 * y + b) for a in -1..=1, b in -1..=1) }
    back[8] = level[8]
    repeat j in rev(0..8) {
        back[j](x, y) = level[j](x, y) + sum(back[j + 1]((x + a) / 2, (y + b) / 2) for a in 0..2, b in 0..2)
    }
    result = back[0]
    output result[W, H]";

#[test]
fn either_strategy_keeps_kernels_small() {
    let (pipeline, target) = (tintype_syntax::parse(PYRAMID).pipeline.unwrap(), &Target::WEBGPU);
    for (strategy, size) in [Strategy::Fused, Strategy::Unfused].into_iter().flat_map(|it| [(it, 37), (it, 1500)]) {
        let arguments = Arguments { sizes: vec![size; 2], params: vec![] };
        let (pipeline, regions) = normalize(&pipeline, &arguments).unwrap();
        let scheduler = Scheduler::Auto { strategy, workgroup_bytes: target.limits.workgroup_bytes };
        let attempt = Attempt { written: None, scheduler };
        let placed = schedule_and_place(&pipeline, &arguments, &regions, attempt, target).unwrap();
        let plan = lower_and_verify(placed, attempt, target, || Ok(None)).unwrap().plan;
        let largest = plan.kernels.iter().map(|kernel| kernel.values.len()).max().unwrap();
        assert!(largest < 30_000, "{strategy:?} at {size}: {largest} values");
    }
}
