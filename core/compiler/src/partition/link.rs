//! Links the parts' plans, and the copies between them, into one plan.

use tintype_ir::{FuncId, IterationId, evaluate};
use tintype_plan::{Block, Buffer, BufferId, Kernel, Log, Part, Plan, Role, Space, Step, Stmt, Target};

use super::tasks::{Allocation, AllocationId, Budget, Task, TaskGraph};
use super::working::WorkingPipeline;
use super::{boxes, copy};
use crate::rounds::{OpenLoop, Rounds, kernels};

pub struct Linker<'a> {
    working: &'a WorkingPipeline<'a>,
    graph: &'a TaskGraph,
    plan: Plan,
    /// By allocation, and then by tuple component.
    buffers: Vec<Vec<BufferId>>,
    /// The buffers that all parts share: the tables, and the log.
    shared: Vec<BufferId>,
    /// Outermost first, each with the index of its first step.
    loops: Vec<(OpenLoop, usize)>,
}

impl<'a> Linker<'a> {
    /// `func_names` are those of the unpartitioned run.
    pub fn new(
        working: &'a WorkingPipeline<'a>,
        graph: &'a TaskGraph,
        budget: &Budget,
        func_names: &[String],
        target: &Target,
    ) -> Self {
        let inputs = working.pipeline.inputs().count();
        let (mut plan, mut buffers) = (Plan { is_partitioned: true, ..Plan::default() }, Vec::new());
        for allocation @ Allocation { func, region, port, .. } in &graph.allocations {
            let add = |&ty: &_| {
                let layout = target.layout(ty, boxes::extents(region));
                let bytes = layout.bytes();
                let role = port.map_or(Role::Intermediate, |port| {
                    let part = Part { origin: region.iter().map(|range| range.lo as u64).collect(), layout };
                    let is_streamed = budget.is_streamed && !budget.ports[port].1;
                    match port.checked_sub(inputs) {
                        None => Role::Input { index: port, part, is_streamed },
                        Some(index) => Role::Output { index, part, is_streamed },
                    }
                });
                plan.buffers.push(Buffer { name: name(working, allocation), bytes, role })
            };
            buffers.push(working.func(*func).types.iter().map(add).collect());
        }

        plan.func_names = func_names.to_vec();

        let mut linker = Self { working, graph, plan, buffers, shared: vec![], loops: vec![] };
        working.pipeline.iterations.indices().for_each(|id| linker.alias_states(id));
        linker
    }

    /// Has an iteration's states read the buffers of its `first`s and its `next`s.
    fn alias_states(&mut self, id: IterationId) {
        let (pipeline, states) = (&self.working.pipeline, &self.graph.states);
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let ends_in_next = iteration.done.is_none() && evaluate::rounds(pipeline, self.working.arguments, id) % 2 == 1;
        for ((it, &first), &next) in iteration.carried.iter().zip(&outputs).zip(&outputs[iteration.carried.len()..]) {
            let aliases = [(it.state, first), (it.result, if ends_in_next { next } else { first })];
            for (state, stored) in aliases.into_iter().chain(it.new.zip(Some(next))) {
                let [state, stored] = [state, stored].map(|func| states.get(&func).into_iter().flatten());
                state
                    .zip(stored)
                    .for_each(|(state, stored)| self.buffers[state.index()] = self.buffers[stored.index()].clone());
            }
        }
    }

    pub fn open_iteration(&mut self, id: IterationId, target: &Target) {
        let pipeline = &self.working.pipeline;
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let (firsts, rest) = outputs.split_at(iteration.carried.len());
        let buffers =
            |func: &FuncId| self.graph.states.get(func).into_iter().flatten().flat_map(|it| &self.buffers[it.index()]);
        let pairs = firsts.iter().zip(rest).flat_map(|(first, next)| buffers(first).zip(buffers(next)));
        let done = rest.get(firsts.len()).and_then(|done| buffers(done).next().copied());
        let (states, counter) =
            (pairs.map(|(&even, &odd)| [even, odd]).collect(), buffers(&iteration.counter).next().copied());
        let unread_counter = Buffer { name: "round".into(), bytes: 16, role: Role::Intermediate };
        let counter = counter.or_else(|| done.map(|_| self.plan.buffers.push(unread_counter)));
        let (name, count) =
            (pipeline.iteration_name(id).to_owned(), evaluate::rounds(pipeline, self.working.arguments, id));
        let (rounds, outer_flag) = (Rounds { name, count, states, counter, done, histories: vec![] }, self.stop_flag());
        self.loops.push((
            rounds.open((&mut self.plan.buffers, &mut self.plan.kernels), outer_flag, target),
            self.plan.steps.len(),
        ));
    }

