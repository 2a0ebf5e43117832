//! Orders the tasks so that few allocations are live at once.
//!
//! The order is depth-first from the outputs. But a task that would free as much memory as it takes runs as soon as it
//! can, or the later bands of a long chain would hold their sources until the first band had reached the end.

use index_vec::{IndexVec, index_vec};
use tintype_ir::{IterationId, Nesting, Pipeline, Task};

use super::tasks::{Allocation, AllocationId, TaskGraph, TaskId};
use super::working::WorkingPipeline;

pub enum Event {
    Task(TaskId),
    /// The events as far as its `CloseIteration` are one round.
    OpenIteration(IterationId),
    CloseIteration,
}

struct Sequencer<'a> {
    graph: &'a TaskGraph,
    bytes: IndexVec<AllocationId, u64>,
    /// The tasks that have yet to read each allocation.
    readers: IndexVec<AllocationId, Vec<TaskId>>,
    is_done: IndexVec<TaskId, bool>,
    order: Vec<TaskId>,
}

pub fn events(graph: &TaskGraph, working: &WorkingPipeline) -> Vec<Event> {
    let pipeline = &working.pipeline;
    if graph.states.is_empty() {
        return order_tasks(graph, working).into_iter().map(Event::Task).collect();
    }
    func_by_func(graph, pipeline, &Nesting::of(pipeline).tasks(pipeline, &pipeline.realization_order()))
}

/// Keeps each round's tasks together. Those of one Func were planned in an order that they can run in.
fn func_by_func(graph: &TaskGraph, pipeline: &Pipeline, tasks: &[Task]) -> Vec<Event> {
    let mut events = Vec::new();
    for task in tasks {
        match *task {
            Task::Func(func) => {
                let is_own = |&id: &TaskId| graph.allocations[graph.tasks[id].destination].func == func;
                events.extend(graph.tasks.indices().filter(is_own).map(Event::Task));
            }
            Task::Iteration(id, ref round) if graph.has_rounds(pipeline, id) => {
                events.push(Event::OpenIteration(id));
                events.extend(func_by_func(graph, pipeline, round));
                events.push(Event::CloseIteration);
            }
            Task::Iteration(..) => {}
        }
    }
    events
}

fn order_tasks(graph: &TaskGraph, working: &WorkingPipeline) -> Vec<TaskId> {
    let mut readers = index_vec![Vec::new(); graph.allocations.len()];
    for (id, task) in graph.tasks.iter_enumerated() {
        task.sources.iter().for_each(|&source| readers[source].push(id));
    }
    let bytes = graph.allocations.iter().map(|it| working.bytes(it.func, &it.region)).collect();
    let is_done = index_vec![false; graph.tasks.len()];
    let mut sequencer = Sequencer { graph, bytes, readers, is_done, order: Vec::new() };
    depth_first(graph).into_iter().for_each(|task| sequencer.run(task));
    sequencer.order
}

impl Sequencer<'_> {
    /// Runs `first`, whose sources are written, and then whatever that lets free memory.
    fn run(&mut self, first: TaskId) {
        let mut pending = vec![first];
        while let Some(id) = pending.pop() {
            if self.is_done[id] || (id != first && !self.frees_memory(id)) {
                continue;
            }
            self.is_done[id] = true;
            self.order.push(id);
            let task = &self.graph.tasks[id];
            task.sources.iter().for_each(|&source| self.readers[source].retain(|&reader| reader != id));
            let last_readers = task.sources.iter().map(|&source| &self.readers[source]).filter(|left| left.len() == 1);
            pending.extend(last_readers.flatten().chain(&self.readers[task.destination]));
        }
    }

    /// Whether the task is ready, and is the last to read at least as much as it writes.
    fn frees_memory(&self, id: TaskId) -> bool {
        let (task, allocations) = (&self.graph.tasks[id], &self.graph.allocations);
        let is_written = |&source: &AllocationId| allocations[source].writers.iter().all(|&it| self.is_done[it]);
        let is_freed = |&&source: &&AllocationId| allocations[source].port.is_none() && self.readers[source].len() == 1;
        let freed: u64 = task.sources.iter().filter(is_freed).map(|&source| self.bytes[source]).sum();
        freed >= self.bytes[task.destination] && task.sources.iter().all(is_written)
    }
}

fn depth_first(graph: &TaskGraph) -> Vec<TaskId> {
    let ports = graph.allocations.iter().rev().filter(|allocation| allocation.port.is_some());
    let mut pending: Vec<(TaskId, bool)> = ports.flat_map(unvisited).collect();
    let (mut order, mut seen) = (Vec::new(), vec![false; graph.tasks.len()]);
    while let Some((task, is_ready)) = pending.pop() {
        if is_ready {
            order.push(task);
        } else if !std::mem::replace(&mut seen[task.index()], true) {
            pending.push((task, true));
            pending.extend(graph.tasks[task].sources.iter().rev().flat_map(|&it| unvisited(&graph.allocations[it])));
        }
    }
    order
}

fn unvisited(allocation: &Allocation) -> impl Iterator<Item = (TaskId, bool)> {
    allocation.writers.iter().rev().map(|&task| (task, false))
}
