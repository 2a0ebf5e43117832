//! Locks and threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: no critical section in this crate leaves its state half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Maps `jobs` on up to one thread for each core, and keeps their order.
///
/// The threads have large stacks, since compilers recurse over expressions. They end with the call.
#[cfg(not(target_family = "wasm"))]
pub fn compile_in_parallel<T: Send, U: Send>(jobs: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    use rayon::prelude::*;
    const STACK_BYTES: usize = 64 << 20;

    if jobs.is_empty() {
        return Vec::new();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    match rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| jobs.into_par_iter().with_max_len(1).map(&work).collect()),
        // The process is at its limit of threads or of address space.
        Err(_) => jobs.into_iter().map(work).collect(),
    }
}

/// Maps `jobs` in order: a page has one thread.
#[cfg(target_family = "wasm")]
pub fn compile_in_parallel<T, U>(jobs: Vec<T>, work: impl Fn(T) -> U) -> Vec<U> {
    jobs.into_iter().map(work).collect()
}
