//! How long a run will take, to within a factor of ten or so: enough to ask before one that would stall the device.

use std::time::Duration;

use tintype_runtime::compiler::plan::{Plan, Step};
use tintype_runtime::info::DeviceType;
use tintype_runtime::{Call, Error, Limits, Pipeline, Runner};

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
    let throughput = if runner.device().device_type() == DeviceType::Cpu { &CPU } else { &GPU };
    let seconds = match runner.plan() {
        Some(plan) => seconds(plan, throughput),
        // The reference runs no plan, so one is made just to count its operations.
        None => {
            let planned = pipeline.plan(call, Limits::DESKTOP);
            planned.map_or(0.0, |planned| seconds(planned.ir(), throughput))
        }
    };
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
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
