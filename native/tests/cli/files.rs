//! Images and arrays through a pipeline that copies them.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GrayImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba};

use crate::{Folder, npy};

/// A folder whose pipeline copies an input of this type and these extents.
fn copying(ty: &str, extents: &str) -> Folder {
    let at = ["x", "y", "c"][..extents.split(',').count()].join(", ");
    Folder::new(&format!("input img: {ty}[{extents}]\nf({at}) = img({at})\noutput f[{extents}]"))
}

fn png(image: &DynamicImage) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn gradient() -> DynamicImage {
    RgbImage::from_fn(21, 13, |x, y| Rgb([x as u8 * 9, y as u8 * 11, 200])).into()
}

#[test]
fn a_png_survives_every_arrangement() {
    for (ty, extents) in [("u8", "W, H, 3"), ("u8", "3, W, H"), ("f32", "W, H, C"), ("f16", "W, H, 3")] {
        let folder = copying(ty, extents);
        folder.write("in.png", png(&gradient()));
        folder.succeeds("run p.tin --in in.png --out out.png");
        assert_eq!(image::load_from_memory(&folder.read("out.png")).unwrap(), gradient(), "{ty}[{extents}]");
    }
}

#[test]
fn sixteen_bits_and_colour_under_no_alpha_survive() {
    let original = ImageBuffer::from_fn(5, 3, |x, y| Rgba([1 + 4099 * x as u16, 258, y as u16, 0])).into();
    let folder = copying("u16", "W, H, 4");
    folder.write("in.png", png(&original));
    folder.succeeds("run p.tin --in in.png --out out.png");
    assert_eq!(image::load_from_memory(&folder.read("out.png")).unwrap(), original);
}

#[test]
fn a_jpeg_comes_back_close() {
    let folder = copying("f32", "W, H, 3");
    folder.write("in.png", png(&gradient()));
    folder.succeeds("run p.tin --in in.png --out middle.JPG");
    assert_eq!(image::guess_format(&folder.read("middle.JPG")).unwrap(), ImageFormat::Jpeg);
    folder.succeeds("run p.tin --in middle.JPG --out out.png");
    let (result, original) = (image::load_from_memory(&folder.read("out.png")).unwrap(), gradient());
    assert_eq!((result.width(), result.height(), result.color()), (21, 13, original.color()));
    assert!(result.as_bytes().iter().zip(original.as_bytes()).all(|(got, wanted)| got.abs_diff(*wanted) <= 6));
}

#[test]
fn a_photograph_is_turned_upright() {
    // Stored 16 wide and 8 high with its left half white; orientation 6 turns it a quarter clockwise.
    let stored = GrayImage::from_fn(16, 8, |x, _| Luma([if x < 8 { 255 } else { 0 }]));
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 100);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    stored.write_with_encoder(encoder).unwrap();

    let folder = copying("bool", "W, H");
    folder.write("in.jpg", jpeg);
    folder.succeeds("run p.tin --in in.jpg --out out.npy");
    let (header, data) = folder.read_npy("out.npy");
    assert!(header.contains("(16,8"), "{header}");
    assert_eq!(data, [[1; 64], [0; 64]].concat());
}

#[test]
fn the_numpy_shape_is_the_extents_reversed() {
    let pixels = RgbImage::from_raw(2, 1, vec![255, 0, 0, 10, 20, 30]).unwrap().into();
    for (extents, shape, values) in [
        ("W, H, 3", "(3,1,2", &[255, 10, 0, 20, 0, 30][..]),
        ("3, W, H", "(1,2,3", &[255, 0, 0, 10, 20, 30]),
        ("4, W, H", "(1,2,4", &[255, 0, 0, 255, 10, 20, 30, 255]),
        ("W, H", "(1,2", &[76, 18]),
    ] {
        let folder = copying("u8", extents);
        folder.write("in.png", png(&pixels));
        folder.succeeds("run p.tin --in in.png --out out.npy");
        let (header, data) = folder.read_npy("out.npy");
        assert!(header.contains(shape) && header.contains("'|u1'"), "{header}");
        assert_eq!(data, values);
    }
}

#[test]
fn big_endian_doubles_become_floats() {
    let folder = copying("f32", "N");
    folder.write("in.npy", npy(">f8", "(2,)", [0.5, -3.0].map(f64::to_be_bytes).as_flattened()));
    folder.succeeds("run p.tin --in in.npy --out out.npy");
    let (header, data) = folder.read_npy("out.npy");
    assert!(header.contains("'<f4'"), "{header}");
    assert_eq!(data, [0.5, -3.0].map(f32::to_le_bytes).as_flattened());
}
