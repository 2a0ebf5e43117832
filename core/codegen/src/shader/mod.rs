//! Kernels as `naga` modules, and from there as WGSL, SPIR-V, MSL and HLSL.
//!
//! `function`, `operation`, `matrix` and `declare` translate a kernel, through `builder`, and `nvidia` finds what they
//! must work around. `print` runs `naga`'s back ends.
//! `preamble`, `source_map` and `disassemble` make their output fit for reading.

mod builder;
mod declare;
mod disassemble;
mod function;
mod matrix;
mod nvidia;
mod operation;
mod preamble;
mod print;
mod source_map;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::names::entry_points;
use tintype_plan::{Kernel, TensorCores, Verified};

pub(crate) use source_map::{embedded_wgsl_listing, spirv_listing, text_listing};

/// Those that are text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShadingLanguage {
    Wgsl,
    Msl,
    Hlsl,
}

/// Browsers need these, and `naga` neither writes nor reads them. A reduction takes whichever threads are active.
const ENABLE_SUBGROUPS: &str = "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n\n";

/// One kernel as a validated module.
#[derive(Debug)]
pub struct Shader {
    pub module: naga::Module,
    pub info: ModuleInfo,
    /// The same in the module and in its WGSL.
    pub entry_point: String,
    uses_subgroups: bool,
}

impl Shader {
    /// For a browser.
    pub fn wgsl(&self) -> Result<String, Diagnostic> {
        let mut code = String::from(if self.uses_subgroups { ENABLE_SUBGROUPS } else { "" });
        print::wgsl(&self.module, &self.info, &mut code).map(|_| code)
    }
}

/// Translates the plan's kernel at this index.
pub fn module(plan: &Verified, kernel: usize) -> Result<Shader, Diagnostic> {
    crate::language::check_is_for_gpu(plan)?;
    let module = translate(&plan.kernels[kernel..=kernel])?;
    let (entry_point, uses_subgroups) = (module.entry_points[0].name.clone(), plan.kernels[kernel].uses_subgroups());
    Ok(Shader { entry_point, info: validate(&module)?, module, uses_subgroups })
}

/// Little-endian words.
pub(crate) fn spirv(kernels: &[Kernel]) -> Result<Vec<u8>, Diagnostic> {
    Ok(print::spirv(&translate(kernels)?, None)?.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// All the kernels, after a comment on how to run them.
pub(crate) fn text(plan: &Verified, language: ShadingLanguage) -> Result<String, Diagnostic> {
    text_of_module(plan, &translate(&plan.kernels)?, language)
}

fn text_of_module(plan: &Verified, module: &naga::Module, language: ShadingLanguage) -> Result<String, Diagnostic> {
    let mut code = String::new();
    let entry_points = print::text(module, &plan.kernels, language, &mut code)?;
    Ok(format!("{}\n{code}", preamble::write(plan, &entry_points, language)))
}

/// Writes one kernel as a module of its own, and gives the name of its entry point.
pub(crate) fn write_kernel(
    kernel: &Kernel,
    language: ShadingLanguage,
    out: &mut dyn std::fmt::Write,
) -> Result<String, Diagnostic> {
    let kernels = std::slice::from_ref(kernel);
    Ok(print::text(&translate(kernels)?, kernels, language, out)?.remove(0))
}

fn translate(kernels: &[Kernel]) -> Result<naga::Module, Diagnostic> {
    if let Some(kernel) = kernels.iter().find(|kernel| kernel.tensor_cores() >= Some(TensorCores::Mma)) {
        let message = format!("the kernel for `{}` uses CUDA's tensor cores, which shaders can't", kernel.name);
        return Err(Diagnostic::unsupported(None, message).hint("plan for a Vulkan device, or for no device"));
    }
    let mut module = naga::Module::default();
    for (kernel, name) in kernels.iter().zip(entry_points(kernels)) {
        let entry_point = function::entry_point(&mut module, kernel, name);
        module.entry_points.push(entry_point);
    }
    Ok(module)
}

fn validate(module: &naga::Module) -> Result<ModuleInfo, Diagnostic> {
    // The first capability is `pack2x16float`, which is in core WGSL.
    let capabilities = Capabilities::SHADER_FLOAT16_IN_FLOAT32
        | Capabilities::SUBGROUP
        | Capabilities::SHADER_FLOAT32_ATOMIC
        | Capabilities::SHADER_FLOAT16
        | Capabilities::FLOAT64
        | Capabilities::SHADER_INT64
        | Capabilities::COOPERATIVE_MATRIX;
    Validator::new(ValidationFlags::all(), capabilities).validate(module).map_err(|error| naga_error(error.as_inner()))
}

fn naga_error(error: &dyn std::error::Error) -> Diagnostic {
    // Only a bug gets here, and the wording of naga's errors would be 13 KB of the npm package.
    if cfg!(target_family = "wasm") {
        return Diagnostic::bug("naga refused a kernel; `tintype emit --limits webgpu` may say why");
    }
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    Diagnostic::bug(format_args!("naga refused a kernel: {}", causes.collect::<Vec<_>>().join(": ")))
}
