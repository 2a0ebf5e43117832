//! The report in human-readable form.

use tintype_runtime::Backend;
use tintype_runtime::info::units::{bytes, count, metric, pluralize, tenths};
use tintype_runtime::info::{
    Adapter, Attempt, BackendSupport, DeviceType, Found, Limit, LimitGroup, Report, Request, Speed,
};

use super::text::{one_line, table, wrap};

/// The width of a list of features, which keeps its lines within 100 columns.
const FEATURES_WIDTH: usize = 86;

pub fn report(report: &Report) -> String {
    let mut sections = vec![backends(report)];
    sections
        .extend(report.cpu.speed.iter().map(|measured| format!("CPU back end\n{}", indented("  ", speed(measured)))));
    sections.extend(report.adapters.iter().map(adapter));
    sections.push(defaults(&report.defaults));
    sections.join("\n")
}

pub fn list(adapters: &[Adapter]) -> String {
    let row = |adapter: &Adapter| {
        let kind = device_type(adapter.device_type).into();
        [adapter.index.to_string(), adapter.backend.to_string(), kind, one_line(&adapter.name)]
    };
    indented("", table(&adapters.iter().map(row).collect::<Vec<_>>(), &[0]))
}

pub fn adapter(adapter: &Adapter) -> String {
    let mut sections = vec![table(&identity(adapter), &[])];
    sections.extend(adapter.speed.as_ref().map(speed));
    sections.extend([features(adapter), limits(&adapter.limits), native_limits(&adapter.limits)]);
    let sections: Vec<_> =
        sections.into_iter().filter(|lines| !lines.is_empty()).map(|lines| indented("  ", lines)).collect();
    format!("Adapter {}: {}\n{}", adapter.index, one_line(&adapter.name), sections.join("\n"))
}

fn backends(report: &Report) -> String {
    let row = |backend: &BackendSupport| {
        let state = match backend.adapters {
            0 if backend.built_in => {
                format!("no adapter found; {}", backend.failure.as_deref().unwrap_or("its driver may be missing"))
            }
            0 if backend.name == Backend::WebGpu => "only in a browser".into(),
            0 => "not on this platform".into(),
            1 => "1 adapter".into(),
            several => format!("{several} adapters"),
        };
        [backend.name.to_string(), state]
    };
    let mut rows: Vec<_> = report.backends.iter().map(row).collect();
    rows.push([
        Backend::Cpu.to_string(),
        format!("always there: {}, {}", report.cpu.instructions, pluralize(report.cpu.threads, "thread")),
    ]);
    rows.push([
        Backend::Reference.to_string(),
        "always there: a plain evaluator on the CPU, to judge the others by".into(),
    ]);
    format!("Back ends\n{}", indented("  ", table(&rows, &[])))
}

fn identity(adapter: &Adapter) -> Vec<[String; 2]> {
    let (fewest, most) = (adapter.subgroup_min_size, adapter.subgroup_max_size);
    let status = match (&adapter.failure, adapter.available) {
        (None, _) => "available".into(),
        (Some(reason), Some(true)) => format!("available, but not measured: {reason}"),
        (Some(reason), _) => format!("found but not available: {reason}"),
    };
    let rows = [
        ("status", status),
        ("back end", adapter.backend.to_string()),
        ("type", device_type(adapter.device_type).into()),
        ("driver", adapter.driver.clone()),
        ("driver version", adapter.driver_version.clone()),
        ("vendor, device", format!("{:#06x}, {:#06x}", adapter.vendor_id, adapter.device_id)),
        ("PCI bus", adapter.pci_bus.clone()),
        ("subgroup size", if fewest == most { most.to_string() } else { format!("{fewest} to {most}") }),
        ("speed preset", adapter.preset.map(|class| class.to_string()).unwrap_or_default()),
    ];
    rows.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| [name.into(), one_line(&value)])
        .collect()
}

fn speed(speed: &Speed) -> Vec<String> {
    let copy = format!("read plus written, copying {}", bytes(speed.copy_bytes));
    let rows = [
        ("bandwidth", speed.bytes_per_second, "B/s", copy.as_str()),
        ("arithmetic", speed.flops_per_second, "FLOP/s", "f32, a multiply-add counting as two"),
        ("dispatch", speed.dispatch_seconds, "s", "each of many that depend on one another"),
        ("round trip", speed.round_trip_seconds, "s", "one dispatch, submitted and waited for"),
    ];
    let rows = rows.map(|(name, number, unit, note)| [format!("  {name:<12}"), metric(number, unit), note.into()]);
    [vec!["Measured".into()], table(&rows, &[])].concat()
}

