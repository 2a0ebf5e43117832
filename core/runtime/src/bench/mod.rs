//! Times a pipeline with its data already on the device.
//!
//! After a warm-up, the result is the median of 7 batches of about 25 ms. A batch is many runs back to back and
//! one wait, on the host's clock with encoding included. Runs rotate through sets of inputs and outputs that total
//! 200 MB, because a GPU's cache flatters small pipelines.

pub(crate) mod batches;
mod random;

use std::borrow::Cow;
use std::time::Duration;

use tintype_compiler::compile::Options;
use tintype_compiler::ir::Arguments;
use tintype_compiler::reference;

use crate::call::Bound;
use crate::gpu::{self, BufferSet, Gpu, Job, Kernels, Pool};
use crate::runner::conclude;
use crate::{Array, Call, Device, Diagnostic, Error, Pipeline};
use batches::{SAMPLES, median};

pub use batches::Timing;

const ROTATION_BYTES: u64 = 200_000_000;
/// Tiny pipelines would need millions of sets, and measure the driver's bookkeeping.
const MOST_SETS: u64 = 1024;
/// A batch goes to the device in this many pieces, so that it runs one while the host encodes the next.
const SUBMISSIONS: usize = 16;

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
}

#[derive(Clone, Debug)]
pub struct KernelTime {
    pub name: String,
    /// The median in a run, on the device's clock; `None` if the device has no timestamps.
    pub time: Option<Duration>,
}

/// Times `pipeline`. Inputs with no data and no default get uniform random values in their declared range.
///
/// `clock` gives the time since any fixed moment.
pub async fn measure(
    device: &Device,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
) -> Result<Report, Error> {
    let bench = Bench { device, pipeline, call, bound: call.bind(pipeline.ir())?, clock: &clock };
    match &device.gpu {
        Some(gpu) => bench.on_gpu(gpu).await,
        None => bench.on_reference().await,
    }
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
        let compiled = self.pipeline.compile(self.arguments(), self.call.schedule, self.device.limits())?;
        let options = Options { limits: self.device.limits(), schedule: self.call.schedule };
        let kernels = Kernels::load(gpu, compiled.plan, options).await?;
        let compile = (self.clock)() - start;

        let job = Job::new(gpu, kernels, self.arguments(), Pool::default()).await?;
        let messages = job.run_and_then(gpu, &borrowed(&self.inputs()?), |_| {}).await?;
        let warnings = conclude(reference::Outcome { outputs: vec![], messages }, compiled.warnings)?.warnings;
        let copies = copies_to_rotate(gpu, &job).await?;
        let sets: Vec<_> = std::iter::once(&job.set).chain(&copies).collect();

        let mut rotation = sets.iter().copied().cycle();
        let batch = async |runs: usize| {
            for done in (0..runs).step_by(runs.div_ceil(SUBMISSIONS)) {
                let next = rotation.by_ref().take(runs.div_ceil(SUBMISSIONS).min(runs - done));
                gpu.submit("run the pipeline", |recorder| next.for_each(|set| job.program.record(recorder, set)))
                    .await?;
            }
            gpu.finish().await
        };
        let timing = batches::time(self.clock, batch).await?;
        let kernels = kernel_times(gpu, &job, &rotation.take(SAMPLES).collect::<Vec<_>>()).await?;
        Ok(Report { timing, compile, kernels, sets: sets.len(), set_bytes: job.program.set_bytes(), warnings })
    }

    async fn on_reference(&self) -> Result<Report, Error> {
        let start = (self.clock)();
        let warnings = self.pipeline.judge_schedule(self.arguments(), self.call.schedule, self.device.limits())?;
        let compile = (self.clock)() - start;

        let inputs = self.inputs()?;
        let inputs = borrowed(&inputs);
        let run = || reference::run(self.pipeline.ir(), self.arguments(), &inputs);
        let first = conclude(run()?, warnings)?;
        let set_bytes = inputs.iter().copied().chain(&first.outputs).map(|array| array.bytes().len() as u64).sum();
        let timing = batches::time(self.clock, async |runs| (0..runs).try_for_each(|_| run().map(drop))).await?;
        Ok(Report { timing, compile, kernels: vec![], sets: 1, set_bytes, warnings: first.warnings })
    }

    fn arguments(&self) -> &Arguments {
        &self.bound.arguments
    }

    fn inputs(&self) -> Result<Vec<Cow<'_, Array>>, Diagnostic> {
        let ir = self.pipeline.ir();
        let inputs = ir.inputs().zip(&self.bound.inputs).map(|((func, input), data)| match data {
            Some(data) => Ok(Cow::Borrowed(*data)),
            None => random::input(ir, self.arguments(), func, input).map(Cow::Owned),
        });
        inputs.collect()
    }
}

fn borrowed<'a>(arrays: &'a [Cow<'_, Array>]) -> Vec<&'a Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

/// Enough copies of the job's inputs and outputs to make up [`ROTATION_BYTES`] with them.
async fn copies_to_rotate(gpu: &Gpu, job: &Job) -> Result<Vec<BufferSet>, Diagnostic> {
    const ACTION: &str = "allocate the inputs and outputs to rotate through";
    let sets = ROTATION_BYTES.div_ceil(job.program.set_bytes()).min(MOST_SETS);
    let allocate = || (1..sets).map(|_| job.program.new_set(gpu, &mut Pool::default())).collect::<Vec<_>>();
    let copies = gpu.guard(ACTION, allocate).await?;
    // Copying the outputs too spares a timed run the zeroing that wgpu does on a buffer's first use.
    gpu.submit(ACTION, |recorder| copies.iter().for_each(|copy| copy.copy_from(recorder, &job.set))).await?;
    gpu.finish().await?;
    Ok(copies)
}

async fn kernel_times(gpu: &Gpu, job: &Job, sets: &[&BufferSet]) -> Result<Vec<KernelTime>, Diagnostic> {
    let mut times = gpu::kernel_times(gpu, &job.program, sets).await?.unwrap_or_default().into_iter().map(median);
    let kernels = job.program.plan().kernels.iter();
    Ok(kernels.map(|kernel| KernelTime { name: kernel.name.clone(), time: times.next() }).collect())
}
