//! Combines the [partial results](super::partials) of the threads along one axis of a workgroup, and stores them.
//!
//! Along the first axis, a butterfly of shuffles reduces each subgroup, if their size is known. What is left goes
//! through workgroup memory, in a wide tree. The order is fixed, so float results are the same in every run.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{BinaryOp, LoopKind, Type};
use tintype_plan::{Binary, Shuffle, Space, ValueId};

use super::Lowerer;
use super::partials::Partials;
use super::reduction::{merge_searches, select_all};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Emit, Values};
use crate::lower::state::Cursor;
use crate::lower::storage::{Component, MemoryKey};
use crate::schedule::Merge;
use crate::schedule::nest::AxisId;

/// How the threads along an axis combine their results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReductionTree {
    /// Runs of this many threads combine by shuffles.
    pub shuffled: u32,
    /// For each round through workgroup memory: how many partial results of each result go into it.
    pub rounds: Vec<u32>,
}

impl ReductionTree {
    /// For `threads` threads with `words` words each. `subgroup_size` is given if they are neighbours in subgroups.
    pub fn new(threads: u32, words: u32, subgroup_size: Option<u32>) -> Self {
        let shuffled = subgroup_size.map_or(1, |size| size.min(1 << threads.trailing_zeros()));
        // A round costs a barrier, and a wider one longer code.
        let (max_radix, mut left, mut rounds) = ((64 / words).clamp(4, 32), threads / shuffled, Vec::new());
        while left > 1 {
            let depth = (left - 1).ilog(max_radix) + 1;
            let radix = (2..).find(|radix: &u32| radix.pow(depth) >= left).expect("the candidates are endless");
            rounds.push(left);
            left = left.div_ceil(radix);
        }
        Self { shuffled, rounds }
    }
}

/// The partial results that one round takes.
struct Round {
    /// By component.
    arrays: Vec<Component>,
    /// How many there are of each result.
    count: i64,
    /// The place of the first of this thread's first result, and the distances to the next, and to the next result's.
    first: Affine,
    stride: i64,
    result_stride: i64,
}

impl Round {
    fn index(&self, build: &mut Builder, result: usize, position: ValueId) -> ValueId {
        let place = self.first.plus(&build.affine(position), self.stride);
        build.materialise(place.offset(result as i64 * self.result_stride))
    }
}

