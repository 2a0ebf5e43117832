//! Histograms, scatters and selections: each runs in parallel however it is spelled, or a warning says why not.

use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Shape, Space, Stmt, Target, Word};

use crate::cases::CaseRun;
use crate::conformance::agrees;

const INPUTS: &str = "
input img: u8[W, H]
input v: f32[W, H]
bin(x, y) = img(x, y) / 16
tied(x, y) = select(img(x, y) % 16 < 2, nan, floor(v(x, y) * 3))
";
const LARGE: &str = "W=1000,H=700";

/// `AT` is the Func at its place, and `STEPS` the loops over the image.
fn case(body: &str, sizes: &str) -> CaseRun {
    let body = body.replace("AT", "f(bin(x, y))").replace("STEPS", "for x in 0..W, y in 0..H");
    CaseRun::new("scatter", &format!("{INPUTS}{body}"), sizes)
}

#[track_caller]
fn assert_parallel_and_right(body: &str) {
    let compiled = case(body, LARGE).compiled(Target::WEBGPU).unwrap();
    let longest = compiled.plan.kernels.iter().map(Kernel::thread_operations).max().unwrap();
    assert!(longest < 100_000 && compiled.warnings.is_empty(), "{body}: {longest} operations in a thread");
    let small = case(body, "W=21,H=5");
    let compiled = small.compiled(Target::WEBGPU).unwrap();
    agrees(&small, &compiled.plan).unwrap_or_else(|fault| panic!("{body}: {fault}"));
    assert!(small.with_schedule(&compiled.schedule()).compile().unwrap().kernels.len() == compiled.plan.kernels.len());
}

#[test]
fn an_accumulation_runs_in_parallel_in_any_spelling() {
    for (initial, update) in [
        ("0", "AT = select(img(x, y) % 2 == 0, AT + 1, AT) STEPS"),
        ("1.0", "AT = v(x, y) - (2 - select(x > 3, AT + 1, AT - 0.5)) STEPS"),
        ("u8(9)", "AT = img(x, y) STEPS if y != 2 && !(img(x, y) <= AT)"),
        ("1.5", "AT = select(tied(x, y) < AT, tied(x, y), AT) STEPS"),
    ] {
        assert_parallel_and_right(&format!("f(b) = {initial}\n{update}\noutput f[16]"));
    }
    assert_parallel_and_right(
        "f(b) = (0, 0.0, i8(0))\nAT = (AT[0] + x, max(AT[1], v(x, y)), min(AT[2], i8(img(x, y)))) STEPS
        out(b, c) = mux(c, f(b)[0], f(b)[1], f(b)[2])\noutput out[16, 3]",
    );
}

#[test]
fn ties_and_nan_come_out_as_in_the_serial_order() {
    let (key, new) = ("tied(x, y)", "(tied(x, y), y * W + x)");
    for (place, initial, value) in [
        ("AT", "1.0", format!("select({key} > AT[0], {new}, AT)")),
        ("AT", "nan", format!("select(AT[0] < {key}, AT, {new})")),
        ("f(0)", "1.0", format!("select({key} <= f(0)[0], {new}, f(0))")),
        ("f(0)", "0.0", format!("select(f(0)[0] >= {key}, f(0), {new})")),
    ] {
        assert_parallel_and_right(&format!(
            "f(b) = ({initial}, -1)\n{place} = {value} STEPS\nout(b) = f(b)[1]\noutput out[16]"
        ));
    }
}

#[test]
fn the_last_assignment_wins() {
    assert_parallel_and_right("f(b) = -1.0\nAT = v(x, y) for x in 0..W, y in rev(0..H) if x % 3 != 0\noutput f[20]");
    let rows = "f(x, b) = 0.0\nf(x, bin(0, y)) = v(x, y) for y in 0..H\noutput f[W, 16]";
    assert_parallel_and_right(rows);
    let plan = case(rows, LARGE).compile().unwrap();
    assert!(plan.buffers.iter().any(|buffer| buffer.name.ends_with("winner") && buffer.bytes <= 256));
}

