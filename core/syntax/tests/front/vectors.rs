//! Nested tuples, the built-ins on them, `random`, `mean`, `any`, `all` and `extent`.

use tintype_syntax::print;

use crate::{output_text, pipeline, run};

/// The type and the values of `f(x) = formula` for `x` in `0..count`, which its printed form must give too.
#[track_caller]
fn values(above: &str, formula: &str, count: usize) -> String {
    let source = format!("{above}\nf(x) = {formula}\noutput f[{count}]");
    let text = output_text(&source);
    assert_eq!(output_text(&print(&pipeline(&source)).unwrap()), text);
    text
}

#[test]
fn tuples_nest_in_funcs_updates_sums_and_boundary_conditions() {
    let above = "p(x) = ((x, 2 * x), 0.5)\np(x) += ((1, 2), 1)\ne = constant_exterior(p, (7, 9), 0..2)";
    assert_eq!(values(above, "e(x)[0][1] + e(x)[1]", 3), "f32: 3.5 5.5 16.0");
    assert_eq!(values(above, "{ let (a, b) = sum(-p(i) for i in 0..3); a[x] }", 2), "i32: -6 -12");
}

#[test]
fn a_scalar_pairs_with_every_part_at_any_depth() {
    assert_eq!(values("", "(((1, 2), (3, 4)) * (10, x) + 1)[x / 2][x % 2]", 4), "i32: 11 21 7 13");
    assert_eq!(values("", "select((1, 5, 3) > 2, (10, 20, 30), 0)[x]", 3), "i32: 0 20 30");
    assert_eq!(values("", "mux((0, 1), (1, 2), (3, 4))[x]", 2), "i32: 1 4");
}

#[test]
fn functions_operators_and_casts_work_part_by_part() {
    assert_eq!(values("", "u8_sat(clamp((-5, 100, 900), (1, 2, 3), 300))[x]", 3), "u8: 1 100 255");
    assert_eq!(values("", "((13, 14) % 4 << (1, 2) | 1)[x]", 2), "i32: 3 9");
    assert_eq!(values("", "minimum((i, 5 - i) * 2 for i in 1..4)[x]", 2), "i32: 2 4");
}

#[test]
fn a_run_time_index_out_of_range_gives_the_last_part() {
    assert_eq!(values("", "(1, 2.5, 3)[x - 1]", 5), "f32: 3.0 1.0 2.5 3.0 3.0");
}

#[test]
fn vectors_have_products_and_lengths() {
    assert_eq!(values("", "dot(u8((200, 100)), u8((200, x)))", 2), "i32: 40000 40100");
    assert_eq!(values("", "cross((1, 2, 3), (4, 5, 7))[x]", 3), "i32: -1 5 -3");
    assert_eq!(values("", "length(u8((150, 200)))", 1), "f32: 250.0");
    assert_eq!(values("", "normalize((3, -4))[x]", 2), "f32: 0.6 -0.8");
}

#[test]
fn steps_and_signs() {
    assert_eq!(values("", "sign((-0.5, 0.0, inf, nan))[x]", 4), "f32: -1.0 0.0 1.0 0.0");
    assert_eq!(values("", "sign(i8(x - 1) * 9)", 3), "i8: -1 0 1");
    assert_eq!(values("", "step(1, x)", 3), "f32: 0.0 1.0 1.0");
    assert_eq!(values("", "smoothstep(1, 5, x)", 7), "f32: 0.0 0.0 0.15625 0.5 0.84375 1.0 1.0");
}

#[test]
fn bits_go_both_ways() {
    assert_eq!(values("", "to_bits(f32(x) - 1)", 3), "u32: 3212836864 0 1065353216");
    assert_eq!(values("", "from_bits((x + 127) << 23)", 2), "f32: 1.0 2.0");
}

/// These values are a promise to users. Never record them again.
#[test]
fn the_hash_is_the_same_in_every_release() {
    assert_eq!(values("", "random_bits(x - 1)", 3), "u32: 2385989600 2926543089 587614100");
    assert_eq!(values("", "random_bits(x, 7, -3)", 2), "u32: 2636072095 3346474101");
    assert_eq!(values("", "random_bits(i64(x) << 40)", 2), "u32: 2926543089 1472185042");
    assert_eq!(values("", "random(x, 7) * 16777216 == random_bits(x, 7) >> 8", 2), "bool: true true");
    assert_eq!(values("", "random_bits(i8(x - 1), u64(5)) == random_bits(i64(x - 1), 5)", 2), "bool: true true");
}

