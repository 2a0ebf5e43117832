use tintype_ir::{BinaryOp, Constant, Scalar, Type, UnaryOp};

use crate::INTEGER_OPS;

/// Both ends of a type, and the values around 0.
fn samples(ty: Type) -> Vec<Scalar> {
    let (min, max) = ty.integer_range();
    [min, min + 1, -7, -1, 0, 1, 2, 7, max - 1, max].map(|value| Scalar::from_i128(ty, value)).into()
}

/// The operations on words and those on exact numbers are written separately.
#[test]
fn typed_arithmetic_is_exact_arithmetic_wrapped() {
    for ty in [Type::U8, Type::I8, Type::U16, Type::I16, Type::U32, Type::I32, Type::I64] {
        for left in samples(ty) {
            let exact = Constant::from_scalar(left);
            for op in [UnaryOp::Neg, UnaryOp::Not, UnaryOp::Abs] {
                assert_eq!(left.unary(op), exact.unary(op).unwrap().cast(ty), "{op:?} {left:?}");
            }
            for op in INTEGER_OPS {
                let counts = [0, 1, ty.bits() as i32 - 1].map(Scalar::i32).into();
                for right in if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { counts } else { samples(ty) } {
                    let expected = exact.binary(op, Constant::from_scalar(right)).unwrap().cast(op.result_type(ty));
                    assert_eq!(left.binary(op, right), expected, "{op:?} {left:?} {right:?}");
                }
            }
        }
    }
}

#[test]
fn u64_wraps_where_the_exact_result_needs_all_of_128_bits() {
    let max = Scalar::highest(Type::U64);
    assert_eq!(max.binary(BinaryOp::Mul, max).bits, 1);
    assert_eq!(max.binary(BinaryOp::Shl, Scalar::i32(63)).bits, 1 << 63);
}

#[test]
fn an_untyped_constant_does_not_wrap() {
    let shifted = |value, count| Constant::Int(value).binary(BinaryOp::Shl, Constant::Int(count));
    assert_eq!(shifted(1, 126), Some(Constant::Int(1 << 126)));
    assert_eq!([shifted(1, 127), shifted(5, 126), shifted(-5, 126)], [None; 3]);
    assert_eq!(Constant::Int(i128::MAX).binary(BinaryOp::Add, Constant::Int(1)), None);
}

#[test]
fn nan_is_unordered() {
    let compared = |op| Constant::Float(f64::NAN).binary(op, Constant::Int(0)) == Some(Constant::Bool(true));
    assert_eq!([BinaryOp::Eq, BinaryOp::Ne, BinaryOp::Lt, BinaryOp::Le].map(compared), [false, true, false, false]);
}
