//! Arrays to and from the bytes of images, .npy files and .cube tables; and share links.
//!
//! It takes and returns bytes, so it touches no file system. `tintype-runtime` exports it as `files` and `link`.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `error` | Why a file can't be read or written |
//! | `tags` | Colour tags, EXIF, XMP and resolution |
//! | `raster` | Images in memory: samples, pages, and their layout in an array |
//! | `codecs` | Each format's bytes |
//! | `format`, `metadata` | What each format can hold, and what an output inherits from the inputs |
//! | `picture` | Pages to the array that an input declares, and an output's array to pages |
//! | [`link`] | Share links, and the sample data that they name |

mod codecs;
mod error;
mod format;
pub mod link;
mod metadata;
mod picture;
mod raster;
mod tags;
#[cfg(test)]
mod tests;

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Extent, Port, Type};

use codecs::{cube, npy};
use error::{FileError, catch_panic};
pub use format::{Format, WriteOptions};
pub use metadata::{Decoded, Metadata};
pub use picture::FrameConversion;
use raster::{samples, shape};
pub use tags::{DisplayTransform, Profile};

/// How the names of the images and arrays that [`read`] takes usually end.
pub const EXTENSIONS: [&str; 11] = ["png", "jpg", "jpeg", "webp", "tif", "tiff", "bmp", "gif", "exr", "hdr", "npy"];

/// Reads the contents of a file, whatever its name, as data for `input`. Errors name it as `file_name`.
///
/// `page` chooses one page or frame, from 0, of a file that has several. Without it the input must take them all.
pub fn read(bytes: &[u8], input: &Port, file_name: &str, page: Option<usize>) -> Result<Decoded, Diagnostic> {
    let decoded = catch_panic(|| {
        if bytes.starts_with(npy::MAGIC) {
            Ok(Decoded { array: npy::decode(bytes, input)?, metadata: Metadata::of_array(input) })
        } else if cube::is_cube(bytes) {
            cube::decode(bytes, input).map(Decoded::from)
        } else {
            picture::read(codecs::open(bytes)?, input, page)
        }
    });
    decoded
        .map_err(|error| error.into_diagnostic(format!("can't read {file_name} as the input `{}`", input.name), input))
}

/// The extents of the array in a `.npy` file, from as much of its start as holds the header.
pub fn npy_extents(start: &[u8]) -> Option<Vec<usize>> {
    start.starts_with(npy::MAGIC).then(|| catch_panic(|| npy::extents(start)).ok())?
}

/// As [`read`], for the samples alone. Transparency that the input leaves out is laid over white.
pub fn decode(bytes: &[u8], input: &Port, file_name: &str) -> Result<Array, Diagnostic> {
    read(bytes, input, file_name, None).map(Decoded::into_opaque)
}

/// The contents of a file that holds `array`, the value of `output`, and as much of `metadata` as it can.
pub fn write(
    array: &Array,
    output: &Port,
    format: Format,
    metadata: &Metadata,
    options: &WriteOptions,
) -> Result<Vec<u8>, Diagnostic> {
    let encoded = catch_panic(|| match format {
        Format::Npy => npy::encode(array),
        _ => picture::ImageWriter::new(output, array.ty(), array.extents(), format, metadata, options)?.encode(array),
    });
    encoded.map_err(|error| cannot_write(error, output, format))
}

/// As [`write()`], for the samples alone.
pub fn encode(array: &Array, output: &Port, format: Format) -> Result<Vec<u8>, Diagnostic> {
    write(array, output, format, &Metadata::default(), &WriteOptions::default())
}

/// The errors of [`write()`] that don't depend on the values, for an output of these extents.
pub fn check_write(
    output: &Port,
    extents: &[usize],
    format: Format,
    metadata: &Metadata,
    options: &WriteOptions,
) -> Result<(), Diagnostic> {
    if format == Format::Npy {
        return Ok(());
    }
    let writer = picture::ImageWriter::new(output, output.ty, extents, format, metadata, options);
    writer.map(drop).map_err(|error| cannot_write(error, output, format))
}

fn cannot_write(error: FileError, output: &Port, format: Format) -> Diagnostic {
    error.into_diagnostic(format!("can't write the output `{}` as {}", output.name, format.noun()), output)
}

/// Whether [`write()`] clamps values of this type to 0..1, and has no place for NaN.
pub fn clips(ty: Type, format: Format, metadata: &Metadata, options: &WriteOptions) -> bool {
    let encoding = format.encoding(ty, metadata.encoding, options.depth);
    ty.is_float()
        && format != Format::Npy
        && encoding.is_ok_and(|encoding| encoding.class != samples::SampleFormat::Float)
}

/// Pixels of 8-bit RGBA as data for `input`, as [`read`] would give them from a file. The caller keeps their alpha.
pub fn from_rgba(size: [u32; 2], pixels: Vec<u8>, input: &Port) -> Result<Array, Diagnostic> {
    picture::from_rgba(size, pixels, input)
        .map(|decoded| decoded.array)
        .map_err(|error| error.into_diagnostic(format!("can't take the image as the input `{}`", input.name), input))
}

/// For a host that converts frames of this size on a GPU, to the values that [`read`] would give from a file.
pub fn frame_conversion(size: [u32; 2], input: &Port) -> Result<FrameConversion, Diagnostic> {
    picture::frame_conversion(size, input)
        .map_err(|error| error.into_diagnostic(format!("can't take a video as the input `{}`", input.name), input))
}

/// The width and height of `array` as an image, and its pixels as 8-bit RGBA, for a display.
pub fn rgba(array: &Array, output: &Port) -> Result<([usize; 2], Vec<u8>), Diagnostic> {
    picture::rgba(array, output)
        .map_err(|error| error.into_diagnostic(format!("can't show the output `{}`", output.name), output))
}

/// Whether `output` is declared as one image is.
pub fn is_image_shaped(output: &Port) -> bool {
    shape::is_one_image(output)
}

/// Whether an image of any size can be data for `input`.
pub fn takes_any_image(input: &Port) -> bool {
    image_size_names(input).is_some()
}

/// The sizes that an image's width and height bind, if `input` [takes any image](takes_any_image).
pub fn image_size_names(input: &Port) -> Option<[&str; 2]> {
    use Extent::{Number, Size};
    match &input.extents[..] {
        [Size(width), Size(height)]
        | [Size(width), Size(height), Size(_) | Number(1..=4)]
        | [Number(1..=4), Size(width), Size(height)] => (width != height).then_some([width, height]),
        _ => None,
    }
}
