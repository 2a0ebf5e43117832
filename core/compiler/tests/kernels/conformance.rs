//! Every case that should run goes through all four shading languages and the serialised form, and interprets with no fault to the reference's result.

use crate::cases::{CaseRun, check_each, message};
use crate::emit::write_all;
use crate::serial::round_trip;
use std::collections::BTreeSet;
use tintype_cpu::Outcome;
use tintype_cpu::{interpret, reference};
use tintype_ir::array::Array;
use tintype_plan::{Target, Verified};

#[test]
fn apps() {
    check_each("apps", check);
}

#[test]
fn pipelines_of_other_kinds() {
    for saturating_threads in [8, Target::WEBGPU.speed.saturating_threads] {
        check_each("../pipelines", |run| {
            agrees(run, &run.compile_for(Target::WEBGPU.with_saturating_threads(saturating_threads))?)
        });
    }
}

#[test]
fn workloads_with_large_tiles() {
    let target = Target::H100_VULKAN.with_saturating_threads(8);
    check_each("../workloads/more", |run| agrees(run, &run.compile_for(target)?));
}

#[test]
fn language() {
    check_each("language", check);
}

#[test]
fn schedules() {
    check_each("schedules", check);
}

/// At the cases' small sizes, only a device that a few threads fill gets the tiles that large images do.
#[test]
fn apps_with_large_tiles() {
    check_each("apps", |run| agrees(run, &run.compile_for(Target::WEBGPU.with_saturating_threads(8))?));
}

fn check(run: &CaseRun) -> Result<(), String> {
    let plan = run.compile()?;
    write_all(&plan)?;
    round_trip(&plan)?;
    needs_no_clamps(&plan)?;
    agrees(run, &plan)
}

/// Each clamp that the verifier adds costs time, so its proofs must keep up with lowering.
pub fn needs_no_clamps(plan: &Verified) -> Result<(), String> {
    let clamped = plan.kernels.iter().find(|kernel| !kernel.repairs.clamps.is_empty());
    clamped.map_or(Ok(()), |kernel| Err(format!("`{}` took {} clamps", kernel.name, kernel.repairs.clamps.len())))
}

pub fn agrees(run: &CaseRun, plan: &Verified) -> Result<(), String> {
    let inputs = run.inputs();
    let inputs: Vec<&Array> = inputs.iter().collect();
    let found = interpret::run(plan, &run.arguments.params, &inputs).map_err(message)?.outcome;
    is_as_on_the_reference(run, &inputs, &found)
}

pub fn is_as_on_the_reference(run: &CaseRun, inputs: &[&Array], found: &Outcome) -> Result<(), String> {
    let expected = reference::run(&run.pipeline, &run.arguments, inputs).map_err(message)?;
    if said(found) != said(&expected) {
        return Err(format!("it says {:?}, not {:?}", found.messages, expected.messages));
    }
    for (index, output) in run.pipeline.outputs.iter().enumerate() {
        compare(run, &found.outputs[index], &expected.outputs[index])
            .map_err(|fault| format!("output `{}`: {fault}", output.name))?;
    }
    Ok(())
}

/// Lines may repeat, in any order.
fn said(outcome: &Outcome) -> (BTreeSet<&String>, bool) {
    (outcome.messages.prints.iter().collect(), outcome.messages.failure.is_some())
}

/// With the tolerances that `conformance.py` describes.
fn compare(run: &CaseRun, found: &Array, expected: &Array) -> Result<(), String> {
    if (found.ty(), found.extents()) != (expected.ty(), expected.extents()) {
        return Err(format!("it is {} {:?}", found.ty(), found.extents()));
    }
    let value = |array: &Array, index| array.get(index).to_f64();
    let allowed = if expected.ty().is_float() {
        let largest = (0..expected.len()).map(|index| value(expected, index).abs()).fold(0.0, f64::max);
        run.number("tolerance").unwrap_or(1e-4) * largest
    } else {
        run.number("tolerance").unwrap_or(0.0)
    };
    let agrees = |index| (value(found, index) - value(expected, index)).abs() <= allowed;
    let misses: Vec<usize> = (0..expected.len()).filter(|&index| !agrees(index)).collect();
    if misses.len() as f64 > run.number("outliers").unwrap_or(0.0) * expected.len() as f64 {
        let (count, first) = (misses.len(), misses[0]);
        return Err(format!("{count} differ; element {first} is {}, not {}", found.get(first), expected.get(first)));
    }
    Ok(())
}
