//! One kernel's source on demand: measured once, and generated again for whoever wants it.

use std::fmt;

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::names::entry_points;
use tintype_plan::{Kernel, Verified};

use crate::shader::{self, ShadingLanguage};
use crate::{Language, cuda};

/// Generates one kernel as a module of its own, in one language. It holds no code.
#[derive(Clone, Debug)]
pub struct Generator<'p> {
    kernel: &'p Kernel,
    language: Language,
    entry_point: String,
    size: usize,
}

impl<'p> Generator<'p> {
    /// One for each of the plan's kernels.
    pub fn for_each_kernel(plan: &'p Verified, language: Language) -> Result<Vec<Self>, Diagnostic> {
        crate::language::check_is_for_gpu(plan)?;
        let measured = |kernel| {
            let mut size = 0;
            let entry_point = stream(kernel, language, &mut |chunk| size += chunk.len())?;
            Ok(Self { kernel, language, entry_point, size })
        };
        plan.kernels.iter().map(measured).collect()
    }

    /// The kernel's debug name, which may be any text.
    pub fn name(&self) -> &str {
        &self.kernel.name
    }

    /// The function to launch.
    pub fn entry_point(&self) -> &str {
        &self.entry_point
    }

    /// The exact length of the source in bytes. There is no terminating zero.
    pub fn size(&self) -> usize {
        self.size
    }

    /// UTF-8 text, except for SPIR-V, which is little-endian words.
    pub fn source(&self) -> Result<Vec<u8>, Diagnostic> {
        let mut source = Vec::with_capacity(self.size);
        stream(self.kernel, self.language, &mut |chunk| source.extend_from_slice(chunk))?;
        Ok(source)
    }

    /// Writes the source at the start of `sink` and gives its size. After an error, `sink` is as it was.
    pub fn write_into(&self, sink: &mut [u8]) -> Result<usize, Diagnostic> {
        let source = self.source()?;
        let (size, room) = (source.len(), sink.len());
        let too_small = || {
            let message = format!("the source of `{}` takes {size} bytes, and the sink holds {room}", self.name());
            Diagnostic::argument(None, message).hint("ask for the kernel's size first")
        };
        sink.get_mut(..size).ok_or_else(too_small)?.copy_from_slice(&source);
        Ok(size)
    }
}

/// Hands the source to `take` in chunks, and gives the name of its entry point.
fn stream(kernel: &Kernel, language: Language, take: &mut dyn FnMut(&[u8])) -> Result<String, Diagnostic> {
    let kernels = std::slice::from_ref(kernel);
    match language {
        Language::Wgsl => shader::write_kernel(kernel, ShadingLanguage::Wgsl, &mut Chunks(take)),
        Language::Msl => shader::write_kernel(kernel, ShadingLanguage::Msl, &mut Chunks(take)),
        Language::Hlsl => shader::write_kernel(kernel, ShadingLanguage::Hlsl, &mut Chunks(take)),
        Language::Spirv => {
            take(&shader::spirv(kernels)?);
            Ok(entry_points(kernels).remove(0))
        }
        Language::Cuda => {
            let unit = cuda::unit(kernel);
            take(unit.code.as_bytes());
            Ok(unit.entry_point)
        }
        Language::Js | Language::Halide | Language::Ir => Err(language.needs_whole_pipeline()),
    }
}

struct Chunks<'a>(&'a mut dyn FnMut(&[u8]));

impl fmt::Write for Chunks<'_> {
    fn write_str(&mut self, chunk: &str) -> fmt::Result {
        (self.0)(chunk.as_bytes());
        Ok(())
    }
}
