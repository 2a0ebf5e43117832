//! From a TIFF's samples to grey or RGB.

use tiff::tags::Tag;

use crate::error::FileError;
use crate::raster::page::{Alpha, Page};
use crate::raster::samples::{Encoding, SampleFormat};
use crate::tags::ifd::Directory;

const INK_SET: Tag = Tag::Unknown(332);
const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Model {
    WhiteIsZero,
    BlackIsZero,
    Rgb,
    Palette,
    Cmyk,
    YCbCr,
}

impl Model {
    pub fn of(directory: &Directory) -> Result<Self, FileError> {
        let has_three = directory.integer(Tag::SamplesPerPixel) >= Some(3);
        Ok(match directory.integer(Tag::PhotometricInterpretation) {
            Some(0) => Self::WhiteIsZero,
            None | Some(2) if has_three => Self::Rgb,
            Some(6) if has_three => Self::YCbCr,
            None if matches!(directory.integer(Tag::Compression), Some(2..=4)) => Self::WhiteIsZero,
            None | Some(1 | 2 | 4 | 6) => Self::BlackIsZero,
            Some(3) => Self::Palette,
            Some(5) if directory.integer(INK_SET) != Some(2) && directory.integer(Tag::SamplesPerPixel) >= Some(4) => {
                Self::Cmyk
            }
            Some(5) => return Err(FileError::unsupported("a TIFF of inks other than CMYK")),
            Some(8..=10) => return Err(FileError::unsupported("a TIFF in CIE Lab")),
            Some(32844 | 32845) => return Err(FileError::unsupported("a LogLuv TIFF")),
            Some(other) => return Err(FileError::unsupported(format!("a TIFF of photometric interpretation {other}"))),
        })
    }

    pub fn interpret(self, mut page: Page, directory: &Directory) -> Result<Page, FileError> {
        let stored = match self {
            Self::WhiteIsZero | Self::BlackIsZero | Self::Palette => 1,
            Self::Rgb | Self::YCbCr => 3,
            Self::Cmyk => 4,
        };
        page.colours = stored.min(3);
        page.alpha = match directory.integer(Tag::ExtraSamples) {
            _ if page.channels == stored => Alpha::None,
            Some(1) => Alpha::Associated,
            Some(2) => Alpha::Straight,
            // Old writers don't say what one extra sample is.
            None if page.channels == stored + 1 => Alpha::Straight,
            _ => Alpha::None,
        };
        match self {
            Self::BlackIsZero | Self::Rgb => Ok(page),
            Self::WhiteIsZero if page.encoding.is_wide() => Ok(page),
            Self::WhiteIsZero => {
                let mut positive = page.clone();
                positive.channel_mut(0).fill_normalised(|y, row| {
                    page.channel(0).load_normalised(y, row);
                    row.iter_mut().for_each(|value| *value = 1.0 - *value);
                });
                Ok(positive)
            }
            Self::Palette => expand_palette(page, &directory.integers(Tag::ColorMap)),
            Self::Cmyk => page.cmyk_to_srgb(),
            Self::YCbCr => Ok(ycbcr_to_rgb(&page, directory)),
        }
    }
}

fn expand_palette(page: Page, map: &[u64]) -> Result<Page, FileError> {
    if map.len() < 3 || page.encoding.class != SampleFormat::Unsigned {
        return Err(FileError::damaged("TIFF", "it has no colour map"));
    }
    // The map has 16 bits, but writers of 8-bit colours scale them by 257, by 256 or not at all.
    let (encoding, shift) = match map {
        _ if map.iter().all(|&level| level < 256) => (Encoding::U8, 0),
        _ if map.iter().all(|&level| level % 256 == 0 || level % 257 == 0) => (Encoding::U8, 8),
        _ => (Encoding::U16, 0),
    };
    let blank = Page::for_decoding(page.size, page.channels + 2, encoding)?;
    let mut rgb = Page { colours: 3, alpha: page.alpha, tags: page.tags.clone(), ..blank };
    for (primary, levels) in map.chunks_exact(map.len() / 3).take(3).enumerate() {
        rgb.channel_mut(primary).fill(encoding, |y, row| {
            page.channel(0).load(y, row);
            row.iter_mut().for_each(|value| *value = (levels.get(*value as usize).unwrap_or(&0) >> shift) as f64);
        })?;
    }
    (1..page.channels).try_for_each(|extra| rgb.channel_mut(extra + 2).copy(&page.channel(extra)))?;
    Ok(rgb)
}

fn ycbcr_to_rgb(page: &Page, directory: &Directory) -> Page {
    let white = page.encoding.white;
    let middle = (white + 1.0) / 2.0;
    let [red, green, blue] = directory.numbers(YCBCR_COEFFICIENTS).try_into().unwrap_or([0.299, 0.587, 0.114]);
    let reference: [f64; 6] =
        directory.numbers(REFERENCE_BLACK_WHITE).try_into().unwrap_or([0.0, white, middle, white, middle, white]);
    let (from_cr, from_cb) = (2.0 - 2.0 * red, 2.0 - 2.0 * blue);
    let matrix = [[1.0, 0.0, from_cr], [1.0, -blue * from_cb / green, -red * from_cr / green], [1.0, from_cb, 0.0]];
    let (mut rgb, mut stored) = (page.clone(), vec![0.0; page.size[0]]);
    for (primary, weights) in matrix.into_iter().enumerate() {
        rgb.channel_mut(primary).fill_normalised(|y, row| {
            row.fill(0.0);
            for (component, weight) in weights.into_iter().enumerate() {
                let (zero, full) = (reference[2 * component], reference[2 * component + 1]);
                let scale = weight * if component == 0 { 1.0 } else { (middle - 1.0) / white } / (full - zero);
                page.channel(component).load(y, &mut stored);
                row.iter_mut().zip(&stored).for_each(|(sum, stored)| *sum += (stored - zero) * scale);
            }
        });
    }
    rgb
}
