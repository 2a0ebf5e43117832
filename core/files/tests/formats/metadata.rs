//! Metadata, and samples that are not intensities. The files are in `described/`.

use std::fs;
use std::io::Cursor;

use image::{ImageDecoder, ImageReader};
use moxcms::{ColorProfile, Layout};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;
use tintype_files::{self as files, Format, Metadata, Profile, WriteOptions};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Port, Scalar, Type};

use crate::parse;

const TAGGED: [Format; 4] = [Format::Png, Format::Jpeg, Format::Tiff, Format::WebP];

fn file(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/formats/described/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn port(declared: &str) -> Port {
    parse(&format!("input img: {declared}\nf(x) = x\noutput f[1]")).input_ports()[0].clone()
}

/// What a pipeline that copies its input would write.
fn try_copy(bytes: &[u8], declared: &str, format: Format, options: &WriteOptions) -> Result<Vec<u8>, Diagnostic> {
    let port = port(declared);
    let input = files::read(bytes, &port, "the file", None)?;
    let metadata = Metadata::for_output(&[&input.metadata], &port, input.array.extents(), format);
    let array = if metadata.alpha_source().is_some() { input.array } else { input.into_opaque() };
    files::write(&array, &port, format, &metadata, options)
}

fn copy(bytes: &[u8], declared: &str, format: Format) -> Vec<u8> {
    try_copy(bytes, declared, format, &WriteOptions::default()).unwrap()
}

fn values(bytes: &[u8], declared: &str) -> Vec<f64> {
    let array = files::decode(bytes, &port(declared), "the file").unwrap();
    (0..array.len()).map(|index| array.get(index).to_f64()).collect()
}

fn refusal(bytes: &[u8], declared: &str, format: Format) -> String {
    let error = try_copy(bytes, declared, format, &WriteOptions::default()).unwrap_err();
    format!("{} {:?}", error.message, error.hints)
}

/// Decodes with the `image` crate, as an independent reader.
fn other_reader(bytes: &[u8]) -> impl ImageDecoder + use<'_> {
    ImageReader::new(Cursor::new(bytes)).with_guessed_format().unwrap().into_decoder().unwrap()
}

fn icc(bytes: &[u8]) -> Option<Vec<u8>> {
    match Decoder::new(Cursor::new(bytes)) {
        Ok(mut tiff) => tiff.get_tag_u8_vec(Tag::IccProfile).ok(),
        Err(_) => other_reader(bytes).icc_profile().unwrap(),
    }
}

fn pixel(bytes: &[u8], x: u32, y: u32) -> [u8; 4] {
    image::load_from_memory(bytes).unwrap().to_rgba8().get_pixel(x, y).0
}

/// The first pixel in sRGB, by the file's ICC profile.
fn shown(bytes: &[u8]) -> [u8; 3] {
    let (srgb, mut shown) = (ColorProfile::new_srgb(), [0; 3]);
    let profile = icc(bytes).map_or(srgb.clone(), |icc| ColorProfile::new_from_slice(&icc).unwrap());
    let transform = profile.create_transform_8bit(Layout::Rgb, &srgb, Layout::Rgb, Default::default()).unwrap();
    transform.transform(&pixel(bytes, 0, 0)[..3], &mut shown).unwrap();
    shown
}

#[track_caller]
fn assert_near(found: [u8; 3], expected: [u8; 3], what: impl std::fmt::Debug) {
    assert!(found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= 3), "{what:?}: {found:?}");
}

fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

