//! OpenEXR. Its parts are pages, and its alpha is premultiplied.

use std::io::Cursor;

use exr::block::reader::ChunksReader;
use exr::meta::MetaData;
use exr::meta::attribute::{Chromaticities, SampleType};
use exr::meta::header::Header;
use exr::prelude::{AnyChannel, AnyChannels, Blocks, Compression, FlatSamples, Image, Layer, LineOrder, Vec2};
use exr::prelude::{LayerAttributes, WritableImage};
use half::f16;

use crate::error::FileError;
use crate::raster::page::{Alpha, Page, Pages, check_limit};
use crate::raster::samples::{Channel, ChannelMut, Encoding, SampleFormat};
use crate::tags::{Resolution, Unit};

const FIRST_UNKNOWN_COMPRESSION: u8 = 12;

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let headers = MetaData::read_from_buffered(bytes, false).map_err(|error| match compression(bytes) {
        // `exr` reports a compression method that it doesn't know as a missing attribute.
        Some(method @ FIRST_UNKNOWN_COMPRESSION..) => {
            FileError::unsupported(format!("an EXR of compression method {method}"))
        }
        _ => convert_error(error),
    });
    let headers = headers?.headers;
    let count = headers.len();
    Ok(Pages { count, noun: "parts", decode: Box::new(move |part| decode(bytes, part, &headers[part])) })
}

fn compression(bytes: &[u8]) -> Option<u8> {
    const ATTRIBUTE: &[u8] = b"compression\0compression\0\x01\0\0\0";
    bytes.windows(ATTRIBUTE.len() + 1).find_map(|window| window.strip_prefix(ATTRIBUTE)).map(|value| value[0])
}

fn convert_error(error: exr::error::Error) -> FileError {
    match error {
        exr::error::Error::NotSupported(kind) => FileError::unsupported(format!("an uncommon kind of EXR ({kind})")),
        exr::error::Error::Io(error) => FileError::from_io("EXR", &error),
        _ => FileError::damaged("EXR", error),
    }
}

/// The indices of the channels that make the picture, how many are colours, and whether the last is alpha. These are
/// the first of: R, G and B; Y; the R, G and B of a layer; all that there are.
fn choose_channels(header: &Header) -> Result<(Vec<usize>, usize, Alpha), FileError> {
    let names: Vec<_> = header.channels.list.iter().map(|channel| channel.name.to_string()).collect();
    let find = |layer: &str, name: &str| names.iter().position(|whole| whole.strip_prefix(layer) == Some(name));
    if find("", "RY").is_some() {
        return Err(FileError::unsupported("an EXR of luminance and chroma"));
    }
    let layers = names.iter().filter_map(|name| name.strip_suffix('R')).filter(|layer| layer.ends_with('.'));
    let (rgb, grey) = (&["R", "G", "B"][..], &["Y"][..]);
    for (layer, colours) in [("", rgb), ("", grey)].into_iter().chain(layers.map(|layer| (layer, rgb))) {
        if let Some(mut chosen) = colours.iter().map(|name| find(layer, name)).collect::<Option<Vec<_>>>() {
            let alpha = find(layer, "A").inspect(|&alpha| chosen.push(alpha));
            return Ok((chosen, colours.len(), alpha.map_or(Alpha::None, |_| Alpha::Associated)));
        }
    }
    let mut all = Vec::from_iter(0..names.len());
    // A file lists its channels alphabetically.
    all.sort_by_key(|&index| ["R", "G", "B", "A"].iter().position(|name| *name == names[index]).unwrap_or(4));
    Ok((all, 1, Alpha::None))
}

