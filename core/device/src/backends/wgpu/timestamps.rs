//! Times dispatches with timestamp queries.

use std::ops::Range;
use std::time::Duration;

use tintype_ir::diagnostic::Diagnostic;
use wgpu::BufferUsages;

use super::encoder::Encoder;
use super::{WgpuBackend, memory};
use crate::backend::{Backend, Command, Usage, guard};

const QUERIES_PER_SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize;
const QUERY_BYTES: u64 = wgpu::QUERY_SIZE as u64;

pub(super) async fn time_dispatches(
    backend: &WgpuBackend,
    action: &str,
    submissions: &[Vec<Command<'_>>],
) -> Result<Vec<Range<Duration>>, Diagnostic> {
    let dispatches = submissions.iter().flatten().filter(|command| matches!(command, Command::Dispatch { .. })).count();
    if dispatches == 0 || !backend.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        return Ok(Vec::new());
    }
    let queries = guard(backend, action, || Queries::new(&backend.device, 2 * dispatches)).await?;
    let mut next_query = 0;
    for commands in submissions {
        let record = |encoder: &mut Encoder| {
            for command in commands {
                // Only the ends of a pass can be timed on every device, so each dispatch has a pass of its own.
                if let Command::Dispatch { .. } = command {
                    queries.begin_pass(encoder, next_query);
                    next_query += 2;
                }
                encoder.record(std::slice::from_ref(command));
            }
        };
        guard(backend, action, || backend.submit_with(record)).await?;
    }
    guard(backend, action, || backend.submit_with(|encoder| queries.resolve(encoder.outside_pass()))).await?;
    let mut ticks: Vec<u64> = Vec::new();
    let mut collect = |bytes: &[u8]| ticks = bytemuck::pod_collect_to_vec(bytes);
    backend.read(action, &queries.readback, queries.readback.size(), &mut collect).await?;

    let tick_seconds = f64::from(backend.queue.get_timestamp_period()) * 1e-9;
    let between = |start: u64, end: u64| Duration::from_secs_f64(end.saturating_sub(start) as f64 * tick_seconds);
    let span = |&[start, end]: &[u64; 2]| between(ticks[0], start)..between(ticks[0], start) + between(start, end);
    Ok(ticks.as_chunks().0.iter().map(span).collect())
}

/// Any number of timestamp queries.
struct Queries {
    /// Each with its count.
    sets: Vec<(wgpu::QuerySet, u32)>,
    resolved: wgpu::Buffer,
    readback: wgpu::Buffer,
}

impl Queries {
    fn new(device: &wgpu::Device, total: usize) -> Self {
        let set = |first: usize| {
            let count = (total - first).min(QUERIES_PER_SET) as u32;
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
            (device.create_query_set(&descriptor), count)
        };
        let buffer = |usages| memory::create(device, "timestamps", total as u64 * QUERY_BYTES, usages);
        Self {
            sets: (0..total).step_by(QUERIES_PER_SET).map(set).collect(),
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            readback: buffer(memory::usages(Usage::Readback)),
        }
    }

    fn begin_pass(&self, encoder: &mut Encoder, first: usize) {
        encoder.begin_timed_pass(&self.sets[first / QUERIES_PER_SET].0, (first % QUERIES_PER_SET) as u32);
    }

    /// Copies the results to the readback buffer.
    fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        for (index, (set, count)) in self.sets.iter().enumerate() {
            encoder.resolve_query_set(set, 0..*count, &self.resolved, (index * QUERIES_PER_SET) as u64 * QUERY_BYTES);
        }
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readback, 0, self.resolved.size());
    }
}

impl Drop for Queries {
    /// Metal has 32 query sets for all of a browser's tabs, which would hold these until it collects garbage.
    fn drop(&mut self) {
        self.sets.iter().for_each(|(set, _)| set.destroy());
        self.resolved.destroy();
        self.readback.destroy();
    }
}
