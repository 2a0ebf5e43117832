//! The reference back end, against results that follow from the language's rules.

use tintype_cpu::{Outcome, reference};
use tintype_ir::Scalar;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate;
use tintype_plan::Messages;

use crate::{at_sizes, func};

fn run(source: &str) -> Result<Outcome, Diagnostic> {
    let (pipeline, arguments) = at_sizes(source, &[]);
    reference::run(&pipeline, &arguments, &[])
}

fn values(source: &str) -> Vec<f64> {
    let output = run(source).unwrap().outputs.remove(0);
    output.scalars().map(Scalar::to_f64).collect()
}

/// `n` is -7 and `v` is -2.5: as params, and again as values that differ from point to point.
#[test]
fn operations_follow_the_language_definition() {
    for (expression, expected) in [
        ("n / 2", -4.0),
        ("n / -2", 4.0),
        ("n % -2", 1.0),
        ("n / (n + 7) + n % (n + 7)", 0.0),
        ("(n + 7 - 2147483647 - 1) / -1", -2147483648.0),
        ("u8(n) + 10", 3.0),
        ("i8(n) * 20", 116.0),
        ("u32(n) / 2", 2147483644.0),
        ("n >> 1", -4.0),
        ("u16(n) << 14", 16384.0),
        ("abs(i8(n - 121))", -128.0),
        ("absd(i8(n - 121), 127)", 255.0),
        ("popcount(i8(n))", 6.0),
        ("count_leading_zeros(u16(-n))", 13.0),
        ("count_trailing_zeros(u8(n + 7))", 8.0),
        ("u32(n) > 5", 1.0),
        ("mux(n, 1, 2, 3)", 3.0),
        ("i32(v)", -2.0),
        ("u8(v)", 0.0),
        ("i32(v * -1e20)", 2147483647.0),
        ("round(v)", -2.0),
        ("fract(v)", -0.5),
        ("v % 2", 1.5),
        ("pow(v, 3)", -15.625),
        ("f16(v - 2047)", -2050.0),
        ("sum(i * n for i in 0..4 if i != 2)", -28.0),
        ("product(n for i in 3..0)", 1.0),
        ("argmin(i % 2 + n for i in rev(0..6))[0]", 4.0),
        ("argmax(i32(i + j == 2) * -n for i in 0..3, j in 0..3 if j > 0)[1]", 1.0),
    ] {
        let source = format!("param n: i32 = -7\nparam v: f32 = -2.5\nf() = {expression}\noutput f[]");
        let (pipeline, arguments) = at_sizes(&source, &[]);
        let value = pipeline.funcs[func(&pipeline, "f")].stages[0].values[0];
        assert_eq!(evaluate::constant(&pipeline, &arguments, value).to_f64(), expected, "{expression}");
        let source =
            format!("f(x) = {{ let n = max(x - 8, -7); let v = max(x - 3.5, -2.5); {expression} }}\noutput f[2]");
        assert_eq!(values(&source), [expected; 2], "{expression}");
    }
}

#[test]
fn updates_run_in_sequence() {
    assert_eq!(values("f(x) = x\nf(i) += f(i + 1) for i in rev(0..4)\noutput f[5]"), [10.0, 10.0, 9.0, 7.0, 4.0]);
    assert_eq!(values("f(x) = 0\nf(i * i % 5) += 1 for i in 0..10 if i != 1\noutput f[5]"), [2.0, 3.0, 0.0, 0.0, 4.0]);
    let fibonacci = "f(x) = (x, 1)\nf(x) = (f(x)[1], f(x)[0] + f(x)[1]) for i in 0..6\ng(x) = f(x)[0]\noutput g[2]";
    assert_eq!(values(fibonacci), [8.0, 13.0]);
}

