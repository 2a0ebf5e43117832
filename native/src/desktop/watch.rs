//! Follows a file that another program edits.
//!
//! It polls, because editors save by renaming, and notifications miss that and network drives.

use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use tintype_ui::model::{Command, OnDisk};
use tintype_ui::platform::Host;

use crate::source::Source;

const INTERVAL: Duration = Duration::from_millis(150);

/// Dropping it ends its thread.
pub struct Watch {
    pub path: PathBuf,
    _alive: Sender<()>,
}

impl Watch {
    pub fn start(file: &OnDisk, host: &Host) -> Self {
        let (alive, dropped) = channel();
        let (path, host) = (file.path.clone(), host.clone());
        let (mut reported, mut seen) = (file.text.clone(), file.text.clone());
        std::thread::spawn(move || {
            while dropped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // It may be gone for a moment, and half written for another.
                let Ok(source) = Source::read(&path) else { continue };
                let is_steady = std::mem::replace(&mut seen, source.text().into()) == seen;
                if is_steady && seen != reported {
                    reported.clone_from(&seen);
                    host.send(Command::ChangedOnDisk { path: path.clone(), text: seen.clone() });
                }
            }
        });
        Self { path: file.path.clone(), _alive: alive }
    }
}
