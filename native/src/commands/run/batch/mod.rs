//! `tintype run` on many files.

mod capacity;
mod jobs;
mod queue;
mod report;
mod tables;

use tintype_runtime::compiler::ir::OutputGroup;
use tintype_runtime::files::{self, Decoded, FileFormat, Metadata, Profile, WriteOptions};
use tintype_runtime::{Backend, Device, Extent, Pipeline, Runner};

use super::RunOptions;
use super::sweep::Variant;
use crate::access::{Access, Role};
use crate::call::bindings::Bindings;
use crate::call::compute::{Computer, Settings};
use crate::call::outputs::{self, Contents};
use crate::call::progress::{Monitor, Phase};
use crate::call::requests::{self, Subject};
use crate::call::{device, printing};
use crate::commands::check::check_schedule;
use crate::failure::Failure;
use crate::source::Source;
pub use jobs::BatchOptions;
use jobs::{Job, Products};
use report::Report;
use tables::BatchTable;

/// Some pipelines need exact kernels for each size of image, and a driver may hold a megabyte for each. So the cache
/// keeps those of a few sizes, or more if they are small.
const CACHED_SIZES: u64 = 4;
const MIN_CACHE_BYTES: u64 = 256 << 10;

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions, variants: &[Variant]) -> Result<(), Failure> {
    let products = Products::of(pipeline, options)?;
    require_purpose(pipeline, options)?;
    let mut bindings =
        Bindings::with_batch(source, pipeline, &options.call, &options.sizes, Some(options.batch.depth()))?;
    let input = bindings.batch_input()?;
    bindings.require_data()?;
    let (files, skipped) = options.batch.list_files()?;
    let reads = bindings.reads().chain(options.image.reads());
    let mut access = Access::new(reads.chain(files.iter().map(|file| (Role::Batch, file.path.as_path()))));
    let folders = options.batch.folders(&files);
    if let Some(folder) = folders.iter().find(|folder| options.watch && access.batch_reads(folder)) {
        let message = format!("with --watch, the outputs in {} would be the next run's inputs", folder.display());
        return Err(Failure::usage(message, "choose another --out-dir"));
    }
    let make_folders = folders.iter().map(|folder| access.batch_folder(folder)).collect::<Result<Vec<_>, _>>()?;
    let mut tables = Vec::new();
    for (index, variant) in variants.iter().enumerate() {
        let destinations = products.table_destinations(options, variant, &mut access)?.into_iter();
        tables.extend(destinations.map(|destination| BatchTable { destination, variant: index, runs: vec![] }));
    }
    let job = |file| products.job(file, (pipeline, options), variants, &mut access);
    let mut jobs: Vec<Job> = files.iter().map(job).collect::<Result<_, _>>()?;
    let settings = options.settings(pipeline, products.subjects(), tables.iter().map(|table| &table.destination))?;
    check_common_errors(pipeline, options, &settings, &jobs)?;
    if products.subjects().next().is_some() && tables.is_empty() && !options.stats {
        jobs.retain(|job| job.destinations.iter().any(|destinations| !destinations.is_empty()));
    }
    let mut report = Report::new(source, skipped, files.len() - jobs.len());
    let arrays = bindings.read_files()?;
    let device = device::open(options.backend, &options.call)?;
    // On the CPU a capacity costs copies, so its runner chooses one only for small files.
    if device.info().backend != Backend::Cpu {
        bindings.set_capacity(capacity::of(&pipeline.inputs()[input], &files))?;
    }
    make_folders.into_iter().try_for_each(|make| make())?;

    let computer = Computer::new(Runner::new(&device), Monitor::start(source), &settings);
    let mut batch = Batch { bindings: &bindings, variants, arrays, computer, tables, is_cache_limited: false };
    queue::run(&mut batch, &jobs, &settings.write_options, &mut report)?;
    let Batch { mut tables, computer, .. } = batch;
    drop(computer);
    // A batch that stopped, or did nothing, leaves an earlier table as it was.
    tables.retain(|table| !report.is_stopped && !table.runs.is_empty());
    tables::save(&tables)?;
    let places = options.batch.out_dir.as_deref().into_iter().chain(tables.iter().map(|it| it.destination.out.path()));
    report.summarise(jobs.len(), &places.map(|place| place.display().to_string()).collect::<Vec<_>>())
}

