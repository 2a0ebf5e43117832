//! How much of a device plans may use.

use tintype_device::adapter::LimitsPolicy;
use tintype_device::backends;

use crate::{Diagnostic, Error, Limits};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LimitsChoice {
    /// All that the device allows.
    #[default]
    Device,
    /// No more than every browser with WebGPU grants.
    WebGpu,
}

impl LimitsChoice {
    /// The limits to plan for when there is no device to ask.
    pub fn without_device(self) -> Limits {
        self.policy().default_target()
    }

    /// The limits to plan for on a WebGPU device that the caller drives itself, and that has these.
    pub fn for_device(self, available: wgpu::Limits) -> Limits {
        self.policy().target(available)
    }

    /// The limits and features to request of `adapter`, for a device to [adopt](crate::Device::adopt).
    pub fn descriptor(self, adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        backends::wgpu::descriptor(adapter, self.policy())
    }

    /// Opens `adapter` by its [`descriptor`](Self::descriptor), and so that it can [share](crate::Buffer::shared)
    /// buffers with CUDA if it is able to.
    pub async fn request_device(self, adapter: &wgpu::Adapter) -> Result<(wgpu::Device, wgpu::Queue), Error> {
        let opened = backends::wgpu::request_device(adapter, self.policy()).await;
        Ok(opened.map_err(|reason| Diagnostic::unavailable(None, reason))?)
    }

    pub(crate) fn policy(self) -> LimitsPolicy {
        match self {
            Self::Device => LimitsPolicy::Device,
            Self::WebGpu => LimitsPolicy::WebGpu,
        }
    }
}
