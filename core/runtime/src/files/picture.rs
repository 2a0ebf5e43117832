//! Images: upright, with no colour conversion, rescaled to the full range of an array's type.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader};

use super::Fault;
use crate::{Array, Extent, Port, Scalar, Type};

const MOST_CHANNELS: usize = 4;
const JPEG_QUALITY: u8 = 95;
/// Rec. 601, in thousandths.
const LUMA_WEIGHTS: [u32; 3] = [299, 587, 114];
const SHAPES: &str = "an image is [W, H], [W, H, C] with up to 4 channels, or [C, W, H] with a number up to 4 for C";

/// Where a declaration has an image's channels.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrangement {
    /// `[W, H]`
    Grey,
    /// `[W, H, C]`
    Planar,
    /// `[C, W, H]`
    Interleaved,
}

impl Arrangement {
    fn of(port: &Port) -> Option<Self> {
        match port.extents[..] {
            [_, _] => Some(Self::Grey),
            [Extent::Number(1..=MOST_CHANNELS), _, _] => Some(Self::Interleaved),
            [_, _, _] => Some(Self::Planar),
            _ => None,
        }
    }
}

pub(super) fn decode(bytes: &[u8], input: &Port) -> Result<Array, Fault> {
    let image = upright(bytes)?;
    let no_image = || Fault::mismatch(format!("{input} is not the shape of an image"), SHAPES);
    let arrangement = Arrangement::of(input).ok_or_else(no_image)?;
    let stored_channels = usize::from(image.color().channel_count());
    let channels = match (arrangement, &input.extents[..]) {
        (Arrangement::Grey, _) => 1,
        (Arrangement::Interleaved, &[Extent::Number(fixed), ..]) | (_, &[.., Extent::Number(fixed)]) => fixed,
        _ => stored_channels,
    };
    if !(1..=MOST_CHANNELS).contains(&channels) {
        return Err(no_image());
    }
    let (width, height) = (image.width() as usize, image.height() as usize);
    let extents = match arrangement {
        Arrangement::Grey => vec![width, height],
        Arrangement::Planar => vec![width, height, channels],
        Arrangement::Interleaved => vec![channels, width, height],
    };
    let (bytes, deep) = (image.as_bytes(), usize::from(image.color().bytes_per_pixel()) > stored_channels);
    let pixels = Pixels { bytes, deep, channels: stored_channels };
    Ok(Array::from_fn(input.ty, extents, |index| {
        let (pixel, channel) = match arrangement {
            Arrangement::Interleaved => (index / channels, index % channels),
            _ => (index % (width * height), index / (width * height)),
        };
        from_unit(input.ty, pixels.unit(pixel, channel, channels))
    }))
}

fn upright(bytes: &[u8]) -> Result<DynamicImage, Fault> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    if !reader.format().is_some_and(|format| format.reading_enabled()) {
        return Err(Fault::File("it is not a PNG, JPEG or .npy file".into()));
    }
    let mut decoder = reader.into_decoder()?;
    // A header may claim any size, and a decoder alone doesn't hold it to the limit.
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Grey or RGB samples, then alpha if the number of channels is even.
struct Pixels<'a> {
    bytes: &'a [u8],
    /// Whether a sample has 16 bits rather than 8.
    deep: bool,
    channels: usize,
}

impl Pixels<'_> {
    /// From 0 to 1, one channel of a pixel as it would be with `wanted` channels.
    fn unit(&self, pixel: usize, channel: usize, wanted: usize) -> f64 {
        let full = if self.deep { 65535.0 } else { 255.0 };
        let sample = |channel| self.sample(pixel * self.channels + channel);
        let is_alpha = wanted.is_multiple_of(2) && channel == wanted - 1;
        match self.channels {
            2 | 4 if is_alpha => f64::from(sample(self.channels - 1)) / full,
            _ if is_alpha => 1.0,
            1 | 2 => f64::from(sample(0)) / full,
            _ if wanted >= 3 => f64::from(sample(channel)) / full,
            _ => f64::from((0..3).map(|rgb| LUMA_WEIGHTS[rgb] * sample(rgb)).sum::<u32>()) / (1000.0 * full),
        }
    }

    fn sample(&self, index: usize) -> u32 {
        if self.deep { u16::from_ne_bytes(self.bytes.as_chunks().0[index]).into() } else { self.bytes[index].into() }
    }
}

