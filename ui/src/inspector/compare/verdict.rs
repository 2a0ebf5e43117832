//! Which of two versions is faster, if their timings tell.

use std::time::Duration;

use egui::Color32;
use tintype_runtime::bench::Timing;

use crate::inspector::costs::CostSummary;
use crate::inspector::numbers;
use crate::theme::Palette;

/// Timings of one version differ by about this much, even on a quiet device.
const NOISE: f64 = 1.03;

/// The median of some batches, and the fastest and the slowest of them.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: Duration,
    pub least: Duration,
    pub most: Duration,
}

impl Spread {
    /// Over the version's latest timing, and an `earlier` one.
    pub fn of(summary: &CostSummary, earlier: Option<&Timing>) -> Option<Self> {
        let timings = [&summary.timed()?.timing].into_iter().chain(earlier);
        let mut batches: Vec<Duration> = timings.flat_map(|timing| &timing.batches).copied().collect();
        batches.sort_unstable();
        Some(Self { median: *batches.get(batches.len() / 2)?, least: batches[0], most: batches[batches.len() - 1] })
    }
}

/// For the pinned version and the current one.
pub fn verdict(
    versions: [Option<&CostSummary>; 2],
    spreads: [Option<Spread>; 2],
    palette: &Palette,
) -> (String, Color32) {
    let [Some(old), Some(new)] = versions.map(|summary| summary.filter(|summary| summary.is_timed)) else {
        return ("Timing…".into(), palette.muted);
    };
    if does_the_same(old, new) {
        return ("The same plan as the pinned one".into(), palette.text);
    }
    let [Some(old), Some(new)] = spreads else { return ("Not timed".into(), palette.muted) };
    match old.median.div_duration_f64(new.median) {
        ratio if (1.0 / NOISE..=NOISE).contains(&ratio) => ("As fast as the pinned one".into(), palette.text),
        _ if old.least <= new.most && new.least <= old.most => ("No verdict: the times overlap".into(), palette.text),
        ratio if ratio > 1.0 => (format!("{} as fast as the pinned one", numbers::times(ratio)), palette.good),
        ratio => (format!("{} as slow as the pinned one", numbers::times(1.0 / ratio)), palette.error),
    }
}

/// Params and data count too, since they may steer branches.
fn does_the_same(old: &CostSummary, new: &CostSummary) -> bool {
    let [a, b] = [old, new].map(|summary| {
        let run = &summary.inspected.run;
        let params = run.pipeline.params().iter().zip(&run.arguments.params);
        let params: Vec<_> = params.filter(|(param, _)| param.driver.is_none()).map(|(_, value)| value).collect();
        (summary.plan_hash, run.device.info(), params, &run.link.inputs, &run.own_files)
    });
    a == b
}
