//! The verifier's proofs of memory safety rest on these transfer functions, so each is checked against brute force.

use tintype_ir::interval::{Interval, Range};
use tintype_ir::{BinaryOp, Constant, Scalar, Type, UnaryOp};

use crate::INTEGER_OPS;

/// Every interval that has two of the `ends`, with the `ends` that lie in it.
fn intervals(ends: &[i64]) -> Vec<(Interval, &[i64])> {
    let from = |first: usize| (first..ends.len()).map(move |last| &ends[first..=last]);
    (0..ends.len()).flat_map(from).map(|points| (Interval::new(points[0], points[points.len() - 1]), points)).collect()
}

/// The smallest interval that contains the exact results at all pairs of points.
fn brute_force(op: BinaryOp, left: &[i64], right: &[i64]) -> Interval {
    let exact = |a: i64, b: i64| Constant::Int(a.into()).binary(op, Constant::Int(b.into())).unwrap().as_integer();
    let results = left.iter().flat_map(|&a| right.iter().map(move |&b| exact(a, b).unwrap()));
    let saturated = results.map(|result| result.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
    saturated.map(Interval::point).reduce(Interval::union).unwrap()
}

fn check_binary(ends: &[i64], counts: &[i64]) {
    for op in INTEGER_OPS.into_iter().filter(|op| !op.compares()) {
        let is_tight = !matches!(op, BinaryOp::Rem | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Absd);
        let rights = intervals(if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { counts } else { ends });
        for (left, left_points) in intervals(ends) {
            for &(right, right_points) in &rights {
                let (found, actual) =
                    (left.exact_binary(op, Type::I64, right), brute_force(op, left_points, right_points));
                let is_right = if is_tight { found == actual } else { found.contains(actual) };
                assert!(is_right, "{op:?} {left:?} {right:?} gives {found:?}, and the results span {actual:?}");
            }
        }
    }
}

#[test]
fn every_small_interval_gives_a_sound_result() {
    check_binary(&Vec::from_iter(-5..=6), &[0, 1, 2, 3]);
}

#[test]
fn results_are_sound_at_the_ends_of_32_bits() {
    let (min, max) = (i32::MIN.into(), i32::MAX.into());
    check_binary(&[min, min + 1, -256, -1, 0, 1, 255, 1 << 30, max, max + 1, u32::MAX.into()], &[0, 1, 30, 31]);
}

#[test]
fn typed_results_contain_every_wrapped_value() {
    for ty in [Type::I8, Type::U8, Type::I64, Type::U64] {
        let (min, max) = ty.integer_range();
        let ends = [min, -3, 0, 2, 7, max / 2 + 1, max].into_iter().filter(|&end| end >= min);
        let ends: Vec<Scalar> = ends.map(|end| Scalar::from_i128(ty, end)).collect();
        let operands: Vec<&[Scalar]> = (1..=3).flat_map(|length| ends.windows(length)).collect();
        let range = |points: &[Scalar]| Range::around(ty, points.iter().copied());
        let check = |found: Range, value: Scalar, what: &dyn std::fmt::Debug| {
            assert!(found.contains(Range::point(value.to_f64())), "{what:?} gives {value:?}, outside {found:?}");
        };
        for &left in &operands {
            for op in [UnaryOp::Neg, UnaryOp::Not] {
                left.iter().for_each(|a| check(range(left).unary(op, ty), a.unary(op), &(op, left)));
            }
            for op in INTEGER_OPS.into_iter().filter(|op| !matches!(op, BinaryOp::Shl | BinaryOp::Shr)) {
                for &right in &operands {
                    let found = range(left).binary(op, ty, range(right));
                    let values = left.iter().flat_map(|a| right.iter().map(|&b| a.binary(op, b)));
                    values.for_each(|value| check(found, value, &(op, left, right)));
                }
            }
        }
    }
}

#[test]
fn an_interval_wraps_exactly_unless_it_straddles_an_end() {
    let byte = Interval::of_type(Type::I8);
    assert_eq!(Interval::new(130, 300).wrap_uniformly(byte), Some((Interval::new(-126, 44), 256)));
    assert_eq!(Interval::new(-600, -500).wrap_uniformly(byte), Some((Interval::new(-88, 12), -512)));
    assert_eq!(Interval::new(120, 130).wrap_uniformly(byte), None);
    assert_eq!(Interval::new(120, 130).wrap(byte), byte);
}

#[test]
fn infinite_ends_and_zero_divisors_give_no_nan() {
    assert_eq!(Range::ALL * Range::ZERO, Range::ZERO);
    assert_eq!(Range::ALL - Range::ALL, Range::ALL);
    assert_eq!(Range::new(1, 2) / Range::new(0, 1), Range::ALL);
    assert_eq!(Range::new(-1, 2) / Range::new(2, 4), Range::new(-0.5, 1));
}
