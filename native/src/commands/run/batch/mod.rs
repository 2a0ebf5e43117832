//! `tintype run` on many files.

mod capacity;
mod jobs;
mod queue;
mod report;

use std::path::PathBuf;

use tintype_runtime::files::{self, Decoded, Metadata, Profile, WriteOptions};
use tintype_runtime::{Device, Extent, Pipeline, Runner};

use super::RunOptions;
use crate::access::{Access, Role};
use crate::call::bindings::Bindings;
use crate::call::compute::compute;
use crate::call::device;
use crate::call::outputs::{Contents, Destination};
use crate::call::progress::{Monitor, Phase};
use crate::commands::check::check_schedule;
use crate::failure::Failure;
use crate::source::Source;
pub use jobs::BatchOptions;
use jobs::Job;
use report::Report;

/// Some pipelines need exact kernels for each size of image, and a driver may hold a megabyte for each. So the cache
/// keeps those of a few sizes, or more if they are small.
const CACHED_SIZES: u64 = 4;
const MIN_CACHE_BYTES: u64 = 256 << 10;

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let mut bindings = Bindings::new(source, pipeline, &options.call, &options.sizes)?;
    let input = bindings.batch_input()?;
    bindings.require_data()?;
    let (files, skipped) = options.batch.list_files()?;
    bindings.set_capacity(capacity::of(&pipeline.inputs()[input], &files))?;
    let write_options = options.image.load()?;
    let reads = bindings.reads().chain(options.image.reads());
    let mut access = Access::new(reads.chain(files.iter().map(|file| (Role::Batch, file.as_path()))));
    let make_folder = access.batch_folder(options.batch.folder())?;
    let job = |file| options.batch.job(PathBuf::as_path(file), pipeline.outputs(), &write_options, &mut access);
    let jobs: Vec<Job> = files.iter().map(job).collect::<Result<_, _>>()?;
    check_common_errors(pipeline, options, &jobs)?;
    let arrays = bindings.read_files()?;
    let device = device::open(options.backend, &options.call)?;
    make_folder()?;

    let (runner, monitor) = (Runner::new(&device), Monitor::start(source));
    let mut batch = Batch { bindings: &bindings, options, input, arrays, runner, monitor, is_cache_limited: false };
    let mut report = Report::new(source);
    queue::run(&mut batch, &jobs, &mut report)?;
    drop(batch);
    report.summarise(jobs.len(), skipped, options.batch.folder())
}

/// Finds the errors that every file would meet, so that each is reported once.
fn check_common_errors(pipeline: &Pipeline, options: &RunOptions, jobs: &[Job]) -> Result<(), Failure> {
    options.call.params.iter().try_for_each(|(name, value)| pipeline.check_param(name, *value))?;
    check_schedule(pipeline, &options.call)?;
    // An extent that depends on the file is given a value that suits every format.
    let declared = |extent: &Extent| if let Extent::Number(number) = extent { *number } else { 1 };
    let extents: Vec<Vec<_>> =
        pipeline.outputs().iter().map(|output| output.extents.iter().map(declared).collect()).collect();
    for &Destination { output, format, ref options, .. } in jobs.iter().flat_map(|job| &job.destinations) {
        // Whether a profile suits an output may depend on the file's channels.
        let options = WriteOptions { profile: Profile::None, ..options.clone() };
        files::check_write(&pipeline.outputs()[output], &extents[output], format, &Metadata::default(), &options)?;
    }
    Ok(())
}

/// The state that a batch keeps from file to file.
struct Batch<'a> {
    bindings: &'a Bindings<'a>,
    options: &'a RunOptions,
    /// The index of the input that the files feed.
    input: usize,
    /// The data of the other inputs that have files.
    arrays: Vec<(usize, Decoded)>,
    runner: Runner,
    monitor: Monitor,
    is_cache_limited: bool,
}

impl Batch<'_> {
    /// Runs the job at `index` on its file's data.
    fn compute(&mut self, jobs: &[Job], index: usize, data: Decoded) -> Result<Vec<Contents>, Failure> {
        let (job, total, fixed) = (&jobs[index], jobs.len(), self.arrays.len());
        let label = format!("file {} of {total}, {}", index + 1, job.file.display());
        self.monitor.set_phase(Phase { done: index as f64 / total as f64, size: 1.0 / total as f64, label });
        self.arrays.push((self.input, data));
        let outputs = self.bindings.add_samples(&mut self.arrays).and_then(|()| {
            let (frames, destinations) = (self.options.frames, &job.destinations);
            compute(&mut self.runner, self.bindings, &self.arrays, frames, destinations, &self.monitor)
        });
        self.arrays.truncate(fixed);
        let cache = self.runner.device().kernel_cache();
        if outputs.is_ok() && !std::mem::replace(&mut self.is_cache_limited, true) {
            cache.set_limit((cache.stats().bytes * CACHED_SIZES).max(MIN_CACHE_BYTES));
        }
        outputs.map_err(|failure| failure.about(job.file))
    }

    fn device(&self) -> &Device {
        self.runner.device()
    }

    /// Frees the buffers that the runner keeps for the next file.
    fn free_device_memory(&mut self) {
        self.runner.free_memory();
        // The next run would meet the same error, and reports it.
        _ = pollster::block_on(self.device().finish());
    }
}
