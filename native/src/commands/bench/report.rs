//! A benchmark's report, as a table or as JSON.

use std::time::Duration;

use serde_json::json;
use tintype_runtime::bench::{KernelTime, Report};
use tintype_runtime::compiler::explain::{self, Evaluations, Precision, Work};
use tintype_runtime::{Backend, CacheStats, DeviceInfo, Planned};

/// The work counts of each kernel, and the device's bandwidth in bytes a second.
pub struct Costs {
    work: Vec<Work>,
    bandwidth: Option<f64>,
    intermediate_bytes: Option<u64>,
}

impl Costs {
    pub fn new(planned: Option<&Planned>, bandwidth: Option<f64>) -> Self {
        let work = planned.map_or_else(Vec::new, |planned| explain::work(planned.compiled()));
        Self { work, bandwidth, intermediate_bytes: planned.map(|planned| planned.ir().transient_bytes()) }
    }

    fn share(&self, kernel: &KernelTime, work: &Work) -> Option<f64> {
        Some(work.bytes_per_second(kernel.time)? / self.bandwidth?)
    }
}

pub fn json(device: &DeviceInfo, report: &Report, costs: &Costs, cache: CacheStats) -> String {
    let timing = &report.timing;
    let stage = |stage: &Evaluations| json!({ "name": stage.name, "evaluations": stage.count, "needed": stage.needed });
    let kernel = |(index, kernel): (usize, &KernelTime)| {
        let Some(work) = costs.work.get(index) else {
            return json!({ "name": kernel.name, "ms": milliseconds(kernel.time) });
        };
        json!({
            "name": kernel.name,
            "ms": milliseconds(kernel.time),
            "bytes_moved": work.bytes_moved(),
            "bandwidth_share": costs.share(kernel, work),
            "stages": work.evaluations.iter().map(stage).collect::<Vec<_>>(),
            "counts": match work.precision {
                Precision::Exact => "exact",
                Precision::Sampled => "sampled",
                Precision::AtMost => "at_most",
            },
        })
    };
    let report = json!({
        "device": device.name,
        "backend": device.backend.to_string(),
        "driver": device.driver,
        "median_ms": milliseconds(timing.median),
        "batches_ms": timing.batches.iter().copied().map(milliseconds).collect::<Vec<_>>(),
        "runs_per_batch": timing.runs_per_batch,
        "latency_ms": milliseconds(timing.latency),
        "compile_ms": milliseconds(report.compile),
        "driver_ms": milliseconds(report.driver),
        "compiled_kernels": cache.misses,
        "disk_cache_hits": cache.disk_hits,
        "sets": report.sets,
        "set_bytes": report.set_bytes,
        "intermediate_bytes": costs.intermediate_bytes,
        "bandwidth_bytes_per_second": costs.bandwidth,
        "kernels": report.kernels.iter().enumerate().map(kernel).collect::<Vec<_>>(),
    });
    format!("{report:#}\n")
}

pub fn table(device: &DeviceInfo, report: &Report, costs: &Costs, cache: CacheStats) -> String {
    let timing = &report.timing;
    let driver = if device.driver.is_empty() { String::new() } else { format!(", {}", device.driver) };
    let bytes_per_second = report.set_bytes as f64 / timing.median.as_secs_f64();
    let compiling = match (device.backend, milliseconds(report.driver)) {
        (Backend::Cpu, time) => format!("{time:.1} ms of it translating the kernels"),
        (_, time) => {
            format!("{time:.1} ms of it in the driver; {} of {} kernels from disk", cache.disk_hits, cache.misses)
        }
    };
    let mut lines = vec![
        format!("device   {} ({}{driver})", device.name, device.backend),
        row("median", timing.median, &format!("{} batches of {}", timing.batches.len(), timing.runs_per_batch)),
        row("latency", timing.latency, "one run, submitted and waited for"),
        row("compile", report.compile, &compiling),
    ];
    for (index, kernel) in report.kernels.iter().enumerate() {
        let name = kernel.name.replace(char::is_control, " ");
        let Some(work) = costs.work.get(index) else {
            lines.push(row("kernel", kernel.time, &name));
            continue;
        };
        let rate = work.bytes_per_second(kernel.time);
        let rate = rate.map_or(String::new(), |rate| format!("{:.1} GB/s", rate / 1e9));
        let share = costs.share(kernel, work).map_or(String::new(), |share| format!(" {:>4.0}%", share * 100.0));
        let most = work.most_recomputed().and_then(|most| Some((&most.name, most.recomputation()?)));
        let most =
            most.map_or(String::new(), |(name, factor)| format!("  ({name} is computed {factor:.2} times over)"));
        let megabytes = work.bytes_moved() as f64 / 1e6;
        lines.push(row("kernel", kernel.time, &format!("{megabytes:>8.3} MB {rate:>11}{share}  {name}{most}")));
    }
    let (megabytes, gigabytes_per_second) = (report.set_bytes as f64 / 1e6, bytes_per_second / 1e9);
    lines.push(format!(
        "data     {} x {megabytes:.3} MB of inputs and outputs, at {gigabytes_per_second:.1} GB/s\n",
        report.sets
    ));
    lines.join("\n")
}

fn row(heading: &str, time: Duration, note: &str) -> String {
    let time = format!("{:.4} ms", milliseconds(time));
    format!("{heading:<8} {time:>13}  {note}").trim_end().to_owned()
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
