//! Arrays to and from the bytes of images, .npy files and tables; and share links.
//!
//! It takes and returns bytes, so it touches no file system. `tintype-runtime` exports it as `files` and `link`.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `error` | Why a file can't be read or written |
//! | `tags` | Colour tags, EXIF, XMP and resolution |
//! | `raster` | Images in memory: samples, pages, and their layout in an array |
//! | `codecs` | Each format's bytes |
//! | `table` | Results as CSV and JSON |
//! | `format`, `metadata` | What each format can hold, and what an output inherits from the inputs |
//! | `picture` | Pages to the array that an input declares, and an output's array to pages |
//! | `stack` | Several files as one input |
//! | [`link`] | Share links, and the sample data that they name |

mod codecs;
mod error;
mod format;
pub mod link;
mod metadata;
mod picture;
mod raster;
mod stack;
mod table;
mod tags;
#[cfg(test)]
mod tests;

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Extent, Port, Type};

pub use codecs::dump::DumpFormat;
use codecs::{csv, cube, dump, npy};
use error::{FileError, catch_panic};
pub use format::{FileFormat, Format, WriteOptions};
pub use metadata::{Decoded, Metadata};
pub use picture::FrameConversion;
use raster::{samples, shape};
pub use stack::{Stack, natural_order};
pub use table::{Sheet, Table, TableFormat};
pub use tags::{DisplayTransform, Profile};

/// How the names of the images and arrays that [`read`] takes usually end.
pub const EXTENSIONS: [&str; 15] =
    ["png", "jpg", "jpeg", "webp", "tif", "tiff", "bmp", "gif", "exr", "hdr", "pbm", "pgm", "ppm", "pnm", "npy"];
/// The same for its other files: matrices, look-up tables and sensor dumps.
pub const OTHER_EXTENSIONS: [&str; 5] = ["csv", "tsv", "cube", "raw", "bin"];

/// What [`read_with`] can't tell from a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions<'a> {
    /// One page or frame, from 0, of a file that has several. Without it the input must take them all.
    pub page: Option<usize>,
    /// For a file with no header: the values of the sizes among the input's extents.
    pub sizes: &'a [(String, i32)],
    /// For a file with no header. The default is the input's type or, by the file's length, `u8` or `u16`.
    pub dump: Option<DumpFormat>,
}

/// Reads a file as data for `input`. `file_name` is for errors, and to tell the formats that have no magic number.
///
/// `page` chooses one page or frame, from 0, of a file that has several. Without it the input must take them all.
pub fn read(bytes: &[u8], input: &Port, file_name: &str, page: Option<usize>) -> Result<Decoded, Diagnostic> {
    read_with(bytes, input, file_name, ReadOptions { page, ..ReadOptions::default() })
}

/// As [`read`], with all the options.
pub fn read_with(bytes: &[u8], input: &Port, file_name: &str, options: ReadOptions) -> Result<Decoded, Diagnostic> {
    let decoded = catch_panic(|| {
        if bytes.starts_with(npy::MAGIC) {
            return Ok(Decoded { array: npy::decode(bytes, input)?, metadata: Metadata::of_array(input) });
        } else if cube::is_cube(bytes) {
            return cube::decode(bytes, input).map(Decoded::from);
        } else if has_extension(file_name, &csv::EXTENSIONS) {
            return csv::decode(bytes, input).map(Decoded::from);
        }
        // A dump's first samples may happen to spell a magic number, so one of the right length comes first.
        let as_dump = || dump::decode(bytes, input, options.sizes, options.dump);
        let is_stated = options.dump.is_some() && !has_extension(file_name, &EXTENSIONS);
        let not_a_dump = match (is_stated || has_extension(file_name, &dump::EXTENSIONS)).then(as_dump) {
            Some(Ok(decoded)) => return Ok(decoded),
            other => other,
        };
        match (codecs::open(bytes), not_a_dump) {
            (Some(pages), _) => picture::read(pages?, input, options.page),
            (None, Some(error)) => error,
            (None, None) if csv::starts_with_numbers(bytes) => csv::decode(bytes, input).map(Decoded::from),
            (None, None) if options.sizes.is_empty() => Err(codecs::unknown_format()),
            (None, None) => as_dump(),
        }
    });
    decoded
        .map_err(|error| error.into_diagnostic(format!("can't read {file_name} as the input `{}`", input.name), input))
}

/// As [`read_with`], but a .npy file that needs no converting becomes the array, and takes no more memory.
pub fn read_owned(
    mut bytes: Vec<u8>,
    input: &Port,
    file_name: &str,
    options: ReadOptions,
) -> Result<Decoded, Diagnostic> {
    let found = catch_panic(|| Ok(bytes.starts_with(npy::MAGIC).then(|| npy::find_elements(&bytes, input)).flatten()));
    let Ok(Some((extents, elements))) = found else { return read_with(&bytes, input, file_name, options) };
    bytes.truncate(elements.end);
    bytes.drain(..elements.start);
    Ok(Decoded { array: Array::from_bytes(input.ty, extents, bytes)?, metadata: Metadata::of_array(input) })
}

/// Reads a file that no input describes, with its samples as stored. An image is `[W, H, C, N]`, and a CSV has two
/// dimensions.
pub fn read_undeclared(bytes: &[u8], file_name: &str, page: Option<usize>) -> Result<Decoded, Diagnostic> {
    let widest = Type::ALL.into_iter().filter(|ty| ty.is_float()).max_by_key(|ty| ty.bytes()).unwrap_or(Type::F32);
    let decoded = catch_panic(|| {
        if bytes.starts_with(npy::MAGIC) {
            npy::decode(bytes, &shape::undeclared(npy::stored_type(bytes)?.unwrap_or(widest), 0)).map(Decoded::from)
        } else if has_extension(file_name, &csv::EXTENSIONS) {
            csv::decode(bytes, &shape::undeclared(widest, 2)).map(Decoded::from)
        } else {
            let unknown = || FileError::Invalid("it is not an image, a .npy file or a .csv file".into());
            picture::read_undeclared(codecs::open(bytes).ok_or_else(unknown)??, page)
        }
    });
    decoded.map_err(|(FileError::Invalid(cause) | FileError::Mismatch { cause, .. })| {
        Diagnostic::file(None, format!("can't read {file_name}: {cause}"))
    })
}

/// Whether `text` is a list for [`read_list`], and not the name of a file.
pub fn is_list(text: &str) -> bool {
    csv::is_list(text)
}

/// Numbers as they are typed, as data for `input`: `2,1,1.5`, with `;` between rows.
pub fn read_list(text: &str, input: &Port) -> Result<Array, Diagnostic> {
    csv::decode_list(text, input)
        .map_err(|error| error.into_diagnostic(format!("can't take `{text}` as the input `{}`", input.name), input))
}

/// Whether a file's name ends in one of these, in either case.
pub fn has_extension(file_name: &str, extensions: &[&str]) -> bool {
    file_name.rsplit_once('.').is_some_and(|(_, ending)| extensions.iter().any(|it| ending.eq_ignore_ascii_case(it)))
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

/// What a .npy file has before the array's own [bytes](Array::bytes), for writing one with no copy of them.
pub fn npy_header(array: &Array, output: &Port) -> Result<Vec<u8>, Diagnostic> {
    npy::header(array).map_err(|error| cannot_write(error, output, Format::Npy))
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
