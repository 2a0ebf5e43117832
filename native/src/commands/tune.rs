//! `tintype tune`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use pollster::block_on;
use tintype_runtime::Pipeline;
use tintype_runtime::tune::{Progress, replace_schedule, search_with};

use crate::access::{Access, OutputFile, save_all};
use crate::call::bindings::Bindings;
use crate::call::options::{BackendName, SizedOptions};
use crate::call::progress::{Monitor, Phase};
use crate::call::{device, memory};
use crate::console;
use crate::failure::Failure;
use crate::process::{self, interrupt};
use crate::source::Source;

/// How long past its budget a search may take to end by itself.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct TuneOptions {
    #[command(flatten)]
    pub sized: SizedOptions,
    /// Where to run
    #[arg(long, default_value = "auto")]
    backend: BackendName,
    /// How long to search; Ctrl-C ends it early, with the best so far
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    budget: Duration,
    /// Write the pipeline with the winning schedule to this file, which may be FILE, and not the schedule to standard output
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number of seconds, as in 20 or 0.5".into())
}

pub fn tune(source: &Source, pipeline: &Pipeline, options: &TuneOptions) -> Result<(), Failure> {
    let bindings = Bindings::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    let out = options.out.as_ref().map(|path| Access::new(bindings.reads()).pipeline(path)).transpose()?;
    bindings.require_sizes()?;
    let (arrays, device) = (bindings.read()?, device::open(options.backend, &options.sized.call)?);
    memory::require(&device, &bindings, &arrays)?;
    let conclude = |best: &Progress| {
        source.show(&best.warnings);
        console::eprintln(&format!(
            "{} in {:.1} s, on {}",
            summary(best),
            best.elapsed.as_secs_f64(),
            device.info().name
        ));
        write(source, best, out.as_ref())
    };
    // A running kernel can't be interrupted, so the search has its own thread, which can be abandoned.
    thread::scope(|scope| {
        let (start, (sender, reports)) = (Instant::now(), channel());
        let report = move |progress: &Progress| {
            _ = sender.send(progress.clone());
            ControlFlow::Continue(())
        };
        let (device, call) = (&device, bindings.call(&arrays));
        let work = move || {
            block_on(search_with(
                device,
                source.text(),
                source.imports(),
                &call,
                options.budget,
                || start.elapsed(),
                report,
            ))
        };
        let thread = process::compiler_thread().spawn_scoped(scope, work);
        let thread = thread.map_err(Failure::no_thread)?;
        if let ControlFlow::Break(best) = follow(source, &reports, start, options.budget) {
            let Some(mut best) = best else { interrupt::stop_as_interrupted() };
            best.elapsed = start.elapsed();
            interrupt::exit_now(conclude(&best).map_or_else(|failure| source.report(failure).into(), |()| 0));
        }
        conclude(&thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

/// Shows a search's progress until it ends. Breaks with the best so far on Ctrl-C, or once the search is overdue.
fn follow(
    source: &Source,
    reports: &Receiver<Progress>,
    start: Instant,
    budget: Duration,
) -> ControlFlow<Option<Progress>> {
    let (monitor, is_cancelled, mut best) = (Monitor::start(source), interrupt::catch_next(), None);
    monitor.set_phase(Phase { done: 0.0, size: 0.0, label: "timing the pipeline as it stands".into() });
    while !is_cancelled() && (best.is_none() || start.elapsed() < budget + GRACE) {
        match reports.recv_timeout(POLL) {
            Ok(progress) => best = Some(progress),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return ControlFlow::Continue(()),
        }
        if let Some(best) = &best {
            let done = start.elapsed().div_duration_f64(budget).min(1.0);
            monitor.set_phase(Phase { done, size: 0.0, label: summary(best) });
        }
    }
    ControlFlow::Break(best)
}

/// A schedule that can't be saved is printed, so that the search isn't lost.
fn write(source: &Source, best: &Progress, out: Option<&OutputFile>) -> Result<(), Failure> {
    let Some(out) = out else { return console::print(best.schedule.as_bytes()) };
    save_all(&[(out, replace_schedule(source.text(), &best.schedule).into())]).or_else(|failure| {
        console::eprintln("note: the schedule goes to standard output instead");
        console::print(best.schedule.as_bytes()).and(Err(failure))
    })
}

fn summary(progress: &Progress) -> String {
    let [before, best] = [progress.before, progress.best].map(|time| time.as_secs_f64() * 1e3);
    let wrong =
        if progress.wrong > 0 { format!(", {} dropped for other results", progress.wrong) } else { String::new() };
    format!("{before:.4} ms to {best:.4} ms; {} schedules tried{wrong}", progress.tried)
}
