//! How much of the host's memory a command can have.

use indicatif::HumanBytes;
use sysinfo::System;
use tintype_runtime::files::Decoded;
use tintype_runtime::info::DeviceType;
use tintype_runtime::{Backend, Device, Diagnostic, Port};

use super::bindings::Bindings;
use crate::failure::Failure;

/// Amounts below this are assumed to fit.
const SMALL_BYTES: u64 = 64 << 20;

/// Refuses sizes that are sure not to fit, since a system that overcommits would kill the process later.
///
/// `loaded` is the data that the inputs have already.
pub fn require(device: &Device, bindings: &Bindings, loaded: &[(usize, Decoded)]) -> Result<(), Failure> {
    let pipeline = bindings.pipeline();
    let extents = pipeline.extents(&bindings.call(loaded))?.concat();
    let bytes = |(port, extents): (&Port, Vec<usize>)| {
        extents.into_iter().fold(port.ty.bytes() as u64, |bytes, extent| bytes.saturating_mul(extent as u64))
    };
    let ports = pipeline.inputs().iter().chain(pipeline.outputs()).zip(extents).map(bytes).fold(0, u64::saturating_add);
    let on_device = if uses_host_memory(device) { ports.min(device.limits().limits.memory_bytes) } else { 0 };
    let needed = ports.saturating_add(on_device);
    require_bytes(needed, needed.saturating_sub(loaded.iter().map(|(_, data)| data.array.bytes().len() as u64).sum()))
}

/// `more` is the part of what is `needed` that isn't held yet.
pub fn require_bytes(needed: u64, more: u64) -> Result<(), Failure> {
    if more < SMALL_BYTES || needed <= installed() && can_reserve(more) {
        return Ok(());
    }
    let message = format!("there is not enough memory for these sizes, which need at least {}", HumanBytes(needed));
    Err(Diagnostic::out_of_memory(None, message).hint("use smaller sizes").into())
}

/// The memory that is free without swapping, or 0 if the system doesn't say.
pub fn available() -> u64 {
    let free = system().map(|system| {
        let in_cgroup = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
        system.available_memory().min(in_cgroup.unwrap_or(u64::MAX))
    });
    let shrinking = std::iter::successors(free, |bytes| Some(bytes / 8 * 7));
    shrinking.take_while(|&bytes| bytes >= SMALL_BYTES).find(|&bytes| can_reserve(bytes)).unwrap_or(0)
}

/// The installed memory and swap, or no limit if the system doesn't say.
pub fn installed() -> u64 {
    system().map_or(u64::MAX, |system| {
        let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        memory.saturating_add(system.total_swap())
    })
}

fn system() -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    (system.total_memory() > 0).then_some(system)
}

/// Probes limits on the process, such as `ulimit -v`, with an allocation that is never touched.
fn can_reserve(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_reserved = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(probe);
    is_reserved
}

/// Whether it has buffers of its own in the host's memory. The CPU back end and the reference work on the arrays themselves.
fn uses_host_memory(device: &Device) -> bool {
    !matches!(device.info().backend, Backend::Cpu | Backend::Reference)
        && matches!(device.device_type(), DeviceType::Cpu | DeviceType::Integrated)
}
