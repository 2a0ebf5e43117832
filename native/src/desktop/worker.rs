//! Answers the playground's questions on the thread of the job that asks.

use std::future::poll_fn;
use std::panic::catch_unwind;
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::Poll;

/// A thread can't be stopped, so each key in a heavy text leaves one at work. Past this many, the next waits.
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

pub async fn ask(question: Vec<u8>) -> Result<Vec<u8>, String> {
    let permit = Permit::wait();
    allow_cancelling().await;
    let answer = catch_unwind(|| tintype_ui::worker::serve(&question));
    drop(permit);
    allow_cancelling().await;
    answer.map_err(|_| "the compiler has stopped because of a fault of its own; the terminal has the details".into())
}

/// A job is cancelled only while it is suspended.
async fn allow_cancelling() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
