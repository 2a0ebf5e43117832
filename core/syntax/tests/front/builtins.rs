//! Checks of every row of the tables of built-ins, so that a new row is tested as it is added.

use std::collections::HashSet;

use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_cpu::interpret;
use tintype_ir::math::{BinaryShape, UnaryShape};
use tintype_ir::{Arguments, BinaryMath, BitCount, UnaryMath};
use tintype_plan::Target;
use tintype_syntax::{builtins, print};

use crate::{pipeline, run};

/// From -8 to 8, in order.
fn samples() -> impl Iterator<Item = f32> + Clone {
    (-128..=128).map(|step| step as f32 / 16.0)
}

fn is_monotonic(values: impl Iterator<Item = f32> + Clone) -> bool {
    values.clone().is_sorted() || values.map(|value| -value).is_sorted()
}

#[test]
fn names_are_unique() {
    let functions = builtins::all().iter().map(|builtin| builtin.name);
    let mut seen = HashSet::new();
    for name in functions.chain(builtins::CONSTANTS.iter().map(|constant| constant.name)) {
        assert!(seen.insert(name), "{name}");
    }
}

#[test]
fn the_manual_lists_each_function() {
    let manual = include_str!("../../../../docs/language.md");
    let code = manual.split('`').skip(1).step_by(2);
    let words: HashSet<&str> = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    // It describes the saturating casts as a group.
    for builtin in builtins::all().iter().filter(|builtin| !builtin.name.ends_with("_sat")) {
        assert!(words.contains(builtin.name), "{}", builtin.name);
    }
}

/// A pipeline for each math function and each type that it takes, as the printer would write it.
fn math_pipelines() -> impl Iterator<Item = String> {
    let float = "f32(x - 20) * 0.25";
    let unary = UnaryMath::ALL.iter().map(move |function| format!("{}({float})", function.name()));
    let binary = BinaryMath::ALL.iter().map(move |function| format!("{}({float}, f32(x % 5))", function.name()));
    let integers = ["u8(x - 20)", "i16(x - 20)", "x - 20", "u64(x - 20) << 30"];
    let counts = BitCount::ALL.iter().flat_map(move |count| integers.map(|it| format!("{}({it})", count.name())));
    unary.chain(binary).chain(counts).map(|call| format!("f(x) = {call}\noutput f[40]\n"))
}

#[test]
fn each_math_function_prints_as_it_was_written() {
    for source in math_pipelines() {
        assert_eq!(print(&pipeline(&source)).unwrap(), source);
    }
}

#[test]
fn each_math_function_lowers_to_what_the_reference_computes() {
    let (arguments, options) =
        (Arguments::default(), Options { target: Target::WEBGPU, schedule: ScheduleChoice::File });
    for source in math_pipelines() {
        let plan = compile(&pipeline(&source), &arguments, &options).unwrap().plan;
        let (actual, expected) =
            (interpret::run(&plan, &arguments.params, &[]).unwrap().outcome.outputs, run(&source).outputs);
        for at in 0..expected[0].len() {
            let [actual, expected] = [&actual, &expected].map(|outputs| outputs[0].get(at).to_f64());
            let is_close = (actual - expected).abs() <= 1e-5 * expected.abs().clamp(1.0, f64::MAX);
            let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
            assert!(is_close || is_same, "{source} at {at}: {actual}, not {expected}");
        }
    }
}

/// Bounds inference trusts the shapes, and a wrong one would make a region too small.
#[test]
fn each_function_of_one_float_has_its_shape() {
    for function in UnaryMath::ALL {
        let f = function.info().evaluate;
        let has_shape = match function.info().shape {
            UnaryShape::Rounding => {
                is_monotonic(samples().map(f)) && samples().all(|v| f(v).fract() == 0.0 && (f(v) - v).abs() < 1.0)
            }
            UnaryShape::Monotonic { domain: [low, high] } => {
                let is_inside = |v: &f32| (low..=high).contains(v);
                is_monotonic(samples().filter(is_inside).map(f)) && samples().all(|v| is_inside(&v) != f(v).is_nan())
            }
            UnaryShape::Even => {
                is_monotonic(samples().filter(|&v| v >= 0.0).map(f)) && samples().all(|v| f(v) == f(-v))
            }
            UnaryShape::Poles { first } => is_monotonic(samples().filter(|v| v.abs() < first).map(f)),
            UnaryShape::Bounded { range: [low, high] } => samples().all(|v| (low..=high).contains(&f(v))),
        };
        assert!(has_shape, "{}", function.name());
    }
}

#[test]
fn each_function_of_two_floats_has_its_shape() {
    for function in BinaryMath::ALL {
        let (f, positive) = (function.info().evaluate, samples().filter(|&v| v > 0.0));
        let has_shape = match function.info().shape {
            BinaryShape::Power => {
                positive.clone().all(|a| is_monotonic(samples().map(|b| f(a, b))))
                    && samples().all(|b| is_monotonic(positive.clone().map(|a| f(a, b))))
            }
            BinaryShape::Bounded { range: [low, high] } => {
                samples().all(|a| samples().all(|b| (low..=high).contains(&f(a, b))))
            }
        };
        assert!(has_shape, "{}", function.name());
    }
}

#[test]
fn each_bit_count_stays_in_its_range() {
    for count in BitCount::ALL {
        for (low, high) in (0..256).flat_map(|low| (low..256).step_by(7).map(move |high| (low, high))) {
            let [min, max] = (count.info().range)([low, high], 8);
            let is_inside = (low..=high).all(|bits| (min..=max).contains(&count.apply(bits, 8)));
            assert!(is_inside && max <= 8, "{} of {low}..={high}", count.name());
        }
    }
}
