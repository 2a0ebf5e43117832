//! Hands a kernel to wgpu, natively without its run-time checks.

#![allow(unsafe_code)]

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::Verified;

/// The code of a kernel.
pub(super) struct Shader {
    source: wgpu::ShaderSource<'static>,
    /// Whether it was made here from a verified plan.
    is_verified: bool,
    pub entry_point: String,
}

impl Shader {
    pub fn new(plan: &Verified, kernel: usize) -> Result<Self, Diagnostic> {
        let shader = tintype_codegen::module(plan, kernel)?;
        let source = if cfg!(target_family = "wasm") {
            // Given a module, wgpu would write this text itself, and panic if it couldn't.
            wgpu::ShaderSource::Wgsl(shader.wgsl()?.into())
        } else {
            wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(shader.module))
        };
        Ok(Self { source, is_verified: true, entry_point: shader.entry_point })
    }

    /// Text from anywhere, which keeps all of wgpu's checks.
    pub fn from_wgsl(code: String, entry_point: String) -> Self {
        Self { source: wgpu::ShaderSource::Wgsl(code.into()), is_verified: false, entry_point }
    }

    pub fn into_module(self, device: &wgpu::Device, label: &str) -> wgpu::ShaderModule {
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(label), source: self.source };
        if !self.is_verified {
            return device.create_shader_module(descriptor);
        }
        // SAFETY: the code comes from a verified plan. The verifier has proved, for any data and params, that every
        // index is inside its memory, that no divisor is 0, and that workgroup memory is written before it is read.
        // Every loop has a constant count, or retries an atomic exchange that some thread wins. There are no ray
        // queries or mesh shaders. Browsers ignore the request and keep their own checks.
        unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) }
    }
}
