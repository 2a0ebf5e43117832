//! WebP, with its chunks of metadata.

use std::io::Cursor;
use std::ops::Range;

use image_webp::{ColorType, DecodingError, EncoderParams, WebPDecoder, WebPEncoder};

use crate::error::FileError;
use crate::raster::page::{MAX_DECODED_BYTES, Page, Pages, limit_phrase};
use crate::raster::samples::Encoding;
use crate::tags::{Colour, Exif, Tags};

/// Where a `VP8 ` chunk has its width and height.
const FRAME_SIZE: Range<usize> = 14..18;

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(convert_error)?;
    let length = bytes.get(4..).and_then(<[u8]>::first_chunk).map(|length| u32::from_le_bytes(*length) as usize);
    // The decoder doesn't notice a truncated file, and would lose frames or the orientation.
    if length.is_none_or(|length| length > bytes.len() - 7) {
        return Err(FileError::truncated());
    }
    decoder.set_memory_limit(MAX_DECODED_BYTES);
    let colour = Colour::from_icc(decoder.icc_profile().map_err(convert_error)?.as_deref());
    let tags = Tags { colour, ..Tags::default() }
        .with_exif(decoder.exif_metadata().map_err(convert_error)?.as_deref().and_then(Exif::parse))
        .with_xmp(decoder.xmp_metadata().map_err(convert_error)?.as_deref());
    let count = if decoder.is_animated() { decoder.num_frames() as usize } else { 1 };
    let size = <[u32; 2]>::from(decoder.dimensions()).map(|extent| extent as usize);
    let frames = (0..count).map(move |_| {
        let mut page = Page::for_decoding(size, if decoder.has_alpha() { 4 } else { 3 }, Encoding::U8)?;
        let read = match decoder.is_animated() {
            true => decoder.read_frame(&mut page.bytes).map(drop),
            false => decoder.read_image(&mut page.bytes),
        };
        read.map_err(convert_error)?;
        Ok(Page { tags: tags.clone(), ..page })
    });
    Ok(Pages::frames(count, frames))
}

fn convert_error(error: DecodingError) -> FileError {
    match error {
        DecodingError::IoError(error) => FileError::from_io("WebP", &error),
        DecodingError::UnsupportedFeature(feature) => {
            FileError::unsupported(format!("an uncommon kind of WebP ({feature})"))
        }
        DecodingError::ImageTooLarge | DecodingError::MemoryLimitExceeded => {
            FileError::Invalid(format!("decoding it takes {}", limit_phrase()))
        }
        _ => FileError::damaged("WebP", error),
    }
}

/// Lossless, unless there is a quality.
pub fn encode(page: &Page, quality: Option<u8>) -> Result<Vec<u8>, FileError> {
    let mut file = encode_as_is(page, quality)?;
    if quality.is_none() {
        return Ok(file);
    }
    // The lossy encoder gets the levels of grey wrong, and takes the last row and column of an odd size for black. So
    // the colours are encoded again as whole macroblocks of RGB, which are then given the true size.
    let padded = encode_as_is(&in_macroblocks(page)?, quality)?;
    let mut frame = padded[lossy_chunk(&padded)?].to_vec();
    frame[FRAME_SIZE].copy_from_slice(page.size.map(|extent| (extent as u16).to_le_bytes()).as_flattened());
    file.splice(lossy_chunk(&file)?, frame);
    let length = file.len() as u32 - 8;
    file[4..8].copy_from_slice(&length.to_le_bytes());
    Ok(file)
}

/// The page's colours, with its edges repeated.
fn in_macroblocks(page: &Page) -> Result<Page, FileError> {
    let ([width, height], size) = (page.size, page.size.map(|extent| extent.next_multiple_of(16)));
    let mut padded = Page::blank(size, 3, Encoding::U8)?;
    for (index, pixel) in padded.bytes.as_chunks_mut().0.iter_mut().enumerate() {
        let (x, y) = ((index % size[0]).min(width - 1), (index / size[0]).min(height - 1));
        *pixel = [0, 1, 2].map(|primary| page.bytes[(y * width + x) * page.channels + primary % page.colours]);
    }
    Ok(padded)
}

/// Where the `VP8 ` chunk is, with its header and padding.
fn lossy_chunk(file: &[u8]) -> Result<Range<usize>, FileError> {
    let mut start = 12;
    while let Some([name @ .., a, b, c, d]) = file.get(start..).and_then(<[u8]>::first_chunk::<8>) {
        let end = start + 8 + (u32::from_le_bytes([*a, *b, *c, *d]) as usize).next_multiple_of(2);
        if name == b"VP8 " {
            return Ok(start..end);
        }
        start = end;
    }
    Err(FileError::Invalid("the encoder gave no frame".into()))
}

fn encode_as_is(page: &Page, quality: Option<u8>) -> Result<Vec<u8>, FileError> {
    let ([width, height], Tags { colour, exif, xmp, resolution }) = (page.size_u32(), &page.tags);
    let mut bytes = Vec::new();
    let mut encoder = WebPEncoder::new(&mut bytes);
    let mut params = EncoderParams::default();
    if let Some(quality) = quality {
        (params.use_lossy, params.lossy_quality) = (true, quality);
    }
    encoder.set_params(params);
    // Grey is stored as RGB.
    if let Some(icc) = colour.for_model(false).to_icc(false) {
        encoder.set_icc_profile(icc.to_vec());
    }
    // EXIF is WebP's only place for a resolution.
    let mut exif = exif.as_deref().cloned().unwrap_or_default();
    if let Some(resolution) = *resolution {
        exif.set_resolution(resolution);
    }
    encoder.set_exif_metadata(exif.encode(usize::MAX)?.unwrap_or_default());
    encoder.set_xmp_metadata(xmp.as_deref().unwrap_or_default().into());
    let model = [ColorType::L8, ColorType::La8, ColorType::Rgb8, ColorType::Rgba8][page.channels - 1];
    encoder.encode(&page.bytes, width, height, model)?;
    Ok(bytes)
}
