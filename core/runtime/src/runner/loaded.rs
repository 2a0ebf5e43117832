//! Running a saved plan, without its pipeline.

use std::sync::Arc;

use tintype_device::cpu::HostProgram;
use tintype_device::{Executable, Executor, Launcher, Pool};
use tintype_plan::{Signature, Verified};

use super::host_arrays::{HostInputs, HostOutputs};
use super::launch;
use crate::outcome::check_messages;
use crate::{Call, Device, Diagnostic, DiagnosticKind, Error, Outcome};

/// A [saved](crate::Planned::save) plan on a device. Like a [`Runner`](crate::Runner), it keeps its kernels and memory
/// between runs.
///
/// ```
/// use tintype_runtime::{Array, Call, Device, DeviceOptions, Limits, LoadedPlan, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse("input v: f32[N]\nf(x) = v(x) * 2\noutput f[N]")?;
/// let saved = pipeline.plan(&Call::new().size("N", 2), Limits::WEBGPU)?.save();
///
/// let mut loaded = LoadedPlan::new(&Device::open(DeviceOptions::default()).wait()?, &saved)?;
/// let outcome = loaded.run(&Call::new().input("v", &Array::from(vec![1.0_f32, 2.5]))).wait()?;
/// assert_eq!(outcome.output("f")?.as_slice::<f32>()?, [2.0, 5.0]);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub struct LoadedPlan {
    plan: Verified,
    place: Place,
}

enum Place {
    /// The launcher comes with which of the ports it takes as buffers.
    Gpu(Arc<Executor>, Option<Box<(Launcher, Vec<bool>)>>),
    Cpu(Box<HostProgram>, HostOutputs),
}

impl LoadedPlan {
    /// Decodes a plan that this version of Tintype saved, and verifies it for `device`.
    ///
    /// The CPU back end takes plans for [`Limits::CPU`](crate::Limits::CPU). If it was chosen automatically, a plan for
    /// a GPU goes to a software driver, where there is one.
    pub fn new(device: &Device, saved: &[u8]) -> Result<Self, Error> {
        let load = || tintype_plan::load(saved, &device.limits());
        if let Some(executor) = device.executor.clone() {
            return Ok(Self { plan: load()?, place: Place::Gpu(executor, None) });
        }
        if !device.is_cpu() {
            return Err(Diagnostic::unsupported(None, "the reference back end runs no plans").into());
        }
        let plan = match load() {
            Ok(plan) => plan,
            Err(error) => {
                let software = (error.kind == DiagnosticKind::Limit).then(|| device.software_gpu()).flatten();
                return Self::new(&software.ok_or(error)?, saved);
            }
        };
        let program = HostProgram::new(plan.clone(), &device.workers, Some(device.kernel_cache()))?;
        Ok(Self { plan, place: Place::Cpu(Box::new(program), HostOutputs::default()) })
    }

    /// Its inputs, outputs and params.
    pub fn signature(&self) -> &Signature {
        &self.plan.signature
    }

    /// The shapes in `call` must be those that were planned for, and so must the params that reach an index or an
    /// extent. A param that it leaves out has the value that was planned with. Its choice of schedule is ignored.
    pub async fn run(&mut self, call: &Call<'_>) -> Result<Outcome, Error> {
        let context = call.context_or_none();
        let mut outcome = self.run_without_handlers(call).await.map_err(|error| context.report(error))?;
        context.deliver_prints(&Default::default(), &mut outcome.prints);
        Ok(outcome)
    }

    async fn run_without_handlers(&mut self, call: &Call<'_>) -> Result<Outcome, Error> {
        let Self { plan, place } = self;
        let (params, ports) = call.bind_signature(&plan.signature)?;
        let (executor, kept) = match place {
            Place::Gpu(executor, kept) => (executor, kept),
            Place::Cpu(program, outputs) => {
                let inputs = HostInputs::fetch(&ports).await?;
                let (names, outputs, messages) =
                    outputs.run((program, &params), (call, &ports, &inputs), &mut vec![], &[])?;
                return Ok(Outcome { outputs, prints: check_messages(messages, &[])?, warnings: vec![], names });
            }
        };
        let is_resident: Vec<_> = ports.buffers.iter().map(Option::is_some).collect();
        if plan.is_partitioned && is_resident.contains(&true) {
            let error = Diagnostic::argument(None, "the saved plan runs in tiles, so it takes no buffers");
            return Err(error.hint("give arrays, or run the pipeline itself").into());
        }
        let mut launcher = match kept.take().map(|kept| *kept) {
            Some((launcher, was)) if was == is_resident && launcher.program().try_set_params(executor, &params) => {
                launcher
            }
            other => {
                let pool = other.map_or_else(Pool::default, |(launcher, _)| launcher.recycle());
                let executable = Executable::compile(executor, plan.clone(), plan.target(), ()).await?;
                Launcher::new(executor, executable, &params, |port| is_resident[port], pool).await?
            }
        };
        let (outputs, messages) = launch::run(executor, &mut launcher, &ports, call.checkpoint(&[])).await?;
        *kept = Some(Box::new((launcher, is_resident)));
        let names = ports.returned_names(plan.signature.outputs.iter().map(|output| &output.name));
        Ok(Outcome { outputs, prints: check_messages(messages, &[])?, warnings: vec![], names })
    }
}
