//! Opens the device that the options name, or finds the limits to plan for without one.

use pollster::block_on;
use tintype_runtime::{Backend, Device, DeviceOptions, DiskCache, Limits, LimitsChoice, Pipeline, Planned};

use super::bindings::Bindings;
use super::memory;
use super::options::{BackendName, CallOptions, SizedOptions};
use crate::console;
use crate::failure::Failure;
use crate::source::Source;

pub fn open(backend: BackendName, options: &CallOptions) -> Result<Device, Failure> {
    let backend = match Backend::from(backend) {
        other if !options.plans_for_cpu() => other,
        Backend::Auto | Backend::Cpu => Backend::Cpu,
        Backend::Reference if options.device.is_none() => return Ok(Device::reference_with(Limits::CPU)),
        other => {
            let message = format!("`--limits cpu` doesn't suit this choice of the {other} back end");
            return Err(Failure::usage(message, "leave it out, or write `--backend cpu`"));
        }
    };
    let choice = DeviceOptions { backend, adapter: options.device.clone(), limits: options.limits() };
    let device = block_on(Device::open(choice))?;
    let device = options.threads.into_iter().fold(device, Device::with_threads);
    let mut limits = device.limits();
    if device.info().backend == Backend::Cpu {
        // A system that overcommits would grant more, and then kill the process.
        limits = limits.with_memory_bytes(memory::installed());
    }
    let (budget, disk) = (options.memory_budget(limits), DiskCache::for_user());
    let device = disk.iter().fold(device, Device::with_saved_speed).with_memory_budget(budget);
    device.kernel_cache().set_disk(disk);
    device.gpu_failure().inspect(|reason| console::eprintln(&format!("note: {reason}, so this falls back to the CPU")));
    device.notice().inspect(|notice| console::eprintln(&format!("note: {notice}")));
    Ok(device)
}

/// The limits to plan for. `typical` is used when no device is named.
pub fn limits(options: &CallOptions, typical: Limits) -> Result<Limits, Failure> {
    match options.device {
        _ if options.plans_for_cpu() => Ok(Limits::CPU.with_memory_bytes(options.memory_budget(Limits::CPU))),
        Some(_) => Ok(open(BackendName::Auto, options)?.limits()),
        None => {
            let limits =
                if options.limits() == LimitsChoice::Device { typical } else { options.limits().without_device() };
            Ok(limits.with_memory_bytes(options.memory_budget(limits)))
        }
    }
}

pub fn plan(source: &Source, pipeline: &Pipeline, options: &SizedOptions, typical: Limits) -> Result<Planned, Failure> {
    let bindings = Bindings::new(source, pipeline, &options.call, &options.sizes)?;
    bindings.require_sizes()?;
    let planned = pipeline.plan(&bindings.call(&bindings.read()?), limits(&options.call, typical)?)?;
    source.show(planned.warnings());
    Ok(planned)
}
