//! An input or an output as an image: its layout, and which numbers are black and white.

use tintype_runtime::{Extent, Port, Type};

const MAX_CHANNELS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub struct Picture {
    pub ty: Type,
    pub size: [usize; 2],
    /// 1 to 4: grey, grey and alpha, RGB or RGBA.
    pub channels: usize,
    /// The dimension of the channels, if there is one.
    axis: Option<usize>,
    is_as_stored: bool,
}

impl Picture {
    /// For frames of this size. A named count of channels takes the frames' own, which is `channels`.
    pub fn of_input(port: &Port, size: [usize; 2], channels: usize) -> Option<Self> {
        let axis = channel_axis(port)?;
        let channels = match axis.map(|axis| &port.extents[axis]) {
            None => 1,
            Some(&Extent::Number(count)) => count,
            Some(_) => channels,
        };
        Self { ty: port.ty, size, channels, axis, is_as_stored: port.is_as_stored }.checked()
    }

    pub fn of_output(port: &Port, extents: &[usize]) -> Option<Self> {
        let (axis, mut sides) = (channel_axis(port)?, extents.to_vec());
        let channels = axis.map_or(1, |axis| sides.remove(axis));
        Self { ty: port.ty, size: [sides[0], sides[1]], channels, axis, is_as_stored: false }.checked()
    }

    fn checked(self) -> Option<Self> {
        ((1..=MAX_CHANNELS).contains(&self.channels) && !self.size.contains(&0)).then_some(self)
    }

    /// 1 for grey and 3 for RGB.
    pub fn colours(&self) -> usize {
        if self.channels >= 3 { 3 } else { 1 }
    }

    pub fn has_alpha(&self) -> bool {
        self.channels > self.colours()
    }

    pub fn extents(&self) -> Vec<usize> {
        self.arrange(self.size, self.channels)
    }

    /// Puts what belongs to the channels in its place among what belongs to the columns and the rows.
    pub fn arrange<T>(&self, sides: [T; 2], channel: T) -> Vec<T> {
        let mut all = Vec::from(sides);
        if let Some(axis) = self.axis {
            all.insert(axis, channel);
        }
        all
    }

    /// Whether it holds the numbers of a frame's own samples, with no rescaling, as it would an image's.
    pub fn keeps_numbers(&self) -> bool {
        self.is_as_stored || self.ty.is_integer() && self.ty.bits() > 16
    }

    /// The values for black and for white, beside frames whose white is `stored_white`.
    pub fn levels(&self, stored_white: f64) -> [f64; 2] {
        match self.ty {
            _ if self.keeps_numbers() => [0.0, stored_white],
            ty if ty.is_integer() => <[i128; 2]>::from(ty.integer_range()).map(|level| level as f64),
            _ => [0.0, 1.0],
        }
    }
}

/// `None` if `port` isn't declared as an image is.
fn channel_axis(port: &Port) -> Option<Option<usize>> {
    match port.extents[..] {
        [_, _] => Some(None),
        [Extent::Number(1..=MAX_CHANNELS), _, _] => Some(Some(0)),
        [_, _, _] => Some(Some(2)),
        _ => None,
    }
}
