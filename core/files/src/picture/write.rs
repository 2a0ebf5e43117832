//! An array as an image's pages.

use tintype_ir::array::Array;
use tintype_ir::{Extent, Port, Type};

use crate::codecs::{exr, jpeg, png, tiff, webp};
use crate::error::FileError;
use crate::format::{Format, WriteOptions};
use crate::metadata::Metadata;
use crate::raster::page::{Alpha, Page};
use crate::raster::samples::{Channel, ChannelMut, Encoding};
use crate::raster::shape::{SHAPES, Shape};
use crate::tags::{Colour, Profile, Tags};

const JPEG_QUALITY: u8 = 95;
/// A TIFF's offsets have 32 bits, and its tags need some room.
const MAX_TIFF_BYTES: u64 = 4_000_000_000;

/// The choices about an image file that don't depend on its values.
pub struct ImageWriter<'a> {
    shape: Shape,
    format: Format,
    encoding: Encoding,
    tags: Tags,
    metadata: &'a Metadata,
    options: &'a WriteOptions,
}

impl<'a> ImageWriter<'a> {
    pub fn new(
        output: &Port,
        ty: Type,
        extents: &[usize],
        format: Format,
        metadata: &'a Metadata,
        options: &'a WriteOptions,
    ) -> Result<Self, FileError> {
        let shape = image_shape(output, extents, metadata.stack.as_ref())?;
        let encoding = format.encoding(ty, metadata.encoding, options.depth)?;
        let Shape { size: [width, height], channels, pages, .. } = shape;
        let stored_channels = channels + usize::from(metadata.matte.is_some());
        let bytes = [width, height, stored_channels, pages, encoding.bytes].map(|factor| factor as u64);
        if pages > 1 && format != Format::Tiff {
            let cause = format!("its extents are {extents:?}, a stack of {pages} pages, and the format holds one");
            return Err(FileError::mismatch(cause, format!("write a TIFF or a .npy file; {SHAPES}")));
        }
        if shape.has_alpha() && !format.holds_alpha() {
            return Err(FileError::mismatch(
                format!("it has {channels} channels, and JPEG has no alpha"),
                "write a PNG",
            ));
        }
        if width.max(height) > format.max_side() {
            let cause = format!("it is {width} by {height}, and a side has at most {} pixels", format.max_side());
            return Err(FileError::mismatch(cause, "write a PNG or a TIFF"));
        }
        if format == Format::Tiff && bytes.into_iter().fold(1, u64::saturating_mul) > MAX_TIFF_BYTES {
            return Err(FileError::mismatch("it would take more than 4 GB", "write a .npy file"));
        }
        if options.quality.is_some_and(|quality| !(1..=100).contains(&quality)) {
            return Err(FileError::Invalid("a quality is from 1 to 100".into()));
        }
        if metadata.matte.as_ref().is_some_and(|matte| {
            (matte.shape.size, matte.shape.pages) != (shape.size, pages) || shape.has_alpha() || !format.holds_alpha()
        }) {
            return Err(FileError::Invalid("its metadata has transparency that was meant for another output".into()));
        }
        Ok(Self { shape, format, encoding, tags: tags(shape, format, metadata, options)?, metadata, options })
    }

    pub fn encode(mut self, array: &Array) -> Result<Vec<u8>, FileError> {
        // Unscaled 8-bit values would look black in a 16-bit PNG.
        let is_shallow = self.metadata.encoding.is_some_and(|input| input.bytes == 1) && self.options.depth.is_none();
        if self.format == Format::Png && is_shallow && Encoding::of(array.ty()).is_wide() {
            let fits =
                array.bytes().chunks_exact(array.ty().bytes()).all(|value| value[1..].iter().all(|&byte| byte == 0));
            self.encoding = if fits { Encoding::U8 } else { self.encoding };
        }
        let quality = self.options.quality;
        match self.format {
            Format::Tiff => tiff::encode((0..self.shape.pages).map(|index| self.page(array, index))),
            Format::Jpeg => jpeg::encode(&self.page(array, 0)?, quality.unwrap_or(JPEG_QUALITY)),
            Format::WebP => webp::encode(&self.page(array, 0)?, quality),
            Format::Exr => exr::encode(&self.page(array, 0)?),
            Format::Png | Format::Npy => png::encode(self.page(array, 0)?),
        }
    }

