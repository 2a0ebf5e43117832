//! What plans may ask of a page's `GPUDevice`.

use serde::Deserialize;
use tintype_runtime::info::DeviceType;
use tintype_runtime::{Diagnostic, Limits, LimitsChoice, wgpu};

use crate::messages::from_json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceFacts {
    description: String,
    is_software: bool,
    /// The least and the most, if it has subgroups.
    subgroup_sizes: Option<(u32, u32)>,
    max_buffer_size: u64,
    max_storage_buffer_binding_size: u64,
    max_storage_buffers_per_shader_stage: u32,
    max_compute_workgroup_storage_size: u32,
    max_compute_invocations_per_workgroup: u32,
    max_compute_workgroup_size_x: u32,
    max_compute_workgroup_size_y: u32,
    max_compute_workgroup_size_z: u32,
    memory_budget: Option<u64>,
}

pub fn parse(json: &str) -> Result<Limits, Diagnostic> {
    let device: DeviceFacts = from_json(json, "`memoryBudget` or the device's limits")?;
    let mut target = LimitsChoice::Device.for_device(wgpu::Limits {
        max_buffer_size: device.max_buffer_size,
        max_storage_buffer_binding_size: device.max_storage_buffer_binding_size,
        max_storage_buffers_per_shader_stage: device.max_storage_buffers_per_shader_stage,
        max_compute_workgroup_storage_size: device.max_compute_workgroup_storage_size,
        max_compute_invocations_per_workgroup: device.max_compute_invocations_per_workgroup,
        max_compute_workgroup_size_x: device.max_compute_workgroup_size_x,
        max_compute_workgroup_size_y: device.max_compute_workgroup_size_y,
        max_compute_workgroup_size_z: device.max_compute_workgroup_size_z,
        ..Default::default()
    });
    target.speed = if device.is_software { DeviceType::Cpu } else { DeviceType::Other }.preset(&device.description);
    if let Some((least, most)) = device.subgroup_sizes {
        target.capabilities.add_subgroups(least, most);
    }
    Ok(device.memory_budget.map_or(target, |bytes| target.with_memory_bytes(bytes)))
}
