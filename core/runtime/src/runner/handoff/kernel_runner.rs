//! Runs kernels that were compiled beforehand.

use std::sync::Arc;

use tintype_device::{Executable, Launcher, Pool};

use super::Kernels;
use crate::outcome::check_messages;
use crate::runner::{launch, outcome};
use crate::{Call, Diagnostic, Error, Outcome, Pipeline, Scalar};

/// A plan that needs more memory gives it up as soon as another runs.
const MAX_SPARE_BYTES: u64 = 256 << 20;

/// Keeps the memory and the bindings of the last two plans that it ran, so that going back and forth costs nothing.
#[derive(Default)]
pub struct KernelRunner {
    /// The latest last.
    kept: Vec<Kept>,
}

struct Kept {
    executable: Arc<Executable>,
    is_resident: Vec<bool>,
    launcher: Launcher,
}

impl KernelRunner {
    /// Like [`Runner::run`](crate::Runner::run), but `pipeline` only binds the call. `further_params` are the values of
    /// the params that the plan has after the pipeline's.
    ///
    /// The caller sees to it that the plan holds for the values of its static params.
    pub async fn run(
        &mut self,
        kernels: &Kernels,
        pipeline: &Pipeline,
        call: &Call<'_>,
        further_params: &[Scalar],
    ) -> Result<Outcome, Error> {
        let outcome = async {
            let bound = call.bind_with_data(pipeline)?;
            let params = [&bound.binding.arguments().params, further_params].concat();
            check_fit(kernels, &bound.binding.extents()?.concat(), &params)?;
            // It stays out of `kept` if the run fails or is cancelled, which may leave its buffers mapped.
            let mut ready = self.take(kernels, bound.binding.residency(), &params).await?;
            let progress = call.checkpoint(&[]);
            let (outputs, messages) =
                launch::run(&kernels.executor, &mut ready.launcher, &bound.ports, progress).await?;
            self.kept.push(ready);
            check_messages(messages, &[]).map(|prints| outcome(&bound, outputs, prints, vec![]))
        };
        pipeline.deliver(call.context_or_none(), outcome.await)
    }

    /// Frees its device memory.
    pub fn free_memory(&mut self) {
        self.kept.clear();
    }

    async fn take(&mut self, kernels: &Kernels, is_resident: &[bool], params: &[Scalar]) -> Result<Kept, Diagnostic> {
        let Kernels { executor, executable, shape } = kernels;
        let is_same = |kept: &Kept| Arc::ptr_eq(&kept.executable, executable) && kept.is_resident == is_resident;
        let found = self.kept.iter().position(is_same).map(|index| self.kept.remove(index));
        let is_small = |kept: &mut Kept| kept.executable.plan().memory_bytes() <= MAX_SPARE_BYTES;
        let spare = self.kept.pop_if(is_small);
        let evicted = std::mem::replace(&mut self.kept, Vec::from_iter(spare)).pop();
        if let Some(kept) = found.filter(|kept| kept.launcher.program().try_set_params(executor, params)) {
            return Ok(kept);
        }
        let mut pool = Pool::default();
        if let Some(evicted) = evicted {
            pool = evicted.launcher.recycle();
            pool.clear(executor).await?;
        }
        // A plan for a capacity has strides of its own, so it copies even the caller's buffers.
        let is_bound = |port: usize| shape.is_none() && is_resident[port];
        let mut launcher = Launcher::new(executor, Executable::clone(executable), params, is_bound, pool).await?;
        shape.iter().for_each(|shape| launcher.set_shape(shape.clone()));
        Ok(Kept { executable: executable.clone(), is_resident: is_resident.to_vec(), launcher })
    }
}

/// `extents` are those of the call's ports.
fn check_fit(kernels: &Kernels, extents: &[Vec<usize>], params: &[Scalar]) -> Result<(), Diagnostic> {
    let signature = &kernels.executable.plan().signature;
    let planned: Vec<_> = match &kernels.shape {
        Some(shape) => shape.ports.iter().collect(),
        None => signature.port_layouts().collect(),
    };
    let planned = planned.iter().map(|layout| Vec::from_iter(layout.extents().iter().map(|&extent| extent as usize)));
    let types = signature.params.iter().map(|param| param.value.ty);
    if planned.eq(extents.iter().cloned()) && types.eq(params.iter().map(|value| value.ty)) {
        return Ok(());
    }
    Err(Diagnostic::argument(None, "the plan was made for other extents or params"))
}
