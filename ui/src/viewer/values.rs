//! Exact values of a few pixels, read back from the device while they are shown.

use std::sync::Arc;

use tintype_runtime::compiler::plan::{Layout, Part};
use tintype_runtime::{Array, Scalar};

use crate::context::{Job, PanelContext};
use crate::engine::{Picture, Pixels, Plane, Slice, readback, stride};

/// This many pixels round the wanted ones come with them, so that a small move needs no readback.
const MARGIN: i64 = 24;

/// The coordinates and values of one point.
pub struct Readout {
    pub coordinates: Vec<i64>,
    pub values: Vec<Scalar>,
}

/// A box of a picture's values, with all of their channels.
#[derive(Clone)]
pub struct Patch {
    /// The coordinates of its first element.
    first: Vec<i64>,
    values: Arc<Array>,
}

impl Patch {
    /// The channels that `slice` shows at a pixel, if it has that pixel.
    pub fn at(&self, plane: &Plane, slice: &Slice, pixel: [i64; 2]) -> Option<Vec<Scalar>> {
        let (coordinates, extents) = (plane.coordinates(slice, pixel)?, self.values.extents());
        let offset = |axis: usize| {
            let index = usize::try_from(coordinates[axis] - self.first[axis]).ok().filter(|&it| it < extents[axis])?;
            Some(index * stride(extents, axis))
        };
        let first: usize = (0..extents.len()).map(offset).sum::<Option<_>>()?;
        let step = plane.axes.channel.map_or(0, |axis| stride(extents, axis));
        Some((0..slice.channels).map(|channel| self.values.get(first + channel * step)).collect())
    }
}

#[derive(Default)]
pub struct Reader {
    latest: Option<Readback>,
    job: Option<Job<Option<Readback>>>,
}

struct Readback {
    serial: u64,
    /// The `setup_id`, the Func, the tuple component and the extents, which the frames of an animation share.
    key: (u64, String, usize, Vec<usize>),
    /// The first of the pixels that were wanted.
    wanted: [i64; 2],
    patch: Patch,
}

impl Reader {
    /// A pixel's values. Until they have come, it gives the pixel that was asked for before.
    pub fn pixel(&mut self, cx: &PanelContext, picture: &Arc<Picture>, slice: &Slice, at: [i64; 2]) -> Option<Readout> {
        let patch = self.area(cx, picture, slice, [at, at])?;
        let read = |pixel| Some(Readout { values: patch.at(&picture.plane, slice, pixel)?, coordinates: pixel.into() });
        read(at).or_else(|| read(self.latest.as_ref()?.wanted))
    }

    /// The latest patch, which may be of an earlier frame. It starts a readback unless that has the pixels from the
    /// first corner to the last, both of which lie in the picture.
    pub fn area(
        &mut self,
        cx: &PanelContext,
        picture: &Arc<Picture>,
        slice: &Slice,
        corners: [[i64; 2]; 2],
    ) -> Option<Patch> {
        let plane = &picture.plane;
        if let Pixels::Host(values) = &plane.pixels {
            return Some(Patch { first: plane.origin.clone(), values: values.clone() });
        }
        if let Some(readback) = self.job.as_ref().and_then(Job::take) {
            // A failed readback isn't retried: the device is lost, and this viewer will be replaced.
            self.job.take_if(|_| readback.is_some());
            self.latest = readback;
        }
        let key = (picture.run.setup_id, picture.name.clone(), picture.component, plane.extents().to_vec());
        self.latest.take_if(|latest| latest.key != key);
        let serves = |latest: &Readback| {
            latest.serial == picture.serial && corners.iter().all(|&at| latest.patch.at(plane, slice, at).is_some())
        };
        if self.job.is_none() && !self.latest.as_ref().is_some_and(serves) {
            let (picture, part) = (picture.clone(), around(plane, slice, corners));
            self.job = Some(cx.app.job(async move |_| {
                let values = readback::read_box(&picture.run.device, &picture.plane.buffer, &part).await.ok()?;
                let first = picture.plane.origin.iter().zip(&part.origin).map(|(origin, &at)| origin + at as i64);
                let patch = Patch { first: first.collect(), values: Arc::new(values) };
                Some(Readback { serial: picture.serial, key, wanted: corners[0], patch })
            }));
        }
        self.latest.as_ref().map(|latest| latest.patch.clone())
    }
}

/// The box of the plane's buffer that has these pixels of the slice, and a margin.
fn around(plane: &Plane, slice: &Slice, [first, last]: [[i64; 2]; 2]) -> Part {
    let mut origin: Vec<u64> = slice.start.iter().map(|&index| index as u64).collect();
    let mut extents = vec![1; origin.len()];
    if let Some(axis) = plane.axes.channel {
        (origin[axis], extents[axis]) = (0, plane.channels() as u64);
    }
    for (side, axis) in plane.axes.plane.into_iter().flatten().enumerate() {
        let index = |at: i64| (at - plane.origin[axis]).clamp(0, plane.extents()[axis] as i64 - 1) as u64;
        origin[axis] = index(first[side] - MARGIN);
        extents[axis] = index(last[side] + MARGIN) + 1 - origin[axis];
    }
    Part { origin, layout: Layout::new(plane.buffer.ty(), extents) }
}
