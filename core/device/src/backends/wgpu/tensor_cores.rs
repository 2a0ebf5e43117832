//! Cooperative matrices, which wgpu offers as an experimental feature. They are used only where they are tested: on
//! NVIDIA's GPUs, through Vulkan.

#![allow(unsafe_code)]

use tintype_plan::{Capabilities, Fragment, TensorCores};
use wgpu::{CooperativeScalarType, DeviceDescriptor, Features};

use crate::adapter::NVIDIA;

const FEATURES: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16);

/// `descriptor`, with the features for tensor cores if `adapter` has those that plans use.
pub(super) fn request(adapter: &wgpu::Adapter, descriptor: DeviceDescriptor<'static>) -> DeviceDescriptor<'static> {
    let suits = |kind: &wgpu::CooperativeMatrixProperties| {
        [kind.m_size, kind.n_size, kind.k_size] == [Fragment::SIDE; 3]
            && (kind.ab_type, kind.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
    };
    let is_offered = is_tested(&adapter.get_info()) && adapter.features().contains(FEATURES);
    if !is_offered || !adapter.cooperative_matrix_properties().iter().any(suits) {
        return descriptor;
    }
    DeviceDescriptor {
        required_features: descriptor.required_features | FEATURES,
        // SAFETY: wgpu checks little of what a shader does with matrices. Those of a plan have the one shape that was
        // found above, and the verifier has proved that each lies inside its array.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..descriptor
    }
}

/// What an open device has. All of NVIDIA's that have the feature have the shape that plans use.
pub(super) fn of(device: &wgpu::Device, others: &Capabilities) -> Option<TensorCores> {
    let has_them = is_tested(&device.adapter_info()) && device.features().contains(FEATURES);
    (has_them && others.subgroup_size == Some(Fragment::THREADS)).then_some(TensorCores::Cooperative)
}

fn is_tested(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.vendor == NVIDIA && adapter.backend == wgpu::Backend::Vulkan
}
