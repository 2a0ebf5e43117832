//! How long a run will take, to within a factor of ten or so: enough to ask before one that would stall the device.

use std::time::Duration;

use tintype_plan::{Block, Plan, Step, Stmt};
use tintype_runtime::{Backend, Call, Device, Error, Limits, Pipeline, Runner, wgpu};

/// Operations a second.
struct Pace {
    /// By all threads together.
    device: f64,
    thread: f64,
}

/// On the slow side, as a laptop's integrated GPU is.
const GPU: Pace = Pace { device: 3e11, thread: 2e8 };
/// The reference back end, or a software driver.
const CPU: Pace = Pace { device: 4e9, thread: 4e8 };

/// It compiles the call, which its run then needn't.
pub async fn time(runner: &mut Runner, pipeline: &Pipeline, call: &Call<'_>) -> Result<Duration, Error> {
    runner.compile(pipeline, call).await?;
    let pace = if is_cpu(runner.device()) { &CPU } else { &GPU };
    let seconds = match runner.plan() {
        Some(plan) => seconds(plan, pace),
        None => {
            let planned = pipeline.plan(call, Limits::DESKTOP.with_binding_bytes(u64::MAX));
            planned.map_or(0.0, |planned| seconds(planned.ir(), pace))
        }
    };
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn is_cpu(device: &Device) -> bool {
    let is_software = |(device, _): (&wgpu::Device, _)| device.adapter_info().device_type == wgpu::DeviceType::Cpu;
    device.info().backend == Backend::Reference || device.wgpu().is_some_and(is_software)
}

fn seconds(plan: &Plan, pace: &Pace) -> f64 {
    let dispatched = plan.steps.iter().filter_map(|step| match *step {
        Step::Dispatch(kernel) => Some(&plan.kernels[kernel]),
        _ => None,
    });
    let times = dispatched.map(|kernel| {
        let threads: f64 = kernel.grid.iter().chain(&kernel.workgroup_size).map(|&count| f64::from(count)).product();
        operations(&kernel.body) * (threads / pace.device).max(1.0 / pace.thread)
    });
    times.sum()
}

/// Along a thread's longest way.
fn operations(block: &Block) -> f64 {
    let each = block.iter().map(|statement| match statement {
        Stmt::If { then, otherwise, .. } => operations(then).max(operations(otherwise)),
        Stmt::For { count, body, .. } => f64::from(*count) * (1.0 + operations(body)),
        Stmt::Evaluated { .. } => 0.0,
        _ => 1.0,
    });
    each.sum()
}
