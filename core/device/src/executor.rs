//! A back end with what all its runs share.

use std::any::Any;
use std::sync::Mutex;

use tintype_ir::diagnostic::Diagnostic;

use crate::backend::{self, Backend, Bindings, BufferBinding, Command, Kernel};
use crate::cache::KernelCache;
use crate::sync::lock;

/// What a device has been asked to do since it was opened. Params, tables and messages aren't counted as transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Arrays and buffers copied to the device.
    pub uploads: u64,
    /// Arrays and buffers copied to the host.
    pub downloads: u64,
    pub allocations: u64,
    pub bind_groups: u64,
}

/// An open back end, its kernel cache and its counters. Every call into the back end is made inside a
/// [`guard`](backend::guard), so that its errors come back as values.
pub struct Executor {
    backend: Box<dyn Backend>,
    pub(crate) cache: KernelCache,
    /// The size at which a caller's buffer is split into several allocations.
    pub(crate) binding_bytes: u64,
    activity: Mutex<Activity>,
}

impl Executor {
    pub fn new(backend: Box<dyn Backend>, cache: KernelCache, binding_bytes: u64) -> Self {
        Self { backend, cache, binding_bytes, activity: Mutex::default() }
    }

    /// The back end, if it is a `T`. This is for interoperating with a caller who uses the same API.
    pub fn backend_as<T: Backend>(&self) -> Option<&T> {
        (self.backend() as &dyn Any).downcast_ref()
    }

    pub fn is_lost(&self) -> bool {
        self.backend.health().is_lost()
    }

    pub fn activity(&self) -> Activity {
        *lock(&self.activity)
    }

    /// Waits for all submitted work.
    pub async fn finish(&self) -> Result<(), Diagnostic> {
        self.backend.finish("finish the run").await
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// See [`backend::guard`].
    pub(crate) fn guard<'a, T, W: FnOnce() -> T>(
        &'a self,
        action: &'a str,
        work: W,
    ) -> impl Future<Output = Result<T, Diagnostic>> + use<'a, T, W> {
        backend::guard(self.backend(), action, work)
    }

    /// Submits at once. The future gives the verdict, and doesn't wait for the commands to run.
    pub(crate) fn submit<'a>(&'a self, action: &'a str, commands: &[Command]) -> backend::Pending<'a, ()> {
        self.backend.capture_errors(action, &mut || self.backend.submit(commands))
    }

    pub(crate) fn bind(&self, kernel: &Kernel, label: &str, buffers: &[BufferBinding]) -> Bindings {
        self.count(|activity| activity.bind_groups += 1);
        self.backend.bind(kernel, label, buffers)
    }

    pub(crate) fn count(&self, add: impl FnOnce(&mut Activity)) {
        add(&mut lock(&self.activity));
    }
}
