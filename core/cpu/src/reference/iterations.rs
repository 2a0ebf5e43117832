//! The rounds of an iteration. Storage passes from each round's `next` to the state of the one after.

use tintype_ir::array::Array;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::region_of;
use tintype_ir::{Arguments, FuncId, IterationId, Pipeline, Scalar, Source, Task, Type, evaluate};

use super::Run;
use super::memo::Memo;
use super::storage::Storage;

/// For progress reports, which can't know when `done` will hold.
const EXPECTED_ROUNDS: u32 = 100;

/// How often each of the Funcs of `tasks` is expected to be computed.
pub fn repetitions(pipeline: &Pipeline, arguments: &Arguments, tasks: &[Task]) -> Vec<f64> {
    let of_task = |task: &Task| match *task {
        Task::Func(_) => vec![1.0],
        Task::Iteration(id, ref round) => {
            let most = pipeline.iterations[id].done.map_or(u32::MAX, |_| EXPECTED_ROUNDS);
            let rounds = f64::from(evaluate::rounds(pipeline, arguments, id).min(most));
            repetitions(pipeline, arguments, round).into_iter().map(|times| times * rounds).collect()
        }
    };
    tasks.iter().flat_map(of_task).collect()
}

impl Run<'_> {
    pub(super) fn iterate(
        &mut self,
        id: IterationId,
        tasks: &[Task],
        regions: &Regions,
        inputs: &[&Array],
    ) -> Result<(), Diagnostic> {
        let pipeline = self.pipeline;
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let (firsts, rest) = outputs.split_at(iteration.carried.len());
        let (nexts, done) = (&rest[..firsts.len()], rest.get(firsts.len()));
        for (carried, &first) in iteration.carried.iter().zip(firsts) {
            self.vm.storage[carried.state] = self.vm.storage[first].take();
            if let Some(history) = carried.history.filter(|&history| regions.get(history).is_some()) {
                self.vm.storage[history] = Some(self.empty_state(history)?);
            }
        }
        // `done` reads what `next` has stored, and nothing in the step does.
        let is_next = |task: &Task| matches!(task, Task::Func(func) if nexts.contains(func));
        let (step, test) = tasks.split_at(tasks.iter().rposition(is_next).map_or(0, |last| last + 1));
        let funcs: Vec<FuncId> = tasks.iter().flat_map(Task::funcs).collect();
        let rounds = if step.is_empty() { 0 } else { evaluate::rounds(pipeline, self.arguments, id) };
        for round in 0..rounds {
            let number = Array::from_fn(Type::I32, Vec::new(), |_| Scalar::i32(round as i32));
            self.vm.storage[iteration.counter] =
                Some(Storage::from_array(&pipeline.funcs[iteration.counter], &number)?);
            funcs.iter().for_each(|&func| self.vm.memos[func].iter_mut().for_each(|memo| *memo = Memo::default()));
            step.iter().try_for_each(|task| self.run_task(task, regions, inputs))?;
            for (carried, &next) in iteration.carried.iter().zip(nexts) {
                self.vm.storage[carried.new.unwrap_or(next)] = self.vm.storage[next].take();
            }
            test.iter().try_for_each(|task| self.run_task(task, regions, inputs))?;
            for (carried, &next) in iteration.carried.iter().zip(nexts) {
                let new = self.vm.storage[carried.new.unwrap_or(next)].take();
                let old = std::mem::replace(&mut self.vm.storage[carried.state], new);
                if let Some((history, old)) = carried.history.and_then(|it| self.vm.storage[it].as_mut()).zip(old) {
                    history.set_slice(round as usize, &old);
                }
            }
            let verdict = done.and_then(|&done| self.vm.storage[done].as_ref());
            if verdict.is_some_and(|verdict| verdict.to_array(Type::Bool, Vec::new()).get(0).bits != 0) {
                break;
            }
        }
        for carried in &iteration.carried {
            self.vm.storage[carried.result] = self.vm.storage[carried.state].take();
        }
        Ok(())
    }

    fn empty_state(&self, id: FuncId) -> Result<Storage, Diagnostic> {
        let func = &self.pipeline.funcs[id];
        let Source::State { extents, .. } = &func.source else { return Err(Diagnostic::bug("a history is no state")) };
        Storage::zeroed(func, &[], &region_of(&evaluate::extents(self.pipeline, self.arguments, extents)?))
    }
}
