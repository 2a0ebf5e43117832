//! Times a pipeline with its data already on the device.
//!
//! After a warm-up, the result is the median of 7 batches of about 25 ms. A batch is many runs back to back and
//! one wait, on the host's clock with encoding included. Runs rotate through sets of inputs and outputs that total
//! 200 MB, because a GPU's cache flatters small pipelines.

pub(crate) mod batches;
mod kernels;
pub(crate) mod random;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tintype_compiler::compile::Options;
use tintype_cpu::reference;
use tintype_ir::Arguments;
use tintype_plan::Messages;

use crate::call::Bound;
use crate::gpu::{self, BufferSet, Gpu, Job, Kernels, Operands, Pool};
use crate::runner::conclude;
use crate::{Array, Call, Context, Device, Diagnostic, Error, EventKind, Pipeline, Trace};
use batches::SAMPLES;

pub use batches::Timing;

const ROTATION_BYTES: u64 = 200_000_000;
/// Tiny pipelines would need millions of sets, and measure the driver's bookkeeping.
const MOST_SETS: u64 = 1024;
/// A batch goes to the device in this many pieces, so that it runs one while the host encodes the next.
const SUBMISSIONS: usize = 16;
/// For progress, the runs of a slow pipeline: the first, a warm-up, the batches, and on a GPU those that time kernels.
const RUNS_ON_CPU: f64 = (2 + SAMPLES) as f64;
const RUNS_ON_GPU: f64 = (2 + 2 * SAMPLES) as f64;

#[derive(Clone, Debug)]
pub struct Report {
    pub timing: Timing,
    /// From the parsed pipeline to kernels that are ready to run, the driver's work included.
    pub compile: Duration,
    /// None on the reference back end.
    pub kernels: Vec<KernelTime>,
    /// How many sets of inputs and outputs the runs rotated through.
    pub sets: usize,
    /// The size of one set.
    pub set_bytes: u64,
    /// The warnings beyond [`Pipeline::warnings`].
    pub warnings: Vec<Diagnostic>,
    /// The compiling, the batches, and each kernel of the runs that gave [`kernels`](Self::kernels).
    pub trace: Trace,
}

#[derive(Clone, Debug)]
pub struct KernelTime {
    pub name: String,
    /// Its time in a run: by timestamps, or where those are coarse or absent, by repeating it.
    pub time: Duration,
}

/// Times `pipeline`. Inputs with no data and no default get uniform random values in their declared range.
///
/// It works on copies of the call's buffers, and prints nothing. `clock` gives the time since any fixed moment.
pub async fn measure(
    device: &Device,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
) -> Result<Report, Error> {
    let report = async {
        let bench = Bench { device, pipeline, call, bound: call.bind(pipeline.ir())?, clock: &clock };
        match &device.gpu {
            Some(gpu) => bench.on_gpu(gpu).await,
            None => bench.on_reference().await,
        }
    };
    report.await.map_err(|error| pipeline.fail(call.context_or(Context::none()), error))
}

struct Bench<'a, C> {
    device: &'a Device,
    pipeline: &'a Pipeline,
    call: &'a Call<'a>,
    bound: Bound<'a>,
    clock: &'a C,
}

