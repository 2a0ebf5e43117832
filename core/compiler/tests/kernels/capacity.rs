//! Plans for a capacity: each serves several sizes, with poison in its padding, and does only the work that they need.

use tintype_compiler::capacity::{self, CapacityPlan};
use tintype_compiler::compile::{Options, ScheduleChoice};
use tintype_cpu::interpret;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::Interval;
use tintype_plan::Target;

use crate::cases::CaseRun;
use crate::conformance::{is_as_on_the_reference, needs_no_clamps};
use crate::emit::write_all;

const UNSHARP: &str = include_str!("../../../../tests/conformance/apps/unsharp.tin");

fn run_of(source: &str, [width, height]: [i64; 2]) -> CaseRun {
    CaseRun::new("case", source, &format!("W={width},H={height}"))
}

fn compile(source: &str, greatest: [i64; 2], target: Target) -> Result<CapacityPlan, Diagnostic> {
    let (run, options) = (run_of(source, greatest), Options { target, schedule: ScheduleChoice::File });
    capacity::compile(&run.pipeline, &greatest.map(|size| Interval::new(1, size)), &run.arguments.params, &options)
}

fn on_image(body: &str) -> String {
    format!("input img: f32[W, H]\n{body}")
}

/// Checks one plan against the reference, at sizes that are wide, tall, tiny and at the capacity.
#[track_caller]
fn serves_all_sizes(body: &str) {
    let source = on_image(body);
    let plan = compile(&source, [40, 24], Target::H100_VULKAN.with_saturating_threads(8)).unwrap();
    write_all(&plan.compiled.plan).unwrap();
    for sizes in [[33, 9], [7, 22], [2, 2], [40, 24]] {
        let run = run_of(&source, sizes);
        let (fit, inputs) = (plan.fit(&run.arguments).unwrap_or_else(|| panic!("no fit for {sizes:?}")), run.inputs());
        let inputs: Vec<&Array> = inputs.iter().collect();
        let found = interpret::run_within(&plan.compiled.plan, &fit.shape, &fit.params, &inputs).unwrap();
        assert_eq!(is_as_on_the_reference(&run, &inputs, &found.outcome), Ok(()), "at {sizes:?}");
    }
}

#[test]
fn boundary_conditions_are_at_the_true_edges() {
    serves_all_sizes(
        "a = repeat_edge(img); b = mirror_image(img); c = repeat_image(img); d = constant_exterior(img, 5.0)
        f(x, y) = a(x + 2, y + 1) + 2 * b(x + 3, y - 3) + 4 * c(x - 1, y + 2) + 8 * d(x + 1, y + 1)
        output f[W, H]",
    );
}

#[test]
fn sizes_are_their_true_values() {
    serves_all_sizes(
        "flipped(x, y) = img(W - 1 - x, H - 1 - y) * (255.0 / (W * H)) + f32(W % 7) + select(W > H, 1, 0)
        square(x, y) = img(x + W / 4, y + H / 4) + f32(i64(W) * H)
        middle(x, y) = square(x + W / 4, y)
        resized(x, y) = img(x * W / 10, y * H / 10)
        output flipped[W, H]; output middle[W / 2, H / 2]; output resized[10, 10]
        schedule auto { square.compute_root() }",
    );
}

#[test]
fn reductions_and_histograms_end_at_the_true_extents() {
    serves_all_sizes(
        "mean(y) = sum(img(i, y) for i in 0..W) / W
        least(x) = minimum(img(x, j) for j in 0..H if j % 3 != 1)
        place() = argmax(img(i, j) for i in 0..W, j in 0..H)[1]
        count(b) = 0
        count(clamp(i32(img(i, j) * 8), 0, 7)) += 1 for i in 0..W, j in 1..H
        output mean[H]; output least[W]; output place[]; output count[8]",
    );
}

#[test]
fn scans_start_and_stop_at_the_true_ends() {
    serves_all_sizes(
        "f(x, y) = img(x, y)
        f(i, y) += f(i - 1, y) for i in 1..W
        f(x, j) = lerp(f(x, j + 1), f(x, j), 0.25) for j in rev(0..H - 1)
        g(x, y) = u32(img(x, y) * 9)
        g(i, y) += g(i + 1, y) for i in rev(0..W - 1)
        half(x, y) = img(x, y)
        half(i, y) = 0.0 for i in 0..W / 2
        output f[W, H]; output g[W, H]; output half[W, H]",
    );
}

