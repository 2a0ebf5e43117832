//! Running a pipeline, once or repeatedly.

mod animation;
pub mod handoff;
mod launch;
mod loaded;
mod prepare;
mod record;
mod reference;
mod sizing;

use tintype_compiler::fallback;
use tintype_device::Launcher;
use tintype_plan::{Verified, Watchdog};

use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::{Array, Binding, Call, Device, Diagnostic, DiagnosticKind, Error, Outcome, Pipeline, Prints};

pub use loaded::LoadedPlan;
use prepare::Prepared;
use sizing::Sizing;

/// Compiles a pipeline once and runs it many times, by keeping the last plan with its kernels and memory.
///
/// With the same pipeline and sizes, a run compiles, allocates and binds nothing, even if it alternates between up to
/// 8 sets of buffers. A change of pipeline, or of a param that an index or an extent depends on, makes it plan again,
/// and it reuses the kernels and the memory that still fit.
///
/// Once the sizes change, it compiles kernels for a [capacity](Call::capacity), which serve every size up to that. A
/// size that has come 8 times gets exact kernels. The results are the same either way.
///
/// ```
/// use tintype_runtime::{Array, Call, Device, DeviceOptions, Pipeline, Runner, Wait};
///
/// let pipeline = Pipeline::parse("input v: u16[N]\nf(x) = v(x) + 1\noutput f[N]")?;
/// let mut runner = Runner::new(&Device::open(DeviceOptions::default()).wait()?);
/// runner.compile(&pipeline, &Call::new().size("N", 2)).wait()?;
/// for frame in 0..3_u16 {
///     let data = Array::from(vec![frame; 2]);
///     let outcome = runner.run(&pipeline, &Call::new().input("v", &data)).wait()?;
///     assert_eq!(outcome.output("f")?.as_slice::<u16>()?, [frame + 1; 2]);
/// }
/// assert_eq!(runner.device().kernel_cache().stats().misses, 1);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub struct Runner {
    device: Device,
    /// Taken out while a run is under way, since one that fails or is cancelled may leave its buffers mapped.
    prepared: Option<Prepared>,
    sizing: Sizing,
}

impl Device {
    /// Runs a pipeline once. A [`Runner`] also keeps the plan and the buffers for the next run.
    pub async fn run(&self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        Runner::new(self).run(pipeline, call).await
    }
}

impl Runner {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), prepared: None, sizing: Sizing::default() }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The plan that it keeps, if it has one. The reference back end runs none. One for a capacity has the capacity's
    /// extents, and further params for the true sizes.
    pub fn plan(&self) -> Option<&Verified> {
        self.launcher().map(|launcher| launcher.program().plan())
    }

    /// Frees its device memory. Its next run allocates again, and compiles no more than it would have.
    pub fn free_memory(&mut self) {
        self.prepared = None;
    }

    /// Does now the compiling that the first run of `call` would, and gives the warnings. Sizes may stand for arrays.
    pub async fn compile(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Vec<Diagnostic>, Error> {
        let warnings = async {
            let binding = call.bind(pipeline)?.binding;
            let Some(executor) = self.device.executor.clone() else {
                return binding.check_schedule(self.device.limits());
            };
            match self.prepare(&executor, &binding).await {
                Ok(prepared) => Ok(self.prepared.insert(prepared).warnings.clone()),
                Err(error) => self.fall_back(&binding, error),
            }
        };
        warnings.await.map_err(|error| pipeline.report(call.context_or_none(), error))
    }

    /// Waits for the device only if there is an output to return, or a `print` or `require` to read.
    ///
    /// After a failed `require`, the contents of the output buffers mean nothing.
    pub async fn run(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        pipeline.deliver(call.context_or_none(), self.run_without_handlers(pipeline, call).await)
    }

    pub(crate) async fn run_without_handlers(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
    ) -> Result<Outcome, Error> {
        let bound = call.bind_with_data(pipeline)?;
        let Some(executor) = self.device.executor.clone() else {
            return reference::run(&bound, call, bound.binding.check_schedule(self.device.limits())?).await;
        };
        let mut prepared = self.prepare(&executor, &bound.binding).await;
        let mut may_have_failed_in_padding = false;
        loop {
            let mut ready = match prepared {
                Ok(ready) => ready,
                Err(error) => return reference::run(&bound, call, self.fall_back(&bound.binding, error)?).await,
            };
            let progress = call.progress_reporter(&ready.warnings);
            let (outputs, messages) = launch::run(&executor, &mut ready.launcher, &bound.ports, progress).await?;
            let (is_exact, warnings) = (ready.capacity.is_none(), ready.warnings.clone());
            self.prepared = Some(ready);
            match (is_exact, messages.failure.is_some()) {
                // Exact kernels have no padding, so their verdict stands.
                (false, true) => {
                    (prepared, may_have_failed_in_padding) =
                        (self.prepare_exact(&executor, &bound.binding).await, true);
                    continue;
                }
                (false, false) => self.sizing.count_run(&bound.binding),
                (true, false) if may_have_failed_in_padding => self.sizing.abandon_capacity(),
                (true, _) => {}
            }
            return check_messages(messages, &warnings).map(|prints| outcome(&bound, outputs, prints, warnings));
        }
    }

    pub(crate) fn launcher(&self) -> Option<&Launcher> {
        self.prepared.as_ref().map(|prepared| &prepared.launcher)
    }

    /// Decides whether the reference may take over after `error`, and gives the warnings for that. It may if the device
    /// was chosen automatically, and the cause is a compiler bug, a type that the device lacks, or a loop that the
    /// driver would cut short.
    fn fall_back(&self, binding: &Binding, error: Diagnostic) -> Result<Vec<Diagnostic>, Diagnostic> {
        let target = self.device.limits();
        if !self.device.may_fall_back {
            return Err(error);
        }
        if let Some(warning) = binding.pipeline().needs_cpu(target) {
            return Ok([binding.check_schedule(target)?, vec![warning]].concat());
        }
        if fallback::may_work_around(&error) {
            return Ok(vec![fallback::warning(error, "the reference back end ran it on the CPU")]);
        }
        let may_be_long_loop = error.kind == DiagnosticKind::Limit && target.quirks.max_loop_iterations.is_some();
        // If planning succeeds, the error came from a later phase.
        if !may_be_long_loop || binding.compile(target).is_ok() {
            return Err(error);
        }
        // This fails again if the limit was another one.
        let mut warnings = binding.compile(target.with_watchdog(Watchdog::NONE).without_quirks())?.warnings;
        let message = format!("{}, so this falls back to the reference back end on the CPU", error.message);
        warnings.push(Diagnostic::limit(error.span, message).into_warning());
        Ok(warnings)
    }
}

/// `outputs` are those that have no buffers.
fn outcome(bound: &BoundCall, outputs: Vec<Array>, prints: Prints, warnings: Vec<Diagnostic>) -> Outcome {
    let names = bound.ports.returned_names(bound.binding.pipeline().outputs().iter().map(|output| &output.name));
    Outcome { outputs, prints, warnings, names }
}
