//! Loads an input from its file.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use tintype_runtime::Port;
use tintype_runtime::files::{self, Decoded};

use crate::failure::Failure;
use crate::source::read_file;

/// `page` counts from 1.
pub fn load(input: &Port, path: &Path, page: Option<NonZeroUsize>) -> Result<Decoded, Failure> {
    Ok(files::read(&read_file(path)?, input, &path.display().to_string(), page.map(|page| page.get() - 1))?)
}

/// About how large [`load`]'s array will be, from the file's length and header.
pub fn estimate_bytes(input: &Port, path: &Path) -> u64 {
    let Some(length) = regular_file_length(path) else { return 0 };
    let pixels = image_size(path).map_or(0, |[width, height]| (width as u64).saturating_mul(height as u64));
    let channels = if input.extents.len() > 2 { 4 } else { 1 };
    pixels.saturating_mul(channels * input.ty.bytes() as u64).max(length)
}

/// The width and the height in an image's header, before its orientation is applied.
pub fn image_size(path: &Path) -> Option<[usize; 2]> {
    regular_file_length(path).and_then(|_| imagesize::size(path).ok()).map(|size| [size.width, size.height])
}

/// `None` for a pipe, which can be read only once.
fn regular_file_length(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len())
}
