//! Compiles, checks and times candidates, all on the same data.

use std::time::Duration;

use tintype_compiler::explain::evaluated_funcs;
use tintype_device::timing::time_dispatches;
use tintype_ir::FuncId;

use super::check::{Checker, Verdict};
use crate::{
    Buffer, Call, Device, Diagnostic, DiagnosticKind, Error, Imports, Pipeline, Runner, ScheduleChoice, random,
};

/// Runs rotate through sets of inputs and outputs, up to this many bytes, so that they don't run from the GPU's cache.
const ROTATION_BYTES: usize = 120_000_000;
const MAX_SETS: usize = 8;
pub const BATCH: Duration = Duration::from_millis(5);
const BATCHES: usize = 2;
const TIMESTAMPED_RUNS: usize = 3;
const MAX_RUNS: u32 = 2000;
/// A run this long is timed well enough by itself.
const SLOW_RUN: Duration = Duration::from_millis(250);

pub struct Candidate {
    pipeline: Pipeline,
    runner: Runner,
}

#[derive(Clone)]
pub struct Times {
    pub total: Duration,
    /// With the Funcs that each evaluates. Empty if the device has no timestamps.
    kernels: Vec<(Vec<FuncId>, Duration)>,
}

/// A coarse clock may give times of 0.
pub fn ratio_of(time: Duration, to: Duration) -> f64 {
    let [time, to] = [time, to].map(|time| time.max(Duration::from_nanos(1)));
    time.div_duration_f64(to)
}

impl Times {
    pub fn scaled_to(mut self, total: Duration) -> Self {
        let factor = ratio_of(total, self.total);
        self.kernels.iter_mut().for_each(|kernel| kernel.1 = kernel.1.mul_f64(factor));
        Self { total, ..self }
    }

    /// The time of all the kernels of a root Func.
    pub fn of(&self, func: FuncId) -> Option<Duration> {
        let own = self.kernels.iter().filter(|kernel| kernel.0.contains(&func));
        own.map(|kernel| kernel.1).reduce(|all, next| all + next)
    }
}

pub struct Harness<'a> {
    device: Device,
    /// Each with buffers of its own for the inputs and the outputs.
    sets: Vec<Call<'a>>,
    checker: Checker,
    /// The runs in a batch, and about how long they take.
    batch_size: (u32, Duration),
}

impl<'a> Harness<'a> {
    /// Also gives the pipeline as it is, whose outputs are the expected ones.
    pub async fn new(device: &Device, pipeline: &Pipeline, call: &Call<'a>) -> Result<(Self, Candidate), Error> {
        let bound = call.bind(pipeline)?;
        let inputs = random::fill_inputs(&bound).await?;
        let checker = Checker::new(device, pipeline, bound.binding.arguments())?;
        let bytes = inputs.iter().map(|array| array.bytes().len()).sum::<usize>() + checker.bytes();
        let set = |_| {
            let named = pipeline.inputs().iter().zip(&inputs);
            let call = named.fold(call.clone(), |call, (port, array)| {
                call.input_buffer(&port.name, &Buffer::from(array.as_ref().clone()))
            });
            checker.with_outputs(call.schedule(ScheduleChoice::File), &checker.new_outputs())
        };
        let count = if device.is_cpu() { 1 } else { ROTATION_BYTES.div_ceil(bytes.max(1)).min(MAX_SETS) };
        let sets: Vec<Call> = (0..count).map(set).collect();
        let mut first = Candidate { pipeline: pipeline.clone(), runner: Runner::new(device) };
        first.runner.run(pipeline, &checker.with_outputs(sets[0].clone(), checker.expected())).await?;
        Ok((Self { device: device.clone(), sets, checker, batch_size: (MAX_RUNS, BATCH) }, first))
    }

    /// Gives every candidate's batches the same number of runs, unless it is far slower than `run`. Submitting and
    /// waiting take a few percent of a batch, which would otherwise hide small differences.
    pub fn set_batch_size(&mut self, run: Duration, batch: Duration) {
        self.batch_size = ((ratio_of(batch, run) as u32).clamp(1, MAX_RUNS), batch);
    }

    /// `None` for a source that is missing or refused. An error is a bug in the compiler.
    pub async fn compile(
        &self,
        sources: Vec<Option<String>>,
        imports: &Imports,
    ) -> Vec<Option<Result<Candidate, Diagnostic>>> {
        let (device, call) = (&self.device, &self.sets[0]);
        let compile = async |source: Option<String>| {
            let (pipeline, mut runner) = match Pipeline::parse_with(&source?, imports) {
                Ok(pipeline) => (pipeline, Runner::new(device)),
                Err(error) => {
                    return Some(Err(Diagnostic::bug(format_args!("its own schedule doesn't parse: {error}"))));
                }
            };
            let compiled = runner.compile(&pipeline, call).await;
            let diagnostics = compiled.as_ref().unwrap_or_else(|error| &error.diagnostics);
            match diagnostics.iter().find(|diagnostic| diagnostic.is_bug()) {
                Some(bug) => Some(Err(bug.clone())),
                // It has no plan if it fell back to another back end.
                None => (compiled.is_ok() && runner.plan().is_some()).then_some(Ok(Candidate { pipeline, runner })),
            }
        };
        #[cfg(not(target_family = "wasm"))]
        return tintype_device::sync::compile_in_parallel(sources, |source| pollster::block_on(compile(source)));
        #[cfg(target_family = "wasm")]
        {
            let mut candidates = Vec::new();
            for source in sources {
                candidates.push(compile(source).await);
            }
            candidates
        }
    }

