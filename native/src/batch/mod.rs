//! `tintype run` on many files. Reading and writing have threads of their own, so the device is not kept waiting.

mod jobs;
mod tally;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, Scope};

use tintype_runtime::{Array, Pipeline, Runner};

use crate::commands;
use crate::failure::Failure;
use crate::names::{Given, read_input};
use crate::options::RunOptions;
use crate::save::save_outputs;
use crate::source::Source;
pub use jobs::BatchOptions;
use jobs::Job;
use tally::Tally;

/// For reading, and as many for writing. Each holds one file's data.
const MOST_THREADS: usize = 4;

type Read = Result<Array, Failure>;
type Computed<'a> = (&'a Job, Vec<Array>);

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let mut given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    let input = given.batch_input()?;
    given.require_data()?;
    options.call.params.iter().try_for_each(|(name, value)| pipeline.check_param(name, *value))?;
    let jobs = jobs::plan(pipeline, &options.batch)?;
    let mut arrays = given.read_files()?;
    let from_files = arrays.len();
    let mut runner = Runner::new(&commands::open(options.backend, &options.call)?);
    options.batch.make_folder()?;

    let tally = Tally::new(source, jobs.len());
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2).min(MOST_THREADS));
    thread::scope(|scope| {
        // Threads take the jobs in turn, so they reach the device in order.
        let share = |first| jobs.iter().skip(first).step_by(threads);
        let readers: Vec<_> = (0..threads).map(|first| reader(scope, pipeline, input, share(first))).collect();
        let writers: Vec<_> = (0..threads).map(|_| writer(scope, pipeline, &tally)).collect();
        for (job, (reader, writer)) in jobs.iter().zip(readers.iter().zip(&writers).cycle()) {
            let Some(read) = reader.recv().ok().filter(|_| !tally.is_stopped()) else { break };
            let computed = read.and_then(|array| {
                arrays.push((input, array));
                given.add_samples(&mut arrays)?;
                let result = commands::compute(&mut runner, pipeline, &given.call(&arrays), options);
                tally.report_run(result)
            });
            arrays.truncate(from_files);
            match computed {
                // It fails only if the writer has panicked, which the end of the scope passes on.
                Ok(outputs) => _ = writer.send((job, outputs)),
                Err(failure) => tally.finish(job, Err(failure)),
            }
            if runner.device().is_lost() {
                tally.stop();
            }
        }
    });
    tally.conclude(&options.batch)
}

fn reader<'a>(
    scope: &'a Scope<'a, '_>,
    pipeline: &'a Pipeline,
    input: usize,
    mut jobs: impl Iterator<Item = &'a Job> + Send + 'a,
) -> Receiver<Read> {
    let (sender, receiver) = sync_channel(0);
    scope.spawn(move || jobs.all(|job| sender.send(read_input(&pipeline.inputs()[input], &job.file)).is_ok()));
    receiver
}

fn writer<'a>(scope: &'a Scope<'a, '_>, pipeline: &'a Pipeline, tally: &'a Tally<'_>) -> SyncSender<Computed<'a>> {
    let (sender, receiver) = sync_channel::<Computed<'a>>(0);
    scope.spawn(move || {
        for (job, outputs) in receiver {
            tally.finish(job, save_outputs(pipeline, &outputs, &job.destinations));
        }
    });
    sender
}
