//! How panels and jobs reach the playground: they read the model, and send it commands.

mod cancel;
pub(crate) mod files;
mod handle;
pub(crate) mod videos;

pub use cancel::CancellableJob;
pub(crate) use cancel::{CancelOnDrop, cancellation};
pub use handle::{AppHandle, Job};

use crate::model::{Command, Model};

/// What a panel is given for one frame.
pub(crate) struct PanelContext<'a> {
    pub model: &'a Model,
    pub app: &'a AppHandle,
    outbox: &'a mut Vec<Command>,
}

impl<'a> PanelContext<'a> {
    pub fn new(model: &'a Model, app: &'a AppHandle, outbox: &'a mut Vec<Command>) -> Self {
        Self { model, app, outbox }
    }

    /// Queues a command for the end of the frame. Each one causes a repaint, so send only real changes.
    pub fn send(&mut self, command: Command) {
        self.outbox.push(command);
    }
}
