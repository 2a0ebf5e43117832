//! Exact totals and indices: which get a wider type, and that every schedule keeps them exact.
//!
//! The cases in `tests/numbers` hold each back end to results that were computed elsewhere.

use tintype_compiler::compile::{self, Options, ScheduleChoice};
use tintype_cpu::{interpret, reference};
use tintype_ir::array::Array;
use tintype_ir::normalize::normalize;
use tintype_ir::{Scalar, Type};
use tintype_plan::Target;

use crate::cases::{CaseRun, check_each_under};

/// The widest integer that any needed Func computes with.
fn widest(run: &CaseRun) -> u32 {
    let pipeline = normalize(&run.pipeline, &run.arguments).unwrap().0;
    let stages = pipeline.realization_order().into_iter().flat_map(|func| &pipeline.funcs[func].stages);
    let types = pipeline.exprs.reachable(stages.flat_map(|stage| stage.roots())).into_iter();
    types.map(|expr| pipeline.exprs[expr].ty).filter(|ty| ty.is_integer()).map(Type::bits).max().unwrap()
}

#[test]
fn no_app_needs_64_bits() {
    check_each_under("bench", "apps", |run| if widest(run) == 64 { Err("it does".into()) } else { Ok(()) });
}

#[test]
fn only_what_may_overflow_32_bits_is_widened() {
    let total = "total() = sum(i32(v(i, j)) for i in 0..W, j in 0..H)";
    let counts = "count(b) = 0; count(v(i, j)) += 1 for i in 0..W, j in 0..H";
    for (body, sizes, bits) in [
        (format!("{total}; out() = total() / (W * H)"), "W=4000,H=2000", 32),
        (format!("{total}; out() = total() / (W * H)"), "W=4000,H=3000", 64),
        (format!("{total}; out() = i32(total()) / 2"), "W=4000,H=3000", 32),
        (format!("{total}; out() = u8(total() >> 24)"), "W=4000,H=3000", 32),
        (format!("{total}; out() = u8(total() >> 25)"), "W=4000,H=3000", 64),
        (format!("{total}; out() = total() & 255"), "W=4000,H=3000", 32),
        (format!("{counts}; count(b) += count(b - 1) for b in 1..256; out() = count(255) / 2"), "W=8000,H=6000", 32),
        (format!("{counts}; out() = sum(count(b) for b in 0..256)"), "W=8000,H=6000", 32),
        (format!("{counts}; out() = sum(count(0) for b in 0..256)"), "W=8000,H=6000", 64),
        ("out() = maximum(v(i * 48000 / 48001, 0) for i in 0..W)".into(), "W=40000,H=1", 32),
        ("out() = maximum(v(i * 48000 / 48001, 0) for i in 0..W)".into(), "W=50000,H=1", 64),
        // One plan serves every value of the param.
        ("param k: i32 = 1; out() = sum(k for i in 0..W) / 2".into(), "W=9,H=1", 64),
        ("param k: i32 = 1 in 0..9; out() = sum(k for i in 0..W) / 2".into(), "W=9,H=1", 32),
    ] {
        let run = CaseRun::new("width", &format!("input v: u8[W, H]\n{body}\noutput out[]"), sizes);
        assert_eq!(widest(&run), bits, "{body} at {sizes}");
    }
}

/// The first element of the output from the reference, and from the interpreter under each choice of schedule.
fn results(source: &str, element: Scalar) -> Vec<Scalar> {
    let run = CaseRun::new("total", source, "N=100");
    let input = Array::from_fn(element.ty, vec![100], |_| element);
    let mut outcomes = vec![reference::run(&run.pipeline, &run.arguments, &[&input]).unwrap()];
    for schedule in [ScheduleChoice::File, ScheduleChoice::Auto, ScheduleChoice::Naive] {
        let compiled = compile::compile(&run.pipeline, &run.arguments, &Options { target: Target::WEBGPU, schedule });
        outcomes.push(interpret::run(&compiled.unwrap().plan, &run.arguments.params, &[&input]).unwrap().outcome);
    }
    outcomes.iter().map(|outcome| outcome.outputs[0].get(0)).collect()
}

