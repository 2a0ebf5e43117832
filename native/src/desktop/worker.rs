//! Answers the playground's questions on other threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use tintype_ui::platform::{Message, OnReport};
use tintype_ui::worker::Host;
use tokio::runtime::Runtime;

/// Compiling can't be stopped, so each key in a heavy text leaves a thread at work. Past this many, the next waits.
const MAX_THREADS: usize = 8;

static BUSY: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

struct Permit;

impl Permit {
    fn wait() -> Self {
        let busy = BUSY.lock().unwrap_or_else(PoisonError::into_inner);
        *FREED.wait_while(busy, |busy| *busy == MAX_THREADS).unwrap_or_else(PoisonError::into_inner) += 1;
        Self
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *BUSY.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        FREED.notify_one();
    }
}

struct Thread {
    start: Instant,
    answer: oneshot::Sender<Vec<u8>>,
    on_report: Option<OnReport>,
}

impl Host for Thread {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn is_cancelled(&self) -> bool {
        self.answer.is_canceled()
    }

    fn report(&self, bytes: &[u8]) {
        self.on_report.iter().for_each(|on_report| on_report(bytes));
    }
}

pub async fn ask(threads: &Runtime, Message { bytes, on_report, .. }: Message) -> Result<Vec<u8>, String> {
    let (answer, answered) = oneshot::channel();
    threads.spawn_blocking(move || {
        let (_permit, host) = (Permit::wait(), Thread { start: Instant::now(), answer, on_report });
        if !host.is_cancelled()
            && let Ok(bytes) = catch_unwind(AssertUnwindSafe(|| tintype_ui::worker::serve(&bytes, &host)))
        {
            _ = host.answer.send(bytes);
        }
    });
    let failure = "the compiler has stopped because of a fault of its own; the terminal has the details";
    answered.await.map_err(|_| failure.into())
}
