//! Runs the fuzzer, or checks cases that it printed.

mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;
use tintype_runtime::Backend;
use tintype_tests::fuzz::{self, Failure, Summary, Tester, Verdict};
use worker::{Fallible, Request, Worker};

const SHRINKING_TIME: Duration = Duration::from_secs(30);

/// Compares the reference, the plan interpreter, the CPU back end and a device on random pipelines and schedules.
#[derive(Parser)]
struct Options {
    /// The first case's seed; each further case takes the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many cases to run
    #[arg(long, default_value_t = 1000)]
    cases: u64,
    /// How many processes to run them in
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// Start no case after this many seconds
    #[arg(long)]
    seconds: Option<u64>,
    /// Count a case that takes longer than this as a failure
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// Also run each case on Vulkan
    #[arg(long)]
    device: bool,
    /// Also run each case on CUDA
    #[arg(long, conflicts_with = "device")]
    cuda: bool,
    /// How many failures of each kind to shrink
    #[arg(long, default_value_t = 2)]
    shrink: usize,
    /// Save the shrunk failures in this directory, and don't print them
    #[arg(long, value_name = "DIRECTORY")]
    out: Option<PathBuf>,
    /// Print each case before running it
    #[arg(long)]
    show: bool,
    /// Answer another fuzzer's requests
    #[arg(long, hide = true)]
    worker: bool,
    /// Check these cases instead of generating any
    files: Vec<PathBuf>,
}

impl Options {
    fn tester(&self) -> Fallible<Tester> {
        let backend = self.device.then_some(Backend::Vulkan).or(self.cuda.then_some(Backend::Cuda));
        Ok(backend.map(Tester::on).transpose()?.unwrap_or_default())
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Gives whether nothing failed.
fn run(options: &Options) -> Fallible<bool> {
    if options.worker {
        return worker::serve(&options.tester()?).map(|()| true);
    }
    if !options.files.is_empty() {
        return run_files(&options.tester()?, &options.files);
    }
    let seeds = Mutex::new(options.seed..options.seed.saturating_add(options.cases));
    let campaign = Campaign { options, start: Instant::now(), seeds, summary: Mutex::default() };
    thread::scope(|scope| {
        let jobs: Vec<_> = (0..options.jobs.max(1)).map(|_| scope.spawn(|| campaign.work())).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("only workers run cases"))
    })?;
    let (summary, end) = (campaign.summary.into_inner()?, campaign.seeds.into_inner()?.start);
    println!("{summary}Seeds {}..{end} took {} s", options.seed, campaign.start.elapsed().as_secs());
    Ok(summary.failed.is_empty())
}

struct Campaign<'a> {
    options: &'a Options,
    start: Instant,
    seeds: Mutex<std::ops::Range<u64>>,
    summary: Mutex<Summary>,
}

impl Campaign<'_> {
    fn time_left(&self) -> Duration {
        self.options.seconds.map_or(Duration::MAX, Duration::from_secs).saturating_sub(self.start.elapsed())
    }

    fn next_seed(&self) -> Option<u64> {
        (!self.time_left().is_zero()).then(|| self.seeds.lock().expect("no job panics").next())?
    }

    fn work(&self) -> Fallible {
        let (mut worker, timeout) = (Worker::start()?, Duration::from_secs(self.options.timeout));
        while let Some(seed) = self.next_seed() {
            if self.options.show {
                println!("# Seed {seed}\n{}", fuzz::case_text(seed));
            }
            let answer = worker.ask(&Request::Check(seed), timeout);
            let verdict = answer.clone().unwrap_or_else(Verdict::Failed);
            let mut summary = self.summary.lock().expect("no job panics");
            summary.record(seed, &verdict);
            let Verdict::Failed(failure) = verdict else { continue };
            let is_new = summary.failed[&failure.kind].len() <= self.options.shrink;
            drop(summary);
            if is_new {
                let time = SHRINKING_TIME.min(self.time_left());
                let shrink = |_| worker.ask(&Request::Shrink(seed, failure.clone(), time), time + timeout);
                let whole = |_| format!("# Seed {seed}: {}\n{}", failure.kind, fuzz::case_text(seed));
                self.report(seed, &failure, &answer.and_then(shrink).unwrap_or_else(whole))?;
            }
            // A failure may have left its device lost.
            worker = Worker::start()?;
        }
        Ok(())
    }

    fn report(&self, seed: u64, failure: &Failure, case: &str) -> Fallible {
        let Some(directory) = &self.options.out else {
            println!("{case}");
            return Ok(());
        };
        let path = directory.join(format!("seed_{seed}.tin"));
        println!("{}: {:.200}", path.display(), failure.detail.lines().next().unwrap_or(&failure.kind));
        fs::create_dir_all(directory)?;
        Ok(fs::write(path, case)?)
    }
}

fn run_files(tester: &Tester, files: &[PathBuf]) -> Fallible<bool> {
    let mut passed = true;
    for file in files {
        let name = file.display();
        match tester.verdict(&fs::read_to_string(file).map_err(|error| format!("can't read {name}: {error}"))?) {
            Verdict::Agreed(_) => println!("{name}: agreed"),
            Verdict::Refused(message) => println!("{name}: refused: {message}"),
            Verdict::Failed(failure) => {
                println!("{name}: {}\n  {}", failure.kind, failure.detail);
                passed = false;
            }
        }
    }
    Ok(passed)
}
