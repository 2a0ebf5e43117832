//! From a file's bytes to its pixels, within the limit on their size.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use crate::files::Fault;

/// Enough for 134 megapixels of 16-bit RGBA, and little enough for a browser's 4 GiB.
const MOST_DECODED_BYTES: u64 = 1 << 30;

pub fn upright(bytes: &[u8]) -> Result<DynamicImage, Fault> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let format = reader.format().filter(ImageFormat::reading_enabled).ok_or_else(|| unknown_format(bytes))?;
    if format == ImageFormat::Jpeg && !reaches_its_end(bytes) {
        return Err(Fault::File("it is cut short".into()));
    }
    let fault = |error| explained(format, error);
    let mut limits = Limits::default();
    // A decoder may hold a second copy.
    limits.max_alloc = Some(2 * MOST_DECODED_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(fault)?;
    if decoder.total_bytes() > MOST_DECODED_BYTES {
        let (width, height) = decoder.dimensions();
        return Err(Fault::File(format!("its {width} by {height} pixels take {}", past_the_limit())));
    }
    let orientation = decoder.orientation().map_err(fault)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(fault)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn unknown_format(bytes: &[u8]) -> Fault {
    Fault::File(match bytes {
        [] => "it is empty".into(),
        [b'P', b'K', ..] => "it is an archive, such as .npz; save one array with `numpy.save`".into(),
        _ => "it is not a PNG, JPEG, WebP, TIFF, BMP, GIF, EXR, HDR or .npy file".into(),
    })
}

fn explained(format: ImageFormat, error: ImageError) -> Fault {
    let (name, detail) = (format!("{format:?}").to_uppercase(), error.to_string());
    Fault::File(match error {
        ImageError::Limits(_) => format!("decoding it takes {}", past_the_limit()),
        ImageError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => "it is cut short".into(),
        ImageError::Unsupported(_) => {
            format!("this kind of {name} is not supported; save it as a PNG or a .npy file ({})", detail.trim())
        }
        _ => format!("the {name} is damaged or cut short ({})", detail.trim()),
    })
}

fn past_the_limit() -> String {
    format!("more than the limit of {} GiB", MOST_DECODED_BYTES >> 30)
}

/// Whether a JPEG's end marker follows its first scan. Its decoder would pass off what is missing as grey.
fn reaches_its_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: u8 = 0xd9;
    let mut rest = jpeg.get(2..).unwrap_or_default();
    loop {
        // Segments are skipped whole, since one may hold a thumbnail with markers of its own.
        let skipped = match *rest {
            [0xff, START_OF_SCAN, ..] => return rest.windows(2).any(|pair| pair == [0xff, END_OF_IMAGE]),
            [0xff, 0xc0..=0xfe, high, low, ..] => 2 + usize::from(u16::from_be_bytes([high, low])),
            [_, ..] => 1,
            [] => return false,
        };
        rest = rest.get(skipped..).unwrap_or_default();
    }
}