#[test]
fn colours_look_the_same_in_every_format() {
    for (name, expected, formats) in [
        ("p3_photo.jpg", [217, 69, 51], &TAGGED[..]),
        ("prophoto_16bit.tif", [201, 77, 56], &TAGGED),
        ("cmyk_cyan.jpg", [0, 148, 217], &TAGGED),
        // Adobe RGB by its EXIF alone.
        ("camera.jpg", [230, 79, 58], &TAGGED),
        // PNG has chunks for these, and the others get a profile.
        ("linear_gamma.png", [128; 3], &TAGGED[1..]),
        ("p3_code_points.png", [217, 69, 51], &TAGGED[1..]),
    ] {
        for &format in formats {
            assert_near(shown(&copy(&file(name), "u8[W, H, C]", format)), expected, (name, format));
        }
    }
    assert!(contains(&copy(&file("linear_gamma.png"), "u8[W, H]", Format::Png), b"gAMA\0\x01\x86\xa0"));
    assert!(contains(&copy(&file("p3_code_points.png"), "u8[W, H, 3]", Format::Png), b"cICP\x0c\x0d\0\x01"));
}

#[test]
fn a_profile_travels_unchanged_where_the_colour_model_is_its_own() {
    let photo = file("p3_photo.jpg");
    for format in TAGGED {
        assert_eq!(icc(&copy(&photo, "f32[W, H, 3]", format)), icc(&photo), "{format:?}");
        assert_eq!(icc(&copy(&photo, "f32[W, H]", format)), None, "{format:?}");
    }
}

#[test]
fn a_profile_can_be_chosen() {
    let (photo, prophoto) = (file("p3_photo.jpg"), Profile::from_icc(&icc(&file("prophoto_16bit.tif")).unwrap()));
    let with =
        |profile, declared, format| try_copy(&photo, declared, format, &WriteOptions { profile, ..Default::default() });
    for format in TAGGED {
        assert_eq!(icc(&with(Profile::None, "u8[W, H, 3]", format).unwrap()), None);
        assert_near(shown(&with(Profile::Srgb, "u8[W, H, 3]", format).unwrap()), [201, 80, 61], format);
        let tagged = with(prophoto.clone().unwrap(), "u8[W, H, 3]", format).unwrap();
        assert_eq!(icc(&tagged), icc(&file("prophoto_16bit.tif")));
    }
    assert!(with(prophoto.unwrap(), "u8[W, H]", Format::Png).unwrap_err().message.contains("for grey"));
    assert_eq!(Profile::from_icc(&photo), None);
}

#[test]
fn exif_xmp_and_resolution_travel_through_every_format_corrected() {
    let mut bytes = file("camera.jpg");
    assert!(contains(&bytes, "old thumbnail"));
    for format in [Format::Png, Format::WebP, Format::Jpeg, Format::Tiff] {
        bytes = copy(&bytes, "u8[W, H, 3]", format);
        for kept in ["Maker", "2020:01:02 03:04:05", "satellites", "Café", "Orientation=\"1\"", "XDimension>32<"] {
            assert!(contains(&bytes, kept), "{format:?} lost {kept}");
        }
        assert!(!contains(&bytes, "old thumbnail"), "{format:?}");
        let mut reader = other_reader(&bytes);
        assert_eq!((reader.dimensions(), reader.orientation().unwrap().to_exif()), ((32, 48), 1), "{format:?}");
    }
    let mut tiff = Decoder::new(Cursor::new(&bytes)).unwrap();
    let resolution = [Tag::XResolution, Tag::YResolution].map(|tag| tiff.get_tag_u32_vec(tag).unwrap());
    assert_eq!((resolution, tiff.get_tag_u32(Tag::ResolutionUnit).unwrap()), ([vec![150, 1], vec![300, 1]], 2));
    let photo = tiff.get_tag(Tag::ExifDirectory).unwrap().into_ifd_pointer().unwrap();
    let photo = tiff.read_directory(photo).unwrap();
    assert_eq!(
        [40962, 40963].map(|tag| tiff.read_directory_tags(&photo).get_tag_u32(Tag::Unknown(tag)).unwrap()),
        [32, 48]
    );

    assert!(contains(&copy(&file("dated_photo.jpg"), "f32[W, H, 3]", Format::Png), "2020:01:02 03:04:05"));
    assert!(contains(&copy(&file("scan_300dpi.png"), "u8[W, H]", Format::Png), b"pHYs\0\0\x2e\x23\0\0\x2e\x23\x01"));
    assert!(contains(&copy(&file("scan_300dpi.png"), "u8[W, H]", Format::Jpeg), b"\x01\x01\x2c\x01\x2c"));
}

