//! Colour tags and transparency from the inputs' files, as the viewer needs them.

use std::sync::Arc;

use tintype_runtime::files::{DisplayTransform, Format, Metadata};
use tintype_runtime::{Array, Port};

/// One input's metadata, with its display transforms and matte computed once.
#[derive(Clone, Default)]
pub struct InputFile {
    pub metadata: Metadata,
    /// For RGB and for grey.
    transforms: [Option<Arc<DisplayTransform>>; 2],
    /// The transparency that the input's channels leave out.
    matte: Option<Arc<Array>>,
}

impl InputFile {
    pub fn new(metadata: Metadata) -> Self {
        let transforms = [false, true].map(|is_grey| metadata.display_transform(is_grey).map(Arc::new));
        Self { transforms, matte: metadata.left_out_alpha().map(Arc::new), metadata }
    }

    /// The metadata of the input after it has been composited over white.
    pub fn opaque(&self) -> Self {
        Self { metadata: self.metadata.opaque(), matte: None, ..self.clone() }
    }

    /// How to display the input itself.
    pub fn appearance(&self) -> Appearance {
        let is_associated = self.metadata.is_associated();
        Appearance { transforms: self.transforms.clone(), matte: self.matte.clone(), is_associated }
    }
}

/// The metadata that an output inherits. `inputs` are in the order of their declarations.
pub fn inherited(inputs: &[InputFile], output: &Port, extents: &[usize], format: Format) -> Metadata {
    Metadata::for_output(&Vec::from_iter(inputs.iter().map(|input| &input.metadata)), output, extents, format)
}

/// How to display a plane's samples. The default is sRGB with straight alpha.
#[derive(Clone, Default)]
pub struct Appearance {
    /// For RGB and for grey.
    pub transforms: [Option<Arc<DisplayTransform>>; 2],
    /// Opacity for a picture that has no alpha channel, as `f32[W, H, pages]`.
    pub matte: Option<Arc<Array>>,
    /// Whether alpha is premultiplied.
    pub is_associated: bool,
}

impl Appearance {
    /// Uses TIFF's rules, since a TIFF holds all the metadata that can be inherited.
    pub fn of_output(inputs: &[InputFile], output: &Port, extents: &[usize]) -> Self {
        let metadata = inherited(inputs, output, extents, Format::Tiff);
        let first_image = inputs.iter().find(|input| input.metadata.is_of_image());
        Self {
            transforms: first_image.map(|input| input.transforms.clone()).unwrap_or_default(),
            matte: metadata.alpha_source().and_then(|source| inputs[source].matte.clone()),
            is_associated: metadata.is_associated(),
        }
    }
}
