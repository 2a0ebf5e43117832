//! Autotuning: a search for a faster schedule, by timing candidates on the device.
//!
//! It explores the schedules that the automatic scheduler chooses under random perturbations of its cost model. Then
//! it hill-climbs from the fastest: each candidate mutates all the slow kernels at once, and a mutation is kept if its
//! own kernel gets faster. A candidate whose outputs differ from the pipeline's own is dropped and reported. Last, the
//! fastest few are timed again, interleaved.

mod check;
mod harness;
mod splice;

use std::ops::ControlFlow;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tintype_compiler::auto::{Change, Variant, Variants};
use tintype_device::sync::compile_in_parallel;

use crate::{Call, Device, Diagnostic, Error, Imports, Pipeline, Severity};
use check::Verdict;
use harness::{Candidate, Harness, Times, ratio_of};
pub use splice::replace_schedule;

/// The share of the budget that goes to exploration, before hill climbing.
const EXPLORATION_SHARE: f64 = 0.3;
/// The share that goes to both. The rest is for timing the finalists again.
const SEARCH_SHARE: f64 = 0.92;
/// Besides the pipeline's own schedule.
const FINALISTS: usize = 5;
const FINAL_ROUNDS: u32 = 4;
const WARM_UP: Duration = Duration::from_millis(500);
const MAX_SEEDS: u32 = 400;
/// A ratio of times between this and 1 is taken as noise.
const WINNING_RATIO: f64 = 0.99;
/// A candidate that is at most this many times as slow as the best is timed again, interleaved with it.
const RETIME_RATIO: f64 = 1.08;
/// Kernels with less than this share of the time aren't mutated.
const MIN_KERNEL_SHARE: f64 = 0.02;

/// How far a search has come. The times are those of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    pub elapsed: Duration,
    pub tried: usize,
    /// Of those, the ones that gave other outputs.
    pub wrong: usize,
    /// Why candidates were dropped: at most one bug in Tintype, which is worth reporting, and one note on rounding.
    pub warnings: Vec<Diagnostic>,
    /// With the schedule that the pipeline came with.
    pub before: Duration,
    pub best: Duration,
    /// The fastest so far, as a `schedule { ... }` block.
    pub schedule: String,
}

impl Progress {
    fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.iter().all(|earlier| earlier.kind != warning.kind) {
            self.warnings.push(Diagnostic { severity: Severity::Warning, ..warning });
        }
    }

    fn report_bug(&mut self, bug: Diagnostic, schedule: &str) {
        self.warn(bug.hint(format!("tuning dropped this candidate:\n{}", schedule.trim_end())));
    }

    fn record_verdict(&mut self, verdict: Verdict, schedule: &str) {
        self.wrong += usize::from(verdict != Verdict::Same);
        match verdict {
            Verdict::Same => {}
            Verdict::Inconclusive => self.warn(
                Diagnostic::schedule(
                    None,
                    "tuning dropped schedules whose results differ a little from the pipeline's own",
                )
                .into_warning()
                .hint("they round floats differently, which can tip a comparison or a cast"),
            ),
            Verdict::Wrong => self.report_bug(Diagnostic::bug("two schedules give different results"), schedule),
        }
    }
}

