//! Loads an input from its file.

use std::fs;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::Path;

use tintype_runtime::files::{self, Decoded};
use tintype_runtime::{Extent, Port};

use crate::failure::Failure;
use crate::source::read_file;

/// NumPy writes 128 bytes, or a few times that for many dimensions.
const NPY_HEADER_BYTES: u64 = 4096;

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

/// The sizes that the file's header gives `input`, by name. An image's orientation isn't applied.
pub fn sizes_in_header<'a>(input: &'a Port, path: &Path) -> Vec<(&'a str, usize)> {
    if let Some((names, size)) = files::image_size_names(input).zip(image_size(path)) {
        return names.into_iter().zip(size).collect();
    }
    let named = |(declared, extent): (&'a Extent, usize)| match declared {
        Extent::Size(name) => Some((name.as_str(), extent)),
        _ => None,
    };
    input.extents.iter().zip(array_extents(path).unwrap_or_default()).filter_map(named).collect()
}

fn array_extents(path: &Path) -> Option<Vec<usize>> {
    let (file, mut start) = (regular_file_length(path).and_then(|_| fs::File::open(path).ok())?, Vec::new());
    file.take(NPY_HEADER_BYTES).read_to_end(&mut start).ok()?;
    files::npy_extents(&start)
}

fn image_size(path: &Path) -> Option<[usize; 2]> {
    regular_file_length(path).and_then(|_| imagesize::size(path).ok()).map(|size| [size.width, size.height])
}

/// `None` for a pipe, which can be read only once.
fn regular_file_length(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len())
}
