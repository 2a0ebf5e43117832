//! The two forms of a benchmark's report.

use std::time::Duration;

use serde_json::json;
use tintype_runtime::bench::{KernelTime, Report};
use tintype_runtime::{CacheStats, DeviceInfo};

pub fn json(device: &DeviceInfo, report: &Report, cache: CacheStats) -> String {
    let timing = &report.timing;
    let kernel = |kernel: &KernelTime| json!({ "name": kernel.name, "ms": kernel.time.map(milliseconds) });
    let report = json!({
        "device": device.name,
        "backend": device.backend.to_string(),
        "driver": device.driver,
        "median_ms": milliseconds(timing.median),
        "batches_ms": timing.batches.iter().copied().map(milliseconds).collect::<Vec<_>>(),
        "runs_per_batch": timing.runs_per_batch,
        "latency_ms": milliseconds(timing.latency),
        "compile_ms": milliseconds(report.compile),
        "compiled_kernels": cache.misses,
        "disk_cache_hits": cache.disk_hits,
        "sets": report.sets,
        "set_bytes": report.set_bytes,
        "kernels": report.kernels.iter().map(kernel).collect::<Vec<_>>(),
    });
    format!("{report:#}\n")
}

pub fn table(device: &DeviceInfo, report: &Report, cache: CacheStats) -> String {
    let timing = &report.timing;
    let driver = if device.driver.is_empty() { String::new() } else { format!(", {}", device.driver) };
    let bytes_per_second = report.set_bytes as f64 / timing.median.as_secs_f64();
    let mut lines = vec![
        format!("device   {} ({}{driver})", device.name, device.backend),
        row("median", Some(timing.median), &format!("{} batches of {}", timing.batches.len(), timing.runs_per_batch)),
        row("latency", Some(timing.latency), "one run, submitted and waited for"),
        row("compile", Some(report.compile), &format!("{} of {} kernels from disk", cache.disk_hits, cache.misses)),
    ];
    for kernel in &report.kernels {
        lines.push(row("kernel", kernel.time, &kernel.name.replace(char::is_control, " ")));
    }
    let (megabytes, gigabytes_per_second) = (report.set_bytes as f64 / 1e6, bytes_per_second / 1e9);
    lines.push(format!(
        "data     {} x {megabytes:.3} MB of inputs and outputs, at {gigabytes_per_second:.1} GB/s\n",
        report.sets
    ));
    lines.join("\n")
}

fn row(heading: &str, time: Option<Duration>, note: &str) -> String {
    let time = time.map_or("not timed".into(), |time| format!("{:.4} ms", milliseconds(time)));
    format!("{heading:<8} {time:>13}  {note}").trim_end().to_owned()
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
