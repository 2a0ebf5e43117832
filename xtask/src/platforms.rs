//! Compiles kernels for GPUs that this machine needn't have.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cases::{self, Coverage};
use crate::setup;
use crate::shell::{Run, command};

/// The package that has Mesa's software driver has the one for AMD too.
pub fn amd(binary: &Path, coverage: Coverage) -> Result<()> {
    setup::software_vulkan()?;
    command(setup::python()?, "tests/platforms/amd.py").arg(binary).args(cases(coverage, 5)?).run()
}

pub fn cuda_source(binary: &Path, coverage: Coverage) -> Result<()> {
    let python = setup::python()?;
    command(&python, "tests/cuda/launcher.py").arg(binary).run()?;
    command(&python, "tests/cuda/nvrtc.py").arg(binary).args(cases(coverage, 1)?).run()
}

fn cases(coverage: Coverage, stride: usize) -> Result<Vec<PathBuf>> {
    Ok([coverage.cases(&["conformance", "numbers", "language"], stride)?, cases::all_in(&["platforms", "f64"])?]
        .concat())
}
