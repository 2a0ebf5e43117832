//! What happens to a whole process: Ctrl-C, and forks.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tintype_runtime::Diagnostic;

/// Each look for a signal takes the GIL, which a busy thread may keep for 5 ms.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The process that first called a GPU's driver, or 0.
static DRIVER_PROCESS: AtomicU32 = AtomicU32::new(0);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs Python's signal handlers now and then, during work that has released the GIL.
#[derive(Default)]
pub struct Signals {
    last: Mutex<Option<Instant>>,
    /// Only the main thread handles signals.
    is_other_thread: AtomicBool,
    raised: Mutex<Option<PyErr>>,
}

impl Signals {
    /// Whether a handler has raised an exception.
    pub fn should_stop(&self) -> bool {
        let mut last = lock(&self.last);
        if !self.is_other_thread.load(Relaxed) && last.get_or_insert_with(Instant::now).elapsed() >= SIGNAL_INTERVAL {
            let check = |py: Python<'_>| {
                py.check_signals()?;
                let threading = py.import("threading")?;
                let main = threading.call_method0("main_thread")?.getattr("ident")?;
                self.is_other_thread.store(main.ne(threading.call_method0("get_ident")?)?, Relaxed);
                Ok(())
            };
            if let Some(Err(raised)) = Python::try_attach(check) {
                *lock(&self.raised) = Some(raised);
            }
            *last = Some(Instant::now());
        }
        lock(&self.raised).is_some()
    }

    pub fn check(&self) -> PyResult<()> {
        lock(&self.raised).take().map_or(Ok(()), Err)
    }
}

/// Whether this is a fork of a process that had called a GPU's driver. Its threads and locks don't survive that.
pub fn has_dead_driver() -> bool {
    ![0, std::process::id()].contains(&DRIVER_PROCESS.load(Relaxed))
}

/// Comes before any call into a GPU's driver.
pub fn claim_driver() -> Result<(), Diagnostic> {
    let own = std::process::id();
    match DRIVER_PROCESS.compare_exchange(0, own, Relaxed, Relaxed) {
        Err(other) if other != own => Err(forked("a process that had already opened a GPU's driver")
            .hint("or run on the CPU, with `pipeline.with_options(backend=\"cpu\")`")),
        _ => Ok(()),
    }
}

fn forked(parent: &str) -> Diagnostic {
    Diagnostic::unavailable(None, format!("this process is a fork of {parent}, which doesn't survive a fork"))
        .hint("start workers with `multiprocessing.get_context(\"spawn\")`")
}

/// The calls that are under way in one pipeline. A fork inherits any lock that they hold, and not their threads.
#[derive(Default)]
pub struct Calls {
    process: AtomicU32,
    count: AtomicU32,
}

pub struct CallGuard<'a>(&'a Calls);

impl Calls {
    /// The GIL keeps this apart from other calls and from `os.fork`.
    pub fn enter(&self, _py: Python<'_>) -> Result<CallGuard<'_>, Diagnostic> {
        let own = std::process::id();
        if self.process.load(Relaxed) != own && self.count.load(Relaxed) > 0 {
            return Err(forked("one in which another thread was running this pipeline"));
        }
        self.process.store(own, Relaxed);
        self.count.fetch_add(1, Relaxed);
        Ok(CallGuard(self))
    }
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Relaxed);
    }
}