    fn page(&self, array: &Array, index: usize) -> Result<Page, FileError> {
        let (shape, colours) = (self.shape, self.shape.colours());
        let channel = |channel| in_input_range(shape.channel(array, index, channel), self.metadata.encoding);
        let (alpha, kind) = match &self.metadata.matte {
            Some(matte) => (Some(matte.channel(index)), Some(matte.alpha)),
            None => (shape.has_alpha().then(|| channel(colours)), self.metadata.alpha),
        };
        let mut page = Page::blank(shape.size, colours + usize::from(alpha.is_some()), self.encoding)?;
        page.tags = self.tags.clone();
        page.alpha = match self.format {
            _ if alpha.is_none() => Alpha::None,
            Format::Tiff => kind.unwrap_or(Alpha::Straight),
            Format::Exr => Alpha::Associated,
            _ => Alpha::Straight,
        };
        for colour in 0..colours {
            let (change, mut target) = ((kind, page.alpha), page.channel_mut(colour));
            match (alpha, change) {
                (Some(alpha), (Some(Alpha::Straight), Alpha::Associated)) => {
                    scale(&mut target, &channel(colour), &alpha, |value, opacity| value * opacity)?;
                }
                (Some(alpha), (Some(Alpha::Associated), Alpha::Straight)) => {
                    let divide = |value, opacity| if opacity > 0.0 { value / opacity } else { 0.0 };
                    scale(&mut target, &channel(colour), &alpha, divide)?;
                }
                _ => target.copy(&channel(colour))?,
            }
        }
        match alpha {
            Some(alpha) if shape.has_alpha() => page.channel_mut(colours).copy(&alpha)?,
            Some(alpha) => page.channel_mut(colours).fill_normalised(|y, row| alpha.load(y, row)),
            None => {}
        }
        Ok(page)
    }
}

/// Wide integers aren't rescaled, so their black and white are those of the input's file.
fn in_input_range(mut channel: Channel<'_>, input: Option<Encoding>) -> Channel<'_> {
    if let Some(input) = input.filter(|input| channel.encoding.is_wide() && !input.is_wide()) {
        (channel.encoding.black, channel.encoding.white) = (input.black, input.white);
    }
    channel
}

/// Fills `target` with `change` of each colour, counted from black, and its opacity.
fn scale(
    target: &mut ChannelMut<'_>,
    colour: &Channel<'_>,
    alpha: &Channel<'_>,
    change: fn(f64, f64) -> f64,
) -> Result<(), FileError> {
    let (mut opacity, source, encoding) = (vec![0.0; target.size[0]], colour.encoding, target.encoding);
    target.fill(source, |y, row| {
        colour.load(y, row);
        alpha.load_normalised(y, &mut opacity);
        for (value, &opacity) in row.iter_mut().zip(&opacity) {
            *value = source.round_for(encoding, source.black + change(*value - source.black, opacity));
        }
    })
}

fn image_shape(output: &Port, extents: &[usize], stack: Option<&Extent>) -> Result<Shape, FileError> {
    let refusal = |reason: &str| {
        let cause = format!("its extents are {extents:?}, {reason}");
        FileError::mismatch(cause, format!("{SHAPES}; a .npy file holds any array"))
    };
    if extents.contains(&0) {
        return Err(refusal("so it is empty"));
    }
    Shape::of_output(output, extents, stack).ok_or_else(|| refusal("which is not the shape of an image"))
}

fn tags(shape: Shape, format: Format, metadata: &Metadata, options: &WriteOptions) -> Result<Tags, FileError> {
    let mut tags = metadata.tags.as_ref().map(|tags| tags.corrected(shape.size)).unwrap_or_default();
    if options.strip {
        tags = Tags { colour: tags.colour, ..Tags::default() };
    }
    let is_grey = shape.colours() == 1;
    match &options.profile {
        Profile::Inherited => tags.colour = tags.colour.for_model(is_grey),
        Profile::Srgb => tags.set_colour(Colour::srgb()),
        Profile::None => tags.set_colour(Colour::default()),
        Profile::Icc(_) if format == Format::Exr => {
            return Err(FileError::mismatch("it has no place for an ICC profile", "write a TIFF"));
        }
        Profile::Icc(icc) => {
            // WebP stores grey as RGB.
            let is_grey = is_grey && format != Format::WebP;
            tags.set_colour(Colour::from_icc(Some(icc)).for_model(is_grey));
            if tags.colour.icc.is_none() {
                let model = if is_grey { "grey" } else { "RGB" };
                return Err(FileError::Invalid(format!("the profile is not an ICC profile for {model}")));
            }
        }
    }
    Ok(tags)
}

pub fn rgba(array: &Array, output: &Port) -> Result<([usize; 2], Vec<u8>), FileError> {
    let shape = image_shape(output, array.extents(), None)?;
    if shape.pages > 1 {
        let cause = format!("its extents are {:?}, which is not the shape of one image", array.extents());
        return Err(FileError::mismatch(cause, SHAPES));
    }
    let mut page = Page::blank(shape.size, 4, Encoding::U8)?;
    page.bytes.fill(u8::MAX);
    for channel in 0..3 + usize::from(shape.has_alpha()) {
        let source = if channel == 3 { shape.colours() } else { channel.min(shape.colours() - 1) };
        page.channel_mut(channel).copy(&shape.channel(array, 0, source))?;
    }
    Ok((shape.size, page.bytes))
}
