//! Optimistic assumptions about a kernel, and the restarts that correct them.
//!
//! Each assumption starts at its most favourable value and only ever moves one way, so restarting reaches a fixed
//! point. The number of restarts is bounded all the same, so that a mistake here is an error and not a hang.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::BufferId;

use super::buffers::BufferCopy;
use super::storage::MemoryKey;
use crate::schedule::PlacedSchedule;

/// The most iterations of a scheduled loop that are unrolled.
pub const MAX_UNROLLED_ITERATIONS: i64 = 1024;

/// Why a walk ends early.
pub enum Stop {
    /// An assumption was wrong, and has been corrected.
    Restart,
    Error(Box<Diagnostic>),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Stop::Error(Box::new(error))
    }
}

pub type Lowered<T = ()> = Result<T, Stop>;

#[derive(Default)]
pub struct Assumptions {
    /// Covers the thread loops seen so far.
    workgroup_size: [u32; 3],
    /// Memories that take single-word stores, which rules out vector accesses.
    scalar_only: FxHashSet<MemoryKey>,
    /// Float memories that take atomics, and so are declared as integers.
    as_integers: FxHashSet<MemoryKey>,
    /// The states of loops whose first value is an array that is read later, and so must be copied.
    copied_arrays: FxHashSet<MemoryKey>,
    /// The extents of each sliding window, which its storage is folded to.
    windows: FxHashMap<FuncId, Vec<i64>>,
    /// Buffers that the kernel reads through a copy, to save bindings: the copy's buffer and first word.
    copies: FxHashMap<BufferId, (BufferId, i64)>,
    restarts: usize,
    max_restarts: usize,
}

/// A bound on the restarts of one kernel, which in practice takes only a few.
///
/// A memory is corrected at most twice, and each component of a Func has at most two memories. Each stage may enlarge
/// the workgroup, and each Func its window. Both can grow again in every iteration of an unrolled loop.
pub fn max_restarts(placed: &PlacedSchedule) -> usize {
    let funcs = placed.order.iter().map(|&func| placed.schedule.func(func));
    funcs.map(|func| 4 * func.types.len() + func.stages.len() + 1).sum::<usize>() + MAX_UNROLLED_ITERATIONS as usize
}

impl Assumptions {
    pub fn new(max_restarts: usize) -> Self {
        Self { workgroup_size: [1; 3], max_restarts, ..Self::default() }
    }

    /// Repeats `walk` until it ends with no assumption corrected.
    pub fn settle<T>(&mut self, mut walk: impl FnMut(&mut Self) -> Lowered<T>) -> Result<T, Diagnostic> {
        while self.restarts <= self.max_restarts {
            match walk(self) {
                Ok(result) => return Ok(result),
                Err(Stop::Error(error)) => return Err(*error),
                Err(Stop::Restart) => self.restarts += 1,
            }
        }
        Err(Diagnostic::bug(format_args!("the lowering of a kernel restarted over {} times", self.max_restarts)))
    }

    pub fn restarts(&self) -> usize {
        self.restarts
    }

    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// Only a restart makes this safe once thread IDs have been used.
    pub fn set_workgroup_size(&mut self, size: [u32; 3]) {
        self.workgroup_size = size;
    }

    pub fn allows_vectors(&self, key: MemoryKey) -> bool {
        !self.scalar_only.contains(&key)
    }

    pub fn forbid_vectors(&mut self, key: MemoryKey) {
        self.scalar_only.insert(key);
    }

    pub fn is_held_as_integers(&self, key: MemoryKey) -> bool {
        self.as_integers.contains(&key)
    }

    pub fn hold_as_integers(&mut self, key: MemoryKey) {
        self.as_integers.insert(key);
    }

    pub fn may_overwrite(&self, state: MemoryKey) -> bool {
        !self.copied_arrays.contains(&state)
    }

    pub fn forbid_overwriting(&mut self, state: MemoryKey) {
        self.copied_arrays.insert(state);
    }

    /// The extents of a sliding window, at first a single point.
    pub fn window(&mut self, func: FuncId, dimensions: usize) -> &[i64] {
        self.windows.entry(func).or_insert_with(|| vec![1; dimensions])
    }

    /// Restarts with a larger window unless it covers `extents`.
    pub fn require_window(&mut self, func: FuncId, extents: impl Iterator<Item = i64>) -> Lowered {
        let window = self.windows.get_mut(&func).expect("a Func is allocated before it is computed");
        let mut outcome = Ok(());
        for (assumed, extent) in window.iter_mut().zip(extents).filter(|(assumed, extent)| **assumed < *extent) {
            (*assumed, outcome) = (extent, Err(Stop::Restart));
        }
        outcome
    }

    /// The buffer that holds a copy of `buffer` for this kernel, and the copy's first word.
    pub fn copy_of(&self, buffer: BufferId) -> Option<(BufferId, i64)> {
        self.copies.get(&buffer).copied()
    }

    /// Gives up on a binding for each buffer. That counts as a restart, since the kernel must be lowered again.
    pub fn read_through(&mut self, copies: &[BufferCopy]) {
        self.copies.extend(copies.iter().map(|copy| (copy.from, (copy.to, copy.offset_bytes as i64 / 4))));
        self.restarts += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restarting(times: usize) -> impl FnMut(&mut Assumptions) -> Lowered {
        move |assumptions| if assumptions.restarts() < times { Err(Stop::Restart) } else { Ok(()) }
    }

    #[test]
    fn one_restart_past_the_bound_is_an_internal_error() {
        let mut assumptions = Assumptions::new(3);
        assert_eq!((assumptions.settle(restarting(3)), assumptions.restarts()), (Ok(()), 3));
        assert!(Assumptions::new(3).settle(restarting(4)).unwrap_err().is_bug());
    }
}
