//! A plan with its kernels compiled for one device.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Submission, Target, Verified};

use crate::backend::{CompiledKernel, Kernel};
use crate::cache::Fingerprint;
use crate::executor::Executor;

#[derive(Clone)]
pub struct Executable {
    pub(crate) plan: Verified,
    /// In the order of the plan's kernels.
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) submissions: Vec<Submission>,
    /// How many whole runs fit in one submission under the watchdog.
    pub(crate) runs_per_submission: usize,
}

impl Executable {
    /// Compiles the kernels that the cache lacks, each once however often the plan repeats it.
    ///
    /// `options` are those that the plan was compiled with, and become part of each cache key.
    pub async fn compile(
        executor: &Executor,
        plan: Verified,
        target: &Target,
        options: impl Hash,
    ) -> Result<Self, Diagnostic> {
        let backend = executor.backend();
        let mut fingerprints = Vec::new();
        let (mut kernels_by_key, mut missing) = (FxHashMap::default(), Vec::new());
        for (index, kernel) in plan.kernels.iter().enumerate() {
            let fingerprint = Fingerprint::of(kernel, |mut hasher| {
                (target.limits, &options).hash(&mut hasher);
                backend.hash_environment(kernel, hasher);
            });
            kernels_by_key.entry(fingerprint.key).or_insert_with(|| {
                let cached = executor.cache.get(fingerprint.key);
                missing.extend(cached.is_none().then_some((index, fingerprint.key)));
                cached
            });
            fingerprints.push(fingerprint);
        }
        let compiled = backend.compile(&plan, &missing, executor.cache.store()).await?;
        for ((index, key), CompiledKernel { kernel, is_disk_hit }) in missing.into_iter().zip(compiled) {
            executor.cache.insert(fingerprints[index], kernel.clone(), is_disk_hit);
            kernels_by_key.insert(key, Some(kernel));
        }
        let kernels = fingerprints.iter().filter_map(|fingerprint| kernels_by_key[&fingerprint.key].clone()).collect();

        let submissions = plan.submissions(&target.watchdog);
        Ok(Self::new(plan, kernels, submissions, target))
    }

    pub(crate) fn new(plan: Verified, kernels: Vec<Kernel>, submissions: Vec<Submission>, target: &Target) -> Self {
        let runs_per_submission = match &submissions[..] {
            [whole] => (target.watchdog.kernel_operations / whole.operations.max(1)).clamp(1, u32::MAX.into()) as usize,
            _ => 1,
        };
        Self { plan, kernels, submissions, runs_per_submission }
    }

    pub fn plan(&self) -> &Verified {
        &self.plan
    }
}
