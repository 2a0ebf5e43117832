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
    // A pipe can be read only once.
    let Some(metadata) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return 0 };
    let pixels = imagesize::size(path).map_or(0, |size| (size.width as u64).saturating_mul(size.height as u64));
    let channels = if input.extents.len() > 2 { 4 } else { 1 };
    pixels.saturating_mul(channels * input.ty.bytes() as u64).max(metadata.len())
}
