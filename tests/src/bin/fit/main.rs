//! Fits the cost model: times many kernels on a device, and finds the weights that predict them best.

mod optimize;
mod score;
mod survey;
mod timings;

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use tintype_compiler::auto::Weights;
use tintype_runtime::{Backend, Device, DeviceOptions, Wait};

use score::Score;
use timings::Timing;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Parser)]
enum Command {
    /// Time kernels around the automatic schedule of each file, at its last `#! bench` size, and print them as CSV
    Time {
        #[arg(long)]
        backend: Api,
        #[arg(long, default_value_t = 60)]
        seconds: u64,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Fit the weights, and judge them and the present ones
    Weights {
        /// Timings to fit
        #[arg(required = true)]
        fitted: Vec<PathBuf>,
        /// Timings of other pipelines, which only judge the fit
        #[arg(long, num_args = 1.., required = true)]
        held_out: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Api {
    Vulkan,
    Cuda,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Time { backend, seconds, files } => {
            let backend = match backend {
                Api::Vulkan => Backend::Vulkan,
                Api::Cuda => Backend::Cuda,
            };
            let device = Device::open(DeviceOptions { backend, ..DeviceOptions::default() }).wait()?;
            timings::write(std::io::stdout(), &survey::run(&device, &files, Duration::from_secs(seconds))?)
        }
        Command::Weights { fitted, held_out } => fit(&timings::read(&fitted)?, &timings::read(&held_out)?),
    }
}

fn fit(fitted: &[Timing], held_out: &[Timing]) -> Result<()> {
    let found = optimize::fit(fitted)?;
    for (name, weights) in [("present", Weights::FITTED), ("new", found)] {
        for (set, timings) in [("fitted", fitted), ("held-out", held_out)] {
            println!("The {name} weights on {} {set} kernels: {}", timings.len(), Score::of(weights, timings));
        }
    }
    println!("For `Weights::FITTED`: {found:#?}");
    Ok(())
}
