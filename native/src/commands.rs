//! What each subcommand does.

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::time::Instant;

use pollster::block_on;
use tintype_runtime::info::Speed;
use tintype_runtime::{
    Call, Device, DeviceOptions, DiskCache, Error, Limits, LimitsChoice, Outcome, Pipeline, Planned, Prints, Runner,
    ScheduleChoice, Severity, Target,
};

use crate::bench::Costs;
use crate::console;
use crate::failure::Failure;
use crate::names::{Given, destinations};
use crate::options::{BackendName, BenchOptions, CallOptions, EmitOptions, RunOptions, SizedOptions, TargetName};
use crate::save::{save_all, save_outputs};
use crate::source::Source;

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    let destinations = destinations(pipeline, &options.outputs)?;
    given.require_data()?;
    given.require_sizes()?;
    let arrays = given.read()?;
    let device = open(options.backend, &options.call)?;
    let outcome = printed(compute(&mut Runner::new(&device), pipeline, &given.call(&arrays), options))?;
    source.show(&outcome.warnings);
    if destinations.is_empty() {
        console::tell("note: no output was saved, since there is no --out");
    }
    save_outputs(pipeline, &outcome.outputs, &destinations)
}

pub fn compute(
    runner: &mut Runner,
    pipeline: &Pipeline,
    call: &Call<'_>,
    options: &RunOptions,
) -> Result<Outcome, Error> {
    let is_fed = pipeline.inputs().iter().any(|input| input.fed_by.is_some());
    match options.frames.or(is_fed.then_some(NonZeroU32::MIN)) {
        Some(frames) => block_on(runner.run_frames(pipeline, call, frames)),
        None => block_on(runner.run(pipeline, call)),
    }
}

/// Prints what a run printed, even if it failed.
pub fn printed(result: Result<Outcome, Error>) -> Result<Outcome, Failure> {
    print(result.as_ref().map_or_else(|error| &error.prints, |outcome| &outcome.prints))?;
    Ok(result?)
}

pub fn check(source: &Source, pipeline: &Pipeline, options: &SizedOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    if !options.sizes.is_empty() || !options.call.inputs.is_empty() || given.missing_sizes().is_empty() {
        return plan(source, pipeline, options, Limits::DESKTOP).map(drop);
    }
    // Limits matter only once there are sizes, but a wrong --device is wrong without them too.
    limits(&options.call, Limits::DESKTOP)?;
    let diagnostics = if options.call.schedule() == ScheduleChoice::File { pipeline.check_schedule() } else { vec![] };
    if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        return Err(Failure::Fault(diagnostics));
    }
    source.show(&diagnostics);
    Ok(())
}

pub fn emit(source: &Source, pipeline: &Pipeline, options: &EmitOptions) -> Result<(), Failure> {
    if options.target == TargetName::Spirv && options.out.is_none() && std::io::stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V is binary, and standard output is a terminal", "add `--out kernels.spv`"));
    }
    let typical = match options.target {
        TargetName::Cuda => Limits::CUDA,
        // A module is for any browser, and asks for larger buffers only if it needs them.
        TargetName::Js => {
            Limits { binding_bytes: Limits::DESKTOP.binding_bytes, memory_bytes: u64::MAX, ..Limits::WEBGPU }
        }
        _ => Limits::DESKTOP,
    };
    let planned = || plan(source, pipeline, &options.sized, typical);
    let code = match options.target {
        TargetName::Wgsl => planned()?.source(Target::Wgsl)?,
        TargetName::Spirv => planned()?.source(Target::Spirv)?,
        TargetName::Msl => planned()?.source(Target::Msl)?,
        TargetName::Hlsl => planned()?.source(Target::Hlsl)?,
        TargetName::Cuda => planned()?.source(Target::Cuda)?,
        TargetName::Js => planned()?.source(Target::Js)?,
        TargetName::Halide => planned()?.source(Target::Halide)?,
        TargetName::HalideAlgorithm => {
            let given = Given::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
            given.require_sizes()?;
            pipeline.to_halide(&given.call(&given.read()?))?.into()
        }
        TargetName::Loops => planned()?.loops().into(),
        TargetName::Graph => planned()?.graph().into(),
    };
    match &options.out {
        Some(path) => save_all(&[(path, code)]),
        None => console::print(&code),
    }
}

pub fn bench(source: &Source, pipeline: &Pipeline, options: &BenchOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    given.require_sizes()?;
    let arrays = given.read()?;
    let device = open(options.backend, &options.sized.call)?;
    if options.hold {
        block_on(Runner::new(&device).compile(pipeline, &given.call(&arrays)))?;
        console::print(b"ready\n")?;
        std::io::stdin().read_line(&mut String::new()).map_err(|error| Failure::fault(error.to_string()))?;
    }
    let start = Instant::now();
    let report =
        block_on(tintype_runtime::bench::measure(&device, pipeline, &given.call(&arrays), || start.elapsed()))?;
    source.show(&report.warnings);
    let bandwidth = options.bandwidth.then(|| block_on(Speed::bandwidth(&device, || start.elapsed()))).transpose()?;
    let costs = Costs::new(&report, || pipeline.plan(&given.call(&arrays), device.limits()), bandwidth)?;
    let format = if options.json { crate::bench::json } else { crate::bench::table };
    console::print(format(device.info(), &report, &costs, device.kernel_cache().stats()).as_bytes())?;
    options.trace.iter().try_for_each(|path| save_all(&[(path, report.trace.json().into())]))
}

fn plan(source: &Source, pipeline: &Pipeline, options: &SizedOptions, typical: Limits) -> Result<Planned, Failure> {
    let given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    given.require_sizes()?;
    let planned = pipeline.plan(&given.call(&given.read()?), limits(&options.call, typical)?)?;
    source.show(planned.warnings());
    Ok(planned)
}

/// `typical` stands for a device's own limits when none is named.
fn limits(options: &CallOptions, typical: Limits) -> Result<Limits, Failure> {
    match options.device {
        Some(_) => Ok(open(BackendName::Auto, options)?.limits()),
        None => {
            let limits =
                if options.limits() == LimitsChoice::Device { typical } else { options.limits().without_device() };
            Ok(Limits { memory_bytes: options.memory_budget(limits), ..limits })
        }
    }
}

pub fn open(backend: BackendName, options: &CallOptions) -> Result<Device, Failure> {
    let choice = DeviceOptions { backend: backend.into(), adapter: options.device.clone(), limits: options.limits() };
    let device = block_on(Device::open(choice))?;
    let device = device.clone().with_memory_budget(options.memory_budget(device.limits()));
    device.kernel_cache().set_disk(DiskCache::for_user());
    if let Some(reason) = &device.info().fallback {
        console::tell(&format!("note: {reason}, so this falls back to the reference back end on the CPU"));
    }
    Ok(device)
}

fn print(prints: &Prints) -> Result<(), Failure> {
    console::print(prints.lines.iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())?;
    if prints.dropped > 0 {
        console::tell(&format!("note: {} more printed lines were dropped", prints.dropped));
    }
    Ok(())
}
