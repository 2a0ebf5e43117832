//! GIF, BMP, HDR and animated PNG, for which `image` does all that is needed.

use std::io::{Cursor, Read};

use image::codecs::{bmp::BmpDecoder, gif::GifDecoder, hdr::HdrDecoder};
use image::{AnimationDecoder, ImageDecoder, ImageError, Limits};

use crate::error::FileError;
use crate::raster::page::{MAX_DECODED_BYTES, Page, Pages, check_limit, limit_phrase};
use crate::raster::samples::Encoding;
use crate::tags::{Colour, Resolution, Tags};

pub fn open_gif(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let convert_error = |error| match error {
        gif::DecodingError::UnexpectedEof => FileError::truncated(),
        gif::DecodingError::Io(error) => FileError::from_io("GIF", &error),
        _ => FileError::damaged("GIF", error),
    };
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    // Some writers leave out the byte that ends the file.
    let mut scan = options.read_info(bytes.chain(&b";"[..])).map_err(convert_error)?;
    check_limit([scan.width(), scan.height()].map(usize::from), 4, 1)?;
    let mut count = 0;
    while scan.next_frame_info().map_err(convert_error)?.is_some() {
        count += 1;
    }
    let tags = Tags { colour: Colour::from_icc(scan.icc_profile()), ..Tags::default() }.with_xmp(scan.xmp_metadata());
    let mut decoder = GifDecoder::new(Cursor::new(bytes)).map_err(|error| from_image_error("GIF", error))?;
    decoder.set_limits(limits())?;
    Ok(frames("GIF", decoder, count, 4, tags))
}

pub fn open_bmp(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    const HEADER: usize = 14;
    let mut page = still("BMP", BmpDecoder::new(Cursor::new(bytes)), Encoding::U8)?;
    // `image` ignores the resolution and the profile, which the longer headers have.
    let word = |at: usize| bytes.get(HEADER + at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let field = |at: usize| word(at).filter(|_| word(0) > Some(at as u32));
    page.tags.resolution = field(24).zip(field(28)).and_then(|density| Resolution::from_per_metre(density.into()));
    if let (Some(start), Some(length)) = (field(112), field(116)) {
        let icc = bytes[HEADER..].get(start as usize..).and_then(|rest| rest.get(..length as usize));
        page.tags.colour = Colour::from_icc(icc);
    }
    Ok(Pages::one(page))
}

pub fn open_hdr(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    // The strict decoder refuses the signature `#?RGBE`, so that is replaced.
    let rest = bytes.strip_prefix(b"#?RGBE").or(bytes.strip_prefix(b"#?RADIANCE"));
    let file = b"#?RADIANCE".chain(rest.ok_or_else(FileError::truncated)?);
    still("HDR", HdrDecoder::new(file), Encoding::F32).map(Pages::one)
}

fn still(format: &str, decoder: Result<impl ImageDecoder, ImageError>, encoding: Encoding) -> Result<Page, FileError> {
    let decoder = decoder.map_err(|error| from_image_error(format, error))?;
    let size = <[u32; 2]>::from(decoder.dimensions()).map(|extent| extent as usize);
    let mut page = Page::for_decoding(size, decoder.color_type().channel_count().into(), encoding)?;
    decoder.read_image(&mut page.bytes).map_err(|error| from_image_error(format, error))?;
    Ok(page)
}

/// `image` composites frames as RGBA, from which the file's own `channels` are kept.
pub fn frames<'a>(
    format: &'static str,
    decoder: impl AnimationDecoder<'a>,
    count: usize,
    channels: usize,
    tags: Tags,
) -> Pages<'a> {
    let kept: &[usize] = [&[0][..], &[0, 3], &[0, 1, 2], &[0, 1, 2, 3]][channels - 1];
    let pages = decoder.into_frames().map(move |frame| {
        let rgba = frame.map_err(|error| from_image_error(format, error))?.into_buffer();
        let mut page = Page::for_decoding([rgba.width() as usize, rgba.height() as usize], channels, Encoding::U8)?;
        let rgba = Page::new(page.size, 4, Encoding::U8, rgba.into_raw());
        kept.iter().enumerate().try_for_each(|(to, &from)| page.channel_mut(to).copy(&rgba.channel(from)))?;
        Ok(Page { tags: tags.clone(), ..page })
    });
    Pages::frames(count, pages)
}

pub fn limits() -> Limits {
    let mut limits = Limits::default();
    // A decoder may hold a second copy.
    limits.max_alloc = Some(2 * MAX_DECODED_BYTES as u64);
    limits
}

pub fn from_image_error(format: &str, error: ImageError) -> FileError {
    match error {
        ImageError::Limits(_) => FileError::Invalid(format!("decoding it takes {}", limit_phrase())),
        ImageError::IoError(error) => FileError::from_io(format, &error),
        ImageError::Unsupported(error) => FileError::unsupported(format!("an uncommon kind of {format} ({error})")),
        _ => FileError::damaged(format, error),
    }
}
