//! What it takes to convert a video's frames on a GPU, to the values that [`read`](super::read) gives for an image.

use tintype_ir::{Extent, Port};

use super::from_rgba;
use crate::error::FileError;
use crate::raster::samples::{ChannelMut, Encoding};
use crate::raster::shape::Arrangement;

/// How frames of 8-bit RGB become the data of one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameConversion {
    pub extents: Vec<usize>,
    /// 1 to 4: grey, grey and alpha, RGB or RGBA.
    pub channels: usize,
    /// Whether the channels are the first dimension.
    pub is_interleaved: bool,
    /// The one or two words of the element for each level from black to white. For RGB a level is a sample, and for
    /// grey it is `299 * r + 587 * g + 114 * b`.
    pub levels: Vec<u32>,
}

pub fn frame_conversion([width, height]: [u32; 2], input: &Port) -> Result<FrameConversion, FileError> {
    let mut extents = from_rgba([1, 1], vec![255; 4], input)?.array.extents().to_vec();
    let is_interleaved = Arrangement::of(input) == Some(Arrangement::Interleaved);
    let (across, channel) = if is_interleaved { (1, 0) } else { (0, 2) };
    (extents[across], extents[across + 1]) = (width as usize, height as usize);
    // A video has no alpha for a named count to take.
    if input.extents.get(channel).is_some_and(|count| !matches!(count, Extent::Number(_))) {
        extents[channel] = 3;
    }
    let channels = extents.get(channel).copied().unwrap_or(1);

    let (scale, encoding) = (if channels < 3 { 1000 } else { 1 }, Encoding::of(input.ty));
    let source = Encoding { is_as_stored: input.is_as_stored, ..Encoding::U8 };
    let count = 255 * scale + 1;
    let mut bytes = vec![0; count * encoding.bytes];
    ChannelMut { bytes: &mut bytes, encoding, start: 0, step: 1, size: [count, 1] }.fill(source, |_, row| {
        for (level, value) in row.iter_mut().enumerate() {
            *value = source.round_for(encoding, level as f64 / scale as f64);
        }
    })?;
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    Ok(FrameConversion {
        extents,
        channels,
        is_interleaved,
        levels: bytes.chunks(encoding.bytes.min(4)).map(word).collect(),
    })
}
