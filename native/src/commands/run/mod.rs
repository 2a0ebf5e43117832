//! `tintype run`, on one set of inputs, a batch of files or a video.

mod batch;
mod sweep;
mod video;
mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::{Pipeline, Runner};

use crate::access::{Access, OutputFile};
use crate::call::bindings::Bindings;
use crate::call::compute::{Computer, Settings};
use crate::call::device;
use crate::call::options::{BackendName, CallOptions, size};
use crate::call::outputs::{self, Destination, ImageOptions};
use crate::call::progress::{Monitor, Phase};
use crate::call::requests::{self, Request, Subject};
use crate::console;
use crate::failure::Failure;
use crate::source::Source;
use batch::BatchOptions;
use sweep::{Sweep, Variant};
use video::{Container, VideoOptions};
pub use watch::watch;

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub call: CallOptions,
    /// A .png, .jpg, .tif, .exr, .webp, .npy, .csv or .json file for an output or any other Func, or a video (- for standard output, a .y4m file, or frames/%04d.png); NAME= may be left out if there is only one
    #[arg(long = "out", value_name = "NAME=PATH")]
    pub outputs: Vec<OsString>,
    #[command(flatten)]
    pub batch: BatchOptions,
    /// Leave the files that exist as they are, and do only the work for the others
    #[arg(long)]
    skip_existing: bool,
    /// Run once for each value of a param, and add the value to each file's name, as in exposure=0.5,1,2
    #[arg(long = "sweep", value_name = "NAME=VALUES", value_parser = sweep::parse)]
    sweeps: Vec<Sweep>,
    /// Print each Func's least, greatest and mean value, and its count of NaN
    #[arg(long)]
    stats: bool,
    /// Run again whenever the pipeline or its data changes
    #[arg(long)]
    pub watch: bool,
    /// Run an animation for this many frames, or only so many of a video; an image or an array gets the last, and a video each
    #[arg(long, value_name = "N")]
    pub frames: Option<std::num::NonZeroU32>,
    /// Sizes for a headerless dump or raw frames, or for a fed-back input that has no --in, as in W=512,H=512
    #[arg(long = "size", value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<(String, i32)>,
    /// Where to run
    #[arg(long, default_value = "auto")]
    pub backend: BackendName,
    #[command(flatten)]
    pub image: ImageOptions,
    #[command(flatten)]
    video: VideoOptions,
}

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let variants = sweep::variants(pipeline, &options.sweeps, &options.call.params)?;
    options.check_format()?;
    if !options.batch.files.is_empty() {
        return batch::run(source, pipeline, options, &variants);
    }
    let bindings = Bindings::new(source, pipeline, &options.call, &options.sizes)?;
    if let Some(videos) = video::inputs(&bindings, options)? {
        return video::run(source, bindings, &videos, options, &variants);
    }
    let mut access = Access::new(bindings.reads().chain(options.image.reads()));
    let requests = requests::parse(pipeline, &options.outputs)?;
    let destinations = variants.iter().map(|variant| options.destinations(&requests, variant, &mut access));
    let destinations: Vec<Vec<Destination>> = destinations.collect::<Result<_, _>>()?;
    let settings =
        options.settings(pipeline, requests.iter().flat_map(|(it, _)| &it.subjects), destinations.iter().flatten())?;
    bindings.require_data()?;
    bindings.require_sizes()?;
    let mut runs: Vec<_> = variants.iter().zip(&destinations).collect();
    runs.retain(|(_, destinations)| !destinations.is_empty() || requests.is_empty() || options.stats);
    if runs.is_empty() {
        return Ok(());
    }
    let mut arrays = bindings.read()?;
    let device = device::open(options.backend, &options.call)?;
    let mut computer = Computer::new(Runner::new(&device), Monitor::start(source), &settings);
    for (index, (variant, destinations)) in runs.iter().enumerate() {
        if runs.len() > 1 {
            let (label, size) = (format!("run {} of {}", index + 1, runs.len()), 1.0 / runs.len() as f64);
            computer.monitor.set_phase(Phase { done: index as f64 * size, size, label });
        }
        let (wanted, prefix) = (Vec::from_iter(destinations.iter().map(|it| &it.request)), variant.prefix());
        let contents = computer.compute(&bindings.with_swept(&variant.params), &arrays, &wanted, &prefix);
        // Encoding takes memory of its own.
        if index + 1 == runs.len() {
            arrays.clear();
            computer.runner.free_memory();
        }
        let saved =
            contents.and_then(|contents| outputs::save(destinations.iter().zip(&contents), &settings.write_options));
        source.show(&saved.map_err(|failure| failure.prefixed(&prefix))?);
        if !prefix.is_empty() {
            destinations.iter().for_each(|it| console::eprintln(&format!("saved {}", it.out.path().display())));
        }
    }
    if requests.is_empty() {
        console::eprintln("note: no output was saved, since there is no --out");
    }
    Ok(())
}

