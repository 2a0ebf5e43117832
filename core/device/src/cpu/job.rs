//! One dispatch, whose workgroups any number of threads claim a chunk at a time.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tintype_simd::{Dispatch, Error, Scratch};

/// A few microseconds, which pay for claiming and starting a chunk.
const MIN_CHUNK_OPERATIONS: u64 = 1 << 16;
/// Some milliseconds, so that progress is steady.
const MAX_CHUNK_OPERATIONS: u64 = 1 << 26;
/// Guided self-scheduling: a chunk is this fraction of one thread's share of what is left.
const CHUNKS_PER_SHARE: u64 = 3;

thread_local! {
    /// Workgroup and private memory. It is taken out while in use, since a caller's handler may start another run.
    static SCRATCH: Cell<Scratch> = Cell::default();
}

/// Is told how many workgroups are done, and says whether to stop.
pub(super) type Poll<'a> = &'a dyn Fn(u64) -> bool;

pub(super) struct Job<'a> {
    dispatch: Dispatch<'a>,
    /// The most that may work on it.
    pub threads: usize,
    /// The fewest and the most workgroups in a chunk.
    chunk: (u64, u64),
    claimed: AtomicU64,
    done: AtomicU64,
    failure: OnceLock<Error>,
}

impl<'a> Job<'a> {
    pub fn new(dispatch: Dispatch<'a>, threads: usize, workgroup_operations: u64) -> Self {
        let workgroups = |operations: u64| operations.div_ceil(workgroup_operations.max(1));
        let chunk = (workgroups(MIN_CHUNK_OPERATIONS), workgroups(MAX_CHUNK_OPERATIONS));
        Self { dispatch, threads, chunk, claimed: 0.into(), done: 0.into(), failure: OnceLock::new() }
    }

    /// Runs chunks until none is left, or the job fails or is stopped.
    pub fn work(&self, poll: Poll) {
        let (mut scratch, should_stop) = (SCRATCH.take(), || self.should_stop(poll));
        while let Some(chunk) = self.claim().filter(|_| !should_stop()) {
            match self.dispatch.run(chunk.clone(), &mut scratch, &should_stop) {
                Ok(()) => _ = self.done.fetch_add(chunk.end - chunk.start, Relaxed),
                Err(error) => _ = self.failure.set(error),
            }
        }
        SCRATCH.set(scratch);
    }

    /// Once `poll` says to stop, every thread does.
    pub fn should_stop(&self, poll: Poll) -> bool {
        if self.failure.get().is_none() && poll(self.done.load(Relaxed)) {
            _ = self.failure.set(Error::Stopped);
        }
        self.failure.get().is_some()
    }

    pub fn unclaimed(&self) -> u64 {
        self.dispatch.workgroups() - self.claimed.load(Relaxed)
    }

    pub fn finish(self) -> Result<(), Error> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn claim(&self) -> Option<Range<u64>> {
        let (total, (fewest, most)) = (self.dispatch.workgroups(), self.chunk);
        let parts = if self.threads == 1 { 1 } else { self.threads as u64 * CHUNKS_PER_SHARE };
        let end_after = |start: u64| total.min(start + ((total - start) / parts).clamp(fewest, most));
        let start =
            self.claimed.try_update(Relaxed, Relaxed, |start| (start < total).then(|| end_after(start))).ok()?;
        Some(start..end_after(start))
    }
}
