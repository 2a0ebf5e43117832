//! `f64` on a device, against Rust's own.

use std::f64::consts::PI;

use tintype_runtime::{Array, Call, Device, LimitsChoice, Type, Wait};

use crate::{open, parse};

const EDGES: [f64; 18] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    8.0,
    1000.0,
    709.7,
    740.0,
    1e-300,
    65519.9999999,
    2049.0000001,
    4294967296.5,
    9.3e18,
    1e300,
    f64::INFINITY,
];

/// The edges, and then magnitudes from 1e-4 to 1e4, with both signs.
fn numbers() -> Vec<f64> {
    let spread = (0..300).map(|index| 10f64.powf(f64::from(index) / 37.5 - 4.0));
    EDGES.into_iter().chain(spread).flat_map(|size| [size, -size]).chain([f64::NAN]).collect()
}

/// Each formula of `a` and `b`, as a row, on the device, on the CPU and on the reference.
fn evaluate(formulas: &[&str], pairs: &[[f64; 2]]) -> [Vec<Array>; 3] {
    let define = |(index, formula)| {
        format!("f{index}(x) = {{ let a = v(0, x); let b = v(1, x); {formula} }}\noutput f{index}[N]\n")
    };
    let pipeline =
        parse(&format!("input v: f64[2, N]\n{}", formulas.iter().enumerate().map(define).collect::<String>()));
    let data = Array::from_slice([2, pairs.len()], pairs.as_flattened()).unwrap();
    [open(), Device::cpu(), Device::reference(LimitsChoice::Device)].map(|device| {
        let outcome = device.run(&pipeline, &Call::new().input("v", &data)).wait().unwrap();
        assert_eq!(outcome.warnings, []);
        outcome.outputs
    })
}

#[track_caller]
fn assert_close(formulas: &[&str], pairs: &[[f64; 2]], ulps: f64) {
    let [on_device, on_cpu, expected] = evaluate(formulas, pairs);
    for ((formula, expected), found) in formulas.iter().zip(&expected).cycle().zip(on_device.iter().chain(&on_cpu)) {
        for ((found, expected), pair) in found.scalars().zip(expected.scalars()).zip(pairs) {
            let (a, b) = (found.to_f64(), expected.to_f64());
            // A device may flush what is subnormal.
            let least = if expected.ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
            let is_close =
                expected.ty.is_float() && b.is_finite() && (a - b).abs() <= ulps * f64::EPSILON * b.abs() + least;
            assert!(
                found == expected || is_close || (a.is_nan() && b.is_nan()),
                "{formula} of {pair:?} is {found}, not {expected}"
            );
        }
    }
}

fn alone(numbers: Vec<f64>) -> Vec<[f64; 2]> {
    numbers.into_iter().map(|number| [number, 0.0]).collect()
}

#[test]
fn casts_and_roundings_are_exact() {
    let formulas = [
        "f32(a)",
        "f16(a)",
        "u8(a)",
        "i8(a)",
        "i32(a)",
        "u32(a)",
        "i64(a)",
        "u64(a)",
        "bool(a)",
        "f64(i64(a))",
        "f64(u64(a))",
        "f64(i32(a))",
        "f64(u32(a))",
        "f64(a > 1)",
        "floor(a)",
        "ceil(a)",
        "round(a)",
        "trunc(a)",
        "fract(a)",
        "abs(-a)",
        "is_nan(a)",
        "is_inf(a)",
        "is_finite(a)",
    ];
    assert_close(&formulas, &alone(numbers()), 0.0);
}

#[test]
fn functions_of_one_number_are_within_a_few_roundings() {
    let formulas = [
        "sqrt(a)", "exp(a)", "exp2(a)", "log(a)", "log2(a)", "log10(a)", "asin(a)", "acos(a)", "atan(a)", "sinh(a)",
        "cosh(a)", "tanh(a)", "erf(a)",
    ];
    assert_close(&formulas, &alone(numbers()), 8.0);
    let mut angles = numbers();
    angles.retain(|angle| !angle.is_finite() || angle.abs() < 1e8);
    angles.extend([PI, PI / 2.0, 3.0 * PI, 12_345_678.9]);
    assert_close(&["sin(a)", "cos(a)", "tan(a)"], &alone(angles), 8.0);
}

#[test]
fn operations_on_two_numbers_agree() {
    let some: Vec<f64> = EDGES.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]).collect();
    let mut pairs: Vec<[f64; 2]> = some.iter().flat_map(|&a| some.iter().map(move |&b| [a, b])).collect();
    assert_close(
        &["a + b", "a - b", "a * b", "min(a, b)", "max(a, b)", "absd(a, b)", "a < b", "a <= b", "a == b", "a != b"],
        &pairs,
        0.0,
    );
    assert_close(&["a / b", "atan2(a, b)"], &pairs, 8.0);
    pairs.retain(|pair| pair.iter().all(|number| number.abs() <= 1000.0 && number.abs() != 1e-300));
    assert_close(&["pow(a, b)", "pow(a, 7)", "pow(a, -2)"], &pairs, 1000.0);
    pairs.retain(|pair| pair.iter().all(|number| number.fract() == 0.0));
    assert_close(
        &["a % b", "floor(a / b)", "floor(pow(a, min(abs(b), 4)))", "floor(log2(a))", "floor(log10(a))"],
        &pairs,
        0.0,
    );
}
