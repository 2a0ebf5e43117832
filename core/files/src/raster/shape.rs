//! How an image's pixels, channels and pages are laid out in an array.

use serde::{Deserialize, Serialize};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Span;
use tintype_ir::{Extent, Port, Type};

use super::samples::{Channel, ChannelMut, Encoding, zeroed};
use crate::error::FileError;

pub const MAX_CHANNELS: usize = 4;
pub const SHAPES: &str = "an image is [W, H], [W, H, C] with up to 4 channels, or [C, W, H] with a number up to 4 for \
                          C; a grey stack is [W, H, Z], and a colour one has its pages in a fourth dimension";

/// The roles of a declaration's dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrangement {
    /// `[W, H]`
    Grey,
    /// `[W, H, C]` or `[W, H, C, N]`
    Planar,
    /// `[C, W, H]` or `[C, W, H, N]`
    Interleaved,
    /// `[W, H, Z]`, which is declared as [`Planar`](Self::Planar) is.
    GreyStack,
}

impl Arrangement {
    pub fn of(port: &Port) -> Option<Self> {
        match port.extents[..] {
            [_, _] => Some(Self::Grey),
            [Extent::Number(1..=MAX_CHANNELS), _, _] | [Extent::Number(1..=MAX_CHANNELS), _, _, _] => {
                Some(Self::Interleaved)
            }
            [_, _, _] | [_, _, _, _] => Some(Self::Planar),
            _ => None,
        }
    }
}

/// An input that takes data of any extents, as stored.
pub fn undeclared(ty: Type, rank: usize) -> Port {
    let (name, extents) = (String::new(), vec![Extent::Computed; rank]);
    Port { name, span: Span::default(), ty, extents, has_default: false, fed_by: None, is_as_stored: true }
}

pub fn is_one_image(port: &Port) -> bool {
    let has_many_planes = matches!(port.extents[..], [_, _, Extent::Number(planes)] if planes > MAX_CHANNELS);
    let arrangement = Arrangement::of(port).filter(|_| port.extents.len() < 4);
    arrangement.is_some_and(|arrangement| arrangement != Arrangement::Planar || !has_many_planes)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub arrangement: Arrangement,
    pub size: [usize; 2],
    pub channels: usize,
    pub pages: usize,
}

impl Shape {
    /// `stack` is the extent that an input's grey pages went into. It still means pages on an output, even if it is 4
    /// or less.
    pub fn of_output(output: &Port, extents: &[usize], stack: Option<&Extent>) -> Option<Self> {
        use Arrangement::*;
        let follows_stack =
            stack.is_some_and(|stack| [stack, &Extent::Computed].map(Some).contains(&output.extents.get(2)));
        let (arrangement, size, channels, pages) = match (Arrangement::of(output)?, extents) {
            (Grey, &[width, height]) => (Grey, [width, height], 1, 1),
            (Planar, &[width, height, pages]) if pages > MAX_CHANNELS || follows_stack => {
                (GreyStack, [width, height], 1, pages)
            }
            (Planar, &[width, height, channels, ref pages @ ..]) => {
                (Planar, [width, height], channels, pages.iter().product())
            }
            (Interleaved, &[channels, width, height, ref pages @ ..]) => {
                (Interleaved, [width, height], channels, pages.iter().product())
            }
            _ => return None,
        };
        (channels <= MAX_CHANNELS).then_some(Self { arrangement, size, channels, pages })
    }

    /// An array of zeros, with a last dimension of pages if `rank` is 4.
    pub fn blank(self, ty: Type, rank: usize) -> Result<Array, FileError> {
        let Self { size: [width, height], channels, pages, .. } = self;
        let all = match self.arrangement {
            Arrangement::Interleaved => [channels, width, height, pages],
            Arrangement::GreyStack => [width, height, pages, 1],
            Arrangement::Grey | Arrangement::Planar => [width, height, channels, pages],
        };
        let bytes = zeroed(&[width, height, channels, pages, ty.bytes()])?;
        Ok(Array::from_bytes(ty, all[..rank].into(), bytes).expect("the rank has room for the channels and pages"))
    }

    /// 1 for grey and 3 for RGB.
    pub fn colours(self) -> usize {
        if self.channels >= 3 { 3 } else { 1 }
    }

    pub fn has_alpha(self) -> bool {
        matches!(self.channels, 2 | 4)
    }

    pub fn channel(self, array: &Array, page: usize, channel: usize) -> Channel<'_> {
        let (start, step) = self.offset_and_step(page, channel);
        let strides = [step, step * self.size[0]].map(|stride| stride as isize);
        Channel { bytes: array.bytes(), encoding: Encoding::of(array.ty()), start, strides }
    }

    pub fn channel_mut(self, array: &mut Array, page: usize, channel: usize) -> ChannelMut<'_> {
        let ((start, step), encoding) = (self.offset_and_step(page, channel), Encoding::of(array.ty()));
        ChannelMut { bytes: array.bytes_mut(), encoding, start, step, size: self.size }
    }

    /// A channel's first element, and the step from pixel to pixel.
    fn offset_and_step(self, page: usize, channel: usize) -> (usize, usize) {
        let pixels = self.size[0] * self.size[1];
        let first = page * pixels * self.channels;
        match self.arrangement {
            Arrangement::Interleaved => (first + channel, self.channels),
            _ => (first + channel * pixels, 1),
        }
    }
}
