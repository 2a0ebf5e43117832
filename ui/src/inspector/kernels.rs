//! A plan's kernels, gathered into the stages that the Loops and Graph tabs show as kernels.
//!
//! A stage may take several: one for each tile, the passes of a scan, and those that count a dispatch loop's steps.

use std::time::Duration;

use tintype_runtime::bench::KernelTime;
use tintype_runtime::compiler::explain::{Storage, Work};

pub struct Stage {
    /// The sum over its kernels, under the stage's name. The grid is that of the first to compute it.
    pub work: Work,
    /// The indices and names of its kernels, with what each does for it.
    pub kernels: Vec<(usize, String, Purpose)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Computes,
    CountsSteps,
    /// An early pass of a scan, or a copy between tiles.
    Prepares,
}

impl Stage {
    /// `None` if `times` are of another plan.
    pub fn time(&self, times: &[KernelTime], wanted: impl Fn(Purpose) -> bool) -> Option<Duration> {
        let own = self.kernels.iter().filter(|(.., purpose)| wanted(*purpose));
        own.map(|(index, name, _)| times.get(*index).filter(|it| it.name == *name).map(|it| it.time)).sum()
    }
}

pub fn by_stage(work: &[Work]) -> Vec<Stage> {
    let purposes: Vec<Purpose> = work.iter().map(purpose).collect();
    let computes = |index: &usize| purposes[*index] == Purpose::Computes;
    let mut stages: Vec<Stage> = Vec::new();
    for (index, kernel) in work.iter().enumerate() {
        // A plan lists counters after the kernels that they serve, and early passes before them.
        let served = match purposes[index] {
            Purpose::Computes => None,
            Purpose::CountsSteps => (0..index).rev().find(computes),
            Purpose::Prepares => (index..work.len()).find(computes).or_else(|| (0..index).rev().find(computes)),
        };
        let served = &work[served.unwrap_or(index)];
        let name = stage_name(served).unwrap_or(&served.name);
        let at = stages.iter().position(|stage| stage.work.name == name).unwrap_or(stages.len());
        if at == stages.len() {
            let work =
                Work { name: name.into(), dispatches: 0, traffic: vec![], evaluations: vec![], ..served.clone() };
            stages.push(Stage { work, kernels: vec![] });
        }
        add(&mut stages[at].work, kernel, purposes[index]);
        stages[at].kernels.push((index, kernel.name.clone(), purposes[index]));
    }
    stages
}

fn stage_name(kernel: &Work) -> Option<&str> {
    let stored = kernel.evaluations.iter().rfind(|it| Some(it.span) == kernel.span && it.storage == Storage::Buffer);
    stored.map(|stage| stage.name.as_str())
}

fn purpose(kernel: &Work) -> Purpose {
    match stage_name(kernel) {
        Some(_) => Purpose::Computes,
        None if kernel.name.starts_with("first ") || kernel.name.starts_with("next ") => Purpose::CountsSteps,
        None => Purpose::Prepares,
    }
}

fn add(total: &mut Work, kernel: &Work, purpose: Purpose) {
    total.precision = total.precision.max(kernel.precision);
    if purpose == Purpose::CountsSteps {
        return;
    }
    total.dispatches += if purpose == Purpose::Computes { kernel.dispatches } else { 0 };
    total.traffic.extend(kernel.traffic.iter().cloned());
    for each in &kernel.evaluations {
        match total.evaluations.iter_mut().find(|other| (other.func, other.stage) == (each.func, each.stage)) {
            Some(same) => same.count = same.count.saturating_add(each.count),
            None => total.evaluations.push(each.clone()),
        }
    }
}
