//! Binding of shapes, sizes and params.

use tintype_ir::arguments::{NamedArguments, ParamValue, bind};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, Scalar, Type};

use crate::{func, parse};

const SOURCE: &str = "
input img: u8[W, H]
input row: u8[W]
input weights: f32[N] = [1, 2, 3]
param gain: f32 = 0.5 in 0.1..=0.7
param taps: i32 = 3 in 1..9
param bias: u8 = 0
param flip: bool = false
f(x) = img(x, 0) + row(x) + weights(0)
output f[W]";

fn bound(
    shapes: &[(&str, Type, &[usize])],
    sizes: &[(&str, i32)],
    params: &[(&str, ParamValue)],
) -> Result<Arguments, Diagnostic> {
    let pipeline = parse(SOURCE);
    let given = NamedArguments {
        shapes: shapes.iter().map(|&(name, ty, extents)| (func(&pipeline, name), ty, extents.to_vec())).collect(),
        sizes: sizes.iter().map(|&(name, value)| (name.into(), value)).collect(),
        params: params.iter().map(|&(name, value)| (name.into(), value)).collect(),
    };
    bind(&pipeline, &given)
}

fn with_param(name: &str, value: ParamValue) -> Result<Arguments, Diagnostic> {
    bound(&[], &[("W", 4), ("H", 4)], &[(name, value)])
}

#[test]
fn sizes_come_from_shapes_names_and_defaults() {
    assert_eq!(bound(&[("row", Type::U8, &[5])], &[("H", 2)], &[]).unwrap().sizes, [5, 2, 3]);
    let shapes = [("img", Type::U8, &[5, 7][..]), ("weights", Type::F32, &[9])];
    assert_eq!(bound(&shapes, &[], &[]).unwrap().sizes, [5, 7, 9]);
}

#[test]
fn data_must_match_its_input() {
    let message = |shapes: &[_], sizes: &[_]| bound(shapes, sizes, &[]).unwrap_err().message;
    assert_eq!(message(&[("img", Type::I16, &[5, 7])], &[]), "`img` is declared as u8, but its data is i16");
    assert_eq!(message(&[("row", Type::U8, &[5, 7])], &[]), "`row` has 1 dimension, but its data has 2: [5, 7]");
    assert_eq!(
        message(&[("img", Type::U8, &[8, 7]), ("row", Type::U8, &[9])], &[]),
        "`row` must have the extents [8], but its data has [9]"
    );
    assert_eq!(
        message(&[("img", Type::U8, &[8, 7])], &[("N", 4)]),
        "`weights` must have the extents [4], but its default has [3]"
    );
    assert_eq!(message(&[("row", Type::U8, &[5])], &[]), "the size `H` has no value");
    assert_eq!(message(&[], &[("W", -1)]), "the size `W` can't be negative, but it is -1");
}

#[test]
fn a_param_takes_the_ends_of_its_range() {
    for gain in [0.1, 0.7, 0.7f32.into()] {
        assert_eq!(with_param("gain", ParamValue::Number(gain)).unwrap().params[0], Scalar::from_f64(Type::F32, gain));
    }
    assert_eq!(with_param("taps", ParamValue::Number(8.0)).unwrap().params[1], Scalar::i32(8));
    assert_eq!(with_param("flip", ParamValue::Bool(true)).unwrap().params[3], Scalar::bool(true));
}

#[test]
fn a_param_must_fit_its_type_and_range() {
    for (name, value, problem) in [
        ("gain", 0.75, "is 0.75, outside its range 0.1..=0.7"),
        ("gain", f64::NAN, "takes a finite number, not NaN"),
        ("taps", 9.0, "is 9, outside its range 1..9, which leaves its end out"),
        ("taps", 2.5, "is of type i32, so it takes a whole number, not 2.5"),
        ("bias", 256.0, "is 256, which doesn't fit in u8 (0..=255)"),
        ("flip", 1.0, "takes `true` or `false`, not 1"),
    ] {
        let error = with_param(name, ParamValue::Number(value)).unwrap_err();
        assert_eq!(error.message, format!("the param `{name}` {problem}"));
    }
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    let hint = |name: &str| with_param(name, ParamValue::Number(1.0)).unwrap_err().hints.join("\n");
    assert_eq!(hint("gian"), "did you mean `gain`?");
    assert_eq!(hint("W"), "`W` is a size");
    assert_eq!(hint("radius"), "its params are `gain`, `taps`, `bias`, `flip`");
    assert_eq!(bound(&[], &[("w", 1)], &[]).unwrap_err().hints, ["did you mean `W`?"]);
}
