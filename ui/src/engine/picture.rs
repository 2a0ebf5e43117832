//! A picture: the values of one Func, and the roles of its dimensions.

use std::sync::Arc;

use tintype_runtime::compiler::ir::{Func, FuncId, Source};
use tintype_runtime::compiler::plan::Part;
use tintype_runtime::files::Table;
use tintype_runtime::link::View;
use tintype_runtime::{Array, Buffer, Device, Error, Type, wgpu};

use super::appearance::Appearance;
use super::readback;
use super::run::Run;

/// A dimension this short holds the channels of a pixel.
pub const MAX_CHANNELS: usize = 4;

pub struct Picture {
    /// Unique to this picture.
    pub serial: u64,
    /// The output's name, or else the Func's.
    pub name: String,
    pub func: FuncId,
    pub component: usize,
    /// Its index among the outputs, if it is one.
    pub output: Option<usize>,
    /// All of the table that it is a column of, which is shown in its place unless it has more dimensions than one.
    pub table: Option<Table>,
    pub plane: Plane,
    /// The input image, while it is being compared.
    pub before: Option<Plane>,
    pub run: Arc<Run>,
    /// Keeps later runs from writing to the plane's buffer.
    pub(crate) _held: Arc<[Buffer]>,
}

pub struct Plane {
    pub buffer: Buffer,
    pub pixels: Pixels,
    /// The coordinates of the first element.
    pub origin: Vec<i64>,
    pub axes: Axes,
    /// The values that are black and white, unless the view says otherwise.
    pub range: [f32; 2],
    /// Whether a second or a fourth channel is opacity, as in an image file.
    pub has_alpha: bool,
    pub appearance: Appearance,
}

/// Where the viewer reads the values.
pub enum Pixels {
    /// In the device's own memory, whose rows are padded: one tile, unless that would be larger than a binding.
    Device(Vec<(Part, wgpu::Buffer)>),
    Host(Arc<Array>),
}

impl Pixels {
    /// The memory of a buffer that is on `display`, if a draw can bind each tile and find whole pixels in it.
    pub(crate) fn in_place(buffer: &Buffer, display: &Device) -> Option<Self> {
        let (tiles, channel) = (buffer.parts(), Axes::of(buffer.extents()).channel);
        let can_draw = |(tile, memory): &(Part, wgpu::Buffer)| {
            memory.size() <= display.limits().limits.binding_bytes && channel.is_none_or(|axis| tile.origin[axis] == 0)
        };
        (!tiles.is_empty() && tiles.iter().all(can_draw)).then_some(Self::Device(tiles))
    }
}

/// The role of each dimension. Any other dimension is sliced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes {
    /// Across and down; `None` with fewer than two dimensions.
    pub plane: Option<[usize; 2]>,
    pub channel: Option<usize>,
}

impl Axes {
    pub fn of(extents: &[usize]) -> Self {
        let (plane, channel) = match *extents {
            [] | [_] => return Self { plane: None, channel: None },
            [0..=MAX_CHANNELS, _, third, ..] if third > MAX_CHANNELS => ([1, 2], Some(0)),
            [_, _, 0..=MAX_CHANNELS, ..] => ([0, 1], Some(2)),
            _ => ([0, 1], None),
        };
        Self { plane: Some(plane), channel }
    }
}

/// The part of a plane that a view shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// For each dimension, the first index shown, from 0.
    pub start: Vec<usize>,
    pub channels: usize,
    pub range: [f32; 2],
}

impl Plane {
    pub(crate) fn new(buffer: Buffer, pixels: Pixels, origin: Vec<i64>) -> Self {
        let (axes, range) = (Axes::of(buffer.extents()), full_range(buffer.ty()));
        Self { buffer, pixels, origin, axes, range, has_alpha: true, appearance: Appearance::default() }
    }

    /// Takes the range that an image file would have, unless the values are numbers and not intensities.
    pub(crate) async fn for_output(&mut self, run: &Run, output: usize) -> Result<(), Error> {
        self.appearance = Appearance::of_output(&run.files, &run.pipeline.outputs()[output], self.extents());
        if self.is_stretched() {
            self.range = self.value_range(&run.device).await?;
        }
        Ok(())
    }

    /// Whether as an output it is shown from its least value to its greatest.
    pub(crate) fn is_stretched(&self) -> bool {
        let ty = self.buffer.ty();
        self.axes.plane.is_none() || ty.is_signed_integer() || (ty.is_integer() && ty.bits() >= 32)
    }

