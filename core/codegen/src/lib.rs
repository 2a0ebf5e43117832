//! Verified kernels to `naga` modules, and from there to WGSL, SPIR-V, MSL and HLSL; or to CUDA C++.
//!
//! Lowering has decided everything, so this only translates: it adds no checks and moves no code.

mod builder;
pub mod cuda;
mod declare;
mod disassemble;
mod function;
mod generator;
pub mod js;
mod legend;
mod listing;
mod math;
pub mod names;
mod operation;
pub mod origins;
mod writers;

pub use generator::Generator;
pub use listing::{Listing, listing};

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Verified};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Wgsl,
    Spirv,
    Msl,
    Hlsl,
    Cuda,
    /// An ES module with the WGSL and the WebGPU code that runs it.
    Js,
    /// The pipeline and its schedule as a Halide Python program.
    Halide,
}

fn not_of_kernels(language: Language) -> Diagnostic {
    Diagnostic::unsupported(
        None,
        format!("the target {language:?} is for a whole pipeline, and not for its kernels alone"),
    )
}

/// One kernel as a validated module.
#[derive(Debug)]
pub struct Shader {
    pub module: naga::Module,
    pub info: ModuleInfo,
    /// The same in the module and in its WGSL.
    pub entry_point: String,
}

impl Shader {
    pub fn wgsl(&self) -> Result<String, Diagnostic> {
        let mut code = String::new();
        writers::wgsl(&self.module, &self.info, &mut code).map(|_| code)
    }
}

/// Translates the plan's kernel at this index.
pub fn module(plan: &Verified, kernel: usize) -> Result<Shader, Diagnostic> {
    let (module, info) = translate(&plan.kernels[kernel..=kernel])?;
    Ok(Shader { entry_point: module.entry_points[0].name.clone(), module, info })
}

/// The whole plan as one module, with an entry point for each kernel. Text opens with a comment on how to run it.
pub fn source(plan: &Verified, language: Language) -> Result<Vec<u8>, Diagnostic> {
    if language == Language::Cuda {
        return Ok(cuda::listing(plan).text.into_bytes());
    }
    let (module, info) = translate(&plan.kernels)?;
    match language {
        Language::Spirv => writers::spirv(&module, &info),
        _ => text(plan, &module, &info, language).map(String::into_bytes),
    }
}

fn text(plan: &Verified, module: &naga::Module, info: &ModuleInfo, language: Language) -> Result<String, Diagnostic> {
    let mut code = String::new();
    let entry_points = match language {
        Language::Msl => writers::msl(module, info, &plan.kernels, &mut code)?,
        Language::Hlsl => writers::hlsl(module, info, &mut code)?,
        Language::Js | Language::Halide => return Err(not_of_kernels(language)),
        _ => writers::wgsl(module, info, &mut code)?,
    };
    Ok(format!("{}\n{code}", legend::write(plan, &entry_points, language)))
}

fn translate(kernels: &[Kernel]) -> Result<(naga::Module, ModuleInfo), Diagnostic> {
    let mut module = naga::Module::default();
    for (kernel, name) in kernels.iter().zip(names::entry_points(kernels)) {
        let entry_point = function::entry_point(&mut module, kernel, name);
        module.entry_points.push(entry_point);
    }
    validate(&module).map(|info| (module, info))
}

fn validate(module: &naga::Module) -> Result<ModuleInfo, Diagnostic> {
    // The first capability is `pack2x16float`, which is in core WGSL.
    let mut validator =
        Validator::new(ValidationFlags::all(), Capabilities::SHADER_FLOAT16_IN_FLOAT32 | Capabilities::SUBGROUP);
    validator.validate(module).map_err(|error| naga_fault(error.as_inner()))
}

fn naga_fault(error: &dyn std::error::Error) -> Diagnostic {
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    Diagnostic::bug(format_args!("naga refused a kernel: {}", causes.collect::<Vec<_>>().join(": ")))
}
