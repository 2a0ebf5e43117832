//! Ctrl-C, SIGTERM and SIGHUP: the command stops at once, unless it is in the middle of replacing files.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{RwLock, RwLockReadGuard};

const SIGINT: i32 = 2;

static SAVING: RwLock<()> = RwLock::new(());
/// Set while a command would rather finish early than stop; the first Ctrl-C clears it.
static IS_PATIENT: AtomicBool = AtomicBool::new(false);

// SAFETY: every C library has `_exit`, with this signature, and it reads no memory of ours.
#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn _exit(status: i32) -> !;
}

/// With no handler a signal still stops the process, only less tidily.
#[cfg(unix)]
pub fn watch() {
    use signal_hook::consts::{SIGHUP, SIGTERM, SIGXFSZ};

    // `nohup` asks that SIGHUP be ignored.
    let wanted = [SIGINT, SIGTERM, SIGXFSZ].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else { return };
    // Once SIGXFSZ is caught, the write that passed `ulimit -f` fails as any other does.
    std::thread::spawn(move || signals.forever().filter(|&signal| signal != SIGXFSZ).for_each(receive));
}

#[cfg(not(unix))]
pub fn watch() {
    _ = ctrlc::set_handler(|| receive(SIGINT));
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn receive(signal: i32) {
    if signal != SIGINT || !IS_PATIENT.swap(false, Ordering::Relaxed) {
        stop(signal);
    }
}

/// With the status that a shell reports for a process which the signal ended.
fn stop(signal: i32) -> ! {
    let _no_more_saving = SAVING.write();
    // Not through the console, which a reader of standard output may be holding up.
    _ = writeln!(std::io::stderr(), "\nerror: interrupted; each output is either whole or as it was before");
    exit_now(128 + signal)
}

/// Stops as Ctrl-C would have, had it not been [caught](catch_one).
pub fn give_up() -> ! {
    stop(SIGINT)
}

/// Unlike `exit`, this doesn't run the driver's destructors under a thread that is still using it.
pub fn exit_now(status: i32) -> ! {
    _exit(status)
}

/// Leaves the next Ctrl-C to the caller, who is told by the closure whether it has come.
pub fn catch_one() -> impl Fn() -> bool {
    IS_PATIENT.store(true, Ordering::Relaxed);
    || !IS_PATIENT.load(Ordering::Relaxed)
}

/// Signals wait until this is dropped.
pub fn defer() -> Option<RwLockReadGuard<'static, ()>> {
    SAVING.read().ok()
}
