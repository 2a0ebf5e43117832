//! Between a link's view, which is of the picture at full size, and a picture of downsampled images.

use tintype_runtime::Extent;
use tintype_runtime::compiler::ir::{Arguments, FuncId, evaluate};
use tintype_runtime::link::View;

use super::downsample;
use super::picture::Axes;
use super::run::Run;
use crate::platform::Platform;
use crate::worker::{self, FindRegion, Subject};

/// How many pixels at full size a picture's own stands for, across and down.
#[derive(Clone, Copy)]
pub struct Reduction([i32; 2]);

impl Default for Reduction {
    fn default() -> Self {
        Self([1; 2])
    }
}

impl Reduction {
    pub(super) fn of_output(run: &Run, output: usize, extents: &[usize]) -> Self {
        let Some((arguments, factor)) = at_full_size(run) else { return Self::default() };
        let ir = run.pipeline.ir();
        let full = evaluate::extents(ir, &arguments, &ir.outputs[output].extents);
        full.map_or_else(|_| Self::default(), |full| Self::new(extents, &full, factor))
    }

    pub(super) async fn of_func(platform: &dyn Platform, run: &Run, func: FuncId, extents: &[usize]) -> Self {
        // At another size, `func` may be another Func.
        let comparable = at_full_size(run).filter(|_| !run.constants.depends_on_arguments);
        let Some((arguments, factor)) = comparable else { return Self::default() };
        let Ok(full) = worker::ask(platform, FindRegion(Subject { arguments, ..run.subject() }, func)).await else {
            return Self::default();
        };
        Self::new(extents, &Vec::from_iter(full.iter().map(|range| range.extent() as usize)), factor)
    }

    /// A dimension is reduced if its extent would be another at full size.
    fn new(extents: &[usize], full: &[usize], factor: i32) -> Self {
        let along = |axis: usize| if full[axis] == extents[axis] { 1 } else { factor };
        Axes::of(extents).plane.map(|axes| Self(axes.map(along))).unwrap_or_default()
    }

    /// A link's view, in the picture's own pixels.
    pub fn shown(self, link: &View) -> View {
        let Self(by) = self;
        View {
            zoom: link.zoom.map(|zoom| zoom * self.largest()),
            centre: link.centre.map(|centre| [0, 1].map(|axis| centre[axis] / by[axis] as f32)),
            pick: link.pick.map(|pick| [0, 1].map(|axis| pick[axis].div_euclid(by[axis]))),
            ..link.clone()
        }
    }

    /// The reverse of [`shown`](Self::shown). What hasn't changed since `link` keeps its digits.
    pub fn linked(self, shown: View, link: &View) -> View {
        let (Self(by), before) = (self, self.shown(link));
        let zoom = shown.zoom.map(|zoom| zoom / self.largest());
        let centre = shown.centre.map(|centre| [0, 1].map(|axis| centre[axis] * by[axis] as f32));
        let pick = shown.pick.map(|pick| [0, 1].map(|axis| pick[axis].saturating_mul(by[axis])));
        View {
            zoom: if shown.zoom == before.zoom { link.zoom } else { zoom },
            centre: if shown.centre == before.centre { link.centre } else { centre },
            pick: if shown.pick == before.pick { link.pick } else { pick },
            ..shown
        }
    }

    fn largest(self) -> f32 {
        self.0[0].max(self.0[1]) as f32
    }
}

/// If images were downsampled, the arguments as they would otherwise be, and the factor.
fn at_full_size(run: &Run) -> Option<(Arguments, i32)> {
    let (mut arguments, mut factor) = (run.arguments.clone(), None);
    for (input, file) in run.pipeline.inputs().iter().zip(run.files.iter()) {
        let Some(full) = &file.full_extents else { continue };
        factor.get_or_insert(downsample::factor(full) as i32);
        for (size, value) in run.pipeline.sizes().iter().zip(&mut arguments.sizes) {
            let axis = input.extents.iter().position(|it| matches!(it, Extent::Size(name) if *name == size.name));
            *value = axis.map_or(*value, |axis| full[axis] as i32);
        }
    }
    Some((arguments, factor?))
}
