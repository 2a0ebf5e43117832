//! Lowers an iteration's step, between the two ends of its [loop](crate::rounds).

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{FuncId, IterationId, Task, evaluate};
use tintype_plan::{BufferId, Step};

use super::PlanBuilder;
use crate::rounds::Rounds;
use crate::rounds::kernels::{self, Destination, StateCopy};

impl PlanBuilder<'_> {
    pub(super) fn iteration_steps(&mut self, id: IterationId, tasks: &[Task]) -> Result<Vec<Step>, Diagnostic> {
        let (pipeline, arguments) = (&self.placed.schedule.pipeline, &self.placed.schedule.arguments);
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let (firsts, rest) = outputs.split_at(iteration.carried.len());
        // The step is needed nowhere if the state is empty, or if the run has no rounds at all.
        if !rest.iter().take(firsts.len()).any(|&next| self.placed.regions.get(next).is_some()) {
            return Ok(Vec::new());
        }
        let buffer = |func: FuncId| self.buffers.of_func(func).map(|_| self.buffers.buffer_of(func));
        let (counter, span) = (buffer(iteration.counter), iteration.span);
        let histories = iteration.carried.iter().zip(firsts).filter_map(|(it, &first)| Some((first, it.history?)));
        let histories: Vec<_> = histories.filter(|&(_, history)| buffer(history).is_some()).collect();
        let states = firsts.iter().zip(rest).map(|(&first, &next)| [first, next].map(|it| self.buffers.buffer_of(it)));
        let rounds = Rounds {
            name: pipeline.iteration_name(id).to_owned(),
            count: evaluate::rounds(pipeline, arguments, id),
            states: states.collect(),
            counter,
            done: rest.get(firsts.len()).and_then(|&done| buffer(done)),
            histories: histories.iter().filter_map(|&(_, history)| buffer(history)).collect(),
        };

        let open = rounds.open((self.buffers.all_mut(), &mut self.kernels), self.stop_flag, self.target);
        self.metadata.kernel_spans.resize(self.kernels.len(), span);
        let (outer_flag, mut round) = (std::mem::replace(&mut self.stop_flag, open.stop_flag), Vec::new());
        for ((first, history), counter) in histories.into_iter().zip(counter.into_iter().cycle()) {
            round.extend(self.history_steps(first, history, counter, span)?);
        }
        round.extend(self.task_steps(tasks)?);
        self.stop_flag = outer_flag;
        let steps = open.close(round, (self.buffers.all_mut(), &mut self.kernels), self.target);
        self.metadata.kernel_spans.resize(self.kernels.len(), span);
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
            if bytes % 4 != 0 && !self.target.is_cpu() {
                let message = "a state of no dimensions needs types of 32 bits or more to be kept for each round";
                return Err(Diagnostic::unsupported(span, message));
            }
            let copy = StateCopy {
                from: from.buffer,
                first_word: from.first_word as u64,
                bytes: bytes.min(from.layout.bytes()),
                to: to.buffer,
                counter,
                destination: Destination::Slice { first_word: to.first_word as u64, stride_bytes: bytes, rounds },
            };
            let kernel = kernels::copy(name.to_owned(), &copy, self.buffers.all_mut(), self.target);
            steps.push(self.add_kernel(kernel, span));
        }
        Ok(steps)
    }
}
