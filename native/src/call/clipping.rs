//! Warns when floats are clipped to an integer image's range, 0 to 1.

use std::path::Path;

use tintype_runtime::{Array, Diagnostic, Type};

/// Half an 8-bit level: clipping by less than this is no worse than rounding.
const TOLERANCE: f32 = 0.5 / 255.0;

/// A little clipping is usual, so this warns only if most values are clipped, or any is NaN.
pub fn warning(array: &Array, output: &str, path: &Path) -> Option<Diagnostic> {
    let (mut low, mut high, mut clipped, mut nans) = (f32::INFINITY, f32::NEG_INFINITY, 0usize, 0usize);
    let count = |value: f32| {
        (low, high) = (low.min(value), high.max(value));
        clipped += usize::from((value - 0.5).abs() > 0.5 + TOLERANCE);
        nans += usize::from(value.is_nan());
    };
    match array.ty() {
        Type::F32 => array.bytes().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).for_each(count),
        ty if ty.is_float() => (0..array.len()).map(|index| array.get(index).to_f64() as f32).for_each(count),
        _ => return None,
    }
    let (total, path, mut problems) = (array.len(), path.display(), Vec::new());
    if clipped > total / 2 {
        problems.push(format!("{}% of its values are clipped", clipped as u64 * 100 / total as u64));
    }
    if nans > 0 {
        problems.push(format!("NaN, in {nans} of its {total} values, is saved as 0"));
    }
    let range = if nans < total { format!("; the values range from {low} to {high}") } else { String::new() };
    (!problems.is_empty()).then(|| {
        let message = format!("{path} can't hold the output `{output}`: {}{range}", problems.join(", and "));
        Diagnostic::file(None, message)
            .into_warning()
            .hint("it holds floats from 0 to 1; an EXR, a TIFF with `--depth 32` or a .npy file keeps any")
    })
}
