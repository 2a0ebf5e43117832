//! An iteration as a loop of the plan.
//!
//! The step is lowered once, to read one buffer of the state and write the other. Odd rounds take copies of those
//! kernels with the two exchanged, which back ends compile only once.
//!
//! `iterate_until` ends on the device: a kernel sets a flag after the last round, and every kernel of the step then does
//! nothing. So the host may send rounds ahead, and read the flag when it likes.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{FuncId, IterationId, Task, evaluate};
use tintype_plan::{Buffer, BufferId, Role, Space, Step};

use super::PlanBuilder;
use super::control_kernels::{self, Destination, StateCopy};

impl PlanBuilder<'_> {
    pub(super) fn iteration_steps(&mut self, id: IterationId, tasks: &[Task]) -> Result<Vec<Step>, Diagnostic> {
        let (pipeline, arguments) = (&self.placed.schedule.pipeline, &self.placed.schedule.arguments);
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let (firsts, rest) = outputs.split_at(iteration.carried.len());
        let (name, span) = (pipeline.iteration_name(id), iteration.span);
        // The step is needed nowhere if the state is empty, or if the run has no rounds at all.
        if !rest.iter().take(firsts.len()).any(|&next| self.placed.regions.get(next).is_some()) {
            return Ok(Vec::new());
        }
        let states = firsts.iter().zip(rest).map(|(&first, &next)| [first, next].map(|it| self.buffers.buffer_of(it)));
        let states: Vec<[BufferId; 2]> = states.collect();
        let counter = self.buffers.of_func(iteration.counter).map(|_| self.buffers.buffer_of(iteration.counter));
        let done = rest.get(firsts.len()).map(|&done| self.buffers.buffer_of(done));
        let flag = Buffer { name: format!("{name}.stopped"), bytes: 16, role: Role::Intermediate };
        let (until, outer_flag) = (done.map(|_| self.buffers.all_mut().push(flag)), self.stop_flag);

        let start = counter.map(|counter| control_kernels::start(name, counter, until, outer_flag));
        let mut steps = Vec::from_iter(start.map(|kernel| self.add_unguarded_kernel(kernel, span)));
        let (first_kernel, mut round) = (self.kernels.len(), Vec::new());
        let mut shared = Vec::from_iter(counter.into_iter().chain(until));
        self.stop_flag = until.or(outer_flag);
        for (carried, &first) in iteration.carried.iter().zip(firsts) {
            let history = carried.history.filter(|&history| self.buffers.of_func(history).is_some());
            if let Some((history, counter)) = history.zip(counter) {
                shared.push(self.buffers.buffer_of(history));
                round.extend(self.history_steps(first, history, counter, span)?);
            }
        }
        round.extend(self.task_steps(tasks)?);
        self.stop_flag = outer_flag;
        let advance = counter.map(|counter| control_kernels::advance(name, counter, until.zip(done)));
        round.extend(advance.map(|kernel| self.add_unguarded_kernel(kernel, span)));

        let odd_round = self.exchanged(&round, first_kernel, &states, &shared);
        steps.push(Step::Loop { rounds: evaluate::rounds(pipeline, arguments, id), until });
        steps.extend([&round[..], &[Step::OddRounds], &odd_round, &[Step::EndLoop]].concat());
        // Only the device knows in which of its buffers `iterate_until` has left the state.
        for (&[to, from], counter) in states.iter().filter_map(|state| Some((state, until.and(counter)?))) {
            let words = self.buffers.get(from).bytes / 4;
            let copy = StateCopy { from, first_word: 0, words, to, counter, destination: Destination::AfterOddRounds };
            let kernel = control_kernels::copy(format!("{name}.last"), &copy, self.buffers.all_mut(), self.target);
            steps.push(self.add_unguarded_kernel(kernel, span));
        }
        Ok(steps)
    }

    /// Copies each component of the state to this round's slice of `history`.
    fn history_steps(
        &mut self,
        first: FuncId,
        history: FuncId,
        counter: BufferId,
        span: Span,
    ) -> Result<Vec<Step>, Diagnostic> {
        let [state, slices] =
            [first, history].map(|it| self.buffers.of_func(it).expect("it is stored").components.clone());
        let (name, mut steps) = (self.placed.schedule.func(history).debug_name(), Vec::new());
        for (from, to) in state.iter().zip(&slices) {
            let dimension = from.layout.extents().len();
            let (bytes, rounds) =
                (to.layout.strides()[dimension] * to.layout.ty().bytes() as u64, to.layout.extents()[dimension]);
            if bytes % 4 != 0 {
                let message = "a state of no dimensions needs types of 32 bits or more to be kept for each round";
                return Err(Diagnostic::unsupported(span, message));
            }
            let copy = StateCopy {
                from: from.buffer,
                first_word: from.first_word as u64,
                words: bytes.min(from.layout.bytes()) / 4,
                to: to.buffer,
                counter,
                destination: Destination::Slice { first_word: to.first_word as u64, stride: bytes / 4, rounds },
            };
            let kernel = control_kernels::copy(name.to_owned(), &copy, self.buffers.all_mut(), self.target);
            steps.push(self.add_kernel(kernel, span));
        }
        Ok(steps)
    }

    /// The steps of `round`, whose kernels start at `first_kernel`, with the two buffers of each state exchanged.
    ///
    /// It gets its own intermediates, but for the `shared` ones, so that each is live in only one half of the loop.
    fn exchanged(
        &mut self,
        round: &[Step],
        first_kernel: usize,
        states: &[[BufferId; 2]],
        shared: &[BufferId],
    ) -> Vec<Step> {
        let mut renamed: FxHashMap<BufferId, BufferId> = shared.iter().map(|&buffer| (buffer, buffer)).collect();
        renamed.extend(states.iter().flat_map(|&[even, odd]| [(even, odd), (odd, even)]));
        let kernels = self.kernels[first_kernel..].to_vec();
        let written = kernels.iter().flat_map(|kernel| kernel.bindings()).filter(|it| it.1).map(|it| it.0);
        let gathered = round.iter().filter_map(|step| if let Step::Copy { to, .. } = *step { Some(to) } else { None });
        let buffers = self.buffers.all_mut();
        for buffer in written.chain(gathered) {
            if buffers[buffer].role == Role::Intermediate {
                renamed.entry(buffer).or_insert_with(|| buffers.push(buffers[buffer].clone()));
            }
        }
        let (rename, count) = (|buffer: BufferId| renamed.get(&buffer).copied().unwrap_or(buffer), kernels.len());
        for (index, mut kernel) in (first_kernel..).zip(kernels) {
            for memory in &mut kernel.memories {
                if let Space::Global { buffer, .. } = &mut memory.space {
                    *buffer = rename(*buffer);
                }
            }
            self.add_unguarded_kernel(kernel, self.metadata.kernel_spans[index]);
        }
        let step = |&step: &Step| match step {
            Step::Dispatch(kernel) => Step::Dispatch(kernel + count),
            Step::Copy { from, to, offset_bytes } => Step::Copy { from: rename(from), to: rename(to), offset_bytes },
            Step::Loop { rounds, until } => Step::Loop { rounds, until: until.map(rename) },
            Step::OddRounds | Step::EndLoop => step,
        };
        round.iter().map(step).collect()
    }
}