impl Lowerer<'_> {
    /// `results` are this thread's. Every thread must get here.
    pub(super) fn combine_threads(
        &mut self,
        cursor: &mut Cursor,
        partials: &Partials,
        reduced: AxisId,
        mut results: Vec<Values>,
    ) -> Lowered {
        let axis = cursor.nest.of_kind(LoopKind::GpuThreads).position(|it| it == reduced).expect("it is a thread loop");
        let (thread, words) = (self.workgroup.thread_ids()[axis], self.cx.pipeline.funcs[cursor.func].words());
        let subgroup_size = self.cx.target.capabilities.subgroup_size.filter(|_| axis == 0);
        let tree = ReductionTree::new(self.workgroup.size()[axis], (words * results.len()) as u32, subgroup_size);

        let segments = self.workgroup.segments(&self.build, self.cx.target, tree.shuffled);
        for bit in 0..tree.shuffled.ilog2() {
            for own in &mut results {
                let theirs = self.build.shuffle(own, Shuffle::Xor(1 << bit), &segments);
                *own = merge(&mut self.build, partials, own, &theirs);
            }
        }
        let lane = self.build.remainder_by(thread, tree.shuffled.into());
        let mut takes_part = self.build.binary_imm(Binary::Eq, lane, 0);
        let mut position = self.build.divide_by(thread, tree.shuffled.into());
        let mut source: Option<Round> = None;
        for (number, &count) in tree.rounds.iter().enumerate() {
            let round = self.declare_round(cursor, (axis, number), count.into(), results.len() as i64)?;
            // A write-after-read hazard, if the stage runs in a loop.
            self.build.barrier();
            self.if_then(takes_part, |this| {
                for (result, own) in results.iter().enumerate() {
                    let values = this.gather(partials, source.as_ref(), (result, own), position, round.count);
                    let index = round.index(&mut this.build, result, position);
                    let mut stores = round.arrays.iter().zip(values);
                    stores.try_for_each(|(array, value)| this.access().store_element(array, &[index], value))?;
                }
                Lowered::Ok(())
            })?;
            self.build.barrier();
            let next = tree.rounds.get(number + 1).map_or(1, |&next| next.into());
            (takes_part, position, source) = (self.build.binary_imm(Binary::Lt, thread, next), thread, Some(round));
        }
        let first = self.build.int(0);
        partials.step_loops.iter().for_each(|&axis| cursor.bind(axis, first));
        self.if_then(takes_part, |this| {
            results.iter().enumerate().try_for_each(|(result, own)| {
                let total = this.gather(partials, source.as_ref(), (result, own), first, 1);
                partials.select_result(this, cursor, result as i64);
                this.store_result(cursor, partials, &total)
            })
        })
    }

    /// Workgroup memory for `count` partial results along `axis`, for each result of each thread along the others.
    fn declare_round(
        &mut self,
        cursor: &Cursor,
        (axis, number): (usize, usize),
        count: i64,
        results: i64,
    ) -> Lowered<Round> {
        let (func, stage, name) = (cursor.func, cursor.stage, self.cx.analysis.debug_name(cursor.func));
        let mut round = Round { arrays: Vec::new(), count, first: Affine::default(), stride: 0, result_stride: 1 };
        for (other, (id, size)) in self.workgroup.thread_ids().into_iter().zip(self.workgroup.size()).enumerate() {
            match other == axis {
                true => round.stride = round.result_stride,
                false => round.first = round.first.plus(&self.build.affine(id), round.result_stride),
            }
            round.result_stride *= if other == axis { count } else { size.into() };
        }
        for (component, &ty) in self.cx.pipeline.funcs[func].types.iter().enumerate() {
            let (key, length) = (MemoryKey::Round { func, stage, component, number }, results * round.result_stride);
            round.arrays.push(self.access().declare_array(key, &format!("{name}.parts"), Space::Workgroup, ty, length));
        }
        let (bytes, limit) = (self.build.workgroup_bytes(), self.cx.target.limits.workgroup_bytes);
        if bytes > limit.into() {
            let name = self.cx.schedule.stage_name(func, stage);
            let message = format!(
                "with the partial results of `{name}`, a workgroup needs {bytes} bytes of memory, and the limit is {limit}"
            );
            let span = cursor.nest.written_at.unwrap_or(cursor.definition.span);
            return Err(Diagnostic::limit(span, message).hint("give it fewer threads, or each fewer results").into());
        }
        Ok(round)
    }

    /// Merges every `step`th partial result in `source`, from `start` on. With no source, the thread has its own.
    fn gather(
        &mut self,
        partials: &Partials,
        source: Option<&Round>,
        (result, own): (usize, &Values),
        start: ValueId,
        step: i64,
    ) -> Values {
        let Some(round) = source else { return own.clone() };
        let identity: Values = partials.identity.iter().map(|&value| self.build.scalar(value)).collect();
        let load = |offset: i64| {
            let position = self.build.offset(start, offset);
            let exists = self.build.binary_imm(Binary::Lt, position, round.count);
            let position = self.build.binary_imm(Binary::Min, position, round.count - 1);
            let index = round.index(&mut self.build, result, position);
            let values: Values =
                round.arrays.iter().map(|it| self.access().load_element(it, &[index], false)).collect();
            select_all(&mut self.build, exists, &values, &identity)
        };
        let mut level: Vec<Values> = (0..round.count).step_by(step as usize).map(load).collect();
        while level.len() > 1 {
            let join = |pair: &[Values]| match pair {
                [a, b] => merge(&mut self.build, partials, a, b),
                _ => pair[0].clone(),
            };
            level = level.chunks(2).map(join).collect();
        }
        level.remove(0)
    }

    /// Merges the workgroup's `total` into the element that the loops are bound to.
    fn store_result(&mut self, cursor: &Cursor, partials: &Partials, total: &[ValueId]) -> Lowered {
        let (guards, mut env) = self.bound_point(cursor);
        let is_needed = self.is_needed(cursor, &env, &guards);
        self.if_then(is_needed, |this| {
            let coordinates = this.eval_all(&mut env, &cursor.definition.args)?;
            let old = this.load(cursor.func, &cursor.storage, &coordinates);
            let mut values = merge(&mut this.build, partials, &old, total);
            let residuals = &cursor.storage.components[values.len()..];
            values.extend(residuals.iter().map(|residual| this.build.zero(residual.ty)));
            this.access().store(&cursor.storage, &coordinates, &values)
        })
    }
}

/// One result from two that have taken different steps, in any order.
fn merge(build: &mut Builder, partials: &Partials, a: &[ValueId], b: &[ValueId]) -> Values {
    let ty = |component: usize| partials.identity[component].ty;
    match &partials.merge {
        Merge::Fold(ops) => (0..ops.len()).map(|it| build.apply_binary(ops[it], a[it], b[it], ty(it))).collect(),
        Merge::Search { kind, is_reversed } => {
            let mut is_in_order = build.boolean(true);
            for (component, &is_reversed) in is_reversed.iter().enumerate() {
                let [low, high] = if is_reversed { [b, a] } else { [a, b] }.map(|values| values[component]);
                let [is_before, is_same] =
                    [BinaryOp::Lt, BinaryOp::Eq].map(|op| build.apply_binary(op, low, high, Type::I32));
                let inner_decides = build.and(is_same, is_in_order);
                is_in_order = build.binary(Binary::Or, is_before, inner_decides);
            }
            let (earlier, later) = (select_all(build, is_in_order, a, b), select_all(build, is_in_order, b, a));
            merge_searches(build, *kind, ty(is_reversed.len()), &earlier, &later)
        }
    }
}
