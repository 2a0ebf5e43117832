//! Jobs, which run between frames, and their way back to the playground.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use tintype_runtime::Error;

use crate::model::{Command, Notice};
use crate::platform::{Destination, MaybeSend, Platform};
use crate::worker::{self, Question};

/// A handle on the playground, by which jobs are started and commands are sent from any thread.
#[derive(Clone)]
pub struct AppHandle {
    pub(crate) platform: Arc<dyn Platform>,
    context: egui::Context,
    inbox: Sender<Command>,
}

/// A running job. Dropping it lets the work finish, and discards the result.
pub struct Job<T>(Receiver<T>);

impl<T> Job<T> {
    /// Takes the result, if the job has finished.
    pub fn take(&self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

impl AppHandle {
    pub(crate) fn new(platform: Arc<dyn Platform>, context: &egui::Context) -> (Self, Receiver<Command>) {
        let (inbox, commands) = channel();
        (Self { platform, context: context.clone(), inbox }, commands)
    }

    /// The same handle, but it repaints another window.
    pub(crate) fn in_window(&self, context: &egui::Context) -> Self {
        Self { context: context.clone(), ..self.clone() }
    }

    /// Starts `work`, and asks for a frame when it ends. In a browser it shares the frames' thread.
    pub fn job<T: MaybeSend>(&self, work: impl AsyncFnOnce(AppHandle) -> T + MaybeSend) -> Job<T> {
        let (app, (sender, receiver)) = (self.clone(), channel());
        self.platform.spawn(Box::new(move || {
            Box::pin(async move {
                let context = app.context.clone();
                if sender.send(work(app).await).is_ok() {
                    context.request_repaint();
                }
            })
        }));
        Job(receiver)
    }

    /// Has a [worker](crate::worker) answer.
    pub async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer, Error> {
        worker::ask(&*self.platform, question).await
    }

    /// Queues a command for the next frame.
    pub fn send(&self, command: Command) {
        if self.inbox.send(command).is_ok() {
            self.request_repaint();
        }
    }

    /// Asks for a frame.
    pub fn request_repaint(&self) {
        self.context.request_repaint();
    }

    pub fn request_repaint_after(&self, delay: Duration) {
        self.context.request_repaint_after(delay);
    }

    pub fn now(&self) -> Duration {
        self.platform.now()
    }

    /// Puts `text` on the clipboard, and shows the notice `done` once it is there. The job's result is whether it
    /// succeeded.
    pub fn copy(&self, text: String, done: Option<String>) -> Job<bool> {
        self.job(async move |app| {
            let is_copied = app.platform.copy(&app.context, text).await;
            if let Some(done) = done.filter(|_| is_copied) {
                app.send(Command::Notify(Notice::done(done)));
            }
            is_copied
        })
    }

    /// Offers a file to the user, and tells them if that fails.
    pub fn save(&self, name: impl Into<String>, bytes: Vec<u8>) {
        let name = name.into();
        self.job(async move |app| {
            if let Err(failure) = app.platform.save_file(Destination::Ask(name), bytes).await {
                app.send(Command::Notify(Notice::error(failure)));
            }
        });
    }
}
