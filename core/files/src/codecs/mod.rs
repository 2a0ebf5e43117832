//! One codec for each format. Those of images convert between bytes and pages; the others give arrays.

pub mod csv;
pub mod cube;
pub mod dump;
pub mod exr;
mod generic;
pub mod jpeg;
mod netpbm;
pub mod npy;
pub mod png;
pub mod tiff;
pub mod webp;

use crate::error::FileError;
use crate::raster::page::Pages;

const CAMERA_RAW: &str = "a camera raw file";

/// The magic numbers of unsupported formats, so that an error can name them: an offset, the bytes there, and the name.
const SIGNATURES: [(usize, &[u8], &str); 24] = [
    (0, b"FUJIFILMCCD-RAW", CAMERA_RAW),
    (0, b"IIRO", CAMERA_RAW),
    (0, b"IIRS", CAMERA_RAW),
    (0, b"MMOR", CAMERA_RAW),
    (0, b"IIU\0", CAMERA_RAW),
    (0, b"FOVb", CAMERA_RAW),
    (0, b"\0MRM", CAMERA_RAW),
    (6, b"HEAPCCDR", CAMERA_RAW),
    (0, b"\xff\x0a", "a JPEG XL image"),
    (4, b"JXL ", "a JPEG XL image"),
    (4, b"jP  ", "a JPEG 2000 image"),
    (0, b"\xff\x4f\xff\x51", "a JPEG 2000 image"),
    (0, b"II\xbc", "a JPEG XR image"),
    (0, b"8BPS", "a Photoshop document"),
    (0, b"gimp xcf", "a GIMP document"),
    (0, b"%PDF", "a PDF document"),
    (0, b"%!PS", "a PostScript document"),
    (0, b"qoif", "a QOI image"),
    (0, b"DDS ", "a DDS texture"),
    (0, b"\0\0\x01\0", "a Windows icon"),
    (0, b"SIMPLE  =", "a FITS image"),
    (128, b"DICM", "a DICOM image"),
    (0, b"\x89HDF", "an HDF5 file"),
    (0, b"\x1a\x45\xdf\xa3", "a video"),
];

pub fn unknown_format() -> FileError {
    FileError::Invalid(
        "it is not a PNG, JPEG, WebP, TIFF, BMP, GIF, EXR, HDR, PGM, PPM, .csv, .cube or .npy file".into(),
    )
}

/// Opens an image, in the format that its magic number names. `None` if it has none that is known.
pub fn open(bytes: &[u8]) -> Option<Result<Pages<'_>, FileError>> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => png::open(bytes),
        [0xff, 0xd8, 0xff, ..] => jpeg::open(bytes),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => webp::open(bytes),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::open(bytes),
        [0x76, 0x2f, 0x31, 0x01, ..] => exr::open(bytes),
        [b'G', b'I', b'F', b'8', ..] => generic::open_gif(bytes),
        [b'B', b'M', ..] => generic::open_bmp(bytes),
        [b'#', b'?', b'R', ..] => generic::open_hdr(bytes),
        [b'P', b'1'..=b'6', b'\n' | b'\r' | b' ' | b'\t' | b'#', ..] => netpbm::open(bytes),
        [] => Err(FileError::Invalid("it is empty".into())),
        [b'P', b'K', ..] => {
            Err(FileError::Invalid("it is an archive, such as .npz; save one array with `numpy.save`".into()))
        }
        _ => Err(FileError::unsupported(other_format(bytes)?)),
    })
}

fn other_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [_, _, _, length, b'f', b't', b'y', b'p', rest @ ..] => {
            let brands = rest.get(..usize::from(*length).saturating_sub(8)).unwrap_or(rest).as_chunks::<4>().0;
            let has = |names: &[&[u8; 4]]| names.iter().any(|name| brands.contains(name));
            let kinds = [
                (has(&[b"avif", b"avis"]), "an AVIF image"),
                (has(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]), "a HEIC image"),
                (has(&[b"crx "]), CAMERA_RAW),
            ];
            Some(kinds.into_iter().find(|(is_kind, _)| *is_kind).map_or("a video", |(_, kind)| kind))
        }
        [b'P', b'7' | b'f' | b'F', b'\n' | b'\r' | b' ', ..] => Some("a PAM or PFM image"),
        _ if bytes.windows(4).take(1024).any(|text| text == b"<svg") => Some("an SVG drawing"),
        _ => {
            let is_there = |at: usize, signature| bytes.get(at..).is_some_and(|rest| rest.starts_with(signature));
            SIGNATURES.into_iter().find(|&(at, signature, _)| is_there(at, signature)).map(|(.., kind)| kind)
        }
    }
}
