//! A matte: the alpha of a file whose input has no channel for it.

use serde::{Deserialize, Serialize};
use tintype_ir::Type;
use tintype_ir::array::Array;

use super::page::{Alpha, Page};
use super::samples::{Channel, ChannelMut, Encoding, zeroed};
use super::shape::{Arrangement, Shape};
use crate::error::FileError;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matte {
    /// The shape of the input's array.
    pub shape: Shape,
    pub alpha: Alpha,
    /// The encoding of the file's samples.
    source: Encoding,
    /// A plane of `f32` for each page, which is empty if the page is opaque.
    planes: Vec<Vec<u8>>,
}

impl Matte {
    /// Adds a page's alpha to `matte`, which is made for the first page that is not opaque.
    pub fn collect(matte: &mut Option<Self>, shape: Shape, index: usize, page: &Page) -> Result<(), FileError> {
        let (alpha, [width, height]) = (page.upright_channel(page.colours), shape.size);
        let mut row = vec![0.0; width];
        let is_opaque = (0..height).all(|y| {
            alpha.load(y, &mut row);
            row.iter().all(|&value| value >= page.encoding.white)
        });
        if is_opaque {
            return Ok(());
        }
        let mut plane = zeroed(&[width, height, Encoding::F32.bytes])?;
        ChannelMut { bytes: &mut plane, encoding: Encoding::F32, start: 0, step: 1, size: shape.size }
            .fill_normalised(|y, row| alpha.load_normalised(y, row));
        let planes = vec![Vec::new(); shape.pages];
        matte.get_or_insert(Self { shape, alpha: page.alpha, source: page.encoding, planes }).planes[index] = plane;
        Ok(())
    }

    pub fn channel(&self, page: usize) -> Channel<'_> {
        const ONE: &[u8] = &1f32.to_le_bytes();
        let (bytes, strides) = match &self.planes[page][..] {
            [] => (ONE, [0, 0]),
            plane => (plane, [1, self.shape.size[0] as isize]),
        };
        Channel { bytes, encoding: Encoding::F32, start: 0, strides }
    }

    pub fn to_array(&self) -> Option<Array> {
        let shape = Shape { arrangement: Arrangement::GreyStack, channels: 1, ..self.shape };
        let mut array = shape.blank(Type::F32, 3).ok()?;
        (0..shape.pages).try_for_each(|page| shape.channel_mut(&mut array, page, 0).copy(&self.channel(page))).ok()?;
        Some(array)
    }

    /// Composites the input's array over white.
    pub fn composite_over_white(&self, array: &mut Array) {
        let (own, [width, height]) = (Encoding::of(array.ty()), self.shape.size);
        // Where samples aren't rescaled, white is the file's.
        let is_exact = self.source.keeps_numbers(own);
        let Encoding { black, white, .. } = if is_exact { self.source } else { own };
        let (mut colour, mut opacity) = (vec![0.0; width], vec![0.0; width]);
        for page in (0..self.shape.pages).filter(|&page| !self.planes[page].is_empty()) {
            for (y, channel) in (0..height).flat_map(|y| (0..self.shape.channels).map(move |channel| (y, channel))) {
                self.channel(page).load(y, &mut opacity);
                let mut whole = self.shape.channel_mut(array, page, channel);
                whole.as_channel().load(y, &mut colour);
                for (value, opacity) in colour.iter_mut().zip(&opacity) {
                    let opacity = opacity.clamp(0.0, 1.0);
                    let own_part = match self.alpha {
                        Alpha::Associated => *value - black,
                        _ if opacity == 0.0 => 0.0,
                        _ => (*value - black) * opacity,
                    };
                    *value = black + own_part + (white - black) * (1.0 - opacity);
                }
                whole.store_nearest(y, &colour);
            }
        }
    }
}
