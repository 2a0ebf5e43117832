//! Samples as files and arrays store them, and the conversion between any two kinds.

use half::f16;
use serde::{Deserialize, Serialize};
use tintype_ir::Type;
use tintype_ir::array::Array;

use crate::error::FileError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SampleFormat {
    Unsigned,
    Signed,
    Float,
}

/// How a sample is stored, in little-endian bytes, and which numbers are black and white.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub class: SampleFormat,
    pub bytes: usize,
    pub black: f64,
    pub white: f64,
    /// Whether these samples are for an input `as stored`, which takes their numbers unchanged.
    pub is_as_stored: bool,
}

impl Encoding {
    pub const U8: Self = Self::new(SampleFormat::Unsigned, 8);
    pub const U16: Self = Self::new(SampleFormat::Unsigned, 16);
    pub const U32: Self = Self::new(SampleFormat::Unsigned, 32);
    pub const F16: Self = Self::new(SampleFormat::Float, 16);
    pub const F32: Self = Self::new(SampleFormat::Float, 32);

    /// Samples of 1 to 64 bits, each in the next larger machine type.
    pub const fn new(class: SampleFormat, bits: u32) -> Self {
        let levels = (1u128 << bits) as f64;
        let (black, white) = match class {
            SampleFormat::Unsigned => (0.0, levels - 1.0),
            SampleFormat::Signed if bits > 16 => (0.0, levels / 2.0 - 1.0),
            SampleFormat::Signed => (-levels / 2.0, levels / 2.0 - 1.0),
            SampleFormat::Float => (0.0, 1.0),
        };
        Self { class, bytes: bits.div_ceil(8).next_power_of_two() as usize, black, white, is_as_stored: false }
    }

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::new(SampleFormat::Unsigned, 1),
            _ if ty.is_float() => Self::new(SampleFormat::Float, ty.bits()),
            _ if ty.is_signed_integer() => Self::new(SampleFormat::Signed, ty.bits()),
            _ => Self::new(SampleFormat::Unsigned, ty.bits()),
        }
    }

    /// Integers of 32 or 64 bits are counts and labels, not intensities, so they are never rescaled.
    pub fn is_wide(self) -> bool {
        self.class != SampleFormat::Float && self.bytes >= 4
    }

    /// Whether samples go from this encoding to `to` as the numbers that they are, with no rescaling.
    pub fn keeps_numbers(self, to: Self) -> bool {
        self.is_as_stored || self.is_wide() || to.is_wide()
    }

    pub fn normalise(self, number: f64) -> f64 {
        (number - self.black) / (self.white - self.black)
    }

    /// Rounds a value that was computed from integer samples, if it will be stored without rescaling.
    pub fn round_for(self, to: Self, number: f64) -> f64 {
        if self.class != SampleFormat::Float && self.keeps_numbers(to) { number.round() } else { number }
    }

    /// As in "8-bit unsigned integers".
    fn name(self) -> String {
        let class = ["unsigned integers", "signed integers", "floats"][self.class as usize];
        let is_bool = self.class == SampleFormat::Unsigned && self.white == 1.0;
        if is_bool { "booleans".into() } else { format!("{}-bit {class}", self.bytes * 8) }
    }

    fn integer_range(self) -> (i128, i128) {
        let levels = 1i128 << (8 * self.bytes);
        match self.class {
            SampleFormat::Signed => (-levels / 2, levels / 2 - 1),
            _ if self.is_wide() => (0, levels - 1),
            _ => (0, self.white as i128),
        }
    }

    fn out_of_range(self, value: impl std::fmt::Display) -> FileError {
        FileError::mismatch(
            format!("it holds the number {value}, which doesn't fit in {}", self.name()),
            "32- and 64-bit integers are never rescaled, nor is an input `as stored`: use a type or a format that holds \
             them, such as TIFF or .npy",
        )
    }
}

/// A strided view of one channel of an image. Offsets and strides count samples.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub bytes: &'a [u8],
    pub encoding: Encoding,
    pub start: usize,
    /// To the right, and down.
    pub strides: [isize; 2],
}

