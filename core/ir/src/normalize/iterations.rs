//! Makes an output of all that each iteration stores, so that every later phase treats its step as it would any other
//! Funcs between inputs and outputs.

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;
use crate::{Arguments, IterationId, Output, OutputRole, Pipeline, Scalar, Source, evaluate};

pub fn add_outputs<'a>(original: &'a Pipeline, arguments: &Arguments) -> Result<Cow<'a, Pipeline>, Diagnostic> {
    if original.iterations.is_empty() {
        return Ok(Cow::Borrowed(original));
    }
    original.check_outputs_are_final()?;
    let (mut pipeline, has_rounds) = (original.clone(), |id| evaluate::rounds(original, arguments, id) > 0);
    // A step that never runs needs nothing, and so can't read out of bounds.
    for id in original.iterations.indices().filter(|&id| !has_rounds(id)) {
        let iteration = &mut pipeline.iterations[id];
        iteration.carried.iter_mut().for_each(|carried| carried.next = carried.first);
        iteration.done = None;
    }
    let live = needed_iterations(&pipeline);
    pipeline.iterations.clone_from(&original.iterations);

    // What isn't computed is an empty output, so that a schedule's numbers for outputs hold whatever the rounds.
    for id in needed_iterations(original) {
        let (carried, start) = (&original.iterations[id].carried, pipeline.outputs.len());
        let mut results = carried.iter().chain(carried).map(|it| &original.funcs[it.result].source);
        for (at, func) in original.iteration_outputs(id).into_iter().enumerate() {
            let own = &original.funcs[func];
            let extents = match results.next() {
                _ if !live.contains(&id) || (at >= carried.len() && !has_rounds(id)) => {
                    vec![pipeline.exprs.constant(Scalar::i32(0), own.span); own.vars.len().max(1)]
                }
                Some(Source::State { extents, .. }) => extents.clone(),
                _ => Vec::new(),
            };
            let (name, role) = (own.name.clone(), OutputRole::Array);
            pipeline.outputs.push(Output { name, span: own.span, func, ty: own.types[0], extents, role });
        }
        pipeline.iterations[id].outputs = start..pipeline.outputs.len();
    }
    Ok(Cow::Owned(pipeline))
}

fn needed_iterations(pipeline: &Pipeline) -> Vec<IterationId> {
    let mut ids =
        Vec::from_iter(pipeline.realization_order().into_iter().filter_map(|it| pipeline.finished_iteration(it)));
    crate::sort::by_key(&mut ids, |&id| id);
    ids.dedup();
    ids
}
