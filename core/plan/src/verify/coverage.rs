//! Proves that each workgroup writes all of a workgroup memory, and passes a barrier, before it reads any of it.
//!
//! The method is concolic execution. One workgroup's stores are followed thread by thread, and each comparison that
//! depends on the workgroup's id narrows a box of workgroups to those that take the same path. What is left of the grid
//! is then tried in the same way. Under a condition on data or params, a store counts only if its thread makes it
//! in both arms. Those of matrices don't count. Copies count once all have been awaited.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tintype_ir::interval::Interval;

use crate::{Binary, Kernel, MatrixStmt, MemoryId, Op, Stmt, Target, Unary, Value, ValueId, Word, fold};

/// These bound the work on a kernel. Past them, nothing is proved.
const MAX_BOXES: usize = 64;
const MAX_STEPS: usize = 1 << 24;
const MAX_DEPTH: u32 = 100;

/// A box of workgroups, by axis.
pub type WorkgroupBox = [Interval; 3];

#[derive(Default)]
pub struct Coverage {
    /// The memories that may be read before they are written. With an `interior`, it may list only some.
    pub unproved: Vec<MemoryId>,
    /// A box around the middle of the grid in which all are proved.
    pub interior: Option<WorkgroupBox>,
}

/// A CPU's tiles are too large to follow word by word. They need no proof, since its executor keeps in them only zeros
/// and what the same kernel wrote.
pub fn analyse_for(kernel: &Kernel, target: &Target) -> Coverage {
    if target.is_cpu() { Coverage::default() } else { analyse(kernel) }
}

/// `kernel` must be well formed, so that its barriers are in uniform control flow.
pub fn analyse(kernel: &Kernel) -> Coverage {
    let mut coverage = Coverage::default();
    let (mut pending, mut steps) = (vec![kernel.grid.map(Interval::below)], 0);
    for boxes in 0.. {
        let candidates: Vec<_> = kernel.workgroup_arrays().filter(|it| !coverage.unproved.contains(it)).collect();
        let Some(mut rest) = pending.pop().filter(|_| !candidates.is_empty()) else { break };
        let mut trace = Trace::new(kernel, rest, &candidates, steps);
        trace.block(&kernel.body, &Vec::from_iter(0..trace.threads));
        steps = trace.steps;
        coverage.unproved.extend(if steps > MAX_STEPS || boxes == MAX_BOXES { candidates } else { trace.unproved });
        match coverage.interior {
            None if coverage.unproved.is_empty() => coverage.interior = Some(trace.workgroups),
            Some(_) if !coverage.unproved.is_empty() => break,
            _ => {}
        }
        for (axis, done) in trace.workgroups.into_iter().enumerate() {
            for side in [Interval::new(rest[axis].lo, done.lo - 1), Interval::new(done.hi + 1, rest[axis].hi)] {
                rest[axis] = side;
                pending.extend((side.extent() > 0).then_some(rest));
            }
            rest[axis] = done;
        }
    }
    coverage
}

/// An integer or a `Bool` in each thread of the middle workgroup. Modulo 2^32, it grows by `slope` with each workgroup
/// along `axis`.
struct ThreadValues {
    bits: Vec<u32>,
    axis: usize,
    slope: i32,
}

impl ThreadValues {
    fn same_in_every_workgroup(bits: Vec<u32>) -> Self {
        Self { bits, axis: 0, slope: 0 }
    }

    /// The one axis that the two depend on.
    fn common_axis(&self, other: &ThreadValues) -> Option<usize> {
        if self.slope == 0 {
            Some(other.axis)
        } else {
            (other.slope == 0 || other.axis == self.axis).then_some(self.axis)
        }
    }
}

/// A memory that is not yet known to be complete.
#[derive(Clone)]
struct PartlyWritten {
    memory: MemoryId,
    /// By word: the first thread to write it.
    writers: Vec<Option<u16>>,
    missing: usize,
    /// A copy to it has started, and may not have ended.
    is_awaited: bool,
}

impl PartlyWritten {
    /// Adds the words that one thread writes in both arms of a branch.
    fn join(&mut self, [then, otherwise]: [&Self; 2]) {
        for (own, (&a, &b)) in self.writers.iter_mut().zip(then.writers.iter().zip(&otherwise.writers)) {
            if own.is_none() && a.is_some() && a == b {
                (*own, self.missing) = (a, self.missing - 1);
            }
        }
        self.is_awaited |= then.is_awaited || otherwise.is_awaited;
    }
}

