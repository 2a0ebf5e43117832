//! Arrays to and from the bytes of .npy files and images.

mod npy;
mod picture;
#[cfg(test)]
mod tests;

use crate::{Array, Diagnostic, Extent, Port};

/// How the names of the files that [`decode`] reads usually end.
pub const EXTENSIONS: [&str; 11] = ["png", "jpg", "jpeg", "webp", "tif", "tiff", "bmp", "gif", "exr", "hdr", "npy"];

/// What [`encode`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    /// 16 bits a sample for integer types of 16 bits or more, and otherwise 8.
    Png,
    Jpeg,
}

impl Format {
    /// The format for a file name's extension, in either case and without its dot.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "png" => Some(Self::Png),
            "jpg" | "jpeg" => Some(Self::Jpeg),
            _ => None,
        }
    }
}

/// Reads the contents of a file, whatever its name, as data for `input`. Errors name it as `file_name`.
pub fn decode(bytes: &[u8], input: &Port, file_name: &str) -> Result<Array, Diagnostic> {
    let decoded = if bytes.starts_with(npy::MAGIC) { npy::decode(bytes, input) } else { picture::decode(bytes, input) };
    decoded.map_err(|fault| fault.explained(format!("can't read {file_name} as the input `{}`", input.name), input))
}

/// The contents of a file that holds `array`, the value of `output`.
pub fn encode(array: &Array, output: &Port, format: Format) -> Result<Vec<u8>, Diagnostic> {
    let encoded = match format {
        Format::Npy => npy::encode(array),
        Format::Png => picture::encode_png(array, output),
        Format::Jpeg => picture::encode_jpeg(array, output),
    };
    let name = ["a .npy file", "a PNG", "a JPEG"][format as usize];
    encoded.map_err(|fault| fault.explained(format!("can't write the output `{}` as {name}", output.name), output))
}

/// Pixels of 8-bit RGBA as data for `input`, as [`decode`] would read them from a file.
pub fn from_rgba(size: [u32; 2], pixels: Vec<u8>, input: &Port) -> Result<Array, Diagnostic> {
    picture::from_rgba(size, pixels, input)
        .map_err(|fault| fault.explained(format!("can't take the image as the input `{}`", input.name), input))
}

/// The width and height of `array` as an image, and its pixels as 8-bit RGBA, for a display.
pub fn rgba(array: &Array, output: &Port) -> Result<([usize; 2], Vec<u8>), Diagnostic> {
    picture::rgba(array, output)
        .map_err(|fault| fault.explained(format!("can't show the output `{}`", output.name), output))
}

/// Whether `output` is declared as an image is.
pub fn is_image_shaped(output: &Port) -> bool {
    picture::fits(output)
}

/// Whether an image of any size can be data for `input`.
pub fn takes_any_image(input: &Port) -> bool {
    use Extent::{Number, Size};
    match &input.extents[..] {
        [Size(width), Size(height)]
        | [Size(width), Size(height), Size(_) | Number(1..=4)]
        | [Number(1..=4), Size(width), Size(height)] => width != height,
        _ => false,
    }
}

enum Fault {
    /// The file is at fault, whatever the pipeline says.
    File(String),
    /// The file and the declaration disagree.
    Mismatch { cause: String, hint: String },
}

impl Fault {
    fn mismatch(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Mismatch { cause: cause.into(), hint: hint.into() }
    }

    fn explained(self, failure: String, port: &Port) -> Diagnostic {
        match self {
            Self::File(cause) => Diagnostic::error(None, format!("{failure}: {cause}")),
            Self::Mismatch { cause, hint } => Diagnostic::error(port.span, format!("{failure}: {cause}")).hint(hint),
        }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::File(error.to_string().trim().to_owned())
    }
}
