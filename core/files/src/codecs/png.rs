//! PNG, with its chunks of metadata.

use std::io::Cursor;

use png::text_metadata::ITXtChunk;
use png::{BitDepth, ColorType, DecodingError, Info, PixelDimensions, ScaledFloat, SourceChromaticities};

use super::generic;
use crate::error::FileError;
use crate::raster::page::{MAX_DECODED_BYTES, Page, Pages, check_limit, limit_phrase};
use crate::raster::samples::Encoding;
use crate::tags::{Colour, Exif, Resolution, Tags, Unit};

const XMP_KEYWORD: &str = "XML:com.adobe.xmp";
/// gAMA and cHRM hold their numbers times this.
const SCALE: f64 = 100_000.0;

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    if bytes.get(12..16) == Some(b"CgBI") {
        return Err(FileError::unsupported("Apple's own variant of PNG (CgBI)"));
    }
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(bytes), png::Limits { bytes: MAX_DECODED_BYTES });
    decoder.set_transformations(png::Transformations::EXPAND);
    let size =
        <[u32; 2]>::from(decoder.read_header_info().map_err(convert_error)?.size()).map(|extent| extent as usize);
    check_limit(size, 1, 1)?;
    let mut reader = decoder.read_info().map_err(convert_error)?;
    let (colour, depth) = reader.output_color_type();
    let encoding = if depth == BitDepth::Sixteen { Encoding::U16 } else { Encoding::U8 };
    let mut page = Page::for_decoding(size, colour.samples(), encoding)?;
    reader.next_frame(&mut page.bytes).map_err(convert_error)?;
    swap_bytes(&mut page);
    let frames = reader.info().animation_control.map_or(1, |animation| animation.num_frames as usize);
    // EXIF and XMP may follow the pixels. An error there doesn't affect the pixels.
    reader.finish().ok();
    page.tags = tags(reader.info());
    if frames <= 1 {
        return Ok(Pages::one(page));
    }
    if depth == BitDepth::Sixteen {
        return Err(FileError::unsupported("an animated PNG of 16 bits"));
    }
    let decoder = image::codecs::png::PngDecoder::with_limits(Cursor::new(bytes), generic::limits());
    let animation =
        decoder.and_then(|decoder| decoder.apng()).map_err(|error| generic::from_image_error("PNG", error))?;
    Ok(generic::frames("PNG", animation, frames, page.channels, page.tags))
}

fn convert_error(error: DecodingError) -> FileError {
    match error {
        DecodingError::IoError(error) => FileError::from_io("PNG", &error),
        DecodingError::LimitsExceeded => FileError::Invalid(format!("decoding it takes {}", limit_phrase())),
        _ => FileError::damaged("PNG", error),
    }
}

/// PNG is big-endian.
fn swap_bytes(page: &mut Page) {
    if page.encoding.bytes == 2 {
        page.bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|sample| sample.swap(0, 1));
    }
}

fn tags(info: &Info<'_>) -> Tags {
    let number = |scaled: ScaledFloat| f64::from(scaled.into_scaled()) / SCALE;
    let colour = Colour {
        code_points: info.coding_independent_code_points.map(|points| {
            let range = points.is_video_full_range_image.into();
            [points.color_primaries, points.transfer_function, points.matrix_coefficients, range]
        }),
        is_srgb: info.srgb.is_some(),
        gamma: info.gama_chunk.map(number),
        chromaticities: (info.chrm_chunk)
            .map(|points| [points.white, points.red, points.green, points.blue].map(|(x, y)| [x, y].map(number))),
        ..Colour::from_icc(info.icc_profile.as_deref())
    };
    let resolution = info.pixel_dims.and_then(|PixelDimensions { xppu, yppu, unit }| match unit {
        png::Unit::Meter => Resolution::from_per_metre([xppu, yppu]),
        png::Unit::Unspecified => Resolution::new([xppu, yppu].map(f64::from), Unit::None),
    });
    let xmp = info.utf8_text.iter().find(|text| text.keyword == XMP_KEYWORD).and_then(|text| {
        let mut text = text.clone();
        text.decompress_text().and_then(|()| text.get_text()).ok()
    });
    Tags { colour, resolution, ..Tags::default() }
        .with_exif(info.exif_metadata.as_deref().and_then(Exif::parse))
        .with_xmp(xmp.as_deref().map(str::as_bytes))
}

pub fn encode(mut page: Page) -> Result<Vec<u8>, FileError> {
    swap_bytes(&mut page);
    let ([width, height], Tags { colour, exif, xmp, resolution }) = (page.size_u32(), &page.tags);
    let mut info = Info::with_size(width, height);
    info.color_type =
        [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][page.channels - 1];
    info.bit_depth = if page.encoding.bytes == 2 { BitDepth::Sixteen } else { BitDepth::Eight };

    let scaled = |number: f64| ScaledFloat::from_scaled((number * SCALE).round() as u32);
    info.icc_profile = colour.icc.as_deref().map(Into::into);
    info.srgb = (colour.is_srgb && colour.icc.is_none()).then_some(png::SrgbRenderingIntent::Perceptual);
    info.source_gamma = colour.gamma.map(scaled);
    // cHRM is unsigned, so it can't hold ACES's negative primaries.
    let is_held = |points: &[[f64; 2]; 4]| points.as_flattened().iter().all(|&number| number >= 0.0);
    info.source_chromaticities = colour.chromaticities.filter(is_held).map(|points| {
        let [white, red, green, blue] = points.map(|[x, y]| (scaled(x), scaled(y)));
        SourceChromaticities { white, red, green, blue }
    });
    info.pixel_dims = resolution.map(|resolution| {
        let ([xppu, yppu], unit) = match resolution.per_metre() {
            Some(density) => (density.map(|density| density.round() as u32), png::Unit::Meter),
            None => (resolution.aspect().map(u32::from), png::Unit::Unspecified),
        };
        PixelDimensions { xppu, yppu, unit }
    });
    info.exif_metadata = exif.as_ref().map(|exif| exif.encode(usize::MAX)).transpose()?.flatten().map(Into::into);
    info.utf8_text.extend(xmp.as_deref().map(|packet| ITXtChunk::new(XMP_KEYWORD, packet)));

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut bytes, info)?;
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Adaptive);
    let mut writer = encoder.write_header()?;
    if let Some(points) = colour.code_points {
        writer.write_chunk(png::chunk::cICP, &points)?;
    }
    writer.write_image_data(&page.bytes)?;
    writer.finish()?;
    Ok(bytes)
}
