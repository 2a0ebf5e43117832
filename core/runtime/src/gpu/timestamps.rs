//! Times each kernel on the device's own clock.

use std::time::Duration;

use tintype_plan::Step;

use super::buffer::{Buffer, Usage};
use super::{Api, BufferSet, Gpu, Program, Recorder};
use crate::Diagnostic;

const ACTION: &str = "time the kernels";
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
    match &gpu.api {
        // Its kernels can't run again without their inputs.
        _ if program.plan().is_streamed() => Ok(vec![]),
        Api::Wgpu(device, queue) => by_queries(gpu, (device, queue), program, sets).await,
        #[cfg(cuda)]
        Api::Cuda(cuda) => by_events(gpu, cuda, program, sets).await,
    }
}

#[cfg(cuda)]
async fn by_events(
    gpu: &Gpu,
    cuda: &crate::cuda::Cuda,
    program: &Program,
    sets: &[&BufferSet],
) -> Result<Vec<Timed>, Diagnostic> {
    use crate::cuda::{self, Timestamp};

    fn inner<'r, 'a>(recorder: &'r mut Recorder<'a>) -> &'r mut cuda::Recorder<'a> {
        let Recorder::Cuda(inner) = recorder else { unreachable!("the device is CUDA's") };
        inner
    }
    let mut events = Vec::new();
    let record = |recorder: &mut Recorder| {
        inner(recorder).begin_run();
        for set in sets {
            program.record_with(recorder, set, |recorder, kernel| {
                let start = inner(recorder).timestamp();
                program.dispatch(recorder, set, kernel);
                events.extend(start.zip(inner(recorder).timestamp()).map(|(start, end)| (kernel, start, end)));
            });
        }
        inner(recorder).end_timed_run();
    };
    gpu.submit(ACTION, record).await?;
    let between = |start: &Timestamp, end: &Timestamp| {
        let milliseconds = cuda.call(|_| start.0.elapsed_ms(&end.0))?;
        Some(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    };
    let timed = events.iter().map_while(|(kernel, start, end)| {
        Some(Timed { kernel: *kernel, start: between(&events[0].1, start)?, duration: between(start, end)? })
    });
    gpu.guard(ACTION, || timed.collect()).await
}

async fn by_queries(
    gpu: &Gpu,
    (device, queue): (&wgpu::Device, &wgpu::Queue),
    program: &Program,
    sets: &[&BufferSet],
) -> Result<Vec<Timed>, Diagnostic> {
    let plan = program.plan();
    let dispatches = plan.steps.iter().filter(|step| matches!(step, Step::Dispatch(_))).count() * sets.len();
    if dispatches == 0 || !device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        return Ok(vec![]);
    }
    let queries = gpu.guard(ACTION, || Queries::new(gpu, device, 2 * dispatches)).await?;
    // Only the ends of a pass can be timed everywhere, so here each dispatch has a pass of its own.
    let mut timed = Vec::new();
    let dispatch = |recorder: &mut Recorder, set: &BufferSet, kernel| {
        queries.begin_pass(recorder, 2 * timed.len());
        timed.push(kernel);
        program.dispatch(recorder, set, kernel);
    };
    program.submit_with(gpu, ACTION, sets, dispatch).await?;

    let ticks = queries.read(gpu, ACTION).await?;
    let tick_seconds = f64::from(queue.get_timestamp_period()) * 1e-9;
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
    fn new(gpu: &Gpu, device: &wgpu::Device, total: usize) -> Self {
        let set = |first: usize| {
            let count = (total - first).min(QUERIES_PER_SET) as u32;
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
            (device.create_query_set(&descriptor), count)
        };
        let buffer = |usage| Buffer::new(gpu, "timestamps", total as u64 * QUERY_BYTES, usage);
        Self {
            sets: (0..total).step_by(QUERIES_PER_SET).map(set).collect(),
            resolved: buffer(Usage::Timestamps),
            readback: buffer(Usage::Readback),
        }
    }

    fn begin_pass(&self, recorder: &mut Recorder, first: usize) {
        if let Some(encoding) = recorder.encoding() {
            encoding.begin_timed_pass(&self.sets[first / QUERIES_PER_SET].0, (first % QUERIES_PER_SET) as u32);
        }
    }

    async fn read(&self, gpu: &Gpu, action: &str) -> Result<Vec<u64>, Diagnostic> {
        let bytes = self.resolved.bytes();
        let record = |recorder: &mut Recorder| {
            let Some(encoding) = recorder.encoding() else { return };
            for (index, (set, count)) in self.sets.iter().enumerate() {
                let offset = (index * QUERIES_PER_SET) as u64 * QUERY_BYTES;
                encoding.encoder().resolve_query_set(set, 0..*count, self.resolved.raw(), offset);
            }
            recorder.copy(&self.resolved, &self.readback, 0, bytes);
        };
        gpu.submit(action, record).await?;
        self.readback.read(gpu, action, bytes, bytemuck::pod_collect_to_vec).await
    }
}

impl Drop for Queries {
    /// Metal has 32 query sets for all of a browser's tabs, which would hold these until it collects garbage.
    fn drop(&mut self) {
        self.sets.iter().for_each(|(set, _)| set.destroy());
    }
}
