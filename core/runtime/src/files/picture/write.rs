//! An array as an image's pixels.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};

use super::{Arrangement, MOST_CHANNELS, SHAPES};
use crate::files::Fault;
use crate::{Array, Port, Scalar, Type};

const JPEG_QUALITY: u8 = 95;

fn to_unit(value: Scalar) -> f64 {
    if value.ty.is_float() {
        return value.to_f64();
    }
    let (low, high) = value.ty.integer_range();
    (value.to_i64() - low) as f64 / (high - low) as f64
}

pub fn encode_png(array: &Array, output: &Port) -> Result<Vec<u8>, Fault> {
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

pub fn encode_jpeg(array: &Array, output: &Port) -> Result<Vec<u8>, Fault> {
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

pub fn rgba(array: &Array, output: &Port) -> Result<([usize; 2], Vec<u8>), Fault> {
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
        let bytes = self.array.bytes();
        // The usual types get loops of their own, which are several times faster.
        match self.array.ty() {
            Type::F32 => self.interleaved(|index| store(f32::from_le_bytes(bytes.as_chunks().0[index]).into())),
            Type::U8 => {
                let levels: [_; 256] = std::array::from_fn(|level| store(level as f64 / 255.0));
                self.interleaved(|index| levels[usize::from(bytes[index])])
            }
            _ => self.interleaved(|index| store(to_unit(self.array.get(index)))),
        }
    }

    fn interleaved<const N: usize>(&self, sample: impl Fn(usize) -> [u8; N]) -> Vec<u8> {
        let (pixel_stride, channel_stride) = self.arrangement.strides(self.array.len() / self.channels, self.channels);
        let mut samples = vec![[0; N]; self.array.len()];
        for (pixel, places) in samples.chunks_exact_mut(self.channels).enumerate() {
            for (channel, place) in places.iter_mut().enumerate() {
                *place = sample(pixel * pixel_stride + channel * channel_stride);
            }
        }
        samples.into_flattened()
    }
}
