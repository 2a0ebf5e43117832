//! Running a pipeline, once or again and again.

use std::sync::Arc;

use tintype_compiler::compile::Options;
use tintype_compiler::fallback;
use tintype_cpu::reference;
use tintype_ir::Arguments;
use tintype_ir::diagnostic::DiagnosticKind;
use tintype_plan::{Messages, Watchdog};

use crate::buffer::Access;
use crate::call::Bound;
use crate::gpu::{Gpu, Job, Kernels, Operands, Pool, Resident};
use crate::{Array, Call, Context, Device, Diagnostic, Dirty, Error, Pipeline, ScheduleChoice};

/// The lines from `print` and `print_when`, in any order. A run keeps up to 65,536.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prints {
    /// Empty if a [print handler](Context::on_print) took them.
    pub lines: Vec<String>,
    /// How many more there were than one run keeps.
    pub dropped: u64,
}

/// The results of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// In the order of [`Pipeline::outputs`], leaving out those that went into [buffers](Call::output_buffer).
    pub outputs: Vec<Array>,
    pub prints: Prints,
    /// The warnings beyond [`Pipeline::warnings`].
    pub warnings: Vec<Diagnostic>,
}

/// Compiles a pipeline once and runs it many times, by keeping the last plan with its kernels and memory.
///
/// With the same pipeline and sizes, a run compiles, allocates and binds nothing, even if it takes turns with up to 8
/// sets of buffers. A change of those, or of a param that an index or an extent depends on, makes it plan again, and
/// it reuses the kernels and the memory that still fit.
///
/// ```
/// use tintype_runtime::{Array, Call, Device, DeviceOptions, Pipeline, Runner, Type, Wait};
///
/// let pipeline = Pipeline::parse("input v: u8[N]\nf(x) = v(x) + 1\noutput f[N]")?;
/// let mut runner = Runner::new(&Device::open(DeviceOptions::default()).wait()?);
/// runner.compile(&pipeline, &Call::new().size("N", 2)).wait()?;
/// for frame in 0..3 {
///     let data = Array::from_bytes(Type::U8, vec![2], vec![frame; 2]).unwrap();
///     let outcome = runner.run(&pipeline, &Call::new().input("v", &data)).wait()?;
///     assert_eq!(outcome.outputs[0].bytes(), [frame + 1; 2]);
/// }
/// assert_eq!(runner.device().kernel_cache().stats().misses, 1);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub struct Runner {
    device: Device,
    last: Option<Prepared>,
}

struct Prepared {
    pipeline: Pipeline,
    arguments: Arguments,
    schedule: ScheduleChoice,
    /// Which inputs and outputs are the caller's buffers.
    is_resident: Vec<bool>,
    warnings: Vec<Diagnostic>,
    job: Job,
}

