//! Divides a plan's steps among submissions: so that no watchdog fires, and around the windows that are streamed.

use std::ops::Range;

use tintype_compiler::plan::{Plan, Step, Window, slots};

/// A submission runs about this share of the operations that one kernel may, or else just one kernel.
const SUBMISSION_SHARE: u64 = 16;

#[derive(Default)]
pub(super) struct Leg {
    pub steps: Range<usize>,
    /// The streamed windows that the first step starts on.
    pub uploads: Vec<Window>,
    /// The streamed windows that the last step finishes.
    pub downloads: Vec<Window>,
}

/// At least one.
pub(super) fn divide(plan: &Plan, kernel_operations: u64) -> Vec<Leg> {
    let mut single: Vec<Leg> =
        (0..plan.steps.len()).map(|step| Leg { steps: step..step + 1, ..Leg::default() }).collect();
    if let Some(tiling) = &plan.tiling {
        for (buffer, first, last) in slots::lives(plan) {
            match tiling.windows.iter().find(|window| window.buffer == buffer) {
                Some(window) if window.port < tiling.inputs.len() => single[first].uploads.push(window.clone()),
                Some(window) => single[last].downloads.push(window.clone()),
                None => {}
            }
        }
    }
    let lengths: Vec<u64> = plan.kernels.iter().map(|kernel| kernel.operations()).collect();
    let (mut legs, mut total) = (Vec::<Leg>::new(), 0u64);
    for (next, step) in single.into_iter().zip(&plan.steps) {
        let operations = if let Step::Dispatch(kernel) = step { lengths[*kernel] } else { 0 };
        total = total.saturating_add(operations);
        let has_room = total <= kernel_operations / SUBMISSION_SHARE && next.uploads.is_empty();
        match legs.last_mut().filter(|last| has_room && last.downloads.is_empty()) {
            Some(last) => (last.steps.end, last.downloads) = (next.steps.end, next.downloads),
            None => {
                legs.push(next);
                total = operations;
            }
        }
    }
    legs.resize_with(legs.len().max(1), Leg::default);
    legs
}
