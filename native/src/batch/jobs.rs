//! Which files a batch reads, and where each one's outputs go.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::files::{self, Format};
use tintype_runtime::{Pipeline, Port};

use crate::failure::Failure;
use crate::names::Destination;

#[derive(Args)]
pub struct BatchOptions {
    /// Files, or folders of them, to run the pipeline on one by one
    #[arg(value_name = "DATA", requires = "out_dir")]
    pub files: Vec<PathBuf>,
    /// The folder for the outputs of DATA; it is made if need be
    #[arg(long, value_name = "FOLDER", requires = "files", conflicts_with = "outputs")]
    out_dir: Option<PathBuf>,
    /// The format for --out-dir; the default is png for pictures made from images, and otherwise npy
    #[arg(long, requires = "out_dir", ignore_case = true, value_parser = ["png", "jpg", "jpeg", "npy"])]
    format: Option<String>,
}

pub struct Job {
    pub file: PathBuf,
    pub destinations: Vec<Destination>,
}

impl BatchOptions {
    pub fn folder(&self) -> &Path {
        self.out_dir.as_deref().unwrap_or(Path::new("."))
    }

    pub fn make_folder(&self) -> Result<(), Failure> {
        let fault = |error| Failure::fault(format!("can't make the folder {}: {error}", self.folder().display()));
        fs::create_dir_all(self.folder()).map_err(fault)
    }

    fn destination(&self, file: &Path, outputs: &[Port], output: usize) -> Destination {
        let is_picture = files::is_image_shaped(&outputs[output]) && extension(file).as_deref() != Some("npy");
        let extension = self.format.as_deref().unwrap_or(if is_picture { "png" } else { "npy" });
        let mut name = file.file_stem().unwrap_or_default().to_owned();
        if outputs.len() > 1 {
            name.push(format!(".{}", outputs[output].name));
        }
        name.push(format!(".{extension}"));
        Destination {
            output,
            path: self.folder().join(name),
            format: Format::from_extension(extension).unwrap_or(Format::Npy),
        }
    }
}

pub fn plan(pipeline: &Pipeline, options: &BatchOptions) -> Result<Vec<Job>, Failure> {
    let mut jobs = Vec::new();
    for argument in &options.files {
        for file in if argument.is_dir() { contents(argument)? } else { vec![argument.clone()] } {
            let outputs = 0..pipeline.outputs().len();
            let destinations = outputs.map(|output| options.destination(&file, pipeline.outputs(), output)).collect();
            jobs.push(Job { file, destinations });
        }
    }
    refuse_clashes(&jobs)?;
    Ok(jobs)
}

/// The images and arrays in a folder, by name. Hidden files, such as the `._` twins that macOS leaves, are not data.
fn contents(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        paths.map_err(|error| Failure::fault(format!("can't read {}: {error}", folder.display())))?;
    paths.retain(|path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden && !path.is_dir() && extension(path).is_some_and(|ending| files::EXTENSIONS.contains(&&*ending))
    });
    paths.sort();
    if paths.is_empty() {
        return Err(Failure::fault(format!("there are no images or .npy files in {}", folder.display())));
    }
    Ok(paths)
}

fn extension(path: &Path) -> Option<String> {
    path.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase)
}

/// No output may replace another, or a file of the batch.
fn refuse_clashes(jobs: &[Job]) -> Result<(), Failure> {
    let originals: HashSet<_> = jobs.iter().filter_map(|job| job.file.canonicalize().ok()).collect();
    let mut makers = HashMap::new();
    for Job { file, destinations } in jobs {
        for Destination { path, .. } in destinations {
            let shown = path.display();
            if path.canonicalize().is_ok_and(|real| originals.contains(&real)) {
                let message = format!("an output would replace {shown}, which is one of the batch's own files");
                return Err(Failure::usage(message, "choose another --out-dir"));
            }
            // Many file systems ignore case. Names that aren't Unicode are kept apart by their escapes.
            if let Some(other) = makers.insert(format!("{path:?}").to_lowercase(), file) {
                let message = format!("{} and {} would both be saved as {shown}", other.display(), file.display());
                return Err(Failure::usage(message, "rename one, or run them in two batches"));
            }
        }
    }
    Ok(())
}