/// Searches for up to `budget`, or until `report` breaks. `source` is the pipeline's text, and `call` gives its sizes
/// and params; inputs without data get random values. `clock` gives the time since any fixed instant.
pub async fn search(
    device: &Device,
    source: &str,
    call: &Call<'_>,
    budget: Duration,
    clock: impl Fn() -> Duration,
    report: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Progress, Error> {
    search_with(device, source, &Imports::new(), call, budget, clock, report).await
}

/// Like [`search`], for a pipeline that imports files.
pub async fn search_with(
    device: &Device,
    source: &str,
    imports: &Imports,
    call: &Call<'_>,
    budget: Duration,
    clock: impl Fn() -> Duration,
    report: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Progress, Error> {
    let (start, pipeline) = (clock(), Pipeline::parse_with(source, imports)?);
    if device.executor.is_none() && !device.is_cpu() {
        return Err(
            Diagnostic::unsupported(None, "the reference back end ignores schedules, so it can't tune one").into()
        );
    }
    // A schedule that the device refuses can't be timed on the CPU instead.
    let device = &mut device.clone();
    device.may_fall_back = false;
    let binding = call.bind(&pipeline)?.binding;
    let pipeline = binding.pipeline().clone();
    let variants = Variants::new(pipeline.ir(), binding.arguments(), &device.limits())?;
    let (mut harness, mut best) = Harness::new(device, &pipeline, call).await?;
    let clock = || clock() - start;
    let warm = harness.warm_up(&mut best, Duration::ZERO, WARM_UP.min(budget / 10), &clock).await?;
    harness.set_batch_size(warm, harness::BATCH);
    let before = if clock() < budget { harness.time(&mut best, &clock).await?.total } else { warm };
    let schedule = pipeline.plan(call, device.limits())?.schedule();
    let progress = Progress { before, best: before, schedule: schedule.clone(), ..Progress::default() };
    let (seen, changed, measured, finalists) = Default::default();
    let mut search = Search {
        harness,
        source,
        imports,
        variants,
        clock,
        report,
        budget,
        progress,
        best,
        best_recent_time: before,
        seen,
        changed,
        measured,
        finalists,
        longest_round: Duration::ZERO,
    };
    search.report();
    search.run().await?;
    search.retime_finalists(schedule).await?;
    Ok(Progress { elapsed: (search.clock)(), ..search.progress })
}

struct Search<'a, C, R> {
    harness: Harness<'a>,
    source: &'a str,
    imports: &'a Imports,
    variants: Variants,
    clock: C,
    report: R,
    /// Zero once the search is cancelled.
    budget: Duration,
    longest_round: Duration,
    progress: Progress,
    best: Candidate,
    /// The best candidate's latest time. A device's clock rate drifts, so other times are taken relative to this one.
    best_recent_time: Duration,
    seen: FxHashSet<Variant>,
    changed: FxHashSet<Change>,
    /// Those that may still have changes to try.
    measured: Vec<(Variant, Times)>,
    /// The fastest so far, in order, as `schedule` blocks.
    finalists: Vec<(Duration, String)>,
}

impl<C: Fn() -> Duration, R: FnMut(&Progress) -> ControlFlow<()>> Search<'_, C, R> {
    fn has_time(&self, share: f64) -> bool {
        (self.clock)() + self.longest_round < self.budget.mul_f64(share)
    }

    async fn run(&mut self) -> Result<(), Error> {
        let mut seeds = 0..MAX_SEEDS;
        while self.has_time(SEARCH_SHARE) {
            let fastest = (0..self.measured.len()).min_by_key(|&index| self.measured[index].1.total);
            match fastest.filter(|_| seeds.is_empty() || !self.has_time(EXPLORATION_SHARE)) {
                Some(fastest) => self.refine(fastest).await?,
                None if seeds.is_empty() => break,
                None => {
                    let next: Vec<u32> = seeds.by_ref().take(harness::parallelism()).collect();
                    let variants = compile_in_parallel(next, |seed| self.variants.by_model(seed));
                    self.measure(variants).await?;
                }
            }
        }
        Ok(())
    }

    /// One step of hill climbing: tries the next few changes to each slow kernel, and then the best of each together.
    async fn refine(&mut self, index: usize) -> Result<(), Error> {
        let (base, times) = self.measured[index].clone();
        let mut kernels = self.variants.changes(&base);
        for (func, changes) in &mut kernels {
            let is_slow = times.of(*func).is_none_or(|time| time >= times.total.mul_f64(MIN_KERNEL_SHARE));
            changes.retain(|change| is_slow && !self.changed.contains(change));
            changes.truncate(harness::parallelism());
            self.changed.extend(changes.iter().cloned());
        }
        let rounds = kernels.iter().map(|kernel| kernel.1.len()).max().unwrap_or(0);
        if rounds == 0 {
            self.measured.swap_remove(index);
            return Ok(());
        }
        let candidate = |round| self.variants.changed(&base, kernels.iter().filter_map(|kernel| kernel.1.get(round)));
        let results = self.measure((0..rounds).map(candidate).collect()).await?;
        let gains = kernels.iter().filter_map(|&(func, ref changes)| {
            let timed =
                changes.iter().zip(&results).filter_map(|(change, times)| Some((times.as_ref()?.of(func)?, change)));
            timed
                .min_by_key(|timed| timed.0)
                .filter(|timed| Some(timed.0) < times.of(func).map(|time| time.mul_f64(WINNING_RATIO)))
        });
        let together = self.variants.changed(&base, gains.map(|gain| gain.1));
        if self.has_time(SEARCH_SHARE) {
            self.measure(vec![together]).await?;
        }
        Ok(())
    }

    /// Gives each variant's times, unless it was seen before, doesn't compile or is wrong.
    async fn measure(&mut self, variants: Vec<Variant>) -> Result<Vec<Option<Times>>, Error> {
        let start = (self.clock)();
        let unseen: Vec<Option<&Variant>> =
            variants.iter().map(|variant| self.seen.insert(variant.clone()).then_some(variant)).collect();
        let (all, source) = (&self.variants, self.source);
        let texts = compile_in_parallel(unseen, |variant| all.text(variant?).ok());
        let sources = texts.iter().map(|text| Some(replace_schedule(source, text.as_ref()?))).collect();
        let (candidates, mut results) = (self.harness.compile(sources, self.imports).await, Vec::new());
        if candidates.iter().any(Option::is_some) {
            let timeout = WARM_UP.min(self.budget / 10);
            self.best_recent_time =
                self.harness.warm_up(&mut self.best, self.best_recent_time, timeout, &self.clock).await?;
        }
        for ((variant, text), candidate) in variants.into_iter().zip(texts).zip(candidates) {
            let times = match text.zip(candidate) {
                Some((text, Ok(candidate))) if (self.clock)() < self.budget.mul_f64(SEARCH_SHARE) => {
                    self.evaluate(text, candidate).await?
                }
                Some((text, Err(bug))) => {
                    self.progress.report_bug(bug, &text);
                    None
                }
                _ => None,
            };
            self.measured.extend(times.clone().map(|times| (variant, times)));
            results.push(times);
        }
        self.longest_round = ((self.clock)() - start).max(self.longest_round / 2);
        Ok(results)
    }

    async fn evaluate(&mut self, text: String, mut candidate: Candidate) -> Result<Option<Times>, Error> {
        self.progress.tried += 1;
        let (verdict, mut times) = (self.harness.check(&mut candidate).await?, None);
        verdict.inspect(|&verdict| self.progress.record_verdict(verdict, &text));
        if verdict == Some(Verdict::Same) {
            let (found, ratio) = self.time_against_best(&mut candidate).await?;
            let total = self.progress.best.mul_f64(ratio);
            times = Some(found.scaled_to(total));
            self.finalists.insert(self.finalists.partition_point(|other| other.0 <= total), (total, text.clone()));
            self.finalists.truncate(FINALISTS);
            if ratio < WINNING_RATIO {
                (self.best, self.best_recent_time) = (candidate, self.best_recent_time.mul_f64(ratio));
                (self.progress.best, self.progress.schedule) = (total, text);
            }
        }
        self.report();
        Ok(times)
    }

    fn report(&mut self) {
        self.progress.elapsed = (self.clock)();
        if (self.report)(&self.progress).is_break() {
            self.budget = Duration::ZERO;
        }
    }

    /// Also gives the ratio of its time to the best's. One that seems to win is compared twice.
    async fn time_against_best(&mut self, candidate: &mut Candidate) -> Result<(Times, f64), Error> {
        let found = self.harness.time(candidate, &self.clock).await?;
        let (mut ratio, mut sum) = (ratio_of(found.total, self.best_recent_time), 0.0);
        for (threshold, rounds) in [(RETIME_RATIO, 1.0), (WINNING_RATIO, 2.0)] {
            if ratio >= threshold {
                break;
            }
            self.best_recent_time = self.harness.time(&mut self.best, &self.clock).await?.total;
            sum += ratio_of(self.harness.time(candidate, &self.clock).await?.total, self.best_recent_time);
            ratio = sum / rounds;
        }
        Ok((found, ratio))
    }

    /// Times the finalists and the pipeline's own schedule, interleaved. Each best so far only beat the one before,
    /// perhaps through noise, and such errors accumulate.
    async fn retime_finalists(&mut self, own_schedule: String) -> Result<(), Error> {
        if self.finalists.is_empty() || (self.clock)() >= self.budget {
            return Ok(());
        }
        let blocks = std::mem::take(&mut self.finalists).into_iter().map(|finalist| finalist.1);
        let blocks: Vec<String> = std::iter::once(own_schedule).chain(blocks).collect();
        let others = blocks[1..].iter().map(|block| replace_schedule(self.source, block));
        let sources = std::iter::once(self.source.to_owned()).chain(others).map(Some).collect();
        let finalists = self.harness.compile(sources, self.imports).await.into_iter().map(|candidate| candidate?.ok());
        let Some(mut finalists) = finalists.collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        self.harness.set_batch_size(self.best_recent_time, 4 * harness::BATCH);
        let (mut totals, mut rounds) = (vec![Duration::ZERO; finalists.len()], 0);
        'rounds: while rounds < FINAL_ROUNDS {
            let mut next_totals = totals.clone();
            for (candidate, total) in finalists.iter_mut().zip(&mut next_totals) {
                if (self.clock)() >= self.budget {
                    break 'rounds;
                }
                *total += self.harness.time(candidate, &self.clock).await?.total;
            }
            (totals, rounds) = (next_totals, rounds + 1);
        }
        if let Some((best, schedule)) = totals.iter().zip(blocks).min_by_key(|timed| timed.0).filter(|_| rounds > 0) {
            (self.progress.before, self.progress.best) = (totals[0] / rounds, *best / rounds);
            self.progress.schedule = schedule;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_candidate_is_reported_once_as_a_bug() {
        let mut progress = Progress::default();
        for verdict in [Verdict::Same, Verdict::Inconclusive, Verdict::Wrong, Verdict::Wrong] {
            progress.record_verdict(verdict, "schedule { f.unroll(x, 2) }");
        }
        let [rounding, bug] = &progress.warnings[..] else { panic!("{:?}", progress.warnings) };
        assert_eq!(
            (progress.wrong, rounding.is_bug(), bug.is_bug(), bug.severity),
            (3, false, true, Severity::Warning)
        );
        assert!(bug.hints[0].contains("please report it") && bug.hints[1].contains("f.unroll(x, 2)"), "{bug:?}");
    }
}
