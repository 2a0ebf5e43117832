//! Warms up, sizes the batches and takes medians, for any kind of run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Diagnostic;

pub(super) const SAMPLES: usize = 7;
const BATCH: Duration = Duration::from_millis(25);
/// Long enough for an idle GPU to raise its clocks.
const WARM_UP: Duration = Duration::from_millis(250);
/// For pipelines with next to nothing to do, and clocks too coarse to see them.
const MAX_RUNS: usize = 50_000;
const MAX_WARM_UP_BATCHES: usize = 100;

/// Times of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    /// The median of `batches`.
    pub median: Duration,
    /// Each batch's time, divided by its runs.
    pub batches: Vec<Duration>,
    pub runs_per_batch: usize,
    /// The median time of a run that is submitted and waited for alone.
    pub latency: Duration,
}

/// `batch` does the given number of runs and waits for them.
pub(crate) async fn time(
    clock: impl Fn() -> Duration,
    mut batch: impl AsyncFnMut(usize) -> Result<(), Diagnostic>,
) -> Result<Timing, Diagnostic> {
    let mut timed = async |runs| {
        let start = clock();
        batch(runs).await.map(|()| clock() - start)
    };
    let (mut runs, mut warmed) = (1, Duration::ZERO);
    for _ in 0..MAX_WARM_UP_BATCHES {
        let elapsed = timed(runs).await?;
        let fitting = runs as f64 * BATCH.div_duration_f64(elapsed);
        runs = (fitting.round() as usize).clamp(1, MAX_RUNS.min(runs * 16));
        warmed += elapsed;
        if warmed >= WARM_UP {
            break;
        }
    }
    let mut batches = Vec::new();
    for _ in 0..SAMPLES {
        batches.push(timed(runs).await? / runs as u32);
    }
    let mut singles = if runs == 1 { batches.clone() } else { Vec::new() };
    while singles.len() < SAMPLES {
        singles.push(timed(1).await?);
    }
    Ok(Timing { median: median(batches.clone()), batches, runs_per_batch: runs, latency: median(singles) })
}

pub(super) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Times a simulated device, whose costs are in microseconds.
    fn timing(per_run: u64, per_batch: u64) -> Timing {
        let now = Cell::new(Duration::ZERO);
        let batch = async |runs| {
            now.set(now.get() + Duration::from_micros(per_batch + runs as u64 * per_run));
            Ok(())
        };
        pollster::block_on(time(|| now.get(), batch)).unwrap()
    }

    #[test]
    fn a_batch_fills_25_ms_and_amortises_the_wait() {
        let timing = timing(10, 100);
        assert_eq!((timing.runs_per_batch, timing.batches.len()), (2490, 7));
        assert_eq!(timing.median, Duration::from_millis(25) / 2490);
        assert_eq!(timing.latency, Duration::from_micros(110));
    }

    #[test]
    fn a_slow_run_is_a_batch_by_itself() {
        let timing = timing(2_000_000, 0);
        assert_eq!((timing.runs_per_batch, timing.median, timing.latency.as_secs()), (1, Duration::from_secs(2), 2));
    }

    #[test]
    fn a_clock_that_never_moves_does_not_hang() {
        assert_eq!(timing(0, 0).runs_per_batch, MAX_RUNS);
    }
}
