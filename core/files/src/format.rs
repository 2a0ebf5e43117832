//! The formats that are written, and what each can hold.

use serde::{Deserialize, Serialize};
use tintype_ir::Type;

use crate::error::FileError;
use crate::raster::samples::{Encoding, SampleFormat};
use crate::table::TableFormat;
use crate::tags::Profile;

/// What [`write`](super::write) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Npy,
    Png,
    Jpeg,
    Tiff,
    Exr,
    WebP,
}

/// Any format that results are saved in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Array(Format),
    Table(TableFormat),
}

impl FileFormat {
    /// The format for a file name's extension, in either case and without its dot.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Format::from_extension(extension).map(Self::Array).or(TableFormat::from_extension(extension).map(Self::Table))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Array(format) => format.extension(),
            Self::Table(format) => format.extension(),
        }
    }
}

/// Choices about an image file. The default keeps all that the inputs had.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// Leaves out EXIF, XMP and the resolution. The colour tags stay.
    pub strip: bool,
    pub profile: Profile,
    /// Bits a sample.
    pub depth: Option<u32>,
    /// From 1 to 100, for a JPEG, whose default is 95, and for a WebP, which is otherwise lossless.
    pub quality: Option<u8>,
}

impl Format {
    /// The format for a file name's extension, in either case and without its dot.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "png" => Some(Self::Png),
            "jpg" | "jpeg" => Some(Self::Jpeg),
            "tif" | "tiff" => Some(Self::Tiff),
            "exr" => Some(Self::Exr),
            "webp" => Some(Self::WebP),
            _ => None,
        }
    }

    /// The usual extension, without its dot.
    pub fn extension(self) -> &'static str {
        ["npy", "png", "jpg", "tif", "exr", "webp"][self as usize]
    }

    pub(crate) fn noun(self) -> &'static str {
        ["a .npy file", "a PNG", "a JPEG", "a TIFF", "an EXR", "a WebP"][self as usize]
    }

    pub(crate) fn holds_alpha(self) -> bool {
        !matches!(self, Self::Npy | Self::Jpeg)
    }

    /// The most pixels along a side.
    pub(crate) fn max_side(self) -> usize {
        match self {
            Self::WebP => 16_383,
            Self::Jpeg => u16::MAX.into(),
            _ => i32::MAX as usize,
        }
    }

    /// Chooses how values of `ty` are stored, given the encoding of the input's file and the depth that was asked for.
    pub(crate) fn encoding(self, ty: Type, input: Option<Encoding>, depth: Option<u32>) -> Result<Encoding, FileError> {
        let own = Encoding::of(ty);
        let is_deep = if ty.is_float() { input.is_some_and(|input| input.bytes > 1) } else { own.bytes > 1 };
        let input_is_normalised = input.is_some_and(|input| input.class != SampleFormat::Float && !input.is_wide());
        let bits = match (self, depth) {
            (_, Some(bits)) => bits,
            (Self::Tiff, _) if ty.is_integer() => return Ok(own),
            (Self::Tiff, _) if ty.is_float() && !input_is_normalised => 32,
            (Self::Png | Self::Tiff, _) if is_deep => 16,
            (Self::Exr, _) if own == Encoding::F16 => 16,
            (Self::Exr, _) => 32,
            _ => 8,
        };
        match (self, bits) {
            (Self::Exr, 16) => Ok(Encoding::F16),
            (Self::Exr, 32) if own.is_wide() => Ok(Encoding::U32),
            (Self::Tiff, 32 | 64) if own.is_wide() => Ok(Encoding::new(own.class, bits)),
            (Self::Tiff | Self::Exr, 32) => Ok(Encoding::F32),
            (Self::Tiff, 8 | 16) if ty.is_signed_integer() => Ok(Encoding::new(SampleFormat::Signed, bits)),
            (Self::Png | Self::Tiff, 16) => Ok(Encoding::U16),
            (Self::Png | Self::Tiff | Self::Jpeg | Self::WebP, 8) => Ok(Encoding::U8),
            _ => Err(FileError::mismatch(
                format!("it can't have a depth of {bits} bits"),
                "JPEG and WebP have 8 bits a sample, PNG 8 or 16, EXR 16 or 32, and TIFF any of those",
            )),
        }
    }
}
