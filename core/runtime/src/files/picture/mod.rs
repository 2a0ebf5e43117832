//! Images: upright, with no colour conversion, rescaled to the full range of an array's type.

mod open;
mod read;
mod write;

pub(super) use read::{decode, from_rgba};
pub(super) use write::{encode_jpeg, encode_png, rgba};

use crate::{Extent, Port};

const MOST_CHANNELS: usize = 4;
const SHAPES: &str = "an image is [W, H], [W, H, C] with up to 4 channels, or [C, W, H] with a number up to 4 for C";

pub(super) fn fits(port: &Port) -> bool {
    let has_many_planes = matches!(port.extents[..], [_, _, Extent::Number(planes)] if planes > MOST_CHANNELS);
    Arrangement::of(port).is_some_and(|arrangement| arrangement != Arrangement::Planar || !has_many_planes)
}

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

    /// The steps in memory from one pixel to the next, and from one channel to the next.
    fn strides(self, pixels: usize, channels: usize) -> (usize, usize) {
        if self == Self::Interleaved { (channels, 1) } else { (1, pixels) }
    }
}
