//! Numbers and names, short enough for a control.

use tintype_runtime::Type;

/// A whole number in full, and any other to four figures.
pub fn short_number(number: f64) -> String {
    let rounded: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    match number.abs() {
        size if size < 1e10 && number.fract() == 0.0 => number.to_string(),
        1e-3..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// As in `f32  600 × 400 × 3`.
pub fn shape(ty: Type, extents: &[usize]) -> String {
    format!("{ty}  {}", extents.iter().map(usize::to_string).collect::<Vec<_>>().join(" × "))
}

/// At most `limit` characters, and an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
