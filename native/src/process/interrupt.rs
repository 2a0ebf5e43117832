//! Ctrl-C, SIGTERM and SIGHUP: the command stops at once, unless it is in the middle of replacing files. Under
//! `--watch`, an edit stops only the run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

const SIGINT: i32 = 2;

static SAVING: RwLock<()> = RwLock::new(());
static LEFTOVERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Set while a command handles the next Ctrl-C itself, which clears it.
static CATCHES_NEXT: AtomicBool = AtomicBool::new(false);
/// Set while the work under way is for a text that has since been edited.
static IS_SUPERSEDED: AtomicBool = AtomicBool::new(false);

// SAFETY: every C library has `_exit`, with this signature, and it reads no memory of ours.
#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn _exit(status: i32) -> !;
}

/// Installs the handlers. If that fails, a signal still stops the process, but may leave a temporary file.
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
    if signal != SIGINT || !CATCHES_NEXT.swap(false, Ordering::Relaxed) {
        stop(signal);
    }
}

/// Exits with 128 plus the signal's number, as a shell reports for a killed process.
fn stop(signal: i32) -> ! {
    let _no_more_saving = SAVING.write();
    leftovers().iter().for_each(|path| _ = std::fs::remove_file(path));
    // Bypasses the console's lock, which a blocked write to standard output may hold.
    _ = writeln!(std::io::stderr(), "\nerror: interrupted; each output is either whole or as it was before");
    exit_now(128 + signal)
}

/// Stops as the Ctrl-C would have, had it not been [caught](catch_next).
pub fn stop_as_interrupted() -> ! {
    stop(SIGINT)
}

/// Unlike `exit`, this doesn't run the driver's destructors under a thread that is still using it.
pub fn exit_now(status: i32) -> ! {
    _exit(status)
}

/// Keeps the next Ctrl-C from stopping the process. The returned closure says whether it has come.
pub fn catch_next() -> impl Fn() -> bool {
    CATCHES_NEXT.store(true, Ordering::Relaxed);
    || !CATCHES_NEXT.load(Ordering::Relaxed)
}

/// Stops every run that polls [`is_superseded`], or lets them go on again.
pub fn set_superseded(is_superseded: bool) {
    IS_SUPERSEDED.store(is_superseded, Ordering::Relaxed);
}

pub fn is_superseded() -> bool {
    IS_SUPERSEDED.load(Ordering::Relaxed)
}

/// Signals are deferred until the guard is dropped.
pub fn defer() -> Option<RwLockReadGuard<'static, ()>> {
    SAVING.read().ok()
}

/// A temporary file that is open for too long to defer signals. Until this is dropped, a signal removes the file.
pub struct Leftover(PathBuf);

impl Leftover {
    pub fn new(path: &Path) -> Self {
        leftovers().push(path.into());
        Self(path.into())
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        leftovers().retain(|path| *path != self.0);
    }
}

fn leftovers() -> MutexGuard<'static, Vec<PathBuf>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}
