//! Lowering restarts a kernel once for each assumption that proves wrong, and otherwise not at all.

use tintype_plan::Target;

use crate::cases::CaseRun;
use crate::conformance::agrees;

const BLUR: &str = "input img: f32[W, H]
    edge = repeat_edge(img)
    across(x, y) = edge(x - 1, y) + edge(x + 1, y)
    out(x, y) = across(x, y - 1) + across(x, y + 1)
    output out[W, H]";

/// Also checks the final plan's results.
#[track_caller]
fn restarts(algorithm: &str, schedule: &str) -> usize {
    let run = CaseRun::new("restarts", &format!("{algorithm}\nschedule {{\n{schedule}\n}}"), "W=24,H=16");
    let compiled = run.compiled(Target::WEBGPU).unwrap();
    agrees(&run, &compiled.plan).unwrap();
    compiled.lowering_restarts()
}

#[test]
fn a_kernel_whose_assumptions_hold_is_lowered_once() {
    assert_eq!(restarts(BLUR, "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)"), 0);
}

#[test]
fn a_producer_with_more_threads_enlarges_the_workgroup() {
    let schedule = "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\nacross.compute_at(out, xo).gpu_threads(x, y)";
    assert_eq!(restarts(BLUR, schedule), 1);
}

#[test]
fn a_float_atomic_redeclares_its_buffer() {
    let bins = "input img: f32[W, H]\nbins(b) = 0.0\nbins(i % 4) += img(i, 0) for i in 0..W\noutput bins[4]";
    assert_eq!(restarts(bins, "bins.update(0).atomic().gpu_threads(i)"), 1);
}

#[test]
fn too_many_bindings_are_read_through_a_copy() {
    let inputs: String = (0..8).map(|input| format!("input a{input}: f32[W, H]\n")).collect();
    let sum = (0..8).map(|input| format!("a{input}(x, y)")).collect::<Vec<_>>().join(" + ");
    let algorithm = format!("{inputs}out(x, y) = {sum}\noutput out[W, H]");
    assert_eq!(restarts(&algorithm, "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)"), 1);
}

#[test]
fn a_sliding_window_grows_to_its_largest_footprint() {
    let sliding = "out.gpu_tile(x, xo, xi, 8).reorder(y, xi, xo)\nacross.store_at(out, xi).compute_at(out, y)";
    assert_eq!(restarts(BLUR, sliding), 1);

    // Each unrolled iteration but the first needs one row more than the one before.
    let widening = "input img: f32[W, H]
        twice(x, y) = img(x, y) * 2
        out(x, y) = twice(x, y) + twice(x, 2 * y)
        output out[W, 6]";
    let unrolled = sliding.replace("across", "twice") + "\nout.unroll(y)";
    assert_eq!(restarts(widening, &unrolled), 5);
}
