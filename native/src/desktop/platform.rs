//! The playground's platform: threads, files and the system's dialogs.

use std::future::ready;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use eframe::egui::DroppedFileHandle;
use rfd::AsyncFileDialog;
use tintype_ui::drafts;
use tintype_ui::platform::{Destination, File, Pending, Platform, Task};

use super::folder::Folder;
use crate::access::save_file;
use crate::source::read_file;

pub struct Desktop {
    start: Instant,
}

impl Desktop {
    pub fn new() -> Self {
        Self { start: Instant::now() }
    }
}

impl Platform for Desktop {
    fn spawn(&self, task: Task) {
        let thread = std::thread::Builder::new().stack_size(crate::STACK_BYTES);
        if let Err(error) = thread.spawn(|| pollster::block_on(task())) {
            crate::console::tell(&format!("error: can't start a thread: {error}"));
        }
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn storage(&self) -> drafts::Host {
        let now = || UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        drafts::Host { shared: Box::new(Folder), tab: Box::new(Folder), now, seed: RandomState::new().hash_one(()) }
    }

    fn fetch(&self, path: &str) -> Pending<Result<Vec<u8>, String>> {
        Box::pin(ready(tintype_examples::asset(path).map(Vec::from).ok_or_else(|| "it is not in this build".into())))
    }

    fn pick_file(&self, extensions: &'static [&'static str]) -> Pending<Result<Option<File>, String>> {
        let dialog = AsyncFileDialog::new().add_filter(extensions.join(", "), extensions);
        Box::pin(async move { dialog.pick_file().await.map(|picked| read(picked.path())).transpose() })
    }

    fn read_file(&self, path: &Path) -> Pending<Result<Option<File>, String>> {
        Box::pin(ready(path.is_file().then(|| read(path)).transpose()))
    }

    fn read_dropped(&self, file: DroppedFileHandle) -> Pending<Result<File, String>> {
        Box::pin(ready(read(file.path())))
    }

    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> Pending<Result<Option<PathBuf>, String>> {
        Box::pin(async move {
            let path = match to {
                Destination::Path(path) => Some(path),
                Destination::Ask(name) => AsyncFileDialog::new().set_file_name(name).save_file().await.map(Into::into),
            };
            let Some(path) = path else { return Ok(None) };
            save_file(&path, bytes).map_err(|failure| format!("Nothing was saved: {failure}."))?;
            Ok(Some(path))
        })
    }

    fn page(&self) -> String {
        crate::share::DEFAULT_BASE.into()
    }

    fn is_desktop(&self) -> bool {
        true
    }
}

fn read(path: &Path) -> Result<File, String> {
    let bytes = read_file(path).map_err(|failure| format!("Nothing was opened: {failure}."))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(File { name, path: Some(path.into()), bytes: bytes.into() })
}
