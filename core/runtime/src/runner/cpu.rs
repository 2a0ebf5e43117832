//! Running a pipeline on the `cpu` back end.

use std::sync::Arc;
use std::time::Duration;

use tintype_compiler::capacity::{CapacityPlan, Fit};
use tintype_compiler::fallback;
use tintype_device::cpu::{HostProgram, Profile, Workers};
use tintype_plan::Verified;

use super::host_arrays::{self, Destinations, HostInputs, HostOutputs};
use super::sizing::Sizing;
use crate::call::BoundCall;
use crate::outcome::check_messages;
use crate::{Array, Binding, Call, Device, Diagnostic, Error, KernelCache, Limits, Outcome, Pipeline, Scalar};

const MAX_KEPT_PLANS: usize = 8;
/// A run within a capacity copies its inputs and outputs. For more than this, compiling exact kernels is about as quick.
const MAX_COPIED_BYTES: u64 = 32 << 20;

/// The same as a [`Runner`](crate::Runner) on [`Device::cpu`], but a program that runs only this way links none of the
/// code that drives a GPU. A run blocks the thread that polls it.
pub struct CpuRunner {
    workers: Workers,
    cache: Option<KernelCache>,
    target: Limits,
    /// The latest first. Only that one has memory.
    kept: Vec<Prepared>,
    sizing: Sizing,
    outputs: HostOutputs,
}

struct Prepared {
    binding: Binding,
    params: Vec<Scalar>,
    warnings: Vec<Diagnostic>,
    program: HostProgram,
    /// `None` if the kernels are exact.
    capacity: Option<Arc<CapacityPlan>>,
}

impl Default for CpuRunner {
    fn default() -> Self {
        Self::with_workers(Workers::default())
    }
}

impl CpuRunner {
    /// Natively it uses every core, and in wasm the calling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// With the threads and the cache of a device, which may be a GPU that falls back on it.
    pub(super) fn of(device: &Device) -> Self {
        let target = if device.is_cpu() { device.limits() } else { Limits::CPU };
        Self { target, cache: Some(device.kernel_cache().clone()), ..Self::with_workers(device.workers.clone()) }
    }

    fn with_workers(workers: Workers) -> Self {
        let (sizing, outputs) = Default::default();
        Self { workers, cache: None, target: Limits::CPU, kept: Vec::new(), sizing, outputs }
    }

    /// See [`Device::with_memory_budget`].
    #[must_use]
    pub fn with_memory_budget(self, bytes: u64) -> Self {
        Self { target: self.target.with_memory_bytes(bytes), cache: self.cache, ..Self::with_workers(self.workers) }
    }

    /// The plan of its latest run.
    pub fn plan(&self) -> Option<&Verified> {
        self.kept.first().map(|prepared| prepared.program.plan())
    }

    /// Frees its scratch memory. Its next run allocates again, and compiles no more than it would have.
    pub fn free_memory(&mut self) {
        self.kept.iter_mut().for_each(|prepared| prepared.program.free_memory());
        self.outputs = HostOutputs::default();
    }

    /// Does now the compiling that the first run of `binding` would. Gives the plan and the warnings.
    pub fn compile(&mut self, binding: &Binding) -> Result<(&Verified, Vec<Diagnostic>), Error> {
        let warnings = self.prepare(binding)?;
        Ok((self.kept[0].program.plan(), warnings))
    }

    pub async fn run(&mut self, pipeline: &Pipeline, call: &Call<'_>) -> Result<Outcome, Error> {
        self.run_into(pipeline, call, &mut []).await
    }

    /// See [`Runner::run_into`](crate::Runner::run_into).
    pub async fn run_into(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        outputs: &mut [(&str, &mut [u8])],
    ) -> Result<Outcome, Error> {
        let outcome = async {
            let bound = call.bind_with_data(pipeline)?;
            let destinations = host_arrays::destinations(&bound, outputs)?;
            let warnings = self.prepare(&bound.binding)?;
            self.run_prepared(&bound, call, destinations, warnings).await
        };
        pipeline.deliver(call.context_or_none(), outcome.await)
    }

    /// Makes its latest plan one that serves `binding`, and gives the warnings.
    pub(super) fn prepare(&mut self, binding: &Binding) -> Result<Vec<Diagnostic>, Diagnostic> {
        let (binding, has_capacity) = (binding.without_buffers(), binding.capacity().iter().any(Option::is_some));
        // In wasm every size gets exact kernels, which keeps capacities out of the npm package.
        let may_pad = !cfg!(target_family = "wasm") && self.find_exact(&binding).is_none();
        if may_pad && (has_capacity || is_cheap_to_copy(&binding)) {
            match self.prepare_capacity(&binding) {
                Ok(true) => return Ok(vec![]),
                Ok(false) => {}
                Err(bug) if bug.is_bug() && !fallback::may_work_around(&bug) => return Err(bug),
                Err(_) => self.sizing.abandon_capacity(),
            }
        }
        self.prepare_exact(binding)
    }

