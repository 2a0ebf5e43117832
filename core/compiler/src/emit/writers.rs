//! `naga`'s writers, with its run-time checks off: indices, divisors and loop counts are sound by construction.

use super::naga_fault;
use crate::diagnostic::Diagnostic;
use crate::plan::Kernel;
use naga::Module;
use naga::back::{hlsl, msl, spv, wgsl};
use naga::valid::ModuleInfo;

/// Source code, and what each entry point is called in it.
type Text = (String, Vec<String>);

pub fn wgsl(module: &Module, info: &ModuleInfo) -> Result<String, Diagnostic> {
    wgsl::write_string(module, info, wgsl::WriterFlags::empty()).map_err(|error| naga_fault(&error))
}

pub fn spirv(module: &Module, info: &ModuleInfo) -> Result<Vec<u8>, Diagnostic> {
    let options = spv::Options {
        flags: spv::WriterFlags::DEBUG,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let words = spv::write_vec(module, info, &options, None).map_err(|error| naga_fault(&error))?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

pub fn msl(module: &Module, info: &ModuleInfo, kernels: &[Kernel]) -> Result<Text, Diagnostic> {
    let entry_points = module.entry_points.iter().map(|entry| entry.name.clone());
    let options = msl::Options {
        lang_version: (2, 1),
        per_entry_point_map: entry_points.zip(kernels.iter().map(metal_slots)).collect(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let (code, written) =
        msl::write_string(module, info, &options, &Default::default()).map_err(|error| naga_fault(&error))?;
    Ok((code, written_names(written.entry_point_names)?))
}

/// Each binding keeps its number. `naga` wants one more slot, for array sizes that no kernel reads.
fn metal_slots(kernel: &Kernel) -> msl::EntryPointResources {
    let params = (!kernel.params.is_empty()).then_some(false);
    let writable = kernel.bindings().map(|(_, writable)| writable).chain(params);
    let slot = |(binding, mutable)| {
        let target = msl::BindTarget { buffer: Some(binding as msl::Slot), mutable, ..Default::default() };
        (naga::ResourceBinding { group: 0, binding }, target)
    };
    let resources: msl::BindingMap = (0..).zip(writable).map(slot).collect();
    msl::EntryPointResources { sizes_buffer: Some(resources.len() as msl::Slot), resources, immediates_buffer: None }
}

pub fn hlsl(module: &Module, info: &ModuleInfo) -> Result<Text, Diagnostic> {
    let options = hlsl::Options {
        // A binding's number is then its register.
        fake_missing_bindings: true,
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let mut code = String::new();
    let written = hlsl::Writer::new(&mut code, &options, &Default::default()).write(module, info, None);
    Ok((code, written_names(written.map_err(|error| naga_fault(&error))?.entry_point_names)?))
}

fn written_names(names: Vec<Result<String, impl std::error::Error>>) -> Result<Vec<String>, Diagnostic> {
    names.into_iter().map(|name| name.map_err(|error| naga_fault(&error))).collect()
}