    /// `None` if the device can't run it, for example for lack of memory.
    pub async fn check(&mut self, candidate: &mut Candidate) -> Result<Option<Verdict>, Error> {
        let found = self.checker.new_outputs();
        match candidate.runner.run(&candidate.pipeline, &self.checker.with_outputs(self.sets[0].clone(), &found)).await
        {
            Ok(_) => self.checker.compare(&found).await.map(Some),
            Err(error) if self.device.is_lost() => Err(error),
            Err(error) => Ok(matches!(error.kind(), DiagnosticKind::Requirement | DiagnosticKind::Internal)
                .then_some(Verdict::Wrong)),
        }
    }

    /// Runs a candidate until it is as fast as `known`, or for `timeout`, since an idle device lowers its clock rate.
    pub async fn warm_up(
        &self,
        candidate: &mut Candidate,
        known: Duration,
        timeout: Duration,
        clock: &impl Fn() -> Duration,
    ) -> Result<Duration, Error> {
        let end = clock() + timeout;
        loop {
            let time = self.time(candidate, clock).await?.total;
            if time <= known.mul_f64(1.05) || clock() >= end {
                return Ok(time);
            }
        }
    }

    /// The best of a few short batches, or one slow run.
    pub async fn time(
        &self,
        Candidate { pipeline, runner }: &mut Candidate,
        clock: &impl Fn() -> Duration,
    ) -> Result<Times, Error> {
        self.device.finish().await?;
        let start = clock();
        runner.run(pipeline, &self.sets[0]).await?;
        self.device.finish().await?;
        let slow = Some(clock() - start).filter(|&run| run >= SLOW_RUN);
        let (set_count, batch_count, timestamped) =
            if slow.is_some() { (1, 0, 1) } else { (self.sets.len(), BATCHES, TIMESTAMPED_RUNS) };
        for set in &self.sets[1..set_count] {
            runner.run(pipeline, set).await?;
        }
        let (mut runs, mut total, mut batches) = (1u32, slow.unwrap_or(Duration::MAX), 0);
        let (wanted, longest) = (self.batch_size.0, 2 * self.batch_size.1);
        self.device.finish().await?;
        while batches < batch_count {
            let start = clock();
            if let Some((executor, launcher)) = self.device.executor.as_ref().zip(runner.launcher()) {
                // In several submissions, so that the device runs one while the next is recorded.
                let rotation: Vec<_> = launcher.recent_sets(set_count).iter().cycle().take(runs as usize).collect();
                for chunk in rotation.chunks(rotation.len().div_ceil(8)) {
                    launcher.program().submit(executor, chunk).await?;
                }
                executor.finish().await?;
            } else {
                for _ in 0..runs {
                    runner.run(pipeline, &self.sets[0]).await?;
                }
            }
            let elapsed = clock() - start;
            if runs < wanted && elapsed < longest {
                runs = (runs * (ratio_of(longest, elapsed) as u32).clamp(2, 64)).min(wanted);
            } else {
                (total, batches) = (total.min(elapsed / runs), batches + 1);
            }
        }
        let mut timed = Vec::new();
        if let Some((executor, launcher)) = self.device.executor.as_ref().zip(runner.launcher()) {
            let sets = Vec::from_iter(launcher.recent_sets(set_count).iter().cycle().take(timestamped));
            timed = time_dispatches(executor, launcher.program(), &sets).await?;
        } else {
            for _ in 0..timestamped {
                let profiled = runner.profile_on_cpu(pipeline, &self.sets[0], clock).await?;
                timed.extend(profiled.into_iter().flat_map(|(_, profile)| profile.dispatches));
            }
        }
        let fastest = |(index, kernel): (usize, &tintype_plan::Kernel)| {
            Some((
                evaluated_funcs(kernel),
                timed.iter().filter(|timed| timed.kernel == index).map(|timed| timed.duration).min()?,
            ))
        };
        let kernels = runner.plan().into_iter().flat_map(|plan| plan.kernels.iter().enumerate());
        Ok(Times { total, kernels: kernels.filter_map(fastest).collect() })
    }
}

/// How many candidates are compiled at once.
pub fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(16))
}