impl Channel<'_> {
    /// The stored numbers of a row.
    pub fn load(&self, y: usize, row: &mut [f64]) {
        match (self.encoding.class, self.encoding.bytes) {
            (SampleFormat::Unsigned, 1) => self.gather(y, row, |sample| u8::from_le_bytes(sample).into()),
            (SampleFormat::Unsigned, 2) => self.gather(y, row, |sample| u16::from_le_bytes(sample).into()),
            (SampleFormat::Unsigned, 4) => self.gather(y, row, |sample| u32::from_le_bytes(sample).into()),
            (SampleFormat::Unsigned, _) => self.gather(y, row, |sample| u64::from_le_bytes(sample) as f64),
            (SampleFormat::Signed, 1) => self.gather(y, row, |sample| i8::from_le_bytes(sample).into()),
            (SampleFormat::Signed, 2) => self.gather(y, row, |sample| i16::from_le_bytes(sample).into()),
            (SampleFormat::Signed, 4) => self.gather(y, row, |sample| i32::from_le_bytes(sample).into()),
            (SampleFormat::Signed, _) => self.gather(y, row, |sample| i64::from_le_bytes(sample) as f64),
            (SampleFormat::Float, 2) => self.gather(y, row, |sample| f16::from_le_bytes(sample).into()),
            (SampleFormat::Float, 4) => self.gather(y, row, |sample| f32::from_le_bytes(sample).into()),
            (SampleFormat::Float, _) => self.gather(y, row, f64::from_le_bytes),
        }
    }

    /// A row, normalised from 0 for black to 1 for white.
    pub fn load_normalised(&self, y: usize, row: &mut [f64]) {
        self.load(y, row);
        row.iter_mut().for_each(|value| *value = self.encoding.normalise(*value));
    }

    fn gather<const N: usize, T>(&self, y: usize, row: &mut [T], read: impl Fn([u8; N]) -> T) {
        let (samples, mut at) = (self.bytes.as_chunks().0, self.first(y));
        for slot in row {
            *slot = read(samples[at]);
            at = at.wrapping_add_signed(self.strides[0]);
        }
    }

    fn first(&self, y: usize) -> usize {
        self.start.wrapping_add_signed(y as isize * self.strides[1])
    }
}

/// A mutable view of one channel, whose rows are contiguous.
pub struct ChannelMut<'a> {
    pub bytes: &'a mut [u8],
    pub encoding: Encoding,
    pub start: usize,
    /// Samples from one pixel to the next.
    pub step: usize,
    pub size: [usize; 2],
}

