//! A whole plan in any [`Language`].

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Listing, Verified};

use crate::language::{check_is_for_gpu, check_not_streamed};
use crate::shader::{self, ShadingLanguage};
use crate::{Language, cuda, js};

/// UTF-8 text, except for SPIR-V. Shaders are one module, with an entry point for each kernel.
pub fn source(plan: &Verified, language: Language) -> Result<Vec<u8>, Diagnostic> {
    check_can_print(plan, language)?;
    let text = match language {
        Language::Spirv => return shader::spirv(&plan.kernels),
        Language::Wgsl => shader::text(plan, ShadingLanguage::Wgsl)?,
        Language::Msl => shader::text(plan, ShadingLanguage::Msl)?,
        Language::Hlsl => shader::text(plan, ShadingLanguage::Hlsl)?,
        Language::Js => js::module(plan)?,
        Language::Cuda => {
            check_not_streamed(plan)?;
            cuda::listing(plan).text
        }
        Language::Halide | Language::Ir => listing(plan, language)?.text,
    };
    Ok(text.into_bytes())
}

/// The text of [`source`] with a source map. SPIR-V is disassembled.
pub fn listing(plan: &Verified, language: Language) -> Result<Listing, Diagnostic> {
    check_can_print(plan, language)?;
    match language {
        Language::Spirv => shader::spirv_listing(&plan.kernels),
        Language::Wgsl => shader::text_listing(plan, ShadingLanguage::Wgsl),
        Language::Msl => shader::text_listing(plan, ShadingLanguage::Msl),
        Language::Hlsl => shader::text_listing(plan, ShadingLanguage::Hlsl),
        Language::Js => shader::embedded_wgsl_listing(js::module(plan)?, &plan.kernels),
        Language::Cuda => Ok(cuda::listing(plan)),
        Language::Ir => Ok(plan.listing()),
        Language::Halide => Err(language.needs_whole_pipeline()),
    }
}

fn check_can_print(plan: &Verified, language: Language) -> Result<(), Diagnostic> {
    if matches!(language, Language::Ir | Language::Halide) { Ok(()) } else { check_is_for_gpu(plan) }
}
