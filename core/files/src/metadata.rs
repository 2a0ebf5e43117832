//! The metadata that outputs inherit from the inputs' files.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tintype_ir::array::Array;
use tintype_ir::{Extent, Port};

use crate::error::catch_panic;
use crate::format::Format;
use crate::raster::matte::Matte;
use crate::raster::page::Alpha;
use crate::raster::samples::{Encoding, SampleFormat};
use crate::raster::shape::{Shape, is_one_image};
use crate::tags::{DisplayTransform, Tags};

/// A file's samples, as stored, and what describes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decoded {
    pub array: Array,
    pub metadata: Metadata,
}

impl From<Array> for Decoded {
    fn from(array: Array) -> Self {
        Self { array, metadata: Metadata::default() }
    }
}

impl Decoded {
    /// The array, laid over white if its channels leave out the file's transparency.
    pub fn into_opaque(self) -> Array {
        let Self { mut array, metadata } = self;
        if let Some(matte) = metadata.matte {
            matte.composite_over_white(&mut array);
        }
        array
    }
}

/// Colour tags, EXIF, XMP, resolution, depth and transparency. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// `None` unless it is of an image file.
    pub(crate) tags: Option<Tags>,
    /// The encoding of the file's samples.
    pub(crate) encoding: Option<Encoding>,
    /// What a second or fourth channel holds, where that is known.
    pub(crate) alpha: Option<Alpha>,
    /// The third extent of `[W, H, Z]`, if pages went into it.
    pub(crate) stack: Option<Extent>,
    /// Whether the file has colours, of which the input takes the luma.
    pub(crate) is_luma: bool,
    pub(crate) matte: Option<Arc<Matte>>,
    pub(crate) alpha_source: Option<usize>,
}

impl Metadata {
    pub(crate) fn of_array(input: &Port) -> Self {
        Self { encoding: is_one_image(input).then(|| Encoding::of(input.ty)), ..Self::default() }
    }

    /// What an output of these extents inherits from the inputs, which are in the order of their declarations.
    pub fn for_output(inputs: &[&Self], output: &Port, extents: &[usize], format: Format) -> Self {
        let images: Vec<_> = inputs.iter().copied().filter(|input| input.is_of_image()).collect();
        let depths = if images.is_empty() { inputs } else { &images }.iter().filter_map(|input| input.encoding);
        let encoding = depths.max_by_key(|encoding| (encoding.class == SampleFormat::Float, encoding.bytes));
        // An alpha that a pipeline computes is straight, as in the viewer. With float inputs, a fourth channel may be
        // anything.
        let has_integer_samples =
            !images.is_empty() && encoding.is_some_and(|encoding| encoding.class != SampleFormat::Float);
        let alpha = images.iter().find_map(|input| input.alpha).or(has_integer_samples.then_some(Alpha::Straight));
        let stack = inputs.iter().find_map(|input| input.stack.clone());

        let shape = Shape::of_output(output, extents, stack.as_ref());
        let has_room = |matte: &Matte| {
            let is_alike = |shape: Shape| (shape.size, shape.pages) == (matte.shape.size, matte.shape.pages);
            format.holds_alpha() && shape.is_some_and(|shape| is_alike(shape) && !shape.has_alpha())
        };
        let alpha_source = inputs.iter().position(|input| input.matte.as_deref().is_some_and(has_room));
        let matte = alpha_source.and_then(|source| inputs[source].matte.clone());
        Self {
            tags: images.first().and_then(|first| first.tags.clone()),
            encoding,
            alpha,
            stack,
            is_luma: false,
            matte,
            alpha_source,
        }
    }

    /// Whether it is of an image file, and not of an array or a table.
    pub fn is_of_image(&self) -> bool {
        self.tags.is_some()
    }

    /// An input's metadata after [`Decoded::into_opaque`].
    pub fn opaque(&self) -> Self {
        Self { matte: None, ..self.clone() }
    }

    /// For an input: whether its channels leave out transparency that its file has.
    pub fn leaves_out_alpha(&self) -> bool {
        self.matte.is_some()
    }

    /// For an output: the input whose left-out transparency it gets back. That input's array goes into the run as it
    /// was read, and any other through [`Decoded::into_opaque`].
    pub fn alpha_source(&self) -> Option<usize> {
        self.alpha_source
    }

    /// That transparency, as `f32[W, H, pages]`.
    pub fn left_out_alpha(&self) -> Option<Array> {
        self.matte.as_ref()?.to_array()
    }

    /// For an input that is an image: the numbers that stand for black and white in its file. `None` for 32- and 64-bit
    /// integers, which are no shades.
    pub fn levels(&self) -> Option<[f64; 2]> {
        self.encoding.filter(|it| self.is_of_image() && !it.is_wide()).map(|it| [it.black, it.white])
    }

    /// Whether alpha is premultiplied.
    pub fn is_associated(&self) -> bool {
        self.matte.as_ref().map(|matte| matte.alpha).or(self.alpha) == Some(Alpha::Associated)
    }

    /// How to show grey or RGB samples as the colour tags say. `None` where they are sRGB as they stand.
    pub fn display_transform(&self, is_grey: bool) -> Option<DisplayTransform> {
        let colour = &self.tags.as_ref()?.colour;
        // If the profile can't be applied, the picture is shown without it.
        catch_panic(|| Ok(DisplayTransform::new(colour, is_grey))).ok()?
    }
}