#[test]
fn stripping_leaves_only_the_colour_tags() {
    for format in TAGGED {
        let options = WriteOptions { strip: true, ..Default::default() };
        let bytes = try_copy(&file("camera.jpg"), "u8[W, H, 3]", format, &options).unwrap();
        assert!(["Maker", "2020:", "satellites", "Café", "pHYs"].iter().all(|text| !contains(&bytes, text)));
        assert_near(shown(&bytes), [230, 79, 58], format);
    }
}

#[test]
fn transparency_that_is_left_out_comes_back_or_is_laid_over_white() {
    let cutout = file("cutout.png");
    for format in [Format::Png, Format::Tiff, Format::WebP] {
        let bytes = copy(&cutout, "f32[W, H, 3]", format);
        assert_eq!((pixel(&bytes, 0, 0)[3], pixel(&bytes, 8, 8)), (0, [20, 20, 20, 255]), "{format:?}");
    }
    assert_eq!(pixel(&copy(&cutout, "u8[W, H]", Format::Png), 0, 0)[3], 0);
    assert!(pixel(&copy(&cutout, "f32[W, H, 3]", Format::Jpeg), 0, 0).iter().all(|&level| level > 240));
    for (declared, white) in [("f32[3, W, H]", 1.0), ("i8[3, W, H]", 127.0), ("u32[3, W, H]", 255.0)] {
        assert_eq!(values(&cutout, declared)[..3], [white; 3], "{declared}");
    }
    let masked = copy(&file("masked.tif"), "u8[W, H]", Format::Png);
    assert_eq!([pixel(&masked, 0, 0), pixel(&masked, 1, 0)], [[9, 9, 9, 0], [9, 9, 9, 255]]);
    let rgb = port("u8[W, H, 3]");
    let metadata = files::read(&cutout, &rgb, "", None).unwrap().metadata;
    let source =
        |extents: &[usize]| Metadata::for_output(&[&Metadata::default(), &metadata], &rgb, extents, Format::Png);
    assert_eq!(
        [&[16, 16, 3], &[8, 8, 3], &[16, 16, 4]].map(|extents| source(extents).alpha_source()),
        [Some(1), None, None]
    );
}

#[test]
fn associated_alpha_is_never_taken_for_straight() {
    for name in ["half_clear_white.exr", "half_clear_white.tif"] {
        for declared in ["u8[W, H, C]", "f32[W, H, C]", "f32[W, H, 3]"] {
            let png = copy(&file(name), declared, Format::Png);
            assert_eq!(pixel(&png, 0, 0), [255, 255, 255, 128], "{name} as {declared}");
            for (from, format) in [(file(name), Format::Tiff), (file(name), Format::Exr), (png, Format::Exr)] {
                let associated = copy(&from, declared, format);
                assert_eq!(values(&associated, "u8[4, W, H]")[..4], [128.0; 4], "{name} as {declared}");
                assert_eq!(pixel(&copy(&associated, "u8[W, H, 4]", Format::Png), 0, 0), [255, 255, 255, 128]);
            }
        }
        assert_eq!(values(&file(name), "u8[3, W, H]")[..3], [255.0; 3]);
    }
}

