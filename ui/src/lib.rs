//! Tintype's playground: an editor, its problems, and the picture, updated as one types.
//!
//! It knows nothing of browsers or windows. A host gives it an egui context, a device and a [`Platform`].

pub mod drafts;
pub mod editor;
pub mod gallery;
pub mod ide;
pub mod insight;
mod knob;
pub mod model;
mod panels;
pub mod platform;
pub mod run;
pub mod theme;
pub mod viewer;
pub mod widgets;
mod worker;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use tintype_runtime::Device;

use crate::model::{Command, Model};
use crate::panels::Panels;
use crate::platform::{Host, Job, Platform};
use crate::worker::{Report, Worker};

const FIRST_EXAMPLE: &str = include_str!("../../examples/unsharp.tin");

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

pub struct Playground {
    model: Model,
    panels: Panels,
    host: Host,
    inbox: Receiver<Command>,
    /// Away while it runs the pipeline, so that edits made meanwhile share the one next run.
    worker: Option<Worker>,
    job: Option<Job<(Worker, Report)>>,
}

impl Playground {
    pub fn new(context: &egui::Context, device: &Device, platform: impl Platform + 'static) -> Self {
        theme::install(context);
        let (host, inbox) = Host::new(Arc::new(platform), context);
        let model = Model::new(FIRST_EXAMPLE, device.info().backend);
        Self { model, panels: Panels::default(), host, inbox, worker: Some(Worker::new(context, device)), job: None }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Queues a command for the next frame.
    pub fn send(&self, command: Command) {
        self.host.send(command);
    }

    /// Draws one frame. It asks for another only when something has changed.
    pub fn ui(&mut self, ui: &mut egui::Ui) {
        if let Some((worker, report)) = self.job.as_ref().and_then(Job::take) {
            self.worker = Some(worker);
            self.model.apply(Command::Finish(report));
        }
        self.inbox.try_iter().for_each(|command| self.model.apply(command));
        let mut outbox = Vec::new();
        self.panels.show(ui, &mut Shell { model: &self.model, host: &self.host, outbox: &mut outbox });
        for command in outbox {
            self.model.apply(command);
            ui.ctx().request_repaint();
        }
        if self.worker.is_some()
            && let Some(request) = self.model.take_request()
            && let Some(mut worker) = self.worker.take()
        {
            self.job = Some(self.host.job(async move |_| {
                let report = worker.run(request).await;
                (worker, report)
            }));
        }
    }
}
