//! A device's peak speeds: bandwidth, arithmetic and the cost of a dispatch.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_device::Executor;
use tintype_device::backend::Source;
use tintype_device::probe::{Probe, ProbeBuffer};
use tintype_plan::PeakRates;
use tintype_shaders::probes;

use super::{DeviceType, cpu_speed};
use crate::bench::batches;
use crate::{Device, Diagnostic, Error};

const BANDWIDTH: Source = Source { wgsl: probes::BANDWIDTH, cuda: probes::CUDA };
const ARITHMETIC: Source = Source { wgsl: probes::ARITHMETIC, cuda: probes::CUDA };
const DISPATCH: Source = Source { wgsl: probes::DISPATCH, cuda: probes::CUDA };

/// A dispatch that takes this long dwarfs its overheads, and is still far below any watchdog's limit.
const MIN_MEASURED_TIME: Duration = Duration::from_millis(15);
const MIB: u64 = 1 << 20;
/// The size of each of the copy's two buffers. Together they are several times the largest GPU cache.
const MAX_MIB: u32 = 256;
/// Enough to fill the widest GPU some 30 times over.
const MAX_GROUPS: u32 = 32_768;
const ROUNDS: u32 = 128;

// The shaders fix these.
const THREADS_PER_GROUP: u32 = 256;
const GROUPS_PER_MIB: u32 = 256;
const CHAINS: u32 = 16;
const STEPS_PER_ROUND: u32 = 16;

/// A device's measured speed. Each figure is the median of 7 batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    /// Bytes read plus bytes written, in a copy from one buffer to another.
    pub bytes_per_second: f64,
    /// The size of each of those buffers.
    pub copy_bytes: u64,
    /// In `f32`, with a multiply-add counting as two.
    pub flops_per_second: f64,
    /// What each further dispatch in a submission costs, when it depends on the one before.
    pub dispatch_seconds: f64,
    /// Submitting one dispatch and waiting for it.
    pub round_trip_seconds: f64,
}

impl Speed {
    /// Takes a few seconds on any device, since each probe's work grows only until it is long enough to time.
    /// A probe that computes a wrong result is an error.
    ///
    /// `clock` gives the time since any fixed instant.
    ///
    /// ```
    /// use tintype_runtime::{Device, DeviceOptions, info::Speed};
    ///
    /// # pollster::block_on(async {
    /// let device = Device::open(DeviceOptions::default()).await?;
    /// let start = std::time::Instant::now();
    /// let speed = Speed::measure(&device, || start.elapsed()).await?;
    /// println!("{:.0} GB/s", speed.bytes_per_second / 1e9);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// # }).unwrap();
    /// ```
    pub async fn measure(device: &Device, clock: impl Fn() -> Duration) -> Result<Self, Error> {
        if device.is_cpu() {
            return cpu_speed::measure(device, &clock).await;
        }
        let (executor, max_mib) = probe_setup(device)?;
        let (copy_bytes, bytes_per_second) = bandwidth(executor, BANDWIDTH, max_mib, &clock).await?;
        let flops_per_second = arithmetic(executor, ARITHMETIC, &clock).await?;
        let (dispatch_seconds, round_trip_seconds) = dispatch(executor, DISPATCH, &clock).await?;
        Ok(Self { bytes_per_second, copy_bytes, flops_per_second, dispatch_seconds, round_trip_seconds })
    }

    /// Measures [`bytes_per_second`](Self::bytes_per_second) alone.
    pub async fn bandwidth(device: &Device, clock: impl Fn() -> Duration) -> Result<f64, Error> {
        if device.is_cpu() {
            return Ok(cpu_speed::bandwidth(device, &clock).await?.1);
        }
        let (executor, max_mib) = probe_setup(device)?;
        Ok(bandwidth(executor, BANDWIDTH, max_mib, &clock).await?.1)
    }
}

impl Device {
    /// The same device, with the automatic scheduler's preset for its kind of GPU refined by a measurement.
    ///
    /// A software driver keeps its preset, which is that of a GPU on purpose.
    #[must_use]
    pub fn with_speed(mut self, measured: &Speed) -> Self {
        let Speed { bytes_per_second, flops_per_second, dispatch_seconds, .. } = *measured;
        if self.device_type() != DeviceType::Cpu {
            let speed = &mut self.properties.target.speed;
            *speed = speed.refined(PeakRates { bytes_per_second, flops_per_second, dispatch_seconds });
        }
        self
    }
}

