//! Which files a batch reads, and where each one's outputs go.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::Port;
use tintype_runtime::files::{self, Format, WriteOptions};

use crate::access::Access;
use crate::call::outputs::Destination;
use crate::console::{self, listed};
use crate::failure::Failure;

#[derive(Args)]
pub struct BatchOptions {
    /// Files, or folders of them, to run the pipeline on one by one
    #[arg(value_name = "DATA", requires = "out_dir")]
    pub files: Vec<PathBuf>,
    /// The folder for the outputs of DATA; it is made if need be
    #[arg(long, value_name = "FOLDER", requires = "files", conflicts_with = "outputs")]
    out_dir: Option<PathBuf>,
    /// The format for --out-dir; the default is png for pictures made from images, and otherwise npy
    #[arg(long, requires = "out_dir", ignore_case = true, value_parser = ["png", "jpg", "jpeg", "tif", "tiff", "exr", "webp", "npy"])]
    format: Option<String>,
}

pub struct Job<'a> {
    pub file: &'a Path,
    pub destinations: Vec<Destination>,
}

impl BatchOptions {
    pub fn folder(&self) -> &Path {
        self.out_dir.as_deref().unwrap_or(Path::new("."))
    }

    /// Returns the files to run on, and the number of skipped entries, which it also names in a note.
    pub fn list_files(&self) -> Result<(Vec<PathBuf>, usize), Failure> {
        let (mut files, mut skipped) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut without_data = None;
        for argument in &self.files {
            if !argument.is_dir() {
                files.push(argument.clone());
                continue;
            }
            let earlier = files.len();
            for entry in entries(argument)? {
                match reason_to_skip(&entry) {
                    Some(reason) => skipped.entry(reason).or_default().push(entry.display().to_string()),
                    None => files.push(entry),
                }
            }
            without_data = without_data.or((files.len() == earlier).then_some(argument));
        }
        for (reason, names) in &skipped {
            console::eprintln(&format!("note: skipped {} ({reason})", listed(names)));
        }
        match without_data {
            Some(folder) => Err(Failure::io(format!("there are no images or .npy files in {}", folder.display()))),
            None => Ok((files, skipped.values().map(Vec::len).sum())),
        }
    }

    pub fn job<'a>(
        &self,
        file: &'a Path,
        outputs: &[Port],
        options: &WriteOptions,
        access: &mut Access,
    ) -> Result<Job<'a>, Failure> {
        let destination = |(output, port): (usize, &Port)| {
            let is_picture = files::is_image_shaped(port) && extension(file).as_deref() != Some("npy");
            let extension = self.format.as_deref().unwrap_or(if is_picture { "png" } else { "npy" });
            let mut name = file.file_stem().unwrap_or_default().to_owned();
            if outputs.len() > 1 {
                name.push(format!(".{}", port.name));
            }
            name.push(format!(".{extension}"));
            let out = access.batch_output(file, &self.folder().join(name))?;
            Ok(Destination {
                output,
                format: Format::from_extension(extension).unwrap_or(Format::Npy),
                options: options.clone(),
                out,
            })
        };
        Ok(Job { file, destinations: outputs.iter().enumerate().map(destination).collect::<Result<_, Failure>>()? })
    }
}

/// The folder's entries sorted by name, without system files such as `.DS_Store` and macOS's `._` files.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        paths.map_err(|error| Failure::io(format!("can't read {}: {error}", folder.display())))?;
    paths.retain(|path| !name_starts_with(path, "._") && (!name_starts_with(path, ".") || is_named_as_data(path)));
    paths.sort();
    Ok(paths)
}

/// A broken link is not skipped, so that it fails.
fn reason_to_skip(entry: &Path) -> Option<&'static str> {
    match fs::metadata(entry) {
        Ok(metadata) if metadata.is_dir() => Some("a batch doesn't enter subfolders"),
        Ok(metadata) if !metadata.is_file() => Some("not a regular file"),
        _ if name_starts_with(entry, ".") => Some("hidden"),
        _ if !is_named_as_data(entry) => Some("not a format that Tintype reads"),
        _ => None,
    }
}

fn name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn is_named_as_data(path: &Path) -> bool {
    extension(path).is_some_and(|ending| files::EXTENSIONS.contains(&&*ending))
}

fn extension(path: &Path) -> Option<String> {
    path.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase)
}
