//! Formats numbers for display.

use std::time::Duration;

use tintype_runtime::info::units::{metric, three_figures};

/// Exact below 1,000, and otherwise with an SI prefix.
fn whole(number: u64, unit: &str) -> String {
    let text = if number < 1000 { format!("{number} {unit}") } else { metric(number as f64, unit) };
    text.trim_end().into()
}

pub fn bytes(bytes: u64) -> String {
    whole(bytes, "B")
}

pub fn count(count: u64) -> String {
    whole(count, "")
}

pub fn time(time: Duration) -> String {
    metric(time.as_secs_f64(), "s")
}

pub fn percent(fraction: f64) -> String {
    if fraction < 0.0995 { format!("{:.1}%", fraction * 100.0) } else { format!("{:.0}%", fraction * 100.0) }
}

pub fn times(factor: f64) -> String {
    format!("{}×", three_figures(factor))
}

pub fn extents<T: ToString>(extents: impl IntoIterator<Item = T>) -> String {
    let extents: Vec<String> = extents.into_iter().map(|extent| extent.to_string()).collect();
    if extents.is_empty() { "1".into() } else { extents.join("×") }
}

/// A grid's or a workgroup's size, without trailing 1s.
pub fn shape(shape: [u32; 3]) -> String {
    extents(&shape[..shape.iter().rposition(|&extent| extent > 1).map_or(0, |last| last + 1)])
}
