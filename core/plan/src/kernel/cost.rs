//! Static upper bounds on a kernel's work, for watchdogs and for drivers that cap loop iterations.

use super::{Block, Kernel, MatrixStmt, Space, Stmt};
use crate::Watchdog;

/// The plain operations that the slowest tensor cores take as long over as over one product of fragments.
const MULTIPLY_ADD_OPERATIONS: u64 = 32;

impl Kernel {
    /// The most attempts at a compare-and-swap on a software device, where 16 lanes run in lockstep and one wins each.
    pub const MAX_CAS_ATTEMPTS: u64 = 17;

    pub fn workgroups(&self) -> u64 {
        self.grid.iter().fold(1, |total, &count| total.saturating_mul(count.into()))
    }

    pub fn workgroup_threads(&self) -> u64 {
        self.workgroup_size.iter().fold(1, |total, &count| total.saturating_mul(count.into()))
    }

    /// The statements that a thread runs, if it takes the longer side of every branch.
    pub fn thread_operations(&self) -> u64 {
        if self.workgroups() == 0 { 0 } else { operations(&self.body) }
    }

    /// The same for all its threads together.
    pub fn operations(&self) -> u64 {
        self.thread_operations().saturating_mul(self.workgroups()).saturating_mul(self.workgroup_threads())
    }

    /// Whether one dispatch of it may outlast the watchdog.
    pub fn is_too_long(&self, watchdog: &Watchdog) -> bool {
        self.operations() > watchdog.kernel_operations || self.thread_operations() > watchdog.thread_operations
    }

    /// Its time, as the operations that a saturated device would run in it. A few long threads leave most of it idle.
    pub fn duration(&self, watchdog: &Watchdog) -> u64 {
        let idle_factor = watchdog.kernel_operations / watchdog.thread_operations.max(1);
        self.operations().max(self.thread_operations().saturating_mul(idle_factor))
    }

    /// A thread's iterations in all its loops. It counts each exit test, and both sides of a branch, since lanes in
    /// lockstep run both.
    pub fn loop_iterations(&self) -> u64 {
        self.iterations_in(&self.body)
    }

    fn iterations_in(&self, block: &Block) -> u64 {
        let iterations = |stmt: &Stmt| match stmt {
            Stmt::For { count, body, .. } => {
                (u64::from(*count) + 1).saturating_mul(self.iterations_in(body).saturating_add(1))
            }
            Stmt::If { then, otherwise, .. } => self.iterations_in(then).saturating_add(self.iterations_in(otherwise)),
            Stmt::AtomicUpdate { memory, .. } if self.memories[*memory].space == Space::Workgroup => {
                Self::MAX_CAS_ATTEMPTS
            }
            // In a buffer, the lanes also contend with other cores.
            Stmt::AtomicUpdate { .. } => 16 * Self::MAX_CAS_ATTEMPTS,
            _ => 0,
        };
        block.iter().map(iterations).fold(0, u64::saturating_add)
    }
}

impl Stmt {
    /// As in [`Kernel::thread_operations`].
    pub fn operations(&self) -> u64 {
        match self {
            Stmt::Matrix(MatrixStmt::MultiplyAdd { .. }) => return MULTIPLY_ADD_OPERATIONS,
            Stmt::Matrix(MatrixStmt::StartProduct { right, .. }) => {
                return MULTIPLY_ADD_OPERATIONS * u64::from(right.width);
            }
            _ => {}
        }
        let iterations = if let Stmt::For { count, .. } = self { u64::from(*count) } else { 1 };
        let inner = self.inner_blocks().map(|block| operations(block)).max().unwrap_or(0);
        inner.saturating_add(1).saturating_mul(iterations)
    }
}

fn operations(block: &[Stmt]) -> u64 {
    block.iter().map(Stmt::operations).fold(0, u64::saturating_add)
}
