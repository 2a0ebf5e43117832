//! Bounds inference.

use tintype_ir::bounds::{self, FuncRegions};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::Interval;

use crate::{at_sizes, func};

const INPUTS: &str = "input a: u8[W]\ninput s: i32[W]\ninput v: f32[W]\n";

fn regions_of(name: &str, source: &str) -> Option<FuncRegions> {
    let (pipeline, arguments) = at_sizes(&format!("{INPUTS}{source}"), &[("W", 10)]);
    bounds::infer(&pipeline, &arguments).unwrap().get(func(&pipeline, name)).cloned()
}

fn bounds_error(source: &str) -> Diagnostic {
    let (pipeline, arguments) = at_sizes(&format!("{INPUTS}{source}"), &[("W", 10)]);
    bounds::infer(&pipeline, &arguments).unwrap_err()
}

fn text_at(source: &str, span: Span) -> String {
    format!("{INPUTS}{source}")[span.range()].to_owned()
}

#[test]
fn indices_have_tight_intervals() {
    for (index, lo, hi) in [
        ("2 * x - 3", -3, 15),
        ("(x - 3) / 2", -2, 3),
        ("(x + 40) % 16", 0, 15),
        ("(x + 33) % 16", 1, 10),
        ("s(x) & 7", 0, 7),
        ("x ^ 1", 0, 9),
        ("s(x) >> 28", -8, 7),
        ("a(x) + 1", 0, 255),
        ("i32(a(x)) + 1", 1, 256),
        ("min(abs(s(x)), 5)", 0, 5),
        ("min(max(s(x), 0) + 1, 10)", 1, 10),
        ("((x * 1103515245) >> 28) + 8", 0, 15),
        ("(x - 4) * (x - 4)", 0, 25),
        ("i32(clamp(v(x), 0, 1) / 0.1 + 0.5)", 0, 10),
        ("i32(fract(abs(v(x))) * 16)", 0, 15),
        ("t(x % 3)", -4, 9),
        ("twice(x + 1)", 2, 20),
        ("argmax(a(i) for i in 2..W)[0]", 2, 9),
        ("sum(i32(a(i) > x) for i in 0..W)", 0, 10),
    ] {
        let source = format!("table t: i32 = [3, -4, 9]\ntwice(x) = 2 * x\ng(x) = x\nf(x) = g({index})\noutput f[W]");
        assert_eq!(regions_of("g", &source).unwrap().needed, [Interval::new(lo, hi)], "{index}");
    }
}

#[test]
fn stages_run_over_what_later_ones_read() {
    let source = "
        f(x, y) = x + y
        f(x, y) += 1
        f(x, 0) = f(x, 7)
        f(30, y) = 0
        output f[W, 2]";
    let region = |x, y| vec![Interval::new(0, x), Interval::new(0, y)];
    let stages = vec![region(9, 7), region(9, 7), region(9, 1), region(9, 1)];
    assert_eq!(regions_of("f", source), Some(FuncRegions { needed: region(9, 1), stages, stored: region(30, 7) }));
}

#[test]
fn empty_ranges_and_outputs_need_nothing() {
    for user in [
        "f(x) = g(x)\noutput f[W - 10]",
        "f(x) = sum(g(i) for i in W..3)\noutput f[W]",
        "f(x) = 0\nf(i) = g(i) for i in 0..0\noutput f[W]",
    ] {
        assert_eq!(regions_of("g", &format!("g(x) = i32(a(x + 99))\n{user}")), None, "{user}");
    }
}

#[test]
fn a_pure_func_may_be_unbounded() {
    let regions = regions_of("edge", "edge = repeat_edge(a)\nf(x) = edge(s(x))\noutput f[W]").unwrap();
    assert_eq!(regions.needed, [Interval::UNBOUNDED]);
}

#[test]
fn a_long_chain_of_stencils_can_make_an_index() {
    let source = "
        level[0](x, y) = x + y
        repeat j in 1..=600 {
          level[j](x, y) = max(level[j - 1](x - 1, y), level[j - 1](x, y + j), level[j - 1](x / 2, y))
        }
        g(x) = x
        f(x) = g(level[600](x, 0) % 4)
        output f[W]";
    assert_eq!(regions_of("g", source).unwrap().needed, [Interval::new(0, 3)]);
}

#[test]
fn a_read_outside_an_input_names_the_regions_and_the_call() {
    let source = "f(x) = a(x) + a(x - 1) + a(x + 2)\noutput f[W]";
    let error = bounds_error(source);
    assert_eq!(error.message, "`a` is read outside its extents: [-1..=11] is needed, but it holds [0..=9]");
    assert_eq!(text_at(source, error.span.unwrap()), "a(x - 1)");
    assert!(error.hints[0].contains("repeat_edge(a)"));
    assert_eq!(
        bounds_error("output a[W + 1]").message,
        "`a` is read outside its extents: [0..=10] is needed, but it holds [0..=9]"
    );
}

#[test]
fn an_unbounded_index_is_traced_to_its_source() {
    let source = "g(x) = a(x)\nh(x) = g(x)\nf(x) = h(max(s(x), 0))\noutput f[W]";
    let error = bounds_error(source);
    assert_eq!(error.message, "`a` is read at an index with no bound: [0..] is needed, but it holds [0..=9]");
    assert_eq!(text_at(source, error.labels[0].0), "h(max(s(x), 0))");
}

#[test]
fn a_func_with_updates_needs_bounded_indices() {
    for source in
        ["g(x) = 0\ng(0) = 1\nf(x) = g(s(x))\noutput f[W]", "g(x) = 0\ng(s(i)) = 1 for i in 0..W\noutput g[W]"]
    {
        assert_eq!(
            bounds_error(source).message,
            "`g` has updates, so it must be stored, but an index into it has no bound: [..]"
        );
    }
}

#[test]
fn an_extent_is_never_negative() {
    assert_eq!(bounds_error("output a[W - 12]").message, "an extent can't be negative, but this is -2");
}
