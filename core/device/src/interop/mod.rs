//! Memory that Vulkan and CUDA both see.
//!
//! Vulkan exports an allocation and a timeline semaphore as file descriptors, and CUDA imports them.

#[cfg(all(cuda, target_os = "linux"))]
mod linux;

use std::sync::Arc;

use tintype_ir::diagnostic::Diagnostic;

use crate::adapter::{DeviceInfo, LimitsPolicy, OpenedDevice};
use crate::backend::Memory;
use crate::coherent::{CoherentBuffer, Handoff};
use crate::executor::Executor;
#[cfg(all(cuda, target_os = "linux"))]
use linux as platform;

/// A device that is asked to share. The reference has no executor.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub executor: Option<&'a Arc<Executor>>,
    pub info: &'a DeviceInfo,
}

/// One allocation as Vulkan and as CUDA see it, and what passes it between them.
type SharedMemory = ([(Arc<Executor>, Box<dyn Memory>); 2], Box<dyn Handoff>);

/// Opens the CUDA device that has the same UUID as a Vulkan one.
pub fn open_cuda_peer(vulkan: Endpoint, limits: LimitsPolicy) -> Result<OpenedDevice, Diagnostic> {
    platform::open_cuda_peer(vulkan, limits).map_err(|reason| refusal("Vulkan and CUDA can't share memory", &reason))
}

/// Gives a new buffer zeroed memory that both devices see.
pub async fn share(buffer: &CoherentBuffer, vulkan: Endpoint<'_>, cuda: Endpoint<'_>) -> Result<(), Diagnostic> {
    let shared = platform::allocate(vulkan, cuda, &buffer.shape(), buffer.layout().bytes());
    let (views, handoff) =
        shared.map_err(|reason| refusal(&format!("can't share {}", buffer.description()), &reason))?;
    buffer.wrap_shared(views, handoff).await
}

fn refusal(what: &str, reason: &str) -> Diagnostic {
    Diagnostic::unavailable(None, format!("{what}: {reason}"))
}

#[cfg(not(all(cuda, target_os = "linux")))]
mod platform {
    use super::*;

    const REASON: &str = if cfg!(feature = "cuda") {
        "that is implemented only for Linux"
    } else {
        "this build lacks the feature `cuda`"
    };

    pub fn open_cuda_peer(_: Endpoint, _: LimitsPolicy) -> Result<OpenedDevice, String> {
        Err(REASON.into())
    }

    pub fn allocate(_: Endpoint, _: Endpoint, _: &str, _: u64) -> Result<SharedMemory, String> {
        Err(REASON.into())
    }
}
