//! Running a pipeline, once or repeatedly.

mod animation;
mod launch;
mod loaded;
mod record;
mod reference;

use tintype_compiler::fallback;
use tintype_device::{Executable, Executor, Launcher, Pool};
use tintype_plan::{Verified, Watchdog};

use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::{Array, Binding, Call, Device, Diagnostic, DiagnosticKind, Error, Outcome, Pipeline, Prints};

pub use loaded::LoadedPlan;

/// Compiles a pipeline once and runs it many times, by keeping the last plan with its kernels and memory.
///
/// With the same pipeline and sizes, a run compiles, allocates and binds nothing, even if it alternates between up to
/// 8 sets of buffers. A change of those, or of a param that an index or an extent depends on, makes it plan again, and
/// it reuses the kernels and the memory that still fit.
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
}

/// A plan with its kernels and memory, and the binding whose params it holds.
struct Prepared {
    binding: Binding,
    warnings: Vec<Diagnostic>,
    launcher: Launcher,
}

impl Device {
    /// Runs a pipeline once. A [`Runner`] also keeps the plan and the buffers for the next run.
    pub async fn run(&self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        Runner::new(self).run(pipeline, call).await
    }
}

impl Runner {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), prepared: None }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The plan that it keeps, if it has one. The reference back end runs none.
    pub fn plan(&self) -> Option<&Verified> {
        self.launcher().map(|launcher| launcher.program().plan())
    }

    /// Does now the compiling that the first run of `call` would, and gives the warnings. Sizes may stand for arrays.
    pub async fn compile(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Vec<Diagnostic>, Error> {
        let warnings = async {
            let binding = call.bind(pipeline)?.binding;
            let Some(executor) = self.device.executor.clone() else {
                return binding.check_schedule(self.device.limits());
            };
            match self.take_launcher(&executor, &binding).await {
                Ok((launcher, warnings)) => {
                    self.prepared = Some(Prepared { binding, warnings: warnings.clone(), launcher });
                    Ok(warnings)
                }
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
        let (mut launcher, warnings) = match self.take_launcher(&executor, &bound.binding).await {
            Ok(prepared) => prepared,
            Err(error) => return reference::run(&bound, call, self.fall_back(&bound.binding, error)?).await,
        };
        let (outputs, messages) =
            launch::run(&executor, &mut launcher, &bound.ports, call.progress_reporter(&warnings)).await?;
        let outcome =
            check_messages(messages, &warnings).map(|prints| outcome(&bound, outputs, prints, warnings.clone()));
        self.prepared = Some(Prepared { binding: bound.binding, warnings, launcher });
        outcome
    }

    pub(crate) fn launcher(&self) -> Option<&Launcher> {
        self.prepared.as_ref().map(|prepared| &prepared.launcher)
    }

    /// Takes out the launcher that it keeps if that serves `binding`, and otherwise compiles one from its memory.
    /// Either way the launcher has the binding's params, and comes with the plan's warnings.
    async fn take_launcher(
        &mut self,
        executor: &Executor,
        binding: &Binding,
    ) -> Result<(Launcher, Vec<Diagnostic>), Diagnostic> {
        let params = &binding.arguments().params;
        let can_reuse = |last: &mut Prepared| {
            last.binding.shares_plan_with(binding)
                && (last.binding.arguments().params == *params
                    || last.launcher.program().try_set_params(executor, params))
        };
        if let Some(Prepared { launcher, warnings, .. }) = self.prepared.take_if(can_reuse) {
            return Ok((launcher, warnings));
        }
        let target = self.device.limits();
        let compiled = binding.compile(target)?;
        let executable = Executable::compile(executor, compiled.plan, &target, binding.schedule()).await?;
        let mut pool = Pool::default();
        if let Some(Prepared { binding: last, launcher, .. }) = self.prepared.take() {
            pool = launcher.recycle();
            if !last.pipeline().is_same_as(binding.pipeline()) {
                pool.clear(executor).await?;
            }
        }
        let launcher = Launcher::new(executor, executable, params, |port| binding.is_resident(port), pool).await?;
        Ok((launcher, compiled.warnings))
    }

    /// Decides whether the reference may take over after `error`, and gives the warnings for that. It may if the device
    /// was chosen automatically, and the cause is a compiler bug or a loop that the driver would cut short.
    fn fall_back(&self, binding: &Binding, error: Diagnostic) -> Result<Vec<Diagnostic>, Diagnostic> {
        let target = self.device.limits();
        if !self.device.may_fall_back {
            return Err(error);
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
