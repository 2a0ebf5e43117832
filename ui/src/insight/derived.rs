//! A value that is worked out between frames, and again whenever its key changes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use egui::Ui;

use crate::Shell;
use crate::platform::{Host, Job, Portable};

/// Work that took less than this fits between two keys, so it starts at once.
const QUICK: Duration = Duration::from_millis(12);
/// Slower work waits for a pause of this many seconds, since in a browser it holds up the frames.
const PAUSE: f64 = 0.5;

pub struct Derived<K, T> {
    done: Option<(K, T)>,
    under_way: Option<UnderWay<K, T>>,
    /// The key and the edit that were last seen, and since when.
    seen: Option<((K, u64), f64)>,
    is_slow: bool,
}

struct UnderWay<K, T> {
    key: K,
    job: Job<Option<(T, Duration)>>,
    /// Work that is not wanted stops at its next wait.
    wanted: Option<Arc<()>>,
}

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self { done: None, under_way: None, seen: None, is_slow: false }
    }
}

impl<K: Clone + PartialEq, T: Portable> Derived<K, T> {
    /// The latest value. Until `work` has run for `key`, that is one for an earlier key.
    pub fn get(&mut self, ui: &Ui, shell: &Shell, key: K, work: impl AsyncFnOnce(Host) -> T + Portable) -> Option<&T> {
        self.collect(&key);
        let (now, state) = (ui.input(|input| input.time), (key.clone(), shell.model.results.revision));
        self.seen.take_if(|(seen, _)| *seen != state);
        let waited = now - self.seen.get_or_insert((state, now)).1;
        if !self.is_for(&key) && self.under_way.is_none() {
            if self.is_slow && waited < PAUSE {
                ui.ctx().request_repaint_after(Duration::from_secs_f64(PAUSE - waited));
            } else {
                let wanted = Arc::new(());
                let interest = Arc::downgrade(&wanted);
                let job = shell.host.job(async move |host| {
                    let start = host.now();
                    Some((while_wanted(interest, work(host.clone())).await?, host.now() - start))
                });
                self.under_way = Some(UnderWay { key, job, wanted: Some(wanted) });
            }
        }
        self.latest()
    }

    /// Gives up the work under way. A value that `is_outdated` goes too, since it may hold an old run's buffers.
    pub fn rest(&mut self, is_outdated: bool) {
        self.under_way = None;
        self.done.take_if(|_| is_outdated);
    }

    pub fn latest(&self) -> Option<&T> {
        self.done.as_ref().map(|(_, value)| value)
    }

    /// Whether the latest value is the one for `key`.
    pub fn is_for(&self, key: &K) -> bool {
        self.done.as_ref().is_some_and(|(done, _)| done == key)
    }

    /// Takes in the work under way if it has ended, and gives up work for another key.
    fn collect(&mut self, key: &K) {
        let Some(under_way) = &mut self.under_way else { return };
        if under_way.key != *key {
            under_way.wanted = None;
        }
        let Some(result) = under_way.job.take() else { return };
        if let Some((value, took)) = result {
            self.done = Some((under_way.key.clone(), value));
            self.is_slow = took > QUICK;
        }
        self.under_way = None;
    }
}

/// Drives `work` for as long as someone holds the other end of `interest`.
pub async fn while_wanted<T>(interest: Weak<()>, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(
        |context| if interest.strong_count() == 0 { Poll::Ready(None) } else { work.as_mut().poll(context).map(Some) },
    )
    .await
}
