//! Pages as an uncompressed TIFF, which every reader takes.

use std::io::Cursor;

use tiff::tags::{Tag, Type};

use super::XMP;
use crate::error::FileError;
use crate::raster::page::{Alpha, Page};
use crate::raster::samples::SampleFormat;
use crate::tags::ifd::{self, Directory, Encoder};
use crate::tags::{Resolution, Tags, Unit};

const STRIP_BYTES: usize = 1 << 18;

pub fn encode(pages: impl Iterator<Item = Result<Page, FileError>>) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(Cursor::new(&mut bytes))?;
    for page in pages {
        let page = page?;
        let Tags { colour, exif, xmp, resolution } = &page.tags;
        let mut exif = exif.as_deref().cloned().unwrap_or_default();
        exif.set_resolution(resolution.unwrap_or(Resolution { density: [1.0; 2], unit: Unit::None }));
        let mut fields = exif.write_children(&mut encoder)?;
        if let Some(icc) = colour.to_icc(page.colours == 1) {
            fields.set_bytes(Tag::IccProfile, Type::UNDEFINED, &icc);
        }
        if let Some(packet) = xmp {
            fields.set_bytes(XMP, Type::BYTE, packet.as_bytes());
        }
        describe_samples(&page, &mut fields);

        let mut directory = encoder.image_directory()?;
        let row_bytes = page.bytes.len() / page.size[1];
        let rows = (STRIP_BYTES / row_bytes).clamp(1, page.size[1]);
        let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
        for strip in page.bytes.chunks(rows * row_bytes) {
            offsets.push(directory.write_data(strip)?.try_into()?);
            lengths.push(strip.len().try_into()?);
        }
        ifd::align(&mut directory)?;
        fields.set_longs(Tag::RowsPerStrip, &[rows as u32]);
        fields.set_longs(Tag::StripOffsets, &offsets);
        fields.set_longs(Tag::StripByteCounts, &lengths);
        fields.write(directory)?;
    }
    Ok(bytes)
}

fn describe_samples(page: &Page, fields: &mut Directory) {
    let [width, height] = page.size_u32();
    let format = match page.encoding.class {
        SampleFormat::Unsigned => 1,
        SampleFormat::Signed => 2,
        SampleFormat::Float => 3,
    };
    fields.set_longs(Tag::ImageWidth, &[width]);
    fields.set_longs(Tag::ImageLength, &[height]);
    fields.set_shorts(Tag::SamplesPerPixel, &[page.channels as u16]);
    fields.set_shorts(Tag::BitsPerSample, &vec![8 * page.encoding.bytes as u16; page.channels]);
    fields.set_shorts(Tag::SampleFormat, &vec![format; page.channels]);
    fields.set_shorts(Tag::PhotometricInterpretation, &[if page.colours == 1 { 1 } else { 2 }]);
    fields.set_shorts(Tag::Compression, &[1]);
    fields.set_shorts(Tag::PlanarConfiguration, &[1]);
    if page.channels > page.colours {
        let mut extras = vec![0; page.channels - page.colours];
        extras[0] = match page.alpha {
            Alpha::None => 0,
            Alpha::Associated => 1,
            Alpha::Straight => 2,
        };
        fields.set_shorts(Tag::ExtraSamples, &extras);
    }
}
