//! Runs the fuzzer, or judges cases that it printed.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, panic};

use clap::Parser;
use tintype_runtime::Backend;
use tintype_tests::fuzz::{self, Judge, Tally, Verdict};

/// Compares the reference, the plan interpreter and a device on random pipelines and schedules.
#[derive(Parser)]
struct Options {
    /// The first case's seed; each further case takes the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many cases to run
    #[arg(long, default_value_t = 1000)]
    cases: usize,
    /// Also run each case on Vulkan
    #[arg(long)]
    device: bool,
    /// Also run each case on CUDA
    #[arg(long, conflicts_with = "device")]
    cuda: bool,
    /// How many failures of each kind to shrink and print
    #[arg(long, default_value_t = 2)]
    shrink: usize,
    /// Also save each shrunk failure in this directory
    #[arg(long, value_name = "DIRECTORY")]
    out: Option<PathBuf>,
    /// Print each case before running it
    #[arg(long)]
    show: bool,
    /// Judge these cases instead of generating any
    files: Vec<PathBuf>,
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
fn run(options: &Options) -> Result<bool, Box<dyn Error>> {
    let backend = options.device.then_some(Backend::Vulkan).or(options.cuda.then_some(Backend::Cuda));
    let judge = backend.map(Judge::on).transpose()?.unwrap_or_default();
    if options.files.is_empty() { run_seeds(&judge, options) } else { run_files(&judge, &options.files) }
}

fn run_seeds(judge: &Judge, options: &Options) -> Result<bool, Box<dyn Error>> {
    let mut tally = Tally::default();
    for seed in (options.seed..=u64::MAX).take(options.cases) {
        let text = fuzz::case_text(seed);
        if options.show {
            println!("# Seed {seed}\n{text}");
        }
        let verdict = judge.verdict(&text);
        tally.record(seed, &verdict);
        if let Verdict::Failed(failure) = verdict
            && tally.failed[&failure.kind].len() <= options.shrink
        {
            // A panic has been reported once, and would be again for each candidate.
            let report_panics = panic::take_hook();
            panic::set_hook(Box::new(|_| {}));
            let shrunk = fuzz::shrunk_text(judge, seed, failure);
            panic::set_hook(report_panics);
            println!("{shrunk}");
            if let Some(directory) = &options.out {
                fs::create_dir_all(directory)?;
                fs::write(directory.join(format!("seed_{seed}.tin")), shrunk)?;
            }
        }
    }
    println!("{tally}{} also ran in tiles", judge.tiled_cases());
    Ok(tally.failed.is_empty())
}

fn run_files(judge: &Judge, files: &[PathBuf]) -> Result<bool, Box<dyn Error>> {
    let mut passed = true;
    for file in files {
        let name = file.display();
        match judge.verdict(&fs::read_to_string(file).map_err(|error| format!("can't read {name}: {error}"))?) {
            Verdict::Agreed => println!("{name}: agreed"),
            Verdict::Refused(message) => println!("{name}: refused: {message}"),
            Verdict::Failed(failure) => {
                println!("{name}: {}\n  {}", failure.kind, failure.detail);
                passed = false;
            }
        }
    }
    Ok(passed)
}
