//! A kernel that would outlast the watchdog runs as several dispatches, with the same results.

use tintype_compiler::explain;
use tintype_plan::{Kernel, Plan, Splitting, Target, Watchdog};

use crate::cases::{CaseRun, check_each};
use crate::conformance::agrees;
use crate::emit::write_all;
use crate::platforms::{case, warnings};
use crate::serial::round_trip;

#[track_caller]
pub fn assert_within_watchdog(plan: &Plan, target: &Target) {
    assert!(plan.kernels.iter().all(|kernel| !kernel.is_too_long(&target.watchdog)));
    let submissions = plan.submissions(&target.watchdog);
    assert!(submissions.iter().all(|each| each.operations <= target.watchdog.kernel_operations));
    assert!(submissions.into_iter().flat_map(|each| each.steps).eq(0..plan.steps.len()));
}

fn has_phases(plan: &Plan) -> bool {
    plan.kernels.iter().any(|kernel| matches!(kernel.splitting, Splitting::Phases(_)))
}

#[test]
fn a_kernel_too_long_to_split_gets_a_warning() {
    let source = "hash(i) = 0\nhash(i) = hash(i) * 31 + (j ^ k) for j in 0..1 << 30, k in 0..1 << 20\noutput hash[1]";
    let compiled = CaseRun::new("days", source, "").compiled(Target::WEBGPU).unwrap();
    let expected = "the kernel for `hash` runs too long to be split, so a GPU's watchdog may stop it";
    let [serial, too_long] = warnings(&compiled)[..] else { panic!("{:?}", compiled.warnings) };
    assert!(serial.contains("in one thread"), "{serial}");
    assert_eq!((too_long, compiled.plan.steps.len()), (expected, 1));
}

#[test]
fn long_kernels_are_split_for_every_target() {
    for run in [case("long_kernel", "W=4032,H=3024"), case("long_thread", "N=30000000")] {
        for target in [Target::WEBGPU, Target::DESKTOP, Target::CUDA] {
            let compiled = run.compiled(target).unwrap();
            assert_within_watchdog(&compiled.plan, &target);
            assert!(compiled.plan.kernels.len() <= 4);
            assert!(warnings(&compiled).iter().all(|warning| warning.contains("steps in one thread")));
            write_all(&compiled.plan).unwrap();
            round_trip(&compiled.plan).unwrap();
            if !target.capabilities.subgroups {
                tintype_codegen::js::module(&compiled.plan).unwrap();
            }
            let opening = format!("runs as {} dispatches", compiled.plan.steps.len() / 2);
            assert!(explain::loops_text(&compiled).lines().next().unwrap().contains(&opening));
        }
    }
}

/// Splits the longest kernel of `run` by its grid, and then by its loops too. Says whether it ran in phases.
pub fn agrees_when_split(run: &CaseRun, target: Target) -> Result<bool, String> {
    let whole = run.compile_for(target)?;
    let most = |of: fn(&Kernel) -> u64| whole.kernels.iter().map(of).max().unwrap_or(0);
    let sliced = Watchdog { kernel_operations: most(Kernel::operations) / 2 + 1, ..target.watchdog };
    let phased = Watchdog { thread_operations: most(Kernel::thread_operations) / 3 + 1, ..sliced };
    let mut in_phases = false;
    for watchdog in [sliced, phased] {
        let plan = run.compile_for(target.with_watchdog(watchdog))?;
        // Else the kernels were too small to be split.
        if plan.steps.len() > whole.steps.len() {
            agrees(run, &plan)?;
        }
        in_phases |= has_phases(&plan);
    }
    Ok(in_phases)
}

#[test]
fn split_kernels_give_the_same_results() {
    let in_phases = std::cell::Cell::new(0);
    check_each("schedules", |run| {
        agrees_when_split(run, Target::WEBGPU).map(|has_phases| in_phases.set(in_phases.get() + u32::from(has_phases)))
    });
    assert!(in_phases.get() >= 5, "{}", in_phases.get());
}

#[test]
fn phases_spill_private_memory_workgroup_memory_and_live_values() {
    let sources = [
        // Loops in sequence, of which the second needs a value and a condition from the first. 307 is prime.
        "top(x) = maximum(img(i % W, x) for i in 0..307)
        out(x) = sum(img(i % W, x) / top(x) for i in 0..400 if top(x) > 0.9)
        output out[H]
        schedule { out.gpu_tile(x, xo, xi, 4) }",
        // A long loop inside another, with prints.
        "out(x) = sum(print_when(i == 2, sum((j ^ i) + x for j in 0..900), x) for i in 0..70)
        output out[3]
        schedule { }",
        // A scan in one thread, and atomics.
        "out(x) = 1.0
        out(i) = out(i - 1) * 0.5 + img(i % W, i % H) for i in 1..500
        bins(b) = 0
        bins(i32(img(i % W, j) * 7) % 8) += 1 for i in 0..300, j in 0..H
        output out[500]
        output bins[8]
        schedule { bins.update(0).atomic().gpu_threads(j) }",
        // A sliding window in workgroup memory, which outlives the iterations, and a large private array.
        "wide(x, y) = img(x % W, y % H) * 2
        own(x, k) = img(k % W, 0) + f32(x)
        out(x, y) = wide(x, y) + wide(x + 1, y + 2) + own(x, (x + y) % 300)
        output out[16, 200]
        schedule {
            out.gpu_tile(x, xo, xi, 8).reorder(xi, y, xo)
            wide.store_at(out, xo).compute_at(out, y).vectorize(x, 4).gpu_threads(x)
            own.compute_at(out, xi).bound(k, 0, 300)
        }",
        // A tile that is prefetched.
        "out(x, y) = sum(img(k % W, y % H) * img(x % W, k % H) for k in 0..1024)
        output out[32, 32]",
    ];
    for source in sources {
        let run = CaseRun::new("phases", &format!("input img: f32[W, H]\n{source}"), "W=23,H=9");
        let target = Target::WEBGPU.with_saturating_threads(8);
        assert_eq!(agrees_when_split(&run, target), Ok(true), "{source}");
    }
}

#[test]
fn a_kernel_with_no_binding_to_spare_is_split_too() {
    let sum = (0..7).map(|input| format!("a{input}((x + i) % 64)")).collect::<Vec<_>>().join(" + ");
    let inputs: String = (0..7).map(|input| format!("input a{input}: f32[64]\n")).collect();
    let source = format!("{inputs}out(x) = sum({sum} for i in 0..400)\noutput out[64]\nschedule {{ }}");
    assert_eq!(agrees_when_split(&CaseRun::new("full", &source, ""), Target::WEBGPU), Ok(true));
}
