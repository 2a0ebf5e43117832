//! Memory that Vulkan and CUDA both see, and the semaphore by which they take turns with it.
//!
//! Vulkan makes both and exports them as file descriptors, which CUDA imports.

#[cfg(target_os = "linux")]
mod export;
#[cfg(target_os = "linux")]
mod import;
#[cfg(target_os = "linux")]
mod link;

#[cfg(not(target_os = "linux"))]
use elsewhere::open_twin;
#[cfg(not(target_os = "linux"))]
pub(crate) use elsewhere::{Link, open, share};
#[cfg(target_os = "linux")]
use link::open_twin;
#[cfg(target_os = "linux")]
pub(crate) use {
    export::open,
    link::{Link, share},
};

use std::sync::Arc;

use crate::gpu::{Allocation, Gpu};
use crate::{Device, Diagnostic, Error, LimitsChoice};

/// One memory as Vulkan and as CUDA see it.
type Sides = [(Arc<Gpu>, Allocation); 2];

impl Device {
    /// Opens the CUDA device that can [share](crate::Buffer::shared) buffers with this Vulkan one, or says why none can.
    ///
    /// That is the one with the same UUID. An [adopted](Self::adopt) device must have come from
    /// [`LimitsChoice::request_device`].
    pub fn open_cuda_twin(&self, limits: LimitsChoice) -> Result<Self, Error> {
        let refuse = |reason| Diagnostic::error(None, format!("Vulkan and CUDA can't share memory: {reason}"));
        Ok(open_twin(self, limits).map_err(refuse)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::*;

    const REASON: &str = "that is implemented only for Linux";

    pub(crate) enum Link {}

    impl Link {
        pub fn hand_to(&mut self, _: &Gpu) -> Result<(), Diagnostic> {
            match *self {}
        }
    }

    pub(crate) fn open(
        _: &wgpu::Adapter,
        _: &wgpu::DeviceDescriptor,
    ) -> Option<Result<(wgpu::Device, wgpu::Queue), String>> {
        None
    }

    pub(super) fn open_twin(_: &Device, _: LimitsChoice) -> Result<Device, String> {
        Err(REASON.into())
    }

    pub(crate) fn share(_: &Device, _: &Device, _: &str, _: u64) -> Result<(Link, Sides), String> {
        Err(REASON.into())
    }
}
