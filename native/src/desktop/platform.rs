//! The playground's platform: threads, files and the system's dialogs.

use std::future::ready;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use eframe::egui::DroppedFileHandle;
use rfd::AsyncFileDialog;
use tintype_ui::platform::{Destination, File, LocalFuture, Message, Platform, Stores, Task};
use tokio::runtime::{Builder, Runtime};

use super::folder::FolderStorage;
use crate::access::save_file;
use crate::process::STACK_BYTES;
use crate::source::read_file;

/// Only its pool of blocking threads is used. The pool grows on demand, since a job may wait long for a dialog or a
/// device, and it reuses idle threads, since an animation starts a job at every frame. It is static because dropping it
/// would wait for its jobs.
static JOB_THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().thread_stack_size(STACK_BYTES).build();
    runtime.expect("a runtime without I/O opens nothing")
});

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
        JOB_THREADS.spawn_blocking(|| pollster::block_on(task()));
    }

    fn ask(&self, question: Message) -> LocalFuture<Result<Vec<u8>, String>> {
        Box::pin(super::worker::ask(&JOB_THREADS, question))
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn storage(&self) -> Stores {
        let now = || UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Stores {
            shared: Box::new(FolderStorage),
            tab: Box::new(FolderStorage),
            now,
            seed: RandomState::new().hash_one(()),
        }
    }

    fn fetch(&self, path: &str) -> LocalFuture<Result<Vec<u8>, String>> {
        Box::pin(ready(tintype_examples::asset(path).map(Vec::from).ok_or_else(|| "it is not in this build".into())))
    }

    fn pick_files(
        &self,
        extensions: &'static [&'static str],
        takes_several: bool,
    ) -> LocalFuture<Result<Vec<File>, String>> {
        let dialog = AsyncFileDialog::new().add_filter(extensions.join(", "), extensions);
        Box::pin(async move {
            let picked =
                if takes_several { dialog.pick_files().await } else { dialog.pick_file().await.map(|it| vec![it]) };
            picked.iter().flatten().map(|picked| read(picked.path())).collect()
        })
    }

    fn read_file(&self, path: &Path) -> LocalFuture<Result<Option<File>, String>> {
        Box::pin(ready(path.is_file().then(|| read(path)).transpose()))
    }

    fn read_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<File, String>> {
        Box::pin(ready(read(file.path())))
    }

    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> LocalFuture<Result<Option<PathBuf>, String>> {
        Box::pin(async move {
            let path = match to {
                Destination::Path(path) => Some(path),
                Destination::Ask(name) => AsyncFileDialog::new().set_file_name(name).save_file().await.map(Into::into),
            };
            let Some(path) = path else { return Ok(None) };
            // An import's folder may be new. If this fails, saving says why.
            _ = path.parent().map(std::fs::create_dir_all);
            save_file(&path, bytes).map_err(|failure| format!("Nothing was saved: {failure}."))?;
            Ok(Some(path))
        })
    }

    fn page(&self) -> String {
        crate::commands::DEFAULT_BASE.into()
    }

    fn avoids_software_gpus(&self) -> bool {
        true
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
