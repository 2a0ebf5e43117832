use std::io::Cursor;

use image::{DynamicImage, GrayAlphaImage, GrayImage, ImageBuffer, ImageFormat, Luma, RgbImage, RgbaImage};
use tintype_ir::diagnostic::Span;
use tintype_ir::{Extent, Scalar, Type};

use super::*;

fn port(ty: Type, extents: &str) -> Port {
    let extent = |text: &str| text.parse().map_or_else(|_| Extent::Size(text.into()), Extent::Number);
    let extents = extents.split_whitespace().map(extent).collect();
    Port {
        name: "img".into(),
        span: Span::default(),
        ty,
        extents,
        has_default: false,
        fed_by: None,
        is_as_stored: false,
    }
}

fn array(ty: Type, extents: &[usize], values: &[f64]) -> Array {
    assert_eq!(extents.iter().product::<usize>(), values.len());
    Array::from_fn(ty, extents.to_vec(), |index| Scalar::from_f64(ty, values[index]))
}

fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[track_caller]
fn assert_reads(bytes: &[u8], ty: Type, declared: &str, extents: &[usize], values: &[f64]) {
    assert_eq!(decode(bytes, &port(ty, declared), "file"), Ok(array(ty, extents, values)));
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Diagnostic>, cause: &str) {
    let message = result.unwrap_err().message;
    assert!(message.contains(cause) && message.contains("`img`"), "{message}");
}

#[test]
fn npy_keeps_every_type_and_rank() {
    for ty in Type::ALL {
        for extents in [&[][..], &[5], &[0, 2], &[3, 1, 2]] {
            let original = Array::from_fn(ty, extents.to_vec(), |index| Scalar::from_i64(ty, 1 - 37 * index as i64));
            let bytes = encode(&original, &port(ty, ""), Format::Npy).unwrap();
            assert_eq!(decode(&bytes, &port(ty, ""), "file"), Ok(original));
        }
    }
}

#[test]
fn npy_reads_either_memory_order_and_byte_order() {
    let rows = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    assert_reads(&npy("|u1", "False", "(2, 3)", &[1, 2, 3, 4, 5, 6]), Type::U8, "W H", &[3, 2], &rows);
    assert_reads(&npy("|u1", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]), Type::U8, "W H", &[3, 2], &rows);
    let cube = npy("|u1", "True", "(2, 2, 3)", &[0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11]);
    assert_reads(&cube, Type::U8, "A B C", &[3, 2, 2], &(0..12).map(f64::from).collect::<Vec<_>>());
    assert_reads(&npy(">i2", "False", "(2,)", &[1, 0, 255, 254]), Type::I16, "W", &[2], &[256.0, -2.0]);
}

#[test]
fn npy_narrows_only_f64_and_i64_that_fits() {
    assert_reads(&npy("<f8", "False", "(1,)", &0.25f64.to_le_bytes()), Type::F32, "W", &[1], &[0.25]);
    let integer = |value: i64| npy("<i8", "False", "(1,)", &value.to_le_bytes());
    assert_reads(&integer(-7), Type::I32, "W", &[1], &[-7.0]);
    assert_refused(decode(&integer(1 << 31), &port(Type::I32, "W"), "file"), "2147483648");
    assert_refused(decode(&integer(1), &port(Type::U8, "W"), "file"), "holds i64 values");
    assert_refused(decode(&npy("<c8", "False", "(1,)", &[0; 8]), &port(Type::F32, "W"), "file"), "<c8");
}

#[test]
fn damaged_files_are_refused() {
    let input = port(Type::U8, "W H");
    assert_refused(decode(&npy("|u1", "False", "(900000, 900000)", &[1]), &input, "file"), "cut short");
    assert_refused(decode(b"", &input, "file"), "it is empty");
    for whole in [npy("|u1", "False", "(2, 2)", &[1; 4]), png(GrayImage::new(9, 9))] {
        // A PNG's pixels are complete before its last 20 bytes of checksums and trailer.
        let needed = if whole.starts_with(npy::MAGIC) { whole.len() } else { whole.len() - 24 };
        (0..needed).for_each(|length| assert_refused(decode(&whole[..length], &input, "file"), "can't read file"));
    }
}

#[test]
fn the_declaration_places_the_channels() {
    let colour = png(RgbImage::from_raw(2, 1, vec![255, 0, 0, 10, 20, 30]).unwrap());
    assert_reads(&colour, Type::U8, "W H 3", &[2, 1, 3], &[255.0, 10.0, 0.0, 20.0, 0.0, 30.0]);
    assert_reads(&colour, Type::U8, "W H C", &[2, 1, 3], &[255.0, 10.0, 0.0, 20.0, 0.0, 30.0]);
    assert_reads(&colour, Type::U8, "3 W H", &[3, 2, 1], &[255.0, 0.0, 0.0, 10.0, 20.0, 30.0]);
    assert_reads(&colour, Type::U8, "W H", &[2, 1], &[76.0, 18.0]);
    assert_reads(&colour, Type::U8, "W H C N", &[2, 1, 3, 1], &[255.0, 10.0, 0.0, 20.0, 0.0, 30.0]);
    for declared in ["W", "W H 5", "W H C N M"] {
        assert_refused(decode(&colour, &port(Type::U8, declared), "file"), "not the shape of an image");
    }
}

