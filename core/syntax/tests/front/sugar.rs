//! Each piece of syntactic sugar, against the longhand that it stands for.

use tintype_ir::{Source, ValueRange};

use crate::{output_text, pipeline, run};

const INPUTS: &str = "input gray: i32[4, 3]\ninput rgb: i32[4, 3, 2]\ninput stack: i32[4, 3, 2, 2]\n";

/// Both programs define `f`, which is output at `extents`.
#[track_caller]
fn same(extents: &str, short: &str, long: &str) {
    let [short, long] = [short, long].map(|text| run(&format!("{INPUTS}{text}\noutput f[{extents}]")).outputs);
    assert_eq!(short, long);
}

#[test]
fn implicit_dimensions_let_one_def_serve_any_image() {
    let blur = "def blur(g) { e = repeat_edge(g); b(x, y, ...) = e(x - 1, y, ...) + 2 * e(x, y + 1, ...); return b }";
    for (input, rest, extents) in [("gray", "", "4, 3"), ("rgb", "c", "4, 3, 2"), ("stack", "c, n", "4, 3, 2, 2")] {
        let long = format!("e = repeat_edge({input})\nf(x, y, {rest}) = e(x - 1, y, {rest}) + 2 * e(x, y + 1, {rest})");
        same(extents, &format!("{blur}\nf = blur({input})"), &long);
    }
}

#[test]
fn a_call_takes_only_the_implicit_dimensions_that_it_has() {
    same(
        "4, 3, 2, 2",
        "f(x, ...) = gray(x, ...) * stack(x, ...) - rgb(3 - x, ...)",
        "f(x, y, c, n) = gray(x, y) * stack(x, y, c, n) - rgb(3 - x, y, c)",
    );
}

#[test]
fn implicit_dimensions_may_lead_and_may_pass_through_a_def() {
    same("4, 3", "f(...) = sum(rgb(..., c) for c in 0..2)", "f(x, y) = rgb(x, y, 0) + rgb(x, y, 1)");
    let long = "f(x, y, c) = rgb(3 - x, y, c)";
    same("4, 3, 2", "def flip(g, x) = g(3 - x, ...)\nf(x, ...) = flip(rgb, x)", long);
    same("4, 3, 2", "def flip(g, x, ...) = g(3 - x, ...)\nf(x, ...) = flip(rgb, x, ...)", long);
}

#[test]
fn implicit_dimensions_stay_pure_in_an_update() {
    same(
        "4, 3, 2",
        "f(x, ...) = rgb(x, ...)\nf(i, ...) += f(i - 1, ...) for i in 1..4\nf(..., 1) *= 3",
        "f(x, y, c) = rgb(x, y, c)\nf(i, y, c) += f(i - 1, y, c) for i in 1..4\nf(x, y, 1) *= 3",
    );
}

#[test]
fn a_first_update_may_infer_the_implicit_dimensions() {
    same(
        "4, 2, 2",
        "f(b, ...) = 0\nf(stack(i, j, ...) % 4, ...) += 1 for i in 0..4, j in 0..3",
        "f(b, c, n) = 0\nf(stack(i, j, c, n) % 4, c, n) += 1 for i in 0..4, j in 0..3",
    );
}

#[test]
fn a_run_time_index_is_a_mux_over_the_family() {
    let with =
        |range: &str, call: &str| format!("repeat j in {range} {{ l[j](x) = gray(x, j % 3) + j }}\nf(x, t) = {call}");
    same("4, 6", &with("0..3", "l[t - 1](x)"), &with("0..3", "mux(t - 1, l[0](x), l[1](x), l[2](x))"));
    same("4, 6", &with("rev(2..5)", "l[u8(t)](x)"), &with("2..5", "mux(t - 2, l[2](x), l[3](x), l[4](x))"));
}

