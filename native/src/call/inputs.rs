//! Loads an input from its files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use tintype_runtime::files::{self, Decoded, ReadOptions, Stack};
use tintype_runtime::{Extent, Port};

use crate::failure::Failure;
use crate::video::y4m;

/// NumPy writes 128 bytes, or a few times that for many dimensions.
const NPY_HEADER_BYTES: u64 = 4096;
/// Each thread holds a file and its pixels.
const MAX_DECODING_THREADS: usize = 4;

pub fn load(input: &Port, path: &Path, options: ReadOptions) -> Result<Decoded, Failure> {
    let failure = |error| Failure::io(format!("can't read {}: {error}", path.display()));
    let (mut file, mut bytes) = (fs::File::open(path).map_err(failure)?, Vec::new());
    // A video may have no end.
    file.by_ref().take(y4m::MAGIC.len() as u64).read_to_end(&mut bytes).map_err(failure)?;
    if bytes == y4m::MAGIC.as_bytes() {
        let hint =
            "`tintype run` takes one as `--in -`, by a name that ends in .y4m, or from a pipe with `--format y4m`";
        return Err(Failure::usage(format!("{} is a video", path.display()), hint));
    }
    file.read_to_end(&mut bytes).map_err(failure)?;
    Ok(files::read_owned(bytes, input, &path.display().to_string(), options)?)
}

/// Loads files that fill the input's last dimension, a few at a time.
pub fn load_stack(input: &Port, paths: &[PathBuf], options: ReadOptions) -> Result<Decoded, Failure> {
    let mut stack = Stack::new(input, paths.len())?;
    let item = &stack.item();
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_DECODING_THREADS));
    for paths in paths.chunks(threads) {
        thread::scope(|scope| {
            let tasks =
                paths.iter().map(|path| thread::Builder::new().spawn_scoped(scope, move || load(item, path, options)));
            for (task, path) in tasks.collect::<Result<Vec<_>, _>>().map_err(Failure::no_thread)?.into_iter().zip(paths)
            {
                let data = task.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                stack.push(data, &path.display().to_string())?;
            }
            Ok::<_, Failure>(())
        })?;
    }
    Ok(stack.finish()?)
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
