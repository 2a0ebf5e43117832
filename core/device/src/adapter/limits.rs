//! An adapter's limits, beside WebGPU's defaults.

use serde::Serialize;

/// One limit of an adapter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Limit {
    /// As wgpu spells it, such as `max_buffer_size`.
    #[serde(skip)]
    pub name: &'static str,
    pub value: u64,
    /// What every WebGPU device grants; `None` for a limit of wgpu's own.
    pub webgpu_default: Option<u64>,
    pub group: LimitGroup,
    /// Whether it is in bytes, and not a count.
    pub in_bytes: bool,
}

/// What a limit is about. Only the first three affect kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LimitGroup {
    Compute,
    Buffer,
    Binding,
    Texture,
    Rendering,
    /// Those that wgpu adds to WebGPU's.
    Native,
}

impl Limit {
    /// How many times better than WebGPU's default it is. For an alignment, smaller is better.
    pub fn headroom(&self) -> Option<f64> {
        let (value, default) = (self.value as f64, self.webgpu_default? as f64);
        Some(if self.name.starts_with("min_") { default / value } else { value / default })
    }
}

pub fn list_limits(limits: &wgpu::Limits) -> Vec<Limit> {
    let defaults = wgpu::Limits::defaults();
    macro_rules! table {
        (@in_bytes) => { false };
        (@in_bytes bytes) => { true };
        ($($group:ident { $($name:ident $(in $unit:ident)?,)* })*) => {{
            // This stops compiling when wgpu gains a limit.
            let wgpu::Limits { $($($name,)*)* } = *limits;
            vec![$($(Limit {
                name: stringify!($name),
                value: $name.into(),
                webgpu_default: (LimitGroup::$group != LimitGroup::Native).then_some(defaults.$name.into()),
                group: LimitGroup::$group,
                in_bytes: table!(@in_bytes $($unit)?),
            },)*)*]
        }};
    }
    table! {
        Compute {
            max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x,
            max_compute_workgroup_size_y,
            max_compute_workgroup_size_z,
            max_compute_workgroup_storage_size in bytes,
            max_compute_workgroups_per_dimension,
        }
        Buffer {
            max_buffer_size in bytes,
            max_storage_buffer_binding_size in bytes,
            max_uniform_buffer_binding_size in bytes,
            min_storage_buffer_offset_alignment in bytes,
            min_uniform_buffer_offset_alignment in bytes,
        }
        Binding {
            max_bind_groups,
            max_bindings_per_bind_group,
            max_storage_buffers_per_shader_stage,
            max_uniform_buffers_per_shader_stage,
            max_dynamic_storage_buffers_per_pipeline_layout,
            max_dynamic_uniform_buffers_per_pipeline_layout,
        }
        Texture {
            max_texture_dimension_1d,
            max_texture_dimension_2d,
            max_texture_dimension_3d,
            max_texture_array_layers,
            max_sampled_textures_per_shader_stage,
            max_storage_textures_per_shader_stage,
            max_samplers_per_shader_stage,
        }
        Rendering {
            max_vertex_buffers,
            max_bind_groups_plus_vertex_buffers,
            max_vertex_attributes,
            max_vertex_buffer_array_stride in bytes,
            max_inter_stage_shader_variables,
            max_color_attachments,
            max_color_attachment_bytes_per_sample in bytes,
        }
        Native {
            max_immediate_size in bytes,
            max_non_sampler_bindings,
            max_buffers_and_acceleration_structures_per_shader_stage,
            max_binding_array_elements_per_shader_stage,
            max_binding_array_sampler_elements_per_shader_stage,
            max_binding_array_acceleration_structure_elements_per_shader_stage,
            max_multiview_view_count,
            max_task_workgroup_total_count,
            max_task_workgroups_per_dimension,
            max_task_invocations_per_workgroup,
            max_task_invocations_per_dimension,
            max_task_payload_size in bytes,
            max_mesh_workgroup_total_count,
            max_mesh_workgroups_per_dimension,
            max_mesh_invocations_per_workgroup,
            max_mesh_invocations_per_dimension,
            max_mesh_output_vertices,
            max_mesh_output_primitives,
            max_mesh_output_layers,
            max_mesh_multiview_view_count,
            max_blas_primitive_count,
            max_blas_geometry_count,
            max_tlas_instance_count,
            max_acceleration_structures_per_shader_stage,
            max_ray_dispatch_count,
            max_ray_recursion_depth,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_has_its_default_and_headroom() {
        let limits = list_limits(&wgpu::Limits {
            max_buffer_size: 1 << 40,
            max_compute_invocations_per_workgroup: 128,
            min_storage_buffer_offset_alignment: 16,
            max_ray_recursion_depth: 31,
            ..wgpu::Limits::defaults()
        });
        let row = |name| {
            let limit = limits.iter().find(|limit| limit.name == name).unwrap();
            (limit.value, limit.webgpu_default, limit.headroom(), limit.in_bytes)
        };
        assert_eq!(row("max_buffer_size"), (1 << 40, Some(256 << 20), Some(4096.0), true));
        assert_eq!(row("max_compute_invocations_per_workgroup"), (128, Some(256), Some(0.5), false));
        assert_eq!(row("min_storage_buffer_offset_alignment"), (16, Some(256), Some(16.0), true));
        assert_eq!(row("max_ray_recursion_depth"), (31, None, None, false));
    }
}
