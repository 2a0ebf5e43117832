//! Divides a plan's steps among submissions: so that no watchdog fires, and around the windows that are streamed.

use std::ops::Range;

use tintype_plan::{Limits, Plan, Window, slots};

pub(super) struct Submission {
    pub steps: Range<usize>,
    /// As in [`tintype_plan::Submission`].
    pub operations: u64,
    /// The streamed windows that the first step starts on.
    pub uploads: Vec<Window>,
    /// The streamed windows that the last step finishes.
    pub downloads: Vec<Window>,
}

/// At least one.
pub(super) fn divide(plan: &Plan, limits: &Limits) -> Vec<Submission> {
    // By the step that they come before, or the end.
    let [mut uploads, mut downloads] = [(); 2].map(|()| vec![Vec::new(); plan.steps.len() + 1]);
    if let Some(tiling) = &plan.tiling {
        for (buffer, first, last) in slots::lives(plan) {
            match tiling.windows.iter().find(|window| window.buffer == buffer) {
                Some(window) if window.port < tiling.inputs.len() => uploads[first].push(window.clone()),
                Some(window) => downloads[last + 1].push(window.clone()),
                None => {}
            }
        }
    }
    let submissions = plan.submissions(limits, |step| !(uploads[step].is_empty() && downloads[step].is_empty()));
    let with_windows = |tintype_plan::Submission { steps, operations }| Submission {
        uploads: std::mem::take(&mut uploads[steps.start]),
        downloads: std::mem::take(&mut downloads[steps.end]),
        steps,
        operations,
    };
    submissions.into_iter().map(with_windows).collect()
}
