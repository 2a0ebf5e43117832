//! Standard output and standard error, either of which may be closed.

use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;

use crate::failure::Failure;

/// Holds the progress bar, which is drawn only on a terminal, and is suspended while other text is written.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes to standard output. A closed pipe, as `head` leaves, is not an error.
pub fn print(contents: &[u8]) -> Result<(), Failure> {
    match write(contents) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::io(format!("can't write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn write(contents: &[u8]) -> io::Result<()> {
    BARS.suspend(|| {
        let mut stdout = io::stdout().lock();
        stdout.write_all(contents).and_then(|()| stdout.flush())
    })
}

/// Writes a line to standard error, and ignores a failure.
pub fn eprintln(line: &str) {
    BARS.suspend(|| _ = writeln!(io::stderr(), "{line}"));
}

/// The first few names, and how many more there are.
pub fn listed(names: &[String]) -> String {
    const MAX_NAMES: usize = 10;
    let (named, rest) = names.split_at(names.len().min(MAX_NAMES));
    named.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}
