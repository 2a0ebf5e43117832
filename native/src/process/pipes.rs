//! The standard streams as plain files, for large transfers.

use std::fs::File;
use std::io;

/// The standard library's own handle searches all that it writes for line ends.
pub fn unbuffered_stdout() -> io::Result<File> {
    duplicate(io::stdout())
}

pub fn unbuffered_stdin() -> io::Result<File> {
    duplicate(io::stdin())
}

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// If `file` is a pipe, gives it the most room that Linux allows by default, so that its ends wake each other less often.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn widen(file: &File) {
    use std::os::fd::AsRawFd;

    const BYTES: libc::c_int = 1 << 20;
    // SAFETY: the descriptor is open, and the command takes an integer. On anything but a pipe it fails harmlessly.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETPIPE_SZ, BYTES) };
}

#[cfg(not(target_os = "linux"))]
pub fn widen(_: &File) {}
