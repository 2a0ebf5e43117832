//! A link's envelope: `v1.`, then a zlib stream in URL-safe base64.

use std::fmt;

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::{Engine, alphabet};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use percent_encoding::percent_decode_str;
use tintype_ir::diagnostic::Diagnostic;

const VERSION: u32 = 1;

/// The most JSON that a link may hold.
pub const MAX_UNPACKED_BYTES: usize = 1 << 20;

/// A truncated link may end inside a byte. Trailing bits are allowed, so that zlib is what reports the truncation.
const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// The URL has no fragment, or one that isn't Tintype's.
    NoPipeline,
    CutOff,
    Damaged,
    /// It is in this format, which a later version wrote.
    Later(u32),
    /// It holds more than [`MAX_UNPACKED_BYTES`].
    TooLarge,
}

pub fn pack(contents: &[u8]) -> Result<String, LinkError> {
    if contents.len() > MAX_UNPACKED_BYTES {
        return Err(LinkError::TooLarge);
    }
    Ok(format!("v{VERSION}.{}", BASE64.encode(compress_to_vec_zlib(contents, 9))))
}

pub fn unpack(fragment: &str) -> Result<Vec<u8>, LinkError> {
    // A browser escapes whatever was pasted along with the link.
    let fragment = percent_decode_str(fragment).decode_utf8_lossy().replace(is_wrapping, "");
    // Anything may follow the link, and the zlib stream knows its own end.
    let mut words = fragment.split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '-' && mark != '_');
    let (version, text) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    match version.strip_prefix('v').and_then(|number| number.parse().ok()) {
        Some(VERSION) => {}
        Some(later) if later > VERSION => return Err(LinkError::Later(later)),
        _ => return Err(LinkError::NoPipeline),
    }
    // A last character by itself holds less than a byte.
    let whole = &text.as_bytes()[..text.len() - usize::from(text.len() % 4 == 1)];
    let stream = BASE64.decode(whole).map_err(|_| LinkError::Damaged)?;
    decompress_to_vec_zlib_with_limit(&stream, MAX_UNPACKED_BYTES).map_err(|error| match error.status {
        TINFLStatus::FailedCannotMakeProgress | TINFLStatus::NeedsMoreInput => LinkError::CutOff,
        TINFLStatus::HasMoreOutput => LinkError::TooLarge,
        _ => LinkError::Damaged,
    })
}

/// What programs put into a long line to wrap it: white space, mail's quotation mark, a zero-width space, a soft hyphen.
fn is_wrapping(mark: char) -> bool {
    mark.is_whitespace() || matches!(mark, '>' | '\u{200b}' | '\u{ad}')
}

impl LinkError {
    /// What to do about it.
    pub fn hint(self) -> &'static str {
        match self {
            Self::NoPipeline => "a link ends in `#v1.` and a long code; copy the whole of it",
            Self::CutOff => "some chat and mail programs shorten long links; ask for the whole link, or for the file",
            Self::Damaged => "copy it again from where it was shared, or ask for the file",
            Self::Later(_) => "update Tintype, or reload the playground",
            Self::TooLarge => "share the pipeline as a .tin file",
        }
    }
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPipeline => write!(f, "the link holds no pipeline"),
            Self::CutOff => write!(f, "the link is cut off: its end is missing"),
            Self::Damaged => write!(f, "the link is damaged"),
            Self::Later(version) => {
                write!(f, "the link is from a later Tintype: its format is {version}, and this one reads {VERSION}")
            }
            Self::TooLarge => write!(f, "the link unpacks to more than the limit of {} MiB", MAX_UNPACKED_BYTES >> 20),
        }
    }
}

impl std::error::Error for LinkError {}

impl From<LinkError> for Diagnostic {
    fn from(error: LinkError) -> Self {
        Diagnostic::file(None, error.to_string()).hint(error.hint())
    }
}
