//! A plan with WGSL in place of its kernels' IR.
//!
//! A page gets its plans from a worker in this form. Decoding, verifying and translating the IR would hold its thread
//! for as long as a good part of the compiling.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Plan, Submission, Target, Verified, outline};

use crate::backend::compile_action;
use crate::backends::wgpu::WgpuBackend;
use crate::cache::Fingerprint;
use crate::executable::Executable;
use crate::executor::Executor;
use crate::store::Key;

/// A browser parses each shader on the thread that also presents frames, so it gets only this many at a time.
const MAX_CONCURRENT: usize = 8;
const MAX_CACHED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

#[derive(Serialize, Deserialize)]
pub struct WgslPlan {
    outline: Plan,
    target: Target,
    submissions: Vec<Submission>,
    /// By kernel.
    keys: Vec<Key>,
    /// One for each distinct key, with the index of a kernel that has it.
    shaders: Vec<(usize, Wgsl)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Wgsl {
    fingerprint: Fingerprint,
    code: String,
    entry_point: String,
}

/// Recent translations, so that an edit translates only the kernels that it changes.
pub struct WgslCache(LruCache<Key, Wgsl, FxBuildHasher>);

impl Default for WgslCache {
    fn default() -> Self {
        Self(LruCache::with_hasher(MAX_CACHED, FxBuildHasher))
    }
}

impl WgslPlan {
    pub fn new(plan: &Verified, cache: &mut WgslCache) -> Result<Self, Diagnostic> {
        let (mut keys, mut shaders, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        for (index, kernel) in plan.kernels.iter().enumerate() {
            // Such kernels never go to disk, so their keys need nothing of the device.
            let fingerprint = Fingerprint::of(kernel, |hasher| hasher.write(b"WGSL"));
            let translate = || {
                let shader = tintype_codegen::module(plan, index)?;
                Ok::<_, Diagnostic>(Wgsl { fingerprint, code: shader.wgsl()?, entry_point: shader.entry_point })
            };
            if seen.insert(fingerprint.key) {
                shaders.push((index, cache.0.try_get_or_insert(fingerprint.key, translate)?.clone()));
            }
            keys.push(fingerprint.key);
        }
        let (target, submissions) = (*plan.target(), plan.submissions(&plan.target().watchdog));
        let without_code = outline(Plan::clone(plan), &target).map_err(Diagnostic::bug)?;
        Ok(Self { outline: Plan::clone(&without_code), target, submissions, keys, shaders })
    }

    /// Compiles the kernels that the cache lacks, several at a time. If it is cancelled, those that are done stay cached.
    pub async fn compile(self, executor: &Executor) -> Result<Executable, Diagnostic> {
        let backend = executor.backend_as::<WgpuBackend>();
        let backend = backend.ok_or_else(|| Diagnostic::unsupported(None, "this back end takes no WGSL"))?;
        let plan = outline(self.outline, &self.target).map_err(Diagnostic::bug)?;
        let (mut kernels, mut missing) = (FxHashMap::default(), Vec::new());
        for (index, shader) in self.shaders {
            match executor.cache.get(shader.fingerprint.key) {
                Some(kernel) => _ = kernels.insert(shader.fingerprint.key, kernel),
                None => missing.push((&plan.kernels[index], shader)),
            }
        }
        let actions: Vec<_> = missing.iter().map(|(kernel, _)| compile_action(kernel)).collect();
        let mut unstarted = missing.into_iter().zip(&actions).map(|((kernel, shader), action)| {
            (shader.fingerprint, backend.compile_wgsl(action, kernel, shader.code, shader.entry_point))
        });
        let mut started: VecDeque<_> = unstarted.by_ref().take(MAX_CONCURRENT).collect();
        while let Some((fingerprint, compiling)) = started.pop_front() {
            let kernel = compiling.await?;
            executor.cache.insert(fingerprint, kernel.clone(), false);
            kernels.insert(fingerprint.key, kernel);
            started.extend(unstarted.next());
        }
        drop((started, unstarted));
        let kernels = self.keys.iter().map(|key| kernels[key].clone()).collect();
        Ok(Executable::new(plan, kernels, self.submissions, &self.target))
    }
}