fn features(adapter: &Adapter) -> Vec<String> {
    if adapter.features.is_empty() {
        return Vec::new();
    }
    let features = |native: bool, present: bool| {
        let chosen =
            adapter.features.iter().filter(|&(name, &has)| name.starts_with("wgpu-") == native && has == present);
        chosen.map(|(name, _)| name.trim_start_matches("wgpu-")).collect::<Vec<_>>()
    };
    let labelled = |label: &str, names: &[&str]| {
        let lines = wrap(if names.is_empty() { &["none"] } else { names }, FEATURES_WIDTH);
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(lines).map(|(label, line)| format!("  {label:<7}{line}")).collect::<Vec<_>>()
    };
    [
        vec!["WebGPU features".into()],
        labelled("has", &features(false, true)),
        labelled("lacks", &features(false, false)),
        vec![String::new(), "Native features (wgpu-*)".into()],
        labelled("has", &features(true, true)),
    ]
    .concat()
}

fn limits(limits: &[Limit]) -> Vec<String> {
    let mut rows = Vec::new();
    for group in limits.chunk_by(|a, b| a.group == b.group) {
        let heading = match group[0].group {
            LimitGroup::Compute => "Compute limits",
            LimitGroup::Buffer => "Buffer limits",
            LimitGroup::Binding => "Binding limits",
            LimitGroup::Texture => "Texture limits",
            LimitGroup::Rendering => "Rendering limits",
            LimitGroup::Native => continue,
        };
        if !rows.is_empty() {
            rows.push(Default::default());
        }
        rows.push([heading, "adapter", "WebGPU default", ""].map(String::from));
        rows.extend(group.iter().map(|limit| {
            let default = limit.webgpu_default.map(|default| amount(limit, default)).unwrap_or_default();
            [format!("  {}", limit.name), amount(limit, limit.value), default, headroom(limit)]
        }));
    }
    table(&rows, &[1, 2])
}

/// Limits of 0 are left out: they belong to features that the adapter lacks.
fn native_limits(limits: &[Limit]) -> Vec<String> {
    let shown = limits.iter().filter(|limit| limit.group == LimitGroup::Native && limit.value > 0);
    let rows = shown.map(|limit| [format!("  {}", limit.name), amount(limit, limit.value)]);
    let heading = ["Native limits above 0", "adapter"].map(String::from);
    let rows: Vec<_> = std::iter::once(heading).chain(rows).collect();
    if rows.len() == 1 { Vec::new() } else { table(&rows, &[1]) }
}

fn amount(limit: &Limit, number: u64) -> String {
    if limit.in_bytes { bytes(number) } else { count(number) }
}

fn headroom(limit: &Limit) -> String {
    match limit.headroom() {
        Some(times) if times < 1.0 => "worse than the default".into(),
        Some(times) if times >= 10.0 => format!("{}x", count(times.round() as u64)),
        Some(times) if times >= 1.05 => format!("{}x", tenths(times)),
        _ => String::new(),
    }
}

fn defaults(attempts: &[Attempt]) -> String {
    let mut rows = Vec::new();
    for attempt in attempts {
        let mut request = match attempt.request {
            Request::NoPreference => "no preference".into(),
            Request::LowPower => "low power".into(),
            Request::HighPerformance => "high performance *".into(),
            Request::Fallback => "fallback".into(),
            Request::Type(kind) => format!("type {}", device_type(kind)),
            Request::All => "all types".into(),
        };
        if attempt.found.is_empty() {
            rows.push([request.clone(), "none found".into(), String::new()]);
        }
        for found in &attempt.found {
            let outcome = if found.failure.is_none() { "created" } else { "found but not available" };
            rows.push([std::mem::take(&mut request), outcome.into(), what_came_back(found)]);
        }
    }
    let note = "* Tintype's own request, without --device. If it gives no GPU, --backend auto tries CUDA.";
    format!("Default behaviour\n{}\n  {note}\n", indented("  ", table(&rows, &[])))
}

fn what_came_back(found: &Found) -> String {
    let adapter = found.index.map_or("a new adapter".into(), |index| format!("adapter {index}"));
    let reason = found.failure.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    one_line(&format!("{adapter}, {}{reason}", found.name))
}

fn device_type(kind: DeviceType) -> &'static str {
    match kind {
        DeviceType::Cpu => "CPU",
        DeviceType::Integrated => "integrated GPU",
        DeviceType::Discrete => "discrete GPU",
        DeviceType::Virtual => "virtual GPU",
        DeviceType::Other => "other",
    }
}

fn indented(indent: &str, lines: Vec<String>) -> String {
    lines.iter().map(|line| if line.is_empty() { "\n".into() } else { format!("{indent}{line}\n") }).collect()
}