impl<C: Fn() -> Duration> Bench<'_, C> {
    async fn on_gpu(&self, gpu: &Gpu) -> Result<Report, Error> {
        let start = (self.clock)();
        let compiled = self.pipeline.compile(self.arguments(), self.call.schedule, self.device.limits(), |_| false)?;
        if compiled.plan.is_streamed() {
            return Err(self.device.over_budget("a benchmark").into());
        }
        let options = Options { target: self.device.limits(), schedule: self.call.schedule };
        let kernels = Kernels::load(gpu, compiled.plan, options).await?;
        let compile = (self.clock)() - start;

        let mut job = Job::new(gpu, kernels, self.arguments(), |_| false, Pool::default()).await?;
        let of_first_run = |done, total| self.report(&compiled.warnings, done, total * RUNS_ON_GPU);
        let messages = first_run(gpu, &mut job, &self.inputs().await?, of_first_run).await?;
        let warnings = conclude(reference::Outcome { outputs: vec![], messages }, compiled.warnings)?.warnings;
        let copies = copies_to_rotate(gpu, &job).await?;
        let sets: Vec<_> = std::iter::once(job.set()).chain(&copies).collect();

        let (mut rotation, mut batches, operations) = (sets.iter().copied().cycle(), 0.0, job.operations());
        let batch = async |runs: usize| {
            batches += 1.0;
            self.report(&warnings, operations * batches, operations * RUNS_ON_GPU);
            for done in (0..runs).step_by(runs.div_ceil(SUBMISSIONS)) {
                let next = rotation.by_ref().take(runs.div_ceil(SUBMISSIONS).min(runs - done));
                job.program.submit(gpu, "run the pipeline", &next.collect::<Vec<_>>()).await?;
            }
            gpu.finish().await
        };
        let batches_start = (self.clock)();
        let timing = batches::time(self.clock, batch).await?;
        let mut trace = self.trace(start, compile, batches_start);
        let kernels_start = (self.clock)();
        let timed = gpu::time_kernels(gpu, &job.program, &rotation.take(SAMPLES).collect::<Vec<_>>()).await?;
        trace.add_kernels(job.program.plan(), kernels_start, &timed);
        let kernels = kernels::times(gpu, &job, &timed, self.clock).await?;
        Ok(Report { timing, compile, kernels, sets: sets.len(), set_bytes: job.program.set_bytes(), warnings, trace })
    }

    async fn on_reference(&self) -> Result<Report, Error> {
        let start = (self.clock)();
        let warnings = self.pipeline.judge_schedule(self.arguments(), self.call.schedule, self.device.limits())?;
        let compile = (self.clock)() - start;

        let inputs = self.inputs().await?;
        let inputs = borrowed(&inputs);
        let mut earlier = 0.0;
        let mut run = || {
            let progress = |done, total| self.report(&warnings, earlier * total + done, total * RUNS_ON_CPU);
            let outcome = reference::run_with_progress(self.pipeline.ir(), self.arguments(), &inputs, &progress);
            earlier += 1.0;
            outcome
        };
        let first = conclude(run()?, warnings.clone())?;
        let set_bytes = inputs.iter().copied().chain(&first.outputs).map(|array| array.bytes().len() as u64).sum();
        let batches_start = (self.clock)();
        let timing = batches::time(self.clock, async |runs| (0..runs).try_for_each(|_| run().map(drop))).await?;
        let trace = self.trace(start, compile, batches_start);
        Ok(Report { timing, compile, kernels: vec![], sets: 1, set_bytes, warnings: first.warnings, trace })
    }

    fn report(&self, warnings: &[Diagnostic], done: f64, total: f64) {
        self.call.progress(warnings).inspect(|report| report(done, total));
    }

    /// The host's work, up to the batches that end now.
    fn trace(&self, start: Duration, compile: Duration, batches_start: Duration) -> Trace {
        let mut trace = Trace::default();
        trace.add(EventKind::Compile, None, start..start + compile);
        trace.add(EventKind::Batches, None, batches_start..(self.clock)());
        trace
    }

    fn arguments(&self) -> &Arguments {
        &self.bound.arguments
    }

    async fn inputs(&self) -> Result<Vec<Cow<'_, Array>>, Diagnostic> {
        let (ir, mut inputs) = (self.pipeline.ir(), Vec::new());
        for (index, (func, input)) in ir.inputs().enumerate() {
            inputs.push(match (self.bound.arrays[index], self.bound.buffers[index]) {
                (Some(array), _) => Cow::Borrowed(array),
                (None, Some(buffer)) => Cow::Owned(Arc::unwrap_or_clone(buffer.on_host().await?)),
                (None, None) => Cow::Owned(random::input(ir, self.arguments(), func, input)?),
            });
        }
        Ok(inputs)
    }
}

fn borrowed<'a>(arrays: &'a [Cow<'_, Array>]) -> Vec<&'a Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

async fn first_run(
    gpu: &Gpu,
    job: &mut Job,
    inputs: &[Cow<'_, Array>],
    progress: impl Fn(f64, f64),
) -> Result<Messages, Diagnostic> {
    let arrays: Vec<_> = inputs.iter().map(|input| Some(input.as_ref())).collect();
    job.bind(gpu, &[]).await?;
    let operands = Operands { arrays: &arrays, residents: &[] };
    job.submit(gpu, &operands, Some(progress)).await?;
    job.messages(gpu).await
}

/// Enough copies of the job's inputs and outputs to make up [`ROTATION_BYTES`] with them.
async fn copies_to_rotate(gpu: &Gpu, job: &Job) -> Result<Vec<BufferSet>, Diagnostic> {
    const ACTION: &str = "allocate the inputs and outputs to rotate through";
    let sets = ROTATION_BYTES.div_ceil(job.program.set_bytes().max(1)).min(MOST_SETS);
    let allocate = || (1..sets).map(|_| job.program.new_set(gpu, &mut Pool::default())).collect::<Vec<_>>();
    let copies = gpu.guard(ACTION, allocate).await?;
    // Copying the outputs too spares a timed run the zeroing that wgpu does on a buffer's first use.
    gpu.submit(ACTION, |recorder| copies.iter().for_each(|copy| copy.copy_from(recorder, job.set()))).await?;
    gpu.finish().await?;
    Ok(copies)
}
