//! Partitioned runs: interpreted under tiny limits, and only planned at the benchmarks' sizes.

use tintype_compiler::compile::{Compiled, Options, ScheduleChoice};
use tintype_compiler::partition;
use tintype_cpu::interpret;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::{Plan, Role, Target, Watchdog};

use crate::cases::{CaseRun, check_each, check_each_under, message};
use crate::conformance::agrees;
use crate::emit::write_all;
use crate::serial::round_trip;

const PHOTO: &str = "input img: f32[W, H]\n";

fn options(target: Target) -> Options {
    Options { target, schedule: ScheduleChoice::File }
}

fn compile(run: &CaseRun, target: Target, is_resident: bool) -> Result<Compiled, Diagnostic> {
    partition::compile(&run.pipeline, &run.arguments, &options(target), |_| is_resident)
}

fn binding(binding_bytes: u64) -> Target {
    Target::WEBGPU.with_binding_bytes(binding_bytes)
}

fn photo_run(source: &str) -> CaseRun {
    CaseRun::new("photo", &format!("{PHOTO}{source}"), "W=50,H=41")
}

/// Checks that the run is partitioned and agrees with the reference, with its ports resident and not.
#[track_caller]
fn partitioned(source: &str, target: Target) -> Compiled {
    let run = photo_run(source);
    let [_, for_arrays] = [true, false].map(|is_resident| {
        let compiled = compile(&run, target, is_resident).unwrap();
        assert!(compiled.plan.is_partitioned, "it runs in one piece");
        agrees(&run, &compiled.plan).unwrap();
        round_trip(&compiled.plan).unwrap();
        compiled
    });
    write_all(&for_arrays.plan).unwrap();
    for_arrays
}

fn largest_buffer(plan: &Plan) -> u64 {
    plan.buffers.iter().filter(|buffer| buffer.role != Role::Log).map(|buffer| buffer.bytes).max().unwrap()
}

fn copied_bytes(plan: &Plan) -> u64 {
    let copies = plan.kernels.iter().filter(|kernel| kernel.name.ends_with(".copy"));
    copies
        .map(|kernel| 16 * kernel.grid.iter().chain(&kernel.workgroup_size).map(|&n| u64::from(n)).product::<u64>())
        .sum()
}

#[test]
fn the_apps_run_at_their_benchmark_sizes_with_little_added() {
    check_each_under("bench", "apps", |run| {
        let target = Target::WEBGPU.with_watchdog(Watchdog::NONE);
        let plan = compile(run, target, false).map_err(message)?.plan;
        let whole =
            compile(run, target.with_binding_bytes(Target::DESKTOP.limits.binding_bytes), false).map_err(message)?.plan;
        let operations = |plan: &Plan| plan.kernels.iter().map(|kernel| kernel.operations() as f64).sum::<f64>();
        let (work, copied) =
            (operations(&plan) / operations(&whole), copied_bytes(&plan) as f64 / whole.memory_bytes() as f64);
        let port_buffers = plan.ports().buffers;
        // The scheduler may shape a part's kernels differently, so halos show more exactly in the memory.
        let overlap = plan.memory_bytes() as f64 / whole.memory_bytes() as f64;
        let is_cheap =
            work < 1.5 && overlap < 1.25 && copied < 0.1 && port_buffers.iter().all(|buffer| !buffer.is_streamed);
        is_cheap
            .then_some(())
            .ok_or(format!("{work} times the work, {overlap} times the memory, and {copied} of the memory is copied"))
    });
}

/// Some have a point that reads most of these small inputs.
#[test]
fn the_conformance_cases_agree_when_partitioned_or_are_refused() {
    let count = std::cell::Cell::new(0);
    for folder in ["apps", "language", "schedules"] {
        check_each(folder, |run| {
            if folder == "apps" && run.arguments.sizes.iter().any(|&size| size > 60) {
                return Ok(());
            }
            let target = binding(largest_buffer(&*run.compile()?) * 2 / 3);
            match compile(run, target, false) {
                Ok(compiled) => {
                    count.set(count.get() + usize::from(compiled.plan.is_partitioned));
                    agrees(run, &compiled.plan)
                }
                Err(refusal) if refusal.kind == DiagnosticKind::Limit => Ok(()),
                Err(error) => Err(message(error)),
            }
        });
    }
    assert!(count.get() > 100, "only {} runs were tiled", count.get());
}

