//! Running a pipeline, once or again and again.

use tintype_compiler::compile::Options;
use tintype_compiler::ir::Arguments;
use tintype_compiler::plan::Messages;
use tintype_compiler::reference;

use crate::gpu::{Gpu, Job, Kernels, Pool};
use crate::{Array, Call, Device, Diagnostic, Error, Pipeline, ScheduleChoice};

/// The lines from `print` and `print_when`, in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prints {
    pub lines: Vec<String>,
    /// How many more there were than one run keeps.
    pub dropped: u64,
}

/// The results of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// In the order of [`Pipeline::outputs`].
    pub outputs: Vec<Array>,
    pub prints: Prints,
    /// The warnings beyond [`Pipeline::warnings`].
    pub warnings: Vec<Diagnostic>,
}

/// Runs pipelines on a device, and keeps the last run's plan and buffers.
///
/// With the same pipeline, sizes and params, a run compiles, allocates and binds nothing. After a change it plans
/// again, and reuses the kernels and the buffers that still fit.
pub struct Runner {
    device: Device,
    last: Option<Prepared>,
}

struct Prepared {
    pipeline: Pipeline,
    arguments: Arguments,
    schedule: ScheduleChoice,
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

    pub async fn run(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        let (arguments, inputs) = call.bind_data(pipeline.ir())?;
        let Some(gpu) = self.device.gpu.clone() else {
            let warnings = pipeline.judge_schedule(&arguments, call.schedule, self.device.limits())?;
            return conclude(reference::run(pipeline.ir(), &arguments, &inputs)?, warnings);
        };
        // Held apart until the run ends, since one that fails or is cancelled may leave buffers mapped.
        let prepared = self.take_prepared(&gpu, pipeline, arguments, call.schedule).await?;
        let outcome = prepared.job.run(&gpu, &inputs).await?;
        let warnings = prepared.warnings.clone();
        self.last = Some(prepared);
        conclude(outcome, warnings)
    }

    async fn take_prepared(
        &mut self,
        gpu: &Gpu,
        pipeline: &Pipeline,
        arguments: Arguments,
        schedule: ScheduleChoice,
    ) -> Result<Prepared, Diagnostic> {
        let unchanged = |last: &mut Prepared| {
            last.pipeline.is(pipeline) && last.arguments == arguments && last.schedule == schedule
        };
        if let Some(last) = self.last.take_if(unchanged) {
            return Ok(last);
        }
        let compiled = pipeline.compile(&arguments, schedule, self.device.limits())?;
        let kernels = Kernels::load(gpu, compiled.plan, Options { limits: self.device.limits(), schedule }).await?;
        let pool = self.last.take().map_or_else(Pool::default, |last| last.job.recycle());
        let job = Job::new(gpu, kernels, &arguments, pool).await?;
        Ok(Prepared { pipeline: pipeline.clone(), arguments, schedule, warnings: compiled.warnings, job })
    }
}

pub(crate) fn conclude(outcome: reference::Outcome, warnings: Vec<Diagnostic>) -> Result<Outcome, Error> {
    let Messages { prints, dropped_prints, failure } = outcome.messages;
    let prints = Prints { lines: prints, dropped: dropped_prints };
    match failure {
        Some(failure) => Err(Error { diagnostics: warnings.into_iter().chain([failure]).collect(), prints }),
        None => Ok(Outcome { outputs: outcome.outputs, prints, warnings }),
    }
}
