//! From a TIFF's strips or tiles to a page of samples.

use tiff::tags::Tag;

use super::compression::Compression;
use crate::error::FileError;
use crate::raster::page::{Page, check_limit};
use crate::raster::samples::{Encoding, SampleFormat, zeroed};
use crate::tags::ifd::Directory;

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
const YCBCR: u64 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Predictor {
    None,
    Horizontal,
    Float,
}

pub struct Layout<'a> {
    size: [usize; 2],
    channels: usize,
    bits: usize,
    encoding: Encoding,
    /// Each channel has chunks of its own if it is planar, and otherwise there is one plane.
    planes: usize,
    /// The size of a strip or a tile.
    chunk: [usize; 2],
    offsets: Vec<u64>,
    lengths: Vec<u64>,
    compression: Compression<'a>,
    predictor: Predictor,
    /// How many pixels across and down share one sample of chroma.
    subsampling: [usize; 2],
    is_big_endian: bool,
}

impl<'a> Layout<'a> {
    pub fn of(directory: &'a Directory, is_big_endian: bool) -> Result<Self, FileError> {
        let number = |tag| directory.integer(tag).map(|value| usize::try_from(value).unwrap_or(usize::MAX));
        let required = |tag| {
            let found = number(tag).filter(|&value| value > 0);
            found.ok_or_else(|| FileError::damaged("TIFF", format!("its {tag:?} is missing or 0")))
        };
        let uniform = |tag| match directory.integers(tag)[..] {
            [] => Ok(1),
            [first, ref rest @ ..] if rest.iter().all(|&other| other == first) => Ok(first),
            _ => Err(FileError::unsupported("a TIFF whose channels differ in depth or type")),
        };
        if number(IMAGE_DEPTH) > Some(1) {
            return Err(FileError::unsupported("a TIFF with a volume on one page"));
        }
        let size = [required(Tag::ImageWidth)?, required(Tag::ImageLength)?];
        let channels = number(Tag::SamplesPerPixel).unwrap_or(1).clamp(1, u16::MAX.into());
        let bits = uniform(Tag::BitsPerSample)?;
        let class = match (uniform(Tag::SampleFormat)?, bits) {
            (1 | 4, 1..=32 | 64) => SampleFormat::Unsigned,
            (2, 8 | 16 | 32 | 64) => SampleFormat::Signed,
            (3, 16 | 32 | 64) => SampleFormat::Float,
            (5 | 6, _) => return Err(FileError::unsupported("a TIFF of complex numbers")),
            (format, _) => {
                let kind = if format == 3 { "floats" } else { "integers" };
                return Err(FileError::unsupported(format!("a TIFF of {bits}-bit {kind}")));
            }
        };
        let encoding = Encoding::new(class, bits as u32);
        let compression = Compression::of(directory)?;
        let predictor = match number(Tag::Predictor) {
            _ if !compression.takes_predictor() => Predictor::None,
            None | Some(0 | 1) => Predictor::None,
            Some(2) => Predictor::Horizontal,
            Some(3) if class == SampleFormat::Float => Predictor::Float,
            Some(other) => return Err(FileError::unsupported(format!("a TIFF with predictor {other}"))),
        };
        let planes = if number(Tag::PlanarConfiguration) == Some(2) { channels } else { 1 };
        let is_subsampled = directory.integer(Tag::PhotometricInterpretation) == Some(YCBCR) && channels == 3;
        let subsampling = match directory.integers(Tag::ChromaSubsampling)[..] {
            _ if !is_subsampled || compression.is_image() && planes == 1 => [1, 1],
            [across @ 1..=4, down @ 1..=4] => [across as usize, down as usize],
            _ => [2, 2],
        };
        if subsampling != [1, 1] && (planes > 1 || bits != 8 || predictor != Predictor::None) {
            return Err(FileError::unsupported("a subsampled YCbCr TIFF that is planar, predicted or not of 8 bits"));
        }
        let chunk = match number(Tag::TileWidth) {
            Some(_) => [required(Tag::TileWidth)?, required(Tag::TileLength)?],
            None => [size[0], number(Tag::RowsPerStrip).filter(|&rows| rows > 0).unwrap_or(size[1]).min(size[1])],
        };
        check_limit(chunk, channels / planes * encoding.bytes, 1)?;
        let either = |tiles, strips| directory.integers(if number(tiles).is_some() { tiles } else { strips });
        Ok(Self {
            offsets: either(Tag::TileOffsets, Tag::StripOffsets),
            lengths: either(Tag::TileByteCounts, Tag::StripByteCounts),
            bits: bits as usize,
            size,
            channels,
            encoding,
            planes,
            chunk,
            compression,
            predictor,
            subsampling,
            is_big_endian,
        })
    }

    /// The page's uncompressed size.
    pub fn page_bytes(&self) -> usize {
        self.size[0].saturating_mul(self.channels * self.bits).div_ceil(8).saturating_mul(self.size[1])
    }

    pub fn read(&self, file: &[u8]) -> Result<Page, FileError> {
        let mut page = Page::for_decoding(self.size, self.channels, self.encoding)?;
        let [across, down] = [0, 1].map(|axis| self.size[axis].div_ceil(self.chunk[axis]));
        let (pixel_bytes, part) =
            (self.channels * self.encoding.bytes, self.channels / self.planes * self.encoding.bytes);
        for index in 0..across * down * self.planes {
            let (left, top) = (index % across * self.chunk[0], index / across % down * self.chunk[1]);
            let (columns, rows) = (self.chunk[0].min(self.size[0] - left), self.chunk[1].min(self.size[1] - top));
            let Some(stored) = self.stored(file, index)? else { continue };
            for (y, row) in self.samples(stored, rows)?.chunks_exact(self.chunk[0] * part).take(rows).enumerate() {
                let first = ((top + y) * self.size[0] + left) * pixel_bytes;
                let pixels = &mut page.bytes[first..][..columns * pixel_bytes];
                if self.planes == 1 {
                    pixels.copy_from_slice(&row[..pixels.len()]);
                    continue;
                }
                for (pixel, sample) in pixels.chunks_exact_mut(pixel_bytes).zip(row.chunks_exact(part)) {
                    pixel[index / (across * down) * part..][..part].copy_from_slice(sample);
                }
            }
        }
        Ok(page)
    }