impl Runner {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), last: None }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Does now the compiling that the first run of `call` would, and gives the warnings. Sizes may stand for arrays.
    pub async fn compile(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Vec<Diagnostic>, Error> {
        let warnings = async {
            let bound = call.bind(pipeline.ir())?;
            let Some(gpu) = self.device.gpu.clone() else {
                return pipeline.judge_schedule(&bound.arguments, call.schedule, self.device.limits());
            };
            match self.take_prepared(&gpu, pipeline, &bound, call.schedule).await {
                Ok(prepared) => Ok(self.last.insert(prepared).warnings.clone()),
                Err(refusal) => self.fall_back(pipeline, &bound, call.schedule, refusal),
            }
        };
        warnings.await.map_err(|error| pipeline.fail(call.context_or(Context::none()), error))
    }

    /// Waits for the device only if there is an output to return, or a `print` or `require` to hear from.
    ///
    /// After a failed `require`, the contents of the output buffers mean nothing.
    pub async fn run(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        pipeline.deliver(call.context_or(Context::none()), self.run_unhandled(pipeline, call).await)
    }

    /// Records a run into the caller's `encoder`; [`Buffer::wrap`](crate::Buffer::wrap) has an example.
    ///
    /// Every output must be a buffer, and every input a buffer or its default. The outputs count as written from now
    /// on, so submit the encoder before any use of the buffers but another `record`.
    pub async fn record(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<(), Error> {
        let recorded = async {
            let bound = call.bind_data(pipeline.ir())?;
            let (gpu, backend) =
                (self.device.gpu.clone().filter(|gpu| gpu.wgpu().is_some()), self.device.info().backend);
            let gpu =
                gpu.ok_or_else(|| Diagnostic::error(None, format!("the {backend} back end can't record a run")))?;
            check_recordable(pipeline, &bound)?;
            let (prepared, residents) = self.take_bound(&gpu, pipeline, &bound, call.schedule).await?;
            let operands = Operands { arrays: &bound.arrays, residents: &residents };
            if prepared.job.program.plan().is_streamed() {
                return Err(self.device.over_budget("a recorded run"));
            }
            prepared.job.lend(&residents);
            mark_written(&bound);
            gpu.record_into("record the pipeline", encoder, |into| prepared.job.record(&gpu, into, &operands)).await?;
            self.last = Some(prepared);
            Ok::<(), Diagnostic>(())
        };
        recorded.await.map_err(|error| pipeline.fail(call.context_or(Context::none()), error))
    }

    /// What the last [recorded](Self::record) run printed, or its failed `require`. Submit its encoder first.
    pub async fn recorded_messages(&mut self, context: &Context) -> Result<Prints, Error> {
        let Some((gpu, prepared)) = self.device.gpu.as_ref().zip(self.last.take()) else {
            return Ok(Prints::default());
        };
        let messages = prepared.job.messages(gpu).await.map_err(|error| prepared.pipeline.fail(context, error))?;
        let result = conclude(reference::Outcome { outputs: vec![], messages }, vec![]);
        Ok(self.last.insert(prepared).pipeline.deliver(context, result)?.prints)
    }

    pub(crate) async fn run_unhandled(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        let bound = call.bind_data(pipeline.ir())?;
        let Some(gpu) = self.device.gpu.clone() else {
            let warnings = pipeline.judge_schedule(&bound.arguments, call.schedule, self.device.limits())?;
            return conclude(run_on_host(pipeline, &bound, call.progress(&warnings)).await?, warnings);
        };
        // Held apart until the run ends, since one that fails or is cancelled may leave buffers mapped.
        let (prepared, residents) = match self.take_bound(&gpu, pipeline, &bound, call.schedule).await {
            Ok(ready) => ready,
            Err(refusal) => {
                let warnings = self.fall_back(pipeline, &bound, call.schedule, refusal)?;
                return conclude(run_on_host(pipeline, &bound, call.progress(&warnings)).await?, warnings);
            }
        };
        let operands = Operands { arrays: &bound.arrays, residents: &residents };
        // Once for a run that is cancelled part of the way, and again for a thread that has read them meanwhile.
        mark_written(&bound);
        let submitted = prepared.job.submit(&gpu, &operands, call.progress(&prepared.warnings)).await;
        mark_written(&bound);
        let outcome = prepared.job.results(&gpu, &operands, submitted?).await?;
        conclude(outcome, self.last.insert(prepared).warnings.clone())
    }

    /// The warnings for running on the CPU instead, if the device may, and the cause is a long loop or a compiler bug.
    fn fall_back(
        &self,
        pipeline: &Pipeline,
        bound: &Bound,
        schedule: ScheduleChoice,
        refusal: Diagnostic,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let limits = self.device.limits();
        let compile =
            |limits| pipeline.compile(&bound.arguments, schedule, limits, |port| bound.buffers[port].is_some());
        if self.device.may_fall_back && fallback::may_work_around(&refusal) {
            return Ok(vec![fallback::warning(refusal, "the reference back end ran it on the CPU")]);
        }
        let may_be_a_long_loop = refusal.kind == DiagnosticKind::Limit && limits.quirks.max_loop_iterations.is_some();
        if !self.device.may_fall_back || !may_be_a_long_loop || compile(limits).is_ok() {
            return Err(refusal);
        }
        let mut warnings = compile(limits.with_watchdog(Watchdog::NONE).without_quirks())?.warnings;
        let message = format!("{}, so this falls back to the reference back end on the CPU", refusal.message);
        warnings.push(Diagnostic::warning(refusal.span, message));
        Ok(warnings)
    }

    /// The plan that it keeps, if it runs on a GPU, for tools that work with the compiler itself.
    #[doc(hidden)]
    pub fn plan(&self) -> Option<&tintype_plan::Plan> {
        self.job().map(|job| job.program.plan())
    }

    /// The job of the last run on a GPU.
    pub(crate) fn job(&self) -> Option<&Job> {
        self.last.as_ref().map(|last| &last.job)
    }

    /// A job that is bound to the call's buffers, which are up to date on the device.
    async fn take_bound(
        &mut self,
        gpu: &Arc<Gpu>,
        pipeline: &Pipeline,
        bound: &Bound<'_>,
        schedule: ScheduleChoice,
    ) -> Result<(Prepared, Vec<Option<Arc<Resident>>>), Diagnostic> {
        let mut prepared = self.take_prepared(gpu, pipeline, bound, schedule).await?;
        let mut residents = vec![None; bound.buffers.len()];
        for (port, buffer) in bound.buffers.iter().enumerate() {
            if let Some(buffer) = buffer {
                let access = if port < bound.arrays.len() { Access::Read } else { Access::Overwrite };
                residents[port] = Some(buffer.on_device(gpu, access).await?);
            }
        }
        prepared.job.bind(gpu, &residents).await?;
        Ok((prepared, residents))
    }

    async fn take_prepared(
        &mut self,
        gpu: &Gpu,
        pipeline: &Pipeline,
        bound: &Bound<'_>,
        schedule: ScheduleChoice,
    ) -> Result<Prepared, Diagnostic> {
        let is_resident: Vec<_> = bound.buffers.iter().map(Option::is_some).collect();
        let unchanged = |last: &mut Prepared| {
            last.pipeline.is(pipeline)
                && (last.schedule, &last.is_resident) == (schedule, &is_resident)
                && (last.arguments == bound.arguments
                    || pipeline.shares_a_plan(&last.arguments, &bound.arguments)
                        && last.job.program.set_params(gpu, &bound.arguments))
        };
        if let Some(last) = self.last.take_if(unchanged) {
            return Ok(Prepared { pipeline: pipeline.clone(), arguments: bound.arguments.clone(), ..last });
        }
        let (arguments, limits) = (bound.arguments.clone(), self.device.limits());
        let compiled = pipeline.compile(&arguments, schedule, limits, |port| is_resident[port])?;
        let kernels = Kernels::load(gpu, compiled.plan, Options { target: limits, schedule }).await?;
        let was_another = self.last.as_ref().is_some_and(|last| !last.pipeline.is(pipeline));
        let pool = self.last.take().map_or_else(Pool::default, |last| last.job.recycle());
        if was_another {
            pool.clear(gpu).await?;
        }
        let job = Job::new(gpu, kernels, &arguments, |port| is_resident[port], pool).await?;
        Ok(Prepared { pipeline: pipeline.clone(), arguments, schedule, is_resident, warnings: compiled.warnings, job })
    }
}

fn mark_written(bound: &Bound) {
    bound.output_buffers().iter().flatten().for_each(|buffer| buffer.set_dirty(Dirty::DEVICE));
}

/// Arrays are copied at once, and not in the encoder's order, so two recorded runs would see the same ones.
fn check_recordable(pipeline: &Pipeline, bound: &Bound) -> Result<(), Diagnostic> {
    let defaults = pipeline.ir().inputs().zip(&bound.arrays).map(|((_, input), array)| {
        input.default.as_ref().zip(*array).is_some_and(|(default, array)| std::ptr::eq(default, array))
    });
    let ports = pipeline.inputs().iter().chain(pipeline.outputs()).zip(defaults.chain(std::iter::repeat(false)));
    match ports.zip(&bound.buffers).find(|((_, is_default), buffer)| buffer.is_none() && !is_default) {
        Some(((port, _), _)) => {
            Err(Diagnostic::error(port.span, format!("a recorded run needs a buffer for `{}`", port.name)))
        }
        None => Ok(()),
    }
}

async fn run_on_host(
    pipeline: &Pipeline,
    bound: &Bound<'_>,
    progress: Option<impl Fn(f64, f64)>,
) -> Result<reference::Outcome, Diagnostic> {
    bound.output_buffers().iter().flatten().try_for_each(|buffer| buffer.check())?;
    let mut fetched = vec![None; bound.arrays.len()];
    for (contents, buffer) in fetched.iter_mut().zip(bound.input_buffers()) {
        if let Some(buffer) = buffer {
            *contents = Some(buffer.on_host().await?);
        }
    }
    let inputs: Vec<_> =
        bound.arrays.iter().zip(&fetched).filter_map(|(array, own)| array.or(own.as_deref())).collect();
    let progress = move |done, total| progress.iter().for_each(|report| report(done, total));
    let mut outcome = reference::run_with_progress(pipeline.ir(), &bound.arguments, &inputs, &progress)?;
    for (output, buffer) in std::mem::take(&mut outcome.outputs).into_iter().zip(bound.output_buffers()) {
        match buffer {
            Some(buffer) => buffer.replace(output)?,
            None => outcome.outputs.push(output),
        }
    }
    Ok(outcome)
}

pub(crate) fn conclude(outcome: reference::Outcome, warnings: Vec<Diagnostic>) -> Result<Outcome, Error> {
    let Messages { prints, dropped_prints, failure } = outcome.messages;
    let prints = Prints { lines: prints, dropped: dropped_prints };
    match failure {
        Some(failure) => Err(Error { diagnostics: warnings.into_iter().chain([failure]).collect(), prints }),
        None => Ok(Outcome { outputs: outcome.outputs, prints, warnings }),
    }
}
