//! Tells a finger from a mouse. A finger's drag may be meant to scroll, so controls mustn't take it at once.

use egui::{Context, Event, Plugin, RawInput};

#[derive(Default)]
pub struct Finger {
    was_last_used: bool,
}

impl Plugin for Finger {
    fn debug_name(&self) -> &'static str {
        "finger"
    }

    fn input_hook(&mut self, context: &Context, input: &mut RawInput) {
        if input.events.iter().any(|event| matches!(event, Event::Touch { .. })) {
            self.was_last_used = true;
        } else if input.events.iter().any(|event| matches!(event, Event::PointerMoved(_))) {
            self.was_last_used = context.input(|input| input.any_touches());
        }
    }
}

/// Whether the pointer is a finger, or last was one. egui settles who gets a press by the pass before it.
pub fn is_finger(context: &Context) -> bool {
    context.with_plugin(|finger: &mut Finger| finger.was_last_used).unwrap_or(false)
}
