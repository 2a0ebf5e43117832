//! Stopping a job's work from outside.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use futures_channel::oneshot;

use super::{AppHandle, Job};
use crate::platform::MaybeSend;

/// Dropping it cancels the work.
pub struct CancelOnDrop {
    _sender: oneshot::Sender<()>,
}

pub struct Cancellation(oneshot::Receiver<()>);

pub fn cancellation() -> (CancelOnDrop, Cancellation) {
    let (sender, receiver) = oneshot::channel();
    (CancelOnDrop { _sender: sender }, Cancellation(receiver))
}

impl Cancellation {
    /// Polls `work` until it ends, or is cancelled.
    pub async fn interrupts<T>(mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| match Pin::new(&mut self.0).poll(context) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => work.as_mut().poll(context).map(Some),
        })
        .await
    }
}

/// A running job. Dropping it stops the work at its next `await`.
pub struct CancellableJob<T> {
    job: Job<Option<T>>,
    _cancel: CancelOnDrop,
}

impl<T> CancellableJob<T> {
    /// Takes the result, if the job has finished.
    pub fn take(&self) -> Option<T> {
        self.job.take().flatten()
    }
}

impl AppHandle {
    pub fn cancellable_job<T: MaybeSend>(
        &self,
        work: impl AsyncFnOnce(AppHandle) -> T + MaybeSend,
    ) -> CancellableJob<T> {
        let (cancel, cancellation) = cancellation();
        CancellableJob { job: self.job(async move |app| cancellation.interrupts(work(app)).await), _cancel: cancel }
    }
}
