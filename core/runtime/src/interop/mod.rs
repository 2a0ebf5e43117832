//! Devices and buffers that are shared with the caller's own wgpu or CUDA code, or between Vulkan and CUDA.
//!
//! These are the only parts of the library, with `Runner::record`, that name an API.

#[cfg(all(feature = "cuda", any(target_os = "linux", target_os = "windows")))]
mod cuda;
mod shared;
mod wgpu;

use std::sync::Arc;

use tintype_device::Executor;
use tintype_device::backend::Backend;

use crate::{Buffer, Device, Diagnostic, DiagnosticKind};

impl Buffer {
    /// The back end of `device`, if it is the one that takes memory of this `api`.
    fn backend_for_wrapping<'d, T: Backend>(
        &self,
        device: &'d Device,
        api: &str,
    ) -> Result<(&'d Arc<Executor>, &'d T), Diagnostic> {
        device.executor.as_ref().and_then(|executor| Some((executor, executor.backend_as()?))).ok_or_else(|| {
            let reason = format!("the {} back end takes no {api} memory", device.info().backend);
            self.cannot_wrap(DiagnosticKind::Unsupported, &reason)
        })
    }

    fn cannot_wrap(&self, kind: DiagnosticKind, reason: &str) -> Diagnostic {
        Diagnostic::new(kind, None, format!("can't wrap {}: {reason}", self.0.description()))
    }
}