fn decode(bytes: &[u8], part: usize, header: &Header) -> Result<Page, FileError> {
    if header.deep {
        return Err(FileError::unsupported("an EXR of deep samples"));
    }
    if header.channels.list.iter().any(|channel| channel.sampling != Vec2(1, 1)) {
        return Err(FileError::unsupported("an EXR with subsampled channels"));
    }
    let (chosen, colours, alpha) = choose_channels(header)?;
    let stored = |channel: usize| match header.channels.list[channel].sample_type {
        SampleType::U32 => Encoding::U32,
        SampleType::F16 => Encoding::F16,
        SampleType::F32 => Encoding::F32,
    };
    let first = stored(*chosen.first().ok_or_else(|| FileError::damaged("EXR", "it has no channels"))?);
    let encoding = if chosen.iter().all(|&channel| stored(channel) == first) { first } else { Encoding::F32 };
    let (window, data) = (header.shared_attributes.display_window, header.data_window());
    check_limit([data.size.0, data.size.1], chosen.len() * encoding.bytes, 1)?;
    let mut page =
        Page { colours, alpha, ..Page::for_decoding([window.size.0, window.size.1], chosen.len(), encoding)? };

    // The image is the display window, and is transparent outside the data window.
    let shift = [0, 1].map(|axis| {
        let [data, window] = [data, window].map(|bounds| i64::from([bounds.position.0, bounds.position.1][axis]));
        data - window
    });
    let [width, height] = page.size.map(|extent| extent as i64);
    let blocks = exr::block::read(Cursor::new(bytes), false)
        .and_then(|file| file.filter_chunks(false, |_, _, block| block.layer == part && block.level == Vec2(0, 0)));
    for block in blocks.map_err(convert_error)?.sequential_decompressor(false) {
        let block = block.map_err(convert_error)?;
        if block.index.layer != part {
            return Err(FileError::damaged("EXR", "a block is in the wrong part"));
        }
        for line in block.lines(&header.channels) {
            let location = line.location;
            let Some(channel) = chosen.iter().position(|&channel| channel == location.channel) else { continue };
            let (x, y) = (location.position.0 as i64 + shift[0], location.position.1 as i64 + shift[1]);
            let (left, right) = (x.max(0), width.min(x + location.sample_count as i64));
            if (0..height).contains(&y) && left < right {
                let encoding = stored(location.channel);
                let from = Channel { bytes: line.value, encoding, start: (left - x) as usize, strides: [1, 0] };
                let (start, size) =
                    ((y * width + left) as usize * chosen.len() + channel, [(right - left) as usize, 1]);
                ChannelMut { start, size, ..page.channel_mut(channel) }.copy(&from)?;
            }
        }
    }

    page.tags.colour.chromaticities = (header.shared_attributes.chromaticities)
        .map(|points| [points.white, points.red, points.green, points.blue].map(|Vec2(x, y)| [x.into(), y.into()]));
    let (density, aspect) = (header.own_attributes.horizontal_density, header.shared_attributes.pixel_aspect);
    let across = density.unwrap_or(1.0);
    let unit = if density.is_some() { Unit::Inch } else { Unit::None };
    page.tags.resolution = Resolution::new([across, across * aspect].map(f64::from), unit);
    Ok(page)
}

pub fn encode(page: &Page) -> Result<Vec<u8>, FileError> {
    let names: &[&str] = [&["Y"][..], &["Y", "A"], &["R", "G", "B"], &["R", "G", "B", "A"]][page.channels - 1];
    let channels = names.iter().enumerate().map(|(channel, &name)| {
        let halves = page.bytes.as_chunks::<2>().0.iter().skip(channel).step_by(page.channels);
        let words = page.bytes.as_chunks::<4>().0.iter().skip(channel).step_by(page.channels);
        let samples = match (page.encoding.class, page.encoding.bytes) {
            (SampleFormat::Float, 2) => FlatSamples::F16(halves.map(|&sample| f16::from_le_bytes(sample)).collect()),
            (SampleFormat::Float, _) => FlatSamples::F32(words.map(|&sample| f32::from_le_bytes(sample)).collect()),
            _ => FlatSamples::U32(words.map(|&sample| u32::from_le_bytes(sample)).collect()),
        };
        AnyChannel::new(name, samples)
    });
    let resolution = page.tags.resolution;
    let horizontal_density = resolution.and_then(Resolution::per_inch).map(|[across, _]| across as f32);
    let mut image = Image::from_layer(Layer::new(
        (page.size[0], page.size[1]),
        LayerAttributes { horizontal_density, ..LayerAttributes::default() },
        exr::prelude::Encoding {
            compression: Compression::ZIP16,
            blocks: Blocks::ScanLines,
            line_order: LineOrder::Increasing,
        },
        AnyChannels::sort(channels.collect()),
    ));
    image.attributes.pixel_aspect = resolution.map_or(1.0, |Resolution { density: [x, y], .. }| (y / x) as f32);
    image.attributes.chromaticities = page.tags.colour.chromaticities.map(|points| {
        let [white, red, green, blue] = points.map(|[x, y]| Vec2(x as f32, y as f32));
        Chromaticities { red, green, blue, white }
    });
    let mut bytes = Vec::new();
    image.write().non_parallel().to_buffered(Cursor::new(&mut bytes))?;
    Ok(bytes)
}