#[test]
fn steps_that_keep_to_their_own_places_need_no_search() {
    let kernels = |update: &str| {
        let body = format!("f(i, j) = 0.0\n{update}\nout(i, j) = f(i, j)\noutput out[W, 3]");
        assert_parallel_and_right(&body);
        case(&body, LARGE).compile().unwrap().kernels.iter().any(|kernel| kernel.name.contains("winner"))
    };
    assert!(!kernels("f(y * W + x, 0) = v(x, y) STEPS"));
    assert!(!kernels("f((x + 3 * y) % W, y) = v(x, y) STEPS"));
    assert!(!kernels("f(n % W, n / W) = f32(n) for n in 0..W * H"));
    assert!(kernels("f(y * (W - 1) + x, 0) = v(x, y) STEPS"));
}

fn update(body: &str, sizes: &str, target: Target) -> Kernel {
    let plan = case(body, sizes).compile_for(target).unwrap();
    plan.kernels.iter().find(|kernel| kernel.name == "f.update(0)").unwrap().clone()
}

#[test]
fn large_histograms_take_many_workgroups_with_bins_of_their_own() {
    for body in [
        "f(b, t) = 0\nf(img(x, 540 * t + y), t) += 1 for x in 0..W, y in 0..540\noutput f[256, 4]",
        "f(a, b) = 0\nf(img(x, y), img(x, H - 1 - y)) += 1 STEPS\noutput f[256, 256]",
        "f(b, i, j) = 0.0\nf(bin(x, y), x / 64, y / 64) += v(x, y) STEPS\noutput f[16, 60, 34]",
    ] {
        let kernel = update(body, "W=3833,H=2160", Target::H100_VULKAN);
        assert!(kernel.workgroups() >= 64 && kernel.workgroup_bytes() > 0, "{body}");
    }
}

#[test]
fn floats_are_added_natively_where_the_target_can() {
    fn swaps_in_buffer(kernel: &Kernel, block: &[Stmt]) -> bool {
        block.iter().any(|stmt| match *stmt {
            Stmt::AtomicUpdate { memory, .. } => kernel.memories[memory].space != Space::Workgroup,
            _ => stmt.inner_blocks().any(|inner| swaps_in_buffer(kernel, inner)),
        })
    }
    let body = "f(b) = (0, 0.0)\nf(i32(img(x, y)) * 4000 + x % 1000) += (1, v(x, y)) STEPS
        out(b) = f(b)[1] / f(b)[0]\noutput out[1021000]";
    let is_native = |target| {
        let kernel = update(body, LARGE, target);
        let adds_floats = kernel.memories.iter().any(|memory| {
            (memory.shape, memory.element) == (Shape::Atomic, Word::F32) && memory.space != Space::Workgroup
        });
        assert_eq!(adds_floats, !swaps_in_buffer(&kernel, &kernel.body));
        adds_floats
    };
    assert_eq!([Target::H100_CUDA, Target::H100_VULKAN, Target::WEBGPU].map(is_native), [true, true, false]);
}

#[test]
fn without_float_atomics_a_crowded_bin_among_very_many_is_cached() {
    let run = case("f(b) = 0.0\nf(i32(img(x, y)) * 4000 + x % 1000) += v(x, y) STEPS\noutput f[1021000]", LARGE);
    assert!(run.compiled(Target::WEBGPU).unwrap().schedule().contains("gpu_cache_bins"));
}

