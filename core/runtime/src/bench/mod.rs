//! Times a pipeline with its data already on the device.
//!
//! After a warm-up, the result is the median of 7 batches of about 25 ms. A batch is many runs back to back and
//! one wait, on the host's clock with encoding included. Runs rotate through sets of inputs and outputs that total
//! 200 MB, or what the device's memory budget allows, so that a small pipeline doesn't run from the GPU's cache. On the
//! CPU there is one set, as in Halide's benchmarks.

pub(crate) mod batches;
mod compiling;
mod cpu;
mod kernels;

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_compiler::capacity::Fit;
use tintype_cpu::reference;
use tintype_device::timing::time_dispatches;
use tintype_device::{Executable, Executor, Launcher, Pool, PortData};
use tintype_plan::{Layout, RunShape};

use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::runner::handoff::Kernels;
use crate::{Array, Binding, Call, Device, Diagnostic, Error, EventKind, Pipeline, Trace, random};
use batches::SAMPLES;

pub use batches::Timing;

const ROTATION_BYTES: u64 = 200_000_000;
/// Within a capacity only a run's own data counts towards that, while its padding takes memory too.
const MAX_PADDED_ROTATION_BYTES: u64 = 8 * ROTATION_BYTES;
/// Tiny pipelines would need millions of sets, and measure the driver's bookkeeping.
const MAX_SETS: u64 = 1024;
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
    /// The driver's share of [`compile`](Self::compile), with what it put off until each kernel's first dispatch.
    pub driver: Duration,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelTime {
    pub name: String,
    /// Its time in a run: by timestamps, or where those are coarse or absent, by repeating it.
    pub time: Duration,
}

/// Times `pipeline`. Inputs with no data and no default get uniform random values in their declared range, or
/// in that of a `#! data NAME LOW HIGH` comment.
///
/// It works on copies of the call's buffers, and prints nothing. If the call gives a [capacity](Call::capacity), it
/// times the kernels for that, and fails if the pipeline or the sizes need exact ones. `clock` gives the time since any fixed instant.
pub async fn measure(
    device: &Device,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
) -> Result<Report, Error> {
    measure_in_turn(device, pipeline, call, clock, &|| ()).await
}

/// Like [`measure`], but calls `wait` between getting ready and timing, so that many benchmarks can get ready at once.
pub async fn measure_in_turn(
    device: &Device,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
    wait: &(dyn Fn() + Sync),
) -> Result<Report, Error> {
    measure_with(device, None, pipeline, call, clock, wait).await
}

/// Like [`measure`], for exact kernels that [another thread](crate::compiler::handoff) planned. `pipeline` only binds
/// the call.
pub async fn measure_kernels(
    device: &Device,
    kernels: &Kernels,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
) -> Result<Report, Error> {
    measure_with(device, Some(kernels), pipeline, call, clock, &|| ()).await
}

async fn measure_with(
    device: &Device,
    kernels: Option<&Kernels>,
    pipeline: &Pipeline,
    call: &Call<'_>,
    clock: impl Fn() -> Duration,
    wait: &(dyn Fn() + Sync),
) -> Result<Report, Error> {
    let report = async {
        let bench = Bench { device, kernels, call, bound: call.bind(pipeline)?, clock: &clock, wait };
        match &device.executor {
            Some(executor) => bench.on_executor(executor).await,
            None if device.is_cpu() => bench.on_cpu().await,
            None => bench.on_reference().await,
        }
    };
    report.await.map_err(|error| pipeline.report(call.context_or_none(), error))
}

/// The random data that [`measure`] would give each input that has none.
pub fn random_inputs(binding: &Binding) -> Result<Vec<Array>, Error> {
    let inputs = 0..binding.pipeline().inputs().len();
    Ok(inputs.map(|index| random::input(binding, index)).collect::<Result<_, _>>()?)
}

struct Bench<'a, C> {
    device: &'a Device,
    kernels: Option<&'a Kernels>,
    call: &'a Call<'a>,
    bound: BoundCall<'a>,
    clock: &'a C,
    wait: &'a (dyn Fn() + Sync),
}

