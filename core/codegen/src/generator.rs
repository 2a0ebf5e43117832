//! One kernel's source on demand: measured once, and generated again for whoever wants it.

use std::fmt;

use super::{Language, translate, writers};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Verified};

/// Generates one kernel as a module of its own, for one target. It holds no code.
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
        let measured = |kernel| {
            let mut size = 0;
            let entry_point = stream(kernel, language, &mut |piece| size += piece.len())?;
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
        stream(self.kernel, self.language, &mut |piece| source.extend_from_slice(piece))?;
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

/// Hands the source to `take` piece by piece, and gives the name of its entry point.
fn stream(kernel: &Kernel, language: Language, take: &mut dyn FnMut(&[u8])) -> Result<String, Diagnostic> {
    if language == Language::Cuda {
        let unit = super::cuda::unit(kernel);
        take(unit.code.as_bytes());
        return Ok(unit.entry_point);
    }
    let kernels = std::slice::from_ref(kernel);
    let (module, info) = translate(kernels)?;
    let mut entry_points = match language {
        Language::Wgsl => writers::wgsl(&module, &info, &mut Pieces(take))?,
        Language::Msl => writers::msl(&module, &info, kernels, &mut Pieces(take))?,
        Language::Hlsl => writers::hlsl(&module, &info, &mut Pieces(take))?,
        Language::Js | Language::Halide => return Err(super::not_of_kernels(language)),
        _ => {
            take(&writers::spirv(&module, &info)?);
            vec![module.entry_points[0].name.clone()]
        }
    };
    Ok(entry_points.remove(0))
}

struct Pieces<'a>(&'a mut dyn FnMut(&[u8]));

impl fmt::Write for Pieces<'_> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        (self.0)(piece.as_bytes());
        Ok(())
    }
}
