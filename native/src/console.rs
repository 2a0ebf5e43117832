//! Standard output and standard error, either of which may be closed.

use std::io::{self, Write};

use crate::failure::Failure;

/// A reader that has left, as `head` does, is no fault.
pub fn print(contents: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(contents).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::fault(format!("can't write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, if anyone is there to read it.
pub fn tell(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}
