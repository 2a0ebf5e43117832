//! Downsamples images, so that the CPU keeps up with typing.

use tintype_runtime::{Array, Scalar};

use super::picture::{Axes, stride};

const MAX_SIDE: usize = 320;

/// How many pixels along each side of an image become one.
pub fn factor(extents: &[usize]) -> usize {
    Axes::of(extents).plane.map_or(1, |[across, down]| extents[across].max(extents[down]).div_ceil(MAX_SIDE))
}

/// A box filter. `None` if the image is small already.
pub fn image(array: &Array) -> Option<Array> {
    let extents = array.extents();
    let plane = Axes::of(extents).plane?;
    let factor = factor(extents);
    if factor < 2 || plane.iter().any(|&axis| extents[axis] < factor) {
        return None;
    }
    let step = |dimension: usize| if plane.contains(&dimension) { factor } else { 1 };
    let stride = |dimension: usize| stride(extents, dimension);
    let smaller: Vec<_> = extents.iter().enumerate().map(|(dimension, extent)| extent / step(dimension)).collect();
    let [across, down] = plane.map(stride);
    Some(Array::from_fn(array.ty(), smaller.clone(), |mut index| {
        let mut corner = 0;
        for (dimension, extent) in smaller.iter().enumerate() {
            corner += index % extent * step(dimension) * stride(dimension);
            index /= extent;
        }
        let square = (0..factor).flat_map(|y| (0..factor).map(move |x| corner + x * across + y * down));
        let mean = square.map(|at| array.get(at).to_f64()).sum::<f64>() / (factor * factor) as f64;
        Scalar::from_f64(array.ty(), if array.ty().is_float() { mean } else { mean.round() })
    }))
}
