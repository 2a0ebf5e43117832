//! Expands a pipeline before its sizes are known, to find its inputs, params and outputs.
//!
//! Where its structure depends on sizes or params, stand-ins decide it. The text may be right only for some values, so
//! an error that follows a decision counts only if no other stand-ins avoid it.

use tintype_ir::limits::MAX_EXPANSION_STEPS;
use tintype_ir::{Arguments, ExprKind, Pipeline, Scalar};

use crate::diagnostics::Diagnostics;
use crate::expand::{self, Expansion, Options};
use crate::modules::Modules;
use crate::typeck::RunValues;

/// Small, so that a `repeat` over all of a size is quick.
const FIRST_SIZE: i32 = 16;
const OTHER_VALUES: [i64; 8] = [3, 256, 1, 4, 2, 17, 4096, 0];
const MAX_CONSTANTS: usize = 8;
const MAX_ATTEMPTS: usize = 200;
/// Of all the attempts together, so that a text with a real error is refused quickly.
const MAX_STEPS: usize = MAX_EXPANSION_STEPS.max / 8;

pub fn first() -> RunValues {
    RunValues { arguments: Arguments::default(), stand_in_size: Some(FIRST_SIZE) }
}

/// `syntax_errors` are those of `modules`.
pub fn expand(modules: &Modules, syntax_errors: Diagnostics) -> Expansion {
    let attempt = |values| expand::pipeline(modules, syntax_errors.clone(), Options { values, ..Options::default() });
    let mut best = attempt(first());
    let (mut tried, mut pending, mut steps) = (vec![], vec![], 0);
    let mut is_new = true;
    while best.diagnostics.error_count() > best.certain_errors && tried.len() < MAX_ATTEMPTS && steps < MAX_STEPS {
        if std::mem::take(&mut is_new) {
            pending.extend(neighbours(&best).into_iter().rev());
        }
        let Some(arguments) = pending.pop() else { break };
        if tried.contains(&arguments) {
            continue;
        }
        tried.push(arguments.clone());
        let next = attempt(RunValues { arguments, ..first() });
        steps += next.steps;
        // Hill climbing: go on from whatever mends an error.
        if next.diagnostics.error_count() < best.diagnostics.error_count() {
            (best, is_new) = (next, true);
        } else if next.decisions.len() > best.decisions.len() && pending.len() < MAX_ATTEMPTS {
            pending.splice(..0, neighbours(&next).into_iter().rev());
        }
    }
    best
}

/// Arguments that may change the decisions of `expansion`, the likeliest first.
fn neighbours(expansion: &Expansion) -> Vec<Arguments> {
    let Expansion { pipeline, decisions, arguments, .. } = expansion;
    // A condition tends to turn at one of its own constants.
    let mut constants = Vec::new();
    for expr in pipeline.exprs.reachable(decisions.exprs()) {
        match pipeline.exprs[expr].kind {
            ExprKind::Const(value) if value.ty.is_integer() && !constants.contains(&value.to_i64()) => {
                constants.push(value.to_i64());
            }
            _ => {}
        }
    }
    constants.truncate(MAX_CONSTANTS);
    let beside = constants.iter().flat_map(|value| [value.saturating_add(1), value.saturating_sub(1)]);
    let values: Vec<i64> = constants.iter().copied().chain(OTHER_VALUES).chain(beside).collect();
    let (sizes, count) =
        (pipeline.structural_sizes.len(), pipeline.structural_sizes.len() + pipeline.structural_params.len());
    let with = |value: &dyn Fn(usize) -> Option<i64>| with_values(pipeline, arguments, value);
    let mut all: Vec<Arguments> = OTHER_VALUES.iter().map(|&value| with(&|at| (at < sizes).then_some(value))).collect();
    for &value in &values {
        all.extend((0..count.min(MAX_CONSTANTS)).map(|one| with(&|at| (at == one).then_some(value))));
    }
    // Each combination of the constants is a number with a digit for each size and param.
    let digit = |number: usize, at: usize| number.checked_div(constants.len().checked_pow(at as u32)?);
    for number in 0..constants.len().saturating_pow(count as u32).min(MAX_ATTEMPTS / 2) {
        all.push(with(&|at| constants.get(digit(number, at)? % constants.len()).copied()));
    }
    all.retain(|other| other != arguments);
    all
}

/// `arguments`, with what `value` gives for the structural sizes and then the params, by position.
fn with_values(pipeline: &Pipeline, arguments: &Arguments, value: &dyn Fn(usize) -> Option<i64>) -> Arguments {
    let (mut changed, mut values) = (arguments.clone(), (0..).map(value));
    for (id, value) in pipeline.structural_sizes.iter().zip(&mut values) {
        value.into_iter().for_each(|value| changed.sizes[id.index()] = value.clamp(0, i32::MAX.into()) as i32);
    }
    for (&id, value) in pipeline.structural_params.iter().zip(values) {
        let (Some(value), [low, high]) = (value, pipeline.params[id].extremes()) else { continue };
        changed.params[id.index()] = match value as f64 {
            number if number <= low.to_f64() => low,
            number if number >= high.to_f64() => high,
            number => Scalar::from_f64(low.ty, number),
        };
    }
    changed
}
