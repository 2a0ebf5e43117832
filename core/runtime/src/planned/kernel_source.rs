//! The source of each kernel, generated on demand.

use super::Planned;
use crate::{Error, Target};

impl Planned {
    /// A generator for each kernel, which knows the kernel's entry point and size and keeps none of its code.
    ///
    /// ```
    /// use tintype_runtime::{Call, Error, Limits, Pipeline, Target};
    ///
    /// let pipeline = Pipeline::parse("ramp(x) = x * 3; output ramp[1000]")?;
    /// let planned = pipeline.plan(&Call::new(), Limits::WEBGPU)?;
    /// let kernel = &planned.kernel_sources(Target::Wgsl)?[0];
    /// assert_eq!((kernel.name(), kernel.entry_point()), ("ramp", "ramp_kernel"));
    ///
    /// let mut sink = vec![0; kernel.size()];
    /// assert!(kernel.write_into(&mut sink[1..]).is_err());
    /// assert_eq!(kernel.write_into(&mut sink)?, kernel.size());
    /// assert_eq!(sink, kernel.source()?);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn kernel_sources(&self, target: Target) -> Result<Vec<KernelSource<'_>>, Error> {
        Ok(tintype_codegen::Generator::for_each_kernel(self.ir(), target)?.into_iter().map(KernelSource).collect())
    }
}

/// One kernel of a [`Planned`] pipeline, as a module of its own for one target. Its code is made anew on each request.
#[derive(Clone, Debug)]
pub struct KernelSource<'p>(tintype_codegen::Generator<'p>);

impl KernelSource<'_> {
    /// The kernel's debug name, which may be any text.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The function to launch.
    pub fn entry_point(&self) -> &str {
        self.0.entry_point()
    }

    /// The exact length of the source in bytes. There is no terminating zero.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// UTF-8 text, except for SPIR-V, which is little-endian words.
    pub fn source(&self) -> Result<Vec<u8>, Error> {
        Ok(self.0.source()?)
    }

    /// Writes the source at the start of `sink` and gives its size. A sink that is too small is left as it was.
    pub fn write_into(&self, sink: &mut [u8]) -> Result<usize, Error> {
        Ok(self.0.write_into(sink)?)
    }
}
