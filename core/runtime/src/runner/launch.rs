//! One run of a launcher on a call's arrays and buffers.

use std::sync::Arc;

use tintype_device::{Access, DeviceArray, Executor, Launcher, PortData};
use tintype_plan::Messages;

use crate::call::BoundPorts;
use crate::{Array, Diagnostic, Dirty};

/// Gives the outputs that have no buffers, unless a `require` failed, and the messages.
pub(super) async fn run(
    executor: &Arc<Executor>,
    launcher: &mut Launcher,
    ports: &BoundPorts<'_>,
    progress: Option<impl Fn(f64, f64) -> Result<(), Diagnostic>>,
) -> Result<(Vec<Array>, Messages), Diagnostic> {
    let resident = bind_buffers(executor, launcher, ports).await?;
    let data = PortData { arrays: &ports.arrays, resident: &resident };
    // Once in case the run is cancelled part of the way, and again in case another thread has read them meanwhile.
    mark_written(ports);
    let submitted = launcher.submit(executor, data, progress).await;
    mark_written(ports);
    let (outputs, messages) = (submitted?, launcher.read_messages(executor).await?);
    let outputs =
        if messages.failure.is_some() { vec![] } else { launcher.read_outputs(executor, data, outputs).await? };
    Ok((outputs, messages))
}

/// Brings the call's buffers up to date on the device and binds them. Gives their memory, by port.
pub(super) async fn bind_buffers(
    executor: &Arc<Executor>,
    launcher: &mut Launcher,
    ports: &BoundPorts<'_>,
) -> Result<Vec<Option<Arc<DeviceArray>>>, Diagnostic> {
    let mut resident = vec![None; ports.buffers.len()];
    for (port, buffer) in ports.buffers.iter().enumerate() {
        if let Some(buffer) = buffer {
            let access = if port < ports.arrays.len() { Access::Read } else { Access::Overwrite };
            resident[port] = Some(buffer.0.on_device(executor, access).await?);
        }
    }
    launcher.bind(executor, &resident).await?;
    Ok(resident)
}

pub(super) fn mark_written(ports: &BoundPorts) {
    ports.output_buffers().iter().flatten().for_each(|buffer| buffer.set_dirty(Dirty::DEVICE));
}