#[test]
fn a_run_time_index_finds_members_of_sparse_and_two_index_families() {
    assert_eq!(output_text("repeat j in 0..3 { l[1 << j]() = j }\nf(t) = l[t]()\noutput f[6]"), "i32: 2 0 1 2 2 2");
    let grid = "repeat i in 0..2 { repeat j in 0..2 { l[i, j]() = 10 * i + j } }";
    assert_eq!(
        output_text(&format!("{grid}\nf(s, t) = l[s, t]() + 100 * l[0, t]()\noutput f[2, 2]")),
        "i32: 0 10 101 111"
    );
}

#[test]
fn if_chooses_statements() {
    let short = "
        l[0](x) = gray(x, 0)
        repeat j in 1..=3 {
          if j == 2 {
            let k = 5
            l[j](x) = l[j - 1](x) * k
          } else if j == 3 {
            l[j] = repeat_edge(l[j - 1], 1..3)
          }
          else { l[j](x) = l[j - 1](x) + j }
        }
        f = l[3]";
    same("4", short, "f(x) = (gray(clamp(x, 1, 2), 0) + 1) * 5");
}

#[test]
fn a_line_that_starts_with_if_is_a_statement_only_with_a_brace() {
    let short = "
        f(x) = x
        f(x) += 10
        if x > 1
        f(x) += 100
        if { let k = 1; k > 0 } { f(x) += 1000 }
        f(x) *= 2
        if x == { let k = 3; k }
        if false { f(x) = missing }";
    same("4", short, "f(x) = (x + select(x > 1, 10, 0) + 1100) * select(x == 3, 2, 1)");
}

#[test]
fn if_chooses_what_a_def_returns() {
    let short = "
        def scaled(v, k) {
          if k == 0 { return 7 }
          if k < 0 { -v } else { v * k }
        }
        f(x) = scaled(x, 0) + scaled(x, -1) + scaled(x, 3)";
    same("4", short, "f(x) = 7 + 2 * x");
}

#[test]
fn tuple_arithmetic_is_componentwise() {
    same(
        "4, 2",
        "p(x) = (gray(x, 0), f32(gray(x, 1)))
         q(x) = (100 - p(x) * 3 + (1, 2)) / p(3 - x) + sum(p(i) for i in 0..4)
         q(x) += 1
         q(x) *= (2, 3)
         f(x, k) = { let (a, b) = q(x); mux(k, a, b) }",
        "a(x) = gray(x, 0)
         b(x) = f32(gray(x, 1))
         f(x, k) = mux(k,
           ((100 - a(x) * 3 + 1) / a(3 - x) + sum(a(i) for i in 0..4) + 1) * 2,
           ((100 - b(x) * 3 + 2) / b(3 - x) + sum(b(i) for i in 0..4) + 1) * 3)",
    );
}

#[test]
fn two_dots_leave_a_dimension_unbounded() {
    same(
        "6, 6, 6",
        "g(c, x, y) = c + 10 * x + 100 * y\nf = repeat_edge(g, .., 1..4, 0..2)",
        "f(c, x, y) = c + 10 * clamp(x, 1, 3) + 100 * clamp(y, 0, 1)",
    );
}

#[test]
fn an_input_keeps_its_default_and_its_range() {
    let pipeline = pipeline("input m: f32[3, N] = [[1, 2, 3], [4, 5, 0.5]] in 0..=5\noutput m[3, N]");
    let Source::Input(input) = &pipeline.funcs[0].source else { panic!() };
    let default = input.default.as_ref().unwrap();
    assert_eq!((default.extents(), default.get(5).to_f64()), (&[3, 2][..], 0.5));
    assert_eq!(input.range, Some(ValueRange { low: 0.0, high: 5.0, includes_high: true }));
}

#[test]
fn an_output_may_be_a_single_value() {
    let output = &run("total() = sum(i for i in 0..5)\noutput total[]").outputs[0];
    assert_eq!((output.extents(), output.get(0).to_i64()), (&[][..], 10));
}
