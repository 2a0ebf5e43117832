//! Queues steps, presses and keys, so that none is lost while a run is in flight.

use std::ops::RangeInclusive;

use tintype_runtime::{FrameState, Key, KeySet};

/// A longer queued stroke is subsampled, so that slow runs catch up.
const MAX_STROKE_POINTS: usize = 8;

#[derive(Default)]
pub struct InputQueue {
    pub steps: u32,
    pointer: FrameState,
    /// Latches a click that begins and ends between two runs.
    was_pressed: bool,
    /// The same for keys.
    tapped: KeySet,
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

    pub fn has_stroke(&self) -> bool {
        !self.stroke.is_empty()
    }

    pub fn keys(&self) -> KeySet {
        self.pointer.keys
    }

    pub fn hold(&mut self, keys: KeySet) {
        let pressed = Key::all().filter(|&key| keys.contains(key) && !self.pointer.keys.contains(key));
        (self.tapped, self.pointer.keys) = (self.tapped.union(pressed.collect()), keys);
    }

    pub fn turn(&mut self, notches: f32, reach: RangeInclusive<f32>) {
        self.pointer.wheel = (self.pointer.wheel + notches).clamp(*reach.start(), *reach.end());
    }

    pub fn reset_wheel(&mut self) {
        self.pointer.wheel = 0.0;
    }

    /// Whether a button or a key that `taken` has down is up by now.
    pub fn is_released(&self, taken: &FrameState) -> bool {
        (taken.is_down, taken.keys) != (self.pointer.is_down, self.pointer.keys)
    }

    /// The pointer, the keys and the wheel for the next run.
    pub fn take_pointer(&mut self) -> FrameState {
        let is_down = self.pointer.is_down | std::mem::take(&mut self.was_pressed);
        FrameState { is_down, keys: self.pointer.keys.union(std::mem::take(&mut self.tapped)), ..self.pointer }
    }

    pub fn take_stroke(&mut self) -> Vec<[f32; 2]> {
        let stride = self.stroke.len().div_ceil(MAX_STROKE_POINTS).max(1);
        self.stroke.drain(..).rev().step_by(stride).rev().collect()
    }
}