impl ChannelMut<'_> {
    /// Fills the channel from another: rescaled, or as the same numbers if either holds wide integers.
    pub fn copy(&mut self, from: &Channel<'_>) -> Result<(), FileError> {
        let (source, target) = (from.encoding, self.encoding);
        if source.is_as_stored && target == (Encoding { is_as_stored: false, ..source }) {
            return self.copy(&Channel { encoding: target, ..*from });
        }
        if source == target || source.bytes == 1 && !source.keeps_numbers(target) {
            match target.bytes {
                1 => self.copy_bytes::<1>(from),
                2 => self.copy_bytes::<2>(from),
                4 => self.copy_bytes::<4>(from),
                _ => self.copy_bytes::<8>(from),
            }
            return Ok(());
        }
        // An `f64` would round these.
        if source.is_wide() && source.bytes == 8 {
            let mut row = vec![0; self.size[0]];
            return (0..self.size[1]).try_for_each(|y| {
                from.gather(y, &mut row, |sample| match source.class {
                    SampleFormat::Signed => i128::from(i64::from_le_bytes(sample)),
                    _ => u64::from_le_bytes(sample).into(),
                });
                self.store_integers(y, &row)
            });
        }
        self.fill(source, |y, row| from.load(y, row))
    }

    /// As [`copy`](Self::copy), from rows of numbers that `make` gives in the encoding `source`.
    pub fn fill(&mut self, source: Encoding, mut make: impl FnMut(usize, &mut [f64])) -> Result<(), FileError> {
        if !source.keeps_numbers(self.encoding) {
            self.fill_normalised(|y, row| {
                make(y, row);
                row.iter_mut().for_each(|value| *value = source.normalise(*value));
            });
            return Ok(());
        }
        let mut row = vec![0.0; self.size[0]];
        (0..self.size[1]).try_for_each(|y| {
            make(y, &mut row);
            if source.class == SampleFormat::Float && self.encoding.class == SampleFormat::Float {
                return self.store_floats(y, &row);
            }
            match row.iter().find(|&&value| value as i128 as f64 != value) {
                Some(fraction) => Err(self.encoding.out_of_range(fraction)),
                None => self.store_integers(y, &row.iter().map(|&value| value as i128).collect::<Vec<_>>()),
            }
        })
    }

    /// Fills the channel with normalised rows, from 0 for black to 1 for white. Only floats are not clamped to that.
    pub fn fill_normalised(&mut self, mut make: impl FnMut(usize, &mut [f64])) {
        let mut row = vec![0.0; self.size[0]];
        for y in 0..self.size[1] {
            make(y, &mut row);
            self.store_normalised(y, &row);
        }
    }

    /// Stores, in a row, the samples that are nearest to these numbers.
    pub fn store_nearest(&mut self, y: usize, row: &[f64]) {
        match (self.encoding.is_wide(), self.encoding.bytes) {
            (true, 4) => self.scatter(y, row, |number| (number.round() as i64 as u32).to_le_bytes()),
            (true, _) => self.scatter(y, row, |number| (number.round() as i128 as u64).to_le_bytes()),
            _ => {
                self.store_normalised(y, &row.iter().map(|&number| self.encoding.normalise(number)).collect::<Vec<_>>())
            }
        }
    }

    fn store_normalised(&mut self, y: usize, row: &[f64]) {
        let Encoding { class, bytes, black, white, .. } = self.encoding;
        let level = |unit: f64| black as i64 + (unit.clamp(0.0, 1.0) * (white - black) + 0.5) as i64;
        match (class, bytes) {
            (SampleFormat::Float, 2) => self.scatter(y, row, |unit| f16::from_f64(unit).to_le_bytes()),
            (SampleFormat::Float, 4) => self.scatter(y, row, |unit| (unit as f32).to_le_bytes()),
            (SampleFormat::Float, _) => self.scatter(y, row, f64::to_le_bytes),
            (_, 1) => self.scatter(y, row, |unit| [level(unit) as u8]),
            (_, 2) => self.scatter(y, row, |unit| (level(unit) as u16).to_le_bytes()),
            (_, 4) => self.scatter(y, row, |unit| (level(unit) as u32).to_le_bytes()),
            _ => self.scatter(y, row, |unit| ((unit * white) as u64).to_le_bytes()),
        }
    }

    /// What has been stored so far.
    pub fn as_channel(&self) -> Channel<'_> {
        let strides = [self.step, self.step * self.size[0]].map(|stride| stride as isize);
        Channel { bytes: self.bytes, encoding: self.encoding, start: self.start, strides }
    }

    /// Rounds, but refuses a number that would become infinite.
    fn store_floats(&mut self, y: usize, row: &[f64]) -> Result<(), FileError> {
        let overflows = |value: &&f64| match self.encoding.bytes {
            2 => value.is_finite() && f16::from_f64(**value).is_infinite(),
            4 => value.is_finite() && (**value as f32).is_infinite(),
            _ => false,
        };
        row.iter().find(overflows).map_or(Ok(()), |value| Err(self.encoding.out_of_range(value)))?;
        self.store_normalised(y, row);
        Ok(())
    }

    fn store_integers(&mut self, y: usize, row: &[i128]) -> Result<(), FileError> {
        let Encoding { class, bytes, .. } = self.encoding;
        let (low, high) = self.encoding.integer_range();
        let fits = |value: i128| match (class, bytes) {
            (SampleFormat::Float, 2) => f16::from_f64(value as f64).to_f64() as i128 == value,
            (SampleFormat::Float, _) => value as f32 as i128 == value,
            _ => (low..=high).contains(&value),
        };
        if let Some(value) = row.iter().find(|&&value| !fits(value)) {
            return Err(self.encoding.out_of_range(value));
        }
        match (class, bytes) {
            (SampleFormat::Float, 2) => self.scatter(y, row, |value| f16::from_f64(value as f64).to_le_bytes()),
            (SampleFormat::Float, _) => self.scatter(y, row, |value| (value as f32).to_le_bytes()),
            (_, 1) => self.scatter(y, row, |value| [value as u8]),
            (_, 2) => self.scatter(y, row, |value| (value as u16).to_le_bytes()),
            (_, 4) => self.scatter(y, row, |value| (value as u32).to_le_bytes()),
            _ => self.scatter(y, row, |value| (value as u64).to_le_bytes()),
        }
        Ok(())
    }

    /// The fast paths: samples that stay as they are, and single bytes through a table.
    fn copy_bytes<const N: usize>(&mut self, from: &Channel<'_>) {
        let mut table = [[0; N]; 256];
        if from.encoding != self.encoding {
            let every_byte: [u8; 256] = std::array::from_fn(|byte| byte as u8);
            let levels = Channel { bytes: &every_byte, start: 0, strides: [1, 0], ..*from };
            ChannelMut { bytes: table.as_flattened_mut(), encoding: self.encoding, start: 0, step: 1, size: [256, 1] }
                .fill_normalised(|y, row| levels.load_normalised(y, row));
        }
        let mut row = vec![[0; N]; self.size[0]];
        for y in 0..self.size[1] {
            if from.encoding == self.encoding {
                from.gather(y, &mut row, |sample| sample);
            } else {
                from.gather(y, &mut row, |[byte]| table[usize::from(byte)]);
            }
            self.scatter(y, &row, |sample| sample);
        }
    }

    fn scatter<const N: usize, T: Copy>(&mut self, y: usize, row: &[T], write: impl Fn(T) -> [u8; N]) {
        let (samples, mut at) = (self.bytes.as_chunks_mut().0, self.start + y * self.size[0] * self.step);
        for &value in row {
            samples[at] = write(value);
            at += self.step;
        }
    }
}