#[test]
fn random_numbers_are_uniform_and_neighbours_are_independent() {
    let source = "r(x, y) = random(x, y) - 0.5
        f(k) = mean(r(i, j) * (1.0, r(i, j), r(i + 1, j), r(i, j + 1), r(j, i + 64))[k] for i in 0..64, j in 0..64)
        output f[5]";
    let moments = &run(source).outputs[0];
    for (at, expected) in [0.0, 1.0 / 12.0, 0.0, 0.0, 0.0].into_iter().enumerate() {
        let standard_error = if at == 0 { 0.29 } else { 0.084 } / 64.0;
        assert!((moments.get(at).to_f64() - expected).abs() < 4.0 * standard_error, "{at}: {}", moments.get(at));
    }
}

#[test]
fn a_mean_is_exact_and_counts_what_passes_the_filter() {
    assert_eq!(values("", "mean(u8(250 + i) for i in 0..4)", 1), "f32: 251.5");
    assert_eq!(values("", "mean(2000000000 for i in 0..4)", 1), "f32: 2000000000.0");
    assert_eq!(values("", "mean((i, (i > 2, 1))  for i in 0..4 if i >= x)[1][0]", 3), "f32: 0.25 0.33333334 0.5");
    assert_eq!(values("", "mean(i for i in 0..4 if i > 9)", 1), "f32: NaN");
}

#[test]
fn any_and_all_take_loops_or_tuples() {
    assert_eq!(values("", "any(i == 2 * x for i in 0..3)", 3), "bool: true true false");
    assert_eq!(values("", "all(i > 0 for i in 0..2 if i >= x)", 3), "bool: false true true");
    assert_eq!(values("", "all((x, 1) == (1, 1)) || any((x, 0) > 1)", 3), "bool: false true true");
}

#[test]
fn extents_come_from_inputs_tables_and_ranges() {
    let above = "input img: u8[4, 3]\ntable t: i32 = [1, 2]\ng(x, y) = x\ne = repeat_edge(g, 2..=8)
        both = mirror_image(e, .., 0..5)\ndef area(h) = extent(h, 0) * extent(h, 1)";
    assert_eq!(values(above, "(area(img), area(repeat_edge(img)), extent(t, 0), area(both))[x]", 4), "i32: 12 12 2 35");
}

#[test]
fn a_func_inherits_the_extents_of_what_it_reads() {
    let inputs = "input img: u8[4, 3, 2]\ninput big: u8[6, 5]\ne = repeat_edge(img)\ntiles = repeat_image(big)";
    let extents = |func: &str| values(&format!("{inputs}\n{func}"), "(extent(g, 0), extent(g, 1))[x]", 2);
    assert_eq!(extents("g(x, y) = img(y, x, 0)"), "i32: 3 4");
    assert_eq!(extents("g(x, y) = big(x, y) + img(x, y, 0)"), "i32: 4 3");
    assert_eq!(extents("g(x, y) = big(x, y) + e(x, y, 0)"), "i32: 6 5");
    assert_eq!(extents("g(x, y) = e(x, y, 0) + tiles(x, y)"), "i32: 6 5");
    assert_eq!(extents("h(x, y) = sum(e(x + i, y - 1, 0) for i in 0..3)\ng(x, y) = h(x, y + 1)"), "i32: 4 3");
    assert_eq!(extents("g(x, y) = 0\ng(x, y) += i32(img(x, y, c)) for c in 0..2"), "i32: 4 3");
    assert_eq!(extents("g = repeat_edge(img, 1..3)"), "i32: 2 3");
}

#[test]
fn extended_keeps_a_boundary_condition_or_repeats_the_edge() {
    let above = "table t: i32 = [1, 2, 3]\ng(x) = t(x) * 2\na = extended(g)\nb = extended(repeat_image(g))";
    assert_eq!(values(above, "a(x + 2) * 10 + b(x + 2)", 3), "i32: 66 62 64");
}

#[test]
fn a_def_can_ask_for_counts_of_parts_and_dimensions() {
    let above = "g(x, y) = 0\ndef first(v) { if len(v) == 1 { v } else { v[0] } }";
    assert_eq!(values(above, "(first(7), first((8, 9)), len(((1, 2), 3)), dimensions(g))[x]", 4), "i32: 7 8 2 2");
}

#[test]
fn bools_have_a_least_and_a_greatest() {
    assert_eq!(values("", "max(min(x > 0, x < 2), x == 3)", 4), "bool: false true false true");
    assert_eq!(values("", "minimum(x + i > 1 for i in 0..2)", 3), "bool: false false true");
    assert_eq!(values("", "maximum(x + i > 1 for i in 0..2)", 3), "bool: false true true");
}
