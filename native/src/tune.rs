//! `tintype tune`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use pollster::block_on;
use tintype_runtime::Pipeline;
use tintype_runtime::tune::{Progress, replace_schedule, search};

use crate::failure::Failure;
use crate::names::Given;
use crate::options::{BackendName, SizedOptions};
use crate::save::save_all;
use crate::source::Source;
use crate::{commands, console, interrupt};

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
    let given = Given::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    given.require_sizes()?;
    let (arrays, device) = (given.read()?, commands::open(options.backend, &options.sized.call)?);
    let style = ProgressStyle::with_template("{bar:24} {msg}").expect("the template is well formed");
    let (bar, start) = (ProgressBar::new(options.budget.as_millis() as u64).with_style(style), Instant::now());
    let is_cancelled = interrupt::catch_one();
    let report = |progress: &Progress| {
        bar.set_position(progress.elapsed.as_millis() as u64);
        bar.set_message(summary(progress));
        if is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let result =
        block_on(search(&device, source.text(), &given.call(&arrays), options.budget, || start.elapsed(), report));
    bar.finish_and_clear();
    let result = result?;
    console::tell(&format!("{} in {:.1} s, on {}", summary(&result), result.elapsed.as_secs_f64(), device.info().name));
    match &options.out {
        Some(path) => save_all(&[(path, replace_schedule(source.text(), &result.schedule).into())]),
        None => console::print(result.schedule.as_bytes()),
    }
}

fn summary(progress: &Progress) -> String {
    let [before, best] = [progress.before, progress.best].map(|time| time.as_secs_f64() * 1e3);
    let wrong =
        if progress.wrong > 0 { format!(", {} dropped for other results", progress.wrong) } else { String::new() };
    format!("{before:.4} ms to {best:.4} ms; {} schedules tried{wrong}", progress.tried)
}
