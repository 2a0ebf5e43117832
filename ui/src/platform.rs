//! What the playground needs from its host, and work that goes on between frames.

use std::future::{poll_fn, ready};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use egui::DroppedFileHandle;

use crate::drafts;
use crate::model::{Command, Notice};

/// A future that stays on the thread that made it.
pub type Pending<T> = Pin<Box<dyn Future<Output = T>>>;

/// `Send`, except in a browser, where there is one thread and wgpu's handles can't leave it.
#[cfg(not(target_family = "wasm"))]
pub trait Portable: Send + 'static {}
#[cfg(not(target_family = "wasm"))]
impl<T: Send + 'static> Portable for T {}
#[cfg(target_family = "wasm")]
pub trait Portable: 'static {}
#[cfg(target_family = "wasm")]
impl<T: 'static> Portable for T {}

/// Makes its future on the thread that is to drive it.
#[cfg(not(target_family = "wasm"))]
pub type Task = Box<dyn FnOnce() -> Pending<()> + Send>;
#[cfg(target_family = "wasm")]
pub type Task = Box<dyn FnOnce() -> Pending<()>>;

/// A browser, a window or a test. Failures are sentences for the user.
pub trait Platform: Send + Sync {
    /// Drives `task` to its end, outside of any frame.
    fn spawn(&self, task: Task);

    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Handles on where drafts and preferences are kept.
    fn storage(&self) -> drafts::Host;

    /// A file of the `examples` folder, such as `photos/coffee.png`. Only the playground's own names reach it.
    fn fetch(&self, path: &str) -> Pending<Result<Vec<u8>, String>>;

    /// Asks the user for a file with one of these extensions. Declining gives `None`.
    fn pick_file(&self, extensions: &'static [&'static str]) -> Pending<Result<Option<File>, String>>;

    fn read_dropped(&self, file: DroppedFileHandle) -> Pending<Result<File, String>>;

    /// What is at `path` now, if anything. A browser has no paths.
    fn read_file(&self, _path: &Path) -> Pending<Result<Option<File>, String>> {
        Box::pin(ready(Ok(None)))
    }

    /// Gives the path that it wrote, unless the user declined or this is a browser.
    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> Pending<Result<Option<PathBuf>, String>>;

    /// The page that shared links lead to.
    fn page(&self) -> String;

    /// Puts a link in the address bar, if there is one: in a new entry of the history, or else in the current one.
    fn show_address(&self, _entry: &HistoryEntry, _is_new: bool) {}

    /// Gives whether `text` is on the clipboard. If that refuses, the platform says so and shows all of the text.
    fn copy(&self, context: &egui::Context, text: String) -> Pending<bool> {
        context.copy_text(text);
        Box::pin(ready(true))
    }

    /// Whether files have paths, and the machine's other devices can be opened.
    fn is_desktop(&self) -> bool;
}

/// An entry of the browser's history.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistoryEntry {
    /// From its `#` on, or a whole URL. It may be empty.
    pub fragment: String,
    /// What the playground left with the entry. Empty if it has never been there.
    pub state: String,
}

impl HistoryEntry {
    /// One that the playground hasn't been at.
    pub fn new(fragment: impl Into<String>) -> Self {
        Self { fragment: fragment.into(), state: String::new() }
    }
}

pub enum Destination {
    /// Where the user says, with this name suggested.
    Ask(String),
    Path(PathBuf),
}

/// One of the user's files.
#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    /// A browser doesn't tell.
    pub path: Option<PathBuf>,
    pub bytes: Arc<[u8]>,
}

/// The same reading of a file, and so the same contents.
impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bytes, &other.bytes)
    }
}

/// The platform, and the way back to the playground from a job.
#[derive(Clone)]
pub struct Host {
    pub(crate) platform: Arc<dyn Platform>,
    context: egui::Context,
    inbox: Sender<Command>,
}

/// Work under way. Dropping it lets the work finish and discards the result.
pub struct Job<T>(Receiver<T>);

impl<T> Job<T> {
    /// The result, once, when there is one.
    pub fn take(&self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

impl Host {
    pub(crate) fn new(platform: Arc<dyn Platform>, context: &egui::Context) -> (Self, Receiver<Command>) {
        let (inbox, commands) = channel();
        (Self { platform, context: context.clone(), inbox }, commands)
    }

    /// The same host, for frames of another context.
    pub(crate) fn in_window(&self, context: &egui::Context) -> Self {
        Self { context: context.clone(), ..self.clone() }
    }

    /// Starts `work`, and asks for a frame when it ends. In a browser it shares the frames' thread.
    pub fn job<T: Portable>(&self, work: impl AsyncFnOnce(Host) -> T + Portable) -> Job<T> {
        let (host, (sender, receiver)) = (self.clone(), channel());
        self.platform.spawn(Box::new(move || {
            Box::pin(async move {
                let context = host.context.clone();
                if sender.send(work(host).await).is_ok() {
                    context.request_repaint();
                }
            })
        }));
        Job(receiver)
    }

    /// Queues a command for the next frame.
    pub fn send(&self, command: Command) {
        if self.inbox.send(command).is_ok() {
            self.wake();
        }
    }

    /// Asks for a frame.
    pub fn wake(&self) {
        self.context.request_repaint();
    }

    pub fn now(&self) -> Duration {
        self.platform.now()
    }

    /// Also gives the time that `work` held the thread for, which leaves out its waits for the driver.
    pub(crate) async fn timed<T>(&self, work: impl Future<Output = T>) -> (T, Duration) {
        let (mut work, mut held) = (pin!(work), Duration::ZERO);
        let result = poll_fn(|context| {
            let start = self.now();
            let progress = work.as_mut().poll(context);
            held += self.now() - start;
            progress
        });
        (result.await, held)
    }

    /// See [`Platform::fetch`].
    pub fn fetch(&self, path: &str) -> Pending<Result<Vec<u8>, String>> {
        self.platform.fetch(path)
    }

    /// Puts `text` on the clipboard, and says `done` only once it is there. The job gives whether it is.
    pub fn copy(&self, text: String, done: Option<String>) -> Job<bool> {
        self.job(async move |host| {
            let is_copied = host.platform.copy(&host.context, text).await;
            if let Some(done) = done.filter(|_| is_copied) {
                host.send(Command::Notify(Notice::done(done)));
            }
            is_copied
        })
    }

    /// Offers a file to the user, and tells them if that fails.
    pub fn save(&self, name: impl Into<String>, bytes: Vec<u8>) {
        let name = name.into();
        self.job(async move |host| {
            if let Err(failure) = host.platform.save_file(Destination::Ask(name), bytes).await {
                host.send(Command::Notify(Notice::error(failure)));
            }
        });
    }
}
