//! Times each kernel on the device's own clock.

use std::time::Duration;

use tintype_compiler::plan::Step;

use super::buffer::{Buffer, Usage};
use super::{BufferSet, Gpu, Program, Recorder};
use crate::Diagnostic;

const QUERIES_PER_SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize;
const QUERY_BYTES: u64 = wgpu::QUERY_SIZE as u64;

/// One dispatch, on the device's clock.
pub(crate) struct Timed {
    /// The index among the plan's kernels.
    pub kernel: usize,
    /// Since the first dispatch started.
    pub start: Duration,
    pub duration: Duration,
}

/// Runs `program` on each of `sets`, back to back, and times each dispatch. Empty if the device has no timestamps.
pub(crate) async fn time_kernels(gpu: &Gpu, program: &Program, sets: &[&BufferSet]) -> Result<Vec<Timed>, Diagnostic> {
    const ACTION: &str = "time the kernels";
    let plan = program.plan();
    let dispatches = plan.steps.iter().filter(|step| matches!(step, Step::Dispatch(_))).count() * sets.len();
    if dispatches == 0 || !gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        return Ok(vec![]);
    }
    let queries = gpu.guard(ACTION, || Queries::new(gpu, 2 * dispatches)).await?;
    // Only the ends of a pass can be timed everywhere, so here each dispatch has a pass of its own.
    let mut timed = Vec::new();
    let record = |recorder: &mut Recorder| {
        for set in sets {
            program.record_with(recorder, set, |recorder, kernel| {
                queries.begin_pass(recorder, 2 * timed.len());
                timed.push(kernel);
                program.dispatch(recorder, set, kernel);
            });
        }
    };
    gpu.submit(ACTION, record).await?;

    let ticks = queries.read(gpu, ACTION).await?;
    let tick_seconds = f64::from(gpu.queue.get_timestamp_period()) * 1e-9;
    let between = |start: u64, end: u64| Duration::from_secs_f64(end.saturating_sub(start) as f64 * tick_seconds);
    let timed = timed.into_iter().zip(ticks.as_chunks().0).map(|(kernel, &[start, end])| Timed {
        kernel,
        start: between(ticks[0], start),
        duration: between(start, end),
    });
    Ok(timed.collect())
}

/// Any number of timestamp queries.
struct Queries {
    /// Each with its count.
    sets: Vec<(wgpu::QuerySet, u32)>,
    resolved: Buffer,
    readback: Buffer,
}

impl Queries {
    fn new(gpu: &Gpu, total: usize) -> Self {
        let set = |first: usize| {
            let count = (total - first).min(QUERIES_PER_SET) as u32;
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
            (gpu.device.create_query_set(&descriptor), count)
        };
        let buffer = |usage| Buffer::new(gpu, "timestamps", total as u64 * QUERY_BYTES, usage);
        Self {
            sets: (0..total).step_by(QUERIES_PER_SET).map(set).collect(),
            resolved: buffer(Usage::Timestamps),
            readback: buffer(Usage::Readback),
        }
    }

    fn begin_pass(&self, recorder: &mut Recorder, first: usize) {
        recorder.begin_timed_pass(&self.sets[first / QUERIES_PER_SET].0, (first % QUERIES_PER_SET) as u32);
    }

    async fn read(&self, gpu: &Gpu, action: &str) -> Result<Vec<u64>, Diagnostic> {
        let bytes = self.resolved.bytes();
        let record = |recorder: &mut Recorder| {
            for (index, (set, count)) in self.sets.iter().enumerate() {
                self.resolved.resolve(recorder.encoder(), set, *count, (index * QUERIES_PER_SET) as u64 * QUERY_BYTES);
            }
            self.resolved.copy_to(recorder.encoder(), &self.readback, 0, bytes);
        };
        gpu.submit(action, record).await?;
        self.readback.read(gpu, action, bytes, bytemuck::pod_collect_to_vec).await
    }
}
