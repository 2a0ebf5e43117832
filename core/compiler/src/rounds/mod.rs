//! An iteration as a loop of the plan, for lowering and for the linker of a partitioned run.
//!
//! The step is compiled once, to read one buffer of the state and write the other. Odd rounds take copies of those
//! kernels with the two exchanged, which back ends compile only once.
//!
//! `iterate_until` ends on the device: a kernel sets a flag after the last round, and every kernel of the step then does
//! nothing. So the host may send rounds ahead, and read the flag when it likes.

pub mod kernels;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use tintype_plan::{Buffer, BufferId, Kernel, Role, Space, Step, Target};

use kernels::{Destination, StateCopy};

/// The parts of a plan that a loop adds to.
pub type PlanParts<'a> = (&'a mut IndexVec<BufferId, Buffer>, &'a mut Vec<Kernel>);

pub struct Rounds {
    pub name: String,
    pub count: u32,
    /// Each pair has the buffer that even rounds read, and the one that they write.
    pub states: Vec<[BufferId; 2]>,
    /// There must be one if there is a `done`.
    pub counter: Option<BufferId>,
    pub done: Option<BufferId>,
    /// They are written in each round, and read after the last.
    pub histories: Vec<BufferId>,
}

/// A loop whose step is being added to the plan.
pub struct OpenLoop {
    rounds: Rounds,
    until: Option<BufferId>,
    /// The flag by which each kernel of the step must be [guarded](kernels::guard).
    pub stop_flag: Option<BufferId>,
    /// The first kernel of the step. The one before it starts the counter, if there is one.
    first_kernel: usize,
}

impl Rounds {
    /// `outer_flag` is the stop flag of the loop around this one.
    pub fn open(self, (buffers, kernels): PlanParts, outer_flag: Option<BufferId>, target: &Target) -> OpenLoop {
        let flag = Buffer { name: format!("{}.stopped", self.name), bytes: 16, role: Role::Intermediate };
        let until = self.done.map(|_| buffers.push(flag));
        kernels.extend(self.counter.map(|counter| kernels::start(&self.name, counter, until, outer_flag, target)));
        OpenLoop { rounds: self, until, stop_flag: until.or(outer_flag), first_kernel: kernels.len() }
    }
}

impl OpenLoop {
    /// Gives the steps of the whole loop. `round` has those of an even round, with all the kernels since it was opened.
    pub fn close(self, mut round: Vec<Step>, (buffers, kernels): PlanParts, target: &Target) -> Vec<Step> {
        let (&Rounds { ref name, count, ref states, counter, done, .. }, until) = (&self.rounds, self.until);
        let mut steps = Vec::new();
        if let Some(counter) = counter {
            steps.push(Step::Dispatch(self.first_kernel - 1));
            round.push(Step::Dispatch(kernels.len()));
            kernels.push(kernels::advance(name, counter, until.zip(done), target));
        }
        let odd_round = self.exchanged(&round, (buffers, kernels));
        let start = Step::Loop { rounds: count, until };
        steps.extend([&[start], &round[..], &[Step::OddRounds], &odd_round, &[Step::EndLoop]].concat());
        // Only the device knows in which of its buffers `iterate_until` has left the state.
        for (&[to, from], counter) in states.iter().filter_map(|state| Some((state, until.and(counter)?))) {
            let (bytes, destination) = (buffers[from].bytes, Destination::AfterOddRounds);
            let copy = StateCopy { from, first_word: 0, bytes, to, counter, destination };
            steps.push(Step::Dispatch(kernels.len()));
            kernels.push(kernels::copy(format!("{name}.last"), &copy, buffers, target));
        }
        steps
    }

    /// The steps of `round` with the two buffers of each state exchanged.
    ///
    /// It gets intermediates of its own, so that each is live in only one half of the loop.
    fn exchanged(&self, round: &[Step], (buffers, kernels): PlanParts) -> Vec<Step> {
        let shared = self.rounds.histories.iter().chain(&self.rounds.counter).chain(&self.until);
        let mut renamed: FxHashMap<BufferId, BufferId> = shared.map(|&buffer| (buffer, buffer)).collect();
        renamed.extend(self.rounds.states.iter().flat_map(|&[even, odd]| [(even, odd), (odd, even)]));
        let mut copies = kernels[self.first_kernel..].to_vec();
        let written = copies.iter().flat_map(Kernel::bindings).filter(|it| it.1).map(|it| it.0);
        let gathered = round.iter().filter_map(|step| if let Step::Copy { to, .. } = *step { Some(to) } else { None });
        for buffer in written.chain(gathered) {
            if buffers[buffer].role == Role::Intermediate {
                renamed.entry(buffer).or_insert_with(|| buffers.push(buffers[buffer].clone()));
            }
        }
        let (rename, count) = (|buffer: BufferId| renamed.get(&buffer).copied().unwrap_or(buffer), copies.len());
        for memory in copies.iter_mut().flat_map(|kernel| &mut kernel.memories) {
            if let Space::Global { buffer, .. } = &mut memory.space {
                *buffer = rename(*buffer);
            }
        }
        kernels.extend(copies);
        let step = |&step: &Step| match step {
            Step::Dispatch(kernel) => Step::Dispatch(kernel + count),
            Step::Copy { from, to, offset_bytes } => Step::Copy { from: rename(from), to: rename(to), offset_bytes },
            Step::Loop { rounds, until } => Step::Loop { rounds, until: until.map(rename) },
            Step::OddRounds | Step::EndLoop => step,
        };
        round.iter().map(step).collect()
    }
}
