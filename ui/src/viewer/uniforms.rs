//! What the viewer's shader is told about a plane, and about one tile of it.

use std::sync::Arc;

use egui::{Pos2, Rect, Vec2};
use tintype_runtime::Array;
use tintype_runtime::compiler::plan::Part;
use tintype_runtime::files::DisplayTransform;

use crate::engine::{Plane, Slice, stride};
use crate::theme::Palette;

/// The parts of a plane's appearance that apply to a slice.
#[derive(Default)]
pub struct Tags<'a> {
    pub transform: Option<&'a Arc<DisplayTransform>>,
    pub matte: Option<&'a Arc<Array>>,
    is_associated: bool,
}

impl<'a> Tags<'a> {
    /// One channel of several is shown as the numbers that it holds.
    pub fn of(plane: &'a Plane, slice: &Slice, max_texture_side: usize) -> Self {
        if slice.channels != plane.channels() {
            return Self::default();
        }
        let (appearance, size) =
            (&plane.appearance, plane.axes.plane.unwrap_or_default().map(|axis| plane.extents()[axis]));
        let pages = plane.sliced().map(|axis| plane.extents()[axis]).product();
        let fits = |matte: &&Arc<Array>| {
            matte.extents() == [size[0], size[1], pages]
                && matte.len() <= max_texture_side.saturating_mul(max_texture_side)
        };
        Self {
            transform: appearance.transforms[usize::from(slice.channels < 3)].as_ref(),
            matte: appearance.matte.as_ref().filter(fits),
            is_associated: appearance.is_associated,
        }
    }
}

pub struct Uniforms<'a> {
    pub plane: &'a Plane,
    pub slice: &'a Slice,
    pub tags: Tags<'a>,
    /// All of the plane, in the target's pixels.
    pub picture: Rect,
    pub opacity: f32,
    pub palette: &'a Palette,
    pub is_linear: bool,
    pub filtered_corner: Pos2,
}

impl Uniforms<'_> {
    /// The target's pixels for each element.
    pub fn scale(&self) -> Vec2 {
        self.picture.size() / self.size()
    }

    fn size(&self) -> Vec2 {
        self.plane.axes.plane.unwrap_or_default().map(|axis| self.plane.extents()[axis] as f32).into()
    }

    /// Whether a tile has any of the slice.
    pub fn shows(&self, tile: &Part) -> bool {
        let holds = |axis: usize| {
            (tile.origin[axis]..tile.origin[axis] + tile.layout.extents()[axis])
                .contains(&(self.slice.start[axis] as u64))
        };
        self.plane.sliced().all(holds)
    }

    /// The bytes of the shader's `Uniforms`, for a tile that it [shows](Self::shows), or else for a dense array of all
    /// the values.
    pub fn bytes(&self, tile: Option<&Part>) -> Vec<u8> {
        let Self { plane, slice, ref tags, picture, opacity, palette, is_linear, filtered_corner } = *self;
        let (extents, ty, [across, down]) = (plane.extents(), plane.buffer.ty(), plane.axes.plane.unwrap_or_default());
        let dense = || (0..extents.len()).map(|axis| stride(extents, axis) as u64).collect();
        let strides: Vec<u64> = tile.map_or_else(dense, |tile| tile.layout.strides());
        let origin = |axis: usize| tile.map_or(0, |tile| tile.origin[axis]);
        let end = |axis: usize| tile.map_or(extents[axis] as u64, |tile| origin(axis) + tile.layout.extents()[axis]);
        let others = (0..extents.len()).filter(|&axis| axis != across && axis != down);
        let first = others.map(|axis| (slice.start[axis] as u64 - origin(axis)) * strides[axis]).sum();
        let steps = [first, strides[across], strides[down], plane.axes.channel.map_or(0, |channel| strides[channel])];

        let (size, scale) = (self.size(), self.scale());
        let squares = [palette.surface, palette.control].map(|shade| shade.to_normalized_gamma_f32());
        let kind = if ty.is_float() { 2 } else { ty.is_signed_integer().into() };
        let flags = [plane.has_alpha, is_linear, tags.is_associated, tags.matte.is_some()];
        let flags = flags.into_iter().enumerate().map(|(bit, is_set)| u32::from(is_set) << bit).sum();
        let (side, gain) = tags.transform.map_or((0, 1.0), |transform| (transform.side as u32, transform.gain));
        let page = plane.sliced().last().map_or(0, |axis| slice.start[axis]);
        let rows = [
            [picture.min.x, picture.min.y, size.x, size.y].map(f32::to_bits),
            steps.map(|step| step as u32),
            squares[0].map(f32::to_bits),
            squares[1].map(f32::to_bits),
            [scale.x, scale.y, slice.range[0], slice.range[1]].map(f32::to_bits),
            [ty.bits(), kind, slice.channels as u32, flags],
            [side, gain.to_bits(), (page * extents[across] * extents[down]) as u32, opacity.to_bits()],
            [origin(across), origin(down), end(across), end(down)].map(|index| (index as f32).to_bits()),
            [filtered_corner.x, filtered_corner.y, 0.0, 0.0].map(f32::to_bits),
        ];
        rows.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
    }
}