#[test]
fn pages_are_a_stack_or_are_refused_with_the_way_out() {
    let (stack, frames) = (file("stack_of_5.tif"), file("three_frames.gif"));
    let planes: Vec<_> = (0..5).flat_map(|page| [f64::from(50 * page); 48]).collect();
    assert_eq!(values(&stack, "u8[W, H, Z]"), planes);
    assert_eq!(values(&copy(&stack, "u8[W, H, Z]", Format::Tiff), "u8[W, H, 1, N]"), planes);
    let colours = values(&copy(&frames, "u8[W, H, 3, N]", Format::Tiff), "u8[3, W, H, N]");
    assert_eq!(
        Vec::from_iter(colours.chunks(3 * 256).map(|frame| &frame[..3])),
        [[255., 0., 0.], [0., 128., 0.], [0., 0., 255.]]
    );
    let second = files::read(&frames, &port("u8[3, W, H]"), "", Some(1)).unwrap().array;
    assert_eq!(second.bytes()[..3], [0, 128, 0]);

    let three = Array::from_fn(Type::U8, vec![2, 2, 1, 3], |index| Scalar::from_i64(Type::U8, index as i64));
    let three = files::encode(&three, &port("u8[W, H, 1, N]"), Format::Tiff).unwrap();
    assert!(Decoder::new(Cursor::new(copy(&three, "u8[W, H, C]", Format::Tiff))).unwrap().more_images());
    for (bytes, declared, phrases) in [
        (&stack, "u8[W, H]", ["5 grey pages", "`u8[W, H, Z]`"]),
        (&three, "u8[W, H, 3]", ["3 grey pages", "--page"]),
        (&three, "u8[W, H, C]", ["a stack of 3 pages", "write a TIFF"]),
        (&frames, "u8[W, H, C]", ["3 colour frames", "`u8[W, H, C, N]`"]),
        (&file("two_sizes.tif"), "u8[W, H, Z]", ["differ in size", "--page"]),
        (&file("six_bands.tif"), "u16[W, H, 3]", ["6 bands", "`u16[W, H, C]`"]),
    ] {
        let message = refusal(bytes, declared, Format::Png);
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    }
    for name in ["one_directory.tif", "one_directory_imagej.tif"] {
        assert_eq!(values(&file(name), "u8[W, H, Z]"), Vec::from_iter((0..30).map(f64::from)), "{name}");
    }
    assert_eq!(values(&file("six_bands.tif"), "u16[W, H, C]")[..6], [0.0, 6.0, 12.0, 18.0, 1.0, 7.0]);
}

#[test]
fn floats_keep_the_depth_of_their_input() {
    let ramp = file("ramp_16bit.png");
    for format in [Format::Png, Format::Tiff, Format::Exr] {
        assert_eq!(values(&copy(&ramp, "f32[W, H, C]", format), "u16[W, H, C]"), values(&ramp, "u16[W, H, C]"));
    }
    let bits = |name: &str, format, depth| {
        let bytes = try_copy(&file(name), "f32[W, H, 3]", format, &WriteOptions { depth, ..Default::default() });
        bytes.ok().map(|bytes| other_reader(&bytes).color_type().bits_per_pixel() / 3)
    };
    assert_eq!(bits("p3_photo.jpg", Format::Png, None), Some(8));
    assert_eq!(bits("p3_photo.jpg", Format::Png, Some(16)), Some(16));
    assert_eq!(bits("ramp_16bit.png", Format::Png, Some(8)), Some(8));
    assert_eq!(bits("ramp_16bit.png", Format::Tiff, Some(32)), Some(32));
    assert_eq!(bits("ramp_16bit.png", Format::Jpeg, Some(16)), None);
    let floats =
        Decoder::new(Cursor::new(copy(&file("float_grey.tif"), "f32[W, H]", Format::Tiff))).unwrap().read_image();
    assert!(matches!(floats, Ok(DecodingResult::F32(floats)) if floats[63] == 3.0));
}