    pub(crate) fn for_input(&mut self, run: &Run, func: &Func) {
        if let Some(file) = run.file(&func.name) {
            self.appearance = file.appearance();
        }
        if let Source::Input(input) = &func.source
            && let Some(range) = input.range
        {
            self.range = [range.low as f32, range.high as f32];
        }
    }

    /// An intermediate Func has no declared range, so it is normalised to its own minimum and maximum.
    pub(crate) async fn for_inner_func(&mut self, run: &Run, func: &Func) -> Result<(), Error> {
        if matches!(func.source, Source::Input(_)) && self.axes.plane.is_some() {
            self.for_input(run, func);
        } else {
            (self.range, self.has_alpha) = (self.value_range(&run.device).await?, false);
        }
        Ok(())
    }

    /// The least and the greatest finite value. The range is widened if they are equal.
    pub(crate) async fn value_range(&self, device: &Device) -> Result<[f32; 2], Error> {
        let widen = |[low, high]: [f32; 2], value: f32| {
            if value.is_finite() { [low.min(value), high.max(value)] } else { [low, high] }
        };
        let mut range = [f32::MAX, f32::MIN];
        for chunk in readback::chunks(device, &self.buffer) {
            let values = readback::read_box(device, &self.buffer, &chunk).await?;
            range = match values.as_slice::<f32>() {
                Ok(floats) => floats.iter().copied().fold(range, widen),
                Err(_) => values.scalars().map(|value| value.to_f64() as f32).fold(range, widen),
            };
        }
        Ok(match range {
            [low, high] if low < high => [low, high],
            [only, same] if only == same => [only.min(0.0), only.max(1.0)],
            _ => [0.0, 1.0],
        })
    }

    pub fn extents(&self) -> &[usize] {
        self.buffer.extents()
    }

    pub fn channels(&self) -> usize {
        self.axes.channel.map_or(1, |channel| self.extents()[channel])
    }

    /// The dimensions that a slider runs through.
    pub fn sliced(&self) -> impl Iterator<Item = usize> {
        let Axes { plane, channel } = self.axes;
        let is_sliced = move |axis: &usize| plane.is_some_and(|plane| !plane.contains(axis)) && channel != Some(*axis);
        (0..self.extents().len()).filter(is_sliced)
    }

    /// The slice that `view` selects, clamped to the plane.
    pub fn slice(&self, view: &View) -> Slice {
        let within = |dimension: usize, index: i64| index.min(self.extents()[dimension] as i64 - 1).max(0) as usize;
        let mut start = vec![0; self.extents().len()];
        for (at, dimension) in self.sliced().enumerate() {
            let coordinate = view.slice.get(at).copied().unwrap_or(0);
            start[dimension] = within(dimension, i64::from(coordinate) - self.origin[dimension]);
        }
        let single = self.axes.channel.zip(view.channel);
        if let Some((dimension, channel)) = single {
            start[dimension] = within(dimension, channel.into());
        }
        Slice {
            start,
            channels: if single.is_some() { 1 } else { self.channels() },
            range: view.range.unwrap_or(self.range),
        }
    }

    /// The coordinates, in every dimension, of the point that is shown at `[x, y]`. `None` outside the picture.
    pub fn coordinates(&self, slice: &Slice, pixel: [i64; 2]) -> Option<Vec<i64>> {
        let mut coordinates: Vec<_> =
            self.origin.iter().zip(&slice.start).map(|(first, &index)| first + index as i64).collect();
        for (axis, coordinate) in self.axes.plane.map_or(vec![0], Vec::from).into_iter().zip(pixel) {
            *coordinates.get_mut(axis)? = coordinate;
        }
        let mut spans = coordinates.iter().zip(&self.origin).zip(self.extents());
        spans.all(|((at, first), &extent)| (0..extent as i64).contains(&(at - first))).then_some(coordinates)
    }
}

/// The stride of a dimension in a dense array, in elements.
pub fn stride(extents: &[usize], dimension: usize) -> usize {
    extents[..dimension].iter().product()
}

fn full_range(ty: Type) -> [f32; 2] {
    if ty.is_float() { [0.0, 1.0] } else { <[i128; 2]>::from(ty.integer_range()).map(|end| end as f32) }
}
