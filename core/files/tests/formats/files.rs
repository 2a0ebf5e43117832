//! Files as people have them. Those in `pictures/` were written by Pillow, PyPNG, tifffile and OpenEXR, and the HDRs
//! and the subsampled TIFF byte by byte. Each is 48 by 32 when upright, in four flat quarters whose colours its name begins with.

use std::fs;

use tintype_files::{self as files, Decoded};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;

use crate::parse;

const COLOURS: [[f64; 3]; 4] = [[3.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 1.0, 3.0], [3.0, 3.0, 2.0]];

fn reader(declared: &str) -> impl Fn(&[u8]) -> Result<Array, Diagnostic> + use<> {
    let pipeline = parse(&format!("input img: {declared}\nf(x) = x\noutput f[1]"));
    move |bytes| files::read(bytes, &pipeline.input_ports()[0], "the file", Some(0)).map(Decoded::into_opaque)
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
        let is_lossy = [".jpg", "jpeg.tif", "ycbcr.tif", "lossy.webp", ".hdr", "half.exr"]
            .iter()
            .any(|ending| name.ends_with(ending));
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
        ("u8[N, 3]", "(20, 3)", "declare the input as `u8[3, N]`, or save the array as `array.transpose(1, 0)`"),
        (
            "u8[W, H, 3, N]",
            "(2, 2, 5, 3)",
            "declare the input as `u8[3, W, H, N]`, or save the array as `array.transpose(0, 3, 1, 2)`",
        ),
    ] {
        assert_eq!(reader(declared)(&npy(shape, &[0; 60])).unwrap_err().hints, [hint]);
    }
    assert_eq!(reader("u8[W, H, 3]")(&npy("(3, 5, 3)", &[0; 45])).unwrap().extents(), [3, 5, 3]);
}

/// A browser can't catch a panic, so catching one here is not enough.
#[test]
fn no_damage_makes_a_decoder_panic() {
    let (read, mut random) = (reader("u8[W, H, 3]"), fastrand::Rng::with_seed(12));
    for (name, bytes) in pictures() {
        for _ in 0..12 {
            let (mut damaged, at) = (bytes.clone(), random.usize(..bytes.len().min(300)));
            damaged[at] = damaged[at].wrapping_add(random.choice([1, 2, 254, 255]).unwrap());
            if let Err(error) = read(&damaged) {
                assert!(!error.message.contains("report this bug"), "{name}, at {at}: {}", error.message);
            }
        }
    }
}

#[test]
fn what_is_not_read_is_named() {
    let read = reader("u8[W, H, 3]");
    let with_marker = |marker: u8, bits: u8| {
        let mut jpeg = picture("grey-baseline.jpg");
        let frame = jpeg.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
        (jpeg[frame + 1], jpeg[frame + 4]) = (marker, bits);
        jpeg
    };
    let tiff = |tag: u16, value: u16| {
        let entry = |(tag, value): (u16, u16)| [tag, 3, 1, 0, value, 0].map(u16::to_le_bytes).concat();
        let entries = [(256, 1), (257, 1), (273, 0), (tag, value)].map(entry).concat();
        [b"II*\0\x08\0\0\0\x04\0", &entries[..], &[0; 4]].concat()
    };
    let mut newer_exr = picture("bright-half.exr");
    let attribute = newer_exr.windows(24).position(|window| window == b"compression\0compression\0").unwrap();
    newer_exr[attribute + 28] = 40;
    for (file, kind) in [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic".to_vec(), "a HEIC image"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1avif".into(), "an AVIF image"),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom".into(), "camera raw"),
        (b"\0\0\0\x14ftypisom\0\0\0\0mp41".into(), "a video"),
        (b"II*\0\x10\0\0\0CR\x02\0".into(), "camera raw"),
        (b"FUJIFILMCCD-RAW 0201".into(), "camera raw"),
        (b"\xff\x0a\0".into(), "JPEG XL"),
        (b"<?xml version='1.0'?><svg>".into(), "SVG"),
        (tiff(50706, 1), "camera raw"),
        (tiff(262, 32803), "camera raw"),
        (tiff(262, 8), "CIE Lab"),
        (tiff(259, 34925), "LZMA"),
        (tiff(339, 6), "complex numbers"),
        (newer_exr, "an EXR of compression method 40"),
        (with_marker(0xc1, 12), "a 12-bit JPEG"),
        (with_marker(0xc3, 8), "a lossless JPEG"),
        (with_marker(0xc9, 8), "arithmetic coding"),
    ] {
        let message = read(&file).unwrap_err().message;
        assert!(message.contains(kind) && !message.contains("damaged"), "{kind}: {message}");
    }
}

#[test]
fn a_cube_table_is_read_with_its_channels_at_either_end() {
    let colours = (0..8).map(|index| format!("{} {}\t{}\r\n", index & 1, index & 2, index & 4)).collect::<String>();
    let cube =
        [&b"\xef\xbb\xbf# \xa9 Latin-1\r\nTITLE \"a\"\r\nLUT_3D_SIZE 2\r\n\r\n"[..], colours.as_bytes()].concat();
    let read = |declared: &str, bytes: &[u8]| {
        let array = reader(declared)(bytes).map_err(|error| error.message)?;
        Ok::<_, String>((array.extents().to_vec(), Vec::from_iter((0..6).map(|index| array.get(index).to_f64()))))
    };
    assert_eq!(read("f32[3, N, N, N]", &cube), Ok((vec![3, 2, 2, 2], vec![0.0, 0.0, 0.0, 1.0, 0.0, 0.0])));
    assert_eq!(read("f32[N, N, N, 3]", &cube), Ok((vec![2, 2, 2, 3], vec![0.0, 1.0, 0.0, 1.0, 0.0, 1.0])));
    let curve = b"LUT_1D_SIZE 2\nDOMAIN_MAX 1.0 1.0 1.0\n0 0.25 0.5\n1 2 -3e0";
    assert_eq!(read("f32[N, 3]", curve), Ok((vec![2, 3], vec![0.0, 1.0, 0.25, 2.0, 0.5, -3.0])));
    for (declared, file, cause) in [
        ("f32[W, H, 3]", &cube[..], "a 3D table"),
        ("f32[N, 3]", b"LUT_1D_SIZE 2\n0 0 0\n", "calls for 2 colours, and it has 1"),
        ("f32[N, 3]", b"LUT_1D_SIZE 2\n0 0 0\n1 1\n", "`1 1`"),
        ("f32[N, 3]", b"LUT_1D_SIZE 2\nDOMAIN_MAX 4 4 4\n0 0 0\n1 1 1\n", "domain"),
    ] {
        assert!(read(declared, file).unwrap_err().contains(cause), "{cause}");
    }
}
