//! The threads along one axis of a workgroup, which compose their transitions in a tree.
//!
//! At each level a thread learns the transitions of a few neighbouring runs of threads, its own among them: by a
//! shuffle where a subgroup spans them, and else through workgroup memory. So every thread ends with the whole team's.

use tintype_plan::{Binary, Op, Shuffle, Space, Target, ValueId};

use super::{Monoid, Transition};
use crate::lower::builder::{Affine, Builder, Segments, Values};
use crate::lower::record::{Record, declare_words, words};
use crate::schedule::gpu_scan::{Level, tree_levels};

pub struct Team {
    ids: [ValueId; 3],
    workgroup_size: [u32; 3],
    /// `None` for a team of one thread.
    axis: Option<usize>,
    /// Its last thread has the first steps.
    is_backward: bool,
    subgroup_size: Option<u32>,
}

/// The runs of threads that meet at one level, in the order of their steps.
struct Siblings {
    /// Which of them this thread is in.
    position: ValueId,
    /// By line, then by run.
    transitions: Vec<Vec<Transition>>,
}

pub struct Tree {
    /// From the leaves up.
    levels: Vec<Siblings>,
    /// By line: the transition of all the team's steps.
    pub totals: Vec<Transition>,
}

impl Tree {
    /// By line: the state that this thread starts from, given the one that the team does.
    pub fn descend(&self, build: &mut Builder, monoid: Monoid, mut states: Vec<Values>) -> Vec<Values> {
        for Siblings { position, transitions } in self.levels.iter().rev() {
            for (state, runs) in states.iter_mut().zip(transitions) {
                for (run, transition) in (0..).zip(&runs[..runs.len() - 1]) {
                    let (run, after) = (build.int(run), monoid.apply(build, transition, state));
                    let is_earlier = build.binary(Binary::Lt, run, *position);
                    state.iter_mut().zip(after).for_each(|(own, after)| *own = build.select(is_earlier, after, *own));
                }
            }
        }
        states
    }
}

impl Team {
    pub fn new(build: &mut Builder, target: &Target, size: [u32; 3], axis: Option<usize>, is_backward: bool) -> Self {
        let ids = [0, 1, 2].map(|axis| build.thread_coordinate(Op::ThreadId(axis), size[usize::from(axis)]));
        Self { ids, workgroup_size: size, axis, is_backward, subgroup_size: target.capabilities.subgroup_size }
    }

    pub fn is_leader(&self, build: &mut Builder) -> ValueId {
        match self.axis {
            Some(axis) => build.binary_imm(Binary::Eq, self.ids[axis], 0),
            None => build.boolean(true),
        }
    }

    /// `totals` has this thread's transition for each of its lines. Every thread of the workgroup must get here.
    pub fn compose(&self, build: &mut Builder, monoid: Monoid, mut totals: Vec<Transition>) -> Tree {
        let Some(axis) = self.axis else { return Tree { levels: Vec::new(), totals } };
        let shape = tree_levels(self.workgroup_size[axis].into(), self.subgroup_size.filter(|_| axis == 0));
        // With a second level in memory, its barrier keeps the next round's writes from this one's reads.
        if build.is_in_loop() && shape.iter().filter(|level| !level.is_shuffle).count() == 1 {
            build.barrier();
        }
        let mut levels = Vec::new();
        for level in shape {
            let run = build.divide_by(self.ids[axis], level.span);
            let mut position = build.remainder_by(run, level.runs);
            let mut transitions = match level.is_shuffle {
                true => self.shuffle(build, monoid, &totals, level, position),
                false => self.share(build, monoid, &totals, level, axis),
            };
            if self.is_backward {
                transitions.iter_mut().for_each(|runs| runs.reverse());
                position = build.scale_and_offset(position, -1, level.runs - 1);
            }
            for (total, runs) in totals.iter_mut().zip(&transitions) {
                *total = runs[1..].iter().fold(runs[0].clone(), |so_far, run| monoid.compose(build, &so_far, run));
            }
            levels.push(Siblings { position, transitions });
        }
        Tree { levels, totals }
    }

    fn shuffle(
        &self,
        build: &mut Builder,
        monoid: Monoid,
        totals: &[Transition],
        level: Level,
        position: ValueId,
    ) -> Vec<Vec<Transition>> {
        let (workgroup_size, subgroup_size) = (self.workgroup_size, self.subgroup_size);
        let rank = flatten(build, self.ids, workgroup_size.map(i64::from));
        let segments = Segments { width: 2 * level.span as u32, workgroup_size, rank, subgroup_size };
        let is_lower = build.binary_imm(Binary::Eq, position, 0);
        let pair = |own: &Transition| {
            let mut numbers = own.numbers();
            let sent = numbers.split_off(monoid.constant_numbers());
            numbers.extend(build.shuffle(&sent, Shuffle::Xor(level.span as u8), &segments));
            let other = monoid.transition(&numbers);
            [(own, &other), (&other, own)].map(|(a, b)| Transition::select(build, is_lower, a, b)).into()
        };
        totals.iter().map(pair).collect()
    }

    /// The first thread of each run writes its transitions, and every thread reads those of its siblings.
    fn share(
        &self,
        build: &mut Builder,
        monoid: Monoid,
        totals: &[Transition],
        level: Level,
        axis: usize,
    ) -> Vec<Vec<Transition>> {
        let (constant, types) = (monoid.constant_numbers(), monoid.algebra.transition_types());
        let (types, mut extents, mut place) = (&types[constant..], self.workgroup_size.map(i64::from), self.ids);
        extents[axis] /= level.span;
        let (stride, spacing) = (extents.iter().product::<i64>(), extents[..axis].iter().product::<i64>());
        let memory = declare_words(build, "partial", Space::Workgroup, totals.len() as i64 * words(types) * stride);
        let record = |start: &Affine, line: usize| Record {
            memory,
            start: start.clone().offset(line as i64 * words(types) * stride),
            stride,
        };

        place[axis] = build.divide_by(self.ids[axis], level.span);
        let (own, in_run) = (flatten(build, place, extents), build.remainder_by(self.ids[axis], level.span));
        let is_first = build.binary_imm(Binary::Eq, in_run, 0);
        build.under(is_first, |build| {
            totals.iter().enumerate().for_each(|(line, it)| record(&own, line).store(build, &it.numbers()[constant..]));
        });
        build.barrier();

        let family = build.divide_by(self.ids[axis], level.span * level.runs);
        place[axis] = build.scale_and_offset(family, level.runs, 0);
        let first = flatten(build, place, extents);
        let siblings = |(line, total): (usize, &Transition)| {
            let sibling = |run: i64| {
                let received = record(&first.clone().offset(run * spacing), line).load(build, types);
                monoid.transition(&[&total.numbers()[..constant], &received].concat())
            };
            (0..level.runs).map(sibling).collect()
        };
        totals.iter().enumerate().map(siblings).collect()
    }
}

fn flatten(build: &Builder, place: [ValueId; 3], extents: [i64; 3]) -> Affine {
    let inward = place.into_iter().zip(extents).rev();
    inward.fold(Affine::default(), |outer, (index, extent)| outer.scaled(extent).plus(&build.affine(index), 1))
}
