//! Coordinate descent over the logarithms of the weights. The model has steps, so there is no gradient to follow.

use std::collections::BTreeMap;

use tintype_compiler::auto::{CostModel, Weights};

use crate::error::Result;
use crate::score::Score;
use crate::timings::Timing;

/// The loss for a weight that moves by a factor of e. It holds those that the timings say little about.
const REGULARIZATION: f32 = 0.002;
const STEP_FACTORS: [f32; 4] = [1.6, 1.25, 1.1, 1.03];

type Named = BTreeMap<String, f32>;

/// Starts from the present weights.
pub fn fit(model: CostModel, timings: &[Timing]) -> Result<Weights> {
    let start: Named = serde_json::from_value(serde_json::to_value(Weights::FITTED)?)?;
    let loss = |named: &Named| -> Result<f32> {
        let moved: f32 = named.values().zip(start.values()).map(|(now, then)| (now / then).ln().powi(2)).sum();
        Ok(Score::of(&model.with_weights(weights(named)?), timings).loss + REGULARIZATION * moved)
    };
    let mut best = (loss(&start)?, start.clone());
    for step in STEP_FACTORS {
        let mut before = f32::INFINITY;
        while best.0 < before {
            before = best.0;
            for (name, factor) in start.keys().flat_map(|name| [(name, step), (name, step.recip())]) {
                let mut trial = best.1.clone();
                trial.entry(name.clone()).and_modify(|weight| *weight = to_three_digits(*weight * factor));
                let found = loss(&trial)?;
                if found < best.0 {
                    best = (found, trial);
                }
            }
        }
    }
    weights(&best.1)
}

fn weights(named: &Named) -> Result<Weights> {
    Ok(serde_json::from_value(serde_json::to_value(named)?)?)
}

fn to_three_digits(value: f32) -> f32 {
    let scale = 10f64.powf(2.0 - f64::from(value).log10().floor());
    ((f64::from(value) * scale).round() / scale) as f32
}