/// Refuses a batch that would neither save nor show anything.
fn require_purpose(pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let is_shown = |group: &OutputGroup| {
        let mut extents = pipeline.outputs()[group.columns.start].extents.iter();
        let count = extents.try_fold(1, |count: usize, extent| match extent {
            Extent::Number(number) => count.checked_mul(*number),
            _ => None,
        });
        group.is_table || count.is_some_and(|count| count <= printing::MAX_SHOWN)
    };
    let is_saved = options.batch.out_dir.is_some() || !options.outputs.is_empty();
    if is_saved || options.stats || pipeline.ir().output_groups().iter().any(is_shown) {
        return Ok(());
    }
    Err(Failure::usage(
        "a batch needs a place for its outputs",
        "add `--out-dir FOLDER`, or for one file use --in and --out",
    ))
}

/// Finds the errors that every file would meet, so that each is reported once.
fn check_common_errors(
    pipeline: &Pipeline,
    options: &RunOptions,
    settings: &Settings,
    jobs: &[Job],
) -> Result<(), Failure> {
    options.call.params.iter().try_for_each(|(name, value)| pipeline.check_param(name, *value))?;
    check_schedule(pipeline, &options.call)?;
    // An extent that depends on the file is given a value that suits every format.
    let declared = |extent: &Extent| if let Extent::Number(number) = extent { *number } else { 1 };
    // Whether a profile suits an output may depend on the file's channels.
    let options = WriteOptions { profile: Profile::None, ..settings.write_options.clone() };
    for destination in jobs.iter().flat_map(|job| job.destinations.iter().flatten()) {
        if let (FileFormat::Array(format), [Subject::Output(group)]) =
            (destination.request.format, &destination.request.subjects[..])
        {
            let port = requests::port(pipeline, group);
            let types: Vec<_> = pipeline.outputs()[group.columns.clone()].iter().map(|port| port.ty).collect();
            let (port, extents) =
                outputs::with_parts(port.clone(), port.extents.iter().map(declared).collect(), &types)?;
            files::check_write(&port, &extents, format, &Metadata::default(), &options)?;
        }
    }
    Ok(())
}

/// The state that a batch keeps from file to file.
struct Batch<'a> {
    bindings: &'a Bindings<'a>,
    variants: &'a [Variant],
    /// The data of the inputs that are the same for all files.
    arrays: Vec<(usize, Decoded)>,
    computer: Computer<'a>,
    tables: Vec<BatchTable>,
    is_cache_limited: bool,
}

impl Batch<'_> {
    /// Runs the job at `index` on its files' data. Gives the contents of its destinations, and adds to the tables.
    fn compute(&mut self, jobs: &[Job], index: usize, data: Vec<(usize, Decoded)>) -> Result<Vec<Contents>, Failure> {
        let (job, total, fixed) = (&jobs[index], jobs.len(), self.arrays.len());
        let label = format!("file {} of {total}, {}", index + 1, job.path().display());
        self.computer.monitor.set_phase(Phase { done: index as f64 / total as f64, size: 1.0 / total as f64, label });
        self.arrays.extend(data);
        let outputs = self.bindings.add_samples(&mut self.arrays).and_then(|()| self.compute_variants(job));
        self.arrays.truncate(fixed);
        let cache = self.computer.runner.device().kernel_cache();
        if outputs.is_ok() && !std::mem::replace(&mut self.is_cache_limited, true) {
            cache.set_limit((cache.stats().bytes * CACHED_SIZES).max(MIN_CACHE_BYTES));
        }
        outputs.map_err(|failure| failure.about(job.path()))
    }

    fn compute_variants(&mut self, job: &Job) -> Result<Vec<Contents>, Failure> {
        let (name, mut own, mut shared) = (job.path().display().to_string(), Vec::new(), Vec::new());
        for (index, (variant, destinations)) in self.variants.iter().zip(&job.destinations).enumerate() {
            let tables = self.tables.iter().filter(|table| table.variant == index).map(|table| &table.destination);
            let requests: Vec<_> = destinations.iter().chain(tables).map(|it| &it.request).collect();
            let (bindings, prefix) =
                (self.bindings.with_swept(&variant.params), format!("{name}: {}", variant.prefix()));
            let contents = self.computer.compute(&bindings, &self.arrays, &requests, &prefix);
            let mut contents = contents.map_err(|failure| failure.prefixed(&variant.prefix()))?;
            shared.extend(contents.drain(destinations.len()..));
            own.extend(contents);
        }
        self.tables
            .iter_mut()
            .zip(shared)
            .for_each(|(table, contents)| table.runs.push((name.clone(), contents.tables)));
        Ok(own)
    }

    fn device(&self) -> &Device {
        self.computer.runner.device()
    }

    /// Frees the buffers that the runner keeps for the next file.
    fn free_device_memory(&mut self) {
        self.computer.runner.free_memory();
        // The next run would meet the same error, and reports it.
        _ = pollster::block_on(self.device().finish());
    }
}
