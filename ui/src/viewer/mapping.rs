//! Between a Func's coordinates and the screen.

use egui::{Pos2, Rect, Vec2};

/// Where the shown Func lies in the viewer. A pixel `x` covers the coordinates from `x` to `x + 1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// The Func's dimensions that run across and down the screen.
    pub axes: [usize; 2],
    /// Where the coordinates (0, 0) are on the screen.
    pub origin: Pos2,
    /// The side of a pixel, in points.
    pub scale: f32,
    /// All of the picture, on the screen.
    pub picture: Rect,
}

impl Mapping {
    pub fn to_screen(self, coordinates: Pos2) -> Pos2 {
        self.origin + coordinates.to_vec2() * self.scale
    }

    pub fn to_func(self, position: Pos2) -> Pos2 {
        ((position - self.origin) / self.scale).to_pos2()
    }

    /// The area of the pixels from `first` to `last`, both included.
    pub fn area(&self, first: [i64; 2], last: [i64; 2]) -> Rect {
        let corner = |[x, y]: [i64; 2]| self.to_screen(Pos2::new(x as f32, y as f32));
        Rect::from_min_max(corner(first), corner(last) + Vec2::splat(self.scale))
    }
}
