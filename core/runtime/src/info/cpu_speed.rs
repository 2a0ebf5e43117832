//! The speeds of the CPU back end. It takes no hand-written kernels, so its probes are pipelines.

use std::time::Duration;

use super::Speed;
use crate::{Array, Call, Device, Error, Pipeline, Type, bench};

/// Well beyond a CPU's caches.
const MAX_COPY_BYTES: u64 = 256 << 20;
const ROW: u64 = 4096;
const MULTIPLY_ADDS: u64 = 64;
const ARITHMETIC_ROWS: u64 = 256;
const DISPATCHES: u32 = 64;

pub(super) async fn measure(device: &Device, clock: &impl Fn() -> Duration) -> Result<Speed, Error> {
    let (copy_bytes, bytes_per_second) = bandwidth(device, clock).await?;
    let chain = format!(
        "v[0](x, y) = f32(x + y)
         repeat j in 0..{MULTIPLY_ADDS} {{ v[j + 1](x, y) = v[j](x, y) * 0.5 + 0.25 }}
         f(x, y) = v[{MULTIPLY_ADDS}](x, y)
         output f[{ROW}, {ARITHMETIC_ROWS}]"
    );
    let flops = (2 * MULTIPLY_ADDS * ROW * ARITHMETIC_ROWS) as f64;
    let rounds = format!(
        "def step(v) {{ next(x) = v(1 - x) * 3 + 1; return next }}
         first(x) = x
         f = iterate(step, first, {DISPATCHES}, 0..2)
         output f[2]
         schedule {{}}"
    );
    Ok(Speed {
        bytes_per_second,
        copy_bytes,
        flops_per_second: flops / seconds(device, &chain, clock).await?,
        dispatch_seconds: seconds(device, &rounds, clock).await? / f64::from(DISPATCHES),
        round_trip_seconds: seconds(device, "f(x) = x\noutput f[1]", clock).await?,
    })
}

/// The size of a buffer, and the bytes moved in a second.
pub(super) async fn bandwidth(device: &Device, clock: &impl Fn() -> Duration) -> Result<(u64, f64), Error> {
    let rows = (MAX_COPY_BYTES.min(device.limits().limits.memory_bytes / 2) / (4 * ROW)).max(1);
    let copy = format!("input a: u32[{ROW}, {rows}]\nf(x, y) = a(x, y)\noutput f[{ROW}, {rows}]");
    let bytes = 4 * ROW * rows;
    // Pages that were never written would all be one page of zeros.
    let mut data = Array::zeros(Type::U32, vec![ROW as usize, rows as usize])?;
    data.bytes_mut().fill(1);
    let report = bench::measure(device, &Pipeline::parse(&copy)?, &Call::new().input("a", &data), clock).await?;
    Ok((bytes, 2.0 * bytes as f64 / report.timing.median.as_secs_f64()))
}

async fn seconds(device: &Device, source: &str, clock: &impl Fn() -> Duration) -> Result<f64, Error> {
    Ok(bench::measure(device, &Pipeline::parse(source)?, &Call::new(), clock).await?.timing.median.as_secs_f64())
}
