//! A memoised value that a job computes between frames, and recomputes when its key changes.

use std::time::Duration;

use egui::Ui;

use crate::context::{AppHandle, CancelOnDrop, Job, PanelContext, cancellation};
use crate::platform::MaybeSend;

/// Work that took less than this last time fits between two keystrokes, so it starts at once.
const QUICK: Duration = Duration::from_millis(12);
/// Slower work is debounced by this many seconds, so that it doesn't compete with what an edit needs.
const PAUSE: f64 = 0.5;

pub struct Memo<K, T> {
    done: Option<(K, T)>,
    in_flight: Option<InFlight<K, T>>,
    /// The latest key and revision of the text, and when they were first seen.
    seen: Option<((K, u64), f64)>,
    is_slow: bool,
}

struct InFlight<K, T> {
    key: K,
    job: Job<Option<(T, Duration)>>,
    /// The next job waits for a cancelled one to end, so that two timings never overlap.
    cancel: Option<CancelOnDrop>,
}

impl<K, T> Default for Memo<K, T> {
    fn default() -> Self {
        Self { done: None, in_flight: None, seen: None, is_slow: false }
    }
}

impl<K: Clone + PartialEq, T: MaybeSend> Memo<K, T> {
    /// Returns the latest value, which is for an earlier key until `work` has finished for `key`.
    pub fn get(
        &mut self,
        ui: &Ui,
        cx: &PanelContext,
        key: K,
        work: impl AsyncFnOnce(AppHandle) -> T + MaybeSend,
    ) -> Option<&T> {
        self.collect(&key);
        let (now, state) = (ui.input(|input| input.time), (key.clone(), cx.model.results.revision));
        self.seen.take_if(|(seen, _)| *seen != state);
        let waited = now - self.seen.get_or_insert((state, now)).1;
        if !self.is_for(&key) && self.in_flight.is_none() {
            if self.is_slow && waited < PAUSE {
                ui.ctx().request_repaint_after(Duration::from_secs_f64(PAUSE - waited));
            } else {
                let (cancel, cancellation) = cancellation();
                let job = cx.app.job(async move |app| {
                    let start = app.now();
                    Some((cancellation.interrupts(work(app.clone())).await?, app.now() - start))
                });
                self.in_flight = Some(InFlight { key, job, cancel: Some(cancel) });
            }
        }
        self.latest()
    }

    /// Cancels the running job. Also drops the value if it `is_outdated`, since it may hold an old run's buffers.
    pub fn suspend(&mut self, is_outdated: bool) {
        self.in_flight = None;
        self.done.take_if(|_| is_outdated);
    }

    pub fn latest(&self) -> Option<&T> {
        self.done.as_ref().map(|(_, value)| value)
    }

    /// Whether the latest value is the one for `key`.
    pub fn is_for(&self, key: &K) -> bool {
        self.done.as_ref().is_some_and(|(done, _)| done == key)
    }

    /// Collects the job's result if it has finished, and cancels a job for another key.
    fn collect(&mut self, key: &K) {
        let Some(in_flight) = &mut self.in_flight else { return };
        if in_flight.key != *key {
            in_flight.cancel = None;
        }
        let Some(result) = in_flight.job.take() else { return };
        if let Some((value, took)) = result {
            self.done = Some((in_flight.key.clone(), value));
            self.is_slow = took > QUICK;
        }
        self.in_flight = None;
    }
}
