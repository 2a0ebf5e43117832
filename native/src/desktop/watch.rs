//! Watches a file that another program edits.
//!
//! It polls, because editors save by renaming, and notifications miss that and network drives.

use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use tintype_ui::context::AppHandle;
use tintype_ui::model::{Command, DocumentFile};

use crate::source::Source;

const INTERVAL: Duration = Duration::from_millis(150);

/// Dropping it ends its thread.
pub struct FileWatcher {
    pub path: PathBuf,
    _alive: Sender<()>,
}

impl FileWatcher {
    pub fn start(file: &DocumentFile, app: &AppHandle) -> Self {
        let (alive, dropped) = channel();
        let (path, app) = (file.path.clone(), app.clone());
        let (mut reported, mut seen) = (file.text.clone(), file.text.clone());
        std::thread::spawn(move || {
            while dropped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // During a save the file may be missing or half written, so a text counts only once two polls agree.
                let Ok(source) = Source::read(&path) else { continue };
                let is_steady = std::mem::replace(&mut seen, source.text().into()) == seen;
                if is_steady && seen != reported {
                    reported.clone_from(&seen);
                    app.send(Command::ChangedOnDisk { path: path.clone(), text: seen.clone() });
                }
            }
        });
        Self { path: file.path.clone(), _alive: alive }
    }
}
