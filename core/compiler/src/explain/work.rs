//! What a kernel moves and evaluates in a run, counted from the plan.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Span;
use tintype_ir::interval::point_count;
use tintype_plan::{BufferId, MemoryId, Op, Space, Step, Stmt};

use super::visits::{Precision, visits};
use super::{Storage, is_known, root_stage};
use crate::compile::Compiled;

/// Over all the steps that dispatch the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub name: String,
    /// The definition of the stage that it computes.
    pub span: Option<Span>,
    pub grid: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u64,
    pub dispatches: u64,
    pub traffic: Vec<Traffic>,
    /// Producers first.
    pub evaluations: Vec<Evaluations>,
    pub precision: Precision,
}

/// The bytes that a kernel's threads request of one buffer, cache hits included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub buffer: BufferId,
    pub name: String,
    pub loaded: u64,
    pub stored: u64,
    /// Loads and stores together, each capped at the buffer's size in a dispatch.
    pub moved: u64,
}

/// How often a kernel evaluates one stage of a Func.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evaluations {
    pub func: FuncId,
    pub stage: usize,
    pub name: String,
    pub span: Span,
    pub storage: Storage,
    pub count: u64,
    /// The stage's points and steps in the box that the whole run needs; `None` if that has no bound.
    pub needed: Option<u64>,
}

impl Work {
    /// The compulsory traffic: the bytes to and from device memory with a perfect cache.
    pub fn bytes_moved(&self) -> u64 {
        self.traffic.iter().map(|traffic| traffic.moved).fold(0, u64::saturating_add)
    }

    /// `None` if the time is too short to divide by.
    pub fn bytes_per_second(&self, time: Duration) -> Option<f64> {
        (!time.is_zero()).then(|| self.bytes_moved() as f64 / time.as_secs_f64())
    }

    /// The stage with the most evaluations beyond those needed, if there is any.
    pub fn most_recomputed(&self) -> Option<&Evaluations> {
        let surplus = |each: &&Evaluations| each.count.saturating_sub(each.needed.unwrap_or(u64::MAX));
        self.evaluations.iter().max_by_key(surplus).filter(|largest| surplus(largest) > 0)
    }
}

impl Evaluations {
    /// Evaluations for each point that is needed. It is below 1 where a consumer reads the box sparsely.
    pub fn recomputation(&self) -> Option<f64> {
        self.needed.map(|needed| self.count as f64 / needed as f64)
    }
}

/// For each of the plan's kernels.
pub fn work(compiled: &Compiled) -> Vec<Work> {
    let plan = &compiled.plan;
    // By kernel: the rounds of iterations in which it runs.
    let mut rounds = vec![0; plan.kernels.len()];
    for (step, times) in plan.steps.iter().zip(plan.repetitions()) {
        if let Step::Dispatch(kernel) = *step {
            rounds[kernel] = times;
        }
    }
    let counts = plan.dispatch_counts().into_iter().zip(rounds).enumerate();
    counts.map(|(index, (dispatches, rounds))| kernel_work(compiled, index, dispatches, rounds)).collect()
}

fn kernel_work(compiled: &Compiled, index: usize, dispatches: u64, rounds: u64) -> Work {
    let (plan, placed, schedule) = (&compiled.plan, &compiled.placed, &compiled.placed.schedule);
    let kernel = &plan.kernels[index];
    let (blocks, precision) = visits(kernel, &schedule.arguments.params);

    let mut bytes: BTreeMap<BufferId, [u64; 2]> = BTreeMap::new();
    let mut counts: BTreeMap<(FuncId, usize), u64> = BTreeMap::new();
    for (stmt, times) in blocks.iter().flat_map(|&(block, times)| block.iter().map(move |stmt| (stmt, times))) {
        let add = |total: &mut u64, each: u64| *total = total.saturating_add(times.saturating_mul(each));
        let (memory, each): (MemoryId, [u64; 2]) = match *stmt {
            Stmt::Let(id) => match kernel.values[id].op {
                Op::Load { memory, .. } => (memory, [4, 0]),
                Op::LoadVector { memory, .. } => (memory, [16, 0]),
                _ => continue,
            },
            Stmt::Store { memory, .. } => (memory, [0, 4]),
            Stmt::StoreVector { memory, .. } => (memory, [0, 16]),
            Stmt::Atomic { memory, .. } | Stmt::AtomicUpdate { memory, .. } => (memory, [4, 4]),
            Stmt::Evaluated { func, stage } => {
                add(counts.entry((func, stage as usize)).or_default(), dispatches);
                continue;
            }
            _ => continue,
        };
        if let Space::Global { buffer, .. } = kernel.memories[memory].space {
            bytes.entry(buffer).or_default().iter_mut().zip(each).for_each(|(total, each)| add(total, each));
        }
    }

    let traffic = |(buffer, requested): (BufferId, [u64; 2])| {
        let [loaded, stored] = requested.map(|bytes| bytes.saturating_mul(dispatches));
        let moved = requested.iter().map(|&bytes| bytes.min(plan.buffers[buffer].bytes)).sum::<u64>();
        let moved = moved.saturating_mul(dispatches);
        Traffic { buffer, name: plan.buffers[buffer].name.clone(), loaded, stored, moved }
    };
    let evaluated = |(&(func, stage), &count): (&(FuncId, usize), &u64)| Evaluations {
        func,
        stage,
        name: schedule.stage_name(func, stage),
        span: schedule.func(func).stages[stage].span,
        storage: Storage::of(compiled, func),
        count,
        needed: needed(compiled, func, stage).map(|needed| needed.saturating_mul(rounds.max(1))),
    };
    let in_order = placed.order.iter().flat_map(|&func| counts.range((func, 0)..=(func, usize::MAX)));
    Work {
        name: kernel.name.clone(),
        span: root_stage(compiled, &kernel.body).map(|(func, stage)| schedule.func(func).stages[stage].span),
        grid: kernel.grid,
        workgroup_size: kernel.workgroup_size,
        workgroup_bytes: kernel.workgroup_bytes(),
        dispatches,
        traffic: bytes.into_iter().map(traffic).collect(),
        evaluations: in_order.filter(|(stage, _)| is_known(compiled, **stage)).map(evaluated).collect(),
        precision,
    }
}

fn needed(compiled: &Compiled, func: FuncId, stage: usize) -> Option<u64> {
    let schedule = &compiled.placed.schedule;
    let region = compiled.placed.regions(func).stages[stage].iter().enumerate();
    let free: Vec<_> = region.filter(|it| schedule.pipeline.is_free(func, stage, it.0)).map(|it| *it.1).collect();
    let steps = schedule.steps(&schedule.func(func).stages[stage].loops) as u64;
    free.iter().all(|range| range.is_bounded()).then(|| point_count(&free).saturating_mul(steps))
}