/// Consecutive samples, one for each element, as an array.
pub fn to_array(bytes: &[u8], encoding: Encoding, ty: Type, extents: Vec<usize>) -> Result<Array, FileError> {
    let mut array = Array::zeros(ty, extents)?;
    if !array.is_empty() {
        let width = array.extents().first().copied().unwrap_or(1);
        let (size, from) =
            ([width, array.len() / width], Channel { bytes, encoding, start: 0, strides: [1, width as isize] });
        ChannelMut { bytes: array.bytes_mut(), encoding: Encoding::of(ty), start: 0, step: 1, size }.copy(&from)?;
    }
    Ok(array)
}

/// Refuses unsigned samples of up to 16 bits that are above white, which rescaling would clip.
pub fn check_white(bytes: &[u8], encoding: Encoding) -> Result<(), FileError> {
    let greatest = match (encoding.class, encoding.bytes) {
        (SampleFormat::Unsigned, 1) => bytes.iter().copied().max().map(u16::from),
        (SampleFormat::Unsigned, 2) => bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).max(),
        _ => None,
    };
    greatest.filter(|&greatest| f64::from(greatest) > encoding.white).map_or(Ok(()), |greatest| {
        Err(FileError::Invalid(format!("it holds the sample {greatest}, and none should pass {}", encoding.white)))
    })
}

/// Zeros for the product of `factors` bytes, or an error where an allocation would abort.
pub fn zeroed(factors: &[usize]) -> Result<Vec<u8>, FileError> {
    let length = factors.iter().try_fold(1usize, |length, &factor| length.checked_mul(factor));
    let bytes = length.and_then(|length| bytemuck::try_zeroed_vec(length).ok());
    bytes.ok_or_else(|| FileError::Invalid("there is not enough memory for its pixels".into()))
}
