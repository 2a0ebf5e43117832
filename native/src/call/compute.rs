//! Runs a pipeline on loaded data, for `run` and for each file of a batch.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use pollster::block_on;
use tintype_runtime::files::{Decoded, Metadata};
use tintype_runtime::{Array, Error, Prints, Runner};

use super::bindings::Bindings;
use super::memory;
use super::outputs::{self, Contents, Destination};
use super::progress::Monitor;
use crate::console;
use crate::failure::Failure;

/// Runs the pipeline, after checking that its outputs fit in memory and can be saved. Shows what it prints, even if it
/// then fails.
pub fn compute(
    runner: &mut Runner,
    bindings: &Bindings,
    inputs: &[(usize, Decoded)],
    frames: Option<NonZeroU32>,
    destinations: &[Destination],
    monitor: &Monitor,
) -> Result<Vec<Contents>, Failure> {
    let pipeline = bindings.pipeline();
    let [_, extents] = pipeline.extents(&bindings.call(inputs))?;
    let inherited = outputs::inherit(pipeline, inputs, &extents, destinations)?;
    memory::require(runner.device(), bindings, inputs)?;
    let frames = frames.or(pipeline.inputs().iter().any(|input| input.fed_by.is_some()).then_some(NonZeroU32::MIN));

    // An output that gets an input's alpha back needs a run on that input's raw colours. Others need a run on it
    // composited over white.
    let mut alpha_sources: BTreeSet<_> = inherited.iter().map(Metadata::alpha_source).collect();
    alpha_sources.extend(inherited.is_empty().then_some(None));
    let mut runs = BTreeMap::<_, Vec<Arc<Array>>>::new();
    for alpha_source in alpha_sources {
        let hidden =
            inputs.iter().filter(|(input, data)| data.metadata.leaves_out_alpha() && alpha_source != Some(*input));
        let opaque: Vec<_> =
            hidden.map(|(input, data)| (&pipeline.inputs()[*input].name, data.clone().into_opaque())).collect();
        let call = opaque.iter().fold(bindings.call(inputs), |call, (name, array)| call.input(name, array));
        let call = call.context(monitor.context());
        let result = monitor.show_warnings(match frames {
            Some(frames) => block_on(runner.run_frames(pipeline, &call, frames)),
            None => block_on(runner.run(pipeline, &call)),
        });
        if runs.is_empty() {
            print(result.as_ref().map_or_else(|error: &Error| &error.prints, |outcome| &outcome.prints))?;
        }
        runs.insert(alpha_source, result?.outputs.into_iter().map(Arc::new).collect());
    }
    let contents = inherited.into_iter().zip(destinations).map(|(metadata, destination)| Contents {
        array: runs[&metadata.alpha_source()][destination.output].clone(),
        metadata,
    });
    Ok(contents.collect())
}

fn print(prints: &Prints) -> Result<(), Failure> {
    if !prints.lines.is_empty() {
        console::print(prints.lines.iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())?;
    }
    if prints.dropped > 0 {
        console::eprintln(&format!("note: {} more printed lines were dropped", prints.dropped));
    }
    Ok(())
}
