//! A file's pages as the array that an input declares.

use std::ops::Range;

use tintype_ir::array::Array;
use tintype_ir::{Extent, Port, Type};

use crate::error::FileError;
use crate::metadata::{Decoded, Metadata};
use crate::raster::matte::Matte;
use crate::raster::page::{Alpha, Page, Pages, check_limit};
use crate::raster::samples::{ChannelMut, Encoding};
use crate::raster::shape::{Arrangement, MAX_CHANNELS, SHAPES, Shape, undeclared};

/// Rec. 601, in thousandths.
const LUMA_WEIGHTS: [f64; 3] = [299.0, 587.0, 114.0];

pub fn from_rgba([width, height]: [u32; 2], pixels: Vec<u8>, input: &Port) -> Result<Decoded, FileError> {
    if (pixels.len() as u64 / 4) < u64::from(width) * u64::from(height) {
        return Err(FileError::Invalid(format!("it has fewer pixels than {width} x {height}")));
    }
    read(Pages::one(Page::new([width as usize, height as usize], 4, Encoding::U8, pixels)), input, None)
}

pub fn read(
    Pages { count, noun, mut decode }: Pages<'_>,
    input: &Port,
    chosen: Option<usize>,
) -> Result<Decoded, FileError> {
    let wanted = match chosen {
        _ if count <= 1 => 0..1,
        Some(index) if index < count => index..index + 1,
        Some(_) => return Err(FileError::Invalid(format!("it has only {count} {noun}"))),
        None => 0..count,
    };
    let stack = Stack { input, noun, wanted };
    let mut page = decode(stack.wanted.start)?;
    let shape = stack.shape(&page)?;
    check_limit(page.size, page.channels * page.encoding.bytes, shape.pages)?;
    let mut array = shape.blank(input.ty, input.extents.len())?;
    let mut metadata = Metadata {
        tags: Some(page.tags.clone()),
        encoding: Some(page.encoding),
        alpha: (shape.has_alpha() && page.channels > page.colours).then_some(page.alpha),
        stack: (shape.arrangement == Arrangement::GreyStack).then(|| input.extents[2].clone()),
        is_luma: shape.arrangement == Arrangement::Grey && !page.is_grey(),
        ..Metadata::default()
    };
    let mut matte = None;
    for index in 0..shape.pages {
        if index > 0 {
            // Free the previous page before decoding the next.
            page.bytes = Vec::new();
            page = decode(stack.wanted.start + index)?;
            if stack.shape(&page)? != shape {
                let ([width, height], [first_width, first_height]) = (page.upright_size(), shape.size);
                let cause = match [width, height] == shape.size {
                    true => format!("its {noun} differ in their channels"),
                    false => {
                        format!("its {noun} differ in size: {first_width} by {first_height}, and {width} by {height}")
                    }
                };
                return Err(FileError::mismatch(cause, ONE_PAGE));
            }
        }
        page.encoding.is_as_stored = input.is_as_stored;
        let keeps_alpha = copy_page(&page, shape, index, &mut array)?;
        if page.alpha != Alpha::None && !keeps_alpha {
            Matte::collect(&mut matte, shape, index, &page)?;
        }
    }
    metadata.matte = matte.map(Into::into);
    Ok(Decoded { array, metadata })
}

/// All of the pages, or the chosen one, as `[W, H, C, N]` in a type that holds their samples as stored.
pub fn read_undeclared(
    Pages { count, noun, mut decode }: Pages<'_>,
    chosen: Option<usize>,
) -> Result<Decoded, FileError> {
    let first = decode(chosen.filter(|&index| index < count).unwrap_or(0))?;
    let Encoding { class, bytes, .. } = first.encoding;
    let holds = |&ty: &Type| ty != Type::Bool && (Encoding::of(ty).class, ty.bytes()) == (class, bytes);
    let input = undeclared(Type::ALL.into_iter().find(holds).unwrap_or(Type::F32), 4);
    // A frame can be decoded only once.
    let mut first = Some(first);
    read(
        Pages { count, noun, decode: Box::new(move |index| first.take().map_or_else(|| decode(index), Ok)) },
        &input,
        chosen,
    )
}

const ONE_PAGE: &str = "on the command line, `--page 1` takes the first alone";

/// The pages that an input is to take.
struct Stack<'a> {
    input: &'a Port,
    noun: &'static str,
    wanted: Range<usize>,
}

