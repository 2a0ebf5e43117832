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
    let constants =
        pipeline.exprs.reachable(decisions.exprs()).into_iter().filter_map(|id| match pipeline.exprs[id].kind {
            ExprKind::Const(value) if value.ty.is_integer() => Some(value.to_i64()),
            _ => None,
        });
    let constants: Vec<i64> = constants.collect();
    let beside = constants.iter().flat_map(|value| [value.saturating_add(1), value.saturating_sub(1)]);
    let mut all = Vec::new();
    for value in constants.iter().copied().chain(OTHER_VALUES).chain(beside).take(MAX_ATTEMPTS) {
        all.extend(with_value(pipeline, arguments, value));
    }
    all
}

/// `arguments` with all the sizes that matter at `value`, and then with each such size or param alone at it.
fn with_value(pipeline: &Pipeline, arguments: &Arguments, value: i64) -> Vec<Arguments> {
    let mut all = Vec::new();
    if let Ok(size @ 0..) = i32::try_from(value) {
        all.push(arguments.clone());
        for id in &pipeline.structural_sizes {
            all[0].sizes[id.index()] = size;
            all.push_mut(arguments.clone()).sizes[id.index()] = size;
        }
    }
    for &id in &pipeline.structural_params {
        let (ty, [low, high]) = (pipeline.params[id].default.ty, pipeline.params[id].extremes());
        let value = Scalar::from_i64(ty, value);
        let value = if value.to_f64() < low.to_f64() { low } else { value };
        all.push_mut(arguments.clone()).params[id.index()] = if value.to_f64() > high.to_f64() { high } else { value };
    }
    all.retain(|other| other != arguments);
    all
}