#[test]
fn a_histogram_is_counted_once_in_parts() {
    let source = "bins(b) = 0
        bins(u8(img(x, y) * 16) % 16) += 1 for x in 0..W, y in 0..H
        out(x, y) = bins(u8(img(x, y) * 16) % 16)
        output out[W, H]";
    let (run, plan) = (photo_run(source), partitioned(source, binding(2000)).plan);
    let counts = interpret::run(&plan, &run.arguments.params, &[&run.inputs()[0]]).unwrap().evaluations;
    assert_eq!(counts[&("out".into(), 0)], 50 * 41);
    let steps: u64 =
        counts.iter().filter(|((name, stage), _)| name.starts_with("bins") && *stage == 1).map(|each| each.1).sum();
    assert!((50 * 41..2 * 50 * 41).contains(&steps), "{counts:?}");
}

#[test]
fn reductions_over_the_whole_image_are_cut() {
    for reduction in [
        "sum(img(i, j) for i in 0..W, j in 0..H)",
        "maximum(img(i, j) for i in 0..W, j in 0..H if i != j)",
        "f32(argmin(u8(img(i, j) * 9) for i in 0..W, j in rev(0..H))[1])",
        "f32(argmax(img(i, j) for i in 0..W, j in 0..H if j > 30)[0])",
        "sum(sum(img(i, j) for i in 0..W) * j for j in 0..H)",
    ] {
        partitioned(&format!("out(x, y) = img(x, y) + {reduction}\noutput out[W, H]"), binding(2000));
    }
}

#[test]
fn fission_keeps_the_order_of_a_loop_carried_dependence() {
    let source = "hash() = u32(7)
        hash() = hash() * 31 + u32(img(x, y) * 100) + u32(c) for x in 0..W, y in rev(0..H), c in 0..2
        output hash[]";
    partitioned(source, binding(2000));
}

#[test]
fn scans_along_both_dimensions_are_cut_each_their_own_way() {
    for ty in ["u8", "i16", "u32"] {
        let source = format!(
            "area(x, y) = {ty}(img(x, y) * 100)
            area(x, i) += area(x, i - 1) for i in 1..H
            area(i, y) += area(i - 1, y) for i in 1..W
            output area[W, H]"
        );
        partitioned(&source, binding(1000));
    }
}

#[test]
fn boundary_conditions_and_transposes_are_cut() {
    for edge in ["repeat_edge(img)", "mirror_image(img)", "mirror_interior(img)", "constant_exterior(img, 2)"] {
        let source = format!("edge = {edge}\nout(x, y) = edge(y - 2, x + 3) + edge(y + 2, x - 3)\noutput out[H, W]");
        partitioned(&source, binding(3000));
    }
}

#[test]
fn a_stored_func_keeps_the_bounds_of_its_values() {
    let source = "table shade: f32 = [1, 2, 4, 8]
        pair(x, y) = (clamp(i32(img(x, y) * 4), 0, 3), img(x, y))
        out(x, y) = shade(pair(x, y)[0]) * pair(x, y + 1)[1]
        output out[W, H - 1]
        schedule { pair.compute_root() }";
    partitioned(source, binding(3000));
}

#[test]
fn parts_follow_a_written_schedule() {
    let source = "edge = repeat_edge(img)
        rows(x, y) = edge(x - 1, y) + edge(x + 1, y)
        out(x, y) = rows(x, y - 1) + rows(x, y + 1)
        output out[W, H]
        schedule {
          out.gpu_tile(x, y, xo, yo, xi, yi, 7, 3)
          rows.compute_at(out, xo).gpu_threads(x, y)
          img.in().compute_at(out, xo).gpu_threads(_0, _1)
        }";
    let Compiled { plan, warnings, .. } = partitioned(source, binding(3000));
    assert_eq!(warnings, []);
    assert!(plan.kernels.iter().all(|kernel| kernel.workgroup_size == [9, 5, 1]));
}

#[test]
fn all_parts_share_the_log() {
    let source = r#"first(x, y) = print_when(x == y, img(x, y) * 0, "first", x)
        out(x, y) = print_when(x == 0, require(y < 100, first(x, y), "row", y), "out", y, y)
        output out[W, H]
        schedule { first.compute_root() }"#;
    partitioned(source, binding(3000));
    let run = photo_run(&source.replace("100", "40"));
    let plan = compile(&run, binding(3000), false).unwrap().plan;
    let messages = interpret::run(&plan, &run.arguments.params, &[&run.inputs()[0]]).unwrap().outcome.messages;
    assert_eq!(messages.failure.unwrap().message, "a requirement failed: row 40");
}

