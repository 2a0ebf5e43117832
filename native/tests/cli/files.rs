//! Images and arrays through a pipeline that copies them.

use std::io::Cursor;

use image::ColorType::{Rgb8, Rgb16, Rgba8};
use image::codecs::jpeg::{JpegDecoder, JpegEncoder};
use image::{DynamicImage, GrayImage, ImageBuffer, ImageDecoder, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba};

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

/// Left half clear, over magenta; right half grey.
fn cutout() -> Vec<u8> {
    png(&ImageBuffer::from_fn(32, 8, |x, _| Rgba(if x < 16 { [255u8, 0, 255, 0] } else { [99, 99, 99, 255] })).into())
}

#[test]
fn each_output_gets_transparency_back_or_has_it_laid_over_white() {
    let folder = Folder::new(
        "input img: u8[W, H, 3]\nf(x, y, c) = 255 - img(x, y, c)\ng(x, y, c) = img(x, y, c)
         output f[W, H, 3]\noutput g[W / 2, H, 3]",
    );
    folder.write("in.png", cutout());
    folder.succeeds("run p.tin --in in.png --out f=f.png --out f=f.jpg --out g=g.png");
    let corner = |name: &str| image::load_from_memory(&folder.read(name)).unwrap().to_rgba8().get_pixel(0, 0).0;
    assert_eq!(["f.png", "f.jpg", "g.png"].map(corner), [[0, 255, 0, 0], [0, 0, 0, 255], [255; 4]]);
}

#[test]
fn each_file_of_a_batch_passes_on_its_own_metadata() {
    let folder = copying("f32", "W, H, 3");
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x0f\0\x02\0\0\0\x04Zed\0\0\0\0\0";
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    gradient().write_with_encoder(encoder).unwrap();
    folder.write("a.jpg", jpeg);
    folder.write("b.png", cutout());
    folder.write("c.png", png(&gradient().to_rgb16().into()));
    let found = |name: &str| {
        let bytes = folder.read(name);
        (bytes.windows(3).any(|text| text == b"Zed"), image::load_from_memory(&bytes).unwrap().color())
    };
    folder.succeeds("run p.tin a.jpg b.png c.png --out-dir out --format tif");
    assert_eq!(["out/a.tif", "out/b.tif", "out/c.tif"].map(found), [(true, Rgb8), (false, Rgba8), (false, Rgb16)]);
    folder.succeeds("run p.tin a.jpg --out-dir out --strip --depth 16");
    assert_eq!(found("out/a.png"), (false, Rgb16));
    folder.fails("run p.tin a.jpg b.png --out-dir out --format jpg --depth 16", 1, &["depth of 16 bits"]);
}

#[test]
fn a_profile_is_named_or_read_from_a_file() {
    let folder = copying("u8", "W, H, 3");
    folder.write("in.png", png(&gradient()));
    let icc = |name: &str| JpegDecoder::new(Cursor::new(folder.read(name))).unwrap().icc_profile().unwrap();
    folder.succeeds("run p.tin --in in.png --out srgb.jpg --profile sRGB");
    folder.write("profile.png", icc("srgb.jpg").unwrap());
    folder.succeeds("run p.tin --in in.png --out own.jpg --profile profile.png --quality 20");
    assert!(icc("own.jpg") == icc("srgb.jpg") && folder.read("own.jpg").len() < folder.read("srgb.jpg").len());
    folder.succeeds("run p.tin --in own.jpg --out none.jpg --profile none");
    assert_eq!(icc("none.jpg"), None);
    folder.fails("run p.tin --in in.png --out o.jpg --profile p.tin", 1, &["p.tin is not an ICC profile"]);
    folder.fails("run p.tin --in in.png --out profile.png --profile profile.png", 2, &["the colour profile"]);
}

#[test]
fn one_page_of_a_stack_can_be_chosen() {
    let folder = Folder::new("f(x, y, z) = u8(10 * z)\noutput f[6, 1, 5]");
    folder.succeeds("run p.tin --out stack.tif");
    folder.write("page.tin", "input img: u8[W, H]\nf(x, y) = img(x, y)\noutput f[W, H]");
    folder.fails("run page.tin --in stack.tif --out o.npy", 1, &["5 grey pages", "--page 1"]);
    folder.fails("run page.tin --in stack.tif --out o.npy --page 6", 1, &["only 5 pages"]);
    folder.succeeds("run page.tin --in stack.tif --out o.npy --page 3");
    assert_eq!(folder.read_npy("o.npy").1, [20; 6]);
}