/// A concrete execution of the middle workgroup, with the box of workgroups that take the same path.
struct Trace<'a> {
    kernel: &'a Kernel,
    threads: usize,
    initial: WorkgroupBox,
    workgroups: WorkgroupBox,
    partial: Vec<PartlyWritten>,
    unproved: Vec<MemoryId>,
    /// Values are evaluated on demand. `None` is for one that isn't known.
    values: FxHashMap<ValueId, Option<Rc<ThreadValues>>>,
    steps: usize,
}

impl<'a> Trace<'a> {
    fn new(kernel: &'a Kernel, workgroups: WorkgroupBox, memories: &[MemoryId], steps: usize) -> Self {
        let unwritten = |&memory: &MemoryId| {
            let words = kernel.memories[memory].words as usize;
            PartlyWritten { memory, writers: vec![None; words], missing: words, is_awaited: false }
        };
        let (threads, partial) = (kernel.workgroup_size.iter().product::<u32>(), memories.iter().map(unwritten));
        let (threads, partial, (unproved, values)) = (threads as usize, partial.collect(), Default::default());
        Self { kernel, threads, initial: workgroups, workgroups, partial, unproved, values, steps }
    }

    fn middle(&self, axis: usize) -> i64 {
        self.initial[axis].lo.midpoint(self.initial[axis].hi)
    }

    fn block(&mut self, block: &[Stmt], active: &[usize]) {
        for stmt in block {
            self.steps += 1;
            if active.is_empty() || self.partial.is_empty() || self.steps > MAX_STEPS {
                return;
            }
            self.statement(stmt, active);
        }
    }

    fn statement(&mut self, stmt: &Stmt, active: &[usize]) {
        match *stmt {
            Stmt::Let(id) => {
                self.values.remove(&id);
                if let Some(memory) = accessed(self.kernel, stmt) {
                    self.read(memory);
                }
            }
            Stmt::Store { memory, index, .. } => self.write(memory, index, 1, active),
            Stmt::StoreVector { memory, index, .. } => self.write(memory, index, 4, active),
            Stmt::Atomic { memory, .. } | Stmt::AtomicUpdate { memory, .. } => {
                self.read(memory);
                stmt.inner_blocks().for_each(|body| self.block(body, active));
            }
            Stmt::If { condition, ref then, ref otherwise } if self.touches_unproved(stmt) => {
                match self.evaluate(condition, 0) {
                    Some(condition) => {
                        let (taken, skipped): (Vec<_>, Vec<_>) =
                            active.iter().partition(|&&it| condition.bits[it] != 0);
                        self.block(then, &taken);
                        self.block(otherwise, &skipped);
                    }
                    None => self.either([then, otherwise], active),
                }
            }
            // No iteration is sure to run, so none of its stores counts.
            Stmt::For { index, ref body, .. } if body.iter().any(Stmt::is_break) => {
                self.values.remove(&index);
                self.either([body, &[]], active);
            }
            Stmt::For { index, count, ref body } => {
                for iteration in 0..count {
                    if self.steps > MAX_STEPS || !self.touches_unproved(stmt) {
                        break;
                    }
                    self.steps += self.threads;
                    self.values.insert(
                        index,
                        Some(Rc::new(ThreadValues::same_in_every_workgroup(vec![iteration; self.threads]))),
                    );
                    self.block(body, active);
                }
                self.values.remove(&index);
            }
            Stmt::Barrier => self.partial.retain(|partial| partial.missing > 0 || partial.is_awaited),
            Stmt::Matrix(MatrixStmt::Load { from, .. }) => self.read(from.memory),
            Stmt::Matrix(MatrixStmt::StartProduct { right, .. }) => self.read(right.memory),
            Stmt::Matrix(MatrixStmt::Copy { memory, index, .. }) => {
                self.write(memory, index, 4, active);
                self.partial.iter_mut().for_each(|partial| partial.is_awaited |= partial.memory == memory);
            }
            Stmt::Matrix(MatrixStmt::AwaitCopies { pending: 0 }) => {
                self.partial.iter_mut().for_each(|partial| partial.is_awaited = false);
            }
            Stmt::If { .. } | Stmt::Break(_) | Stmt::Matrix(_) | Stmt::Evaluated { .. } => {}
        }
    }

