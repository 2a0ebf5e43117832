//! From a device's limits, in WebGPU's terms, to the target that plans are compiled against.

use tintype_plan::{Limits, Target};

/// How much of a device plans may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitsPolicy {
    /// All that it allows.
    Device,
    /// No more than WebGPU's defaults.
    WebGpu,
}

impl LimitsPolicy {
    /// The target when there is no device to ask.
    pub fn default_target(self) -> Target {
        match self {
            Self::Device => Target::DESKTOP,
            Self::WebGpu => Target::WEBGPU,
        }
    }

    /// The target for a device of which only the limits are known. It has a laptop's watchdog and no capabilities.
    pub fn target(self, available: wgpu::Limits) -> Target {
        let budget_policy = if cfg!(target_family = "wasm") { Self::WebGpu } else { self };
        let memory_bytes = budget_policy.default_target().limits.memory_bytes;
        Target { limits: plan_limits(&self.clamp(available), memory_bytes), ..Target::WEBGPU }
    }

    pub(crate) fn clamp(self, available: wgpu::Limits) -> wgpu::Limits {
        match self {
            Self::Device => available,
            Self::WebGpu => wgpu::Limits::default().or_worse_values_from(&available),
        }
    }
}

fn plan_limits(limits: &wgpu::Limits, memory_bytes: u64) -> Limits {
    // These two count the uniform buffer too.
    let buffers =
        limits.max_buffers_and_acceleration_structures_per_shader_stage.min(limits.max_bindings_per_bind_group);
    let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
    Limits {
        workgroup_threads: limits.max_compute_invocations_per_workgroup,
        workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        workgroups_per_axis: limits.max_compute_workgroups_per_dimension,
        storage_bindings: limits.max_storage_buffers_per_shader_stage.min(buffers.saturating_sub(1)),
        // Kernels index even single bytes with an `i32`.
        binding_bytes: binding_bytes.min(i32::MAX as u64) / 16 * 16,
        memory_bytes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_limits_of_wgpu_are_those_of_webgpu() {
        assert_eq!(LimitsPolicy::WebGpu.target(wgpu::Limits::default()), Target::WEBGPU);
    }
}