    /// `bound` must be the call that it was last prepared for.
    pub(super) async fn run_prepared(
        &mut self,
        BoundCall { ports, .. }: &BoundCall<'_>,
        call: &Call<'_>,
        mut destinations: Destinations<'_>,
        warnings: Vec<Diagnostic>,
    ) -> Result<Outcome, Error> {
        let (inputs, mut may_have_failed_in_padding) = (HostInputs::fetch(ports).await?, false);
        call.check_stopped()?;
        loop {
            let Prepared { binding, params, program, capacity, .. } = &mut self.kept[0];
            let (names, outputs, messages) =
                self.outputs.run((program, params), (call, ports, &inputs), &mut destinations, &warnings)?;
            match (capacity.is_none(), messages.failure.is_some()) {
                // Exact kernels have no padding, so their verdict stands.
                (false, true) => {
                    let binding = binding.clone();
                    self.prepare_exact(binding)?;
                    may_have_failed_in_padding = true;
                    continue;
                }
                (false, false) => self.sizing.count_run(binding),
                (true, false) if may_have_failed_in_padding => self.sizing.abandon_capacity(),
                (true, _) => {}
            }
            return check_messages(messages, &warnings).map(|prints| Outcome { outputs, prints, warnings, names });
        }
    }

    /// Runs the call that it was last prepared for once more, into arrays of its own, and times the kernels.
    pub(super) async fn profile(
        &mut self,
        BoundCall { ports, .. }: &BoundCall<'_>,
        call: &Call<'_>,
        clock: &impl Fn() -> Duration,
    ) -> Result<Profile, Diagnostic> {
        let (inputs, Prepared { params, program, .. }) = (HostInputs::fetch(ports).await?, &mut self.kept[0]);
        let mut outputs = program.output_layouts().iter().map(host_arrays::zeros).collect::<Result<Vec<_>, _>>()?;
        let mut outputs = Vec::from_iter(outputs.iter_mut().map(Array::bytes_mut));
        // Keeps page faults out of the times.
        outputs.iter_mut().for_each(|bytes| bytes.fill(u8::MAX));
        program.profile(&inputs.bytes(ports), &mut outputs, params, call.control(), clock)
    }

    fn find_exact(&self, binding: &Binding) -> Option<usize> {
        self.kept.iter().position(|kept| kept.capacity.is_none() && kept.binding.shares_plan_with(binding))
    }

    fn prepare_exact(&mut self, binding: Binding) -> Result<Vec<Diagnostic>, Diagnostic> {
        let index = match self.find_exact(&binding) {
            Some(index) => index,
            None => {
                let compiled = binding.compile(self.target)?;
                self.add(&binding, compiled.plan, compiled.warnings, None)?
            }
        };
        let params = binding.arguments().params.clone();
        Ok(self.make_latest(index, binding, params).warnings.clone())
    }

    /// Says whether a capacity is due.
    fn prepare_capacity(&mut self, binding: &Binding) -> Result<bool, Diagnostic> {
        let Some((plan, Fit { params, shape })) = self.sizing.capacity_plan(binding, self.target)? else {
            return Ok(false);
        };
        let is_same = |kept: &Prepared| kept.capacity.as_ref().is_some_and(|kept| Arc::ptr_eq(kept, &plan));
        let index = match self.kept.iter().position(is_same) {
            Some(index) => index,
            None => self.add(binding, plan.compiled.plan.clone(), vec![], Some(plan))?,
        };
        self.make_latest(index, binding.clone(), params).program.set_shape(shape);
        Ok(true)
    }

    /// Gives its index among those kept.
    fn add(
        &mut self,
        binding: &Binding,
        plan: Verified,
        warnings: Vec<Diagnostic>,
        capacity: Option<Arc<CapacityPlan>>,
    ) -> Result<usize, Diagnostic> {
        let program = HostProgram::new(plan, &self.workers, self.cache.as_ref())?;
        self.kept.truncate(MAX_KEPT_PLANS - 1);
        self.kept.push(Prepared { binding: binding.clone(), params: vec![], warnings, program, capacity });
        Ok(self.kept.len() - 1)
    }

    fn make_latest(&mut self, index: usize, binding: Binding, params: Vec<Scalar>) -> &mut Prepared {
        if index > 0 {
            self.free_memory();
            let latest = self.kept.remove(index);
            self.kept.insert(0, latest);
        }
        let latest = &mut self.kept[0];
        (latest.binding, latest.params) = (binding, params);
        latest
    }
}

fn is_cheap_to_copy(binding: &Binding) -> bool {
    let ports = binding.pipeline().inputs().iter().chain(binding.pipeline().outputs());
    binding.extents().is_ok_and(|extents| {
        let bytes = ports.zip(extents.iter().flatten()).map(|(port, extents)| {
            extents.iter().fold(port.ty.bytes() as u64, |bytes, &extent| bytes.saturating_mul(extent as u64))
        });
        bytes.fold(0, u64::saturating_add) <= MAX_COPIED_BYTES
    })
}