#[test]
fn written_slices_and_copies_give_the_same_result() {
    let body = "f(a, b) = (0, 0.0)\nf(x % 3, bin(x, y)) += (1, v(x, y)) STEPS\nout(a, b) = f(a, b)[0] * f(a, b)[1]\noutput out[3, 16]";
    let schedule =
        "f.compute_root().update(0).split_bins(b, slice, 5).gpu_privatize(3).unroll(x, 4).gpu_tile(x, xo, xi, 4)";
    let run = case(body, "W=21,H=5").with_schedule(&format!("schedule {{ {schedule}.gpu_blocks(slice) }}"));
    agrees(&run, &run.compile_for(Target::H100_CUDA).unwrap()).unwrap();
}

#[test]
fn unrolled_native_float_sums_beside_integers_are_right() {
    let body = "f(b) = (0, 0.0, 9.0)\nAT = (AT[0] + 1, AT[1] + v(x, y), min(AT[2], v(x, y) - 0.5)) STEPS if x != 3
        out(b, c) = mux(c, f(b)[0], f(b)[1], f(b)[2])\noutput out[16, 3]";
    for directive in ["atomic()", "gpu_privatize(2)", "gpu_cache_bins(6)"] {
        let schedule = format!("schedule {{ f.compute_root().update(0).{directive}.unroll(x, 4).gpu_threads(x) }}");
        let run = case(body, "W=45,H=9").with_schedule(&schedule);
        agrees(&run, &run.compile_for(Target::H100_VULKAN).unwrap()).unwrap();
    }
}

#[test]
fn illegal_scatter_schedules_are_refused() {
    for (update, directives, words) in [
        ("AT += 1", "gpu_privatize(33)", "at most 32 copies"),
        ("f(i32(img(x, y)) * 99) += 1", "gpu_privatize(1).gpu_threads(x)", "by `split_bins`"),
        ("AT = AT * 3 + 1", "gpu_privatize(1)", "must stay in order"),
        ("AT += 1", "unroll(x, 2).split_bins(b, slice, 4)", "scheduled already"),
        ("AT += 1", "gather()", "either assign or keep"),
        ("AT = print(x)", "gather()", "`print`"),
        ("AT = x", "best_key()", "doesn't scatter by a key"),
        ("AT = x", "last_nan()", "no NaN replaces"),
    ] {
        let run = case(
            &format!("f(b) = 0\n{update} STEPS\noutput f[16]\nschedule {{ f.update(0).{directives} }}"),
            "W=9,H=9",
        );
        let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
        let Diagnostic { message, hints, .. } = compile(&run.pipeline, &run.arguments, &options).err().unwrap();
        assert!(format!("{message} {}", hints.concat()).contains(words), "{directives}: {message}");
    }
}

#[test]
fn a_long_serial_update_is_warned_of_with_its_cause() {
    let warnings = |update: &str, sizes: &str| {
        let compiled = case(&format!("f(b) = 0.0\n{update}\noutput f[16]"), sizes).compiled(Target::H100_CUDA).unwrap();
        compiled.warnings.into_iter().map(|warning| warning.message).collect::<Vec<_>>()
    };
    for (update, cause) in [
        ("AT = sin(AT) + v(x, y) STEPS", "doesn't combine the old value"),
        ("f(b) = sin(f(b)) + v(x, y) STEPS", "doesn't combine the old value"),
        ("AT += f(0) STEPS", "reads another place"),
        ("AT += 1 STEPS if AT < 99", "whether a step takes place"),
        ("f(clamp(i32(f(0)), 0, 15)) += v(x, y) STEPS", "the place that a step writes"),
        ("AT = print(v(x, y)) STEPS", "`print`"),
    ] {
        let found = warnings(update, LARGE);
        assert!(matches!(&found[..], [only] if only.contains("700000 steps") && only.contains(cause)), "{found:?}");
    }
    assert_eq!(warnings("AT += f(0) STEPS", "W=50,H=50"), [""; 0]);
    let accepted = "f(b) = 0.0\nAT += f(0) STEPS\noutput f[16]\nschedule auto { f.update(0).gpu_single_thread() }";
    assert!(case(accepted, LARGE).compiled(Target::H100_CUDA).unwrap().warnings.is_empty());
}
