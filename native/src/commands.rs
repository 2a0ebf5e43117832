//! What each subcommand does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use pollster::block_on;
use tintype_runtime::files::{Decoded, Metadata};
use tintype_runtime::info::Speed;
use tintype_runtime::{
    Array, Device, DeviceOptions, Diagnostic, DiskCache, Error, Limits, LimitsChoice, Pipeline, Planned, Prints,
    Runner, ScheduleChoice, Severity, Target,
};

use crate::access::{Access, save_all};
use crate::bench::Costs;
use crate::failure::Failure;
use crate::names::{Given, destinations};
use crate::options::{BackendName, BenchOptions, CallOptions, EmitOptions, RunOptions, SizedOptions, TargetName};
use crate::outputs::{self, Contents, Destination};
use crate::progress::Monitor;
use crate::source::Source;
use crate::{console, memory};

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    let mut access = Access::new(given.reads().chain(options.image.reads()));
    let destinations = destinations(pipeline, &options.outputs, &options.image.load()?, &mut access)?;
    given.require_data()?;
    given.require_sizes()?;
    let arrays = given.read()?;
    let device = open(options.backend, &options.call)?;
    let outputs =
        compute(&mut Runner::new(&device), &given, &arrays, options.frames, &destinations, &Monitor::start(source))?;
    if destinations.is_empty() {
        console::tell("note: no output was saved, since there is no --out");
    }
    source.show(&outputs::save(pipeline, &outputs, &destinations)?);
    Ok(())
}

/// Runs the pipeline, unless its outputs couldn't be held or saved. Shows what it prints, even if it then fails.
pub fn compute(
    runner: &mut Runner,
    given: &Given,
    inputs: &[(usize, Decoded)],
    frames: Option<NonZeroU32>,
    destinations: &[Destination],
    monitor: &Monitor,
) -> Result<Vec<Contents>, Failure> {
    let pipeline = given.pipeline();
    let [_, extents] = pipeline.extents(&given.call(inputs))?;
    let inherited = outputs::inherit(pipeline, inputs, &extents, destinations)?;
    memory::require(runner.device(), given, inputs)?;
    let frames = frames.or(pipeline.inputs().iter().any(|input| input.fed_by.is_some()).then_some(NonZeroU32::MIN));

    // An output that gets an input's transparency back needs a run on the colours under it; others need one on white.
    let mut alpha_sources: BTreeSet<_> = inherited.iter().map(Metadata::alpha_source).collect();
    alpha_sources.extend(inherited.is_empty().then_some(None));
    let mut runs = BTreeMap::<_, Vec<Arc<Array>>>::new();
    for alpha_source in alpha_sources {
        let hidden =
            inputs.iter().filter(|(input, data)| data.metadata.leaves_out_alpha() && alpha_source != Some(*input));
        let opaque: Vec<_> =
            hidden.map(|(input, data)| (&pipeline.inputs()[*input].name, data.clone().into_opaque())).collect();
        let call = opaque.iter().fold(given.call(inputs), |call, (name, array)| call.input(name, array));
        let call = call.context(monitor.context());
        let result = monitor.warned(match frames {
            Some(frames) => block_on(runner.run_frames(pipeline, &call, frames)),
            None => block_on(runner.run(pipeline, &call)),
        });
        if runs.is_empty() {
            print(result.as_ref().map_or_else(|error: &Error| &error.prints, |outcome| &outcome.prints))?;
        }
        runs.insert(alpha_source, result?.outputs.into_iter().map(Arc::new).collect());
    }
    let contents = inherited.into_iter().zip(destinations).map(|(metadata, destination)| Contents {
        array: runs[&metadata.alpha_source()][destination.output].clone(),
        metadata,
    });
    Ok(contents.collect())
}

