use ndarray::{arr2, s};
use tintype_ir::Type;
use tintype_ir::array::{Array, ArrayError};

#[test]
fn a_shape_is_the_extents_reversed() {
    let rows = arr2(&[[1u8, 2, 3], [4, 5, 6]]);
    let array = Array::from(rows.clone());
    assert_eq!(array, Array::from_slice([3, 2], &[1u8, 2, 3, 4, 5, 6]).unwrap());
    assert_eq!(array.as_ndarray::<u8>().unwrap(), rows.view().into_dyn());
    assert_eq!(array.as_ndarray::<i8>(), Err(ArrayError::WrongType { held: Type::U8, requested: Type::I8 }));
    assert_eq!(array.into_ndarray::<u8>().unwrap(), rows.into_dyn());
}

#[test]
fn any_strides_and_offset_are_followed() {
    let rows = arr2(&[[1f32, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    let expected = |extents: [usize; 2], elements: &[f32]| Array::from_slice(extents, elements).unwrap();
    assert_eq!(Array::from(rows.t()), expected([3, 2], &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0]));
    assert_eq!(Array::from(rows.clone().slice_move(s![..;-2, ..])), expected([2, 2], &[5.0, 6.0, 1.0, 2.0]));
    assert_eq!(Array::from(rows.clone().slice_move(s![1..2, ..])), expected([2, 1], &[3.0, 4.0]));
    assert_eq!(Array::from(rows.slice_move(s![1..1, ..])), expected([2, 0], &[]));
}
