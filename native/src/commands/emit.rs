//! `tintype emit`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tintype_runtime::{Limits, Pipeline, Target, typical_limits};

use crate::access::{Access, save_all};
use crate::call::bindings::Bindings;
use crate::call::device;
use crate::call::options::SizedOptions;
use crate::failure::Failure;
use crate::source::Source;

#[derive(Args)]
pub struct EmitOptions {
    #[command(flatten)]
    pub sized: SizedOptions,
    /// What to write
    #[arg(long, default_value = "wgsl")]
    pub target: TargetName,
    /// Write to this file; `-`, the default, is standard output
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TargetName {
    Wgsl,
    Spirv,
    Msl,
    Hlsl,
    /// One .cu file, with a host function that launches the kernels
    Cuda,
    /// An ES module that runs the kernels on WebGPU
    Js,
    /// The pipeline and its schedule, as a Halide Python program
    Halide,
    /// The same with no schedule, for Halide's autoschedulers
    HalideAlgorithm,
    /// The loop nest that the schedule gives
    Loops,
    /// The plan: its signature, buffers, steps and kernels
    Ir,
    /// The kernels, buffers and dependencies, for Graphviz
    Graph,
}

pub fn emit(source: &Source, pipeline: &Pipeline, options: &EmitOptions) -> Result<(), Failure> {
    let bindings = Bindings::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    let out = Access::new(bindings.reads()).report(options.out.as_deref().unwrap_or("-".as_ref()))?;
    if options.target == TargetName::Spirv && out.is_standard_output() && std::io::stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V is binary, and standard output is a terminal", "add `--out kernels.spv`"));
    }
    let planned = |typical| device::plan(source, pipeline, &options.sized, typical);
    let generate = |target| Ok::<_, Failure>(planned(typical_limits(target))?.source(target)?);
    let code = match options.target {
        TargetName::Wgsl => generate(Target::Wgsl)?,
        TargetName::Spirv => generate(Target::Spirv)?,
        TargetName::Msl => generate(Target::Msl)?,
        TargetName::Hlsl => generate(Target::Hlsl)?,
        TargetName::Cuda => generate(Target::Cuda)?,
        TargetName::Js => generate(Target::Js)?,
        TargetName::Halide => generate(Target::Halide)?,
        TargetName::HalideAlgorithm => {
            bindings.require_sizes()?;
            pipeline.to_halide(&bindings.call(&bindings.read()?))?.into()
        }
        TargetName::Ir => generate(Target::Ir)?,
        TargetName::Loops => planned(Limits::DESKTOP)?.loops().into(),
        TargetName::Graph => planned(Limits::DESKTOP)?.graph().into(),
    };
    save_all(&[(&out, code)])
}
