//! `median` and `nth_smallest`: the reference, which sorts, against known values, and kernels against the reference.

use tintype_compiler::compile::{Compiled, Options, ScheduleChoice, compile};
use tintype_cpu::interpret;
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_plan::Target;
use tintype_syntax::print;

use crate::{output_text, pipeline, run};

#[track_caller]
fn compiled(source: &str) -> Compiled {
    let (pipeline, options) = (pipeline(source), Options { target: Target::WEBGPU, schedule: ScheduleChoice::File });
    compile(&pipeline, &bind(&pipeline, &NamedArguments::default()).unwrap(), &options).unwrap()
}

/// Checks that the plan gives what the reference does, for a pipeline with no inputs.
#[track_caller]
fn agree(source: &str) {
    let arguments = bind(&pipeline(source), &NamedArguments::default()).unwrap();
    let actual = interpret::run(&compiled(source).plan, &arguments.params, &[]).unwrap().outcome.outputs;
    for (actual, expected) in actual.iter().zip(run(source).outputs) {
        let [actual, expected] = [actual, &expected].map(|it| Vec::from_iter(it.scalars().map(|it| it.to_string())));
        assert_eq!(actual, expected, "{source}");
    }
}

/// The type and the values of `f(x) = formula` for `x` in `0..count`, which kernels and the printed form give too.
#[track_caller]
fn values(formula: &str, count: usize) -> String {
    let source = format!("table t: f32 = [3, nan, -inf, -1, 7, -1]\nf(x) = {formula}\noutput f[{count}]");
    agree(&source);
    assert_eq!(output_text(&print(&pipeline(&source)).unwrap()), output_text(&source));
    output_text(&source)
}

#[test]
fn nan_sorts_last_and_the_position_is_clamped() {
    assert_eq!(values("nth_smallest(x - 1, t(i) for i in 0..6)", 8), "f32: -inf -inf -1.0 -1.0 3.0 7.0 NaN NaN");
    assert_eq!(values("nth_smallest(x, from_bits(0xffc00000 + u32(i) * 0x40000000) for i in 0..2)", 2), "f32: 1.5 NaN");
}

#[test]
fn the_median_is_the_upper_middle_of_what_passes_the_filter() {
    assert_eq!(values("median(t(i) for i in 0..6 if i < x && !is_nan(t(i)))", 7), "f32: NaN 3.0 3.0 3.0 -1.0 3.0 -1.0");
    assert_eq!(values("nth_smallest(9, i8(-i) for i in 0..6 if i > x)", 2), "i8: -1 -2");
}

#[test]
fn it_takes_tuples_bools_and_totals() {
    assert_eq!(values("median((i, 0.5 - i) for i in 0..4)[x]", 2), "f32: 2.0 -0.5");
    assert_eq!(values("nth_smallest((0, 2), 5 * i for i in rev(1..5))[x]", 2), "i32: 5 15");
    assert_eq!(values("median(i < x for i in 0..3)", 3), "bool: false false true");
    assert_eq!(values("i32(median(sum(u8(100) for j in 0..4 if j <= i) for i in 0..4))", 1), "i32: 300");
}

#[test]
fn a_selected_value_keeps_its_bounds_and_may_be_a_range() {
    assert_eq!(values("t(median(clamp(i * x, 0, 4) for i in 0..5))", 3), "f32: 3.0 -inf 7.0");
    assert_eq!(values("t(i32(median(clamp(t(i % 6), 0, 4) for i in 0..100)))", 1), "f32: 3.0");
    assert_eq!(values("sum(1 for j in 0..median(i * i for i in 0..5))", 1), "i32: 4");
}

#[test]
fn a_require_fires_only_where_the_filter_passes() {
    assert_eq!(values("median(require(i > x, i) for i in 0..5 if i > x)", 2), "i32: 3 3");
}

/// By the zero-one principle, a network that is right for every row of bits is right for any values.
#[test]
fn networks_are_right_for_all_bits() {
    for (loops, bit, count) in [("i in 0..3, j in 0..3", "i + 3 * j", 9), ("i in 0..2, j in 0..5", "i + 2 * j", 10)] {
        let ranks = Vec::from_iter((0..count).map(|rank| rank.to_string())).join(", ");
        agree(&format!(
            "f(x, k) = nth_smallest(({ranks}), x >> ({bit}) & 1 for {loops})[k]\noutput f[{}, {count}]",
            1 << count
        ));
    }
}

/// `g(x, y)` for each kind of key.
fn random_images() -> impl Iterator<Item = String> {
    let integers = ["u8", "i16", "i32"].map(|ty| format!("{ty}(random_bits(x, y))"));
    let others = ["i64(random_bits(x, y)) << 32 | random_bits(x)", "random(x, y) - 0.5"].map(String::from);
    integers.into_iter().chain(others).map(|value| format!("g(x, y) = {value}\nschedule {{ g.compute_root() }}"))
}

#[test]
fn a_network_is_right_for_each_kind_of_number() {
    let disc = "f(x, y) = median(g(x + i, y + j) for i in -2..=2, j in -2..=2 if i * i + j * j <= 4)";
    random_images().for_each(|image| agree(&format!("{image}\n{disc}\noutput f[5, 3]")));
}

#[test]
fn a_loop_is_right_for_each_kind_of_number() {
    let window = "f(x, y) = nth_smallest(7 + x, g(x + i, y + j) for i in 0..10, j in 0..9 if g(i, y) < g(j, x))";
    random_images().for_each(|image| agree(&format!("{image}\n{window}\noutput f[2, 2]")));
}

#[test]
fn passes_are_right_for_each_kind_of_number() {
    let whole = "f() = median(g(i, j) for i in 0..2, j in 0..300)";
    random_images().for_each(|image| agree(&format!("{image}\n{whole}\noutput f[]")));
}

#[test]
fn it_may_read_local_state() {
    let block = |count| format!("{{ var m = x; for n in 0..3 {{ m = median(m + i * n for i in 0..{count}) }}; m }}");
    assert_eq!(values(&block(5), 2), "i32: 6 7");
    assert_eq!(values(&block(101), 2), "i32: 150 151");
    assert_eq!(values("{ let a = [t(i) + x for i in 0..6]; median(a[i] for i in 3..6) }", 3), "f32: -1.0 0.0 1.0");
}

#[test]
fn a_whole_image_runs_in_parallel_by_a_schedule_that_can_be_pasted() {
    let source = "input img: u8[3000, 2000]\nf() = median(img(i, j) for i in 0..3000, j in 0..2000)\noutput f[]\n";
    let automatic = compiled(source);
    assert!(automatic.warnings.is_empty() && automatic.schedule().contains("rfactor"), "{}", automatic.schedule());
    assert_eq!(compiled(&format!("{source}{}", automatic.schedule())).plan.to_string(), automatic.plan.to_string());
}