/// The device's executor, and the largest copy to try on it.
fn probe_setup(device: &Device) -> Result<(&Executor, u32), Diagnostic> {
    let executor = device.executor.as_deref();
    let executor =
        executor.ok_or_else(|| Diagnostic::unsupported(None, "the reference back end can't run the probes"))?;
    let limits = device.limits().limits;
    let largest = limits.binding_bytes.min(limits.memory_bytes / 2);
    Ok((executor, (largest / MIB).clamp(1, MAX_MIB.into()) as u32))
}

/// The size of a buffer, and the bytes moved in a second.
async fn bandwidth(
    executor: &Executor,
    source: Source<'_>,
    max_mib: u32,
    clock: &impl Fn() -> Duration,
) -> Result<(u64, f64), Diagnostic> {
    let copy = Probe::compile(executor, source, "copy", THREADS_PER_GROUP).await?;
    let pair = async |mib: u32| {
        let words = mib * (MIB / 4) as u32;
        Ok::<_, Diagnostic>((ProbeBuffer::zeros(executor, words).await?, ProbeBuffer::zeros(executor, words).await?))
    };
    let mib = calibrate_size(max_mib, async |mib| {
        let (from, to) = pair(mib).await?;
        best_time(clock, async || copy.run(&[(0, &from), (1, &to)], [GROUPS_PER_MIB, mib], 1).await).await
    });
    let mib = mib.await?;

    let ((from, to), groups) = (pair(mib).await?, [GROUPS_PER_MIB, mib]);
    Probe::compile(executor, source, "fill", THREADS_PER_GROUP).await?.run(&[(1, &from)], groups, 1).await?;
    let timing = batches::time(clock, async |runs| copy.run(&[(0, &from), (1, &to)], groups, runs).await).await?;

    let matches = ProbeBuffer::zeros(executor, 1).await?;
    Probe::compile(executor, source, "check", THREADS_PER_GROUP)
        .await?
        .run(&[(0, &to), (2, &matches)], groups, 1)
        .await?;
    check_result(matches.read(executor).await? == [mib * GROUPS_PER_MIB * THREADS_PER_GROUP], "bandwidth")?;
    let bytes = u64::from(mib) * MIB;
    Ok((bytes, 2.0 * bytes as f64 / timing.median.as_secs_f64()))
}

/// Operations in a second.
async fn arithmetic(executor: &Executor, source: Source<'_>, clock: &impl Fn() -> Duration) -> Result<f64, Diagnostic> {
    let probe = Probe::compile(executor, source, "multiply_add", THREADS_PER_GROUP).await?;
    let settings = ProbeBuffer::uniform(executor, [1f32.to_bits(), 1f32.to_bits(), ROUNDS, 0]).await?;
    let run = async |sums: &ProbeBuffer, groups, runs| probe.run(&[(0, &settings), (1, sums)], [groups, 1], runs).await;
    let groups = calibrate_size(MAX_GROUPS, async |groups| {
        let sums = ProbeBuffer::zeros(executor, groups * THREADS_PER_GROUP).await?;
        best_time(clock, async || run(&sums, groups, 1).await).await
    });
    let groups = groups.await?;

    let threads = groups * THREADS_PER_GROUP;
    let sums = ProbeBuffer::zeros(executor, threads).await?;
    let timing = batches::time(clock, async |runs| run(&sums, groups, runs).await).await?;

    let steps = CHAINS * STEPS_PER_ROUND * ROUNDS;
    let expected = |thread: u32| ((0..CHAINS).map(|chain| thread % 1024 + chain).sum::<u32>() + steps) as f32;
    check_result(
        sums.read(executor).await?.into_iter().map(f32::from_bits).eq((0..threads).map(expected)),
        "arithmetic",
    )?;
    Ok(2.0 * f64::from(steps) * f64::from(threads) / timing.median.as_secs_f64())
}

/// The seconds for a dispatch among many, and for one alone.
async fn dispatch(
    executor: &Executor,
    source: Source<'_>,
    clock: &impl Fn() -> Duration,
) -> Result<(f64, f64), Diagnostic> {
    let probe = Probe::compile(executor, source, "count", 1).await?;
    let counter = ProbeBuffer::zeros(executor, 1).await?;
    let mut dispatched = 0;
    let batch = async |runs| {
        dispatched += runs as u32;
        probe.run(&[(0, &counter)], [1, 1], runs).await
    };
    let timing = batches::time(clock, batch).await?;
    check_result(counter.read(executor).await? == [dispatched], "dispatch")?;
    Ok((timing.median.as_secs_f64(), timing.latency.as_secs_f64()))
}

