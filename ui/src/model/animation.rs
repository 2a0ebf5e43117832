//! The steps and the presses that have yet to be run, so that none is lost while a run is under way.

use tintype_runtime::Moment;

/// A slow run thins the stroke that waits for it, so that it catches up.
const MAX_STROKE_POINTS: usize = 8;

#[derive(Default)]
pub struct Controls {
    pub steps: u32,
    pointer: Moment,
    /// Keeps a click that begins and ends between two runs.
    was_pressed: bool,
    /// Where a paused simulation was pressed.
    stroke: Vec<[f32; 2]>,
}

impl Controls {
    pub fn point(&mut self, place: [f32; 2], is_down: bool, is_drawing: bool) {
        (self.pointer.pointer, self.pointer.is_down) = (Some(place), is_down);
        self.was_pressed |= is_down && !is_drawing;
        self.stroke.extend((is_down && is_drawing).then_some(place));
    }

    /// Whether they call for another run.
    pub fn are_pending(&self) -> bool {
        self.steps > 0 || !self.stroke.is_empty()
    }

    pub fn is_down(&self) -> bool {
        self.pointer.is_down
    }

    /// The pointer for the next run.
    pub fn take_pointer(&mut self) -> Moment {
        Moment { is_down: self.pointer.is_down | std::mem::take(&mut self.was_pressed), ..self.pointer }
    }

    pub fn take_stroke(&mut self) -> Vec<[f32; 2]> {
        let stride = self.stroke.len().div_ceil(MAX_STROKE_POINTS).max(1);
        self.stroke.drain(..).rev().step_by(stride).rev().collect()
    }
}
