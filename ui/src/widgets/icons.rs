//! Line drawings on a grid of 16 points.

use egui::{Color32, Painter, Pos2, Shape, Stroke, vec2};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Icon {
    Book,
    Camera,
    Check,
    Chevron,
    Close,
    Copy,
    Download,
    Enlarge,
    Folder,
    Grid,
    Next,
    Pause,
    Pencil,
    Pin,
    Play,
    Record,
    Restart,
    Shrink,
    Sliders,
    Step,
    Stop,
    Theme,
    Wipe,
}

enum Path {
    /// Pairs of x and y.
    Line(&'static [f32]),
    Outline(&'static [f32]),
    /// A filled convex polygon.
    Solid(&'static [f32]),
    /// A centre, a radius, and the degrees clockwise from the right at which it starts and ends.
    Arc([f32; 2], f32, [f32; 2]),
}

impl Icon {
    pub fn paint(self, painter: &Painter, centre: Pos2, colour: Color32) {
        let stroke = Stroke::new(1.3, colour);
        let at = |[x, y]: [f32; 2]| centre + vec2(x - 8.0, y - 8.0);
        let points = |pairs: &[f32]| pairs.as_chunks().0.iter().copied().map(at).collect();
        painter.extend(self.paths().iter().map(|path| match *path {
            Path::Line(pairs) => Shape::line(points(pairs), stroke),
            Path::Outline(pairs) => Shape::closed_line(points(pairs), stroke),
            Path::Solid(pairs) => Shape::convex_polygon(points(pairs), colour, Stroke::NONE),
            Path::Arc(middle, radius, [from, to]) => {
                let angle = |step: u8| egui::lerp(from..=to, f32::from(step) / 24.0).to_radians();
                Shape::line(
                    (0..=24).map(|step| at(middle) + radius * egui::Vec2::angled(angle(step))).collect(),
                    stroke,
                )
            }
        }));
    }

    #[rustfmt::skip]
    fn paths(self) -> &'static [Path] {
        use Path::*;
        match self {
            Self::Book => &[
                Outline(&[8.0, 4.5, 5.5, 3.2, 1.8, 3.2, 1.8, 12.0, 5.5, 12.0, 8.0, 13.3, 10.5, 12.0, 14.2, 12.0, 14.2, 3.2, 10.5, 3.2]),
                Line(&[8.0, 4.5, 8.0, 13.3]),
            ],
            Self::Camera => &[Outline(&[1.5, 4.5, 10.5, 4.5, 10.5, 11.5, 1.5, 11.5]), Line(&[10.5, 7.0, 14.5, 4.8, 14.5, 11.2, 10.5, 9.0])],
            Self::Check => &[Line(&[3.0, 8.5, 6.5, 12.0, 13.0, 4.5])],
            Self::Chevron => &[Line(&[4.5, 6.5, 8.0, 10.0, 11.5, 6.5])],
            Self::Close => &[Line(&[4.0, 4.0, 12.0, 12.0]), Line(&[12.0, 4.0, 4.0, 12.0])],
            Self::Copy => &[Outline(&[5.5, 5.5, 13.5, 5.5, 13.5, 13.5, 5.5, 13.5]), Line(&[2.5, 10.5, 2.5, 2.5, 10.5, 2.5])],
            Self::Download => &[
                Line(&[8.0, 2.0, 8.0, 10.0]), Line(&[4.8, 7.0, 8.0, 10.2, 11.2, 7.0]),
                Line(&[2.5, 10.5, 2.5, 13.5, 13.5, 13.5, 13.5, 10.5]),
            ],
            Self::Enlarge => &[Line(&[9.0, 3.5, 12.5, 3.5, 12.5, 7.0]), Line(&[3.5, 9.0, 3.5, 12.5, 7.0, 12.5])],
            Self::Folder => &[Outline(&[1.5, 3.5, 6.0, 3.5, 7.5, 5.5, 14.5, 5.5, 14.5, 12.5, 1.5, 12.5])],
            Self::Grid => &[
                Outline(&[2.5, 2.5, 6.5, 2.5, 6.5, 6.5, 2.5, 6.5]), Outline(&[9.5, 2.5, 13.5, 2.5, 13.5, 6.5, 9.5, 6.5]),
                Outline(&[2.5, 9.5, 6.5, 9.5, 6.5, 13.5, 2.5, 13.5]), Outline(&[9.5, 9.5, 13.5, 9.5, 13.5, 13.5, 9.5, 13.5]),
            ],
            Self::Next => &[Line(&[6.5, 4.5, 10.0, 8.0, 6.5, 11.5])],
            Self::Pause => &[Solid(&[4.0, 3.0, 7.0, 3.0, 7.0, 13.0, 4.0, 13.0]), Solid(&[9.0, 3.0, 12.0, 3.0, 12.0, 13.0, 9.0, 13.0])],
            Self::Pencil => &[Outline(&[2.5, 13.5, 3.2, 10.3, 11.0, 2.5, 13.5, 5.0, 5.7, 12.8])],
            Self::Pin => &[Outline(&[5.5, 2.5, 10.5, 2.5, 10.5, 7.0, 12.5, 9.5, 3.5, 9.5, 5.5, 7.0]), Line(&[8.0, 9.5, 8.0, 14.5])],
            Self::Play => &[Solid(&[4.5, 2.5, 13.0, 8.0, 4.5, 13.5])],
            Self::Record => &[
                Arc([8.0, 8.0], 5.5, [0.0, 360.0]), Arc([8.0, 8.0], 2.2, [0.0, 360.0]),
                Solid(&[8.0, 5.7, 10.3, 8.0, 8.0, 10.3, 5.7, 8.0]),
            ],
            Self::Restart => &[Arc([8.0, 8.0], 5.0, [-145.0, 165.0]), Line(&[3.2, 2.2, 3.2, 5.8, 6.8, 5.8])],
            Self::Shrink => &[Line(&[9.5, 3.0, 9.5, 6.5, 13.0, 6.5]), Line(&[3.0, 9.5, 6.5, 9.5, 6.5, 13.0])],
            Self::Sliders => &[
                Line(&[2.0, 5.0, 8.0, 5.0]), Arc([10.0, 5.0], 2.0, [0.0, 360.0]), Line(&[12.0, 5.0, 14.0, 5.0]),
                Line(&[2.0, 11.0, 4.0, 11.0]), Arc([6.0, 11.0], 2.0, [0.0, 360.0]), Line(&[8.0, 11.0, 14.0, 11.0]),
            ],
            Self::Step => &[Solid(&[3.5, 3.0, 10.5, 8.0, 3.5, 13.0]), Solid(&[11.0, 3.0, 13.0, 3.0, 13.0, 13.0, 11.0, 13.0])],
            Self::Stop => &[Solid(&[4.0, 4.0, 12.0, 4.0, 12.0, 12.0, 4.0, 12.0])],
            Self::Theme => &[
                Arc([8.0, 8.0], 5.5, [0.0, 360.0]),
                Solid(&[8.0, 2.5, 10.8, 3.2, 12.8, 5.2, 13.5, 8.0, 12.8, 10.8, 10.8, 12.8, 8.0, 13.5]),
            ],
            Self::Wipe => &[
                Line(&[6.0, 3.5, 2.5, 3.5, 2.5, 12.5, 6.0, 12.5]), Line(&[8.0, 1.5, 8.0, 14.5]),
                Solid(&[10.0, 3.0, 14.0, 3.0, 14.0, 13.0, 10.0, 13.0]),
            ],
        }
    }
}
