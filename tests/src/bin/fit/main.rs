//! Fits the cost model: times many kernels on a device, and finds the weights that predict them best.

mod error;
mod optimize;
mod score;
mod survey;
mod timings;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use tintype_compiler::auto::{CostModel, Weights};
use tintype_plan::{PeakRates, Target};
use tintype_runtime::{Backend, Device, DeviceOptions, Wait};

use error::Result;
use score::Score;
use timings::Timing;

#[derive(Parser)]
enum Command {
    /// Time kernels around the automatic schedule of each file, at its last `#! bench` size, and print them as CSV
    Time {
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
        /// The bandwidth of the GPU that was timed, whose cores must be an H100's
        #[arg(long)]
        bytes_per_second: f64,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Time { seconds, files } => {
            // Through Vulkan, NVIDIA's driver lowers the clocks between such short runs.
            let device = Device::open(DeviceOptions { backend: Backend::Cuda, ..DeviceOptions::default() }).wait()?;
            timings::write(std::io::stdout(), &survey::run(&device, &files, Duration::from_secs(seconds))?)
        }
        Command::Weights { fitted, held_out, bytes_per_second } => {
            let h100 = Target::H100_CUDA;
            let speed = h100.speed.refined(PeakRates { bytes_per_second, ..h100.speed.peak_rates() });
            fit(CostModel::new(&Target { speed, ..h100 }), &timings::read(&fitted)?, &timings::read(&held_out)?)
        }
    }
}

fn fit(model: CostModel, fitted: &[Timing], held_out: &[Timing]) -> Result<()> {
    let found = optimize::fit(model, fitted)?;
    for (name, weights) in [("present", Weights::FITTED), ("new", found)] {
        for (set, timings) in [("fitted", fitted), ("held-out", held_out)] {
            let score = Score::of(&model.with_weights(weights), timings);
            println!("The {name} weights on {} {set} kernels: {score}", timings.len());
        }
    }
    println!("For `Weights::FITTED`: {found:#?}");
    Ok(())
}
