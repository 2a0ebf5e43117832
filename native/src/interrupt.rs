//! Ctrl-C: the command stops at once, unless it is in the middle of replacing files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{RwLock, RwLockReadGuard};

use crate::console;

/// What a shell reports for a process that SIGINT ended.
const STATUS: i32 = 130;

static SAVING: RwLock<()> = RwLock::new(());
/// Set while a command would rather finish early than stop; the first Ctrl-C clears it.
static IS_PATIENT: AtomicBool = AtomicBool::new(false);

// SAFETY: every C library has `_exit`, with this signature, and it reads no memory of ours.
#[allow(unsafe_code)]
unsafe extern "C" {
    /// `exit` would run the driver's destructors under the thread that is still using it.
    safe fn _exit(status: i32) -> !;
}

pub fn watch() {
    // With no handler Ctrl-C still stops the process, only less tidily.
    _ = ctrlc::set_handler(|| {
        if IS_PATIENT.swap(false, Ordering::Relaxed) {
            return;
        }
        let _no_more_saving = SAVING.write();
        console::tell("\nerror: interrupted; each output is either whole or as it was before");
        _exit(STATUS)
    });
}

/// Leaves the next Ctrl-C to the caller, who is told by the closure whether it has come.
pub fn catch_one() -> impl Fn() -> bool {
    IS_PATIENT.store(true, Ordering::Relaxed);
    || !IS_PATIENT.load(Ordering::Relaxed)
}

/// Ctrl-C waits until this is dropped.
pub fn defer() -> Option<RwLockReadGuard<'static, ()>> {
    SAVING.read().ok()
}
