//! The vector math functions against `f64`'s, and the conversions against the interpreter's.

use fastrand::Rng;
use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_plan::Word::{F32, I32, U32};
use tintype_plan::*;
use tintype_simd::InstructionSet;

use crate::harness::{Case, Sketch};

const COUNT: usize = 4096;
const SPECIAL: [f32; 15] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    88.7,
    -87.3,
    127.9,
    1e-40,
    f32::MAX,
    f32::MIN,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

/// Special values, and then by turns any bits and numbers of ordinary sizes.
fn floats(seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    let mut floats: Vec<f32> = (0..SPECIAL.len().pow(2))
        .map(|index| SPECIAL[index / SPECIAL.len().pow(seed as u32) % SPECIAL.len()])
        .collect();
    while floats.len() < COUNT {
        let any = f32::from_bits(rng.u32(..));
        floats.push(if any.is_nan() { 3.0 } else { any });
        floats.extend([1.0, 4.0, 100.0, 1e5].map(|scale| (rng.f32() * 2.0 - 1.0) * scale));
    }
    floats.truncate(COUNT);
    floats
}

fn map(args: [&[f32]; 2], to: Type, function: impl FnOnce(&mut Sketch, ValueId, ValueId) -> ValueId) -> Case {
    let mut k = Sketch::new([COUNT as u32, 1, 1], [1; 3]);
    let [thread, _] = k.thread_numbers();
    let [x, y] = args.map(|arg| {
        let input = k.input(Array::from_slice([COUNT], arg).unwrap());
        k.code.load(input, thread)
    });
    let (output, value) = (k.output(to, Shape::Scalar, COUNT as u32), function(&mut k, x, y));
    k.store(output, thread, value);
    k.finish()
}

/// `expected` gives a result, and the units in the last place by which it may be missed.
fn check_accuracy(name: &str, case: &Case, expected: impl Fn(usize) -> (f64, f64)) {
    for set in InstructionSet::available() {
        for (index, &found) in case.run(set)[0].as_slice::<f32>().unwrap().iter().enumerate() {
            let (exact, units) = expected(index);
            let allowed = (units * f64::from(f32::EPSILON) * exact.abs()).max(1.01 * f64::from(f32::MIN_POSITIVE));
            let is_near = found == exact as f32 || (f64::from(found) - exact).abs() <= allowed && exact.is_finite();
            let args = [0, 1].map(|input| case.inputs[input].as_slice::<f32>().unwrap()[index]);
            assert!(
                is_near || found.is_nan() && exact.is_nan(),
                "{}: {name}{args:?} is {found}, not {exact}",
                set.name()
            );
        }
    }
}

#[test]
fn functions_of_one_argument_are_accurate() {
    let x = floats(0);
    for &function in UnaryMath::ALL.iter().filter(|function| function.is_native()) {
        let case = map([&x, &x], Type::F32, |k, x, _| k.unary(Unary::Math(function), x, F32));
        let units = if function.is_rounding() { 0.0 } else { 3.0 };
        check_accuracy(function.name(), &case, |index| ((function.info().evaluate_f64)(x[index].into()), units));
    }
}

#[test]
fn functions_of_two_arguments_are_accurate() {
    let (x, y) = (floats(0), floats(1));
    let case = map([&x, &y], Type::F32, |k, x, y| k.code.binary(Binary::Math(BinaryMath::Atan2), x, y));
    check_accuracy("atan2", &case, |index| (f64::from(x[index]).atan2(y[index].into()), 3.0));

    let bases: Vec<f32> = x.iter().map(|x| if x.abs() > 0.0 { x.abs() } else { 1.5 }).collect();
    let powers: Vec<f32> = y.iter().map(|&y| if y.is_nan() || y.is_subnormal() { 2.2 } else { y }).collect();
    let case = map([&bases, &powers], Type::F32, |k, x, y| k.code.binary(Binary::Math(BinaryMath::Pow), x, y));
    check_accuracy("pow", &case, |index| {
        let (base, power) = (f64::from(bases[index]), f64::from(powers[index]));
        (base.powf(power), 2.0 + (power * base.log2()).abs().min(200.0))
    });
}

#[test]
fn minima_and_maxima_skip_nan() {
    let (x, y) = (floats(0), floats(1));
    for (op, function) in [(Binary::Min, f64::min as fn(f64, f64) -> f64), (Binary::Max, f64::max)] {
        let case = map([&x, &y], Type::F32, |k, x, y| k.code.binary(op, x, y));
        check_accuracy("min or max", &case, |index| (function(x[index].into(), y[index].into()), 0.0));
        for scalar in [1.0, f32::NAN] {
            let case = map([&x, &y], Type::F32, |k, x, _| {
                let raised = k.with(Binary::Max, x, 0);
                k.with(op, raised, scalar.to_bits() as i32)
            });
            check_accuracy("clamp", &case, |index| (function(x[index].max(0.0).into(), scalar.into()), 0.0));
            let case = map([&x, &y], Type::F32, |k, x, _| k.with(op, x, scalar.to_bits() as i32));
            check_accuracy("min or max", &case, |index| (function(x[index].into(), scalar.into()), 0.0));
        }
    }
}

#[test]
fn conversions_are_exact() {
    let any = floats(0);
    let numbers: Vec<f32> = any.iter().map(|&x| if x.is_nan() { 65_520.0 } else { x }).collect();
    let convert = |data: &[f32], from: Word, op: Unary, to: Word| {
        let case = map([data, data], Type::I32, |k, x, _| {
            let operand = k.code.bitcast(x, from);
            let result = k.unary(op, operand, to);
            k.code.bitcast(result, I32)
        });
        case.check(&format!("{op:?} from {from:?} to {to:?}"));
    };
    for integer in [I32, U32] {
        convert(&numbers, F32, Unary::Convert, integer);
        convert(&any, integer, Unary::Convert, F32);
    }
    let saturating = map([&any, &any], Type::I32, |k, x, _| {
        let (condition, otherwise) = (k.code.binary(Binary::Eq, x, x), k.code.constant(0, F32));
        let number = k.code.value(Op::Select { condition, then: x, otherwise }, F32);
        let condition = k.with(Binary::Lt, number, 2_147_483_648_f32.to_bits() as i32);
        let (then, otherwise) = (k.unary(Unary::Convert, number, I32), k.int(i32::MAX));
        k.code.value(Op::Select { condition, then, otherwise }, I32)
    });
    saturating.check("a saturating cast");
    convert(&any, F32, Unary::PackHalf, U32);
    // Halfway between neighbours, whether normal or subnormal.
    let ties: Vec<f32> = (0..COUNT).map(|index| (index as f32 + 0.5) / 16_777_216.0).collect();
    convert(&ties, F32, Unary::PackHalf, U32);
    let is_number = |bits: &u32| bits & 0x7fff <= 0x7c00;
    let halves = (0..).step_by(13).chain([0x7c00]).filter(is_number).take(COUNT - 1).chain([0xfc00]);
    convert(&Vec::from_iter(halves.map(f32::from_bits)), U32, Unary::UnpackHalf, F32);
}