#[test]
fn a_fixed_channel_count_is_met() {
    let grey = png(GrayImage::from_raw(1, 1, vec![7]).unwrap());
    assert_reads(&grey, Type::U8, "W H 4", &[1, 1, 4], &[7.0, 7.0, 7.0, 255.0]);
    let grey_alpha = png(GrayAlphaImage::from_raw(1, 1, vec![7, 9]).unwrap());
    assert_reads(&grey_alpha, Type::U8, "4 W H", &[4, 1, 1], &[7.0, 7.0, 7.0, 9.0]);
    let clear = png(RgbaImage::from_raw(1, 1, vec![0, 255, 0, 0]).unwrap());
    assert_reads(&clear, Type::U8, "W H 3", &[1, 1, 3], &[255.0, 255.0, 255.0]);
    assert_reads(&clear, Type::U8, "W H 2", &[1, 1, 2], &[150.0, 0.0]);
}

#[test]
fn values_fill_the_range_of_the_type() {
    let shallow = png(GrayImage::from_raw(3, 1, vec![0, 51, 255]).unwrap());
    assert_reads(&shallow, Type::F32, "W H", &[3, 1], &[0.0, 0.2, 1.0]);
    assert_reads(&shallow, Type::U16, "W H", &[3, 1], &[0.0, 13107.0, 65535.0]);
    assert_reads(&shallow, Type::I8, "W H", &[3, 1], &[-128.0, -77.0, 127.0]);
    assert_reads(&shallow, Type::U32, "W H", &[3, 1], &[0.0, 51.0, 255.0]);
    assert_reads(&shallow, Type::Bool, "W H", &[3, 1], &[0.0, 0.0, 1.0]);
    let deep = png(ImageBuffer::<Luma<u16>, _>::from_raw(2, 1, vec![400, 65535]).unwrap());
    assert_reads(&deep, Type::U8, "W H", &[2, 1], &[2.0, 255.0]);
}

#[test]
fn writing_clamps_and_rounds() {
    let floats = array(Type::F32, &[5, 1], &[-1.0, 0.003, 0.5, 1.0, 7.0]);
    let written = encode(&floats, &port(Type::F32, "W H"), Format::Png).unwrap();
    assert_eq!(image::load_from_memory(&written).unwrap().as_bytes(), [0, 1, 128, 255, 255]);
}

#[test]
fn png_keeps_integers_of_up_to_16_bits() {
    for ty in [Type::Bool, Type::U8, Type::I8, Type::U16, Type::I16] {
        for (declared, extents) in [("W H", &[3, 2][..]), ("W H C", &[3, 5, 2]), ("4 W H", &[4, 5, 6])] {
            let original = Array::from_fn(ty, extents.to_vec(), |index| Scalar::from_i64(ty, 4099 * index as i64));
            let bytes = encode(&original, &port(ty, declared), Format::Png).unwrap();
            assert_eq!(decode(&bytes, &port(ty, declared), "file"), Ok(original));
        }
    }
}

#[test]
fn what_an_image_cannot_hold_is_refused() {
    let write = |declared, extents: &[usize], format| {
        let zeros = Array::from_fn(Type::U8, extents.to_vec(), |_| Scalar::from_i64(Type::U8, 0));
        encode(&zeros, &port(Type::U8, declared), format)
    };
    assert_refused(write("W", &[9], Format::Png), "[9]");
    assert_refused(write("W H C", &[3, 9, 5], Format::Png), "[3, 9, 5]");
    assert_refused(write("W H", &[0, 9], Format::Png), "empty");
    assert_refused(write("W H 4", &[9, 9, 4], Format::Jpeg), "alpha");
    assert_refused(write("W H", &[70_000, 1], Format::Jpeg), "JPEG");
}

#[test]
fn any_number_of_channels_is_shown_as_rgba() {
    let values = [10.0, 20.0, 30.0, 40.0];
    for (channels, expected) in
        [(1, [10, 10, 10, 255]), (2, [10, 10, 10, 20]), (3, [10, 20, 30, 255]), (4, [10, 20, 30, 40])]
    {
        let pixel = array(Type::U8, &[1, 1, channels], &values[..channels]);
        assert_eq!(rgba(&pixel, &port(Type::U8, "W H C")), Ok(([1, 1], expected.to_vec())));
    }
}

#[test]
fn a_codec_s_panic_is_an_error() {
    let error = catch_panic::<()>(|| panic!("index {} is out of range", 7)).err().unwrap();
    assert_refused::<()>(
        Err(error.into_diagnostic("can't read `img`".into(), &port(Type::U8, "W"))),
        "index 7 is out of range",
    );
}