fn from_unit(ty: Type, unit: f64) -> Scalar {
    if ty.is_float() {
        return Scalar::from_f64(ty, unit);
    }
    let (low, high) = ty.integer_range();
    Scalar::from_i64(ty, low + (unit * (high - low) as f64 + 0.5) as i64)
}

fn to_unit(value: Scalar) -> f64 {
    if value.ty.is_float() {
        return value.to_f64();
    }
    let (low, high) = value.ty.integer_range();
    (value.to_i64() - low) as f64 / (high - low) as f64
}

pub(super) fn encode_png(array: &Array, output: &Port) -> Result<Vec<u8>, Fault> {
    use ExtendedColorType::*;
    let picture = Picture::new(array, output)?;
    let (samples, colours) = if array.ty().is_integer() && array.ty().bits() >= 16 {
        (picture.samples(|unit| ((unit * 65535.0 + 0.5) as u16).to_ne_bytes()), [L16, La16, Rgb16, Rgba16])
    } else {
        (picture.samples(eight_bits), [L8, La8, Rgb8, Rgba8])
    };
    let mut bytes = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Adaptive);
    encoder.write_image(&samples, picture.width, picture.height, colours[picture.channels - 1])?;
    Ok(bytes)
}

pub(super) fn encode_jpeg(array: &Array, output: &Port) -> Result<Vec<u8>, Fault> {
    let picture = Picture::new(array, output)?;
    let colour = match picture.channels {
        1 => ExtendedColorType::L8,
        3 => ExtendedColorType::Rgb8,
        channels => {
            return Err(Fault::mismatch(format!("it has {channels} channels, and JPEG has no alpha"), "write a PNG"));
        }
    };
    let mut bytes = Vec::new();
    let encoder = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY);
    encoder.write_image(&picture.samples(eight_bits), picture.width, picture.height, colour)?;
    Ok(bytes)
}

pub(super) fn rgba(array: &Array, output: &Port) -> Result<([usize; 2], Vec<u8>), Fault> {
    let picture = Picture::new(array, output)?;
    let samples = picture.samples(eight_bits);
    let pixels = samples.chunks(picture.channels).flat_map(|pixel| match *pixel {
        [grey] => [grey, grey, grey, u8::MAX],
        [grey, alpha] => [grey, grey, grey, alpha],
        _ => [pixel[0], pixel[1], pixel[2], pixel.get(3).copied().unwrap_or(u8::MAX)],
    });
    Ok(([picture.width as usize, picture.height as usize], pixels.collect()))
}

/// Casting saturates, which is the clamp.
fn eight_bits(unit: f64) -> [u8; 1] {
    [(unit * 255.0 + 0.5) as u8]
}

/// An array that has the shape of an image.
struct Picture<'a> {
    array: &'a Array,
    arrangement: Arrangement,
    width: u32,
    height: u32,
    channels: usize,
}

impl<'a> Picture<'a> {
    fn new(array: &'a Array, output: &Port) -> Result<Self, Fault> {
        let refusal = |fault: &str| {
            let cause = format!("its extents are {:?}, {fault}", array.extents());
            Fault::mismatch(cause, format!("{SHAPES}; a .npy file holds any array"))
        };
        let (arrangement, width, height, channels) = match (Arrangement::of(output), array.extents()) {
            _ if array.is_empty() => return Err(refusal("so it is empty")),
            (Some(grey @ Arrangement::Grey), &[width, height]) => (grey, width, height, 1),
            (Some(planar @ Arrangement::Planar), &[width, height, channels @ ..=MOST_CHANNELS]) => {
                (planar, width, height, channels)
            }
            (Some(interleaved @ Arrangement::Interleaved), &[channels @ ..=MOST_CHANNELS, width, height]) => {
                (interleaved, width, height, channels)
            }
            _ => return Err(refusal("which is not the shape of an image")),
        };
        Ok(Self { array, arrangement, width: width.try_into()?, height: height.try_into()?, channels })
    }

    /// Every sample with the channels innermost, given how to store a value from 0 to 1.
    fn samples<const N: usize>(&self, store: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
        let pixels = self.array.len() / self.channels;
        let (pixel_stride, channel_stride) =
            if self.arrangement == Arrangement::Interleaved { (self.channels, 1) } else { (1, pixels) };
        let mut samples = Vec::with_capacity(self.array.len() * N);
        for pixel in 0..pixels {
            for channel in 0..self.channels {
                samples.extend(store(to_unit(self.array.get(pixel * pixel_stride + channel * channel_stride))));
            }
        }
        samples
    }
}
