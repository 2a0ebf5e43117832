//! How well a set of weights predicts timed kernels.

use std::fmt;

use tintype_compiler::auto::CostModel;

use crate::timings::Timing;

/// The scheduler mostly compares kernels that do the same work, so their order counts more than their level.
const RANKING_WEIGHT: f32 = 3.0;
/// Errors beyond this, in natural logarithms, count linearly, so that a few odd kernels don't steer the fit.
const HUBER_THRESHOLD: f32 = 0.15;

/// Each is a mean over pipelines, within which a kernel counts by its share of the time.
pub struct Score {
    /// What the fit minimises.
    pub loss: f32,
    /// The typical factor between a prediction and the measurement.
    error: f32,
    /// The time of the kernels that the model would choose, over that of the fastest.
    regret: f32,
}

/// The same for the alternatives of one kernel, with the time of the fastest and of the model's choice.
struct ChoiceScore {
    loss: f32,
    log_error: f32,
    fastest: f32,
    chosen: f32,
}

impl Score {
    /// `timings` are sorted.
    pub fn of(model: &CostModel, timings: &[Timing]) -> Self {
        let (mut loss, mut log_error, mut log_regret, mut pipelines) = (0.0, 0.0, 0.0, 0.0);
        for pipeline in timings.chunk_by(|a, b| a.measured.pipeline == b.measured.pipeline) {
            let alternatives = pipeline.chunk_by(|a, b| a.measured.choice == b.measured.choice);
            let choices: Vec<_> = alternatives.map(|kernels| ChoiceScore::of(model, kernels)).collect();
            let total: f32 = choices.iter().map(|choice| choice.fastest).sum();
            let mean = |figure: fn(&ChoiceScore) -> f32| {
                choices.iter().map(|choice| figure(choice) * choice.fastest).sum::<f32>() / total
            };
            loss += mean(|choice| choice.loss);
            log_error += mean(|choice| choice.log_error);
            log_regret += mean(|choice| choice.chosen / choice.fastest).ln();
            pipelines += 1.0;
        }
        Self { loss: loss / pipelines, error: (log_error / pipelines).exp(), regret: (log_regret / pipelines).exp() }
    }
}

impl ChoiceScore {
    fn of(model: &CostModel, kernels: &[Timing]) -> Self {
        let fastest = kernels.iter().map(|kernel| kernel.measured.microseconds).fold(f32::MAX, f32::min);
        let by_model = kernels.iter().min_by(|a, b| model.seconds(&a.features).total_cmp(&model.seconds(&b.features)));
        // A kernel that is far slower than the fastest need only be seen as slow.
        let weighted_error = |kernel: &Timing| {
            let measured = kernel.measured.microseconds;
            (fastest / measured, (model.run_seconds(&kernel.features) * 1e6 / measured).ln())
        };
        let errors: Vec<(f32, f32)> = kernels.iter().map(weighted_error).collect();
        let total_weight: f32 = errors.iter().map(|&(weight, _)| weight).sum();
        let mean =
            |of: &dyn Fn(f32) -> f32| errors.iter().map(|&(weight, it)| weight * of(it)).sum::<f32>() / total_weight;
        let offset = mean(&|error| error);
        Self {
            loss: huber(offset) + RANKING_WEIGHT * mean(&|error| huber(error - offset)),
            log_error: mean(&f32::abs),
            fastest,
            chosen: by_model.map_or(fastest, |kernel| kernel.measured.microseconds),
        }
    }
}

fn huber(error: f32) -> f32 {
    let clipped = error.abs().min(HUBER_THRESHOLD);
    clipped * (error.abs() - clipped / 2.0) / HUBER_THRESHOLD
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { loss, error, regret } = self;
        write!(f, "off by a factor of {error:.3}; its choices take {regret:.3} of the best time; loss {loss:.4}")
    }
}
