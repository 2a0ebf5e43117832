use std::fmt::Debug;

use tintype_ir::array::{Array, ArrayError, Element, f16};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::{FuncId, Scalar, Type};

/// Every way of making an array of these elements gives the same array, and every way of reading it gives them back.
#[track_caller]
fn round_trip<T: Element + PartialEq + Debug>(elements: [T; 2], numbers: [f64; 2]) {
    let array = Array::from_slice([1, 2], &elements).unwrap();
    assert_eq!((array.ty(), array.extents()), (T::TYPE, &[1, 2][..]));
    assert_eq!(array.scalars().map(Scalar::to_f64).collect::<Vec<_>>(), numbers);
    let others = [
        Array::from_vec([1, 2], elements.to_vec()).unwrap(),
        Array::from_bytes(T::TYPE, vec![1, 2], array.bytes().to_vec()).unwrap(),
        Array::from_fn(T::TYPE, vec![1, 2], |index| Scalar::from_f64(T::TYPE, numbers[index])),
        serde_json::from_str(&serde_json::to_string(&array).unwrap()).unwrap(),
    ];
    for other in others {
        assert_eq!(other, array);
        assert_eq!(other.clone().as_slice::<T>().unwrap(), elements);
        assert_eq!(other.clone().into_bytes(), array.bytes());
        assert_eq!(other.into_vec::<T>().unwrap(), elements);
    }
    // An empty `Vec<u8>` has no allocation, so it is not aligned for wider elements.
    let empty = Array::from_bytes(T::TYPE, vec![3, 0], Vec::new()).unwrap();
    assert!(empty.clone().as_slice::<T>().unwrap().is_empty() && empty.into_vec::<T>().unwrap().is_empty());
}

#[test]
fn elements_of_every_type_go_in_and_come_out() {
    round_trip([false, true], [0.0, 1.0]);
    round_trip([1u8, 255], [1.0, 255.0]);
    round_trip([1i8, -128], [1.0, -128.0]);
    round_trip([1u16, 65535], [1.0, 65535.0]);
    round_trip([1i16, -300], [1.0, -300.0]);
    round_trip([1u32, 4_000_000_000], [1.0, 4e9]);
    round_trip([1i32, -70_000], [1.0, -7e4]);
    round_trip([1u64, 10_000_000_000_000_000_000], [1.0, 1e19]);
    round_trip([1i64, -5_000_000_000], [1.0, -5e9]);
    round_trip([f16::ONE, f16::from_f32(-0.5)], [1.0, -0.5]);
    round_trip([1f32, -0.25], [1.0, -0.25]);
}

#[test]
fn a_vec_is_adopted_changed_and_returned_without_a_copy() {
    let elements = vec![1f32, 2.0, 3.0];
    let (address, mut array) = (elements.as_ptr(), Array::from(elements));
    assert_eq!(array.extents(), [3]);
    array.as_mut_slice::<f32>().unwrap()[1] = 7.0;
    let elements = array.into_vec::<f32>().unwrap();
    assert_eq!((elements.as_ptr(), &elements[..]), (address, &[1.0, 7.0, 3.0][..]));
}

#[test]
fn a_wrong_length_is_refused_with_the_reason() {
    let error = Array::from_slice([2, 3], &[0f32; 5]).unwrap_err();
    assert_eq!(error.to_string(), "the extents [2, 3] need a length of 6, but the data's is 5");
    let error = Array::from_bytes(Type::U16, vec![2, 3], vec![0; 6]).unwrap_err();
    assert_eq!(error.to_string(), "an array of u16[2, 3] has a size in bytes of 12, but the data's is 6");
    assert_eq!(Diagnostic::from(error).kind, DiagnosticKind::Argument);
}

#[test]
fn an_array_too_large_for_memory_is_an_error() {
    assert_eq!(Array::zeros(Type::I32, vec![2]).unwrap(), Array::from(vec![0i32; 2]));
    for extents in [vec![usize::MAX, 2], vec![usize::MAX / 4]] {
        assert_eq!(Diagnostic::from(Array::zeros(Type::I32, extents).unwrap_err()).kind, DiagnosticKind::OutOfMemory);
    }
}

#[test]
fn elements_are_never_reinterpreted() {
    let mut array = Array::from(&[1f32][..]);
    let wrong = ArrayError::WrongType { held: Type::F32, requested: Type::U32 };
    assert_eq!(array.as_slice::<u32>().unwrap_err(), wrong);
    assert_eq!(array.as_mut_slice::<u32>().unwrap_err(), wrong);
    assert_eq!(array.into_vec::<u32>().unwrap_err(), wrong);

    assert_eq!(Array::from_fn(Type::F32, vec![1], |_| Scalar::i32(3)), Array::from(vec![3f32]));
    assert_eq!(Array::from_fn(Type::U8, vec![1], |_| Scalar::from_f64(Type::F32, 300.5)), Array::from(vec![255u8]));
}

#[test]
fn any_byte_but_zero_is_true_but_cannot_be_borrowed_as_bool() {
    let array = Array::from_bytes(Type::Bool, vec![2], vec![0, 2]).unwrap();
    assert_eq!(array.as_slice::<bool>(), Err(ArrayError::InvalidBool));
    assert_eq!(array.into_vec::<bool>().unwrap(), [false, true]);
}

#[test]
fn damaged_serialised_data_is_an_error() {
    let load = |bytes: &str| serde_json::from_str::<Array>(&format!(r#"{{"ty":"U16","extents":[1],"bytes":{bytes}}}"#));
    assert_eq!(load("[1,1]").unwrap(), Array::from(vec![257u16]));
    assert!(load("[1]").unwrap_err().is_data());
    assert_eq!(serde_json::from_str::<FuncId>("7").unwrap().index(), 7);
    assert!(serde_json::from_str::<FuncId>("4294967296").unwrap_err().is_data());
}
