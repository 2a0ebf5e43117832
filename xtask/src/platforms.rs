//! Compiles kernels for GPUs that this machine needn't have.

use std::path::Path;

use anyhow::Result;

use crate::setup;
use crate::shell::{Run, command};

/// The package that has Mesa's software driver has the one for AMD too.
pub fn amd(binary: &Path) -> Result<()> {
    setup::software_vulkan()?;
    command(setup::python()?, "tests/platforms/amd.py").arg(binary).run()
}

pub fn cuda_source(binary: &Path) -> Result<()> {
    let python = setup::python()?;
    command(&python, "tests/cuda/launcher.py").arg(binary).run()?;
    command(&python, "tests/cuda/nvrtc.py").arg(binary).run()
}
