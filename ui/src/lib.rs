//! Tintype's playground: an editor, its problems, and the picture, updated as one types.
//!
//! It knows nothing of browsers or windows. A host gives it an egui context, a device and a [`Platform`].

pub mod drafts;
mod ide;
mod knob;
mod model;
mod panels;
pub mod theme;
mod worker;

use std::pin::Pin;
use std::sync::mpsc::{Receiver, Sender, channel};

use tintype_runtime::Device;

use crate::model::{Command, Model};
use crate::worker::{Report, Worker};

const FIRST_EXAMPLE: &str = include_str!("../../examples/unsharp.tin");

/// What the playground needs from its host.
pub trait Platform {
    /// Drives `task` to its end, outside of any frame.
    fn spawn(&self, task: Pin<Box<dyn Future<Output = ()>>>);
}

pub struct Playground {
    model: Model,
    platform: Box<dyn Platform>,
    /// Away while it runs the pipeline, so that edits made meanwhile share the one next run.
    worker: Option<Worker>,
    returns: Receiver<(Worker, Report)>,
    return_address: Sender<(Worker, Report)>,
}

impl Playground {
    pub fn new(context: &egui::Context, device: &Device, platform: impl Platform + 'static) -> Self {
        theme::install(context);
        let (return_address, returns) = channel();
        Self {
            model: Model::new(FIRST_EXAMPLE, device.info().backend),
            platform: Box::new(platform),
            worker: Some(Worker::new(context, device)),
            returns,
            return_address,
        }
    }

    /// Draws one frame. It asks for another only when something has changed.
    pub fn ui(&mut self, ui: &mut egui::Ui) {
        if let Ok((worker, report)) = self.returns.try_recv() {
            self.worker = Some(worker);
            self.model.apply(Command::Finish(report));
        }
        let mut outbox = Vec::new();
        panels::show(ui, &self.model, &mut outbox);
        for command in outbox {
            self.model.apply(command);
            ui.ctx().request_repaint();
        }
        self.start_run(ui.ctx());
    }

    fn start_run(&mut self, context: &egui::Context) {
        let Some(mut worker) = self.worker.take() else { return };
        let Some(request) = self.model.take_request() else {
            self.worker = Some(worker);
            return;
        };
        let (return_address, context) = (self.return_address.clone(), context.clone());
        self.platform.spawn(Box::pin(async move {
            let report = worker.run(request).await;
            if return_address.send((worker, report)).is_ok() {
                context.request_repaint();
            }
        }));
    }
}
