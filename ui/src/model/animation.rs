//! Queues steps and pointer presses, so that none is lost while a run is in flight.

use tintype_runtime::FrameState;

/// A longer queued stroke is subsampled, so that slow runs catch up.
const MAX_STROKE_POINTS: usize = 8;

#[derive(Default)]
pub struct InputQueue {
    pub steps: u32,
    pointer: FrameState,
    /// Latches a click that begins and ends between two runs.
    was_pressed: bool,
    /// Where a paused simulation was pressed.
    stroke: Vec<[f32; 2]>,
}

impl InputQueue {
    pub fn point(&mut self, position: [f32; 2], is_down: bool, is_drawing: bool) {
        (self.pointer.pointer, self.pointer.is_down) = (Some(position), is_down);
        self.was_pressed |= is_down && !is_drawing;
        self.stroke.extend((is_down && is_drawing).then_some(position));
    }

    /// Whether anything is queued that needs another run.
    pub fn is_pending(&self) -> bool {
        self.steps > 0 || !self.stroke.is_empty()
    }

    pub fn is_down(&self) -> bool {
        self.pointer.is_down
    }

    /// The pointer for the next run.
    pub fn take_pointer(&mut self) -> FrameState {
        FrameState { is_down: self.pointer.is_down | std::mem::take(&mut self.was_pressed), ..self.pointer }
    }

    pub fn take_stroke(&mut self) -> Vec<[f32; 2]> {
        let stride = self.stroke.len().div_ceil(MAX_STROKE_POINTS).max(1);
        self.stroke.drain(..).rev().step_by(stride).rev().collect()
    }
}