    /// `None` for a chunk that a sparse file leaves out, which is zeros.
    fn stored<'file>(&self, file: &'file [u8], index: usize) -> Result<Option<&'file [u8]>, FileError> {
        let offset =
            *self.offsets.get(index).ok_or_else(|| FileError::damaged("TIFF", "a strip or tile has no offset"))?;
        let rest =
            usize::try_from(offset).ok().and_then(|offset| file.get(offset..)).ok_or_else(FileError::truncated)?;
        match self.lengths.get(index) {
            Some(0) if offset == 0 || self.offsets.len() > 1 => Ok(None),
            // Old writers give no lengths, or wrong ones, where they are implied.
            None | Some(0) => Ok(Some(rest)),
            Some(_) if self.compression.is_none() => Ok(Some(rest)),
            Some(&length) if length <= rest.len() as u64 => Ok(Some(&rest[..length as usize])),
            Some(_) => Err(FileError::truncated()),
        }
    }

    /// The first rows of a chunk, in the page's encoding.
    fn samples(&self, stored: &[u8], rows: usize) -> Result<Vec<u8>, FileError> {
        let (width, channels, bytes) = (self.chunk[0], self.channels / self.planes, self.encoding.bytes);
        if self.subsampling != [1, 1] {
            return self.upsampled(stored, rows);
        }
        let row_bytes = (width as u64 * (channels * self.bits) as u64).div_ceil(8) as usize;
        let mut samples = self.compression.decompress(stored, width, row_bytes, rows)?;
        if self.bits != 8 * bytes {
            samples = self.unpacked(&samples, row_bytes, width * channels)?;
        } else if self.is_big_endian && bytes > 1 && self.predictor != Predictor::Float {
            samples.chunks_exact_mut(bytes).for_each(<[u8]>::reverse);
        }
        for row in samples.chunks_exact_mut(width * channels * bytes) {
            match (self.predictor, bytes) {
                (Predictor::None, _) => break,
                (Predictor::Horizontal, 1) => accumulate::<1>(row, channels),
                (Predictor::Horizontal, 2) => accumulate::<2>(row, channels),
                (Predictor::Horizontal, 4) => accumulate::<4>(row, channels),
                (Predictor::Horizontal, _) => accumulate::<8>(row, channels),
                (Predictor::Float, _) => {
                    // The row has every sample's most significant byte, then every next one, and so on.
                    accumulate::<1>(row, channels);
                    let (shuffled, count) = (row.to_vec(), width * channels);
                    for (at, byte) in row.iter_mut().enumerate() {
                        *byte = shuffled[(bytes - 1 - at % bytes) * count + at / bytes];
                    }
                }
            }
        }
        Ok(samples)
    }

    /// Unpacks samples whose depth isn't a machine type's. They are bit-packed, and each row starts on a byte.
    fn unpacked(&self, packed: &[u8], row_bytes: usize, count: usize) -> Result<Vec<u8>, FileError> {
        let bytes = self.encoding.bytes;
        let mut samples = zeroed(&[packed.len() / row_bytes, count, bytes])?;
        for (packed, row) in packed.chunks_exact(row_bytes).zip(samples.chunks_exact_mut(count * bytes)) {
            let (mut packed, mut window, mut held) = (packed.iter(), 0u64, 0);
            for sample in row.chunks_exact_mut(bytes) {
                while held < self.bits {
                    (window, held) = (window << 8 | u64::from(packed.next().copied().unwrap_or(0)), held + 8);
                }
                held -= self.bits;
                sample.copy_from_slice(&(window >> held & ((1 << self.bits) - 1)).to_le_bytes()[..bytes]);
                // 24-bit samples have the file's byte order.
                if self.bits == 24 && !self.is_big_endian {
                    sample[..3].reverse();
                }
            }
        }
        Ok(samples)
    }

    /// Subsampled YCbCr comes in blocks: the luma of each pixel, and then their one Cb and Cr.
    fn upsampled(&self, stored: &[u8], rows: usize) -> Result<Vec<u8>, FileError> {
        let ([across, down], width) = (self.subsampling, self.chunk[0]);
        let (lumas, blocks_across) = (across * down, width.div_ceil(across));
        let blocks = self.compression.decompress(stored, width, blocks_across * (lumas + 2), rows.div_ceil(down))?;
        let mut samples = zeroed(&[width, rows, 3])?;
        for (index, pixel) in samples.as_chunks_mut().0.iter_mut().enumerate() {
            let (x, y) = (index % width, index / width);
            let block = &blocks[(y / down * blocks_across + x / across) * (lumas + 2)..];
            *pixel = [block[y % down * across + x % across], block[lumas], block[lumas + 1]];
        }
        Ok(samples)
    }
}

/// Undoes the horizontal predictor, by a prefix sum over samples of `N` bytes that are `distance` apart.
fn accumulate<const N: usize>(row: &mut [u8], distance: usize) {
    let widen = |sample: [u8; N]| u64::from_le_bytes(std::array::from_fn(|at| if at < N { sample[at] } else { 0 }));
    let samples = row.as_chunks_mut::<N>().0;
    for at in distance..samples.len() {
        let sum = widen(samples[at]).wrapping_add(widen(samples[at - distance]));
        samples[at].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}
