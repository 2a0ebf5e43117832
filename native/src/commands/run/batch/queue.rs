//! Pipelines a batch: other threads decode and save files while the device works, within a memory budget.

use std::collections::VecDeque;
use std::thread::{self, Scope, ScopedJoinHandle};

use tintype_runtime::Diagnostic;
use tintype_runtime::files::{Decoded, WriteOptions};

use super::Batch;
use super::jobs::Job;
use super::report::Report;
use crate::call::outputs::{self, Contents};
use crate::call::{inputs, memory};
use crate::failure::Failure;
use crate::process::interrupt;

/// The most threads for decoding. Saving may have as many again.
const MAX_THREADS: usize = 4;
/// At its peak a run has three copies of its data: on the host, in staging memory, and on a device that may use the
/// host's memory.
const COPIES: f64 = 3.0;

/// One job's decoding or saving.
struct Task<'scope, T> {
    /// The job's index.
    index: usize,
    /// The memory that is reserved for the job.
    bytes: u64,
    thread: ScopedJoinHandle<'scope, Result<T, Failure>>,
}

impl<'scope, T: Send + 'scope> Task<'scope, T> {
    fn start(
        scope: &'scope Scope<'scope, '_>,
        (index, bytes): (usize, u64),
        work: impl FnOnce() -> Result<T, Failure> + Send + 'scope,
    ) -> Result<Self, Failure> {
        Ok(Self { index, bytes, thread: thread::Builder::new().spawn_scoped(scope, work).map_err(Failure::no_thread)? })
    }

    fn join(self) -> (usize, Result<T, Failure>) {
        (self.index, self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

/// Jobs reach the device in order.
pub fn run(batch: &mut Batch, jobs: &[Job], options: &WriteOptions, report: &mut Report) -> Result<(), Failure> {
    let (bindings, ports) = (batch.bindings, batch.bindings.pipeline().inputs());
    let estimate = |job: &Job| {
        let files = bindings.files_for(job.file).into_iter().flatten();
        files.map(|(input, path)| inputs::estimate_bytes(&ports[input], path)).fold(0, u64::saturating_add)
    };
    let load = |job: &Job| {
        let files = bindings.files_for(job.file)?.into_iter();
        files.map(|(input, path)| Ok((input, inputs::load(&ports[input], path, bindings.read_options())?))).collect()
    };
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2).min(MAX_THREADS));
    let budget = memory::available();
    thread::scope(|scope| {
        let mut waiting = jobs.iter().map(|job| (job, estimate(job))).enumerate().peekable();
        let mut decoding = VecDeque::<Task<Vec<(usize, Decoded)>>>::new();
        let mut saving = VecDeque::<Task<Vec<Diagnostic>>>::new();
        // Bytes of output for each byte of input. Until a run has measured that, files go one at a time.
        let mut growth = None::<f64>;
        let peak = |input_bytes: u64, growth: f64| (input_bytes as f64 * (1.0 + growth) * COPIES) as u64;
        while !report.is_stopped {
            while let Some(&(index, (job, input_bytes))) = waiting.peek() {
                let bytes = peak(input_bytes, growth.unwrap_or(1.0));
                let held = decoding.iter().map(|task| task.bytes).chain(saving.iter().map(|task| task.bytes));
                let has_room = growth.is_some() && held.fold(bytes, u64::saturating_add) <= budget;
                if decoding.len() > threads || !has_room && decoding.len() + saving.len() > 0 {
                    break;
                }
                if !has_room {
                    batch.free_device_memory();
                }
                decoding.push_back(Task::start(scope, (index, bytes), move || load(job))?);
                waiting.next();
            }
            let must_wait = decoding.is_empty() || saving.len() > threads;
            if let Some(task) = saving.pop_front_if(|task| must_wait || task.thread.is_finished()) {
                let (index, saved) = task.join();
                report.finish(&jobs[index], saved);
                continue;
            }
            let Some((index, decoded)) = decoding.pop_front().map(Task::join) else { break };
            let (job, input_bytes) =
                (&jobs[index], decoded.iter().flatten().map(|(_, it)| it.array.bytes().len() as u64).sum());
            match decoded.and_then(|data| batch.compute(jobs, index, data)) {
                Ok(contents) => {
                    let output_bytes: usize = contents.iter().map(Contents::bytes).sum();
                    let bytes =
                        peak(input_bytes, *growth.insert(output_bytes as f64 / u64::max(input_bytes, 1) as f64));
                    // A file of another size would allocate its buffers before these were freed.
                    if bytes > budget / 4 {
                        batch.free_device_memory();
                    }
                    let save = move || {
                        outputs::save(job.destinations.iter().flatten().zip(&contents), options)
                            .map_err(|it| it.about(job.path()))
                    };
                    saving.push_back(Task::start(scope, (index, bytes), save)?);
                }
                Err(_) if interrupt::is_superseded() => report.is_stopped = true,
                Err(failure) => report.finish(job, Err(failure)),
            }
            report.is_stopped |= batch.device().is_lost();
        }
        saving.into_iter().map(Task::join).for_each(|(index, saved)| report.finish(&jobs[index], saved));
        Ok(())
    })
}
