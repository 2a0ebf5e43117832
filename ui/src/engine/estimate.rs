//! How long a run will take, to within a factor of ten or so: enough to ask before one that would stall the device.

use std::time::Duration;

use tintype_plan::{Plan, Step};
use tintype_runtime::{Backend, Call, Device, Error, Limits, Pipeline, Runner, wgpu};

/// In operations a second.
struct Throughput {
    /// Of all threads together.
    device: f64,
    thread: f64,
}

/// A pessimistic figure: that of a laptop's integrated GPU.
const GPU: Throughput = Throughput { device: 3e11, thread: 2e8 };
/// The reference back end, or a software driver.
const CPU: Throughput = Throughput { device: 4e9, thread: 4e8 };

/// This compiles the call, so the run that follows finds it cached.
pub async fn time(runner: &mut Runner, pipeline: &Pipeline, call: &Call<'_>) -> Result<Duration, Error> {
    runner.compile(pipeline, call).await?;
    let throughput = if is_cpu(runner.device()) { &CPU } else { &GPU };
    let seconds = match runner.plan() {
        Some(plan) => seconds(plan, throughput),
        None => {
            let planned = pipeline.plan(call, Limits::DESKTOP);
            planned.map_or(0.0, |planned| seconds(planned.ir(), throughput))
        }
    };
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn is_cpu(device: &Device) -> bool {
    let is_software = |(device, _): (&wgpu::Device, _)| device.adapter_info().device_type == wgpu::DeviceType::Cpu;
    device.info().backend == Backend::Reference || device.wgpu().is_some_and(is_software)
}

fn seconds(plan: &Plan, throughput: &Throughput) -> f64 {
    let dispatched = plan.steps.iter().filter_map(|step| match *step {
        Step::Dispatch(kernel) => Some(&plan.kernels[kernel]),
        _ => None,
    });
    let times = dispatched.map(|kernel| {
        (kernel.operations() as f64 / throughput.device).max(kernel.thread_operations() as f64 / throughput.thread)
    });
    times.sum()
}
