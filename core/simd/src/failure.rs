//! Lets a kernel with a `require` run in parallel, and still report the failure that comes first in order.
//!
//! Each run of some workgroups logs to a copy of its own. Of those that fail, the earliest is copied back.

use std::sync::{Mutex, PoisonError};

use tintype_plan::{AtomicOp, Kernel, Log, MemoryId, Op, Plan, Space, Stmt};

use crate::memory::Span;

/// The log of a kernel that only records failures in it.
#[derive(Clone, Copy, Debug)]
pub struct FailureLog {
    pub memory: MemoryId,
    /// Its number among the kernel's bindings.
    pub binding: usize,
    /// Of the counters and the failure's record.
    bytes: u32,
}

/// What the runs of a dispatch share.
pub struct FirstFailure<'a> {
    log: Span<'a>,
    /// The log's start, as it was before the dispatch.
    before: Vec<u8>,
    /// The first workgroup of the run whose failure is in the log.
    earliest: Mutex<u64>,
}

impl FailureLog {
    pub fn of(plan: &Plan, kernel: &Kernel) -> Option<Self> {
        let log = plan.log.as_ref()?;
        let space = Space::Global { buffer: log.buffer, writable: true };
        let memory = kernel.memories.position(|memory| memory.space == space)?;
        let binding = kernel.bindings().position(|(buffer, _)| buffer == log.buffer)?;
        let bytes = (4 * log.words_for(0)).min(kernel.memories[memory].bytes()) as u32;
        only_fails(kernel, &kernel.body, memory).then_some(Self { memory, binding, bytes })
    }
}

fn only_fails(kernel: &Kernel, block: &[Stmt], log: MemoryId) -> bool {
    block.iter().all(|stmt| match *stmt {
        Stmt::Let(id) => !matches!(kernel.values[id].op, Op::Load { memory, .. } if memory == log),
        Stmt::Atomic { op, memory, index, .. } if memory == log => {
            op == AtomicOp::Or && kernel.values[index].op == Op::Const(Log::FAILURE_COUNTER)
        }
        Stmt::AtomicUpdate { memory, .. } if memory == log => false,
        _ => stmt.inner_blocks().all(|inner| only_fails(kernel, inner, log)),
    })
}

impl<'a> FirstFailure<'a> {
    pub fn new(failure_log: FailureLog, log: Span<'a>) -> Self {
        let mut before = vec![0; failure_log.bytes as usize];
        Span::writable(&mut before).copy_from(log.slice(0, failure_log.bytes));
        Self { log, before, earliest: Mutex::new(u64::MAX) }
    }

    /// The size of a copy.
    pub fn bytes(&self) -> u32 {
        self.log.len()
    }

    pub fn start(&self, copy: Span) {
        copy.copy_from(Span::read_only(&self.before));
    }

    pub fn finish(&self, copy: Span, first_workgroup: u64) {
        let has_failed = |log: Span| log.get(4 * Log::FAILURE_COUNTER, 4) != 0;
        if has_failed(copy) && !has_failed(Span::read_only(&self.before)) {
            let mut earliest = self.earliest.lock().unwrap_or_else(PoisonError::into_inner);
            if first_workgroup < *earliest {
                *earliest = first_workgroup;
                self.log.copy_from(copy.slice(0, self.before.len() as u32));
            }
        }
    }
}