impl Stack<'_> {
    /// The shape of the array, if all pages are like this one.
    fn shape(&self, page: &Page) -> Result<Shape, FileError> {
        let (input, pages, size) = (self.input, self.wanted.len(), page.upright_size());
        let no_image = || FileError::mismatch(format!("{input} is not the shape of an image"), SHAPES);
        let arrangement = Arrangement::of(input).ok_or_else(no_image)?;
        let declared = match arrangement {
            Arrangement::Grey => &Extent::Number(1),
            Arrangement::Interleaved => &input.extents[0],
            _ => &input.extents[2],
        };
        if pages > 1 && input.extents.len() < 4 {
            let is_grey = page.channels <= page.colours + usize::from(page.alpha != Alpha::None) && page.is_grey();
            let has_room = !matches!(*declared, Extent::Number(planes) if planes <= MAX_CHANNELS || planes != pages);
            return match is_grey && has_room {
                true => Ok(Shape { arrangement: Arrangement::GreyStack, size, channels: 1, pages }),
                false => Err(self.no_room(is_grey)),
            };
        }
        let channels = match *declared {
            Extent::Number(channels) => channels,
            _ => page.channels,
        };
        if channels != page.channels && !(1..=MAX_CHANNELS).contains(&channels) {
            return Err(no_image());
        }
        // Extra bands of a grey image are data. Those of an RGB image are taken for masks, and may be dropped.
        if channels != page.channels && page.colours == 1 && page.channels > 1 + usize::from(page.alpha != Alpha::None)
        {
            return Err(FileError::mismatch(
                format!("it has {} bands that are not colours, and {input} has no room for them", page.channels),
                format!("declare the input as `{}[W, H, C]`", input.ty),
            ));
        }
        Ok(Shape { arrangement, size, channels, pages })
    }

    fn no_room(&self, is_grey: bool) -> FileError {
        let Self { input, noun, wanted } = self;
        let (kind, extents) = if is_grey { ("grey", "W, H, Z") } else { ("colour", "W, H, C, N") };
        FileError::mismatch(
            format!("it has {} {kind} {noun}, and {input} has no room for them", wanted.len()),
            format!("declare the input as `{}[{extents}]` to take them all; {ONE_PAGE}", input.ty),
        )
    }
}

/// Copies a page into the array. Returns whether the array has the page's alpha.
fn copy_page(page: &Page, shape: Shape, index: usize, array: &mut Array) -> Result<bool, FileError> {
    let is_whole = shape.channels == page.channels;
    for channel in 0..shape.channels {
        let mut target = shape.channel_mut(array, index, channel);
        match page.colours {
            _ if is_whole => target.copy(&page.upright_channel(channel))?,
            _ if channel == shape.colours() && page.alpha == Alpha::None => fill_opaque(&mut target, page.encoding)?,
            colours if channel == shape.colours() => target.copy(&page.upright_channel(colours))?,
            3 if shape.colours() == 3 => target.copy(&page.upright_channel(channel))?,
            3 if shape.arrangement != Arrangement::GreyStack => fill_luma(&mut target, page)?,
            _ => target.copy(&page.upright_channel(0))?,
        }
    }
    Ok(is_whole || shape.has_alpha())
}

fn fill_opaque(target: &mut ChannelMut<'_>, source: Encoding) -> Result<(), FileError> {
    // Where samples aren't rescaled, white is the file's.
    if source.keeps_numbers(target.encoding) && !source.is_wide() {
        return target.fill(source, |_, row| row.fill(source.white));
    }
    target.fill_normalised(|_, row| row.fill(1.0));
    Ok(())
}

fn fill_luma(target: &mut ChannelMut<'_>, page: &Page) -> Result<(), FileError> {
    let (mut primary, encoding) = (vec![0.0; target.size[0]], target.encoding);
    target.fill(page.encoding, |y, row| {
        row.fill(0.0);
        for (channel, weight) in LUMA_WEIGHTS.into_iter().enumerate() {
            page.upright_channel(channel).load(y, &mut primary);
            row.iter_mut().zip(&primary).for_each(|(sum, value)| *sum += weight * value);
        }
        row.iter_mut().for_each(|sum| *sum = page.encoding.round_for(encoding, *sum / 1000.0));
    })
}
