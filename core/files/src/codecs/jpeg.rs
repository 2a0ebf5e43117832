//! JPEG, with its segments of metadata.

use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::{ExtendedColorType, ImageEncoder};
use tiff::tags::Tag;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use crate::error::FileError;
use crate::raster::page::{Alpha, Page, Pages};
use crate::raster::samples::Encoding;
use crate::tags::{Colour, Exif, Resolution, Tags, Unit, ifd};

const APP0: u8 = 0xe0;
const APP1: u8 = 0xe1;
const APP2: u8 = 0xe2;
const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;
const XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const MAX_SEGMENT_BYTES: usize = u16::MAX as usize - 2;

struct Segment<'a> {
    marker: u8,
    body: &'a [u8],
    /// The file from the body on.
    rest: &'a [u8],
}

/// The segments before the first scan. A missing end marker is an error, since the decoder would silently fill the
/// missing rows with grey.
fn segments(jpeg: &[u8]) -> Result<Vec<Segment<'_>>, FileError> {
    let (mut segments, mut rest) = (Vec::new(), jpeg.get(2..).unwrap_or_default());
    loop {
        // Segments are skipped whole, since one may hold a thumbnail with markers of its own.
        rest = match *rest {
            [0xff, START_OF_SCAN, ..] if rest.windows(2).rev().any(|pair| pair == [0xff, END_OF_IMAGE]) => {
                return Ok(segments);
            }
            [0xff, START_OF_SCAN, ..] | [] => return Err(FileError::truncated()),
            [0xff, marker @ 0xc0..=0xfe, high, low, ref rest @ ..] => {
                let length = usize::from(u16::from_be_bytes([high, low])).saturating_sub(2);
                let (body, after) = rest.split_at_checked(length).ok_or_else(FileError::truncated)?;
                segments.push(Segment { marker, body, rest });
                after
            }
            [_, ref rest @ ..] => rest,
        };
    }
}

fn find<'a>(segments: &[Segment<'a>], marker: u8, prefix: &[u8]) -> Option<&'a [u8]> {
    segments.iter().filter(|segment| segment.marker == marker).find_map(|segment| segment.body.strip_prefix(prefix))
}

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let images: Vec<_> = [bytes].into_iter().chain(further_views(&segments(bytes)?).unwrap_or_default()).collect();
    Ok(Pages { count: images.len(), noun: "frames", decode: Box::new(move |index| decode_page(images[index])) })
}

/// The other views of a stereo pair or a panorama in the Multi-Picture Format, which also lists previews and gain maps.
fn further_views<'a>(segments: &[Segment<'a>]) -> Option<Vec<&'a [u8]>> {
    const ENTRIES: Tag = Tag::Unknown(0xb002);
    const MULTI_FRAME: u32 = 2;
    let index = segments.iter().find(|segment| segment.marker == APP2 && segment.body.starts_with(b"MPF\0"))?;
    let mut reader = ifd::Reader::new(&index.body[4..]).ok()?;
    let directory = reader.read(reader.first).ok()?.0;
    let read = if reader.is_big_endian() { u32::from_be_bytes } else { u32::from_le_bytes };
    let entries = directory.bytes(ENTRIES)?.as_chunks::<4>().0.as_chunks().0.iter().map(|entry| entry.map(read));
    let views = entries.skip(1).filter(|[kind, _, _, _]| kind >> 16 & 0xff == MULTI_FRAME);
    Some(views.filter_map(|[_, _, offset, _]| index.rest[4..].get(offset as usize..)).collect())
}

fn decode_page(bytes: &[u8]) -> Result<Page, FileError> {
    let segments = segments(bytes)?;
    let mut page = decode(bytes, |stored| match stored {
        ColorSpace::CMYK | ColorSpace::YCCK => ColorSpace::CMYK,
        ColorSpace::Luma => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    })?;
    if let Some(&[_, _, unit, x_high, x_low, y_high, y_low, ..]) = find(&segments, APP0, b"JFIF\0") {
        let density = [[x_high, x_low], [y_high, y_low]].map(|density| u16::from_be_bytes(density).into());
        page.tags.resolution = match unit {
            1 => Resolution::new(density, Unit::Inch),
            2 => Resolution::new(density, Unit::Centimetre),
            _ => Resolution::new(density, Unit::None).filter(|_| density[0] != density[1]),
        };
    }
    let exif = find(&segments, APP1, Exif::PREFIX).and_then(Exif::parse);
    page.tags = page.tags.with_exif(exif).with_xmp(find(&segments, APP1, XMP_PREFIX));
    if page.channels < 4 {
        return Ok(page);
    }
    // CMYK is stored inverted, by Adobe's convention.
    page.bytes.iter_mut().for_each(|ink| *ink = !*ink);
    Page { alpha: Alpha::None, ..page }.cmyk_to_srgb()
}

