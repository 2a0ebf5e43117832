//! Ctrl-C: the command stops at once, unless it is in the middle of replacing files.

use std::sync::{RwLock, RwLockReadGuard};

use crate::console;

/// What a shell reports for a process that SIGINT ended.
const STATUS: i32 = 130;

static SAVING: RwLock<()> = RwLock::new(());

// SAFETY: every C library has `_exit`, with this signature, and it reads no memory of ours.
#[allow(unsafe_code)]
unsafe extern "C" {
    /// `exit` would run the driver's destructors under the thread that is still using it.
    safe fn _exit(status: i32) -> !;
}

pub fn watch() {
    // With no handler Ctrl-C still stops the process, only less tidily.
    _ = ctrlc::set_handler(|| {
        let _no_more_saving = SAVING.write();
        console::tell("\nerror: interrupted; each output is either whole or as it was before");
        _exit(STATUS)
    });
}

/// Ctrl-C waits until this is dropped.
pub fn defer() -> Option<RwLockReadGuard<'static, ()>> {
    SAVING.read().ok()
}
