//! How two versions of an output differ.

use egui::{Color32, ColorImage, Vec2};
use tintype_runtime::{Error, Extent, Scalar, files};

use crate::engine::{Axes, MAX_CHANNELS, Run, readback};
use crate::inspector::picture_axes;

/// The longest side of a thumbnail or a heat map.
const SIDE: usize = 480;
/// The heat map's colours, from no difference to the largest.
const HEAT: [[u8; 3]; 5] = [[16, 14, 20], [96, 40, 130], [200, 66, 90], [246, 152, 50], [252, 244, 190]];

pub struct Difference {
    pub largest: f64,
    /// The coordinates of a value that differs by that much.
    pub coordinates: Vec<usize>,
    /// The same in the heat map, from 0 to 1 each way.
    pub spot: Vec2,
    pub differing: usize,
    pub values: usize,
    /// The heat map. It is downsampled by maximum, so that a single differing value stays visible.
    pub picture: ColorImage,
}

/// Each version is a run and the index of an output, and their extents are the same. A NaN differs infinitely from a
/// number, and not at all from a NaN.
pub async fn between(versions: [(&Run, usize); 2]) -> Result<Difference, Error> {
    let [(old_device, old), (device, new)] = versions.map(|(run, output)| (&run.device, &run.outputs[output]));
    let extents = new.extents();
    let axes = picture_axes(extents.iter().copied());
    let sides = axes.map(|axis| extents.get(axis).map_or(1, |&extent| extent.max(1)));
    let size = thumbnail_size(sides);
    let (mut heat, mut largest, mut differing) = (vec![0.0; size[0] * size[1]], 0.0, 0);
    let (mut coordinates, mut point) = (vec![0; extents.len()], vec![0; extents.len()]);
    for chunk in readback::chunks(device, new) {
        let was = readback::read_box(old_device, old, &chunk).await?;
        let is = readback::read_box(device, new, &chunk).await?;
        if was == is {
            continue;
        }
        for (mut index, gap) in was.scalars().zip(is.scalars()).map(|(was, is)| gap(was, is)).enumerate() {
            if gap == 0.0 {
                continue;
            }
            for ((coordinate, &origin), &extent) in point.iter_mut().zip(&chunk.origin).zip(is.extents()) {
                (*coordinate, index) = (origin as usize + index % extent, index / extent);
            }
            let [x, y] = [0, 1].map(|side| reduced(*point.get(axes[side]).unwrap_or(&0), sides[side], size[side]));
            let cell = &mut heat[y * size[0] + x];
            (*cell, differing) = (gap.max(*cell), differing + 1);
            if gap > largest {
                largest = gap;
                coordinates.clone_from(&point);
            }
        }
    }
    let spot = [0, 1].map(|side| (*coordinates.get(axes[side]).unwrap_or(&0) as f32 + 0.5) / sides[side] as f32).into();
    let pixels =
        heat.into_iter().map(|gap| colour(if gap == 0.0 { 0.0 } else { (gap / largest).min(1.0).sqrt().max(0.12) }));
    let (values, picture) = (extents.iter().product(), ColorImage::new(size, pixels.collect()));
    Ok(Difference { largest, coordinates, spot, differing, values, picture })
}

/// The place of an index along a side, once that is reduced `from` one length `to` another.
fn reduced(index: usize, from: usize, to: usize) -> usize {
    (index as u64 * to as u64 / from as u64) as usize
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

/// A box-filtered picture. `None` if the output doesn't have the shape of an image.
pub async fn thumbnail(run: &Run, output: usize) -> Result<Option<ColorImage>, Error> {
    let (port, buffer) = (&run.pipeline.outputs()[output], &run.outputs[output]);
    let (extents, is_interleaved) =
        (buffer.extents(), matches!(port.extents[..], [Extent::Number(..=MAX_CHANNELS), _, _]));
    let is_image = extents.len() == 2 || (extents.len() == 3 && Axes::of(extents).channel.is_some());
    if !is_image || extents.contains(&0) {
        return Ok(None);
    }
    let axes = if is_interleaved { [1, 2] } else { [0, 1] };
    let sides = axes.map(|axis| extents[axis]);
    let size = thumbnail_size(sides);
    // The four premultiplied channels, and the count.
    let mut sums = vec![[0_u64; 5]; size[0] * size[1]];
    for chunk in readback::chunks(&run.device, buffer) {
        let values = readback::read_box(&run.device, buffer, &chunk).await?;
        let Ok(([width, _], rgba)) = files::rgba(&values, port) else { return Ok(None) };
        let cell = |side: usize, at: usize| reduced(chunk.origin[axes[side]] as usize + at, sides[side], size[side]);
        let columns: Vec<usize> = (0..width).map(|x| cell(0, x)).collect();
        for (y, row) in rgba.as_chunks::<4>().0.chunks(width).enumerate() {
            let cells = &mut sums[cell(1, y) * size[0]..];
            for (&x, &[r, g, b, a]) in columns.iter().zip(row) {
                let [r, g, b, a] = Color32::from_rgba_unmultiplied(r, g, b, a).to_array();
                cells[x].iter_mut().zip([r, g, b, a, 1]).for_each(|(sum, level)| *sum += u64::from(level));
            }
        }
    }
    let mean = |sums: [u64; 5]| {
        let [r, g, b, a, _] = sums.map(|sum| (sum / sums[4].max(1)) as u8);
        Color32::from_rgba_premultiplied(r, g, b, a)
    };
    Ok(Some(ColorImage::new(size, sums.into_iter().map(mean).collect())))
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