impl<C: Fn() -> Duration> Bench<'_, C> {
    async fn on_executor(&self, executor: &Executor) -> Result<Report, Error> {
        let (binding, target) = (self.bound.binding.without_buffers(), self.device.limits());
        let start = (self.clock)();
        let (plan, warnings, Fit { params, shape }) = match self.kernels.map(|kernels| kernels.executable.plan()) {
            Some(plan) => (plan.clone(), vec![], compiling::whole(plan, &binding)),
            None => compiling::plan(&binding, target).map(|(compiled, fit)| (compiled.plan, compiled.warnings, fit))?,
        };
        if plan.is_streamed() {
            return Err(self.device.over_budget("a benchmark").into());
        }
        let planned = (self.clock)();
        let executable = match self.kernels {
            Some(kernels) => Executable::clone(&kernels.executable),
            None => Executable::compile(executor, plan, &target, binding.schedule()).await?,
        };
        let eager = (self.clock)() - planned;

        let mut launcher = Launcher::new(executor, executable, &params, |_| false, Pool::default()).await?;
        let driver = eager + compiling::deferred_by_driver(executor, &mut launcher, self.clock).await?;
        let compile = planned - start + driver;
        let is_whole = shape == RunShape::whole(launcher.program().plan());
        let own_bytes = shape.ports.iter().map(Layout::bytes).sum();
        launcher.set_shape(shape);
        self.first_run(executor, &mut launcher, &warnings).await?;
        let program = launcher.program();
        let set_bytes = if is_whole { program.set_bytes() } else { own_bytes };
        let spare = target.limits.memory_bytes.saturating_sub(program.plan().memory_bytes());
        let room = spare.saturating_add(program.set_bytes()).min(MAX_PADDED_ROTATION_BYTES);
        let affordable = (room / program.set_bytes().max(1)).clamp(1, MAX_SETS);
        let set_count = ROTATION_BYTES.div_ceil(set_bytes.max(1)).min(affordable);
        let copies = program.duplicate_set(executor, launcher.current_set(), set_count - 1).await?;
        let sets: Vec<_> = std::iter::once(launcher.current_set()).chain(&copies).collect();
        executor.finish().await?;
        (self.wait)();

        let (mut rotation, mut batches, operations) = (sets.iter().copied().cycle(), 0.0, program.operations());
        let batch = async |runs: usize| {
            self.call.check_stopped()?;
            batches += 1.0;
            self.report(&warnings, operations * batches, operations * RUNS_ON_GPU);
            for done in (0..runs).step_by(runs.div_ceil(SUBMISSIONS)) {
                let next = rotation.by_ref().take(runs.div_ceil(SUBMISSIONS).min(runs - done));
                program.submit(executor, &next.collect::<Vec<_>>()).await?;
            }
            executor.finish().await
        };
        let batches_start = (self.clock)();
        let timing = batches::time(self.clock, batch).await?;
        let mut trace = self.trace(start, compile, batches_start);
        let kernels_start = (self.clock)();
        let dispatches = time_dispatches(executor, program, &rotation.take(SAMPLES).collect::<Vec<_>>()).await?;
        trace.add_kernels(program.plan(), kernels_start, &dispatches);
        let kernels = kernels::times(executor, &launcher, &dispatches, self.clock).await?;
        Ok(Report { timing, compile, driver, kernels, sets: sets.len(), set_bytes, warnings, trace })
    }

    /// Uploads the inputs, and finds any failed `require`.
    async fn first_run(
        &self,
        executor: &Executor,
        launcher: &mut Launcher,
        warnings: &[Diagnostic],
    ) -> Result<(), Error> {
        let inputs = random::fill_inputs(&self.bound).await?;
        let arrays: Vec<_> = inputs.iter().map(|input| Some(input.as_ref().into())).collect();
        let progress = |done, total| {
            self.report(warnings, done, total * RUNS_ON_GPU);
            self.call.check_stopped()
        };
        launcher.submit(executor, PortData { arrays: &arrays, resident: &[] }, Some(progress)).await?;
        check_messages(launcher.read_messages(executor).await?, warnings).map(drop)
    }

    async fn on_reference(&self) -> Result<Report, Error> {
        let binding = &self.bound.binding;
        let start = (self.clock)();
        let warnings = binding.check_schedule(self.device.limits())?;
        let compile = (self.clock)() - start;

        let inputs = random::fill_inputs(&self.bound).await?;
        let inputs: Vec<&Array> = inputs.iter().map(Cow::as_ref).collect();
        let mut runs_done = 0.0;
        let mut run = || {
            let progress = |done, total| self.report(&warnings, runs_done * total + done, total * RUNS_ON_CPU);
            let outcome =
                reference::run_with_progress(binding.pipeline().ir(), binding.arguments(), &inputs, &progress);
            runs_done += 1.0;
            outcome
        };
        let first = run()?;
        check_messages(first.messages, &warnings)?;
        let set_bytes = inputs.iter().copied().chain(&first.outputs).map(|array| array.bytes().len() as u64).sum();
        (self.wait)();
        let batches_start = (self.clock)();
        let timing = batches::time(self.clock, async |runs| (0..runs).try_for_each(|_| run().map(drop))).await?;
        let trace = self.trace(start, compile, batches_start);
        Ok(Report { timing, compile, driver: Duration::ZERO, kernels: vec![], sets: 1, set_bytes, warnings, trace })
    }

    fn report(&self, warnings: &[Diagnostic], done: f64, total: f64) {
        self.call.progress_reporter(warnings).inspect(|report| report(done, total));
    }

    /// The host's work, up to the batches that end now.
    fn trace(&self, start: Duration, compile: Duration, batches_start: Duration) -> Trace {
        let mut trace = Trace::default();
        trace.add(EventKind::Compile, None, start..start + compile);
        trace.add(EventKind::Batches, None, batches_start..(self.clock)());
        trace
    }
}
