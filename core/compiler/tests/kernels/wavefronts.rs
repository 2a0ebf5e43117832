//! `wavefront`: rows, diagonals and runs, parted by barriers or by dispatches.

use tintype_compiler::compile::ScheduleChoice;
use tintype_cpu::interpret;
use tintype_plan::{Target, Verified};

use crate::cases::CaseRun;
use crate::conformance::agrees;
use crate::pasting::pastes;

const SEAM: &str = "s(i, j) += min(s(i - 1, j - 1), s(i, j - 1), s(i + 1, j - 1)) for i in 0..W, j in 1..H";
const ALIGNMENT: &str = "s(i, j) += min(s(i - 1, j), s(i, j - 1), s(i - 1, j - 1)) for i in 1..W, j in 1..H";
const DIFFUSION: &str = "s(i, j) = s(i, j) + s(i + 1, j) / 2 + s(i - 1, j - 1) / 4 for i in rev(0..W), j in 0..H";
const VITERBI: &str = "s(i, j) = max(s(i, j), s(k, j + 1) + absd(i, k)) for k in 0..W, i in 0..W, j in rev(0..H - 1)";
const ECHO: &str = "s(i, y) += s(i - 5, y) / 2 - s(i - 7, y) for i in 7..W";

fn run_of(ty: &str, update: &str, schedule: &str, sizes: &str) -> CaseRun {
    let source =
        format!("input v: u8[W, H]\ne = repeat_edge(v)\ns(x, y) = {ty}(e(x, y))\n{update}\noutput s[W, H]\n{schedule}");
    CaseRun::new("waves", &source, sizes)
}

#[track_caller]
fn checked(ty: &str, update: &str, directives: &str) -> Verified {
    let run = run_of(ty, update, &format!("schedule {{ s.update(0).wavefront(){directives} }}"), "W=19,H=7");
    let plan = run.compile().unwrap_or_else(|error| panic!("{update}: {error}"));
    agrees(&run, &plan).unwrap_or_else(|error| panic!("{update}{directives}: {error}"));
    pastes(&run, Target::WEBGPU, ScheduleChoice::File).unwrap();
    plan
}

#[test]
fn a_barrier_parts_the_waves_of_a_front_of_threads() {
    for (ty, update, directives) in [
        ("i32", SEAM, ".split(i, turn, t, 8).gpu_threads(t)"),
        ("u8", ALIGNMENT, ".gpu_threads(front)"),
        ("f32", DIFFUSION, ".split(front, t, lane, 2).unroll(lane).gpu_threads(t)"),
        ("u32", VITERBI, ".gpu_threads(i)"),
        ("i32", ECHO, ".gpu_threads(front).reorder(wave, y).gpu_blocks(y)"),
    ] {
        let plan = checked(ty, update, directives);
        assert!(plan.kernels[1].barriers_order_buffers && plan.steps.len() <= 3, "{update}");
    }
}

#[test]
fn a_dispatch_parts_the_waves_of_a_front_of_blocks() {
    for (update, directives, waves) in [(SEAM, ".gpu_tile(i, io, ii, 8)", 6), (ALIGNMENT, "", 23)] {
        assert_eq!(checked("i32", update, directives).steps.len() / 2, waves + usize::from(update == SEAM));
    }
}

#[test]
fn the_interpreter_finds_the_race_if_barriers_leave_buffers_unordered() {
    let run = run_of("i32", ALIGNMENT, "schedule { s.update(0).wavefront().gpu_threads(front) }", "W=9,H=7");
    let mut plan = (*run.compile().unwrap()).clone();
    plan.kernels[1].barriers_order_buffers = false;
    let (plan, inputs) = (tintype_plan::verify(plan, &Target::WEBGPU).unwrap(), run.inputs());
    let fault = interpret::run(&plan, &[], &inputs.iter().collect::<Vec<_>>()).map(drop).unwrap_err();
    assert!(fault.message.contains("in a race"), "{}", fault.message);
}

#[test]
fn what_would_race_is_refused() {
    for (update, directives, expected) in [
        ("s(i, y) += s(i - 1, y) for i in 1..W", ".wavefront()", "finds no waves"),
        ("s(i, j) += s(i / 2, j) for i in 0..W, j in 0..H", ".wavefront()", "finds no waves"),
        (SEAM, ".unroll(i, 2).wavefront()", "finds no waves"),
        (SEAM, ".wavefront().reorder(wave, i)", "would overlap"),
        (SEAM, ".wavefront().unroll(wave, 2)", "would overlap"),
        (ECHO, ".wavefront().reorder(wave, y).gpu_threads(front, y)", "would overlap"),
    ] {
        let run = run_of("i32", update, &format!("schedule {{ s.update(0){directives} }}"), "W=19,H=7");
        let error = run.compile().map(drop).expect_err(directives);
        assert!(error.contains(expected), "{update}{directives}: {error}");
    }
}

#[test]
fn the_scheduler_keeps_a_small_table_on_chip_and_a_large_one_in_its_buffer() {
    let small = run_of("i32", ALIGNMENT, "", "W=40,H=33");
    let plan = small.compile().unwrap();
    assert!(plan.kernels.iter().any(|kernel| kernel.workgroup_bytes() >= 40 * 33 * 4));
    agrees(&small, &plan).unwrap();
    pastes(&small, Target::WEBGPU, ScheduleChoice::Auto).unwrap();

    let large = run_of("f32", SEAM, "", "W=1920,H=1080").compiled(Target::H100_VULKAN).unwrap();
    assert!(large.warnings.is_empty() && large.plan.kernels[1].barriers_order_buffers);
}