impl RunOptions {
    /// What `--format` says of a video.
    fn container(&self) -> Option<Container> {
        self.batch.format.as_deref().and_then(Container::named)
    }

    /// `--format` names either a batch's files or a video's stream.
    fn check_format(&self) -> Result<(), Failure> {
        if !self.batch.files.is_empty() && (self.container().is_some() || self.video.is_given()) {
            return Err(Failure::usage(
                "a batch takes no options for video",
                "give a video to --in, and save it with --out",
            ));
        }
        if self.batch.format.is_some() && self.container().is_none() && self.batch.out_dir.is_none() {
            let hint = "the name after --out says what format a file has";
            return Err(Failure::usage("--format is y4m or raw, unless there is an --out-dir", hint));
        }
        Ok(())
    }

    /// Clears the files of `--out` for writing, but for those that `--skip-existing` leaves.
    fn destinations(
        &self,
        requests: &[(Request, PathBuf)],
        variant: &Variant,
        access: &mut Access,
    ) -> Result<Vec<Destination>, Failure> {
        let mut destinations = Vec::new();
        for (request, path) in requests {
            if *path == *"-" && !self.sweeps.is_empty() {
                return Err(Failure::usage("a sweep saves a file for each value, and `-` is none", "name a .csv file"));
            }
            let path = variant.path(path);
            if self.skips_with_note(&path) {
                continue;
            }
            // Runs that follow each other must not feed on their own results.
            let is_single = !self.watch && self.sweeps.is_empty() && self.batch.files.is_empty();
            let out = if is_single { access.output(&path)? } else { access.report(&path)? };
            destinations.push(self.destination(request, out));
        }
        Ok(destinations)
    }

    fn skips(&self, path: &Path) -> bool {
        self.skip_existing && path != "-" && path.is_file()
    }

    fn skips_with_note(&self, path: &Path) -> bool {
        let skips = self.skips(path);
        if skips {
            console::eprintln(&format!("note: {} exists, and is left as it is", path.display()));
        }
        skips
    }

    fn destination(&self, request: &Request, out: OutputFile) -> Destination {
        Destination { request: request.clone(), out: if self.skip_existing { out.unless_modified() } else { out } }
    }

    /// `saved` is all that the command was asked to save.
    fn settings<'a>(
        &self,
        pipeline: &Pipeline,
        saved: impl Iterator<Item = &'a Subject> + Clone,
        mut destinations: impl Iterator<Item = &'a Destination>,
    ) -> Result<Settings, Failure> {
        let is_piped = destinations.any(|destination| destination.out.is_standard_output());
        if is_piped && self.stats {
            return Err(Failure::usage("an output and --stats can't both go to standard output", "save it to a file"));
        }
        let unsaved = if is_piped || !self.batch.only.is_empty() { vec![] } else { requests::unsaved(pipeline, saved) };
        Ok(Settings { frames: self.frames, write_options: self.image.load()?, unsaved, shows_stats: self.stats })
    }
}
