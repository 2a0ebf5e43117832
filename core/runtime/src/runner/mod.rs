//! Running a pipeline, once or repeatedly.

mod animation;
mod cpu;
pub mod handoff;
pub(crate) mod host_arrays;
mod launch;
mod loaded;
mod prepare;
mod record;
mod reference;
mod sizing;
#[cfg(all(feature = "cuda", any(target_os = "linux", target_os = "windows")))]
pub mod stream;

use std::time::Duration;

use tintype_compiler::fallback;
use tintype_device::Launcher;
use tintype_device::cpu::Profile;
use tintype_plan::Verified;

use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::{Array, Binding, Call, Device, Diagnostic, Error, Outcome, Pipeline, Prints};

pub use cpu::CpuRunner;
use host_arrays::Destinations;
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
/// size that has come 8 times gets exact kernels. The results are the same either way. The CPU back end, where a
/// capacity costs a copy, chooses one itself only for inputs and outputs of up to 32 MiB.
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
    /// For the CPU back end, and for what a GPU leaves to it.
    cpu: CpuRunner,
}

impl Device {
    /// Runs a pipeline once. A [`Runner`] also keeps the plan and the buffers for the next run.
    pub async fn run(&self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        Runner::new(self).run(pipeline, call).await
    }
}

impl Runner {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), prepared: None, sizing: Sizing::default(), cpu: CpuRunner::of(device) }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The plan that it keeps, if it has one. The reference back end runs none. One for a capacity has the capacity's
    /// extents, and further params for the true sizes.
    pub fn plan(&self) -> Option<&Verified> {
        if self.device.is_cpu() { self.cpu.plan() } else { self.launcher().map(|launcher| launcher.program().plan()) }
    }

    /// Frees its device memory. Its next run allocates again, and compiles no more than it would have.
    pub fn free_memory(&mut self) {
        self.prepared = None;
        self.cpu.free_memory();
    }

    /// Does now the compiling that the first run of `call` would, and gives the warnings. Sizes may stand for arrays.
    pub async fn compile(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Vec<Diagnostic>, Error> {
        let warnings = async {
            let binding = call.bind(pipeline)?.binding;
            let error = match self.device.executor.clone() {
                None => None,
                Some(executor) => match self.prepare(&executor, &binding).await {
                    Ok(prepared) => return Ok(self.prepared.insert(prepared).warnings.clone()),
                    Err(error) => Some(error),
                },
            };
            self.prepare_host(&binding, error).map(|(_, warnings)| warnings)
        };
        warnings.await.map_err(|error| pipeline.report(call.context_or_none(), error))
    }

    /// Waits for the device only if there is an output to return, or a `print` or `require` to read.
    ///
    /// After a failed `require`, the contents of the output buffers mean nothing.
    pub async fn run(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        self.run_into(pipeline, call, &mut []).await
    }

    /// Like [`run`](Self::run), but the named outputs go into the caller's memory, and are left out of the outcome. The
    /// CPU back end computes them there.
    ///
    /// Each slice must be as long as its output's dense elements, and may hold anything.
    ///
    /// ```
    /// use tintype_runtime::{ArrayView, Call, Device, Pipeline, Runner, Type, Wait};
    ///
    /// let pipeline = Pipeline::parse("input v: u8[N]\nf(x) = v(x) * 2\noutput f[N]")?;
    /// let (input, mut output) = ([1, 2, 3], [0; 3]);
    /// let call = Call::new().input_view("v", ArrayView::new(Type::U8, &[3], &input)?);
    /// Runner::new(&Device::cpu()).run_into(&pipeline, &call, &mut [("f", &mut output)]).wait()?;
    /// assert_eq!(output, [2, 4, 6]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn run_into(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        outputs: &mut [(&str, &mut [u8])],
    ) -> Result<Outcome, Error> {
        pipeline.deliver(call.context_or_none(), self.run_without_handlers(pipeline, call, outputs).await)
    }

    pub(crate) async fn run_without_handlers(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        outputs: &mut [(&str, &mut [u8])],
    ) -> Result<Outcome, Error> {
        let bound = call.bind_with_data(pipeline)?;
        let destinations = host_arrays::destinations(&bound, outputs)?;
        let Some(executor) = self.device.executor.clone() else {
            return self.run_on_host(&bound, call, destinations, None).await;
        };
        let mut prepared = self.prepare(&executor, &bound.binding).await;
        let mut may_have_failed_in_padding = false;
        loop {
            let mut ready = match prepared {
                Ok(ready) => ready,
                Err(error) => return self.run_on_host(&bound, call, destinations, Some(error)).await,
            };
            let progress = call.checkpoint(&ready.warnings);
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
            let mut outcome = outcome(&bound, outputs, check_messages(messages, &warnings)?, warnings);
            host_arrays::move_into(destinations, &bound.ports, &mut outcome);
            return Ok(outcome);
        }
    }

    pub(crate) fn launcher(&self) -> Option<&Launcher> {
        self.prepared.as_ref().map(|prepared| &prepared.launcher)
    }

    /// On the CPU back end, runs `call` once more, with outputs of its own, and times the kernels.
    pub(crate) async fn profile_on_cpu(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        clock: &impl Fn() -> Duration,
    ) -> Result<Option<(Verified, Profile)>, Diagnostic> {
        let bound = call.bind_with_data(pipeline)?;
        if !self.device.is_cpu() || self.prepare_host(&bound.binding, None)?.0 != Host::Cpu {
            return Ok(None);
        }
        let profile = self.cpu.profile(&bound, call, clock).await?;
        Ok(self.cpu.plan().cloned().zip(Some(profile)))
    }

    async fn run_on_host(
        &mut self,
        bound: &BoundCall<'_>,
        call: &Call<'_>,
        destinations: Destinations<'_>,
        gpu_error: Option<Diagnostic>,
    ) -> Result<Outcome, Error> {
        match self.prepare_host(&bound.binding, gpu_error)? {
            (Host::Cpu, warnings) => self.cpu.run_prepared(bound, call, destinations, warnings).await,
            (Host::Reference, warnings) => {
                let mut outcome = reference::run(bound, call, warnings).await?;
                host_arrays::move_into(destinations, &bound.ports, &mut outcome);
                Ok(outcome)
            }
        }
    }

    /// Gets ready for a run on a device that is no GPU, or for one that a GPU has refused with `gpu_error`.
    fn prepare_host(
        &mut self,
        binding: &Binding,
        gpu_error: Option<Diagnostic>,
    ) -> Result<(Host, Vec<Diagnostic>), Diagnostic> {
        let mut warnings = match gpu_error {
            Some(error) => self.fall_back(binding, error)?,
            None if !self.device.is_cpu() => {
                return Ok((Host::Reference, binding.check_schedule(self.device.limits())?));
            }
            None => self.device.schedule_limits.map_or(Ok(vec![]), |limits| binding.check_schedule(limits))?,
        };
        let (host, more) = match self.cpu.prepare(binding) {
            Ok(more) => (Host::Cpu, more),
            Err(bug) if self.device.may_fall_back && fallback::may_work_around(&bug) => {
                (Host::Reference, vec![fallback::warning(bug, "the reference back end ran it")])
            }
            Err(error) => return Err(error),
        };
        for warning in more {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok((host, warnings))
    }

    /// Decides whether the CPU may take over after a GPU's `error`, and gives the warnings for that. It may if the device
    /// was chosen automatically, and the cause is a type that the device lacks, or a compiler bug.
    fn fall_back(&self, binding: &Binding, error: Diagnostic) -> Result<Vec<Diagnostic>, Diagnostic> {
        let target = self.device.limits();
        if !self.device.may_fall_back {
            return Err(error);
        }
        if let Some(warning) = binding.pipeline().needs_cpu(target) {
            return Ok([binding.check_schedule(target)?, vec![warning]].concat());
        }
        if !fallback::may_work_around(&error) {
            return Err(error);
        }
        Ok(vec![fallback::warning(error, "the CPU ran it")])
    }
}

