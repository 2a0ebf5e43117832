//! Progress and a time estimate for long work: a bar on a terminal, and otherwise a line now and then.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use tintype_runtime::{Context, Diagnostic, Error, Outcome, Progress};

use crate::console;
use crate::source::Source;

const TICK: Duration = Duration::from_millis(250);
/// Shorter work gets no estimate.
const LONG: Duration = Duration::from_secs(2);
/// The time between lines doubles until it is this.
const MAX_INTERVAL: Duration = Duration::from_secs(60);
const BAR_STEPS: u64 = 1000;

/// Shows progress until it is dropped. It has its own thread, so it keeps ticking while a driver blocks the caller.
pub struct Monitor {
    context: Arc<Context<Shared>>,
    /// Dropping the sender ends the thread.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Shared {
    source: Source,
    start: Instant,
    status: Mutex<Status>,
    /// The first run's warnings, which later runs would only repeat.
    warnings: OnceLock<Vec<Diagnostic>>,
}

#[derive(Default)]
struct Status {
    /// When the first run began, after compiling.
    began: Option<Duration>,
    /// When the fraction done last changed.
    updated: Duration,
    /// Set for work that is more than one run.
    phase: Option<Phase>,
    run: Option<Progress>,
}

/// The phase of the work that is running. Both numbers are fractions of the whole.
pub struct Phase {
    pub done: f64,
    pub size: f64,
    pub label: String,
}

impl Monitor {
    pub fn start(source: &Source) -> Self {
        let (source, start) = (source.clone(), Instant::now());
        let mut context = Context::new(Shared { source, start, status: Mutex::default(), warnings: OnceLock::new() });
        context.on_progress(Shared::update);
        let (context, (alive, dropped)) = (Arc::new(context), channel());
        let shared = Arc::clone(&context);
        let wait = move || dropped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout);
        let thread = std::thread::Builder::new().spawn(move || shared.data().display(wait));
        Self { context, thread: thread.ok().map(|thread| (alive, thread)) }
    }

    /// The context to give to calls. Their warnings are shown as they start.
    pub fn context(&self) -> &Context {
        &*self.context
    }

    pub fn set_phase(&self, phase: Phase) {
        let shared = self.context.data();
        let mut status = shared.status();
        (status.phase, status.run, status.updated) = (Some(phase), None, shared.start.elapsed());
        status.began.get_or_insert(Duration::ZERO);
    }

    /// Shows these unless a run's warnings have been shown.
    pub fn warn(&self, warnings: &[Diagnostic]) {
        self.context.data().warn(warnings);
    }

    /// Shows a run's warnings unless some have been shown, and removes those already shown from its error.
    pub fn show_warnings(&self, mut result: Result<Outcome, Error>) -> Result<Outcome, Error> {
        match (&mut result, self.context.data().warnings.get()) {
            (Ok(outcome), _) => self.warn(&outcome.warnings),
            (Err(error), Some(shown)) => error.diagnostics.retain(|diagnostic| !shown.contains(diagnostic)),
            (Err(_), None) => {}
        }
        result
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.thread.take() {
            drop(alive);
            _ = thread.join();
        }
    }
}

impl Shared {
    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, progress: &Progress) {
        self.warn(&progress.warnings);
        let (mut status, now) = (self.status(), self.start.elapsed());
        (status.run, status.updated) = (Some(progress.clone()), now);
        status.began.get_or_insert(now);
    }

    fn warn(&self, warnings: &[Diagnostic]) {
        if !warnings.is_empty() && self.warnings.get().is_none() {
            self.source.show(self.warnings.get_or_init(|| warnings.into()));
        }
    }

    /// Updates the display for as long as `wait` returns true.
    fn display(&self, wait: impl Fn() -> bool) {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}").expect("the template is well formed");
        let bar = console::BARS.add(ProgressBar::new(BAR_STEPS).with_style(style));
        let (mut next_line, mut has_estimated) = (LONG, false);
        while wait() {
            let now = self.start.elapsed();
            let (fraction, left, label) = self.status().summary(now);
            let state = match left {
                Some(left) => {
                    format!("{:.0}% done, about {} left{label}", (fraction * 100.0).floor(), human_duration(left))
                }
                None => format!("still working after {}{label}", HumanDuration(now)),
            };
            if let Some(left) = left.filter(|_| now >= LONG && !has_estimated) {
                console::eprintln(&format!(
                    "note: this will take about {}{label}",
                    human_duration(left + now.as_secs_f64())
                ));
                (next_line, has_estimated) = (now + now.min(MAX_INTERVAL), true);
            } else if now >= next_line && console::BARS.is_hidden() {
                console::eprintln(&format!("note: {state}"));
                next_line = now + now.min(MAX_INTERVAL);
            }
            bar.set_position((fraction * BAR_STEPS as f64) as u64);
            bar.set_message(state);
        }
        bar.finish_and_clear();
    }
}

impl Status {
    /// The fraction done, the seconds left if they can be estimated, and a label in brackets.
    fn summary(&self, now: Duration) -> (f64, Option<f64>, String) {
        let of_run = self.run.as_ref().map_or(0.0, |run| run.fraction);
        let fraction = self.phase.as_ref().map_or(of_run, |phase| phase.done + phase.size * of_run);
        let left = self.began.filter(|_| fraction > 0.0).map(|began| {
            let total = self.updated.saturating_sub(began).as_secs_f64() / fraction;
            total - now.saturating_sub(began).as_secs_f64()
        });
        let label = match (&self.phase, &self.run) {
            (Some(phase), _) => format!(" ({})", phase.label),
            (_, Some(Progress { frame: Some((frame, frames @ 2..)), .. })) => format!(" (frame {frame} of {frames})"),
            (_, Some(run)) if run.operations > 0.0 => format!(" ({:.0e} operations)", run.operations),
            _ => String::new(),
        };
        // An estimate that has run out is dropped.
        (fraction, left.filter(|&left| left > 0.0), label)
    }
}

fn human_duration(seconds: f64) -> String {
    const YEAR: f64 = 365.25 * 86_400.0;
    if seconds < 1000.0 * YEAR {
        HumanDuration(Duration::from_secs_f64(seconds.max(1.0))).to_string()
    } else {
        format!("{:.0e} years", seconds / YEAR)
    }
}
