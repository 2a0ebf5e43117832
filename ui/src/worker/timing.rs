//! Timing and tuning on the CPU back end, which would otherwise hold up the frames.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_runtime::bench::{self, KernelTime, Timing};
use tintype_runtime::info::Speed;
use tintype_runtime::tune::{self, Progress};
use tintype_runtime::{Array, Call, Device, Error, Pipeline};

use super::cpu::{self, block_on};
use super::subject::{Subject, parse};
use super::{Host, Question, encode};

/// Well beyond a CPU's caches, and within a phone's memory.
const PROBE_BYTES: u64 = 128 << 20;

/// A run, with the data of the inputs that don't use their defaults.
#[derive(Serialize, Deserialize)]
pub struct Workload {
    pub subject: Subject,
    pub inputs: Vec<(String, Arc<Array>)>,
}

impl Workload {
    fn call(&self, pipeline: &Pipeline) -> Call<'_> {
        cpu::call(pipeline, &self.subject.arguments, self.inputs.iter().map(|(name, data)| (&**name, &**data)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Measure(pub Workload);

/// What the inspector shows of a benchmark.
#[derive(Serialize, Deserialize)]
pub struct Times {
    pub timing: Timing,
    pub kernels: Vec<KernelTime>,
}

impl From<bench::Report> for Times {
    fn from(bench::Report { timing, kernels, .. }: bench::Report) -> Self {
        Self { timing, kernels }
    }
}

impl Question for Measure {
    type Answer = Times;

    fn answer(self, host: &dyn Host) -> Result<Times, Error> {
        let (pipeline, is_cancelled) = (parse(&self.0.subject.source)?, || host.is_cancelled());
        let call = self.0.call(&pipeline).stop_when(&is_cancelled);
        block_on(bench::measure(&Device::cpu(), &pipeline, &call, clock(host))).map(Times::from)
    }
}

/// The answer is in bytes a second.
#[derive(Serialize, Deserialize)]
pub struct MeasureBandwidth;

impl Question for MeasureBandwidth {
    type Answer = f64;

    fn answer(self, host: &dyn Host) -> Result<f64, Error> {
        block_on(Speed::bandwidth(&Device::cpu().with_memory_budget(PROBE_BYTES), clock(host)))
    }
}

/// For this long. It reports its progress.
#[derive(Serialize, Deserialize)]
pub struct Tune(pub Workload, pub Duration);

impl Question for Tune {
    type Answer = Progress;

    fn answer(self, host: &dyn Host) -> Result<Progress, Error> {
        let (source, is_cancelled) = (&self.0.subject.source, || host.is_cancelled());
        let call = self.0.call(&parse(source)?).stop_when(&is_cancelled);
        let mut report = |progress: &Progress| {
            host.report(&encode(progress));
            if host.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let report: Reporter = &mut report;
        block_on(tune::search_with(&Device::cpu(), source, &source.imports, &call, self.1, clock(host), report))
    }
}

/// Timing is generic over its clock and its reporter. With these types for all, the download has one copy of it.
pub type Clock<'a> = Box<dyn Fn() -> Duration + 'a>;
pub type Reporter<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

fn clock(host: &dyn Host) -> Clock<'_> {
    Box::new(|| host.now())
}
