//! Files as people have them. Those in `pictures/` were written by Pillow, PyPNG, tifffile and OpenEXR, and the HDR
//! byte by byte. Each is 48 by 32 when upright, in four flat quarters whose colours its name begins with.

use std::fs;

use tintype_runtime::{Array, Diagnostic, Pipeline, files};

const COLOURS: [[f64; 3]; 4] = [[3.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 1.0, 3.0], [3.0, 3.0, 2.0]];

fn reader(declared: &str) -> impl Fn(&[u8]) -> Result<Array, Diagnostic> + use<> {
    let pipeline = Pipeline::parse(&format!("input img: {declared}\nf(x) = x\noutput f[1]")).unwrap();
    move |bytes| files::decode(bytes, &pipeline.inputs()[0], "the file")
}

fn pictures() -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/pictures")).unwrap();
    let named = |file: fs::DirEntry| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap());
    let pictures: Vec<_> = files.map(|file| named(file.unwrap())).collect();
    assert!(pictures.len() > 40);
    pictures
}

fn picture(name: &str) -> Vec<u8> {
    pictures().into_iter().find(|(other, _)| other == name).unwrap().1
}

/// In thirds.
fn expected(name: &str, quarter: usize, channel: usize) -> f64 {
    match (name.split(['-', '+']).next().unwrap(), channel) {
        (_, 3) if name.contains("+alpha") => 3.0 - quarter as f64,
        (_, 3) => 3.0,
        ("mono", _) => 3.0 * quarter.min(1) as f64,
        ("grey", _) => quarter as f64,
        ("bright", _) => 4.0 * COLOURS[quarter][channel],
        _ => COLOURS[quarter][channel],
    }
}

fn npy(shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_kind_of_picture_is_read_upright() {
    let read = reader("f32[4, W, H]");
    for (name, bytes) in pictures() {
        let array = read(&bytes).unwrap_or_else(|error| panic!("{name}: {}", error.message));
        assert_eq!(array.extents(), [4, 48, 32], "{name}");
        let is_lossy = [".jpg", "lossy.webp", ".hdr", "half.exr"].iter().any(|ending| name.ends_with(ending));
        for (quarter, (x, y)) in [(4, 4), (43, 4), (4, 27), (43, 27)].into_iter().enumerate() {
            for channel in 0..4 {
                let value = array.get((y * 48 + x) * 4 + channel).to_f64();
                let error = (value - expected(&name, quarter, channel) / 3.0).abs();
                assert!(error < if is_lossy { 0.025 } else { 1e-6 }, "{name}: {value} at {x}, {y}, {channel}");
            }
        }
    }
}

#[test]
fn integers_clamp_what_is_brighter_than_white() {
    let array = reader("u8[3, W, H]")(&picture("bright-float.exr")).unwrap();
    assert_eq!(array.bytes()[..3], [255, 0, 0]);
}

#[test]
fn a_cut_picture_is_refused_unless_every_pixel_is_there() {
    let read = reader("u8[W, H, 3]");
    for (name, bytes) in pictures() {
        let whole = read(&bytes).unwrap();
        for length in (0..bytes.len()).rev().step_by(1 + bytes.len() / 100) {
            match read(&bytes[..length]) {
                Ok(array) => assert!(array == whole, "{name}, cut to {length} of {}", bytes.len()),
                Err(error) => assert!(error.message.starts_with("can't read the file"), "{name}: {}", error.message),
            }
        }
    }
}

#[test]
fn a_jpeg_may_have_more_after_its_end() {
    let (read, jpeg) = (reader("u8[W, H]"), picture("colour-progressive.jpg"));
    assert_eq!(read(&[&jpeg[..], b"a video \xff\xda"].concat()).unwrap(), read(&jpeg).unwrap());
    assert!(read(&jpeg[..jpeg.len() - 30]).unwrap_err().message.ends_with("it is cut short"));
}

#[test]
fn a_picture_past_the_limit_is_refused_by_its_header() {
    let mut bmp = picture("colour-24.bmp");
    bmp[18..26].copy_from_slice([20_000u32.to_le_bytes(); 2].as_flattened());
    let message = reader("u8[W, H]")(&bmp).unwrap_err().message;
    assert!(message.ends_with("its 20000 by 20000 pixels take more than the limit of 1 GiB"), "{message}");
}

#[test]
fn an_npy_header_is_not_trusted() {
    let read = reader("u8[W, H]");
    let nested = format!("{}1{}", "(".repeat(60), ",)".repeat(60));
    for (file, cause) in [
        (npy("(4294967296, 4294967296)", &[]), "no array can have its shape"),
        (npy("(0, 2147483647, 2147483647, 2147483647)", &[]), "no array can have its shape"),
        (npy("(-1, 2)", &[1, 2]), "can't read"),
        (npy("(2000000000, 2000000000)", &[1]), "cut short"),
        (npy(&nested, &[1]), "not a plain array"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into(), "cut short"),
        (b"PK\x03\x04".into(), "numpy.save"),
    ] {
        let message = read(&file).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn channels_at_the_wrong_end_get_the_declaration_that_fits() {
    for (declared, shape, hint) in [
        (
            "u8[W, H, 3]",
            "(4, 5, 3)",
            "declare the input as `u8[3, W, H]`, or save the array as `array.transpose(2, 0, 1)`",
        ),
        (
            "u8[3, W, H]",
            "(3, 4, 5)",
            "declare the input as `u8[W, H, 3]`, or save the array as `array.transpose(1, 2, 0)`",
        ),
    ] {
        assert_eq!(reader(declared)(&npy(shape, &[0; 60])).unwrap_err().hints, [hint]);
    }
    assert_eq!(reader("u8[W, H, 3]")(&npy("(3, 5, 3)", &[0; 45])).unwrap().extents(), [3, 5, 3]);
}