#[test]
fn a_backward_scan_across_workgroups_starts_beyond_what_is_kept() {
    serves_all_sizes(
        "f(x, y) = img(x, y)
        f(i, y) += f(i + 1, y) for i in rev(0..W - 1)
        left(x, y) = f(x, y)
        output left[W / 2, H]
        schedule {
            left.bound(x, 0, W).split(x, block, t, 4).gpu_threads(t).gpu_blocks(block, y)
            f.compute_at(left, t).gpu_scan()
        }",
    );
}

#[test]
fn a_pyramid_has_the_true_extents_at_each_level() {
    serves_all_sizes(
        "level[0] = repeat_edge(img)
        repeat j in 1..=2 {
            half[j](x, y) = sum(level[j - 1](2 * x + a, 2 * y + b) for a in -1..=1, b in -1..=1)
            level[j] = repeat_edge(half[j], 0..=W >> j, 0..=H >> j)
        }
        f(x, y) = img(x, y) + level[1](x / 2 + 1, y / 2) + level[2](x / 4, y / 4 + 1)
        output f[W, H]",
    );
}

#[test]
fn a_requirement_sees_the_true_sizes() {
    let source = on_image("f(x, y) = require(W % 2 == 0, img(x, y), W)\noutput f[W, H]");
    let plan = compile(&source, [40, 24], Target::WEBGPU).unwrap();
    let fails = |width| {
        let run = run_of(&source, [width, 5]);
        let fit = plan.fit(&run.arguments).unwrap();
        let found = interpret::run_within(&plan.compiled.plan, &fit.shape, &fit.params, &[&run.inputs()[0]]);
        found.unwrap().outcome.messages.failure.is_some()
    };
    assert_eq!([10, 11].map(fails), [false, true]);
}

#[test]
fn what_padding_would_change_needs_exact_kernels() {
    for body in ["f(x, y) = print(img(x, y))", "f(x, y) = sum(img(i, y) for i in W / 2..W)"] {
        let refusal = compile(&on_image(&format!("{body}\noutput f[W, H]")), [40, 24], Target::WEBGPU).err();
        assert_eq!(refusal.map(|it| it.kind), Some(DiagnosticKind::Unsupported), "{body}");
    }
    let fits = |body: &str, sizes| {
        let source = on_image(body);
        compile(&source, [40, 24], Target::WEBGPU).unwrap().fit(&run_of(&source, sizes).arguments).is_some()
    };
    let fixed_read = "f(y) = img(9, y)\noutput f[H]";
    assert_eq!([[10, 5], [9, 5], [41, 5], [10, 0]].map(|sizes| fits(fixed_read, sizes)), [true, false, false, false]);
    let shrinking_loop = "f(y) = sum(img(0, y) for i in 0..50 - W)\noutput f[H]";
    assert_eq!([[40, 5], [39, 5]].map(|sizes| fits(shrinking_loop, sizes)), [true, false]);
}

#[test]
fn a_stencil_keeps_its_exact_kernel_and_dispatches_only_what_is_needed() {
    let (capacity, target) = ([3072, 2560], Target::H100_CUDA);
    let (plan, exact) = (compile(UNSHARP, capacity, target).unwrap(), run_of(UNSHARP, capacity).compile_for(target));
    let ([kernel], [exact]) = (&plan.compiled.plan.kernels[..], &exact.as_ref().unwrap().kernels[..]) else {
        panic!("one kernel each")
    };
    assert_eq!((kernel.grid, kernel.workgroup_size), (exact.grid, exact.workgroup_size));
    assert!(kernel.operations() * 10 <= exact.operations() * 11);
    assert_eq!((needs_no_clamps(&plan.compiled.plan), &kernel.repairs.zeros), (Ok(()), &exact.repairs.zeros));

    let fit = plan.fit(&run_of(UNSHARP, [1536, 640]).arguments).unwrap();
    assert_eq!(fit.shape.grids[0].iter().product::<u32>() * 8, kernel.grid.iter().product::<u32>());
}
