//! `tintype bench`.

mod report;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use pollster::block_on;
use tintype_runtime::Pipeline;
use tintype_runtime::bench::measure_in_turn;
use tintype_runtime::info::Speed;

use crate::access::{Access, save_all};
use crate::call::bindings::Bindings;
use crate::call::options::{BackendName, SizedOptions, size};
use crate::call::progress::Monitor;
use crate::call::{device, memory};
use crate::console;
use crate::failure::Failure;
use crate::source::Source;
use report::Costs;

#[derive(Args)]
pub struct BenchOptions {
    #[command(flatten)]
    pub sized: SizedOptions,
    /// Time the kernels that serve all sizes up to these, as in W=4096,H=4096
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    pub capacity: Vec<(String, i32)>,
    /// Where to run
    #[arg(long, default_value = "auto")]
    pub backend: BackendName,
    /// Report as JSON
    #[arg(long)]
    pub json: bool,
    /// Also measure the device's bandwidth, and give each kernel's share of it
    #[arg(long)]
    pub bandwidth: bool,
    /// Also write a trace for Perfetto or chrome://tracing
    #[arg(long, value_name = "PATH")]
    pub trace: Option<PathBuf>,
    /// Compile and upload, print `ready`, and wait for a line before timing, so that many benchmarks can start up at once
    #[arg(long, hide = true)]
    pub hold: bool,
}

pub fn bench(source: &Source, pipeline: &Pipeline, options: &BenchOptions) -> Result<(), Failure> {
    let mut bindings = Bindings::new(source, pipeline, &options.sized.call, &options.sized.sizes)?;
    bindings.set_capacity(options.capacity.clone())?;
    let trace = options.trace.as_ref().map(|path| Access::new(bindings.reads()).report(path)).transpose()?;
    if trace.as_ref().is_some_and(|trace| trace.is_standard_output()) {
        return Err(Failure::usage(
            "the trace and the report can't both go to standard output",
            "add `--trace trace.json`",
        ));
    }
    bindings.require_sizes()?;
    let arrays = bindings.read()?;
    let device = device::open(options.backend, &options.sized.call)?;
    memory::require(&device, &bindings, &arrays)?;
    let wait = || {
        // If whoever holds it has gone, printing the report says so.
        if options.hold && console::print(b"ready\n").is_ok() {
            _ = std::io::stdin().read_line(&mut String::new());
        }
    };
    let (start, monitor) = (Instant::now(), Monitor::start(source));
    let call = bindings.call(&arrays).context(monitor.context());
    let report = block_on(measure_in_turn(&device, pipeline, &call, || start.elapsed(), &wait))?;
    monitor.warn(&report.warnings);
    drop(monitor);
    let bandwidth = options.bandwidth.then(|| block_on(Speed::bandwidth(&device, || start.elapsed()))).transpose()?;
    // Work is counted only for exact kernels.
    let is_counted = options.capacity.is_empty() && !report.kernels.is_empty();
    let planned = is_counted.then(|| pipeline.plan(&bindings.call(&arrays), device.limits())).transpose()?;
    let costs = Costs::new(planned.as_ref(), bandwidth);
    let format = if options.json { report::json } else { report::table };
    console::print(format(device.info(), &report, &costs, device.kernel_cache().stats()).as_bytes())?;
    trace.iter().try_for_each(|out| save_all(&[(out, report.trace.json().into())]))
}