#[test]
fn rows_of_any_length_and_direction_are_read_and_written() {
    for (width, height) in [(1, 1), (3, 1100), (513, 2), (1024, 1)] {
        let source =
            format!("g(x, y) = x + 2000 * y\nf(x, y) = g(9 - x, 2 * y) + g(x / 2, y)\noutput f[{width}, {height}]");
        let expected = (0..height).flat_map(|y| (0..width).map(move |x| f64::from(9 - x + x / 2 + 6000 * y)));
        assert_eq!(values(&source), expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_long_float_sum_stays_accurate() {
    assert_eq!(values("f() = sum(0.1 + i * 0.0 for i in 0..100000)\noutput f[]"), [10000.0]);
}

#[test]
fn sparse_and_unbounded_funcs_are_evaluated_on_demand() {
    let source = "
        level[0](x, y) = x + y
        repeat j in 1..=2000 { level[j](x, y) = level[j - 1](x + 1, y) }
        f(x) = level[2000](x * 100000000, x * 100000000) + level[2000](x * 2000000000, 0)
        output f[3]";
    let expected = (0..3).map(|x: i32| f64::from((x * 200_000_000 + 4000).wrapping_add(x.wrapping_mul(2_000_000_000))));
    assert_eq!(values(source), expected.collect::<Vec<_>>());
}

#[test]
fn a_func_too_large_to_store_is_an_error() {
    let error = run("g(x, y) = 0\ng(0, 0) = 1\nf(x) = g(x * 999999, x * 999999)\noutput f[2]").unwrap_err();
    assert_eq!(
        error.message,
        "there isn't enough memory to store `g`: its extents are [1000000, 1000000], which takes 4000.0 GB"
    );
}

#[test]
fn outputs_may_be_inputs_or_empty_and_data_is_checked() {
    let (pipeline, arguments) = at_sizes("input a: i8[W]\nf(x) = a(x)\noutput a[2]\noutput f[0]", &[("W", 3)]);
    let ramp = |length: i8| Array::from(Vec::from_iter((0..length).map(|index| -index)));
    assert_eq!(reference::run(&pipeline, &arguments, &[&ramp(3)]).unwrap().outputs, [ramp(2), ramp(0)]);
    let error = reference::run(&pipeline, &arguments, &[&ramp(2)]).unwrap_err();
    assert_eq!(error.message, "`a` needs data of type i8 with the extents [3]");
}

#[test]
fn prints_are_bounded() {
    let Messages { prints, dropped_prints, .. } =
        run("f(x) = print(x, \"of\", 0.5)\noutput f[70000]").unwrap().messages;
    assert_eq!((prints[3].as_str(), prints.len(), dropped_prints), ("3 of 0.5", 65536, 70000 - 65536));
}

#[test]
fn a_require_fails_only_where_conditions_and_filters_pass() {
    let failure =
        |body: &str| run(&format!("{body}\noutput f[9]")).unwrap().messages.failure.map(|error| error.message);
    assert_eq!(failure("f(x) = require(x < 7, x, \"at\", x)").unwrap(), "a requirement failed: at 7");
    assert_eq!(failure("f(x) = sum(require(x < 7, x, \"at\", x) for i in 0..3 if x < 7)"), None);
    assert_eq!(failure("f(x) = 0\nf(x) += require(x < 7, x, \"at\", x) if x < 7"), None);
}

#[test]
fn a_loop_invariant_reduction_is_hoisted() {
    let source = "f(x, y) = x + sum(print(i * y) for i in 0..100) + argmax(i % 70 for i in 0..100)[0]\noutput f[50, 2]";
    assert_eq!(values(source)[48..52], [117.0, 118.0, 5019.0, 5020.0]);
    assert_eq!(run(source).unwrap().messages.prints.len(), 200);
}

/// Without remembering values, each point would take 2^40 evaluations.
#[test]
fn a_chain_of_stencils_at_an_unbounded_index_takes_polynomial_time() {
    let source = "far(x) = 0
        far(x) += 1000 * x
        u[0](x) = i64(x)
        repeat j in 1..=40 { u[j](x) = u[j - 1](x - 1) + u[j - 1](x + 1) }
        f(x) = u[40](far(x)) >> 40
        output f[3]";
    assert_eq!(values(source), [0.0, 1000.0, 2000.0]);
}
