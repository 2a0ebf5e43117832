//! A page: one image, as a codec takes or returns it.

use serde::{Deserialize, Serialize};

use super::samples::{Channel, ChannelMut, Encoding, zeroed};
use crate::error::FileError;
use crate::tags::{CmykConverter, Colour, Tags};

/// Enough for 134 megapixels of 16-bit RGBA, and little enough for a browser's 4 GiB.
pub const MAX_DECODED_BYTES: usize = 1 << 30;

/// What the channel after the colours is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Alpha {
    /// There is none, or it isn't alpha.
    None,
    Straight,
    /// Premultiplied.
    Associated,
}

/// One page or frame, with its channels innermost: the colours, then any alpha, then any others.
#[derive(Clone)]
pub struct Page {
    /// As stored, before the orientation in `tags`.
    pub size: [usize; 2],
    pub channels: usize,
    /// 1 for grey and 3 for RGB.
    pub colours: usize,
    pub alpha: Alpha,
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
    pub tags: Tags,
}

impl Page {
    /// A blank page within the limit on decoded files.
    pub fn for_decoding(size: [usize; 2], channels: usize, encoding: Encoding) -> Result<Self, FileError> {
        check_limit(size, channels * encoding.bytes, 1)?;
        if size.contains(&0) {
            return Err(FileError::Invalid("it has no pixels".into()));
        }
        Self::blank(size, channels, encoding)
    }

    pub fn blank(size: [usize; 2], channels: usize, encoding: Encoding) -> Result<Self, FileError> {
        Ok(Self::new(size, channels, encoding, zeroed(&[size[0], size[1], channels, encoding.bytes])?))
    }

    /// Grey, grey and alpha, RGB or RGBA, by the count of channels.
    pub fn new(size: [usize; 2], channels: usize, encoding: Encoding, bytes: Vec<u8>) -> Self {
        let colours = if channels >= 3 { 3 } else { 1 };
        let alpha = if channels == colours + 1 { Alpha::Straight } else { Alpha::None };
        Self { size, channels, colours, alpha, encoding, bytes, tags: Tags::default() }
    }

    pub fn size_u32(&self) -> [u32; 2] {
        self.size.map(|extent| extent as u32)
    }

    pub fn upright_size(&self) -> [usize; 2] {
        if self.tags.orientation() > 4 { [self.size[1], self.size[0]] } else { self.size }
    }

    pub fn channel(&self, index: usize) -> Channel<'_> {
        let strides = [self.channels, self.channels * self.size[0]].map(|stride| stride as isize);
        Channel { bytes: &self.bytes, encoding: self.encoding, start: index, strides }
    }

    /// A view of a channel, with the EXIF orientation applied.
    pub fn upright_channel(&self, index: usize) -> Channel<'_> {
        let (mut channel, orientation) = (self.channel(index), self.tags.orientation());
        let is_mirrored = [matches!(orientation, 2 | 3 | 7 | 8), matches!(orientation, 3 | 4 | 6 | 7)];
        for axis in (0..2).filter(|&axis| is_mirrored[axis]) {
            channel.start += (self.size[axis] - 1) * channel.strides[axis] as usize;
            channel.strides[axis] *= -1;
        }
        if orientation > 4 {
            channel.strides.reverse();
        }
        channel
    }

    pub fn channel_mut(&mut self, index: usize) -> ChannelMut<'_> {
        let Self { size, channels, encoding, .. } = *self;
        ChannelMut { bytes: &mut self.bytes, encoding, start: index, step: channels, size }
    }

    /// Whether every pixel is grey, as may be so in a format that has only colour, such as GIF.
    pub fn is_grey(&self) -> bool {
        let sample = self.encoding.bytes;
        self.colours == 1
            || (self.bytes.chunks_exact(self.channels * sample))
                .all(|pixel| pixel[..2 * sample] == pixel[sample..3 * sample])
    }

    /// Converts a page whose first four channels are CMYK to sRGB.
    pub fn cmyk_to_srgb(self) -> Result<Self, FileError> {
        let unusable = |error| FileError::Invalid(format!("its CMYK profile can't be applied ({error})"));
        let converter = CmykConverter::new(&self.tags.colour).map_err(unusable)?;
        let [width, height] = self.size;
        let blank = Self::blank(self.size, self.channels - 1, self.encoding)?;
        let mut page = Self { colours: 3, alpha: self.alpha, tags: self.tags.clone(), ..blank };
        let (mut row, mut inks, mut rgb) = (vec![0.0; width], vec![[0.0; 4]; width], vec![[0.0; 3]; width]);
        for y in 0..height {
            for ink in 0..4 {
                self.channel(ink).load_normalised(y, &mut row);
                inks.iter_mut().zip(&row).for_each(|(inks, amount)| inks[ink] = amount.clamp(0.0, 1.0) as f32);
            }
            converter.convert(&inks, &mut rgb).map_err(unusable)?;
            for primary in 0..3 {
                let start = y * width * page.channels + primary;
                ChannelMut { start, size: [width, 1], ..page.channel_mut(primary) }
                    .fill_normalised(|_, row| row.iter_mut().zip(&rgb).for_each(|(to, rgb)| *to = rgb[primary].into()));
            }
        }
        (4..self.channels).try_for_each(|extra| page.channel_mut(extra - 1).copy(&self.channel(extra)))?;
        page.tags.set_colour(Colour::srgb());
        Ok(page)
    }
}

/// Refuses an image that is too large, from its header alone.
pub fn check_limit([width, height]: [usize; 2], pixel_bytes: usize, pages: usize) -> Result<(), FileError> {
    if width.saturating_mul(height).saturating_mul(pixel_bytes).saturating_mul(pages) <= MAX_DECODED_BYTES {
        return Ok(());
    }
    let pages = if pages > 1 { format!("{pages} pages of ") } else { String::new() };
    Err(FileError::Invalid(format!("its {pages}{width} by {height} pixels take {}", limit_phrase())))
}

pub fn limit_phrase() -> String {
    format!("more than the limit of {} GiB", MAX_DECODED_BYTES >> 30)
}

/// The pages or frames of a file, less its previews. They are decoded on request, in increasing order.
pub struct Pages<'a> {
    pub count: usize,
    /// "pages", "frames" or "parts".
    pub noun: &'static str,
    pub decode: Box<dyn FnMut(usize) -> Result<Page, FileError> + 'a>,
}

impl<'a> Pages<'a> {
    pub fn one(page: Page) -> Self {
        Self::frames(1, std::iter::once(Ok(page)))
    }

    /// The frames of an animation, each of which builds on those before it.
    pub fn frames(count: usize, frames: impl Iterator<Item = Result<Page, FileError>> + 'a) -> Self {
        let mut frames = frames.enumerate();
        let decode = move |wanted: usize| {
            let found = frames.find(|(index, frame)| *index == wanted || frame.is_err());
            found.ok_or_else(FileError::truncated)?.1
        };
        Self { count, noun: "frames", decode: Box::new(decode) }
    }
}
