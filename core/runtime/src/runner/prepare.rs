//! Gets a launcher ready for a call: the one that is kept if it serves, and otherwise a new one from its memory.

use std::sync::Arc;

use tintype_compiler::capacity::{CapacityPlan, Fit};
use tintype_compiler::fallback;
use tintype_device::{Executable, Executor, Launcher, Pool};
use tintype_plan::Verified;

use super::Runner;
use crate::{Binding, Diagnostic, Scalar};

/// A plan with its kernels and memory, and the binding whose params it holds.
pub(super) struct Prepared {
    pub binding: Binding,
    pub warnings: Vec<Diagnostic>,
    pub launcher: Launcher,
    /// `None` if the kernels are exact.
    pub capacity: Option<Arc<CapacityPlan>>,
}

impl Prepared {
    fn is_exact_for(&self, binding: &Binding) -> bool {
        self.capacity.is_none() && self.binding.shares_plan_with(binding)
    }
}

impl Runner {
    /// With kernels for a capacity where those are due, unless anything is in their way.
    pub(super) async fn prepare(&mut self, executor: &Executor, binding: &Binding) -> Result<Prepared, Diagnostic> {
        if !self.prepared.as_ref().is_some_and(|last| last.is_exact_for(binding)) {
            match self.prepare_capacity(executor, binding).await {
                Ok(Some(prepared)) => return Ok(prepared),
                Ok(None) => {}
                Err(bug) if bug.is_bug() && !fallback::may_work_around(&bug) => return Err(bug),
                Err(_) => self.sizing.abandon_capacity(),
            }
        }
        self.prepare_exact(executor, binding).await
    }

    pub(super) async fn prepare_exact(
        &mut self,
        executor: &Executor,
        binding: &Binding,
    ) -> Result<Prepared, Diagnostic> {
        let params = &binding.arguments().params;
        let can_reuse = |last: &mut Prepared| {
            last.is_exact_for(binding)
                && (last.binding.arguments().params == *params
                    || last.launcher.program().try_set_params(executor, params))
        };
        if let Some(last) = self.prepared.take_if(can_reuse) {
            return Ok(Prepared { binding: binding.clone(), ..last });
        }
        let compiled = self.sizing.exact_plan(binding, self.device.limits())?;
        let is_bound = |port| binding.is_resident(port);
        let launcher = self.new_launcher(executor, binding, compiled.plan, params, is_bound).await?;
        Ok(Prepared { binding: binding.clone(), warnings: compiled.warnings, launcher, capacity: None })
    }

    async fn prepare_capacity(
        &mut self,
        executor: &Executor,
        binding: &Binding,
    ) -> Result<Option<Prepared>, Diagnostic> {
        let Some((plan, Fit { params, shape })) = self.sizing.capacity_plan(binding, self.device.limits())? else {
            return Ok(None);
        };
        let can_reuse = |last: &mut Prepared| {
            last.capacity.as_ref().is_some_and(|kept| Arc::ptr_eq(kept, &plan))
                && last.launcher.program().try_set_params(executor, &params)
        };
        let mut launcher = match self.prepared.take_if(can_reuse) {
            Some(last) => last.launcher,
            None => self.new_launcher(executor, binding, plan.compiled.plan.clone(), &params, |_| false).await?,
        };
        launcher.set_shape(shape);
        Ok(Some(Prepared { binding: binding.clone(), warnings: vec![], launcher, capacity: Some(plan) }))
    }

    async fn new_launcher(
        &mut self,
        executor: &Executor,
        binding: &Binding,
        plan: Verified,
        params: &[Scalar],
        is_bound: impl Fn(usize) -> bool,
    ) -> Result<Launcher, Diagnostic> {
        let executable = Executable::compile(executor, plan, &self.device.limits(), binding.schedule()).await?;
        let mut pool = Pool::default();
        if let Some(Prepared { binding: last, launcher, .. }) = self.prepared.take() {
            pool = launcher.recycle();
            if !last.pipeline().is_same_as(binding.pipeline()) {
                pool.clear(executor).await?;
            }
        }
        Launcher::new(executor, executable, params, is_bound, pool).await
    }
}
