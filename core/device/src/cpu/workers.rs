//! The threads that help a caller with its dispatch.
//!
//! A caller always works itself, and takes only helpers that are idle. So no run queues behind another, and one with
//! no helpers, as in a forked child, still ends.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::job::{Job, Poll};

const MAX_THREADS: usize = 1024;
const STACK_BYTES: usize = 8 << 20;
/// The last chunks usually end within this, which is about what it takes to wake a thread.
const SPIN: Duration = Duration::from_micros(100);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Clones share the threads, which start when they are first needed.
#[derive(Clone)]
pub struct Workers(Arc<Pool>);

struct Pool {
    /// With the caller's.
    threads: usize,
    /// A forked child inherits the pool, but none of its threads.
    process: u32,
    idle: AtomicUsize,
    /// `None` if the process is at its limit of threads or of address space.
    helpers: OnceLock<Option<ThreadPool>>,
}

/// A thread for each core, shared by the whole process.
impl Default for Workers {
    fn default() -> Self {
        static SHARED: OnceLock<Workers> = OnceLock::new();
        let new = || Self::new(thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
        let shared = SHARED.get_or_init(new);
        if shared.0.is_inherited() { new() } else { shared.clone() }
    }
}

impl Workers {
    /// `threads` counts the caller's.
    pub fn new(threads: NonZeroUsize) -> Self {
        let (threads, process) = (threads.get().min(MAX_THREADS), std::process::id());
        Self(Arc::new(Pool { threads, process, idle: (threads - 1).into(), helpers: OnceLock::new() }))
    }

    pub fn threads(&self) -> usize {
        self.0.threads
    }

    /// `poll` is called on this thread alone, also while it waits for the others.
    pub(super) fn run(&self, job: &Job, poll: Poll) {
        let pool = &*self.0;
        let Some(helpers) = (job.threads > 1).then(|| pool.helpers()).flatten() else { return job.work(poll) };
        let crew = &Crew { pool, working: AtomicUsize::new(0), caller: thread::current() };
        helpers.in_place_scope(|scope| {
            let wanted = Cell::new(job.threads - 1);
            // Other callers may free their helpers at any time.
            job.work(&|done| {
                while wanted.get() > 0
                    && job.unclaimed() > 0
                    && let Some(helper) = crew.take_idle()
                {
                    wanted.set(wanted.get() - 1);
                    scope.spawn(move |_| {
                        job.work(&|_| false);
                        drop(helper);
                    });
                }
                poll(done)
            });
            crew.wait(|| _ = job.should_stop(poll));
        });
    }
}

impl Pool {
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        if self.is_inherited() {
            return None;
        }
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.threads - 1).stack_size(STACK_BYTES);
            builder.thread_name(|index| format!("tintype-cpu-{index}")).build().ok()
        };
        self.helpers.get_or_init(start).as_ref()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Ending the threads takes locks that they may have held at the fork.
        if self.is_inherited() {
            std::mem::forget(self.helpers.take());
        }
    }
}

/// The helpers of one dispatch.
struct Crew<'a> {
    pool: &'a Pool,
    working: AtomicUsize,
    caller: Thread,
}

/// Is idle again once it is dropped, by a panic too.
struct Helper<'a>(&'a Crew<'a>);

impl Crew<'_> {
    fn take_idle(&self) -> Option<Helper<'_>> {
        self.pool.idle.try_update(Relaxed, Relaxed, |idle| idle.checked_sub(1)).ok()?;
        self.working.fetch_add(1, Relaxed);
        Some(Helper(self))
    }

    /// The end of the scope would wait too, and is what orders the helpers' writes, but it can't poll.
    fn wait(&self, poll: impl Fn()) {
        let start = Instant::now();
        while self.working.load(Relaxed) > 0 {
            if start.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                thread::park_timeout(POLL_INTERVAL);
                poll();
            }
        }
    }
}

impl Drop for Helper<'_> {
    fn drop(&mut self) {
        let Crew { pool, working, caller } = self.0;
        pool.idle.fetch_add(1, Relaxed);
        if working.fetch_sub(1, Relaxed) == 1 {
            caller.unpark();
        }
    }
}