    pub fn close_iteration(&mut self, target: &Target) {
        let (open, first_step) = self.loops.pop().expect("an iteration is open");
        let round = self.plan.steps.split_off(first_step);
        self.plan.steps.extend(open.close(round, (&mut self.plan.buffers, &mut self.plan.kernels), target));
    }

    fn stop_flag(&self) -> Option<BufferId> {
        self.loops.last()?.0.stop_flag
    }

    fn add_kernel(&mut self, mut kernel: Kernel, target: &Target) {
        self.stop_flag().into_iter().for_each(|flag| kernels::guard(&mut kernel, flag, target));
        self.plan.kernels.push(kernel);
    }

    pub fn add_copy(&mut self, task: &Task, target: &Target) {
        let [from, to] = [task.sources[0], task.destination];
        let (source, destination) = (&self.graph.allocations[from], &self.graph.allocations[to]);
        let func = self.working.func(destination.func);
        for (component, &ty) in func.types.iter().enumerate() {
            let from = (self.buffers[from.index()][component], &source.region);
            let to = (self.buffers[to.index()][component], &destination.region);
            let kernel = copy::kernel(&mut self.plan, target, format!("{}.copy", func.debug_name()), ty, from, to);
            self.plan.steps.push(Step::Dispatch(self.plan.kernels.len()));
            self.add_kernel(kernel, target);
        }
    }

    pub fn add_part(&mut self, task: &Task, inputs: &[Option<(AllocationId, usize)>], part: &Plan, target: &Target) {
        let find = |buffer: &Buffer| match &buffer.role {
            // The original inputs are still declared, though the part reads only its own.
            Role::Input { index, .. } => {
                inputs[*index].map(|(allocation, component)| self.buffers[allocation.index()][component])
            }
            Role::Output { index, .. } => Some(self.buffers[task.destination.index()][*index]),
            Role::Intermediate => Some(self.plan.buffers.push(buffer.clone())),
            role => {
                let same = self.shared.iter().copied().find(|&other| self.plan.buffers[other].role == *role);
                Some(same.unwrap_or_else(|| *self.shared.push_mut(self.plan.buffers.push(buffer.clone()))))
            }
        };
        let buffers: Vec<Option<BufferId>> = part.buffers.iter().map(find).collect();
        let buffer = |id: BufferId| buffers[id.index()].expect("a piece reads only the stores that it asked for");
        if let Some(log) = &part.log {
            self.plan.log = Some(Log { buffer: buffer(log.buffer), ..log.clone() });
        }
        let first = self.plan.kernels.len();
        self.plan.steps.extend(part.steps.iter().map(|&step| match step {
            Step::Dispatch(kernel) => Step::Dispatch(first + kernel),
            Step::Copy { from, to, offset_bytes } => Step::Copy { from: buffer(from), to: buffer(to), offset_bytes },
            Step::Loop { rounds, until } => Step::Loop { rounds, until: until.map(buffer) },
            Step::OddRounds | Step::EndLoop => step,
        }));
        for mut kernel in part.kernels.iter().cloned() {
            for memory in kernel.memories.indices() {
                if let Space::Global { buffer: id, .. } = &mut kernel.memories[memory].space {
                    *id = buffer(*id);
                }
            }
            self.rename_funcs(&mut kernel.body, part);
            self.add_kernel(kernel, target);
        }
    }

    /// Maps the handles of Funcs that the part's schedule created to the whole run's. Evaluations of any that the whole
    /// run lacks go uncounted.
    fn rename_funcs(&self, block: &mut Block, part: &Plan) {
        block.retain_mut(|stmt| {
            match stmt {
                Stmt::Evaluated { func, .. } => {
                    let (name, names) = (&part.func_names[func.index()], &self.plan.func_names);
                    let mut candidates = std::iter::once(func.index()).chain(0..names.len());
                    let Some(index) = candidates.find(|&index| names.get(index) == Some(name)) else { return false };
                    *func = FuncId::from_index(index);
                }
                Stmt::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|each| self.rename_funcs(each, part));
                }
                Stmt::For { body, .. } => self.rename_funcs(body, part),
                _ => {}
            }
            true
        });
    }

    pub fn finish(self) -> Plan {
        self.plan
    }
}

fn name(working: &WorkingPipeline, allocation: &Allocation) -> String {
    format!("{}{}", working.func(allocation.func).debug_name(), boxes::show(&allocation.region))
}
