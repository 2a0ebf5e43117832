//! The report as keys and exact values, for scripts.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};
use tintype_runtime::info::{Adapter, Attempt, Report};

use super::text::one_line;

pub struct Property {
    pub key: String,
    pub value: Value,
    /// For a limit that WebGPU defines.
    webgpu_default: Option<u64>,
}

impl Property {
    fn new(key: String, value: impl Serialize) -> Self {
        Self { key, value: json!(value), webgpu_default: None }
    }

    /// Ignores case, `_` and `-`, so that WebGPU's `maxBufferSize` finds `max_buffer_size`.
    pub fn matches(&self, name: &str) -> bool {
        let plain = |text: &str| text.trim().to_lowercase().replace(['_', '-'], "");
        plain(&self.key).contains(&plain(name))
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\t{}", self.key, bare(&self.value))?;
        self.webgpu_default.map_or(Ok(()), |default| write!(f, "\t{default}"))
    }
}

pub fn properties(report: &Report) -> Vec<Property> {
    let backends = report.backends.iter().flat_map(|backend| {
        let key = |field| format!("backend.{}.{field}", backend.name);
        let failure = backend.failure.as_ref().map(|failure| Property::new(key("failure"), failure));
        let facts =
            [Property::new(key("built_in"), backend.built_in), Property::new(key("adapters"), backend.adapters)];
        facts.into_iter().chain(failure)
    });
    let cpu = [scalars("backend.cpu", json!(report.cpu)), scalars("backend.cpu.speed", json!(report.cpu.speed))];
    backends
        .chain(cpu.into_iter().flatten())
        .chain(report.adapters.iter().flat_map(adapter))
        .chain(report.defaults.iter().flat_map(attempt))
        .collect()
}

pub fn summary(adapter: &Adapter) -> Value {
    let Adapter { index, backend, device_type, name, .. } = adapter;
    json!({ "index": index, "backend": backend.to_string(), "type": device_type, "name": name })
}

pub fn list(adapters: &[Adapter]) -> String {
    let line = |summary: Value| ["index", "backend", "type", "name"].map(|key| bare(&summary[key])).join("\t") + "\n";
    adapters.iter().map(summary).map(line).collect()
}

/// The keys are those of the JSON form, so that the two can't drift apart.
fn adapter(adapter: &Adapter) -> Vec<Property> {
    let prefix = format!("adapter.{}", adapter.index);
    let mut properties = scalars(&prefix, json!(adapter));
    properties.extend(scalars(&format!("{prefix}.speed"), json!(adapter.speed)));
    properties.extend(scalars(&format!("{prefix}.features"), json!(adapter.features)));
    properties.extend(adapter.limits.iter().map(|limit| Property {
        webgpu_default: limit.webgpu_default,
        ..Property::new(format!("{prefix}.limits.{}", limit.name), limit.value)
    }));
    properties
}

fn attempt(attempt: &Attempt) -> Vec<Property> {
    let prefix = format!("default.{}", bare(&json!(attempt.request)));
    let mut properties = vec![Property::new(format!("{prefix}.outcome"), attempt.outcome)];
    for (index, found) in attempt.found.iter().enumerate() {
        let fields = json!({ "index": found.index, "failure": found.failure });
        properties.extend(scalars(&format!("{prefix}.found.{index}"), fields));
    }
    properties
}

/// The fields of an object that hold a single value.
fn scalars(prefix: &str, object: Value) -> Vec<Property> {
    let Value::Object(fields) = object else { return Vec::new() };
    let single = fields.into_iter().filter(|(_, value)| !value.is_object() && !value.is_null());
    single.map(|(name, value)| Property::new(format!("{prefix}.{name}"), value)).collect()
}

/// A value without quotes, and with no tab or line break to spoil its line.
fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), one_line)
}