#[test]
fn the_memory_budget_is_kept() {
    let run = photo_run(
        "a(x, y, k) = img(x, y) * k
        b(x, y) = sum(a(x, y, k) for k in 0..4)
        output b[W, H]
        schedule { a.compute_root() }",
    );
    for (memory_bytes, is_streamed) in [(30_000, false), (6000, true)] {
        let plan = compile(&run, Target::WEBGPU.with_memory_bytes(memory_bytes), false).unwrap().plan;
        assert!(plan.memory_bytes() <= memory_bytes);
        assert!(plan.ports().buffers.iter().all(|buffer| buffer.is_streamed == is_streamed));
        agrees(&run, &plan).unwrap();
    }
    let refusal = compile(&run, Target::WEBGPU.with_memory_bytes(6000), true).err().unwrap().message;
    assert!(refusal.starts_with("this run needs 1") && refusal.contains("bytes of device memory"), "{refusal}");
}

#[test]
fn sizes_past_any_binding_are_planned() {
    let run = CaseRun::new("vast", &format!("{PHOTO}out(x, y) = img(x, y) * 2\noutput out[W, H]"), "W=50000,H=50000");
    let plan = compile(&run, Target::DESKTOP, false).unwrap().plan;
    assert_eq!(plan.kernels.len(), 5);
}

#[test]
fn a_schedule_is_checked_whatever_the_size_of_its_buffers() {
    let check = |schedule: &str, sizes| {
        let source =
            format!("{PHOTO}g(x, y) = img(x, y)\nf(x, y) = g(x, y)\noutput f[W, H]\nschedule {{ {schedule} }}");
        let run = CaseRun::new("vast", &source, sizes);
        let warnings = partition::check(&run.pipeline, &run.arguments, &options(binding(3000)));
        warnings.map(|warnings| warnings.len()).map_err(|error| error.kind)
    };
    // The first can be lowered, and the second only placed.
    for sizes in ["W=50,H=41", "W=50000,H=50000"] {
        assert_eq!(check("f.gpu_tile(x, xi, 8)", sizes), Ok(0));
        assert_eq!(check("g.unroll(x, 2)", sizes), Ok(1));
        assert_eq!(check("g.compute_at(f, z)", sizes), Err(DiagnosticKind::Schedule));
    }
}

#[test]
fn what_cannot_be_cut_is_refused_with_its_size() {
    let refusal = |source| compile(&photo_run(source), binding(3000), false).err().unwrap().message;
    assert_eq!(
        refusal("edge = repeat_edge(img)\nout(x, y) = edge(i32(img(x, y) * 9), i32(img(x, y) * 7))\noutput out[W, H]"),
        "`out` can't run in tiles: one point reads `img` over [0..50, 0..41], which takes 8528 bytes, \
         but a buffer holds at most 3000 bytes"
    );
    assert_eq!(
        refusal("out(x) = img(x % W, 0)\nout(i) += out(i - 1) for i in 1..1000\noutput out[1000]"),
        "`out` can't run in tiles: its updates need [0..1000] at once, which takes 4000 bytes, \
         but a buffer holds at most 3000 bytes"
    );
}

#[test]
fn more_inputs_than_bindings_are_gathered_a_tile_at_a_time() {
    let inputs: String = (1..8).map(|index| format!("input more{index}: f32[W, H]\n")).collect();
    let terms: String = (1..8).map(|index| format!(" + more{index}(x, y)")).collect();
    partitioned(&format!("{inputs}out(x, y) = img(x, y){terms}\noutput out[W, H]"), binding(10_000));
}

#[test]
fn a_running_total_of_many_images_does_not_keep_them_all() {
    let source = "step[0](x, y) = img(x, y)
        total[0](x, y) = 0.0
        repeat j in 1..=16 {
            step[j](x, y) = step[j - 1](x, y) * 0.9 + j
            total[j](x, y) = total[j - 1](x, y) + step[j](x, y)
        }
        out = total[16]
        output out[W, H]
        schedule { repeat j in 1..=16 { step[j].compute_root() } }";
    let (plan, image_bytes) = (partitioned(source, binding(5000)).plan, 50 * 41 * 4);
    assert!(plan.memory_bytes() < 8 * image_bytes, "{} images", plan.memory_bytes() / image_bytes);
}