    /// A branch whose condition isn't known. An arm with a barrier is taken by all threads or by none, so its stores
    /// count until it ends.
    fn either(&mut self, arms: [&[Stmt]; 2], active: &[usize]) {
        let after = arms.map(|arm| {
            let mut before = self.partial.clone();
            self.steps += before.iter().map(|partial| partial.writers.len() / 32).sum::<usize>();
            self.block(arm, active);
            before.retain(|partial| !self.unproved.contains(&partial.memory));
            std::mem::replace(&mut self.partial, before)
        });
        for partial in &mut self.partial {
            let in_arms = after.each_ref().map(|arm| arm.iter().find(|other| other.memory == partial.memory));
            if let [Some(then), Some(otherwise)] = in_arms {
                partial.join([then, otherwise]);
            }
        }
    }

    /// Whether it accesses a memory that is not yet proved complete.
    fn touches_unproved(&mut self, stmt: &Stmt) -> bool {
        self.steps += 1;
        accessed(self.kernel, stmt).is_some_and(|memory| self.partial.iter().any(|partial| partial.memory == memory))
            || stmt.inner_blocks().flatten().any(|inner| self.touches_unproved(inner))
    }

    fn read(&mut self, memory: MemoryId) {
        self.unproved.extend(self.partial.extract_if(.., |partial| partial.memory == memory).map(|it| it.memory));
    }

    fn write(&mut self, memory: MemoryId, index: ValueId, words_each: usize, active: &[usize]) {
        let Some(position) = self.partial.iter().position(|partial| partial.memory == memory) else { return };
        let Some(index) = self.evaluate(index, 0).filter(|index| index.slope == 0) else { return };
        let PartlyWritten { writers, missing, .. } = &mut self.partial[position];
        for &thread in active {
            for word in writers.chunks_mut(words_each).nth(index.bits[thread] as usize).unwrap_or_default() {
                *missing -= usize::from(word.is_none());
                word.get_or_insert(thread as u16);
            }
        }
        self.steps += active.len();
    }

    fn evaluate(&mut self, id: ValueId, depth: u32) -> Option<Rc<ThreadValues>> {
        if let Some(known) = self.values.get(&id) {
            return known.clone();
        }
        let Value { op, ty, .. } = self.kernel.values[id];
        let values = (!ty.is_float() && depth < MAX_DEPTH).then(|| self.operation(op, ty, depth + 1)).flatten();
        self.steps += self.threads;
        self.values.entry(id).or_insert(values.map(Rc::new)).clone()
    }

    fn operation(&mut self, op: Op, ty: Word, depth: u32) -> Option<ThreadValues> {
        match op {
            Op::Const(bits) => Some(ThreadValues::same_in_every_workgroup(vec![bits; self.threads])),
            Op::ThreadId(axis) => {
                let (size, axis) = (self.kernel.workgroup_size, usize::from(axis));
                let stride: u32 = size[..axis].iter().product();
                Some(ThreadValues::same_in_every_workgroup(
                    (0..self.threads as u32).map(|thread| thread / stride % size[axis]).collect(),
                ))
            }
            Op::WorkgroupId(axis) => {
                let axis = usize::from(axis);
                let slope = (self.initial[axis].extent() > 1).into();
                Some(ThreadValues { bits: vec![self.middle(axis) as u32; self.threads], axis, slope })
            }
            Op::Unary(op @ (Unary::Bitcast | Unary::Neg | Unary::Not), a) => {
                let (from, a) = (self.kernel.values[a].ty, self.evaluate(a, depth)?);
                let bits = a.bits.iter().map(|&bits| fold::unary(op, from, ty, bits)).collect();
                let slope = if op == Unary::Bitcast { a.slope } else { a.slope.wrapping_neg() };
                Some(ThreadValues { bits, axis: a.axis, slope })
            }
            Op::Binary(op, a, b) => {
                let left = self.evaluate(a, depth)?;
                // Short-circuit, so that an irrelevant right side doesn't narrow the box.
                let decisive = match (op, ty) {
                    (Binary::And, Word::Bool) => Some(0),
                    (Binary::Or, Word::Bool) => Some(1),
                    _ => None,
                };
                if decisive.is_some_and(|decisive| left.bits.iter().all(|&bits| bits == decisive)) {
                    return Some(ThreadValues::same_in_every_workgroup(left.bits.clone()));
                }
                let right = self.evaluate(b, depth)?;
                self.binary(op, self.kernel.values[a].ty, &left, &right)
            }
            _ => None,
        }
    }