#[test]
fn wide_integers_are_the_numbers_that_they_are() {
    let (labels, numbers) = (file("labels.npy"), Vec::from_iter((0..12).map(|label| f64::from(100 * label))));
    assert_eq!(values(&copy(&labels, "i32[W, H]", Format::Png), "u16[W, H]"), numbers);
    for format in [Format::Png, Format::Tiff, Format::Exr] {
        assert_eq!(values(&copy(&labels, "i32[W, H]", format), "i32[W, H]"), numbers);
    }
    let tiff = copy(&labels, "i32[W, H]", Format::Tiff);
    assert_eq!([values(&tiff, "u16[W, H]"), values(&tiff, "f32[W, H]")], [&numbers[..]; 2]);
    assert_eq!(values(&file("signed_16.tif"), "i32[W, H]"), [-100.0; 16]);
    assert_eq!(pixel(&copy(&file("p3_photo.jpg"), "i32[W, H, 4]", Format::Png), 0, 0), [201, 80, 61, 255]);
    for (bytes, declared, format, number) in [
        (&labels, "i32[W, H]", Format::Jpeg, "300"),
        (&tiff, "u8[W, H]", Format::Npy, "300"),
        (&file("signed_16.tif"), "i32[W, H]", Format::Png, "-100"),
        (&file("signed_16.tif"), "u32[W, H]", Format::Npy, "-100"),
        (&file("float_grey.tif"), "i32[W, H]", Format::Npy, "0.047"),
        (&file("counts_64.tif"), "i32[W, H]", Format::Npy, "1099511627777"),
        (&file("counts_64.tif"), "f32[W, H]", Format::Npy, "1099511627777"),
    ] {
        let message = refusal(bytes, declared, format);
        assert!(message.contains(&format!("the number {number}")), "{message}");
    }
}

#[test]
fn quality_trades_size_for_error_up_to_the_edges() {
    for (declared, extents) in [("u8[W, H]", vec![33, 17]), ("u8[W, H, C]", vec![33, 17, 4])] {
        let shade =
            |index: usize| Scalar::from_i64(Type::U8, (170 + index % 33 + index / 33 % 17 + index * index % 7) as i64);
        let (array, port) = (Array::from_fn(Type::U8, extents.clone(), shade), port(declared));
        for format in [Format::WebP, Format::Jpeg].into_iter().take(if extents.len() == 2 { 2 } else { 1 }) {
            let [low, high] = [60, 100].map(|quality| {
                let options = WriteOptions { quality: Some(quality), ..Default::default() };
                files::write(&array, &port, format, &Metadata::default(), &options).unwrap()
            });
            let back = values(&high, declared);
            let worst =
                back.iter().zip(array.bytes()).map(|(back, &own)| (back - f64::from(own)).abs()).fold(0.0, f64::max);
            assert!(low.len() < high.len() && back.len() == array.len() && worst < 9.0, "{format:?}: {worst}");
        }
    }
}

#[test]
fn uncommon_files_give_what_their_writers_put_in() {
    let black_columns = [0.0, 0.0, 0.0, 255.0, 255.0];
    for (name, declared, first) in [
        ("bits_lsb.tif", "u8[W, H]", &[128.0, 64.0, 192.0, 32.0][..]),
        ("fax_lsb_first.tif", "u8[W, H]", &black_columns),
        ("fax_group3.tif", "u8[W, H]", &black_columns),
        ("bigtiff.tif", "u8[3, W, H]", &[0.0, 149.0, 47.0, 1.0]),
        ("float_grey.tif", "f32[W, H]", &[0.0, f64::from(3f32 / 63.0)]),
        ("signed_16.tif", "i16[W, H]", &[-100.0]),
        ("palette.tif", "u8[3, W, H]", &[200.0, 0.0, 0.0]),
        ("ycbcr_jpeg.tif", "u8[3, W, H]", &[201.0, 80.0, 61.0]),
        ("grey.exr", "f32[W, H, C]", &[half::f16::from_f32(0.18).into()]),
    ] {
        assert_eq!(values(&file(name), declared)[..first.len()], *first, "{name}");
    }
    assert_eq!(values(&file("tiled_planar.tif"), "u8[W, H, C]"), values(&file("bigtiff.tif"), "u8[W, H, C]"));
    assert_eq!(files::decode(&file("turned_prefixed.webp"), &port("u8[W, H]"), "").unwrap().extents(), [4, 6]);
}