/// Doubles a size until its work takes [`MIN_MEASURED_TIME`], or it reaches `max`.
async fn calibrate_size(
    max: u32,
    mut time: impl AsyncFnMut(u32) -> Result<Duration, Diagnostic>,
) -> Result<u32, Diagnostic> {
    let mut size = 1;
    while size < max && time(size).await? < MIN_MEASURED_TIME {
        size = (size * 2).min(max);
    }
    Ok(size)
}

/// The best of a few runs. The first pays for compiling and for zeroing memory, and any may be interrupted.
async fn best_time(
    clock: &impl Fn() -> Duration,
    run: impl AsyncFn() -> Result<(), Diagnostic>,
) -> Result<Duration, Diagnostic> {
    let mut best = Duration::MAX;
    for _ in 0..4 {
        let start = clock();
        run().await?;
        best = best.min(clock() - start);
        if best < MIN_MEASURED_TIME {
            break;
        }
    }
    Ok(best)
}

fn check_result(is_correct: bool, probe: &str) -> Result<(), Diagnostic> {
    let wrong = || Diagnostic::device(None, format!("the device computed a wrong result in the {probe} probe"));
    is_correct.then_some(()).ok_or_else(wrong)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use pollster::block_on;

    use super::*;
    use crate::DeviceOptions;

    /// A clock by which everything takes a second, so that each probe does its least work.
    fn one_second_clock() -> impl Fn() -> Duration {
        let now = Cell::new(0);
        move || Duration::from_secs(now.replace(now.get() + 1))
    }

    fn device() -> Device {
        let adapter = Some(crate::AdapterChoice::Index(0));
        block_on(Device::open(DeviceOptions { adapter, ..DeviceOptions::default() })).unwrap()
    }

    #[test]
    fn the_figures_are_the_work_over_the_callers_time() {
        let expected = Speed {
            bytes_per_second: 2.0 * 1024.0 * 1024.0,
            copy_bytes: 1 << 20,
            flops_per_second: 2.0 * 256.0 * 16.0 * 16.0 * 128.0,
            dispatch_seconds: 1.0,
            round_trip_seconds: 1.0,
        };
        assert_eq!(block_on(Speed::measure(&device(), one_second_clock())), Ok(expected));
    }

    #[test]
    fn the_copy_keeps_to_the_memory_budget() {
        assert_eq!(probe_setup(&device().with_memory_budget(64 * MIB)).unwrap().1, 32);
    }

    #[test]
    fn a_probe_that_skips_work_is_an_error() {
        let (device, clock) = (device(), one_second_clock());
        let executor = device.executor.as_deref().unwrap();
        let short_copy =
            BANDWIDTH.wgsl.replace("= source[flat_index(thread)]", "= source[min(flat_index(thread), 65534u)]");
        let errors = [
            block_on(bandwidth(executor, Source { wgsl: &short_copy, ..BANDWIDTH }, 1, &clock)).unwrap_err(),
            block_on(arithmetic(
                executor,
                Source { wgsl: &ARITHMETIC.wgsl.replace("left > 0u", "left > 1u"), ..ARITHMETIC },
                &clock,
            ))
            .unwrap_err(),
            block_on(dispatch(executor, Source { wgsl: &DISPATCH.wgsl.replace("+= 1u", "= 1u"), ..DISPATCH }, &clock))
                .unwrap_err(),
        ];
        for (error, probe) in errors.iter().zip(["bandwidth", "arithmetic", "dispatch"]) {
            assert_eq!(error.message, format!("the device computed a wrong result in the {probe} probe"));
        }
    }

    #[test]
    fn the_work_grows_with_the_device() {
        let mib = |max, bytes_per_second: f64| {
            let time = async |mib| Ok(Duration::from_secs_f64(1e-3 + 2.0 * f64::from(mib << 20) / bytes_per_second));
            block_on(calibrate_size(max, time)).unwrap()
        };
        assert_eq!([mib(MAX_MIB, 1e8), mib(MAX_MIB, 2e9), mib(MAX_MIB, 3e12), mib(100, 3e12)], [1, 16, 256, 100]);
    }
}
