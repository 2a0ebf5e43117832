//! An image's pixels as the array that an input declares.

use half::f16;
use image::DynamicImage;

use super::{Arrangement, MOST_CHANNELS, SHAPES, open};
use crate::files::Fault;
use crate::{Array, Extent, Port, Type};

/// Rec. 601, in thousandths.
const LUMA_WEIGHTS: [f64; 3] = [299.0, 587.0, 114.0];

pub fn decode(bytes: &[u8], input: &Port) -> Result<Array, Fault> {
    as_input(&open::upright(bytes)?, input)
}

pub fn from_rgba([width, height]: [u32; 2], pixels: Vec<u8>, input: &Port) -> Result<Array, Fault> {
    let image = image::RgbaImage::from_raw(width, height, pixels);
    as_input(&image.ok_or_else(|| Fault::File(format!("it has fewer pixels than {width} x {height}")))?.into(), input)
}

fn as_input(image: &DynamicImage, input: &Port) -> Result<Array, Fault> {
    let pixels = Pixels::of(image);
    let no_image = || Fault::mismatch(format!("{input} is not the shape of an image"), SHAPES);
    let arrangement = Arrangement::of(input).ok_or_else(no_image)?;
    let channels = match (arrangement, &input.extents[..]) {
        (Arrangement::Grey, _) => 1,
        (Arrangement::Interleaved, &[Extent::Number(fixed), ..]) | (_, &[.., Extent::Number(fixed)]) => fixed,
        _ => pixels.channels,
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
    let converted = match input.ty.bytes() {
        1 => pixels.convert::<1>(input.ty, arrangement, channels),
        2 => pixels.convert::<2>(input.ty, arrangement, channels),
        _ => pixels.convert::<4>(input.ty, arrangement, channels),
    };
    let array = converted.and_then(|bytes| Array::from_bytes(input.ty, extents, bytes));
    array.ok_or_else(|| Fault::File(format!("there is not enough memory for its {width} by {height} pixels")))
}

/// Grey or RGB samples, then alpha if the number of channels is even.
struct Pixels<'a> {
    samples: Samples<'a>,
    count: usize,
    channels: usize,
}

#[derive(Clone, Copy)]
enum Samples<'a> {
    Eight(&'a [u8]),
    Sixteen(&'a [[u8; 2]]),
    Float(&'a [[u8; 4]]),
}

/// Where a channel of the array comes from.
#[derive(Clone, Copy)]
enum Origin {
    Channel(usize),
    Luma,
    Opaque,
}

impl<'a> Pixels<'a> {
    fn of(image: &'a DynamicImage) -> Self {
        let (bytes, channels) = (image.as_bytes(), image.color().channel_count());
        let samples = match image.color().bytes_per_pixel() / channels {
            1 => Samples::Eight(bytes),
            2 => Samples::Sixteen(bytes.as_chunks().0),
            _ => Samples::Float(bytes.as_chunks().0),
        };
        Self { samples, count: image.width() as usize * image.height() as usize, channels: channels.into() }
    }

    /// The bytes of an array of `ty`, whose elements have `N`. `None` if there is no memory for them.
    fn convert<const N: usize>(&self, ty: Type, arrangement: Arrangement, wanted: usize) -> Option<Vec<u8>> {
        let mut bytes = bytemuck::try_zeroed_vec(self.count.checked_mul(wanted * N)?).ok()?;
        let (pixel_stride, channel_stride) = arrangement.strides(self.count, wanted);
        let full = self.full();
        let levels: Vec<[u8; N]> = (0..=full as u32).map(|level| element(ty, f64::from(level) / full)).collect();
        for channel in 0..wanted {
            let elements = bytes.as_chunks_mut::<N>().0[channel * channel_stride..].iter_mut().step_by(pixel_stride);
            let origin = self.origin(channel, wanted);
            for (pixel, place) in (0..self.count).zip(elements) {
                let first = pixel * self.channels;
                *place = match (origin, self.samples) {
                    (Origin::Channel(at), Samples::Eight(samples)) => levels[usize::from(samples[first + at])],
                    (Origin::Channel(at), Samples::Sixteen(_)) => levels[self.sample(first + at) as usize],
                    (Origin::Channel(at), Samples::Float(_)) => element(ty, self.sample(first + at)),
                    (Origin::Opaque, _) => levels[levels.len() - 1],
                    (Origin::Luma, _) => {
                        let luma: f64 = (0..3).map(|rgb| LUMA_WEIGHTS[rgb] * self.sample(first + rgb)).sum();
                        element(ty, luma / (1000.0 * full))
                    }
                };
            }
        }
        Some(bytes)
    }

    fn origin(&self, channel: usize, wanted: usize) -> Origin {
        let is_alpha = wanted.is_multiple_of(2) && channel == wanted - 1;
        match self.channels {
            2 | 4 if is_alpha => Origin::Channel(self.channels - 1),
            _ if is_alpha => Origin::Opaque,
            1 | 2 => Origin::Channel(0),
            _ if wanted >= 3 => Origin::Channel(channel),
            _ => Origin::Luma,
        }
    }

    /// The sample that is white.
    fn full(&self) -> f64 {
        match self.samples {
            Samples::Eight(_) => 255.0,
            Samples::Sixteen(_) => 65535.0,
            Samples::Float(_) => 1.0,
        }
    }

    fn sample(&self, index: usize) -> f64 {
        match self.samples {
            Samples::Eight(samples) => samples[index].into(),
            Samples::Sixteen(samples) => u16::from_ne_bytes(samples[index]).into(),
            Samples::Float(samples) => f32::from_ne_bytes(samples[index]).into(),
        }
    }
}

/// The element of `ty` that is this far from black to white. Only a float can go beyond them.
fn element<const N: usize>(ty: Type, unit: f64) -> [u8; N] {
    let bits = match ty {
        Type::F32 => (unit as f32).to_bits(),
        Type::F16 => f16::from_f64(unit).to_bits().into(),
        _ => {
            let (low, high) = ty.integer_range();
            (low + (unit.clamp(0.0, 1.0) * (high - low) as f64 + 0.5) as i64) as u32
        }
    };
    std::array::from_fn(|byte| bits.to_le_bytes()[byte])
}