/// Totals of 20,000 elements of `v`, in `t`, each with a schedule.
const TOTALS: [(&str, &str); 10] = [
    ("t(b) = sum(v(i % N) for i in 0..20000)", ""),
    ("t(b) = ZERO; t(b) += v(i) for i in 0..N, j in 0..200", "t.compute_root()"),
    ("t(b) = ZERO; t(b) += v(i % N) for i in rev(0..40000) if i % 2 == 0", "t.compute_root().update(0).unroll(i, 3)"),
    ("t(b) = ZERO; t(i / 20000) += v(i % N) for i in 0..20001", "t.compute_root()"),
    (
        "t(b) = ZERO; t(i / 20000) += v(i % N) for i in 0..20001",
        "t.compute_root().update(0).atomic().gpu_tile(i, io, ii, 64)",
    ),
    (
        "t(b) = ZERO; t(i / 20000) += v(i % N) for i in 0..20001",
        "t.compute_root().update(0).gpu_privatize(2).split(i, io, i, 10000).split(i, i, ii, 64).gpu_blocks(io).gpu_threads(ii)",
    ),
    (
        "t(b) = ZERO; t(i / 10000) += v(i % N) for i in 0..10001; t(i / 10000) += v(i % N) for i in 0..10001",
        "t.compute_root().update(0).gpu_privatize(1).gpu_tile(i, io, ii, 4)",
    ),
    ("s(x) = v(x % N); s(i) += s(i - 1) for i in 1..20000; t(b) = s(19999)", "s.compute_root().update(0).unroll(i, 8)"),
    ("s(x) = v(x % N); s(i) += s(i + 1) for i in rev(0..19999); t(b) = s(0)", "s.compute_root()"),
    (
        "s(x, y) = v(x % N); s(i, y) += s(i - 1, y) for i in 1..20000; t(b) = max(s(19999, 0), s(19999, 1))",
        "s.compute_root().update(0).reorder(y, i).gpu_single_thread()",
    ),
];

fn means(element: Scalar) -> impl Iterator<Item = (String, Scalar)> {
    let ty = element.ty;
    TOTALS.into_iter().flat_map(move |(body, schedule)| {
        let body = body.replace("ZERO", &format!("{ty}(0)"));
        let source = format!("input v: {ty}[N]\n{body}\nout() = t(0) / 20000\noutput out[]\nschedule {{ {schedule} }}");
        results(&source, element).into_iter().map(move |mean| (source.clone(), mean))
    })
}

#[test]
fn an_integer_total_is_exact_under_every_schedule() {
    for element in [Scalar::from_i64(Type::U16, 65535), Scalar::i32(-2_000_000_001)] {
        means(element).for_each(|(source, mean)| assert_eq!(mean, element, "{source}"));
    }
}

/// Added up plainly, these are off by two parts in 10,000.
#[test]
fn the_error_of_a_float_total_does_not_grow() {
    for (source, mean) in means(Scalar::from_f64(Type::F32, 0.1)) {
        assert!((mean.to_f64() / 0.1 - 1.0).abs() < 5e-6, "{source} gives {mean}");
    }
}

#[test]
fn an_infinite_term_gives_an_infinite_total() {
    let infinity = Scalar::from_f64(Type::F32, f64::INFINITY);
    means(infinity).for_each(|(source, mean)| assert_eq!(mean, infinity, "{source}"));
}

#[test]
fn a_clamp_of_a_cast_float_replaces_its_tests_and_changes_no_value() {
    let source = |value: &str| format!("input v: f32[N]\nout(x) = {value}\noutput out[1]");
    for (value, selects) in [
        ("clamp(i32(v(x)), 0, 7)", 0),
        ("min(max(i32(v(x)), 2), 7)", 0),
        ("clamp(i32(v(x)), -3, 7)", 1),
        ("max(min(i32(v(x)), -3), 0)", 0),
        ("min(i32(v(x)), 2147483600)", 2),
        ("max(i32(v(x)), 1)", 1),
    ] {
        let plan = CaseRun::new("cast", &source(value), "N=1").compile().unwrap();
        assert_eq!(plan.listing().text.matches("select(").count(), selects, "{value}");
        for float in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e9, -3e9, -2.5, -0.5, 2.5, 7.5] {
            let results = results(&source(value), Scalar::from_f64(Type::F32, float));
            assert!(results.iter().all(|&result| result == results[0]), "{value} of {float}: {results:?}");
        }
    }
}
