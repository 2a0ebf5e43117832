//! The capacity of a batch, from its files' headers, so that images of any sizes share one set of kernels.

use std::path::PathBuf;

use tintype_runtime::{Port, files};

use crate::call::inputs;

/// The greatest value of each size that differs between the files. It is only a hint: the runner copes with any file
/// that it misjudges.
pub fn of(input: &Port, paths: &[PathBuf]) -> Vec<(String, i32)> {
    let sizes: Vec<[usize; 2]> = paths.iter().filter_map(|path| inputs::image_size(path)).collect();
    let greatest = |(axis, name): (usize, &str)| {
        let lengths = || sizes.iter().map(|size| size[axis]);
        let greatest = lengths().max().filter(|&greatest| Some(greatest) != lengths().min())?;
        Some((name.to_owned(), i32::try_from(greatest).ok()?))
    };
    files::image_size_names(input).into_iter().flatten().enumerate().filter_map(greatest).collect()
}
