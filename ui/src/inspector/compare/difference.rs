//! How two versions of an output differ.

use egui::{Color32, ColorImage, Vec2};
use tintype_runtime::{Array, Port, Scalar, files};

use crate::engine::stride;
use crate::inspector::picture_axes;

/// The longest side of a thumbnail or a heat map.
const SIDE: usize = 480;
/// The heat map's colours, from no difference to the largest.
const HEAT: [[u8; 3]; 5] = [[16, 14, 20], [96, 40, 130], [200, 66, 90], [246, 152, 50], [252, 244, 190]];

pub struct Difference {
    pub largest: f64,
    /// The coordinates of the first value that differs by that much.
    pub coordinates: Vec<usize>,
    /// The same in the heat map, from 0 to 1 each way.
    pub spot: Vec2,
    pub differing: usize,
    pub values: usize,
    /// The heat map. It is downsampled by maximum, so that a single differing value stays visible.
    pub picture: ColorImage,
}

/// The arrays have the same extents. A NaN differs infinitely from a number, and not at all from a NaN.
pub fn difference(old: &Array, new: &Array) -> Difference {
    let extents = new.extents();
    let strides: Vec<usize> = (0..extents.len()).map(|dimension| stride(extents, dimension)).collect();
    let [across, down] = picture_axes(extents.iter().copied())
        .map(|axis| extents.get(axis).map_or((1, 1), |&extent| (extent.max(1), strides[axis])));
    let size = thumbnail_size([across.0, down.0]);
    let (mut heat, mut largest, mut first, mut differing) = (vec![0.0; size[0] * size[1]], 0.0, 0, 0);
    for index in 0..new.len() {
        let gap = gap(old.get(index), new.get(index));
        if gap == 0.0 {
            continue;
        }
        let pixel = |(extent, stride): (usize, usize), side: usize| {
            (index / stride % extent) as u64 * side as u64 / extent as u64
        };
        let cell = &mut heat[pixel(down, size[1]) as usize * size[0] + pixel(across, size[0]) as usize];
        (*cell, differing) = (gap.max(*cell), differing + 1);
        if gap > largest {
            (largest, first) = (gap, index);
        }
    }
    let coordinates =
        extents.iter().zip(strides).map(|(&extent, stride)| first / stride.max(1) % extent.max(1)).collect();
    let spot =
        [across, down].map(|(extent, stride)| ((first / stride.max(1) % extent) as f32 + 0.5) / extent as f32).into();
    let pixels =
        heat.into_iter().map(|gap| colour(if gap == 0.0 { 0.0 } else { (gap / largest).min(1.0).sqrt().max(0.12) }));
    Difference {
        largest,
        coordinates,
        spot,
        differing,
        values: new.len(),
        picture: ColorImage::new(size, pixels.collect()),
    }
}

fn gap(old: Scalar, new: Scalar) -> f64 {
    match [old, new].map(Scalar::to_f64) {
        // An `f64` would round 64-bit integers together.
        _ if old.ty.is_integer() && new.ty.is_integer() => (old.to_i128() - new.to_i128()).abs() as f64,
        [old, new] if old == new || (old.is_nan() && new.is_nan()) => 0.0,
        [old, new] if old.is_nan() || new.is_nan() => f64::INFINITY,
        [old, new] => (old - new).abs(),
    }
}

/// `None` if the output doesn't have the shape of an image.
pub fn thumbnail(array: &Array, port: &Port) -> Option<ColorImage> {
    let ([width, height], rgba) = files::rgba(array, port).ok()?;
    let size = thumbnail_size([width, height]);
    let pixel = |index: usize| {
        let [r, g, b, a] =
            rgba.as_chunks().0[index / size[0] * height / size[1] * width + index % size[0] * width / size[0]];
        Color32::from_rgba_unmultiplied(r, g, b, a)
    };
    Some(ColorImage::new(size, (0..size[0] * size[1]).map(pixel).collect()))
}

fn thumbnail_size(size: [usize; 2]) -> [usize; 2] {
    let step = size[0].max(size[1]).div_ceil(SIDE);
    size.map(|side| side.div_ceil(step))
}

fn colour(fraction: f64) -> Color32 {
    let position = fraction as f32 * (HEAT.len() - 1) as f32;
    let low = (position as usize).min(HEAT.len() - 2);
    let [from, to] = [HEAT[low], HEAT[low + 1]].map(|[r, g, b]| Color32::from_rgb(r, g, b));
    from.lerp_to_gamma(to, position - low as f32)
}
