//! Makes an output of all that each needed iteration stores, so that every later phase treats its step as it would
//! any other Funcs between inputs and outputs.

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;
use crate::{Arguments, Carried, Output, OutputRole, Pipeline, Source, evaluate};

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
    for func in pipeline.realization_order() {
        let Some(id) = pipeline.finished_iteration(func).filter(|&id| pipeline.iterations[id].outputs.is_empty())
        else {
            continue;
        };
        let (carried, start) = (&original.iterations[id].carried, pipeline.outputs.len());
        let count = if has_rounds(id) { usize::MAX } else { carried.len() };
        let mut results = carried.iter().chain(carried).map(|&Carried { result, .. }| &original.funcs[result].source);
        for func in original.iteration_outputs(id).into_iter().take(count) {
            let extents = match results.next() {
                Some(Source::State { extents, .. }) => extents.clone(),
                _ => Vec::new(),
            };
            let own = &original.funcs[func];
            pipeline.outputs.push(Output {
                name: own.name.clone(),
                span: own.span,
                func,
                ty: own.types[0],
                extents,
                role: OutputRole::Array,
            });
        }
        pipeline.iterations[id].outputs = start..pipeline.outputs.len();
    }
    Ok(Cow::Owned(pipeline))
}
