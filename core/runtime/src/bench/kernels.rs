//! Each kernel's time in a run: from timestamps where they are fine enough, and else by repeating it.

use std::time::Duration;

use tintype_device::timing::{DispatchTime, time_by_repeating};
use tintype_device::{Executor, Launcher};

use super::KernelTime;
use super::batches::median;
use crate::Diagnostic;

/// Browsers round timestamps to 65 or 100 µs. No device's own tick comes near this.
const COARSE_TICK: Duration = Duration::from_micros(10);
/// A time of this many coarse ticks is good enough.
const MIN_TICKS: u32 = 20;

pub async fn times(
    executor: &Executor,
    launcher: &Launcher,
    dispatch_times: &[DispatchTime],
    clock: &impl Fn() -> Duration,
) -> Result<Vec<KernelTime>, Diagnostic> {
    let (plan, mut times) = (launcher.program().plan(), Vec::new());
    for (index, (kernel, dispatches)) in plan.kernels.iter().zip(plan.dispatch_counts()).enumerate() {
        let time = match from_timestamps(dispatch_times, index) {
            Some(time) => time,
            None if dispatches == 0 => Duration::ZERO,
            None => time_by_repeating(executor, launcher.program(), launcher.current_set(), index, clock).await?,
        };
        let time = time.saturating_mul(dispatches.try_into().unwrap_or(u32::MAX));
        times.push(KernelTime { name: kernel.name.clone(), time });
    }
    Ok(times)
}

/// The median of a kernel's dispatches, unless the clock is too coarse for it.
fn from_timestamps(dispatch_times: &[DispatchTime], kernel: usize) -> Option<Duration> {
    let own: Vec<_> = dispatch_times.iter().filter(|each| each.kernel == kernel).map(|each| each.duration).collect();
    let time = (!own.is_empty()).then(|| median(own))?;
    let readings = dispatch_times.iter().flat_map(|each| [each.start, each.duration]);
    let tick = Duration::from_nanos(readings.map(|reading| reading.as_nanos() as u64).fold(0, num_integer::gcd));
    (!time.is_zero() && (tick < COARSE_TICK || time >= tick * MIN_TICKS)).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_timestamps_serve_only_long_kernels() {
        let first_of = |nanoseconds: [u64; 3]| {
            let dispatch_times = nanoseconds.map(Duration::from_nanos).map(|duration| DispatchTime {
                kernel: 0,
                start: duration * 3,
                duration,
            });
            from_timestamps(&dispatch_times, 0).map(|time| time.as_nanos())
        };
        assert_eq!(first_of([4096, 5120, 7168]), Some(5120));
        assert_eq!(first_of([0, 65_536, 131_072]), None);
        assert_eq!(first_of([0; 3]), None);
        assert_eq!(first_of([3_000_000, 3_100_000, 3_300_000]), Some(3_100_000));
        assert_eq!(from_timestamps(&[], 0), None);
    }
}
