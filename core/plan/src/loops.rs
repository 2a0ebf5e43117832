//! The loops among a plan's steps: the order in which a host takes their steps, and how often.

use std::ops::Range;

use crate::{BufferId, Plan, Step};

/// What a host does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A dispatch or a copy.
    Take(Step),
    /// It may wait for the device and read this buffer, and if the first word isn't 0, [leave](Cursor::leave_loop).
    Poll(BufferId),
}

/// Unrolls loops as it goes, so that a loop of any length takes no memory.
pub struct Cursor<'a> {
    plan: &'a Plan,
    rest: Range<usize>,
    max_rounds: u32,
    /// Outermost first.
    loops: Vec<OpenLoop>,
}

struct OpenLoop {
    start: usize,
    rounds: u32,
    until: Option<BufferId>,
    done: u32,
    next_poll: u32,
}

impl Cursor<'_> {
    /// A host first polls after this many rounds, and then each time that they have grown by half. So it seldom waits,
    /// and at most a third of a long loop's rounds are idle.
    pub const MIN_POLL_INTERVAL: u32 = 8;
    pub const MAX_POLL_INTERVAL: u32 = 256;

    /// Cuts each loop short.
    pub fn with_max_rounds(self, max_rounds: u32) -> Self {
        Self { max_rounds, ..self }
    }

    /// Skips the remaining rounds of the innermost loop.
    pub fn leave_loop(&mut self) {
        if let Some(open) = self.loops.pop() {
            self.rest.start = self.plan.end_of_step(open.start);
        }
    }

    /// The dispatches and copies of a host that never polls.
    pub fn steps(self) -> impl Iterator<Item = Step> {
        self.filter_map(|action| if let Action::Take(step) = action { Some(step) } else { None })
    }
}

impl Iterator for Cursor<'_> {
    type Item = Action;

    fn next(&mut self) -> Option<Action> {
        loop {
            let index = self.rest.next()?;
            match self.plan.steps[index] {
                Step::Loop { rounds: 0, .. } => self.rest.start = self.plan.end_of_step(index),
                Step::Loop { rounds, until } => {
                    let (rounds, next_poll) = (rounds.min(self.max_rounds), Self::MIN_POLL_INTERVAL);
                    self.loops.push(OpenLoop { start: index, rounds, until, done: 0, next_poll });
                }
                end @ (Step::OddRounds | Step::EndLoop) => {
                    let open = self.loops.last_mut()?;
                    open.done += 1;
                    if open.done >= open.rounds {
                        self.leave_loop();
                        continue;
                    }
                    if end == Step::EndLoop {
                        self.rest.start = open.start + 1;
                    }
                    if let Some(flag) = open.until.filter(|_| open.done == open.next_poll) {
                        let interval = (open.done / 2).clamp(Self::MIN_POLL_INTERVAL, Self::MAX_POLL_INTERVAL);
                        open.next_poll = open.done.saturating_add(interval);
                        return Some(Action::Poll(flag));
                    }
                }
                step => return Some(Action::Take(step)),
            }
        }
    }
}

impl Plan {
    /// `steps` must hold whole loops.
    pub fn cursor(&self, steps: Range<usize>) -> Cursor<'_> {
        Cursor { plan: self, rest: steps, max_rounds: u32::MAX, loops: Vec::new() }
    }

    /// The index after a step, or if it opens a loop, after all of that.
    pub fn end_of_step(&self, index: usize) -> usize {
        let mut depth = 0;
        let closes = |step: &Step| {
            depth += i32::from(matches!(step, Step::Loop { .. })) - i32::from(*step == Step::EndLoop);
            depth <= 0
        };
        self.steps[index..].iter().position(closes).map_or(self.steps.len(), |last| index + last + 1)
    }

    /// By step: how often a run takes that dispatch or copy. A loop that the device ends counts as far as its first poll.
    pub fn repetitions(&self) -> Vec<u64> {
        // For each enclosing loop: how often it starts, and its rounds.
        let (mut loops, mut times) = (Vec::<(u64, u64)>::new(), 1_u64);
        let count = |step: &Step| {
            match *step {
                Step::Dispatch(_) | Step::Copy { .. } => return times,
                Step::Loop { rounds, until } => {
                    let rounds = u64::from(until.map_or(rounds, |_| rounds.min(Cursor::MIN_POLL_INTERVAL)));
                    loops.push((times, rounds));
                    times = times.saturating_mul(rounds.div_ceil(2));
                }
                Step::OddRounds => {
                    times = loops.last().map_or(1, |&(starts, rounds)| starts.saturating_mul(rounds / 2))
                }
                Step::EndLoop => times = loops.pop().map_or(1, |(starts, _)| starts),
            }
            0
        };
        self.steps.iter().map(count).collect()
    }

    /// By kernel: its dispatches in a run, with loops counted as by [`repetitions`](Self::repetitions).
    pub fn dispatch_counts(&self) -> Vec<u64> {
        let mut counts = vec![0_u64; self.kernels.len()];
        for (step, times) in self.steps.iter().zip(self.repetitions()) {
            if let Step::Dispatch(kernel) = *step {
                counts[kernel] = counts[kernel].saturating_add(times);
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Step::{Dispatch, EndLoop, Loop, OddRounds};

    fn plan(steps: &[&[Step]]) -> Plan {
        Plan { steps: steps.concat(), ..Plan::default() }
    }

    fn counted(rounds: u32, even: &[Step], odd: &[Step]) -> Vec<Step> {
        [&[Loop { rounds, until: None }], even, &[OddRounds], odd, &[EndLoop]].concat()
    }

    #[test]
    fn nested_loops_alternate_their_halves() {
        let inner = counted(3, &[Dispatch(0)], &[Dispatch(1)]);
        let plan = plan(&[&counted(3, &inner, &[Dispatch(2)]), &[Dispatch(3)]]);
        let taken: Vec<Step> = plan.cursor(0..plan.steps.len()).steps().collect();
        assert_eq!(taken, [0, 1, 0, 2, 0, 1, 0, 3].map(Dispatch));
        assert_eq!(Vec::from_iter(plan.repetitions().into_iter().filter(|&times| times > 0)), [4, 2, 1, 1]);
    }

    #[test]
    fn polls_grow_rarer_and_end_the_loop() {
        let start = Loop { rounds: u32::MAX, until: Some(BufferId::from_index(0)) };
        let plan = plan(&[&[start, Dispatch(0), OddRounds, Dispatch(0), EndLoop, Dispatch(1)]]);
        let (mut cursor, mut rounds, mut polls) = (plan.cursor(0..plan.steps.len()), 0, Vec::new());
        while polls.len() < 7 {
            match cursor.next().unwrap() {
                Action::Take(_) => rounds += 1,
                Action::Poll(_) => polls.push(rounds),
            }
        }
        cursor.leave_loop();
        assert_eq!(polls, [8, 16, 24, 36, 54, 81, 121]);
        assert_eq!(Vec::from_iter(cursor), [Action::Take(Dispatch(1))]);
    }
}