    /// `ty` is that of `left`.
    fn binary(&mut self, op: Binary, ty: Word, left: &ThreadValues, right: &ThreadValues) -> Option<ThreadValues> {
        let axis = left.common_axis(right)?;
        let pairs = || left.bits.iter().zip(&right.bits);
        let slope = match op {
            _ if left.slope == 0 && right.slope == 0 => 0,
            Binary::Add => left.slope.wrapping_add(right.slope),
            Binary::Sub => left.slope.wrapping_sub(right.slope),
            Binary::Mul if right.slope == 0 && right.bits.iter().all(|&bits| bits == right.bits[0]) => {
                left.slope.wrapping_mul(right.bits[0] as i32)
            }
            Binary::Lt | Binary::Le => {
                self.narrow_to_same_order(ty, left, right, (op == Binary::Lt).into()).map(|()| 0)?
            }
            Binary::Min | Binary::Max => {
                let mut orders = pairs().map(|(&a, &b)| ty.integer(a) <= ty.integer(b));
                let is_left_lower = orders.next()?;
                if left.slope != right.slope && orders.any(|order| order != is_left_lower) {
                    return None;
                }
                self.narrow_to_same_order(ty, left, right, 0)?;
                if is_left_lower == (op == Binary::Min) { left.slope } else { right.slope }
            }
            _ => return None,
        };
        Some(ThreadValues { bits: pairs().map(|(&a, &b)| fold::binary(op, ty, a, b)).collect(), axis, slope })
    }

    /// Narrows the box to the workgroups in which `left + margin <= right` goes as it does in the middle one.
    fn narrow_to_same_order(&mut self, ty: Word, left: &ThreadValues, right: &ThreadValues, margin: i64) -> Option<()> {
        let axis = left.common_axis(right)?;
        let (middle, Interval { lo, hi }) = (self.middle(axis), self.workgroups[axis]);
        let wraps = |values: &ThreadValues| {
            let [first, last] = [lo, hi].map(|end| (end - middle) * i64::from(values.slope));
            let reach =
                |&bits: &u32| Interval::new(ty.integer(bits) + first.min(last), ty.integer(bits) + first.max(last));
            !values.bits.iter().map(reach).all(|reach| ty.interval().contains(reach))
        };
        if wraps(left) || wraps(right) {
            return None;
        }
        let slope = i64::from(left.slope) - i64::from(right.slope);
        for (&a, &b) in left.bits.iter().zip(&right.bits).filter(|_| slope != 0) {
            let gap = ty.integer(a) + margin - ty.integer(b);
            // The outcome holds until the gap crosses from 0 to 1, or back.
            let (room, is_above) = if gap <= 0 { (-gap, slope > 0) } else { (gap - 1, slope < 0) };
            let (steps, range) = (room / slope.abs(), &mut self.workgroups[axis]);
            if is_above { range.hi = range.hi.min(middle + steps) } else { range.lo = range.lo.max(middle - steps) }
        }
        Some(())
    }
}

/// The memory that a statement itself reads or writes.
fn accessed(kernel: &Kernel, stmt: &Stmt) -> Option<MemoryId> {
    match *stmt {
        Stmt::Let(id) => match kernel.values[id].op {
            Op::Load { memory, .. } | Op::LoadVector { memory, .. } => Some(memory),
            _ => None,
        },
        Stmt::Store { memory, .. }
        | Stmt::StoreVector { memory, .. }
        | Stmt::Atomic { memory, .. }
        | Stmt::AtomicUpdate { memory, .. } => Some(memory),
        Stmt::Matrix(MatrixStmt::Copy { memory, .. }) => Some(memory),
        Stmt::Matrix(MatrixStmt::Load { from, .. }) => Some(from.memory),
        Stmt::Matrix(MatrixStmt::StartProduct { right, .. }) => Some(right.memory),
        Stmt::If { .. }
        | Stmt::For { .. }
        | Stmt::Break(_)
        | Stmt::Barrier
        | Stmt::Matrix(_)
        | Stmt::Evaluated { .. } => None,
    }
}
