//! All that the playground needs from a browser or a desktop: jobs, a clock, storage, files and the clipboard.

mod media;
mod storage;

use std::future::ready;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use egui::DroppedFileHandle;

pub use media::{Media, Player, PlayerStatus, Video, VideoEncoder};
pub use storage::{MemoryStorage, Storage, StorageError, Stores};

/// A boxed future that needn't be `Send`.
pub type LocalFuture<T> = Pin<Box<dyn Future<Output = T>>>;

/// `Send`, except in a browser, where there is one thread and wgpu's handles can't leave it.
#[cfg(not(target_family = "wasm"))]
pub trait MaybeSend: Send + 'static {}
#[cfg(not(target_family = "wasm"))]
impl<T: Send + 'static> MaybeSend for T {}
#[cfg(target_family = "wasm")]
pub trait MaybeSend: 'static {}
#[cfg(target_family = "wasm")]
impl<T: 'static> MaybeSend for T {}

/// Makes its future on the thread that will poll it.
#[cfg(not(target_family = "wasm"))]
pub type Task = Box<dyn FnOnce() -> LocalFuture<()> + Send>;
#[cfg(target_family = "wasm")]
pub type Task = Box<dyn FnOnce() -> LocalFuture<()>>;

/// A browser, a desktop or a test. Errors are sentences for the user.
pub trait Platform: Send + Sync {
    /// Runs `task` to completion, outside of any frame.
    fn spawn(&self, task: Task);

    /// Has [`serve`](crate::worker::serve) answer `question`, away from the thread that draws. Only jobs call this.
    /// Dropping the future must leave nothing that a later question would wait for.
    fn ask(&self, question: Message) -> LocalFuture<Result<Vec<u8>, String>>;

    /// How many workers may share a run on the CPU, up to 64. One is enough where it has threads of its own.
    fn cpu_workers(&self) -> usize {
        1
    }

    /// Whether the CPU back end runs pipelines when the window's device is a software driver.
    fn avoids_software_gpus(&self) -> bool {
        false
    }

    /// A monotonic clock.
    fn now(&self) -> Duration;

    /// Opens the stores for drafts and preferences.
    fn storage(&self) -> Stores;

    /// Fetches a file of the `examples` folder, such as `photos/coffee.png`. No path comes from the user.
    fn fetch(&self, path: &str) -> LocalFuture<Result<Vec<u8>, String>>;

    /// Asks the user for a file with one of these extensions, or for any number of them. Declining returns none.
    fn pick_files(
        &self,
        extensions: &'static [&'static str],
        takes_several: bool,
    ) -> LocalFuture<Result<Vec<File>, String>>;

    fn read_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<File, String>>;

    /// Reads the file at `path`, if there is one. A browser has no paths.
    fn read_file(&self, _path: &Path) -> LocalFuture<Result<Option<File>, String>> {
        Box::pin(ready(Ok(None)))
    }

    /// Returns the path that it wrote, unless the user declined or this is a browser.
    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> LocalFuture<Result<Option<PathBuf>, String>>;

    /// The page that shared links lead to.
    fn page(&self) -> String;

    /// Puts a link in the address bar, if there is one. `is_new` pushes a history entry; otherwise the current one is
    /// replaced.
    fn show_address(&self, _entry: &HistoryEntry, _is_new: bool) {}

    /// Returns whether `text` reached the clipboard. If not, the platform says so and shows the text.
    fn copy(&self, context: &egui::Context, text: String) -> LocalFuture<bool> {
        context.copy_text(text);
        Box::pin(ready(true))
    }

    /// In a browser, its own account of its adapters: a JSON array, with the one in use first.
    fn browser_adapters(&self) -> LocalFuture<Option<String>> {
        Box::pin(ready(None))
    }

    /// The camera, video files and a video encoder, if there are any.
    fn media(&self) -> Option<&dyn Media> {
        None
    }

    /// Whether files have paths, and the machine's other devices can be opened.
    fn is_desktop(&self) -> bool;
}

/// A question on its way to a worker.
pub struct Message {
    pub bytes: Vec<u8>,
    /// Questions with the same number go to the same worker if they can, since it keeps their plans and their inputs.
    pub worker: Option<usize>,
    pub on_report: Option<OnReport>,
}

/// Takes what a worker [reports](crate::worker::Host::report) before its answer.
pub type OnReport = Box<dyn Fn(&[u8]) + Send + Sync>;

/// An entry of the browser's history.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistoryEntry {
    /// From its `#` on, or a whole URL. It may be empty.
    pub fragment: String,
    /// The state that the playground stored with the entry. Empty if it has never been there.
    pub state: String,
}

impl HistoryEntry {
    /// An entry that the playground hasn't visited.
    pub fn new(fragment: impl Into<String>) -> Self {
        Self { fragment: fragment.into(), state: String::new() }
    }
}

pub enum Destination {
    /// A path that the user chooses, with this name suggested.
    Ask(String),
    Path(PathBuf),
}

/// One of the user's files.
#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    /// `None` in a browser.
    pub path: Option<PathBuf>,
    pub bytes: Arc<[u8]>,
}

/// By identity: equal only if they come from the same read.
impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bytes, &other.bytes)
    }
}
