//! How long a run will take, to within a factor of ten or so: enough to ask before one that would stall the device.

use std::time::Duration;

use tintype_runtime::compiler::plan::Plan;

/// In operations a second.
pub struct Throughput {
    /// Of all threads together.
    device: f64,
    thread: f64,
}

/// A pessimistic figure: that of a laptop's integrated GPU.
pub const GPU: Throughput = Throughput { device: 3e11, thread: 2e8 };
/// One core of the CPU back end in a browser, or a software driver.
pub const CPU: Throughput = Throughput { device: 4e9, thread: 4e8 };

pub fn time(plan: &Plan, throughput: &Throughput) -> Duration {
    let seconds = plan.kernels.iter().zip(plan.dispatch_counts()).map(|(kernel, dispatches)| {
        let (all, longest) = (kernel.operations() as f64, kernel.thread_operations() as f64);
        dispatches as f64 * (all / throughput.device).max(longest / throughput.thread)
    });
    Duration::try_from_secs_f64(seconds.fold(0.0, |total, each| total + each)).unwrap_or(Duration::MAX)
}
