//! Runs `naga`'s back ends, with its run-time checks off, since the verifier has proved them needless.

use std::fmt::Write;

use naga::Module;
use naga::back::{hlsl, msl, spv, wgsl};
use naga::valid::ModuleInfo;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Limits};

use super::{ShadingLanguage, naga_error, validate};

/// What each entry point is called in the code that was written.
type EntryPoints = Result<Vec<String>, Diagnostic>;

/// Validates `module`, which was made from `kernels`, and writes it.
pub fn text(module: &Module, kernels: &[Kernel], language: ShadingLanguage, out: &mut dyn Write) -> EntryPoints {
    if let Some(kernel) = kernels.iter().find(|kernel| kernel.tensor_cores().is_some()) {
        let message = format!("the kernel for `{}` uses Vulkan's tensor cores, which only SPIR-V has", kernel.name);
        return Err(Diagnostic::unsupported(None, message).hint("plan for another device, or for no device"));
    }
    if let Some(kernel) = kernels.iter().find(|kernel| kernel.uses_f64()) {
        let message = format!("the kernel for `{}` uses `f64`, which only SPIR-V and CUDA have", kernel.name);
        return Err(Diagnostic::unsupported(None, message));
    }
    let info = validate(module)?;
    match language {
        ShadingLanguage::Wgsl => wgsl(module, &info, out),
        ShadingLanguage::Msl => msl(module, &info, kernels, out),
        ShadingLanguage::Hlsl => hlsl(module, &info, out),
    }
}

pub fn wgsl(module: &Module, info: &ModuleInfo, out: &mut dyn Write) -> EntryPoints {
    wgsl::Writer::new(out, wgsl::WriterFlags::empty()).write(module, info).map_err(|error| naga_error(&error))?;
    Ok(module.entry_points.iter().map(|entry| entry.name.clone()).collect())
}

/// With `source`, each statement is preceded by its line and column there.
pub fn spirv(module: &Module, source: Option<&str>) -> Result<Vec<u32>, Diagnostic> {
    let debug_info =
        |source_code| spv::DebugInfo { source_code, file_name: "", language: spv::SourceLanguage::Unknown };
    let options = spv::Options {
        debug_info: source.map(debug_info),
        flags: spv::WriterFlags::DEBUG,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let words = spv::write_vec(module, &validate(module)?, &options, None).map_err(|error| naga_error(&error))?;
    Ok(without_local_strides(&words))
}

/// `naga` gives every array a stride, which Vulkan forbids outside buffers (VUID-StandaloneSpirv-None-10684).
/// Buffers are all runtime-sized, so the offending arrays are those of a fixed size.
fn without_local_strides(words: &[u32]) -> Vec<u32> {
    const TYPE_ARRAY: u32 = 4 << 16 | spirv::Op::TypeArray as u32;
    const DECORATE: u32 = 4 << 16 | spirv::Op::Decorate as u32;
    const ARRAY_STRIDE: u32 = spirv::Decoration::ArrayStride as u32;

    let (header, mut instructions) = split_instructions(words);
    let fixed: Vec<u32> = instructions.iter().filter(|words| words[0] == TYPE_ARRAY).map(|words| words[1]).collect();
    instructions.retain(|words| !matches!(words, [DECORATE, ty, ARRAY_STRIDE, _] if fixed.contains(ty)));
    [header, &instructions.concat()].concat()
}

/// The header, and each instruction. An instruction's first word holds its length above its opcode.
pub fn split_instructions(words: &[u32]) -> (&[u32], Vec<&[u32]>) {
    const HEADER_WORDS: usize = 5;
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    (header, std::iter::from_fn(|| rest.split_off(..(rest.first()? >> 16) as usize)).collect())
}

fn msl(module: &Module, info: &ModuleInfo, kernels: &[Kernel], out: &mut dyn Write) -> EntryPoints {
    let limit = Limits::METAL_STORAGE_BINDINGS as usize;
    if let Some(kernel) = kernels.iter().find(|kernel| kernel.bindings().count() > limit) {
        let (name, count) = (&kernel.name, kernel.bindings().count());
        let message = format!("the kernel for `{name}` binds {count} buffers, and Metal has room for {limit}");
        return Err(Diagnostic::limit(None, message).hint("plan for a Metal device, or for no device"));
    }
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
    let written = msl::Writer::new(out).write(module, info, &options, &Default::default());
    written_names(written.map_err(|error| naga_error(&error))?.entry_point_names)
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

fn hlsl(module: &Module, info: &ModuleInfo, out: &mut dyn Write) -> EntryPoints {
    let options = hlsl::Options {
        // A binding's number is then its register.
        fake_missing_bindings: true,
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let written = hlsl::Writer::new(out, &options, &Default::default()).write(module, info, None);
    written_names(written.map_err(|error| naga_error(&error))?.entry_point_names)
}

fn written_names(names: Vec<Result<String, impl std::error::Error>>) -> EntryPoints {
    names.into_iter().map(|name| name.map_err(|error| naga_error(&error))).collect()
}