/// What evaluates a run on the host.
#[derive(PartialEq)]
enum Host {
    Cpu,
    Reference,
}

/// `outputs` are those that have no buffers.
fn outcome(bound: &BoundCall, outputs: Vec<Array>, prints: Prints, warnings: Vec<Diagnostic>) -> Outcome {
    let names = bound.ports.returned_names(bound.binding.pipeline().outputs().iter().map(|output| &output.name));
    Outcome { outputs, prints, warnings, names }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AdapterChoice, Buffer, DeviceOptions, DiagnosticKind, LimitsChoice, Wait};

    #[test]
    fn without_f64_only_the_automatic_choice_of_a_gpu_takes_the_cpu() {
        let pipeline = Pipeline::parse("input v: u8[N]\nramp(x) = 1 + f64(v(x)) * 1e-12\noutput ramp[N]").unwrap();
        let options = DeviceOptions {
            adapter: Some(AdapterChoice::Index(0)),
            limits: LimitsChoice::WebGpu,
            ..Default::default()
        };
        let mut device = Device::open(options).wait().unwrap();
        let call = Call::new().input_buffer("v", &Buffer::from(Array::from(vec![0_u8, 1, 2])));
        assert_eq!(device.run(&pipeline, &call).wait().unwrap_err().kind(), DiagnosticKind::Unsupported);

        device.may_fall_back = true;
        let mut runner = Runner::new(&device);
        let outcome = runner.run(&pipeline, &call).wait().unwrap();
        assert_eq!(outcome.outputs[0].as_slice::<f64>().unwrap(), [1.0, 1.0 + 1e-12, 1.0 + 2e-12]);
        assert_eq!(outcome.warnings[0].message, "this device has no `f64`, so the CPU runs this");
        assert!(runner.cpu.plan().is_some());
    }
}
