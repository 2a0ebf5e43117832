//! Watches a file that another program edits, and the files that it imports.
//!
//! It polls, because editors save by renaming, and notifications miss that and network drives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use tintype_ui::context::AppHandle;
use tintype_ui::model::{Command, DocumentFile};

use crate::source::read_text;

const INTERVAL: Duration = Duration::from_millis(150);

/// Dropping it ends its thread.
pub struct FileWatcher {
    path: PathBuf,
    imports: Vec<String>,
    _alive: Sender<()>,
}

/// The texts of one file.
#[derive(Default)]
struct Readings {
    seen: Option<String>,
    reported: Option<String>,
}

impl Readings {
    /// During a save the file may be missing or half written, so a text counts only once two polls agree.
    fn poll(&mut self, path: &Path) -> Option<String> {
        let is_steady = self.seen.replace(read_text(path).ok()?) == self.seen;
        if !is_steady || self.seen == self.reported {
            return None;
        }
        self.reported.clone_from(&self.seen);
        self.seen.clone()
    }
}

impl FileWatcher {
    pub fn start(file: &DocumentFile, imports: &BTreeSet<&str>, app: &AppHandle) -> Self {
        let (alive, dropped) = channel();
        let imports: Vec<String> = imports.iter().map(|&path| path.into()).collect();
        let mut others: Vec<_> = imports.iter().map(|path| (path.clone(), Readings::default())).collect();
        let (path, app) = (file.path.clone(), app.clone());
        let mut own = Readings { seen: None, reported: Some(file.text.clone()) };
        std::thread::spawn(move || {
            while dropped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some(text) = own.poll(&path) {
                    app.send(Command::ChangedOnDisk { path: path.clone(), text });
                }
                for (import, readings) in &mut others {
                    if let Some(text) = readings.poll(&path.with_file_name(&*import)) {
                        app.send(Command::ImportChangedOnDisk { file: path.clone(), path: import.clone(), text });
                    }
                }
            }
        });
        Self { path: file.path.clone(), imports, _alive: alive }
    }

    pub fn watches(&self, file: &DocumentFile, imports: &BTreeSet<&str>) -> bool {
        self.path == file.path && self.imports.iter().map(String::as_str).eq(imports.iter().copied())
    }
}
