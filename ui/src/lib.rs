//! Tintype's playground: an editor, the picture, and how it was computed, updated as one types.
//!
//! It knows nothing of browsers or windows. A host gives it a [`Window`] and a [`Platform`](platform::Platform).

// wgpu's handles are `Send` everywhere but in a browser.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

mod address;
pub mod appearance;
pub mod drafts;
pub mod editor;
mod engine;
mod files;
pub mod gallery;
pub mod ide;
pub mod insight;
mod knob;
pub mod model;
mod panels;
pub mod picture;
pub mod platform;
mod playground;
pub mod run;
mod running;
pub mod theme;
mod typeahead;
pub mod viewer;
pub mod widgets;

pub use playground::{Playground, Start, Window};

use crate::model::{Command, Model};
use crate::platform::Host;

/// What a panel is given for one frame.
pub struct Shell<'a> {
    pub model: &'a Model,
    pub host: &'a Host,
    outbox: &'a mut Vec<Command>,
}

impl Shell<'_> {
    /// Queues a command for the end of the frame, which asks for another frame: send only what is a change.
    pub fn send(&mut self, command: Command) {
        self.outbox.push(command);
    }
}
