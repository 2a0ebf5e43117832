//! Formats numbers for display.

use std::time::Duration;

/// To three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = [9.995, 99.95].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$}")
}

/// In the largest of `units`, each a thousand times the last, that leaves at least 1.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let number = if unit == 0 { format!("{value:.0}") } else { rounded(value) };
    format!("{number} {}", units[unit]).trim_end().into()
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

pub fn count(count: u64) -> String {
    scaled(count as f64, &["", "k", "M", "G", "T"])
}

pub fn time(time: Duration) -> String {
    scaled(time.as_nanos() as f64, &["ns", "µs", "ms", "s"])
}

pub fn percent(share: f64) -> String {
    if share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
}

pub fn times(factor: f64) -> String {
    format!("{}×", rounded(factor))
}

pub fn extents<T: ToString>(extents: impl IntoIterator<Item = T>) -> String {
    let extents: Vec<String> = extents.into_iter().map(|extent| extent.to_string()).collect();
    if extents.is_empty() { "1".into() } else { extents.join("×") }
}

/// A grid's or a workgroup's size, without trailing 1s.
pub fn shape(shape: [u32; 3]) -> String {
    extents(&shape[..shape.iter().rposition(|&extent| extent > 1).map_or(0, |last| last + 1)])
}