pub fn check(source: &Source, pipeline: &Pipeline, options: &SizedOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.call, &options.sizes)?;
    if !options.sizes.is_empty() || !options.call.inputs.is_empty() || given.missing_sizes().is_empty() {
        return plan(source, pipeline, options, Limits::DESKTOP).map(drop);
    }
    // Limits matter only once there are sizes, but a wrong --device is wrong without them too.
    limits(&options.call, Limits::DESKTOP)?;
    options.call.params.iter().try_for_each(|(name, value)| pipeline.check_param(name, *value))?;
    source.show(&check_schedule(pipeline, &options.call)?);
    Ok(())
}

/// Refuses a schedule that is wrong at any size, or gives its warnings.
pub fn check_schedule(pipeline: &Pipeline, options: &CallOptions) -> Result<Vec<Diagnostic>, Failure> {
    let diagnostics = if options.schedule() == ScheduleChoice::File { pipeline.check_schedule() } else { vec![] };
    if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        return Err(Failure::Fault(diagnostics));
    }
    Ok(diagnostics)
}

pub fn emit(source: &Source, pipeline: &Pipeline, options: &EmitOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    let out = Access::new(given.reads()).report(options.out.as_deref().unwrap_or("-".as_ref()))?;
    if options.target == TargetName::Spirv && out.is_standard_output() && std::io::stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V is binary, and standard output is a terminal", "add `--out kernels.spv`"));
    }
    let typical = match options.target {
        TargetName::Cuda => Limits::CUDA,
        // A module is for any browser, and asks for larger buffers only if it needs them.
        TargetName::Js => {
            Limits::WEBGPU.with_binding_bytes(Limits::DESKTOP.limits.binding_bytes).with_memory_bytes(u64::MAX)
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
            given.require_sizes()?;
            pipeline.to_halide(&given.call(&given.read()?))?.into()
        }
        TargetName::Loops => planned()?.loops().into(),
        TargetName::Graph => planned()?.graph().into(),
    };
    save_all(&[(&out, code)])
}

pub fn bench(source: &Source, pipeline: &Pipeline, options: &BenchOptions) -> Result<(), Failure> {
    let given = Given::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    let trace = options.trace.as_ref().map(|path| Access::new(given.reads()).report(path)).transpose()?;
    if trace.as_ref().is_some_and(|trace| trace.is_standard_output()) {
        return Err(Failure::usage(
            "the trace and the report can't both go to standard output",
            "add `--trace trace.json`",
        ));
    }
    given.require_sizes()?;
    let arrays = given.read()?;
    let device = open(options.backend, &options.sized.call)?;
    memory::require(&device, &given, &arrays)?;
    if options.hold {
        block_on(Runner::new(&device).compile(pipeline, &given.call(&arrays)))?;
        console::print(b"ready\n")?;
        std::io::stdin().read_line(&mut String::new()).map_err(|error| Failure::fault(error.to_string()))?;
    }
    let (start, monitor) = (Instant::now(), Monitor::start(source));
    let call = given.call(&arrays).context(monitor.context());
    let report = block_on(tintype_runtime::bench::measure(&device, pipeline, &call, || start.elapsed()))?;
    monitor.warn(&report.warnings);
    drop(monitor);
    let bandwidth = options.bandwidth.then(|| block_on(Speed::bandwidth(&device, || start.elapsed()))).transpose()?;
    let costs = Costs::new(&report, || pipeline.plan(&given.call(&arrays), device.limits()), bandwidth)?;
    let format = if options.json { crate::bench::json } else { crate::bench::table };
    console::print(format(device.info(), &report, &costs, device.kernel_cache().stats()).as_bytes())?;
    trace.iter().try_for_each(|target| save_all(&[(target, report.trace.json().into())]))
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
            Ok(limits.with_memory_bytes(options.memory_budget(limits)))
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
    device.notice().inspect(|notice| console::tell(&format!("note: {notice}")));
    Ok(device)
}

fn print(prints: &Prints) -> Result<(), Failure> {
    if !prints.lines.is_empty() {
        console::print(prints.lines.iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())?;
    }
    if prints.dropped > 0 {
        console::tell(&format!("note: {} more printed lines were dropped", prints.dropped));
    }
    Ok(())
}
