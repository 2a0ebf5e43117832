//! How often threads enter each block of a kernel, found by running its [`slice`] with no data.
//!
//! A long loop or axis of the grid is sampled: at both ends, where guards act, and evenly between.

use serde::{Deserialize, Serialize};
use tintype_ir::Scalar;
use tintype_plan::{Block, Kernel, Op, ValueId, fold_f64};

use super::slice::{Slice, Step, Variation, slice};

/// The steps, in all threads together, that a kernel's count may take: some milliseconds' worth.
const MAX_STEPS: u64 = 6_000_000;
/// The numbers of iterations of each loop to sample, from the most to the fewest.
const SAMPLES: [u32; 9] = [u32::MAX, 129, 33, 17, 9, 7, 5, 4, 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Precision {
    Exact,
    /// Extrapolated from a sample of the workgroups, or of a loop's iterations.
    Sampled,
    /// Branches that depend on data are counted as taken.
    AtMost,
}

pub fn visits<'k>(kernel: &'k Kernel, params: &[Scalar]) -> (Vec<(&'k Block, u64)>, Precision) {
    let (body, blocks) = slice(kernel);
    let threads = kernel.workgroup_size.iter().product::<u32>() as usize;
    let cost = |samples: u32| {
        let groups = kernel.grid.iter().map(|&count| u64::from(count.min(samples)));
        groups.chain([threads as u64]).fold(body.cost(samples), u64::saturating_mul)
    };
    let samples = SAMPLES.into_iter().find(|&samples| cost(samples) <= MAX_STEPS).unwrap_or(SAMPLES[SAMPLES.len() - 1]);
    let constant = |op| if let Op::Const(bits) = op { vec![bits.into()] } else { Vec::new() };
    let mut simulator = Simulator {
        kernel,
        params,
        samples,
        threads,
        workgroup: [0; 3],
        values: kernel.values.iter().map(|value| constant(value.op)).collect(),
        private: vec![Vec::new(); kernel.memories.len()],
        visits: vec![None; blocks],
        precision: Precision::Exact,
    };
    let all_threads: Vec<usize> = (0..threads).collect();
    let [columns, rows, layers] = kernel.grid.map(|count| simulator.sample(count, Variation::ByIndex));
    for &(z, deep) in &layers {
        for &(y, high) in &rows {
            for &(x, wide) in &columns {
                simulator.workgroup = [x, y, z];
                simulator.run(&body, &all_threads, wide * high * deep);
            }
        }
    }
    (simulator.visits.into_iter().flatten().collect(), simulator.precision)
}

struct Simulator<'k, 'p> {
    kernel: &'k Kernel,
    params: &'p [Scalar],
    samples: u32,
    threads: usize,
    workgroup: [u32; 3],
    /// A word for each thread, or one word that they all share.
    values: Vec<Vec<u64>>,
    /// By memory, then word, then thread.
    private: Vec<Vec<u64>>,
    visits: Vec<Option<(&'k Block, u64)>>,
    precision: Precision,
}

impl<'k> Simulator<'k, '_> {
    /// Some indices below `count`, each with the number that it stands for.
    fn sample(&mut self, count: u32, variation: Variation) -> Vec<(u32, u64)> {
        let (samples, total) = (self.samples, u64::from(count));
        if variation == Variation::Invariant {
            return vec![(0, total)];
        }
        if count <= samples {
            return (0..count).map(|index| (index, 1)).collect();
        }
        self.precision = self.precision.max(Precision::Sampled);
        let last = samples - 1;
        if variation == Variation::ByEarlierIterations {
            return (0..last).map(|index| (index, 1)).chain([(last, total - u64::from(last))]).collect();
        }
        let strata = u64::from(samples - 2);
        let start = |stratum: u64| 1 + (total - 2) * stratum / strata;
        let middle =
            |stratum| (start(stratum).midpoint(start(stratum + 1) - 1) as u32, start(stratum + 1) - start(stratum));
        (0..strata).map(middle).chain([(0, 1), (count - 1, 1)]).collect()
    }

    fn run(&mut self, slice: &Slice<'k>, active: &[usize], weight: u64) {
        if active.is_empty() {
            return;
        }
        let (_, visits) = self.visits[slice.number].get_or_insert((slice.block, 0));
        *visits = visits.saturating_add(weight.saturating_mul(active.len() as u64));
        for step in &slice.steps {
            match *step {
                Step::Let(id) => self.compute(id),
                Step::Store { memory, index, value } => {
                    let words = self.kernel.memories[memory].words as usize * self.threads;
                    self.private[memory.index()].resize(words, 0);
                    for &thread in active {
                        let offset = self.get(index, thread) as usize * self.threads + thread;
                        self.private[memory.index()][offset] = self.get(value, thread);
                    }
                }
                Step::If { condition: Some(condition), ref then, ref otherwise } => {
                    let (taken, skipped): (Vec<_>, Vec<_>) =
                        active.iter().partition(|&&thread| self.get(condition, thread) != 0);
                    self.run(then, &taken, weight);
                    self.run(otherwise, &skipped, weight);
                }
                Step::If { condition: None, ref then, ref otherwise } => {
                    self.precision = Precision::AtMost;
                    self.run(then, active, weight);
                    self.run(otherwise, active, weight);
                }
                Step::For { index, count, variation, ref body } => {
                    for (iteration, share) in self.sample(count, variation) {
                        self.values[index.index()] = vec![iteration.into()];
                        self.run(body, active, weight.saturating_mul(share));
                    }
                }
            }
        }
    }

    fn get(&self, id: ValueId, thread: usize) -> u64 {
        let words = &self.values[id.index()];
        words[thread.min(words.len() - 1)]
    }

    /// Computes the value for inactive threads too, which is harmless.
    fn compute(&mut self, id: ValueId) {
        let (values, op) = (&self.kernel.values, self.kernel.values[id].op);
        let differs = matches!(op, Op::ThreadId(_) | Op::Load { .. })
            || op.operands().any(|operand| self.values[operand.index()].len() > 1);
        let word = |thread: usize| match op {
            Op::Const(bits) => bits.into(),
            Op::WorkgroupId(axis) => self.workgroup[usize::from(axis)].into(),
            Op::ThreadId(axis) => {
                let (inner, outer) = self.kernel.workgroup_size.split_at(axis.into());
                (thread as u32 / inner.iter().product::<u32>() % outer[0]).into()
            }
            Op::Param(index) => {
                self.params.iter().flat_map(|param| param.words()).nth(index as usize).map_or(0, u64::from)
            }
            Op::Unary(op, operand) => fold_f64::unary(op, values[operand].ty, values[id].ty, self.get(operand, thread)),
            Op::Binary(op, left, right) => {
                fold_f64::binary(op, values[left].ty, self.get(left, thread), self.get(right, thread))
            }
            Op::Select { condition, then, otherwise } => {
                self.get(if self.get(condition, thread) != 0 { then } else { otherwise }, thread)
            }
            Op::Load { memory, index } => {
                let mut words = self.private[memory.index()].chunks(self.threads);
                words.nth(self.get(index, thread) as usize).map_or(0, |word| word[thread])
            }
            _ => unreachable!("{op:?} counts as data"),
        };
        self.values[id.index()] = (0..if differs { self.threads } else { 1 }).map(word).collect();
    }
}