/// Decodes into the colour space that `wanted` picks, given the stored one, and reads the ICC profile.
pub fn decode(bytes: &[u8], wanted: impl FnOnce(ColorSpace) -> ColorSpace) -> Result<Page, FileError> {
    for Segment { marker, body, .. } in segments(bytes)? {
        let kind = match (marker, body) {
            (0xc0..=0xc2, [bits, ..]) if *bits != 8 => format!("a {bits}-bit JPEG"),
            (0xc3 | 0xcb, _) => "a lossless JPEG".into(),
            (0xc5..=0xc7 | 0xcd..=0xcf, _) => "a hierarchical JPEG".into(),
            (0xc9 | 0xca, _) => "a JPEG with arithmetic coding".into(),
            (0xf7, _) => "a JPEG-LS image".into(),
            _ => continue,
        };
        return Err(FileError::unsupported(kind));
    }
    let convert_error = |error| match error {
        DecodeErrors::Unsupported(scheme) => FileError::unsupported(format!("an uncommon kind of JPEG ({scheme:?})")),
        _ => FileError::damaged("JPEG", error),
    };
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut header = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    header.decode_headers().map_err(convert_error)?;
    let (size, stored) = header.dimensions().zip(header.input_colorspace()).ok_or_else(FileError::truncated)?;
    let space = wanted(stored);
    let mut page = Page::for_decoding(size.into(), space.num_components(), Encoding::U8)?;
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options.jpeg_set_out_colorspace(space));
    decoder.decode_into(&mut page.bytes).map_err(convert_error)?;
    page.tags.colour = Colour::from_icc(header.icc_profile().as_deref());
    Ok(page)
}

pub fn encode(page: &Page, quality: u8) -> Result<Vec<u8>, FileError> {
    let ([width, height], Tags { colour, exif, xmp, resolution }) = (page.size_u32(), &page.tags);
    let is_grey = page.colours == 1;
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, quality);
    if let Some(icc) = colour.to_icc(is_grey) {
        encoder.set_icc_profile(icc.to_vec())?;
    }
    if let Some(resolution) = *resolution {
        encoder.set_pixel_density(pixel_density(resolution));
    }
    let model = if is_grey { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    encoder.write_image(&page.bytes, width, height, model)?;

    // `image` writes no XMP, so that and the EXIF before it go in after the JFIF segment.
    let exif = exif.as_ref().map(|exif| exif.encode(MAX_SEGMENT_BYTES - Exif::PREFIX.len())).transpose()?.flatten();
    let bodies = [exif.map(|exif| [Exif::PREFIX, &exif].concat()), xmp.as_deref().map(xmp_segment)];
    let bodies = bodies.into_iter().flatten().filter(|body| body.len() <= MAX_SEGMENT_BYTES);
    let added = bodies.flat_map(|body| [&[0xff, APP1][..], &(body.len() as u16 + 2).to_be_bytes(), &body].concat());
    let after_jfif = 4 + usize::from(u16::from_be_bytes([bytes[4], bytes[5]]));
    bytes.splice(after_jfif..after_jfif, added.collect::<Vec<_>>());
    Ok(bytes)
}

fn xmp_segment(packet: &str) -> Vec<u8> {
    [XMP_PREFIX, packet.as_bytes()].concat()
}

/// JFIF has only whole numbers of 16 bits.
fn pixel_density(resolution: Resolution) -> PixelDensity {
    let whole = |density: [f64; 2]| density.map(|density| density.round());
    let (density, unit) = match resolution.per_inch().map(whole) {
        _ if resolution.unit == Unit::Centimetre && whole(resolution.density) == resolution.density => {
            (resolution.density, PixelDensityUnit::Centimeters)
        }
        per_inch => (per_inch.unwrap_or_default(), PixelDensityUnit::Inches),
    };
    match density.iter().all(|density| (1.0..=65535.0).contains(density)) {
        true => PixelDensity { density: density.map(|density| density as u16).into(), unit },
        false => PixelDensity { density: resolution.aspect().into(), unit: PixelDensityUnit::PixelAspectRatio },
    }
}
