//! Where the input lies under a Func of another size, for comparing the two.

use egui::{Rangef, Rect};
use tintype_runtime::compiler::ir::interval::{Interval, Region};

use crate::context::AppHandle;
use crate::engine::{Picture, Plane};
use crate::worker::FindReads;

/// The input's edges, in the shown Func's coordinates.
///
/// A crop and a resampling can have the same size, so it asks bounds inference which pixels of the input two blocks of
/// the picture read. Where that doesn't tell, the input is stretched over the picture.
pub async fn of_input(app: &AppHandle, picture: &Picture, before: &Plane) -> Rect {
    let (shown, input) = (bounds_of(&picture.plane), bounds_of(before));
    if shown == input {
        return input;
    }
    let samples = samples(app, picture, before).await.unwrap_or_default();
    let along = |side: usize| {
        let [shown, input] = [shown, input].map(|rect| Rangef::new(rect.min[side], rect.max[side]));
        let has_margins = picture.output.is_none() && (1.0..1.5).contains(&(shown.span() / input.span()));
        let [Some(a), Some(b)] = samples.map(|sample| sample?[side]) else {
            return if has_margins { input } else { shown };
        };
        let scale = (b.own - a.own) / (b.read - a.read);
        let first = a.own - a.read * scale;
        let fitted = Rangef::new(first, first + input.span() * scale);
        // A resampling reads whole pixels, which blurs its ends by up to one of them.
        let is_near = |a: f32, b: f32| (a - b).abs() <= 1.5 * scale.max(1.0);
        match scale {
            1.0 => Rangef::new(first.trunc(), first.trunc() + input.span()),
            _ if !scale.is_normal() || scale < 0.0 => shown,
            _ if is_near(fitted.min, shown.min) && is_near(fitted.max, shown.max) => shown,
            _ => fitted,
        }
    };
    Rect::from_x_y_ranges(along(0), along(1))
}

/// A plane's edges, in its own coordinates.
pub fn bounds_of(plane: &Plane) -> Rect {
    let axes = plane.axes.plane.unwrap_or_default();
    let first = axes.map(|axis| plane.origin[axis] as f32);
    Rect::from_min_size(first.into(), axes.map(|axis| plane.extents()[axis] as f32).into())
}

/// Along one side, the middle of a block of the picture, and the middle of what it reads.
#[derive(Clone, Copy)]
struct Sample {
    own: f32,
    read: f32,
}

/// A side is `None` if the block reads as far as an edge of the input, where the index may have been clamped.
async fn samples(app: &AppHandle, picture: &Picture, before: &Plane) -> Option<[Option<[Option<Sample>; 2]>; 2]> {
    let (run, plane) = (&picture.run, &picture.plane);
    let (axes, input_axes) = (plane.axes.plane?, before.axes.plane?);
    let range = |axis: usize, fraction: f64| {
        let (first, extent) = (plane.origin[axis], plane.extents()[axis] as i64);
        let side = (extent / 8).max(1);
        match axes.contains(&axis) {
            true => Interval::from_extent(first + (extent as f64 * fraction) as i64 - side / 2, side),
            false => Interval::from_extent(first, extent),
        }
    };
    let blocks: [Region; 2] =
        [0.25, 0.75].map(|fraction| (0..plane.extents().len()).map(|axis| range(axis, fraction)).collect());
    let (original, _) = run.original()?;
    let input = run.pipeline.ir().funcs.position(|func| func.name == original.name)?;
    let question = FindReads { subject: run.subject(), func: picture.func, blocks: blocks.clone(), input };
    let reads = app.ask(question).await.ok()?;
    let middle = |range: Interval| (range.lo + range.hi + 1) as f32 / 2.0;
    let sample = |block: &Region, read: &Region, side: usize| {
        let (own, read, extent) = (block[axes[side]], read[input_axes[side]], before.extents()[input_axes[side]]);
        (read.lo > 0 && read.hi < extent as i64 - 1).then(|| Sample { own: middle(own), read: middle(read) })
    };
    Some([0, 1].map(|at| reads[at].as_ref().map(|read| [0, 1].map(|side| sample(&blocks[at], read, side)))))
}
